//! The process's own log of what it has committed, with a field for each fact.

use infill_core::schedule::{Changes, EndedRun, Event};
use infill_wire::{Run, RunState};

/// The target of lines that only a server or a worker prints.
pub const JOURNAL: &str = "journal";

pub struct Journal {
    events: Vec<Event>,
    runs: Vec<Run>,
}

impl Journal {
    pub fn of(changes: &Changes) -> Self {
        let is_wanted = |it: &&EndedRun| {
            it.state != RunState::Succeeded
                || tracing::enabled!(target: JOURNAL, tracing::Level::DEBUG)
        };
        let run = |it: &EndedRun| Run {
            state: it.state,
            seconds: Some(it.report.millis as f64 / 1000.0),
            error: it.report.error.clone(),
            ..Run::from(&it.claim)
        };
        Self {
            events: changes.events.clone(),
            runs: changes.ended.iter().filter(is_wanted).map(run).collect(),
        }
    }

    pub fn write(self) {
        for Run { id: run, backfill, asset, first: partition, state, seconds, error, .. } in
            self.runs
        {
            let (run, backfill) = (run.0, backfill.0);
            match state {
                RunState::Succeeded => {
                    tracing::debug!(target: JOURNAL, run, backfill, asset, partition, seconds, "run succeeded")
                }
                _ => {
                    tracing::info!(target: JOURNAL, run, backfill, asset, partition, seconds, error, "run {state}")
                }
            }
        }
        for Event { actor, action, backfill, detail, .. } in self.events {
            let backfill = backfill.map(|id| id.0);
            let (name, via, address) =
                (&*actor.name, actor.via.as_str(), Some(actor.address).filter(|it| !it.is_empty()));
            tracing::info!(target: JOURNAL, action, backfill, actor = name, via, address, "{}", infill_core::text::plain(&detail));
        }
    }
}
