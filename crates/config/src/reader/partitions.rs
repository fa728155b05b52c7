//! Reads an asset's `partitions` table.

use std::sync::Arc;

use infill_core::catalog::KeysFrom;
use infill_core::partition::{Calendar, KeyAxis, OpenDays, Period, TimeAxis, TypedTime};
use infill_core::time::wall_clock;
use infill_wire::Result;
use jiff::civil::Date;

use super::context::ProjectContext;
use super::document::{Setting, Table};
use super::keys::{read_keys, read_keys_from};
use super::schema;

/// The axes along which an asset is partitioned. An unpartitioned asset has none.
#[derive(Clone, Default)]
pub struct PartitionAxes {
    pub time: Option<TimeAxis>,
    pub keys: Option<Arc<KeyAxis>>,
    /// The command that prints the keys, if they are not listed.
    pub keys_from: Option<KeysFrom>,
    /// The file and line that configure them, for messages.
    pub place: String,
}

/// `inherited` is a dbt microbatch model's own time axis. Its period, start and zone apply unless
/// the table gives others.
pub fn read(
    setting: Setting,
    context: &mut ProjectContext,
    inherited: Option<&TimeAxis>,
) -> Result<PartitionAxes> {
    let table = setting.table(schema::PARTITIONS)?;
    let rivals = [
        ("every", "cron"),
        ("every", "boundaries"),
        ("cron", "boundaries"),
        ("start", "boundaries"),
        ("keys", "keys_from"),
    ];
    for (one, other) in rivals {
        if table.get(one).is_some() && table.get(other).is_some() {
            return Err(setting.error(format!("has both `{one}` and `{other}`; keep one")));
        }
    }
    let time = read_time(setting, &table, context, inherited)?;
    let keys = table.read("keys", |value| read_keys(value, time.is_some()))?;
    let keys_from = table.read("keys_from", |value| read_keys_from(value, time.is_some()))?;
    Ok(PartitionAxes { place: setting.place(), time, keys: keys.map(Arc::new), keys_from })
}

/// Returns `None` if the asset has no period, and so no time axis.
fn read_time(
    setting: Setting,
    table: &Table,
    context: &mut ProjectContext,
    inherited: Option<&TimeAxis>,
) -> Result<Option<TimeAxis>> {
    let every = table.read("every", |value| value.parsed(Period::parse_every))?;
    let cron = table.read("cron", |value| Ok(Period::cron(&value.text()?)))?;
    let dates = table.list("boundaries", read_date)?;
    let listed = table.read("boundaries", |value| value.locate_error(Period::between(&dates)))?;
    let own_period = every.or(cron).or(listed);
    let Some(mut period) = own_period.or(inherited.map(|axis| axis.period().clone())) else {
        let time_keys =
            ["start", "end", "timezone", "week_starts", "end_offset", "calendar", "keep"];
        return match time_keys.iter().find_map(|key| table.get(key)) {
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
    let zone = table.read("timezone", |value| value.parsed(Calendar::find_zone))?;
    let zone = zone.unwrap_or_else(|| inherited.map_or(&context.timezone, TimeAxis::zone).clone());
    let instant =
        |key: &str| table.read(key, |value| Ok(value.parsed(TypedTime::parse)?.instant(&zone)));
    let midnight = |date: &Date| TypedTime::from(*date).instant(&zone);
    let start = instant("start")?
        .or(dates.first().map(midnight))
        .or(inherited.map(|axis| axis.boundary(0)));
    if period.is_counted_from_start() {
        let first_day =
            table.read("start", read_date)?.or(start.map(|start| wall_clock(&zone, start).date()));
        period = period.counted_from(first_day.unwrap_or_default());
    }
    let (calendar_name, open_days) =
        table.read("calendar", |value| read_calendar(value, &period, context))?.unzip();
    let calendar = context.calendars.get_on(&period, &zone, open_days.as_ref());
    let calendar = table.get("cron").unwrap_or(setting).locate_error(calendar)?;

    let start = start
        .ok_or_else(|| setting.error("has no `start`; add one, such as start = \"2024-01-01\""))?;
    let end = instant("end")?.into_iter().chain(dates.last().map(midnight)).min();
    let end_offset = table.read("end_offset", |value| value.offset())?.unwrap_or(0);
    let mut axis = TimeAxis::new(calendar, start, end, end_offset);
    axis.calendar_name = calendar_name;
    axis.keep_seconds = table.read("keep", |value| match value.long_duration()?.as_secs() {
        0 => Err(value.error("must be above zero; leave it out to keep partitions for ever")),
        seconds => Ok(seconds as i64),
    })?;
    match table.get("end") {
        Some(end) if axis.max_step_count() == 0 => Err(end.error(
            "leaves no whole partition after `start`; the end is excluded, so move it later",
        )),
        _ => Ok(Some(axis)),
    }
}

/// Reads a day on which a period of several days starts.
fn read_date(setting: Setting) -> Result<Date> {
    let typed = setting.parsed(TypedTime::parse)?;
    typed.first_day().ok_or_else(|| {
        setting
            .error("has a time of day, and such a period starts at midnight; give the date alone")
    })
}

/// Finds the calendar that `setting` names.
fn read_calendar(
    setting: Setting,
    period: &Period,
    context: &ProjectContext,
) -> Result<(Arc<str>, OpenDays)> {
    if !matches!(period, Period::Minutes(_) | Period::Day | Period::Cron(_)) {
        return Err(setting.error(
            "leaves out days, and these partitions are longer than one; remove it, since they read only \
             the days that their inputs have",
        ));
    }
    let name = setting.text()?.trim().to_owned();
    let Some(open_days) = context.open_days.get(&name) else {
        let hint = infill_core::text::suggest(&name, context.open_days.keys().map(String::as_str));
        return Err(setting
            .error(format!("names `{name}`, which is not declared under [calendars]; {hint}")));
    };
    Ok((name.into(), open_days.clone()))
}
