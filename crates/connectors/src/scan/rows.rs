//! Reads rows that name a partition and then give its fingerprint.

use infill_core::decode::{NotText, decode};
use infill_core::partition::{Partition, Space, When};
use infill_core::time::UnixSeconds;
use infill_wire::words;

use super::Found;

pub struct Rows<'a> {
    space: &'a Space,
    steps: i64,
    pub found: Found,
}

impl<'a> Rows<'a> {
    pub fn new(space: &'a Space, now: UnixSeconds) -> Self {
        Self { space, steps: space.len(now).into(), found: Found::default() }
    }

    pub fn add_lines(&mut self, printed: &[u8]) -> Result<(), String> {
        let decoded = decode(printed)
            .checked()
            .map_err(|NotText { line }| format!("line {line} is not UTF-8"))?;
        for (number, line) in decoded.numbered_lines().filter(|(_, line)| !line.trim().is_empty()) {
            let columns: Vec<_> =
                line.trim_end().split('\t').map(|it| Some(unquoted(it.trim()))).collect();
            let has_other_separator = columns.len() == 1 && line.contains([',', ';']);
            let hint = if has_other_separator { "; put tabs between the columns" } else { "" };
            self.add(&columns).map_err(|cause| format!("line {number}: {cause}{hint}"))?;
        }
        Ok(())
    }

    /// With both axes, the key-axis value follows a `|` or is the second column.
    pub fn add(&mut self, columns: &[Option<String>]) -> Result<(), String> {
        let column = |index: usize| {
            columns
                .get(index)
                .map(Option::as_deref)
                .ok_or("it has too few columns to name a partition")
        };
        let (time, key, used) = match (&self.space.time, &self.space.keys) {
            (None, None) => (Some(""), Some(""), 0),
            (Some(_), None) => (column(0)?, Some(""), 1),
            (None, Some(_)) => (Some(""), column(0)?, 1),
            (Some(_), Some(_)) => match column(0)?.and_then(|it| it.split_once('|')) {
                Some((time, key)) => (Some(time), Some(key), 1),
                None => (column(0)?, column(1)?, 2),
            },
        };
        let step = time
            .map(|time| self.step(time))
            .transpose()?
            .filter(|step| (0..self.steps).contains(step));
        let lane = key.and_then(|key| {
            if self.space.keys.is_some() { self.space.lane_of(key.trim()) } else { Some(0) }
        });
        let Some((step, lane)) = step.zip(lane) else {
            self.found.strays += 1;
            return Ok(());
        };

        let sum = self.found.fingerprints.entry(Partition { lane, step: step as u32 }).or_default();
        sum.add_row(&serde_json::json!(columns[used..]).to_string());
        Ok(())
    }

    fn step(&self, text: &str) -> Result<i64, String> {
        let Some(time) = &self.space.time else { return Ok(0) };
        let instant = When::parse(text).map_err(|error| error.message)?.instant(time.zone());
        let step = time.step_at(instant);
        // Days cut in another zone would otherwise pass for these.
        if time.boundary(step) != instant {
            return Err(format!(
                "`{}` is not the start of a partition; they are {} in {}",
                words::shorten(text, 60),
                time.period().describe(),
                time.zone_name()
            ));
        }
        Ok(step)
    }
}

fn unquoted(column: &str) -> String {
    let inside = column.strip_prefix('"').and_then(|it| it.strip_suffix('"'));
    inside.map_or_else(|| column.to_owned(), |it| it.replace("\"\"", "\""))
}
