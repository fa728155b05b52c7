//! Chooses an asset's builder, and reads the simple ones: a command, Dagster Pipes and SQL.

use infill_core::catalog::template::RUN_VARIABLES;
use infill_core::catalog::{AssetSpec, Builder, Command, Database, Pipes, Sql};
use infill_core::decode::{NotText, decode};
use infill_wire::{Error, Result};

use super::command::read_templated_command;
use super::context::ProjectContext;
use super::document::{Setting, Table};
use super::{kubernetes, remote, schema};
use crate::sql;

/// The keys that each choose a way to build. An asset may have at most one of them.
pub const BUILDER_KEYS: [&str; 6] = ["command", "kubernetes", "sql", "dbt", "airflow", "http"];

const MAX_SQL_BYTES: u64 = 1_000_000;

/// Returns `None` for an asset that has no way to build, and for a dbt model, whose builder is
/// already in `spec`.
pub fn read<'a>(
    spec: &AssetSpec,
    own: &Table<'a>,
    defaults: &Table<'a>,
    context: &mut ProjectContext<'a>,
) -> Result<Option<Builder>> {
    let table = own.with_defaults(defaults);
    // An asset's own way to build replaces the default one, even if that is of another kind.
    let mut ways = own.present(&BUILDER_KEYS);
    if ways.is_empty() {
        ways = defaults.present(&BUILDER_KEYS);
    }
    if let Some(pipes) = own.get("pipes").filter(|_| !matches!(ways[..], [("command", _), ..])) {
        return Err(pipes.error("applies only to a `command`; add one, or remove this"));
    }
    let builder = match ways[..] {
        [("command", _), ("kubernetes", setting), ..] => {
            return Err(setting.error(
                "and `command` are two ways to build; put the command inside `kubernetes`",
            ));
        }
        [(first, _), (_, setting), ..] => {
            return Err(setting.error(format!("and `{first}` are two ways to build; keep one")));
        }
        [("command", setting)] => command_or_pipes(
            read_templated_command(setting, spec.template_scope(), &mut context.warnings)?,
            &table,
            spec,
        )?,
        [("kubernetes", setting)] => {
            Builder::Kubernetes(kubernetes::read(setting, spec.template_scope(), context)?)
        }
        [("sql", setting)] => Builder::Sql(read_sql(setting, &table, spec, context)?),
        [("http", setting)] => {
            Builder::Http(remote::read_http(setting, spec.template_scope())?.into())
        }
        [("airflow", setting)] => match own.get("batch") {
            Some(batch) => {
                return Err(
                    batch.error("cannot apply, since each partition is one DAG run; remove it")
                );
            }
            None => Builder::Airflow(
                remote::read_airflow(setting, &context.airflow, spec.template_scope())?.into(),
            ),
        },
        // Only `dbt` is left, and a model of a dbt project would have its builder already.
        [(_, setting)] if spec.builder.is_none() => {
            return Err(
                setting.error("needs a project; add a [dbt] table, or run `infill init --dbt DIR`")
            );
        }
        _ => return Ok(None),
    };
    Ok(Some(builder))
}

/// The builder for a command, which speaks Dagster Pipes if the asset's `pipes` says so.
fn command_or_pipes(command: Command, table: &Table, spec: &AssetSpec) -> Result<Builder> {
    let options = match table.get("pipes") {
        Some(setting) if setting.is_table() => setting.table(schema::PIPES)?,
        Some(setting) if setting.flag()? => Table::default(),
        _ => return Ok(Builder::Command(command)),
    };
    let key_format = options.read("key_format", |value| {
        let format = value.text()?;
        let sample = jiff::fmt::strtime::format(
            &format,
            &jiff::Timestamp::UNIX_EPOCH.to_zoned_datetime(jiff::tz::TimeZone::UTC),
        );
        sample
            .map(|_| format)
            .map_err(|_| value.expected("a strftime format, such as \"%Y-%m-%d\""))
    })?;
    let asset_key = options.read("asset_key", |value| value.text())?.unwrap_or(spec.name.clone());
    let puts_key_first = options.read("dimensions", |value| {
        let names = value.table(schema::PIPES_DIMENSIONS)?;
        let [time, key] = ["time", "key"].map(|axis| names.read(axis, |name| name.text()));
        let names = time?.zip(key?).filter(|(time, key)| time != key);
        let (time, key) = names.ok_or_else(|| {
            value.expected("two different names, such as { time = \"date\", key = \"country\" }")
        })?;
        Ok(key < time)
    })?;
    let puts_key_first = puts_key_first.unwrap_or(false);
    Ok(Builder::Pipes(Pipes { command, asset_key, key_format, puts_key_first }))
}

/// Reads and splits the file that `sql` names.
fn read_sql(
    setting: Setting,
    table: &Table,
    spec: &AssetSpec,
    context: &mut ProjectContext,
) -> Result<Sql> {
    let file = setting.text()?;
    let problem = |cause: String| {
        setting.error(format!(
            "names the file `{}`, which {cause}",
            infill_wire::words::shorten(&file, 80)
        ))
    };
    let bytes = context.watch.read(&setting.file.dir.join(&file), MAX_SQL_BYTES);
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
    let own = spec.template_scope().own_variables();
    // These variables name files, which a statement has no use for.
    let names = RUN_VARIABLES
        .into_iter()
        .filter(|name| !matches!(*name, "output" | "partitions_file" | "root"));
    let names: Vec<&str> = names.chain(own.iter().map(String::as_str)).collect();
    let statements = sql::parse(&text, &names).map_err(|sql::SqlError { line, cause }| {
        Error::invalid(format!("{}: {file}:{line}: {cause}", setting.place()))
    })?;
    Ok(Sql { database: read_database(setting, table)?, file, text, statements })
}

/// Reads the table's `database`. If there is none, the error points at `needed_by`.
pub fn read_database(needed_by: Setting, table: &Table) -> Result<Database> {
    let setting = table.get("database").ok_or_else(|| {
        needed_by.error("needs a `database`; add a postgres:// URL, or the path of a SQLite file")
    })?;
    let text = setting.private_text()?;
    match text.trim().split_once("://").unwrap_or(("sqlite", text.trim())) {
        (_, "") => Ok(Database::Unset),
        ("sqlite", path) => Ok(Database::Sqlite(setting.file.dir.join(path))),
        ("postgres" | "postgresql", _) => Ok(Database::Postgres(text.trim().to_owned())),
        (scheme, _) => Err(setting.error(format!(
            "cannot be a {scheme}:// address; reach other warehouses through `command` or dbt"
        ))),
    }
}
