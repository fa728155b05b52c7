//! Finds and describes a live table, and the two tables that stand beside it in a stage.

use std::path::{Path, PathBuf};

use infill_core::catalog::{AssetSpec, Builder, PartitionColumns, Target};
use infill_core::text::StableHasher;

use crate::sql::transaction::UserTransaction;
use crate::stage::{RowPlacement, Stage, StagedAsset, TimeForm, quote_name, quote_text};

pub const STAGE_SCHEMA_OF_SQLITE: &str = "infill_stage";

/// A table's or a view's name, as the database spells it.
#[derive(Clone, Debug, PartialEq)]
pub struct Relation {
    pub schema: String,
    pub name: String,
}

#[derive(Clone, Debug)]
pub struct Table {
    pub relation: Relation,
    /// It is empty if the table does not exist.
    pub columns: Vec<Column>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Column {
    pub name: String,
    /// As it would be declared.
    pub sql_type: String,
    /// The same without a length, and for a domain that of its base.
    pub base_type: String,
    /// It may be null and has no default, so adding it changes no row.
    pub is_optional: bool,
    /// It is computed from the others, and cannot be written.
    pub is_generated: bool,
    /// The database numbers it, unless an insert gives it a value.
    pub is_numbered: bool,
    /// The sequence of an identity column, which a copy of the table does not share by itself.
    pub identity_sequence: Option<String>,
}

/// An asset's live table, with the stage's tables for it.
pub struct StagedTable<'a> {
    pub asset: &'a StagedAsset,
    pub live: Table,
    /// The rows that were built.
    pub new: Table,
    /// The live rows that they were compared with.
    pub old: Table,
}

impl std::fmt::Display for Relation {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}.{}", quote_name(&self.schema), quote_name(&self.name))
    }
}

impl Relation {
    pub fn new(schema: &str, name: &str) -> Self {
        Self { schema: schema.to_owned(), name: name.to_owned() }
    }

    /// An expression for its number in PostgreSQL's catalog, which is null if it does not exist.
    pub fn oid(&self) -> String {
        format!("to_regclass({})", quote_text(&self.to_string()))
    }

    pub async fn describe(&self, transaction: &mut UserTransaction<'_>) -> Result<Table, String> {
        let query = if transaction.is_sqlite() {
            format!(
                "SELECT name, type, lower(type), NOT \"notnull\" AND dflt_value IS NULL AND hidden = 0, hidden > 1,
                    pk = 1 AND upper(type) = 'INTEGER' AND max(pk) OVER () = 1, NULL
                 FROM pragma_table_xinfo({}, {}) ORDER BY cid",
                quote_text(&self.name),
                quote_text(&self.schema)
            )
        } else {
            format!(
                "SELECT attname, format_type(atttypid, atttypmod), format_type(COALESCE(NULLIF(typbasetype, 0), atttypid), NULL),
                    NOT attnotnull AND NOT atthasdef, attgenerated <> '',
                    attidentity <> '' OR COALESCE(pg_get_expr(adbin, adrelid) LIKE 'nextval(%', false),
                    CASE WHEN attidentity <> '' THEN pg_get_serial_sequence(attrelid::regclass::text, attname) END
                 FROM pg_attribute JOIN pg_type ON pg_type.oid = atttypid LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
                 WHERE attrelid = {} AND attnum > 0 AND NOT attisdropped ORDER BY attnum",
                self.oid()
            )
        };
        let column = |row: Vec<Option<String>>| {
            let (text, flag) = (
                |index: usize| row[index].clone().unwrap_or_default(),
                |index: usize| matches!(row[index].as_deref(), Some("t" | "1")),
            );
            Column {
                name: text(0),
                sql_type: text(1),
                base_type: text(2),
                is_optional: flag(3),
                is_generated: flag(4),
                is_numbered: flag(5),
                identity_sequence: row[6].clone(),
            }
        };
        Ok(Table {
            relation: self.clone(),
            columns: transaction.rows(&query).await?.into_iter().map(column).collect(),
        })
    }
}

impl Table {
    pub fn exists(&self) -> bool {
        !self.columns.is_empty()
    }

    pub fn column(&self, name: &str) -> Option<&Column> {
        self.columns.iter().find(|column| column.name == name)
    }

    /// The column that a person means by `name`, who may have typed it in another case.
    pub fn column_like(&self, name: &str) -> Option<&Column> {
        self.column(name)
            .or_else(|| self.columns.iter().find(|column| column.name.eq_ignore_ascii_case(name)))
    }

    pub fn names(&self) -> Vec<String> {
        self.columns.iter().map(|column| column.name.clone()).collect()
    }

    /// The columns of `other` that this table lacks.
    pub fn lacks<'a>(&self, other: &'a Self) -> Vec<&'a Column> {
        other.columns.iter().filter(|column| self.column(&column.name).is_none()).collect()
    }

    /// An expression for `column` in a row of this table, which is null if the table lacks it.
    pub fn value_of(&self, column: &Column) -> String {
        match (self.column(&column.name), &*column.sql_type) {
            (Some(_), _) => quote_name(&column.name),
            (None, "") => "NULL".to_owned(),
            (None, sql_type) => format!("CAST(NULL AS {sql_type})"),
        }
    }

    /// A query for the rows that meet `condition`, with exactly `columns`.
    pub fn select(&self, columns: &[Column], condition: &str) -> String {
        let values: Vec<String> = columns
            .iter()
            .map(|column| format!("{} AS {}", self.value_of(column), quote_name(&column.name)))
            .collect();
        format!("SELECT {} FROM {} WHERE {condition}", values.join(", "), self.relation)
    }

    /// The columns that an insert gives values for.
    pub fn writable_columns(&self) -> Vec<Column> {
        self.columns.iter().filter(|column| !column.is_generated).cloned().collect()
    }

    /// Adds the rows of `source` that meet `condition`, with the ids that they have.
    pub async fn insert_from(
        &self,
        transaction: &mut UserTransaction<'_>,
        source: &Self,
        condition: &str,
    ) -> Result<(), String> {
        let columns = self.writable_columns();
        let names: Vec<String> = columns.iter().map(|column| quote_name(&column.name)).collect();
        let overriding = if transaction.is_sqlite() { "" } else { "OVERRIDING SYSTEM VALUE" };
        transaction
            .run(&format!(
                "INSERT INTO {} ({}) {overriding} {}",
                self.relation,
                names.join(", "),
                source.select(&columns, condition)
            ))
            .await
    }

    /// Says how `staged` differs from this table in a way that publishing cannot make, if it does.
    pub fn change_of_shape(&self, staged: &Self) -> Option<String> {
        let change = |column: &Column| match staged.column(&column.name) {
            None => Some(format!("lacks the column {}", column.name)),
            Some(other) if !other.sql_type.eq_ignore_ascii_case(&column.sql_type) => Some(format!(
                "has {} as {} in place of {}",
                column.name, other.sql_type, column.sql_type
            )),
            Some(_) => None,
        };
        let required =
            self.lacks(staged).into_iter().find(|column| self.exists() && !column.is_optional);
        self.columns.iter().find_map(change).or(required.map(|column| {
            format!("has the new column {}, which is required or has a default", column.name)
        }))
    }
}

impl Column {
    /// Whether PostgreSQL's own equality is exact for it. It is not for 1.0 and 1.00 in a `numeric` without a scale,
    /// for 0 and -0, or for text in a collation that ignores case.
    pub fn is_equal_only_if_spelled_alike(&self) -> bool {
        match &*self.base_type {
            "smallint" | "integer" | "bigint" | "date" | "uuid" => true,
            "timestamp with time zone" | "timestamp without time zone" => true,
            "numeric" => self.sql_type.starts_with("numeric("),
            _ => false,
        }
    }

    pub fn declaration(&self) -> String {
        format!("{} {}", quote_name(&self.name), self.sql_type)
    }
}

/// The name of the stage's table for an asset's new rows. People query it during a review, so it is the table's own
/// where that is short enough to take a suffix.
pub fn base_name(spec: &AssetSpec) -> String {
    let Some(Target::Table { schema, name, .. }) = spec.target() else { return String::new() };
    let whole = schema.as_ref().map_or(name.clone(), |schema| format!("{schema}.{name}"));
    if whole.len() <= 50 {
        whole
    } else {
        format!("table_{}", StableHasher::default().add(whole).finish_hex(8))
    }
}

/// The SQLite file that holds the stage's tables for the live file at `path`.
pub fn stage_file(stage: &Stage, path: &Path) -> PathBuf {
    let place = path.strip_prefix(&stage.project_dir).unwrap_or(path).to_string_lossy();
    stage.folder().join(format!("{}.db", StableHasher::default().add(&*place).finish_hex(4)))
}

/// Finds the table that an asset's `writes` names.
pub struct LiveTable;

impl LiveTable {
    pub fn may_be_the_same(one: &AssetSpec, other: &AssetSpec) -> bool {
        matches!((one.target(), other.target()), (Some(Target::Table { name, .. }), Some(Target::Table { name: other, .. })) if name.eq_ignore_ascii_case(other))
    }

    /// Where the table is, or would be made. On SQLite the live file is known as `sqlite_schema`.
    pub async fn locate(
        transaction: Option<&mut UserTransaction<'_>>,
        spec: &AssetSpec,
        sqlite_schema: &str,
    ) -> Result<Relation, String> {
        let Some(Target::Table { schema, name, .. }) = spec.target() else {
            return Err(format!("{} writes no table", spec.name));
        };
        let Some(transaction) = transaction.filter(|transaction| !transaction.is_sqlite()) else {
            let is_sqlite =
                matches!(spec.database(), Some(infill_core::catalog::Database::Sqlite(_)));
            let schema = schema.as_deref().filter(|_| !is_sqlite).unwrap_or(sqlite_schema);
            return Ok(
                Relation::new(schema, &name.to_ascii_lowercase()).keeping_case_in(spec, name)
            );
        };
        let spelled = |spell: fn(&str) -> String| {
            let parts: Vec<String> =
                schema.iter().chain([name]).map(|part| quote_name(&spell(part))).collect();
            format!("to_regclass({})", quote_text(&parts.join(".")))
        };
        let query = format!(
            "SELECT COALESCE(nspname, current_schema()), relname FROM (SELECT 1) AS one
             LEFT JOIN (pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace) ON pg_class.oid = COALESCE({}, {})",
            spelled(str::to_owned),
            spelled(str::to_ascii_lowercase)
        );
        let found = transaction.rows(&query).await?.pop().unwrap_or_default();
        Ok(match &found[..] {
            [Some(schema), Some(name)] => Relation::new(schema, name),
            _ => {
                let schema = schema
                    .as_ref()
                    .or(found.first().and_then(Option::as_ref))
                    .map_or("public", String::as_str);
                Relation::new(schema, &name.to_ascii_lowercase()).keeping_case_in(spec, name)
            }
        })
    }

    /// Describes the table, and refuses one that deleting and inserting rows would not leave as a direct run does.
    pub async fn describe(
        transaction: &mut UserTransaction<'_>,
        asset: &StagedAsset,
        sqlite_schema: &str,
    ) -> Result<Table, String> {
        let relation = Self::locate(Some(transaction), &asset.spec, sqlite_schema).await?;
        let query = if transaction.is_sqlite() {
            sqlite_hazards(&relation)
        } else {
            postgres_hazards(&relation)
        };
        if let Some(hazard) = transaction.value(&query).await? {
            return Err(asset.refusal(format!(
                "its table {} {hazard}; remove that, or run it without --stage",
                relation.name
            )));
        }
        relation.describe(transaction).await
    }
}

impl Relation {
    /// A table that does not exist yet will be spelled as its SQL spells it, which keeps the case only in quotes.
    fn keeping_case_in(self, spec: &AssetSpec, declared: &str) -> Self {
        let is_quoted = matches!(&spec.builder, Some(Builder::Sql(sql)) if sql.text.contains(&quote_name(declared)));
        if is_quoted { Self::new(&self.schema, declared) } else { self }
    }
}

fn postgres_hazards(relation: &Relation) -> String {
    let oid = relation.oid();
    format!(
        "WITH family (oid) AS (SELECT {oid} UNION SELECT relid FROM pg_partition_tree({oid}))
         SELECT 'is not a table' FROM pg_class WHERE oid = {oid} AND relkind NOT IN ('r', 'p')
         UNION ALL SELECT 'has the trigger ' || tgname || ', which publishing would fire'
            FROM pg_trigger JOIN family ON family.oid = tgrelid WHERE NOT tgisinternal AND tgenabled <> 'D'
         UNION ALL SELECT 'has the rule ' || rulename FROM pg_rewrite JOIN family ON family.oid = ev_class
         UNION ALL SELECT 'has row security, which may hide rows from the comparison' FROM pg_class JOIN family USING (oid) WHERE relrowsecurity
         UNION ALL SELECT 'has the foreign key ' || conname || ' from ' || conrelid::regclass::text || ', along which deleting its rows would cascade'
            FROM pg_constraint JOIN family ON family.oid = confrelid WHERE contype = 'f' AND confdeltype IN ('c', 'n', 'd')
         UNION ALL SELECT 'is inherited by ' || inhrelid::regclass::text
            FROM pg_inherits JOIN pg_class ON pg_class.oid = inhparent WHERE inhparent = {oid} AND relkind = 'r'"
    )
}

fn sqlite_hazards(Relation { schema, name }: &Relation) -> String {
    let (listing, name, schema) =
        (format!("{}.sqlite_schema", quote_name(schema)), quote_text(name), quote_text(schema));
    format!(
        "SELECT 'is not a table' FROM {listing} WHERE name = {name} COLLATE NOCASE AND (type = 'view' OR sql LIKE 'CREATE VIRTUAL%')
         UNION ALL SELECT 'has the trigger ' || name || ', which publishing would fire' FROM {listing} WHERE type = 'trigger' AND tbl_name = {name} COLLATE NOCASE
         UNION ALL SELECT 'has a foreign key from ' || child.name || ', along which deleting its rows would cascade'
            FROM {listing} AS child, pragma_foreign_key_list(child.name, {schema}) AS link
            WHERE child.type = 'table' AND link.\"table\" = {name} COLLATE NOCASE AND link.on_delete IN ('CASCADE', 'SET NULL', 'SET DEFAULT')"
    )
}

impl<'a> StagedTable<'a> {
    pub async fn describe(
        transaction: &mut UserTransaction<'_>,
        asset: &'a StagedAsset,
        [live_schema, stage_schema]: [&str; 2],
    ) -> Result<Self, String> {
        let base = base_name(&asset.spec);
        Ok(Self {
            asset,
            live: LiveTable::describe(transaction, asset, live_schema).await?,
            new: Relation::new(stage_schema, &base).describe(transaction).await?,
            old: Relation::new(stage_schema, &format!("{base} (replaced)"))
                .describe(transaction)
                .await?,
        })
    }

    pub async fn place_rows(
        &self,
        transaction: &mut UserTransaction<'_>,
    ) -> Result<RowPlacement<'a>, String> {
        place_rows(transaction, self.asset, &[&self.live, &self.new, &self.old]).await
    }

    /// The live columns, and then those that staged runs have added.
    pub fn all_columns(&self) -> Vec<Column> {
        self.live.columns.iter().chain(self.live.lacks(&self.new)).cloned().collect()
    }
}

/// Works out how the asset's rows are placed, from those of `tables` that exist. They all have the same columns for it.
pub async fn place_rows<'a>(
    transaction: &mut UserTransaction<'_>,
    asset: &'a StagedAsset,
    tables: &[&Table],
) -> Result<RowPlacement<'a>, String> {
    let mut placement =
        RowPlacement { space: &asset.space, time: None, keys: Vec::new(), timezone: None };
    let existing: Vec<&Table> = tables.iter().copied().filter(|table| table.exists()).collect();
    let (
        Some(Target::Table { columns: PartitionColumns { time, keys, timezone, .. }, .. }),
        Some(first),
    ) = (asset.spec.target(), existing.first())
    else {
        return Ok(placement);
    };
    let find = |name: &String| {
        first.column_like(name).ok_or_else(|| {
            let hint =
                infill_core::text::suggest(name, first.columns.iter().map(|column| &*column.name));
            asset.refusal(format!(
                "its `writes` names the column `{name}`, which its table lacks; {hint}"
            ))
        })
    };
    placement.timezone = timezone.as_ref();
    for key in keys {
        let column = find(key)?;
        // A cast would keep SQLite from using an index.
        let is_text = matches!(&*column.base_type, "text" | "character varying");
        placement.keys.push(if is_text {
            quote_name(&column.name)
        } else {
            format!("CAST({} AS text)", quote_name(&column.name))
        });
    }
    if let Some(column) = time.as_ref().map(find).transpose()? {
        let form = find_time_form(transaction, column, &existing)
            .await?
            .map_err(|cause| asset.refusal(cause))?;
        placement.time = Some((quote_name(&column.name), form));
    }
    Ok(placement)
}

/// The inner error says why the column cannot place rows.
async fn find_time_form(
    transaction: &mut UserTransaction<'_>,
    column: &Column,
    tables: &[&Table],
) -> Result<Result<TimeForm, String>, String> {
    let (is_sqlite, name) = (transaction.is_sqlite(), quote_name(&column.name));
    match &*column.base_type {
        "date" if !is_sqlite => return Ok(Ok(TimeForm::Date)),
        "timestamp with time zone" if !is_sqlite => return Ok(Ok(TimeForm::Instant)),
        "timestamp without time zone" if !is_sqlite => return Ok(Ok(TimeForm::WallClock)),
        _ => {}
    }
    for table in tables {
        if let Some(value) = transaction
            .value(&format!(
                "SELECT {name} FROM {} WHERE {name} IS NOT NULL LIMIT 1",
                table.relation
            ))
            .await?
        {
            let problem = || {
                format!(
                    "its column {name} holds neither dates such as 2024-03-01, nor times, nor seconds since 1970; name another as `time`"
                )
            };
            return Ok(TimeForm::of_value(&value, is_sqlite).ok_or_else(problem));
        }
    }
    // No row has a time yet, so any form will do that fits the type and every boundary.
    let is_number = ["int", "numeric", "double"].iter().any(|word| column.base_type.contains(word));
    Ok(Ok(if is_number {
        TimeForm::EpochSeconds
    } else {
        TimeForm::Text { has_zone: true, is_sqlite }
    }))
}
