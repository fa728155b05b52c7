//! Reads `writes`, which says where an asset's data lies so that it can be staged.

use std::path::{Component, Path};

use infill_core::catalog::dbt::ModelKind;
use infill_core::catalog::template::{PARTITION_VARIABLES, axis_variables};
use infill_core::catalog::{
    AssetSpec, Builder, Escape, PartitionColumns, StageCommands, Target, Template, Writes,
};
use infill_core::partition::Calendar;
use infill_core::text::StableHasher;
use infill_wire::Result;
use serde_json::Value;

use super::command::read_command;
use super::document::{Setting, Table};
use super::schema;
use crate::dbt::DbtNode;

const COMMANDS: [&str; 5] = ["prepare", "compare", "publish", "undo", "discard"];
const COLUMN_KEYS: [&str; 3] = ["time", "key", "timezone"];

/// `asset` is the asset's table with its defaults, which has its `database`.
pub fn read(setting: Setting, asset: &Table, spec: &AssetSpec) -> Result<Writes> {
    let table = setting.table(schema::WRITES)?;
    let has_commands = !table.present(&COMMANDS).is_empty();
    let unique = table.list("unique", |column| column.text())?;
    let names_the_place = has_commands
        || !table.present(&["table", "path"]).is_empty()
        || !table.present(&COLUMN_KEYS).is_empty();
    // A dbt model that says itself where its rows lie may be given `unique` alone.
    if let Some(of_model) = spec.writes.clone().filter(|_| !names_the_place) {
        return Ok(Writes { unique, ..of_model });
    }
    let target = match (&table.present(&["table", "path"])[..], &spec.builder) {
        (_, None) => {
            return Err(setting.error("applies only to an asset that infill builds; remove it"));
        }
        ([], Some(Builder::Dbt(_))) if !has_commands => {
            Target::Dbt(read_columns(setting, &table, spec)?)
        }
        (_, Some(Builder::Dbt(_))) => {
            return Err(
                setting.error("of a dbt model takes only `time`, `key`, `unique` and `timezone`")
            );
        }
        ([], _) if has_commands => Target::Commands(read_commands(setting, &table)?.into()),
        ([("table", name)], Some(Builder::Sql(_))) if !has_commands => {
            let (schema, name) = read_table_name(*name)?;
            Target::Table { schema, name, columns: read_columns(setting, &table, spec)? }
        }
        ([("table", name)], _) if !has_commands => {
            return Err(name.error("needs an asset that `sql` builds; for a table that a script writes, give the five commands"));
        }
        ([("path", path)], Some(Builder::Command(_) | Builder::Pipes(_))) if !has_commands => {
            Target::Path(read_path(*path, spec)?)
        }
        ([("path", path)], _) if !has_commands => {
            return Err(path.error("needs an asset that a `command` builds on this machine"));
        }
        _ => {
            return Err(setting.error("needs exactly one of `table`, `path` and the five commands"));
        }
    };
    if let (Target::Path(_) | Target::Commands(_), [(_, column), ..]) =
        (&target, &table.present(&COLUMN_KEYS)[..])
    {
        return Err(column.error("applies only to a table; remove it"));
    }
    let mut identity = StableHasher::default();
    identity.add(table.text_to_hash(&["table", "path"])?);
    if let Target::Table { columns, .. } | Target::Dbt(columns) = &target {
        identity
            .add(format!("{:?} {:?}", columns.time, columns.keys))
            .add(table.text_to_hash(&["timezone"])?);
    }
    if let (Target::Table { .. }, Some(database)) = (&target, asset.get("database")) {
        // A new password leads to the same database.
        let address = database.as_written()?;
        identity.add(address.rsplit('@').next().unwrap_or_default());
    }
    Ok(Writes { target, unique, identity: identity.finish_hex(8) })
}

/// What a model that has no `writes` says of itself, if that places its rows in its partitions.
pub fn of_model(model: &DbtNode, spec: &AssetSpec) -> Option<Writes> {
    let event_time =
        model.config.event_time.as_str().filter(|_| model.kind() == ModelKind::Microbatch);
    if spec.has_keys() || (spec.time.is_some() && event_time.is_none()) {
        return None;
    }
    let time = event_time.filter(|_| spec.time.is_some()).map(str::to_owned);
    let unique = match &model.config.unique_key {
        Value::Array(names) => names.iter().filter_map(Value::as_str).map(str::to_owned).collect(),
        name => name.as_str().map(str::to_owned).into_iter().collect(),
    };
    let identity =
        StableHasher::default().add(format!("{:?} {time:?}", model.relation_name)).finish_hex(8);
    // dbt takes a time without a zone for UTC.
    let columns = PartitionColumns {
        time,
        is_event_time: true,
        keys: Vec::new(),
        timezone: Some(jiff::tz::TimeZone::UTC),
    };
    Some(Writes { target: Target::Dbt(columns), unique, identity })
}

/// Reads `name` or `schema.name`. A part that holds a dot is written in double quotes.
fn read_table_name(setting: Setting) -> Result<(Option<String>, String)> {
    let (mut parts, mut is_quoted) = (vec![String::new()], false);
    for character in setting.text()?.trim().replace("\"\"", "\0").chars() {
        match (character, parts.last_mut()) {
            ('"', _) => is_quoted = !is_quoted,
            ('.', _) if !is_quoted => parts.push(String::new()),
            (_, part) => part
                .into_iter()
                .for_each(|part| part.push(if character == '\0' { '"' } else { character })),
        }
    }
    match &parts[..] {
        _ if is_quoted || parts.iter().any(String::is_empty) => None,
        [name] => Some((None, name.clone())),
        [schema, name] => Some((Some(schema.clone()), name.clone())),
        _ => None,
    }
    .ok_or_else(|| {
        setting.expected("a table's name, with or without its schema, such as \"shop.orders\"")
    })
}

fn read_columns(setting: Setting, table: &Table, spec: &AssetSpec) -> Result<PartitionColumns> {
    for (key, axis, has_axis) in
        [("time", "a time axis", spec.time.is_some()), ("key", "keys", spec.has_keys())]
    {
        match table.get(key) {
            None if has_axis => {
                return Err(setting.error(format!(
                    "has no `{key}`, and the asset has {axis}; name the column that holds it"
                )));
            }
            Some(column) if !has_axis => {
                return Err(column.error(format!(
                    "cannot apply, since the asset's partitions lack {axis}; remove it"
                )));
            }
            _ => {}
        }
    }
    let keys = table.read("key", |value| {
        let axes = spec.named_axes();
        if !value.is_table() && axes.len() <= 1 {
            return Ok(vec![value.text()?]);
        }
        let columns = if value.is_table() { value.entries()? } else { Vec::new() };
        let column_of = |axis: &String| {
            columns.iter().find(|(name, _)| name == axis).map(|(_, column)| column.text())
        };
        let found: Option<Vec<_>> = axes.iter().map(column_of).collect();
        let example: Vec<String> = axes.iter().map(|axis| format!("{axis} = \"COLUMN\"")).collect();
        let expected = if axes.is_empty() {
            "a column's name".to_owned()
        } else {
            format!("a column for each axis, as in {{ {} }}", example.join(", "))
        };
        found
            .filter(|found| !found.is_empty() && found.len() == columns.len())
            .ok_or_else(|| value.expected(&expected))?
            .into_iter()
            .collect()
    })?;
    Ok(PartitionColumns {
        time: table.read("time", |value| value.text())?,
        is_event_time: false,
        keys: keys.unwrap_or_default(),
        timezone: table.read("timezone", |value| value.parsed(Calendar::find_zone))?,
    })
}

fn read_path(setting: Setting, spec: &AssetSpec) -> Result<String> {
    let template =
        setting.template()?.trim().trim_start_matches("./").trim_end_matches('/').to_owned();
    let axes: Vec<String> = axis_variables(spec.named_axes()).collect();
    let known: Vec<&str> =
        PARTITION_VARIABLES.iter().copied().chain(axes.iter().map(String::as_str)).collect();
    setting.locate_error(
        Template::new(&template, Escape::None).and_then(|template| template.check(&known)),
    )?;
    if template.is_empty()
        || !Path::new(&template).components().all(|part| matches!(part, Component::Normal(_)))
        || template.contains("://")
    {
        return Err(setting.error(
            "has to stay inside the project; write a path below this file's folder, without `..`",
        ));
    }
    if template.contains('*') {
        return Err(setting.error("cannot hold a wildcard; name the partition's folder instead"));
    }
    Ok(template)
}

fn read_commands(setting: Setting, table: &Table) -> Result<StageCommands> {
    let [prepare, compare, publish, undo, discard] = COMMANDS.map(|name| {
        let missing =
            || setting.error(format!("has no `{name}`; give all of {}", COMMANDS.join(", ")));
        table.read(name, read_command)?.ok_or_else(missing)
    });
    Ok(StageCommands {
        prepare: prepare?,
        compare: compare?,
        publish: publish?,
        undo: undo?,
        discard: discard?,
    })
}
