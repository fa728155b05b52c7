//! Catches a staged run on PostgreSQL that writes a live table, reads the live copy of a staged one, or leaves a table
//! behind. Its transaction is then rolled back.
//!
//! On SQLite the live file is open only for reading, and the live copy has no name that SQL would use.

use std::collections::HashMap;

use super::tables::Relation;
use super::views::{Definition, names_with_schema, words_of};
use crate::sql::transaction::UserTransaction;

const TABLES_AND_VIEWS: &str = "SELECT pg_class.oid, nspname, relname FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace
    WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND relpersistence <> 't' AND nspname NOT IN ('pg_catalog', 'information_schema')";

/// Reading takes the first two modes and `ANALYZE` the third. Every change of a table's rows or shape takes another.
const WRITTEN: &str =
    "SELECT relation FROM pg_locks WHERE pid = pg_backend_pid() AND locktype = 'relation'
    AND mode NOT IN ('AccessShareLock', 'RowShareLock', 'ShareUpdateExclusiveLock', 'SIReadLock')";

#[derive(Default)]
pub struct Guard {
    /// The name of each table and view that was there before the run, by its number in the catalog.
    live: HashMap<String, String>,
    /// The live tables and views that the run has stand-ins for.
    staged: Vec<Relation>,
    /// The declarative partitions of those tables, which have none.
    partitions: Vec<String>,
}

impl Guard {
    /// Call this before anything is made for the run. It fails if a function that the run may call goes round the stage.
    pub async fn new(
        transaction: &mut UserTransaction<'_>,
        staged: Vec<Relation>,
        reached: &[Definition],
    ) -> Result<Self, String> {
        let mut guard = Self { staged, ..Self::default() };
        for row in transaction.rows(TABLES_AND_VIEWS).await? {
            let [oid, schema, name] = [0, 1, 2].map(|index| row[index].clone().unwrap_or_default());
            guard.live.insert(oid, format!("{schema}.{name}"));
        }
        for relation in &guard.staged {
            let query = format!(
                "SELECT lower(relname) FROM pg_partition_tree({}) JOIN pg_class ON oid = relid WHERE level > 0",
                relation.oid()
            );
            guard
                .partitions
                .extend(transaction.rows(&query).await?.into_iter().flatten().flatten());
        }
        for Definition { relation, text, is_view } in reached {
            let words = words_of(text);
            let by_own_path = || {
                guard.staged.iter().find(|staged| {
                    text.contains("search_path") && words.contains(&staged.name.to_lowercase())
                })
            };
            let live = match is_view {
                true => guard.partitions.iter().find(|name| words.contains(*name)).cloned(),
                false => guard
                    .live_copy_named_in(text)
                    .or(by_own_path().map(|staged| staged.name.clone())),
            };
            if let Some(live) = live {
                return Err(format!(
                    "it would reach the live {live} through {}, in place of the staged one; have that name it without a schema or a search path",
                    relation.name
                ));
            }
        }
        Ok(guard)
    }

    fn live_copy_named_in(&self, text: &str) -> Option<String> {
        let words = words_of(text);
        let named = self.staged.iter().find(|staged| {
            words.contains(&staged.name.to_lowercase()) && names_with_schema(text, staged)
        });
        named.map(|staged| format!("{}.{}", staged.schema, staged.name)).or(self
            .partitions
            .iter()
            .find(|name| words.contains(*name))
            .cloned())
    }

    /// `statement` has had its names redirected to the stage, wherever that could be done.
    pub fn check_statement(&self, statement: &str) -> Result<(), String> {
        self.live_copy_named_in(statement).map_or(Ok(()), |live| {
            Err(format!(
                "it names the live {live}, and a staged run may neither read nor write that; use the table's plain name, or spell it with its schema in `writes` too"
            ))
        })
    }

    pub async fn check_writes(&self, transaction: &mut UserTransaction<'_>) -> Result<(), String> {
        let written = transaction
            .rows(WRITTEN)
            .await?
            .into_iter()
            .flatten()
            .flatten()
            .find_map(|oid| self.live.get(&oid));
        written.map_or(Ok(()), |name| Err(live_write_error(name)))
    }

    /// The tables and views that the run's transaction has made.
    pub async fn made_in_transaction(
        &self,
        transaction: &mut UserTransaction<'_>,
    ) -> Result<Vec<Relation>, String> {
        let rows = transaction
            .rows(&format!("{TABLES_AND_VIEWS} AND pg_class.oid IN ({WRITTEN})"))
            .await?;
        let relation =
            |row: &Vec<Option<String>>| Some(Relation::new(row[1].as_ref()?, row[2].as_ref()?));
        Ok(rows.iter().filter_map(relation).collect())
    }
}

pub fn live_write_error(table: &str) -> String {
    format!(
        "it writes live data, in {table}, and a staged run may write only the table in its `writes`; give that an asset of its own, or use a temporary table"
    )
}
