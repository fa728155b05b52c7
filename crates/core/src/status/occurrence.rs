//! Tells which of two writes to a partition came first, when infill may have heard of either late.
//!
//! Revisions give the order in which infill *recorded* things. An outside run that is reported afterwards
//! is recorded at today's revision like anything else, so by revisions alone it has only just happened.
//! That can make too much stale, and never too little. Its reported times then *excuse* what is certainly in
//! order:
//!
//! | Earlier | Later | In order if |
//! |---|---|---|
//! | anything | anything | the earlier was recorded by the later's `began` |
//! | reported | anything | the later's `began` is after the earlier's `until` |
//! | reported | reported | the times say so, with a margin unless both are from one clock |
//!
//! A reported run's `began` and `until` come from the store's record of when it wrote each revision. Two writes
//! that are in neither order have overlapped.

use serde::{Deserialize, Serialize};

use super::{Fact, Revision};
use crate::time::UnixMillis;

/// How far apart the clocks of two machines are taken to be, at most.
pub const CLOCK_MARGIN_MILLIS: i64 = 2_000;

/// When a run took place, by a clock that is not infill's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ClockTimes {
    /// Runs with the same number here were timed, or put in order, by one machine. 0 is no clock's.
    pub clock: i64,
    pub began_at: UnixMillis,
    pub ended_at: UnixMillis,
}

/// The times that were reported for a run, and where its end falls among the revisions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ReportedTimes {
    #[serde(flatten)]
    pub times: ClockTimes,
    /// Every greater revision was certainly recorded after the run had ended.
    pub until: Revision,
}

/// When a run took place.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Timing {
    /// The last revision that was certainly recorded before it began.
    pub began: Revision,
    /// Absent if infill saw it begin and end.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reported: Option<ReportedTimes>,
}

/// One build, change, failure or interruption of a partition. A fact keeps those of outside runs, as JSON.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Occurrence {
    /// The revision at which it was recorded.
    pub(super) revision: Revision,
    #[serde(flatten)]
    pub(super) timing: Timing,
    /// Outside runs with the same number are parts of one job, or reports of it, and so are no rivals.
    pub(super) family: Option<i64>,
    /// It also stands for what infill saw for itself at this revision, and so is not over before that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) absorbed: Option<Revision>,
    /// It is an interruption only because the run's end was not heard of, which may still happen.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(super) is_unheard: bool,
    /// If only the run's end has been reported, this is when the writes before it ended. A report of its
    /// beginning may yet show that it overlapped them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) follows: Option<EarlierWrites>,
}

/// The latest end of some writes: of those that infill saw, and of those that were reported.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct EarlierWrites {
    seen: Revision,
    reported: Option<UnixMillis>,
}

impl Occurrence {
    /// Something that infill saw begin and end.
    pub(super) fn seen(began: Revision, ended: Revision) -> Self {
        Self { revision: ended, timing: Timing { began, reported: None }, ..Self::default() }
    }

    /// Whether it was certainly over before `later` began.
    pub(super) fn ends_before(&self, later: &Self) -> bool {
        let began = later.timing.began;
        let is_excused = |own: ReportedTimes| {
            // The end of a run, taken for its beginning too, does not come after that same run.
            let is_its_own_end = later.family == self.family
                && later.follows.is_some()
                && later
                    .timing
                    .reported
                    .is_some_and(|later| later.times.began_at == own.times.ended_at);
            let is_in_order = |ReportedTimes { times: later, .. }| {
                let has_one_clock = own.times.clock == later.clock && later.clock != 0;
                own.times.ended_at + if has_one_clock { 0 } else { CLOCK_MARGIN_MILLIS }
                    <= later.began_at
            };
            own.until < began || (!is_its_own_end && later.timing.reported.is_some_and(is_in_order))
        };
        self.revision <= began
            || (self.absorbed <= Some(began) && self.timing.reported.is_some_and(is_excused))
    }

    /// Makes it end no earlier than `other`, whose place in a fact it takes.
    pub(super) fn absorb(&mut self, other: &Self) {
        match (&mut self.timing.reported, other.timing.reported) {
            (Some(own), Some(theirs)) => {
                own.times.ended_at = own.times.ended_at.max(theirs.times.ended_at);
                own.until = own.until.max(theirs.until);
                if own.times.clock != theirs.times.clock {
                    own.times.clock = 0;
                }
                self.absorbed = self.absorbed.max(other.absorbed);
            }
            (Some(_), None) => self.absorbed = self.absorbed.max(Some(other.revision)),
            // What infill saw for itself is recorded as it ends, and so ends after all that is recorded.
            (None, _) => {}
        }
    }
}

impl EarlierWrites {
    pub(super) fn add(&mut self, write: &Occurrence) {
        match write.timing.reported {
            Some(reported) => {
                self.reported = self.reported.max(Some(reported.times.ended_at));
                self.seen = self.seen.max(write.absorbed.unwrap_or_default());
            }
            None => self.seen = self.seen.max(write.revision),
        }
    }

    pub(super) fn end_before(&self, later: &Timing) -> bool {
        let began_at = later.reported.map(|reported| reported.times.began_at);
        self.seen <= later.began && self.reported.map(|at| at + CLOCK_MARGIN_MILLIS) <= began_at
    }
}

impl Fact {
    /// What was recorded of this partition at `revision`.
    pub(super) fn occurrence(&self, revision: Revision) -> Occurrence {
        let outside = self.outside_writes().iter().find(|write| write.revision == revision);
        let began =
            if Some(revision) == self.built { self.began.unwrap_or_default() } else { revision };
        outside.copied().unwrap_or(Occurrence::seen(began, revision))
    }

    pub(super) fn outside_writes(&self) -> &[Occurrence] {
        &self.setbacks().doubts.outside_writes
    }

    /// Whether `event` happened after `reader` began. One that was only recorded afterwards may be excused by its times.
    pub(super) fn is_after_beginning_of(&self, event: Option<Revision>, reader: &Self) -> bool {
        let Some(event) = event.filter(|event| Some(*event) > reader.began) else {
            return false;
        };
        if self.outside_writes().is_empty() {
            return true;
        }
        let began = reader.began.unwrap_or_default();
        let reading =
            reader.built.map_or(Occurrence::seen(began, began), |built| reader.occurrence(built));
        !self.occurrence(event).ends_before(&reading)
    }
}
