//! Tells from the SQL that dbt wrote whether an incremental run kept every column of its query.
//!
//! By default dbt inserts only the columns that the table already has, and says nothing of the rest.
//! Asking the warehouse takes another call of dbt, which this saves wherever the SQL settles it.

use std::collections::{BTreeSet, HashMap};
use std::sync::LazyLock;

use regex::Regex;
use sqlparser::ast::{
    Expr, ObjectName, Query, Select, SelectItem, SelectItemQualifiedWildcardKind, SetExpr,
    SetQuantifier, Statement, TableFactor, WildcardAdditionalOptions,
};
use sqlparser::dialect::GenericDialect;
use sqlparser::parser::Parser;

/// Captures the columns of `insert into table (...)`, or of a merge's `insert (...)`.
static INSERTED_COLUMNS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)\binsert\s*(?:into\s+\S+\s*)?\(([^()]*)\)").expect("the pattern is a constant")
});
/// Matches the start of a statement that makes a table from a query.
static CREATES_TABLE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)^\s*create\s+(?:or\s+replace\s+)?(?:transient\s+|unlogged\s+)?table\b")
        .expect("the pattern is a constant")
});

/// The columns that each name in a `with` clause has, if they can be told.
type NamedQueries = HashMap<String, Option<Vec<String>>>;

/// Whether `executed`, the statements that dbt ran, certainly wrote each column of `query`. False
/// means only that the warehouse has to be asked.
pub fn inserts_every_column(query: &str, executed: &str) -> bool {
    let Some(inserted) = INSERTED_COLUMNS.captures_iter(executed).last() else {
        let lower_case = executed.to_lowercase();
        let has_word = |word: &str| lower_case.split_whitespace().any(|other| other == word);
        return CREATES_TABLE.is_match(executed) && !has_word("insert") && !has_word("merge");
    };
    let inserted: BTreeSet<String> = (inserted[1].split(','))
        .map(|name| name.trim().trim_matches(['"', '`']).to_lowercase())
        .collect();
    match Parser::parse_sql(&GenericDialect, query).as_deref() {
        Ok([Statement::Query(query)]) => columns_of_query(query, NamedQueries::new())
            .is_some_and(|columns| columns.iter().all(|name| inserted.contains(name))),
        _ => false,
    }
}

fn columns_of_query(query: &Query, mut named: NamedQueries) -> Option<Vec<String>> {
    for table in query.with.iter().flat_map(|with| &with.cte_tables) {
        let keeps_names = table.alias.columns.is_empty();
        let columns = keeps_names.then(|| columns_of_query(&table.query, named.clone())).flatten();
        named.insert(table.alias.name.value.to_lowercase(), columns);
    }
    query.pipe_operators.is_empty().then(|| columns_of_body(&query.body, &named))?
}

fn columns_of_body(body: &SetExpr, named: &NamedQueries) -> Option<Vec<String>> {
    match body {
        SetExpr::Select(select) => {
            let items = select.projection.iter().map(|item| columns_of_item(item, select, named));
            Some(items.collect::<Option<Vec<_>>>()?.concat())
        }
        SetExpr::Query(query) => columns_of_query(query, named.clone()),
        // A union takes its names from its first query, unless it matches columns by name.
        SetExpr::SetOperation {
            left,
            set_quantifier: SetQuantifier::All | SetQuantifier::Distinct | SetQuantifier::None,
            ..
        } => columns_of_body(left, named),
        _ => None,
    }
}

fn columns_of_item(
    item: &SelectItem,
    select: &Select,
    named: &NamedQueries,
) -> Option<Vec<String>> {
    let is_plain = |options: &WildcardAdditionalOptions| options.to_string().is_empty();
    let name = match item {
        SelectItem::ExprWithAlias { alias: name, .. }
        | SelectItem::UnnamedExpr(Expr::Identifier(name)) => name,
        SelectItem::UnnamedExpr(Expr::CompoundIdentifier(parts)) => parts.last()?,
        SelectItem::Wildcard(options) if is_plain(options) => {
            return columns_of_tables(select, None, named);
        }
        SelectItem::QualifiedWildcard(
            SelectItemQualifiedWildcardKind::ObjectName(table),
            options,
        ) if is_plain(options) => {
            return columns_of_tables(select, Some(&plain_name(table)?), named);
        }
        _ => return None,
    };
    Some(vec![name.value.to_lowercase()])
}

/// The columns of all that `select` reads, or `only` of the one table with that name.
fn columns_of_tables(
    select: &Select,
    only: Option<&str>,
    named: &NamedQueries,
) -> Option<Vec<String>> {
    let tables = select.from.iter().flat_map(|from| {
        std::iter::once(&from.relation).chain(from.joins.iter().map(|join| &join.relation))
    });
    let mut found = Vec::new();
    for table in tables {
        let (name, alias, columns) = match table {
            TableFactor::Table { name, alias, args: None, .. } => {
                let name = plain_name(name);
                let columns = name.as_ref().and_then(|name| named.get(name)?.clone());
                (name, alias, columns)
            }
            TableFactor::Derived { subquery, alias, .. } => {
                (None, alias, columns_of_query(subquery, named.clone()))
            }
            _ => return None,
        };
        let name = alias.as_ref().map(|alias| alias.name.value.to_lowercase()).or(name);
        if only.is_none() || only == name.as_deref() {
            found.extend(columns.filter(|_| alias.iter().all(|alias| alias.columns.is_empty()))?);
        }
    }
    (!found.is_empty() && select.lateral_views.is_empty()).then_some(found)
}

/// A name of one part, which may be that of a `with` clause. A longer one is a table's.
fn plain_name(name: &ObjectName) -> Option<String> {
    let [part] = &name.0[..] else { return None };
    Some(part.as_ident()?.value.to_lowercase())
}

#[cfg(test)]
mod tests {
    use super::inserts_every_column;

    const INSERT: &str =
        r#"delete from t; insert into "db"."t" ("day", "N") select "day", "N" from tmp"#;
    const MERGE: &str = r#"merge into t using s on (false) when not matched then insert ("day", "n") values ("day", "n")"#;

    #[test]
    fn a_query_passes_only_if_each_of_its_columns_is_known_to_be_inserted() {
        let cases = [
            ("select day, count(*) as n from db.x group by 1", true),
            (
                "with a as (select * from db.x), b as (select a.day, 1 n from a) select * from b",
                true,
            ),
            ("select s.* from (select day, n from db.x) s join db.y using (day)", true),
            ("select day, n from db.x union all select 1, 2", true),
            ("select day, n, 1 as added from db.x", false),
            ("with b as (select day, n, added from db.x) select * from b", false),
            ("select * from db.x", false),
            ("select * from (select day, n from db.x) s, db.y", false),
            ("with b (day, other) as (select day, n from db.x) select * from b", false),
            ("select day, n from db.x union all by name select 1 as added", false),
            ("select day, count(*) from db.x", false),
            ("not SQL", false),
        ];
        for (query, expected) in cases {
            for executed in [INSERT, MERGE] {
                assert_eq!(inserts_every_column(query, executed), expected, "{query}");
            }
        }
    }

    #[test]
    fn a_table_that_was_just_made_from_the_query_has_all_its_columns() {
        assert!(inserts_every_column("select * from x", "\n create  table t as (select * from x)"));
        assert!(!inserts_every_column(
            "select * from x",
            "create table u as from x; insert into t from u"
        ));
    }
}
