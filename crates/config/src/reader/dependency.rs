//! Reads one item of `depends_on`: an asset's name, or a table.

use infill_core::catalog::{Dependency, KeyMapping, Offsets, TimeMapping};
use infill_core::partition::{Calendars, Period};
use infill_wire::Result;
use jiff::tz::TimeZone;

use super::document::{Setting, Table};
use super::schema;

/// No calendar reaches this many months or years from any partition.
const MAX_OFFSET_IN_LONG_UNITS: i64 = 1200;

/// `zone` is that of the asset which reads.
pub fn read(setting: Setting, zone: &TimeZone, calendars: &mut Calendars) -> Result<Dependency> {
    let table =
        if setting.is_table() { setting.table(schema::DEPENDENCY)? } else { Table::default() };
    let asset = match table.get("asset") {
        None if setting.is_table() => {
            return Err(setting.error("has a table without `asset`; name the asset"));
        }
        named => named.unwrap_or(setting).text()?,
    };
    let (all_keys, key_mapping) = table.read("keys", read_keys)?.unwrap_or_default();
    Ok(Dependency {
        asset: asset.trim().to_owned(),
        time: read_time(&table, zone, calendars)?,
        all_keys,
        key_mapping,
        stales: table.read("stales", |value| value.flag())?.unwrap_or(true),
        place: setting.place(),
    })
}

fn read_time(table: &Table, zone: &TimeZone, calendars: &mut Calendars) -> Result<TimeMapping> {
    if let (Some(last), [(other, _), ..]) =
        (table.get("last"), &table.present(&["offsets", "unit", "to_date"])[..])
    {
        return Err(last.error(format!(
            "is for an asset without time, and `{other}` for one with it; keep one"
        )));
    }
    let to_date = table.get("to_date");
    if let (Some(to_date), [(other, _), ..]) = (to_date, &table.present(&["offsets", "unit"])[..]) {
        return Err(
            to_date.error(format!("cannot go with `{other}`; list the asset again to read both"))
        );
    }
    let period = to_date.or(table.get("unit")).map(|value| {
        let period = Period::parse_every(&value.text()?).ok().filter(|it| it.unit_name().is_some());
        period.ok_or_else(|| value.expected("hour, day, week, month, quarter or year"))
    });
    let period = period.transpose()?;
    let is_long = matches!(period, Some(Period::Month | Period::Quarter | Period::Year));
    let offsets = table.read("offsets", |value| {
        match value.items().iter().map(Setting::offset).collect::<Result<Vec<_>>>()?[..] {
            [first, last] if is_long && first.abs().max(last.abs()) > MAX_OFFSET_IN_LONG_UNITS => {
                Err(value.error("is over the limit of 1,200 of that unit; read less"))
            }
            [first, last] if first <= last => Ok(Offsets { first, last }),
            _ => Err(value.expected("[first, last] with the earlier first, such as [-6, 0]")),
        }
    })?;
    Ok(TimeMapping {
        offsets: offsets.unwrap_or_default(),
        unit: period.map(|period| calendars.get(&period, zone)).transpose()?,
        is_to_date: to_date.is_some(),
        last: table.read("last", |value| value.count(1))?,
    })
}

/// Returns whether each key reads every key, and the mapping.
fn read_keys(setting: Setting) -> Result<(bool, KeyMapping)> {
    let mut mapping = KeyMapping::default();
    if !setting.is_table() {
        return match setting.text()?.trim().to_ascii_lowercase().as_str() {
            word @ ("all" | "same") => Ok((word == "all", mapping)),
            _ => Err(setting
                .expected("\"all\" or \"same\", or a table such as { eu = [\"de\", \"fr\"] }")),
        };
    }
    for (key, inputs) in setting.entries()? {
        let patterns = inputs.items().into_iter().map(|item| Ok(item.text()?.trim().to_owned()));
        mapping.0.insert(key.trim().to_owned(), patterns.collect::<Result<_>>()?);
    }
    Ok((false, mapping))
}
