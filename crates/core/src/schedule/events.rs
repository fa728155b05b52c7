//! The audit trail, and the news that webhooks are owed.

use std::borrow::Cow;

use infill_wire as wire;
use infill_wire::{BackfillId, Via};
use serde::{Deserialize, Serialize};

use super::Board;
use crate::catalog::Occasion;
use crate::status::Revision;
use crate::time::UnixMillis;

/// Who did something, and from where.
#[derive(Clone, Debug)]
pub struct Actor {
    pub name: Cow<'static, str>,
    pub via: Via,
    /// A client's IP address, or a machine's name.
    pub address: String,
}

/// The actor of what no person asked for.
pub const ENGINE: &Actor =
    &Actor { name: Cow::Borrowed("infill"), via: Via::Engine, address: String::new() };

#[derive(Clone, Debug)]
pub struct Event {
    pub revision: Revision,
    pub at: UnixMillis,
    pub actor: Actor,
    pub action: &'static str,
    pub backfill: Option<BackfillId>,
    pub detail: String,
}

/// A backfill as it was when it ended or paused itself.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct News {
    pub event: Revision,
    pub at: UnixMillis,
    pub occasion: Occasion,
    pub backfill: wire::Backfill,
}

impl Board {
    pub fn log_event(
        &mut self,
        actor: &Actor,
        action: &'static str,
        backfill: Option<BackfillId>,
        detail: String,
    ) {
        let (revision, at, actor) = (self.next_revision(), self.clock, actor.clone());
        self.changes.events.push(Event { revision, at, actor, action, backfill, detail });
    }

    /// For the event that was just logged.
    pub(super) fn announce(&mut self, id: BackfillId, occasion: Occasion) {
        if !self.graph().catalog.project.subscriptions.is_empty() {
            let backfill = self.backfills[&id].summary();
            self.changes.news.push(News {
                event: self.revision,
                at: self.clock,
                occasion,
                backfill,
            });
        }
    }
}
