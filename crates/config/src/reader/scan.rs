//! Reads `scan`, which says how to find the partitions that were built outside infill.

use std::time::Duration;

use infill_core::catalog::{AssetSpec, Scan, ScanMethod};
use infill_core::text::StableHasher;
use infill_wire::Result;

use super::builder::read_database;
use super::command::read_command;
use super::document::{Setting, Table};
use super::{scan_path, schema};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(600);

/// Reads an asset's `scan`. A query with no `database` of its own uses the one in `asset`.
pub fn read(
    setting: Setting,
    asset: &Table,
    spec: &AssetSpec,
    warnings: &mut Vec<String>,
) -> Result<Scan> {
    let table = setting.table_or_shorthand("path", schema::SCAN)?;
    let method = match table.present(&["path", "query", "command"])[..] {
        [("path", path)] => scan_path::read(path, &table, spec, warnings)?,
        [("query", query)] => ScanMethod::Sql {
            database: read_database(query, &table.with_defaults(asset))?,
            query: query.as_written()?,
        },
        [(_, command)] => ScanMethod::Command(read_command(command)?),
        _ => return Err(setting.error("needs exactly one of `path`, `query` and `command`")),
    };
    Ok(Scan {
        method,
        every: table.read("every", |value| value.positive_duration())?,
        timeout: read_timeout(&table)?,
        identity: StableHasher::default()
            .add(table.text_to_hash(&["path", "query", "command", "content"])?)
            .finish_hex(8),
        place: setting.place(),
    })
}

/// Reads `scan` under `[dbt]`, which is a table or a flag. It is `None` for `false`.
pub fn read_dbt_scan(setting: Setting) -> Result<Option<Scan>> {
    let table = if setting.is_table() {
        setting.table(schema::DBT_SCAN)?
    } else if setting.flag()? {
        Table::default()
    } else {
        return Ok(None);
    };
    Ok(Some(Scan {
        method: ScanMethod::Dbt,
        every: None,
        timeout: read_timeout(&table)?,
        identity: "dbt".to_owned(),
        place: setting.place(),
    }))
}

fn read_timeout(table: &Table) -> Result<Duration> {
    Ok(table.read("timeout", |value| value.positive_duration())?.unwrap_or(DEFAULT_TIMEOUT))
}
