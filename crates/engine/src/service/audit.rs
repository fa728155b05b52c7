//! Reads the audit trail, and exports it as CSV.

use infill_wire::{Event, EventId, Result};

use super::Service;

/// The line that goes before the first of the [`csv_rows`].
pub const CSV_HEADER: &str = "id,at,actor,via,address,action,backfill,detail\r\n";

impl Service {
    /// At most `limit` events, newest first. `before` is the last event of the previous page.
    pub async fn events(&self, before: Option<EventId>, limit: u32) -> Result<Vec<Event>> {
        self.store().read().await?.events(before, limit).await
    }
}

/// The events as lines of CSV, without a header, and safe to open in a spreadsheet.
pub fn csv_rows(events: &[Event]) -> String {
    let mut writer =
        csv::WriterBuilder::new().terminator(csv::Terminator::CRLF).from_writer(Vec::new());
    for Event { id, at, actor, via, address, action, backfill, detail } in events {
        let (id, backfill) =
            (id.to_string(), backfill.map(|id| id.to_string()).unwrap_or_default());
        // Writing to memory cannot fail.
        writer
            .write_record(
                [&*id, at, actor, via.as_str(), address, action, &backfill, detail]
                    .map(escape_formulas),
            )
            .ok();
    }
    String::from_utf8_lossy(&writer.into_inner().unwrap_or_default()).into_owned()
}

/// Puts `'` before any sign that a spreadsheet could take for the start of a formula. A spreadsheet
/// that is set to another separator starts cells in the middle of a field, so a sign after a `;`, a
/// tab or a line break is escaped too.
fn escape_formulas(field: &str) -> String {
    let (mut text, mut may_start_a_cell) = (String::new(), true);
    for character in field.chars() {
        if may_start_a_cell && "=+-@＝＋－＠".contains(character) {
            text.push('\'');
        }
        may_start_a_cell = ";\t\r\n".contains(character)
            || (may_start_a_cell && (character.is_whitespace() || character == '"'));
        text.push(character);
    }
    text
}
