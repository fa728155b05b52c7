//! Lists an asset's keys by running its `keys_from` command, which prints a key or a row on each line.

use std::sync::Arc;
use std::time::Duration;

use infill_config::Secrets;
use infill_core::catalog::{AssetSpec, KeysFrom};
use infill_core::decode::{NotText, decode};
use infill_core::partition::{KeyAxis, Lifetime, TypedTime};
use infill_core::spreadsheet::{self, Row};
use infill_core::time::UnixSeconds;
use infill_wire::{Error, Result, words};

use super::Capture;

const TIMEOUT: Duration = Duration::from_secs(60);
const MAX_BYTES: u64 = 20_000_000;

/// How database clients print a null.
const NULLS: [&str; 3] = ["", "null", "\\n"];

/// Runs the command, and checks that the asset would not have too many partitions with its keys.
pub async fn list_keys(
    spec: &AssetSpec,
    keys_from: &KeysFrom,
    now: UnixSeconds,
    secrets: &Secrets,
) -> Result<Arc<KeyAxis>> {
    let capture = Capture {
        grace: std::time::Duration::ZERO,
        spec,
        command: &keys_from.command,
        withheld_variables: &[],
        timeout: TIMEOUT,
        max_bytes: MAX_BYTES,
        limit_in_words: "100,000 keys per axis",
    };
    let keys = Arc::new(parse_keys(&capture.run(secrets).await?, keys_from, secrets)?);
    spec.check_size(Some(keys.clone()), now)?;
    Ok(keys)
}

fn parse_keys(bytes: &[u8], keys_from: &KeysFrom, secrets: &Secrets) -> Result<KeyAxis> {
    let decoded = decode(bytes).checked().map_err(|NotText { line }| {
        Error::invalid(format!("line {line} is not UTF-8; make it print UTF-8"))
    })?;
    let (mut keys, columns) = (KeyAxis::with_axes(&keys_from.axes), &keys_from.columns);
    for (number, line) in decoded.numbered_lines() {
        let key = line.trim();
        if secrets.appear_in(key) {
            return Err(Error::invalid(format!(
                "line {number} holds a secret, and keys are stored and shown"
            )));
        }
        if is_part_of_a_table(key) {
            return Err(Error::invalid(format!(
                "line {number}, `{}`, is part of a table for people to read; print only the keys, one \
                 on each line, as `psql -At` does",
                words::shorten(key, 40)
            )));
        }
        if !key.is_empty() && columns.is_empty() {
            keys.push(&[key], Lifetime::default())
                .map_err(|error| error.at(format!("line {number}")))?;
        }
    }
    if !columns.is_empty() {
        let separator =
            if columns.len() == 1 { b'\t' } else { spreadsheet::separator_of(&decoded) };
        let rows = spreadsheet::rows(&decoded, separator)?;
        for row in below_header(&rows, columns)? {
            add_row(&mut keys, &row.cells, columns)
                .map_err(|error| error.at(format!("line {}", row.line)))?;
        }
    }
    // A query that fails quietly prints nothing, and must not make every partition vanish.
    if keys.names().is_empty() {
        return Err(Error::invalid("it printed no keys"));
    }
    Ok(keys)
}

fn is_date_column(column: &str) -> bool {
    matches!(column, "start" | "end")
}

fn is_null(cell: &str) -> bool {
    NULLS.iter().any(|null| cell.eq_ignore_ascii_case(null))
}

fn is_year_9999(cell: &str) -> bool {
    cell.starts_with("9999") || cell.split(['-', '/', '.', ' ']).nth(2) == Some("9999")
}

/// The rows after the header and any title above it, or all of them if there is no header. A header has
/// the names of the columns, or else words where the dates go.
fn below_header<'a>(rows: &'a [Row], columns: &[String]) -> Result<&'a [Row]> {
    let filled = |row: &Row| row.cells.iter().filter(|cell| !cell.is_empty()).count();
    let titles = rows.iter().take_while(|row| filled(row) == 1 && columns.len() > 1).count();
    let Some(Row { line, cells }) = rows.get(titles) else { return Ok(rows) };
    let names: Vec<String> = cells.iter().map(|cell| cell.to_lowercase()).collect();
    let is_misplaced =
        |(name, column): (&String, &String)| name != column && columns.contains(name);
    if columns.iter().all(|column| names.contains(column))
        && names.iter().zip(columns).any(is_misplaced)
    {
        return Err(Error::invalid(format!(
            "line {line} has the columns in the order {}; list them in that order in `columns`",
            words::shorten(&names.join(", "), 200)
        )));
    }
    let is_word = |name: &String| {
        !is_null(name) && !name.contains(|character: char| character.is_ascii_digit())
    };
    let dates: Vec<usize> =
        (0..columns.len()).filter(|place| is_date_column(&columns[*place])).collect();
    let has_words_for_dates =
        !dates.is_empty() && dates.iter().all(|place| names.get(*place).is_some_and(is_word));
    Ok(if names.starts_with(columns) || has_words_for_dates { &rows[titles + 1..] } else { rows })
}

/// A row may stop short of its dates, since an editor often trims the tabs at the end of a line.
fn add_row(keys: &mut KeyAxis, cells: &[String], columns: &[String]) -> Result<()> {
    let count = cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1);
    if count > columns.len() || !columns[count..].iter().all(|column| is_date_column(column)) {
        return Err(Error::invalid(format!(
            "it has {}, and `columns` lists {}; print just those, with tabs between them",
            words::count(count as u64, "column"),
            columns.join(", ")
        )));
    }
    let (mut values, mut lifetime) = (Vec::new(), Lifetime::default());
    for (column, cell) in columns.iter().zip(cells) {
        match column.as_str() {
            "start" | "end" if is_null(cell) => {}
            "start" => lifetime.start = Some(TypedTime::parse(cell)?),
            // Tables of tenants often write "never" as the last day that a database can hold.
            "end" if is_year_9999(cell) || cell.eq_ignore_ascii_case("infinity") => {}
            "end" => lifetime.end = Some(TypedTime::parse(cell)?),
            _ => values.push(cell.as_str()),
        }
    }
    keys.push(&values, lifetime).map(drop)
}

/// Whether `line` is a rule or a count of rows, such as database clients print around a result.
fn is_part_of_a_table(line: &str) -> bool {
    let is_box_drawing = |character: char| ('\u{2500}'..='\u{257F}').contains(&character);
    let is_rule = line.chars().count() >= 3
        && line.chars().all(|character| "-+|= ".contains(character) || is_box_drawing(character));
    let footer = line.strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
    let is_row_count = footer
        .and_then(|footer| footer.split_once(' '))
        .is_some_and(|(count, noun)| count.parse::<u64>().is_ok() && noun.starts_with("row"));
    is_rule || is_row_count
}
