//! Copies a whole SQLite store into an empty one, and proves that it arrived.

use std::collections::BTreeMap;

use futures_util::{StreamExt, TryStreamExt};
use infill_core::status::Revision;
use infill_core::text::Fingerprint;
use infill_wire::{Error, Result};

use super::connection::Param;
use super::{Row, Store, Tx, params};

/// Bounds the memory, given that a row of a log holds up to 128 KB.
const ROWS_AT_ONCE: usize = 256;

struct Table {
    name: String,
    /// Each name with its SQLite type.
    columns: Vec<(String, String)>,
}

impl Store {
    /// All or nothing. Returns the number of rows in each table.
    pub async fn copy_into(&self, target: &Store) -> Result<BTreeMap<String, u64>> {
        // Held to the end, so that nothing is written that the copy would miss.
        let mut from = self.write().await?;
        if let Some(worker) = from.workers().await?.first() {
            return Err(Error::invalid(format!(
                "process {} is still working on {}; stop every server and worker first",
                worker.pid,
                self.name()
            )));
        }
        let tables = tables(&mut from).await?;
        let mut to = target.write().await?;
        let owners = [from.owner().await?, to.owner().await?];
        if to.counters().await?.revision > Revision::EMPTY_STORE
            || matches!(&owners, [ours, Some(theirs)] if ours.as_ref() != Some(theirs))
        {
            return Err(Error::invalid(format!(
                "the store {} is in use already; copy into an empty database",
                target.name()
            )));
        }
        to.execute("DELETE FROM counters", params![]).await?;

        let mut counts = BTreeMap::new();
        for table in &tables {
            let mut sent = Checksum::default();
            let mut batches = from.rows(&table.select(), params![]).chunks(ROWS_AT_ONCE);
            while let Some(rows) = batches.next().await {
                let rows =
                    rows.into_iter().map(|row| table.values(&row?)).collect::<Result<Vec<_>>>()?;
                rows.iter().for_each(|row| sent.add(row));
                to.insert(&format!("{} ({})", table.name, table.column_list()), "", rows).await?;
            }
            if table.checksum(&mut to).await? != sent {
                return Err(Error::system(format!(
                    "the table {} did not read back as it was written, so nothing was copied; see that the \
                     database's encoding is UTF8",
                    table.name
                )));
            }
            counts.insert(table.name.clone(), sent.rows);
        }
        to.commit().await?;
        Ok(counts)
    }
}

/// From the schema itself, so that no later table can be forgotten, and in the order of their making.
async fn tables(tx: &mut Tx) -> Result<Vec<Table>> {
    let sql = "SELECT name FROM sqlite_schema WHERE type = 'table' AND name <> 'infill_migrations'
        AND name NOT LIKE 'sqlite%' ORDER BY rowid";
    let mut tables = Vec::new();
    for row in tx.fetch(sql, params![]).await? {
        let name: String = row.get(0)?;
        let columns =
            tx.fetch("SELECT name, type FROM pragma_table_info($1)", params![&name]).await?;
        let columns =
            columns.iter().map(|row| Ok((row.get(0)?, row.get(1)?))).collect::<Result<_>>()?;
        tables.push(Table { name: identifier(&name), columns });
    }
    Ok(tables)
}

fn identifier(name: &str) -> String {
    name.chars().filter(|c| c.is_ascii_alphanumeric() || *c == '_').collect()
}

impl Table {
    fn column_list(&self) -> String {
        self.columns.iter().map(|(name, _)| identifier(name)).collect::<Vec<_>>().join(", ")
    }

    fn select(&self) -> String {
        format!("SELECT {} FROM {}", self.column_list(), self.name)
    }

    fn values(&self, row: &Row) -> Result<Vec<Param>> {
        let value = |(column, (_, kind)): (usize, &(String, String))| match kind.as_str() {
            "INTEGER" => row.get(column).map(Param::Integer),
            "REAL" => row.get(column).map(Param::Real),
            "BLOB" => row.get(column).map(Param::Bytes),
            _ => row.get(column).map(Param::Text),
        };
        self.columns.iter().enumerate().map(value).collect()
    }

    async fn checksum(&self, tx: &mut Tx) -> Result<Checksum> {
        let mut checksum = Checksum::default();
        let mut rows = tx.rows(&self.select(), params![]);
        while let Some(row) = rows.try_next().await? {
            checksum.add(&self.values(&row)?);
        }
        Ok(checksum)
    }
}

/// Of every value, whatever the order of the rows.
#[derive(Default, PartialEq)]
struct Checksum {
    rows: u64,
    sum: i64,
}

impl Checksum {
    fn add(&mut self, row: &[Param]) {
        let mut hash = Fingerprint::default();
        for value in row {
            match value {
                Param::Bytes(bytes) => hash.add(bytes),
                other => hash.add(format!("{other:?}")),
            };
        }
        self.rows += 1;
        self.sum = self.sum.wrapping_add(hash.number().get());
    }
}
