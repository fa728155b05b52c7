//! Adds to the audit trail, and notes what webhooks have to be told.

use std::borrow::Cow;

use infill_wire as wire;
use infill_wire::{BackfillId, Via};
use serde::{Deserialize, Serialize};

use super::SchedulerState;
use crate::catalog::WebhookEvent;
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

/// The actor for what infill does of its own accord, such as ending or pausing a backfill.
pub const ENGINE: &Actor =
    &Actor { name: Cow::Borrowed("infill"), via: Via::Engine, address: String::new() };

/// One line of the audit trail.
#[derive(Clone, Debug)]
pub struct Event {
    pub revision: Revision,
    pub at: UnixMillis,
    pub actor: Actor,
    /// A word for the kind of event, such as `launch` or `pause`.
    pub action: &'static str,
    pub backfill: Option<BackfillId>,
    /// What happened, in words for people.
    pub detail: String,
}

/// What a webhook is told: a backfill as it was when it ended or paused itself. It is stored as
/// JSON until it has been delivered.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Notification {
    /// The revision of the line in the audit trail that it is about.
    #[serde(rename = "event")]
    pub event_revision: Revision,
    pub at: UnixMillis,
    #[serde(rename = "occasion")]
    pub webhook_event: WebhookEvent,
    pub backfill: wire::Backfill,
}

impl SchedulerState {
    /// Adds a line to the audit trail, at a new revision.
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

    /// Notes a notification about the event that was just logged, if the project has any webhooks.
    /// It takes that event's revision.
    pub(super) fn notify_webhooks(&mut self, id: BackfillId, webhook_event: WebhookEvent) {
        if !self.graph().catalog.project.subscriptions.is_empty() {
            let backfill = self.backfills[&id].summary();
            self.changes.notifications.push(Notification {
                event_revision: self.revision,
                at: self.clock,
                webhook_event,
                backfill,
            });
        }
    }
}
