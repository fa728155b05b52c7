//! Remembers when a partition was read while it was not materialized, which is called a blind read.
//!
//! That happens with `--ignore-upstream`, or when a reader is marked as materialized. Such a reader
//! may have seen anything: no data, half of it, or the remains of a failure. So the input's next
//! build must make it stale, even if that build reports its old data version and is therefore no
//! change.
//!
//! The record is kept on the input, as stretches of revisions in place of a list of readers. A
//! reader was blind if its `began` lies in one of them. A stretch has three phases:
//!
//! 1. It opens when a reader finds the input not materialized.
//! 2. It closes if a later reader finds the input materialized again without a build, as when an
//!    edit of the code is undone.
//! 3. At the input's next build its readers turn stale, unless that build has `--keep-downstream`.
//!
//! The record also keeps the times for which a scan found the partition away before it came back
//! unchanged. A run that was in flight during such a time may have found nothing, and so is stale.
//!
//! A build that is a change outdates every reader anyway, and drops the whole record.

use serde::{Deserialize, Serialize};

use super::Revision;

/// The stretches of revisions during which one partition was read blind. It is stored as JSON.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct BlindReads {
    /// Every reader since this revision was blind.
    #[serde(rename = "open")]
    open_since: Option<Revision>,
    /// Earlier stretches, whose readers also turn stale at the next build.
    closed: Vec<Stretch>,
    /// Stretches that a build has followed, so that their readers are stale.
    #[serde(rename = "spoiled")]
    outdated: Vec<OutdatedStretch>,
    /// From each scan that found the partition gone to the one that found it back, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    absences: Vec<Stretch>,
}

/// A file that comes and goes for ever must not make its fact grow for ever. Beyond this many
/// absences the oldest two become one, which can only make more readers stale.
const MAX_ABSENCES: usize = 16;

/// The revisions from `start` up to, but not including, `end`. It is stored as `[start, end]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "(Revision, Revision)", into = "(Revision, Revision)")]
struct Stretch {
    start: Revision,
    end: Revision,
}

/// A stretch, and the build that made its readers stale. It is stored as `[start, end, build]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "(Revision, Revision, Revision)", into = "(Revision, Revision, Revision)")]
struct OutdatedStretch {
    stretch: Stretch,
    build: Revision,
}

impl BlindReads {
    pub(super) fn is_open(&self) -> bool {
        self.open_since.is_some()
    }

    /// The record after a reader that began `at` found the partition not materialized.
    pub(super) fn opened(&self, at: Revision) -> Self {
        Self { open_since: self.open_since.or(Some(at)), ..self.clone() }
    }

    /// The record with its open stretch ended, because readers from `at` on are not blind.
    pub(super) fn closed(&self, at: Revision) -> Self {
        let ended = self.open_since.map(|start| Stretch { start, end: at });
        let closed = self.closed.iter().copied().chain(ended).collect();
        Self { open_since: None, closed, ..self.clone() }
    }

    /// The record after a reader that `began` earlier has turned out to be blind. `build` is the build that has
    /// followed already, if one has.
    pub(super) fn with_late_reader(mut self, began: Revision, build: Option<Revision>) -> Self {
        let stretch = Stretch { start: began, end: began.next() };
        match build.map(|build| OutdatedStretch { stretch, build }) {
            Some(outdated) if !self.outdated.contains(&outdated) => self.outdated.push(outdated),
            None if !self.closed.contains(&stretch) => self.closed.push(stretch),
            _ => {}
        }
        self
    }

    /// The record after the partition was away from `start` until `end`.
    pub(super) fn with_absence(&self, start: Revision, end: Revision) -> Self {
        let mut absences = self.absences.clone();
        absences.push(Stretch { start, end });
        if absences.len() > MAX_ABSENCES {
            absences[0].start = absences.remove(0).start;
        }
        Self { absences, ..self.clone() }
    }

    /// The record after a build that reported the same data version: all blind readers are stale.
    pub(super) fn after_unchanged_build(&self, build: Revision) -> Self {
        let Self { closed, mut outdated, absences, .. } = self.closed(build);
        outdated.extend(closed.into_iter().map(|stretch| OutdatedStretch { stretch, build }));
        Self { outdated, absences, ..Self::default() }
    }

    /// The record after a build with `--keep-downstream`, which spares the blind readers that were
    /// not stale already. It is `None` if nothing is left to remember.
    pub(super) fn after_keep_downstream(&self) -> Option<Self> {
        let kept = Self { open_since: None, closed: Vec::new(), ..self.clone() };
        (kept != Self::default()).then_some(kept)
    }

    /// The build or the return that made a reader stale, if that reader was blind and one has
    /// followed. `ended` is absent while the reader's run is in flight.
    pub(super) fn outdating_event(
        &self,
        began: Revision,
        ended: Option<Revision>,
    ) -> Option<Revision> {
        let build = self.outdated.iter().find(|OutdatedStretch { stretch, build }| {
            (stretch.start..stretch.end).contains(&began) && Some(*build) != ended
        });
        let overlaps_run =
            |away: &&Stretch| began < away.end && ended.is_none_or(|ended| ended > away.start);
        let absence = || self.absences.iter().find(overlaps_run).map(|away| away.end);
        build.map(|outdated| outdated.build).or_else(absence)
    }

    /// No reader that began at this revision or later is made stale by this record.
    pub(super) fn latest_event(&self) -> Option<Revision> {
        let builds = self.outdated.iter().map(|outdated| outdated.build);
        builds.chain(self.absences.iter().map(|away| away.end)).max()
    }
}

impl From<(Revision, Revision)> for Stretch {
    fn from((start, end): (Revision, Revision)) -> Self {
        Self { start, end }
    }
}

impl From<Stretch> for (Revision, Revision) {
    fn from(Stretch { start, end }: Stretch) -> Self {
        (start, end)
    }
}

impl From<(Revision, Revision, Revision)> for OutdatedStretch {
    fn from((start, end, build): (Revision, Revision, Revision)) -> Self {
        Self { stretch: Stretch { start, end }, build }
    }
}

impl From<OutdatedStretch> for (Revision, Revision, Revision) {
    fn from(OutdatedStretch { stretch, build }: OutdatedStretch) -> Self {
        (stretch.start, stretch.end, build)
    }
}
