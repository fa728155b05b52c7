//! Which way an asset is built, and the ways that take few keys.

use infill_core::catalog::template::VARIABLES;
use infill_core::catalog::{AssetSpec, Builder, Command, Database, Pipes, Sql, param_variable};
use infill_core::decode::{NotText, decode};
use infill_wire::{Error, Result};

use super::asset::Surroundings;
use super::command::read_templated;
use super::document::{Node, Table};
use super::{kubernetes, reference, remote};
use crate::sql;

pub const WAYS: [&str; 6] = ["command", "kubernetes", "sql", "dbt", "airflow", "http"];

const MAX_SQL_BYTES: u64 = 1_000_000;

/// `None` also for `dbt`, whose builder comes from the manifest.
pub fn read<'a>(
    spec: &AssetSpec,
    own: &Table<'a>,
    defaults: &Table<'a>,
    around: &mut Surroundings<'a>,
) -> Result<Option<Builder>> {
    let table = own.over(defaults);
    // An asset's own way to build replaces the default one, even if that is of another kind.
    let ways =
        Some(own.present(&WAYS)).filter(|it| !it.is_empty()).unwrap_or(defaults.present(&WAYS));
    if let Some(pipes) = own.get("pipes").filter(|_| !matches!(ways[..], [("command", _), ..])) {
        return Err(pipes.error("applies only to a `command`; add one, or remove this"));
    }
    let builder = match ways[..] {
        [("command", _), ("kubernetes", node), ..] => {
            return Err(node.error(
                "and `command` are two ways to build; put the command inside `kubernetes`",
            ));
        }
        [(first, _), (_, node), ..] => {
            return Err(node.error(format!("and `{first}` are two ways to build; keep one")));
        }
        [("command", node)] => {
            with_pipes(read_templated(node, &spec.params, &mut around.warnings)?, &table, spec)?
        }
        [("kubernetes", node)] => {
            Builder::Kubernetes(kubernetes::read(node, &spec.params, around)?)
        }
        [("sql", node)] => Builder::Sql(read_sql(node, &table, spec, around)?),
        [("http", node)] => Builder::Http(remote::read_http(node, &spec.params)?.into()),
        [("airflow", node)] => match own.get("batch") {
            Some(batch) => {
                return Err(
                    batch.error("cannot apply, since each partition is one DAG run; remove it")
                );
            }
            None => {
                Builder::Airflow(remote::read_airflow(node, &around.airflow, &spec.params)?.into())
            }
        },
        [(_, node)] if spec.builder.is_none() => {
            return Err(
                node.error("needs a project; add a [dbt] table, or run `infill init --dbt DIR`")
            );
        }
        _ => return Ok(None),
    };
    Ok(Some(builder))
}

fn with_pipes(command: Command, table: &Table, spec: &AssetSpec) -> Result<Builder> {
    let options = match table.get("pipes") {
        Some(node) if node.is_table() => node.table(reference::PIPES)?,
        Some(node) if node.flag()? => Table::default(),
        _ => return Ok(Builder::Command(command)),
    };
    let key_format = options.read("key_format", |it| {
        let format = it.text()?;
        let tried = jiff::fmt::strtime::format(
            &format,
            &jiff::Timestamp::UNIX_EPOCH.to_zoned_datetime(jiff::tz::TimeZone::UTC),
        );
        tried.map(|_| format).map_err(|_| it.expected("a strftime format, such as \"%Y-%m-%d\""))
    })?;
    let asset_key = options.read("asset_key", |it| it.text())?.unwrap_or(spec.name.clone());
    Ok(Builder::Pipes(Pipes { command, asset_key, key_format }))
}

fn read_sql(node: Node, table: &Table, spec: &AssetSpec, around: &mut Surroundings) -> Result<Sql> {
    let file = node.text()?;
    let problem = |cause: String| {
        node.error(format!(
            "names the file `{}`, which {cause}",
            infill_wire::words::shorten(&file, 80)
        ))
    };
    let bytes = around.watch.read(&node.source.dir.join(&file), MAX_SQL_BYTES);
    let bytes = bytes.map_err(|error| {
        problem(format!("cannot be read: {error}; paths are relative to this file"))
    })?;
    if bytes.len() as u64 > MAX_SQL_BYTES {
        return Err(problem("is over the limit of 1 MB".to_owned()));
    }
    let text = decode(&bytes)
        .checked()
        .map_err(|NotText { line }| problem(format!("is not UTF-8 at line {line}")))?
        .text;
    let params: Vec<String> = spec.params.keys().map(|name| param_variable(name)).collect();
    let names = VARIABLES.into_iter().filter(|name| !matches!(*name, "output" | "partitions_file"));
    let names: Vec<&str> = names.chain(params.iter().map(String::as_str)).collect();
    let statements = sql::parse(&text, &names).map_err(|(line, cause)| {
        Error::invalid(format!("{}: {file}:{line}: {cause}", node.place()))
    })?;
    Ok(Sql { database: read_database(node, table)?, file, text, statements })
}

/// `user` is the key that needs it.
pub fn read_database(user: Node, table: &Table) -> Result<Database> {
    let node = table.get("database").ok_or_else(|| {
        user.error("needs a `database`; add a postgres:// URL, or the path of a SQLite file")
    })?;
    let text = node.private_text()?;
    match text.trim().split_once("://").unwrap_or(("sqlite", text.trim())) {
        (_, "") => Ok(Database::Unset),
        ("sqlite", path) => Ok(Database::Sqlite(node.source.dir.join(path))),
        ("postgres" | "postgresql", _) => Ok(Database::Postgres(text.trim().to_owned())),
        (scheme, _) => Err(node.error(format!(
            "cannot be a {scheme}:// address; reach other warehouses through `command` or dbt"
        ))),
    }
}
