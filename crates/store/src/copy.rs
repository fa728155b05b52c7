//! Copies a whole SQLite store into an empty store, and checks each table by reading it back.

use std::collections::BTreeMap;

use futures_util::{StreamExt, TryStreamExt};
use infill_core::status::Revision;
use infill_core::text::StableHasher;
use infill_wire::{Error, Result};

use super::connection::SqlValue;
use super::{Row, Store, Transaction, params};

/// Bounds the memory that a copy takes, given that one row of a log holds up to 128 KB.
const ROWS_PER_BATCH: usize = 256;

/// A table of the source store.
struct Table {
    name: String,
    columns: Vec<Column>,
}

struct Column {
    name: String,
    sqlite_type: String,
}

impl Store {
    /// Copies everything or nothing, and returns the number of rows in each table. It fails if a
    /// worker is using this store, or if `target` has been used.
    pub async fn copy_into(&self, target: &Store) -> Result<BTreeMap<String, u64>> {
        // The write lock is held to the end, so that nothing is written that the copy would miss.
        let mut source = self.write().await?;
        if let Some(worker) = source.workers().await?.first() {
            return Err(Error::invalid(format!(
                "process {} is still working on {}; stop every server and worker first",
                worker.pid,
                self.name()
            )));
        }
        let tables = list_tables(&mut source).await?;
        let mut destination = target.write().await?;
        let owners = [source.owner().await?, destination.owner().await?];
        if destination.counters().await?.revision > Revision::EMPTY_STORE
            || matches!(&owners, [ours, Some(theirs)] if ours.as_ref() != Some(theirs))
        {
            return Err(Error::invalid(format!(
                "the store {} is in use already; copy into an empty database",
                target.name()
            )));
        }
        // The migrations put a first row in each of these.
        destination.execute("DELETE FROM counters", params![]).await?;
        destination.execute("DELETE FROM moments", params![]).await?;

        let mut counts = BTreeMap::new();
        for table in &tables {
            let rows = table.copy(&mut source, &mut destination).await?;
            counts.insert(table.name.clone(), rows);
        }
        destination.commit().await?;
        Ok(counts)
    }
}

/// The tables in the order in which they were created. They are read from the schema itself, so
/// that a table which is added later cannot be forgotten.
async fn list_tables(tx: &mut Transaction) -> Result<Vec<Table>> {
    let sql = "SELECT name FROM sqlite_schema WHERE type = 'table' AND name <> 'infill_migrations'
        AND name NOT LIKE 'sqlite%' ORDER BY rowid";
    let mut tables = Vec::new();
    for row in tx.fetch(sql, params![]).await? {
        let name: String = row.get(0)?;
        let columns =
            tx.fetch("SELECT name, type FROM pragma_table_info($1)", params![&name]).await?;
        let columns = columns
            .iter()
            .map(|row| Ok(Column { name: row.get(0)?, sqlite_type: row.get(1)? }))
            .collect::<Result<_>>()?;
        tables.push(Table { name: identifier(&name), columns });
    }
    Ok(tables)
}

/// Drops every character that could change the meaning of SQL into which the name is written.
fn identifier(name: &str) -> String {
    name.chars()
        .filter(|character| character.is_ascii_alphanumeric() || *character == '_')
        .collect()
}

impl Table {
    /// Copies every row, checks that the same rows read back, and returns how many there are.
    async fn copy(&self, source: &mut Transaction, destination: &mut Transaction) -> Result<u64> {
        let mut sent = Checksum::default();
        let mut batches = source.stream_rows(&self.select(), params![]).chunks(ROWS_PER_BATCH);
        while let Some(rows) = batches.next().await {
            let rows =
                rows.into_iter().map(|row| self.values(&row?)).collect::<Result<Vec<_>>>()?;
            rows.iter().for_each(|row| sent.add(row));
            destination
                .insert(&format!("{} ({})", self.name, self.column_list()), "", rows)
                .await?;
        }
        if self.checksum(destination).await? != sent {
            return Err(Error::system(format!(
                "the table {} did not read back as it was written, so nothing was copied; see that \
                 the database's encoding is UTF8",
                self.name
            )));
        }
        Ok(sent.rows)
    }

    fn column_list(&self) -> String {
        self.columns.iter().map(|column| identifier(&column.name)).collect::<Vec<_>>().join(", ")
    }

    fn select(&self) -> String {
        format!("SELECT {} FROM {}", self.column_list(), self.name)
    }

    fn values(&self, row: &Row) -> Result<Vec<SqlValue>> {
        let value = |(index, column): (usize, &Column)| match column.sqlite_type.as_str() {
            "INTEGER" => row.get(index).map(SqlValue::Integer),
            "REAL" => row.get(index).map(SqlValue::Real),
            "BLOB" => row.get(index).map(SqlValue::Bytes),
            _ => row.get(index).map(SqlValue::Text),
        };
        self.columns.iter().enumerate().map(value).collect()
    }

    async fn checksum(&self, tx: &mut Transaction) -> Result<Checksum> {
        let mut checksum = Checksum::default();
        let mut rows = tx.stream_rows(&self.select(), params![]);
        while let Some(row) = rows.try_next().await? {
            checksum.add(&self.values(&row)?);
        }
        Ok(checksum)
    }
}

/// A checksum of every value in a table. It adds up the rows' hashes, so their order does not
/// matter.
#[derive(Default, PartialEq)]
struct Checksum {
    rows: u64,
    sum: i64,
}

impl Checksum {
    fn add(&mut self, row: &[SqlValue]) {
        let mut hash = StableHasher::default();
        for value in row {
            match value {
                SqlValue::Bytes(bytes) => hash.add(bytes),
                other => hash.add(format!("{other:?}")),
            };
        }
        self.rows += 1;
        self.sum = self.sum.wrapping_add(hash.finish_number().get());
    }
}
