//! Writes a line to the process's own log for each audit event and ended run that it commits. Each
//! value is a field of its own, so that a log collector can filter on it.

use infill_core::schedule::{Changes, EndedRun, Event};
use infill_core::text::plain;
use infill_wire::{Run, RunState};

/// The `tracing` target of these lines. It lets the command line print them only for a server or a
/// worker, or when logs are JSON.
pub const ACTIVITY_LOG_TARGET: &str = "journal";

/// The lines for one commit. They are gathered before it, because saving empties the scheduler's
/// changes, and written after it, so that the log never tells of something that was rolled back.
pub(crate) struct ActivityLog {
    events: Vec<Event>,
    runs: Vec<Run>,
}

impl ActivityLog {
    pub fn of(changes: &Changes) -> Self {
        // A success is logged only at the debug level, so it is usually not worth copying.
        let is_wanted = |ended: &&EndedRun| {
            ended.state != RunState::Succeeded
                || tracing::enabled!(target: ACTIVITY_LOG_TARGET, tracing::Level::DEBUG)
        };
        let to_run = |ended: &EndedRun| Run {
            state: ended.state,
            seconds: Some(ended.report.millis as f64 / 1000.0),
            error: ended.report.error.clone(),
            ..Run::from(&ended.claim)
        };
        Self {
            events: changes.events.clone(),
            runs: changes.ended.iter().filter(is_wanted).map(to_run).collect(),
        }
    }

    pub fn write(self) {
        for Run { id: run, backfill, asset, first: partition, state, seconds, error, .. } in
            self.runs
        {
            let (run, backfill) = (run.0, backfill.0);
            match state {
                RunState::Succeeded => {
                    tracing::debug!(target: ACTIVITY_LOG_TARGET, run, backfill, asset, partition, seconds, "run succeeded")
                }
                _ => {
                    tracing::info!(target: ACTIVITY_LOG_TARGET, run, backfill, asset, partition, seconds, error, "run {state}")
                }
            }
        }
        for Event { actor, action, backfill, detail, .. } in self.events {
            let backfill = backfill.map(|id| id.0);
            let (name, via) = (&*actor.name, actor.via.as_str());
            let address = Some(actor.address).filter(|address| !address.is_empty());
            tracing::info!(target: ACTIVITY_LOG_TARGET, action, backfill, actor = name, via, address, "{}", plain(&detail));
        }
    }
}
