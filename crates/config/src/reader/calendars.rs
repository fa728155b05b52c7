//! Reads the `[calendars]` tables, and the files of holidays that they name.

use std::collections::BTreeMap;

use infill_core::decode::{NotText, decode};
use infill_core::partition::{OpenDays, Period, TypedTime};
use infill_core::spreadsheet::{self, Row, may_be_a_date};
use infill_wire::{Error, Result, words};
use jiff::civil::{Date, Weekday};

use super::document::{Setting, Table};
use super::schema;
use crate::FileWatch;

const MAX_FILE_BYTES: u64 = 1_000_000;

/// The calendars of all the configuration's files, by name.
pub fn read(files: &[Table], watch: &mut FileWatch) -> Result<BTreeMap<String, OpenDays>> {
    let mut calendars = BTreeMap::new();
    for file in files {
        for (name, setting) in file.read("calendars", |value| value.entries())?.unwrap_or_default()
        {
            if calendars.insert(name.to_owned(), read_calendar(setting, watch)?).is_some() {
                return Err(setting.error("is declared twice; remove one"));
            }
        }
    }
    Ok(calendars)
}

fn read_calendar(setting: Setting, watch: &mut FileWatch) -> Result<OpenDays> {
    let table = setting.table(schema::CALENDAR)?;
    let mut weekdays = table.list("days", |value| value.parsed(Period::parse_weekday))?;
    match table.get("days") {
        None => weekdays = Weekday::Monday.cycle_forward().take(7).collect(),
        Some(days) if weekdays.is_empty() => {
            return Err(days.error("is empty; list a day of the week"));
        }
        Some(_) => {}
    }
    let mut closed = table.list("except", |value| value.parsed(parse_day))?;
    let also_open = table.list("also", |value| match value.parsed(parse_day)? {
        day if closed.contains(&day) => {
            Err(value.error(format!("has {day}, and so has `except`; remove one")))
        }
        day => Ok(day),
    })?;
    for file in table.list("except_from", Ok)? {
        closed.extend(read_holidays(file, watch)?);
    }
    if closed.len() + also_open.len() > OpenDays::MAX_DATES {
        let limit = words::number(OpenDays::MAX_DATES as u64);
        return Err(
            setting.error(format!("is over the limit of {limit} dates; leave weekends to `days`"))
        );
    }
    Ok(OpenDays::new(&weekdays, &closed, &also_open))
}

fn parse_day(text: &str) -> Result<Date> {
    TypedTime::parse(text)?.day().ok_or_else(|| {
        Error::invalid(format!(
            "`{}` is not one day; write it as 2024-03-29",
            words::shorten(text, 60)
        ))
    })
}

fn read_holidays(setting: Setting, watch: &mut FileWatch) -> Result<Vec<Date>> {
    let name = setting.text()?;
    let problem = |problem: String| setting.error(format!("names {name}, which {problem}"));
    let bytes = watch.read(&setting.file.dir.join(&name), MAX_FILE_BYTES);
    let bytes = bytes.map_err(|error| {
        problem(format!("cannot be read: {error}; paths are relative to this file"))
    })?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(problem("is over the limit of 1 MB".to_owned()));
    }
    let decoded = decode(&bytes).checked().map_err(|NotText { line }| {
        problem(format!("is not UTF-8 at line {line}; save it as UTF-8"))
    })?;
    let rows = spreadsheet::rows(&decoded, spreadsheet::separator_of(&decoded));
    let rows = rows.map_err(|error| error.at(format!("{}: {name}", setting.place())))?;
    let rows = rows.iter().filter(|row| !row.cells[0].starts_with('#'));
    let is_heading = |row: &&Row| !row.cells.iter().any(|cell| may_be_a_date(cell));
    let day_of = |row: &Row| {
        day_in(row).map_err(|error| error.at(format!("{}: {name}:{}", setting.place(), row.line)))
    };
    let days = rows.skip_while(is_heading).map(day_of).collect::<Result<Vec<Date>>>()?;
    // An export that failed quietly must not turn every holiday into a missing partition.
    if days.is_empty() {
        return Err(problem("has no dates; give it one on each line, or remove this".to_owned()));
    }
    Ok(days)
}

/// The one day in a row, which may also give the holiday's name or number.
fn day_in(row: &Row) -> Result<Date> {
    let parse_cell = |cell: &String| {
        parse_day(cell).or_else(|error| match cell.split_once(char::is_whitespace) {
            Some((date, name)) if !name.contains(|character: char| character.is_ascii_digit()) => {
                parse_day(date)
            }
            _ => Err(error),
        })
    };
    let mut days: Vec<Date> = row.cells.iter().flat_map(parse_cell).collect();
    days.dedup();
    match days[..] {
        [day] => Ok(day),
        [] => {
            let likeliest =
                row.cells.iter().rev().max_by_key(|cell| cell.matches(char::is_numeric).count());
            parse_cell(likeliest.unwrap_or(&row.cells[0]))
        }
        [one, other, ..] => {
            Err(Error::invalid(format!("it has both {one} and {other}; put one date on each line")))
        }
    }
}
