//! Reads `scan`, which says how to find the partitions that were built outside infill.

use std::time::Duration;

use infill_core::catalog::template::PARTITION_VARIABLES;
use infill_core::catalog::{AssetSpec, Escape, Scan, ScanMethod, Template};
use infill_core::text::StableHasher;
use infill_wire::Result;

use super::builder::read_database;
use super::command::read_command;
use super::document::{Setting, Table};
use super::schema;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(600);

/// Reads an asset's `scan`. A query with no `database` of its own uses the one in `asset`.
pub fn read(setting: Setting, asset: &Table, spec: &AssetSpec) -> Result<Scan> {
    let table = setting.table_or_shorthand("path", schema::SCAN)?;
    let method = match table.present(&["path", "query", "command"])[..] {
        [("path", path)] => read_path(path, &table, spec)?,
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

fn read_path(setting: Setting, table: &Table, spec: &AssetSpec) -> Result<ScanMethod> {
    let template = setting.template()?;
    let compiled = setting.locate_error(Template::new(&template, Escape::Glob))?;
    setting.locate_error(compiled.check(PARTITION_VARIABLES))?;
    // The path must vary along each axis, or one file would vouch for every partition along it.
    let same_path_error = |example: &str| {
        setting.error(format!("is the same for many partitions; put {{{{ {example} }}}} in it"))
    };
    if spec.time.is_some() && !uses_variable(&compiled, &["start", "end", "partition"]) {
        return Err(same_path_error("start_date"));
    }
    let has_keys = spec.keys.is_some() || spec.keys_from.is_some();
    if has_keys && !uses_variable(&compiled, &["key", "partition"]) {
        return Err(same_path_error("key"));
    }
    let reads_content = table.read("content", |value| value.flag())?.unwrap_or(false);
    Ok(ScanMethod::Path { dir: setting.file.dir.clone(), template, reads_content })
}

/// Whether `template` needs a partition variable whose name starts with one of `prefixes`.
fn uses_variable(template: &Template, prefixes: &[&str]) -> bool {
    let others: Vec<&str> = PARTITION_VARIABLES
        .iter()
        .copied()
        .filter(|variable| !prefixes.iter().any(|prefix| variable.starts_with(prefix)))
        .collect();
    template.check(&others).is_err()
}
