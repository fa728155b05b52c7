//! The audit trail. Nothing ever changes or removes an entry.

use infill_core::schedule::Event;
use infill_core::time;
use infill_core::time::UnixMillis;
use infill_wire as wire;
use infill_wire::{BackfillId, EventId, Result};

use super::{Row, Transaction, params, parse_column};

impl Transaction {
    /// Up to `limit` events with ids below `before`, newest first.
    pub async fn events(
        &mut self,
        before: Option<EventId>,
        limit: u32,
    ) -> Result<Vec<wire::Event>> {
        let sql = "SELECT revision, created_at, actor, via, address, action, backfill_id, detail
            FROM events WHERE revision < $1 ORDER BY revision DESC LIMIT $2";
        let event = |row: &Row| {
            Ok(wire::Event {
                id: row.get(0)?,
                at: time::format_utc(row.get::<UnixMillis>(1)?.seconds()),
                actor: row.get(2)?,
                via: parse_column(row, 3)?,
                address: row.get(4)?,
                action: row.get(5)?,
                backfill: row.get(6)?,
                detail: row.get(7)?,
            })
        };
        self.fetch(sql, params![before.unwrap_or(EventId(i64::MAX)), limit])
            .await?
            .iter()
            .map(event)
            .collect()
    }

    /// Whether an event later than `since` is a retry of this backfill.
    pub async fn was_retried_since(&mut self, id: BackfillId, since: EventId) -> Result<bool> {
        let sql = "SELECT revision FROM events
            WHERE revision > $1 AND backfill_id = $2 AND action = 'retry' LIMIT 1";
        Ok(!self.fetch(sql, params![since, id]).await?.is_empty())
    }

    pub(super) async fn save_events(&mut self, events: &[Event]) -> Result<()> {
        let row = |event: &Event| {
            params![
                event.revision,
                event.at,
                &*event.actor.name,
                event.actor.via.as_str(),
                &event.actor.address,
                event.action,
                event.backfill,
                &event.detail
            ]
        };
        self.insert("events", "", events.iter().map(row).collect()).await
    }
}
