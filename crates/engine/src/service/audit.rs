//! Reading and exporting the audit trail.

use infill_wire::{Event, EventId, Result};

use super::Service;

pub const CSV_HEADER: &str = "id,at,actor,via,address,action,backfill,detail\r\n";

impl Service {
    /// Newest first.
    pub async fn events(&self, before: Option<EventId>, limit: u32) -> Result<Vec<Event>> {
        self.store().read().await?.events(before, limit).await
    }
}

pub fn csv_rows(events: &[Event]) -> String {
    let mut writer =
        csv::WriterBuilder::new().terminator(csv::Terminator::CRLF).from_writer(Vec::new());
    for Event { id, at, actor, via, address, action, backfill, detail } in events {
        let (id, backfill) =
            (id.to_string(), backfill.map(|id| id.to_string()).unwrap_or_default());
        // Writing to memory cannot fail.
        writer
            .write_record(
                [&*id, at, actor, via.as_str(), address, action, &backfill, detail].map(defuse),
            )
            .ok();
    }
    String::from_utf8_lossy(&writer.into_inner().unwrap_or_default()).into_owned()
}

/// Puts `'` before a sign that could open a formula. A spreadsheet set to another separator starts
/// cells in the middle of a field, so signs after a `;`, tab or line break count too.
fn defuse(field: &str) -> String {
    let (mut text, mut may_start_a_cell) = (String::new(), true);
    for c in field.chars() {
        if may_start_a_cell && "=+-@＝＋－＠".contains(c) {
            text.push('\'');
        }
        may_start_a_cell =
            ";\t\r\n".contains(c) || (may_start_a_cell && (c.is_whitespace() || c == '"'));
        text.push(c);
    }
    text
}
