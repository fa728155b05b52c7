//! Reads `scan`, which says how to find the partitions that were built outside infill.

use std::time::Duration;

use infill_core::catalog::dbt::DbtTable;
use infill_core::catalog::{AssetSpec, Builder, Scan, ScanMethod};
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
    let method = match table.present(&["path", "query", "command", "dag_runs"])[..] {
        [("dag_runs", flag)] if !flag.flag()? => {
            return Err(flag.error("can only be true; remove `scan` for none"));
        }
        [("dag_runs", _)] if matches!(spec.builder, Some(Builder::Airflow(_))) => {
            ScanMethod::DagRuns
        }
        [("dag_runs", flag)] => {
            return Err(
                flag.error("needs the asset's DAG; name it, as in airflow = \"daily_export\"")
            );
        }
        [("path", path)] => scan_path::read(path, &table, spec, warnings)?,
        [("query", query)] => ScanMethod::Sql {
            database: read_database(query, &table.with_defaults(asset))?,
            query: query.as_written()?,
        },
        [(_, command)] => ScanMethod::Command(read_command(command)?),
        _ => {
            return Err(
                setting.error("needs exactly one of `path`, `query`, `command` and `dag_runs`")
            );
        }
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

/// What `scan` under `[dbt]` asks for.
pub struct DbtScan {
    pub includes_sources: bool,
    timeout: Duration,
    place: String,
}

impl DbtScan {
    /// Reads the setting, which is a table or a flag. It is `None` for `false`.
    pub fn read(setting: Setting) -> Result<Option<Self>> {
        let table = if setting.is_table() {
            setting.table(schema::DBT_SCAN)?
        } else if setting.flag()? {
            Table::default()
        } else {
            return Ok(None);
        };
        Ok(Some(Self {
            includes_sources: table.read("sources", |value| value.flag())?.unwrap_or(false),
            timeout: read_timeout(&table)?,
            place: setting.place(),
        }))
    }

    pub fn of_table(&self, table: DbtTable) -> Scan {
        // The identity of a model's scan must stay that of release 0.1.0, whose fingerprints it keeps.
        let identity = match (&table.source_relation, &table.loaded_at_field) {
            (None, _) => "dbt".to_owned(),
            (Some(_), None) => "dbt rows".to_owned(),
            (Some(_), Some(field)) => StableHasher::default().add(field).finish_hex(8),
        };
        let (timeout, place) = (self.timeout, self.place.clone());
        Scan { method: ScanMethod::Dbt(table), every: None, timeout, identity, place }
    }
}

fn read_timeout(table: &Table) -> Result<Duration> {
    Ok(table.read("timeout", |value| value.positive_duration())?.unwrap_or(DEFAULT_TIMEOUT))
}
