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
}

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
        Self { open_since: None, closed, outdated: self.outdated.clone() }
    }

    /// The record after a build that reported the same data version: all blind readers are stale.
    pub(super) fn after_unchanged_build(&self, build: Revision) -> Self {
        let Self { closed, mut outdated, .. } = self.closed(build);
        outdated.extend(closed.into_iter().map(|stretch| OutdatedStretch { stretch, build }));
        Self { outdated, ..Self::default() }
    }

    /// The record after a build with `--keep-downstream`, which spares the blind readers that were
    /// not stale already. It is `None` if nothing is left to remember.
    pub(super) fn after_keep_downstream(&self) -> Option<Self> {
        (!self.outdated.is_empty())
            .then(|| Self { outdated: self.outdated.clone(), ..Self::default() })
    }

    /// The build that made a reader stale, if that reader was blind and one has followed.
    pub(super) fn outdating_build(&self, reader_began: Revision) -> Option<Revision> {
        self.outdated.iter().find_map(|OutdatedStretch { stretch, build }| {
            (stretch.start..stretch.end).contains(&reader_began).then_some(*build)
        })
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
