//! An asset's `scan`.

use std::time::Duration;

use infill_core::catalog::template::PARTITION_VARIABLES;
use infill_core::catalog::{AssetSpec, Escape, Scan, ScanMethod, Template};
use infill_core::text::Fingerprint;
use infill_wire::Result;

use super::builder::read_database;
use super::command::read_command;
use super::document::{Node, Table};
use super::reference;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(600);

pub fn read(node: Node, asset: &Table, spec: &AssetSpec) -> Result<Scan> {
    let table = node.table_or("path", reference::SCAN)?;
    let method = match table.present(&["path", "query", "command"])[..] {
        [("path", path)] => read_path(path, &table, spec)?,
        [("query", query)] => ScanMethod::Sql {
            database: read_database(query, &table.over(asset))?,
            query: query.written()?,
        },
        [(_, command)] => ScanMethod::Command(read_command(command)?),
        _ => return Err(node.error("needs exactly one of `path`, `query` and `command`")),
    };
    Ok(Scan {
        method,
        every: table.read("every", |it| it.positive_duration())?,
        timeout: read_timeout(&table)?,
        identity: Fingerprint::default()
            .add(table.written(&["path", "query", "command", "content"])?)
            .hex(8),
        place: node.place(),
    })
}

/// `scan` under `[dbt]`.
pub fn read_dbt(node: Node) -> Result<Option<Scan>> {
    let table = match node.is_table() {
        true => node.table(reference::DBT_SCAN)?,
        false if node.flag()? => Table::default(),
        false => return Ok(None),
    };
    Ok(Some(Scan {
        method: ScanMethod::Dbt,
        every: None,
        timeout: read_timeout(&table)?,
        identity: "dbt".to_owned(),
        place: node.place(),
    }))
}

fn read_timeout(table: &Table) -> Result<Duration> {
    Ok(table.read("timeout", |it| it.positive_duration())?.unwrap_or(DEFAULT_TIMEOUT))
}

fn read_path(node: Node, table: &Table, spec: &AssetSpec) -> Result<ScanMethod> {
    let template = node.template()?;
    let compiled = node.located(Template::new(&template, Escape::Glob))?;
    node.located(compiled.check(PARTITION_VARIABLES))?;
    // One file would otherwise vouch for every partition along that axis.
    let has_keys = spec.keys.is_some() || spec.keys_from.is_some();
    let axes = [
        (spec.time.is_some(), ["start", "end", "partition"], "start_date"),
        (has_keys, ["key", "key", "partition"], "key"),
    ];
    for (_, names, example) in axes.into_iter().filter(|(is_there, ..)| *is_there) {
        let others: Vec<&str> = PARTITION_VARIABLES
            .iter()
            .copied()
            .filter(|it| !names.iter().any(|name| it.starts_with(name)))
            .collect();
        if compiled.check(&others).is_ok() {
            return Err(node
                .error(format!("is the same for many partitions; put {{{{ {example} }}}} in it")));
        }
    }
    let reads_content = table.read("content", |it| it.flag())?.unwrap_or(false);
    Ok(ScanMethod::Path { dir: node.source.dir.clone(), template, reads_content })
}
