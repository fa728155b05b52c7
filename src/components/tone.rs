//! The states that have a colour of their own, and the small components that show them.

use infill_wire::{BackfillState, OutsideState, RunState, Status, words};
use leptos::prelude::*;
use serde::{Deserialize, Serialize};

/// A state of a partition, a run or a backfill. Each has a colour and a glyph in `style/theme.css`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Tone {
    Materialized,
    Stale,
    Failed,
    #[default]
    Missing,
    Queued,
    Running,
    Succeeded,
    Skipped,
    Blocked,
    Cancelled,
    Cancelling,
    Paused,
    Pending,
    Lost,
    /// Materialized, and rightly without data.
    Empty,
    Final,
    /// Built aside, and not published yet.
    Staged,
}

impl Tone {
    /// The word that the user reads, which is also the CSS class.
    pub fn name(self) -> &'static str {
        match self {
            Self::Materialized => "materialized",
            Self::Stale => "stale",
            Self::Failed => "failed",
            Self::Missing => "missing",
            Self::Queued => "queued",
            Self::Running => "running",
            Self::Succeeded => "succeeded",
            Self::Skipped => "skipped",
            Self::Blocked => "blocked",
            Self::Cancelled => "cancelled",
            Self::Cancelling => "cancelling",
            Self::Paused => "paused",
            Self::Pending => "pending",
            Self::Lost => "lost",
            Self::Empty => "empty",
            Self::Final => "final",
            Self::Staged => "staged",
        }
    }
}

impl From<Status> for Tone {
    fn from(status: Status) -> Self {
        match status {
            Status::Materialized => Self::Materialized,
            Status::Stale => Self::Stale,
            Status::Failed => Self::Failed,
            Status::Missing => Self::Missing,
        }
    }
}

impl From<BackfillState> for Tone {
    fn from(state: BackfillState) -> Self {
        match state {
            BackfillState::Running => Self::Running,
            BackfillState::Paused => Self::Paused,
            BackfillState::Cancelling => Self::Cancelling,
            BackfillState::Succeeded => Self::Succeeded,
            BackfillState::Failed => Self::Failed,
            BackfillState::Cancelled => Self::Cancelled,
            BackfillState::Staged => Self::Staged,
        }
    }
}

impl From<OutsideState> for Tone {
    fn from(state: OutsideState) -> Self {
        match state {
            OutsideState::Waiting => Self::Queued,
            OutsideState::Running => Self::Running,
            OutsideState::Succeeded => Self::Succeeded,
            OutsideState::Failed => Self::Failed,
            OutsideState::Interrupted => Self::Lost,
        }
    }
}

impl From<RunState> for Tone {
    fn from(state: RunState) -> Self {
        match state {
            RunState::Running => Self::Running,
            RunState::Succeeded => Self::Succeeded,
            RunState::Failed => Self::Failed,
            RunState::Cancelled => Self::Cancelled,
            RunState::Lost => Self::Lost,
        }
    }
}

/// How many partitions are in one state.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ToneCount {
    pub tone: Tone,
    pub count: u64,
}

/// A small square with a tone's colour and glyph.
#[component]
pub fn Swatch(tone: Tone) -> AnyView {
    view! { <span class=format!("swatch {}", tone.name()) aria-hidden="true"></span> }.into_any()
}

/// The state of a run or a backfill, as a swatch and a word.
#[component]
pub fn StateBadge(state: Memo<Tone>) -> AnyView {
    view! {
        <span class="badge capitalize" data-testid="state">
            {move || view! { <Swatch tone=state.get() /> }}
            {move || state.get().name()}
        </span>
    }
    .into_any()
}

#[component]
pub fn Legend(tones: &'static [Tone]) -> AnyView {
    let entry = |&tone: &Tone| {
        view! { <span class="inline-flex items-center gap-1.5"><Swatch tone /> {tone.name()}</span> }
    };
    tones.iter().map(entry).collect_view().into_any()
}

/// A bar that is divided among tones in proportion to their counts.
#[component]
pub fn ProgressBar(counts: Memo<Vec<ToneCount>>) -> AnyView {
    let present = move || counts.get().into_iter().filter(|part| part.count > 0);
    let describe = |part: ToneCount| format!("{} {}", words::number(part.count), part.tone.name());
    let label = move || {
        let parts: Vec<String> = present().map(describe).collect();
        if parts.is_empty() { "no partitions".to_owned() } else { parts.join(", ") }
    };
    let segment = |part: ToneCount| {
        view! { <span class=part.tone.name() style=format!("flex-grow:{}", part.count)></span> }
    };
    view! {
        <div class="bar" role="img" aria-label=label title=label>
            {move || present().map(segment).collect_view()}
        </div>
    }
    .into_any()
}
