//! Reads `keys` and `keys_from`, in an asset's `partitions`.

use infill_core::catalog::KeysFrom;
use infill_core::partition::{KeyAxis, Lifetime, MAX_NAMED_AXES, TypedTime};
use infill_wire::{Result, words};

use super::command::read_command;
use super::document::Setting;
use super::schema;

/// The columns of `keys_from` that are not named axes.
const RESERVED_COLUMNS: [&str; 3] = ["key", "start", "end"];

/// One item of a list of keys, or of the values of a named axis.
struct ListedKey {
    value: String,
    lifetime: Lifetime,
}

/// Reads a list of keys, or a table of named axes, of whose values every combination is a key.
pub fn read_keys(setting: Setting, has_time: bool) -> Result<KeyAxis> {
    let (axes, lists) = if setting.is_table() {
        let entries = setting.entries()?;
        let names = entries.iter().map(|(name, list)| read_axis_name(name, *list));
        let names = names.collect::<Result<Vec<String>>>()?;
        check_axes(setting, &names)?;
        (names, entries.into_iter().map(|(_, list)| list).collect())
    } else {
        (Vec::new(), vec![setting])
    };
    let count =
        lists.iter().fold(1, |count: u64, list| count.saturating_mul(list.items().len() as u64));
    if !axes.is_empty() && KeyAxis::check_count(count).is_err() {
        return Err(setting.error(format!(
            "has {} combinations, and the limit is 100,000 keys; split the asset, or list only those \
             that exist with `keys_from`",
            words::number(count)
        )));
    }
    let lists = lists
        .into_iter()
        .map(|list| read_list(list, &axes, has_time))
        .collect::<Result<Vec<_>>>()?;

    let mut combinations = vec![(Vec::new(), Lifetime::default())];
    for list in &lists {
        let mut longer: Vec<(Vec<&str>, Lifetime)> = Vec::new();
        for (values, lifetime) in &combinations {
            for key in list {
                let values = [&values[..], &[key.value.as_str()]].concat();
                longer.extend(lifetime.shared_with(&key.lifetime).map(|shared| (values, shared)));
            }
        }
        combinations = longer;
    }
    let mut keys = KeyAxis::with_axes(&axes);
    for (values, lifetime) in combinations {
        setting.locate_error(keys.push(&values, lifetime))?;
    }
    Ok(keys)
}

fn read_list(setting: Setting, axes: &[String], has_time: bool) -> Result<Vec<ListedKey>> {
    if !setting.is_array() || setting.items().is_empty() {
        return Err(setting.expected("an array of keys, such as [\"EWR\", \"JFK\"]"));
    }
    // Each value is tried on an axis of its own, so that an error has the line of that value.
    let mut tried = KeyAxis::with_axes(axes.get(..1).unwrap_or_default());
    let read_item = |item: Setting| {
        let table = item.table_or_shorthand("key", schema::KEY)?;
        let name = table
            .get("key")
            .ok_or_else(|| item.error("has a table without `key`; name the key"))?;
        if let Some((_, date)) = table.present(&["start", "end"]).first().filter(|_| !has_time) {
            return Err(date.error("gives a key a lifetime, which needs a period; add `every`"));
        }
        let time = |key: &str| table.read(key, |value| value.parsed(TypedTime::parse));
        let (value, lifetime) =
            (name.text()?.trim().to_owned(), Lifetime { start: time("start")?, end: time("end")? });
        if !item.locate_error(tried.push(&[&value], lifetime.clone()))? {
            return Err(item.error(format!("lists `{value}` twice; remove one")));
        }
        Ok(ListedKey { value, lifetime })
    };
    setting.items().into_iter().map(read_item).collect()
}

/// Reads a command, or a table with a command and the columns that it prints.
pub fn read_keys_from(setting: Setting, has_time: bool) -> Result<KeysFrom> {
    let table = setting.table_or_shorthand("command", schema::KEYS_FROM)?;
    let command = table.read("command", read_command)?;
    let command = command
        .ok_or_else(|| setting.error("has no `command`; add the one that prints the keys"))?;
    let Some(listed) = table.get("columns") else {
        return Ok(KeysFrom { command, columns: Vec::new(), axes: Vec::new() });
    };
    let columns =
        table.list("columns", |column| match column.text()?.trim().to_ascii_lowercase() {
            name if !has_time && matches!(&*name, "start" | "end") => {
                Err(column.error("gives keys a lifetime, which needs a period; add `every`"))
            }
            name if RESERVED_COLUMNS.contains(&&*name) => Ok(name),
            name => read_axis_name(&name, column),
        })?;
    check_distinct(listed, &columns)?;
    let axes: Vec<String> =
        columns.iter().filter(|name| !RESERVED_COLUMNS.contains(&name.as_str())).cloned().collect();
    match (columns.iter().any(|name| name == "key"), axes.is_empty()) {
        (true, true) => {}
        (false, false) => check_axes(listed, &axes)?,
        _ => {
            return Err(listed.error(
                "must have either `key` or the names of axes, such as [\"key\", \"start\"]",
            ));
        }
    }
    Ok(KeysFrom { command, columns, axes })
}

/// An axis gives its name to variables, in which case counts for nothing.
fn read_axis_name(name: &str, setting: Setting) -> Result<String> {
    let name = name.trim().to_ascii_lowercase();
    let is_allowed = |character: char| character.is_ascii_alphanumeric() || character == '_';
    if !(1..=60).contains(&name.len())
        || !name.chars().all(is_allowed)
        || RESERVED_COLUMNS.contains(&&*name)
    {
        return Err(setting.error(format!(
            "cannot have the axis `{}`; name it with letters, digits and `_`, and not key, start or end",
            words::shorten(&name, 60)
        )));
    }
    Ok(name)
}

fn check_axes(setting: Setting, axes: &[String]) -> Result<()> {
    if !(1..=MAX_NAMED_AXES).contains(&axes.len()) {
        return Err(setting
            .error(format!("has {} named axes, and may have 1 to {MAX_NAMED_AXES}", axes.len())));
    }
    check_distinct(setting, axes)
}

fn check_distinct(setting: Setting, names: &[String]) -> Result<()> {
    let mut seen = std::collections::HashSet::new();
    match names.iter().find(|name| !seen.insert(*name)) {
        Some(name) => Err(setting.error(format!("has `{name}` twice; remove one"))),
        None => Ok(()),
    }
}
