//! Finds the views and functions that a run's SQL may reach, since they can lead it to a staged table.

use std::collections::BTreeSet;

use super::tables::Relation;
use crate::sql::transaction::UserTransaction;
use crate::stage::quote_text;

/// A view or a function, with its text.
pub struct Definition {
    pub relation: Relation,
    /// For a view on PostgreSQL, its query with a schema before every table. Otherwise the statement that makes it.
    pub text: String,
    pub is_view: bool,
}

/// The words of `text` in lower case, those in strings and in a function's body among them, and its quoted names.
pub fn words_of(text: &str) -> BTreeSet<String> {
    let lower = text.to_lowercase();
    let words = lower.split(|character: char| !character.is_alphanumeric() && character != '_');
    words
        .chain(lower.split('"').skip(1).step_by(2))
        .filter(|word| !word.is_empty())
        .map(str::to_owned)
        .collect()
}

/// All that `sql` names, and all that those name in turn. It goes by words alone, and so may find too much.
pub async fn reached_by(
    transaction: &mut UserTransaction<'_>,
    sql: &str,
    sqlite_schema: &str,
) -> Result<Vec<Definition>, String> {
    let (mut found, mut asked, mut words) = (Vec::new(), BTreeSet::new(), words_of(sql));
    while !words.is_empty() {
        let names = words.iter().map(|word| quote_text(word)).collect::<Vec<_>>().join(", ");
        let query = if transaction.is_sqlite() {
            format!(
                "SELECT '{sqlite_schema}', name, sql, 1 FROM {sqlite_schema}.sqlite_schema WHERE type = 'view' AND lower(name) IN ({names})"
            )
        } else {
            format!(
                "WITH own AS (SELECT oid, nspname FROM pg_namespace WHERE nspname <> 'information_schema' AND nspname NOT LIKE 'pg\\_%')
                 SELECT nspname, relname, pg_get_viewdef(pg_class.oid), 1 FROM pg_class JOIN own ON own.oid = relnamespace
                    WHERE relkind = 'v' AND lower(relname) IN ({names})
                 UNION ALL SELECT nspname, proname, pg_get_functiondef(pg_proc.oid), 0 FROM pg_proc JOIN own ON own.oid = pronamespace
                    WHERE prokind IN ('f', 'p') AND lower(proname) IN ({names})"
            )
        };
        asked.append(&mut words);
        for row in transaction.rows(&query).await? {
            let [schema, name, text, is_view] =
                [0, 1, 2, 3].map(|index| row[index].clone().unwrap_or_default());
            words.extend(words_of(&text).difference(&asked).cloned());
            found.push(Definition {
                relation: Relation { schema, name },
                text,
                is_view: is_view == "1",
            });
        }
    }
    Ok(found)
}

/// Whether `text` names `relation` with its schema, anywhere, and so would reach the live one whatever the search path.
pub fn names_with_schema(text: &str, relation: &Relation) -> bool {
    names_in_schema(text, &relation.schema, &relation.name)
}

pub fn names_in_schema(text: &str, schema: &str, name: &str) -> bool {
    let [schema, name] = [schema, name].map(|part| regex::escape(&part.replace('"', "")));
    let pattern = regex::Regex::new(&format!(r"(?i)(^|[^\w]){schema}\s*\.\s*{name}($|[^\w])"));
    pattern.is_ok_and(|pattern| pattern.is_match(&text.replace(['"', '`'], "")))
}

/// The views among `definitions` that read one of `tables`, directly or not, with each after those that it reads.
pub fn views_over<'a>(
    definitions: &'a [Definition],
    tables: &[&Relation],
    is_sqlite: bool,
) -> Vec<&'a Definition> {
    let reads = |view: &Definition, relation: &Relation| {
        let is_named = if is_sqlite {
            words_of(&view.text).contains(&relation.name.to_lowercase())
        } else {
            names_with_schema(&view.text, relation)
        };
        is_named && view.relation != *relation
    };
    let (mut affected, mut others): (Vec<&Definition>, Vec<&Definition>) =
        (Vec::new(), definitions.iter().filter(|view| view.is_view).collect());
    while let Some(index) = others.iter().position(|view| {
        tables
            .iter()
            .copied()
            .chain(affected.iter().map(|view| &view.relation))
            .any(|read| reads(view, read))
    }) {
        affected.push(others.swap_remove(index));
    }
    let mut ordered = Vec::new();
    while !affected.is_empty() {
        let first = affected
            .iter()
            .position(|view| !affected.iter().any(|other| reads(view, &other.relation)));
        ordered.push(affected.swap_remove(first.unwrap_or(0)));
    }
    ordered
}
