//! An asset's `partitions` table.

use std::sync::Arc;

use infill_core::catalog::{Command, check_size};
use infill_core::partition::{Calendar, KeyAxis, Period, TimeAxis, When};
use infill_wire::Result;

use super::asset::Surroundings;
use super::command::read_command;
use super::document::{Node, Table};
use super::reference;

#[derive(Clone, Default)]
pub struct Axes {
    pub time: Option<TimeAxis>,
    pub keys: Option<Arc<KeyAxis>>,
    pub keys_from: Option<Command>,
}

/// `known` is an axis whose period, start and zone hold unless the table gives others.
pub fn read(node: Node, around: &mut Surroundings, known: Option<&TimeAxis>) -> Result<Axes> {
    let table = node.table(reference::PARTITIONS)?;
    for (one, other) in [("every", "cron"), ("keys", "keys_from")] {
        if table.get(one).is_some() && table.get(other).is_some() {
            return Err(node.error(format!("has both `{one}` and `{other}`; keep one")));
        }
    }
    let time = read_time(node, &table, around, known)?;
    let keys = table.read("keys", read_keys)?;
    let lanes = keys.as_ref().map_or(1, |keys| keys.names().len());
    node.located(check_size(time.as_ref(), lanes, around.now))?;
    Ok(Axes { time, keys: keys.map(Arc::new), keys_from: table.read("keys_from", read_command)? })
}

fn read_time(
    node: Node,
    table: &Table,
    around: &mut Surroundings,
    known: Option<&TimeAxis>,
) -> Result<Option<TimeAxis>> {
    let every = table.read("every", |it| it.parsed(Period::every))?;
    let cron = table.read("cron", |it| Ok(Period::cron(&it.text()?)))?;
    let Some(mut period) = every.or(cron).or(known.map(|it| it.period().clone())) else {
        let of_time = ["start", "end", "timezone", "week_starts", "end_offset"];
        return match of_time.iter().find_map(|key| table.get(key)) {
            Some(stray) => Err(stray.error("needs a period; add `every` or `cron`")),
            None => Ok(None),
        };
    };
    if let Some(day) = table.get("week_starts") {
        if !matches!(period, Period::Week(_)) {
            return Err(day.error("applies only with every = \"week\"; remove it"));
        }
        period = day.parsed(Period::week_starting)?;
    }
    let zone = table.read("timezone", |it| it.parsed(Calendar::find_zone))?;
    let zone = zone.unwrap_or_else(|| known.map_or(&around.timezone, TimeAxis::zone).clone());
    let calendar =
        table.get("cron").unwrap_or(node).located(around.calendars.get(&period, &zone))?;

    let instant = |key: &str| table.read(key, |it| Ok(it.parsed(When::parse)?.instant(&zone)));
    let start = instant("start")?
        .or(known.map(|it| it.boundary(0)))
        .ok_or_else(|| node.error("has no `start`; add one, such as start = \"2024-01-01\""))?;
    let end_offset = table.read("end_offset", |it| it.offset())?.unwrap_or(0);
    let axis = TimeAxis::new(calendar, start, instant("end")?, end_offset);
    match table.get("end") {
        Some(end) if axis.limit() == 0 => Err(end.error(
            "leaves no whole partition after `start`; the end is excluded, so move it later",
        )),
        _ => Ok(Some(axis)),
    }
}

fn read_keys(node: Node) -> Result<KeyAxis> {
    if !node.is_array() || node.items().is_empty() {
        return Err(node.expected("an array of keys, such as [\"EWR\", \"JFK\"]"));
    }
    let mut keys = KeyAxis::default();
    for item in node.items() {
        let (name, before) = (item.text()?, keys.names().len());
        item.located(keys.push(name.trim()))?;
        if keys.names().len() == before {
            return Err(item.error(format!("lists `{name}` twice; remove one")));
        }
    }
    Ok(keys)
}
