//! Compares the rows that a run has built with the live ones, exactly, and keeps those that differ in the stage.
//!
//! Both sides are grouped by all their columns, with each staged row counting 1 and each live row -1. What does not add
//! up to nothing is the difference. So nulls equal each other, and a duplicate row counts each time.

use std::collections::HashMap;

use infill_core::partition::{Partition, PartitionSet};
use infill_core::schedule::Comparison;
use infill_core::text::StableHasher;

use super::tables::{Column, Relation, StagedTable, Table, place_rows};
use crate::sql::transaction::UserTransaction;
use crate::stage::{ComparisonReader, RowPlacement, TextRow, quote_name, quote_text};

/// Samples are taken of this many of a run's partitions.
const SAMPLED_PARTITIONS: usize = 3;

/// A value's text depends on these settings, and a digest must not.
const FIXED_SPELLING: &str =
    "SET LOCAL TimeZone = 'UTC'; SET LOCAL DateStyle = 'ISO'; SET LOCAL IntervalStyle = 'postgres';
    SET LOCAL extra_float_digits = 3; SET LOCAL bytea_output = 'hex'; SET LOCAL jit = off";

pub struct Sides<'a> {
    /// It holds only the run's partitions.
    pub before: &'a Table,
    pub after: &'a Table,
    pub ignored_columns: &'a [String],
    pub scratch_schema: &'a str,
}

/// A digest of the rows of `table` that meet `condition`, for each value of the expression `name` that has any.
///
/// It is their count and the sum of their hashes, so their order does not matter. Nulls at the end of a row are left
/// out, so neither does a column that has been added.
pub async fn digests(
    transaction: &mut UserTransaction<'_>,
    table: &Table,
    columns: &[Column],
    condition: &str,
    name: &str,
) -> Result<HashMap<String, String>, String> {
    if !table.exists() {
        return Ok(HashMap::new());
    }
    let (values, relation): (Vec<String>, _) =
        (columns.iter().map(|column| table.value_of(column)).collect(), &table.relation);
    if !transaction.is_sqlite() {
        // The savepoint takes the settings back, since the run's own statements may be still to come.
        let query = format!(
            "SAVEPOINT infill_digest; {FIXED_SPELLING};
             SELECT CAST({name} AS text), count(*) || ':' || sum(hashtextextended(rtrim(ROW({})::text, ',)') COLLATE \"C\", 0)) FROM {relation} WHERE {condition} GROUP BY 1;
             ROLLBACK TO infill_digest; RELEASE infill_digest",
            values.join(", ")
        );
        return Ok(transaction
            .rows(&query)
            .await?
            .into_iter()
            .filter_map(|row| row[0].clone().zip(row[1].clone()))
            .collect());
    }
    // SQLite has no hash function, but it runs in this process anyway.
    let mut sums: HashMap<String, (u64, i128)> = HashMap::new();
    let quoted: Vec<String> = values.iter().map(|value| format!("quote({value})")).collect();
    let line = quoted
        .chunks(50)
        .map(|chunk| format!("concat_ws(',', {})", chunk.join(", ")))
        .collect::<Vec<_>>()
        .join(" || ',' || ");
    let add = |row: TextRow| {
        let (count, sum) = sums.entry(row[0].clone().unwrap_or_default()).or_default();
        *count += 1;
        *sum += i128::from(
            StableHasher::number_of(
                row[1].as_deref().unwrap_or_default().trim_end_matches(",NULL"),
            )
            .get(),
        );
        Ok(())
    };
    transaction
        .for_each_row(&format!("SELECT {name}, {line} FROM {relation} WHERE {condition}"), add)
        .await?;
    Ok(sums.into_iter().map(|(name, (count, sum))| (name, format!("{count}:{sum}"))).collect())
}

/// The same for the partitions of `set`.
pub async fn partition_digests(
    transaction: &mut UserTransaction<'_>,
    table: &Table,
    columns: &[Column],
    placement: &RowPlacement<'_>,
    set: &PartitionSet,
) -> Result<HashMap<Partition, String>, String> {
    let found = digests(
        transaction,
        table,
        columns,
        &placement.condition(set)?,
        &placement.name_expression(set)?,
    )
    .await?;
    Ok(found
        .into_iter()
        .filter_map(|(name, digest)| Some((placement.partition_named(&name)?, digest)))
        .collect())
}

pub async fn compare_and_keep(
    transaction: &mut UserTransaction<'_>,
    table: &mut StagedTable<'_>,
    set: &PartitionSet,
    sides: Sides<'_>,
) -> Result<Vec<(Partition, Comparison)>, String> {
    make_room(transaction, table, sides.after).await?;
    let placement =
        place_rows(transaction, table.asset, &[&table.live, &table.new, sides.after]).await?;
    let (condition, name) = (placement.condition(set)?, placement.name_expression(set)?);
    let mut reader =
        ComparisonReader::new(&placement, set, [&sides.before.names(), &sides.after.names()]);
    for (is_staged, side) in
        [(false, sides.before), (true, sides.after)].into_iter().filter(|(_, side)| side.exists())
    {
        let digests = digests(transaction, side, &table.new.columns, &condition, &name).await?;
        let mut rows = transaction
            .rows(&figures_query(side, &name, &condition, transaction.is_sqlite()))
            .await?;
        for row in &mut rows {
            row[2] = row[0].as_ref().and_then(|name| digests.get(name)).cloned();
        }
        reader.add_figures(is_staged, &rows)?;
    }
    let unique = table.asset.spec.writes.as_ref().map_or(&[][..], |writes| &writes.unique);
    find_differences(transaction, &mut reader, &sides, unique, [&name, &condition]).await?;

    let mut comparisons = reader.finish();
    let differing: PartitionSet = comparisons
        .iter()
        .filter(|(_, comparison)| comparison.differs)
        .map(|(partition, _)| (*partition).into())
        .collect();
    // A check looks for the rows in the stage, whether or not they differ.
    let kept = if table.asset.spec.check.is_some() { set } else { &differing };
    for (target, source, kept) in
        [(&table.new, sides.after, kept), (&table.old, sides.before, &differing)]
    {
        transaction.run(&format!("DELETE FROM {} WHERE {condition}", target.relation)).await?;
        if source.exists() && !kept.is_empty() {
            target.insert_from(transaction, source, &placement.condition(kept)?).await?;
        }
    }
    // The live rows of the others stay, with the ids that they have.
    for (_, Comparison { before, after, .. }) in
        comparisons.iter_mut().filter(|(_, comparison)| !comparison.differs)
    {
        after.digest.clone_from(&before.digest);
        for column in
            after.columns.iter_mut().filter(|column| sides.ignored_columns.contains(&column.name))
        {
            column.sum = before.column(&column.name).and_then(|column| column.sum);
        }
    }
    Ok(comparisons)
}

/// Gives the stage its two tables for this asset, with every column of `work`.
async fn make_room(
    transaction: &mut UserTransaction<'_>,
    table: &mut StagedTable<'_>,
    work: &Table,
) -> Result<(), String> {
    let starts_afresh = !table.asset.spec.is_partitioned();
    if !starts_afresh && table.new.lacks(work).is_empty() {
        return Ok(());
    }
    if !transaction.is_sqlite() {
        // Several runs may get here at once. One that has waited sees what the other made only once it has locked some
        // table anew, which is all that the second statement is for.
        let schema = &table.new.relation.schema;
        transaction.run(&format!("SELECT pg_advisory_xact_lock(hashtext('{schema}')); SELECT FROM pg_am; CREATE SCHEMA IF NOT EXISTS {schema}")).await?;
    }
    let time = match table.asset.spec.target() {
        Some(infill_core::catalog::Target::Table { columns, .. }) => {
            columns.time.as_ref().or(columns.keys.first()).and_then(|name| work.column_like(name))
        }
        _ => None,
    };
    for kept in [&mut table.new, &mut table.old] {
        let relation = kept.relation.clone();
        if starts_afresh {
            transaction.run(&format!("DROP TABLE IF EXISTS {relation}")).await?;
        }
        let present = relation.describe(transaction).await?;
        let declarations: Vec<String> =
            present.lacks(work).iter().map(|column| column.declaration()).collect();
        let mut script = match present.exists() {
            true => declarations
                .iter()
                .map(|column| format!("ALTER TABLE {relation} ADD COLUMN {column};"))
                .collect(),
            false => format!("CREATE TABLE {relation} ({});", declarations.join(", ")),
        };
        if let Some(column) =
            time.filter(|_| !present.exists()).map(|column| quote_name(&column.name))
        {
            script += &match transaction.is_sqlite() {
                true => format!(
                    "CREATE INDEX {} ON {} ({column})",
                    Relation::new(&relation.schema, &format!("{} (index)", relation.name)),
                    quote_name(&relation.name)
                ),
                false => format!("CREATE INDEX ON {relation} ({column})"),
            };
        }
        transaction.run(&script).await?;
        *kept = relation.describe(transaction).await?;
    }
    Ok(())
}

/// A query for what `read_side` reads, with a null in place of the digest.
fn figures_query(table: &Table, name: &str, condition: &str, is_sqlite: bool) -> String {
    let figures = |column: &Column| {
        let value = quote_name(&column.name);
        let sum = match &*column.base_type {
            _ if is_sqlite => format!(
                "CASE WHEN count({value}) > 0 AND count({value}) = sum(typeof({value}) IN ('integer', 'real')) THEN total({value}) END"
            ),
            "smallint" | "integer" | "bigint" | "numeric" => format!("sum({value})"),
            "real" | "double precision" => format!("sum({value}::float8)"),
            _ => "NULL".to_owned(),
        };
        format!("count(*) - count({value}), {sum}")
    };
    let figures: Vec<String> = table.columns.iter().map(figures).collect();
    format!(
        "SELECT CAST({name} AS text), count(*), NULL, {} FROM {} WHERE {condition} GROUP BY 1",
        figures.join(", "),
        table.relation
    )
}

async fn find_differences(
    transaction: &mut UserTransaction<'_>,
    reader: &mut ComparisonReader<'_>,
    sides: &Sides<'_>,
    unique: &[String],
    [name, condition]: [&str; 2],
) -> Result<(), String> {
    let is_sqlite = transaction.is_sqlite();
    let columns: Vec<&Column> = sides
        .after
        .columns
        .iter()
        .filter(|column| !sides.ignored_columns.contains(&column.name))
        .collect();
    let names: Vec<String> = columns.iter().map(|column| column.name.clone()).collect();
    let aliases: Vec<String> = (0..columns.len()).map(|index| format!("c{index}")).collect();
    let rows_of = |table: &Table, weight: i8| {
        let text = |(column, alias): (&&Column, &String)| match is_sqlite {
            true => format!(", quote({}) AS {alias}", table.value_of(column)),
            // Turning values into text is most of what grouping costs.
            false if column.is_equal_only_if_spelled_alike() => {
                format!(", {} AS {alias}", table.value_of(column))
            }
            false => format!(", {}::text COLLATE \"C\" AS {alias}", table.value_of(column)),
        };
        let texts: String = columns.iter().zip(&aliases).map(text).collect();
        format!(
            "SELECT CAST({name} AS text) AS place, {weight} AS weight {texts} FROM {} WHERE {condition}",
            table.relation
        )
    };
    let both =
        [Some(rows_of(sides.after, 1)), sides.before.exists().then(|| rows_of(sides.before, -1))]
            .into_iter()
            .flatten()
            .collect::<Vec<_>>()
            .join(" UNION ALL ");
    let listed: String = aliases.iter().map(|alias| format!(", {alias}")).collect();
    let differences = Relation::new(sides.scratch_schema, "infill_differences");
    let create = if is_sqlite {
        "CREATE TABLE".to_owned()
    } else {
        format!("{FIXED_SPELLING}; SET LOCAL work_mem = '64MB'; CREATE UNLOGGED TABLE")
    };
    transaction.run(&format!("{create} {differences} AS SELECT place, sum(weight) AS surplus {listed} FROM ({both}) AS sides GROUP BY place {listed} HAVING sum(weight) <> 0")).await?;

    // A column holds the same values as before if, value by value, the surpluses cancel out.
    let has_changed = |alias: &String| match is_sqlite {
        true => format!(
            ", place IN (SELECT place FROM {differences} GROUP BY place, {alias} HAVING sum(surplus) <> 0)"
        ),
        false => format!(", sum(surplus * COALESCE(hashtext({alias}::text), 1)::bigint)"),
    };
    let counts = format!(
        "SELECT place, sum(CASE WHEN surplus > 0 THEN surplus ELSE 0 END), sum(CASE WHEN surplus < 0 THEN -surplus ELSE 0 END) {} FROM {differences} GROUP BY place",
        aliases.iter().map(has_changed).collect::<String>()
    );
    reader.add_differences(&names, &transaction.rows(&counts).await?)?;

    let identifying = unique
        .iter()
        .filter_map(|unique| names.iter().position(|name| name.eq_ignore_ascii_case(unique)));
    let order: Vec<&str> = identifying
        .chain(0..aliases.len())
        .map(|index| &*aliases[index])
        .chain(["surplus"])
        .collect();
    for place in reader.most_changed().into_iter().take(SAMPLED_PARTITIONS) {
        let query = format!(
            "SELECT * FROM {differences} WHERE place = {} ORDER BY {} LIMIT {}",
            quote_text(&place),
            order.join(", "),
            Comparison::MAX_SAMPLES
        );
        let mut rows = transaction.rows(&query).await?;
        for value in rows.iter_mut().flat_map(|row| &mut row[2..]).filter(|_| is_sqlite) {
            *value = value.take().filter(|text| text != "NULL").map(|text| {
                text.strip_prefix('\'')
                    .and_then(|rest| rest.strip_suffix('\''))
                    .map_or(text.clone(), |inner| inner.replace("''", "'"))
            });
        }
        reader.add_samples(&names, &rows)?;
    }
    Ok(())
}
