//! Remembers when a partition was read while it was not materialized.
//!
//! Such a reader may have seen anything, so the input's next build must make it stale even if that
//! build reports its old data version. Readers are known by the revision at which they began.

use serde::{Deserialize, Serialize};

use super::Revision;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct BlindReads {
    /// Every reader since this revision was blind.
    open: Option<Revision>,
    /// Earlier stretches, `[from, to)`, that also await the next build.
    closed: Vec<(Revision, Revision)>,
    /// Stretches whose readers are stale, each with the build that made them so.
    spoiled: Vec<(Revision, Revision, Revision)>,
}

impl BlindReads {
    pub(super) fn is_open(&self) -> bool {
        self.open.is_some()
    }

    pub(super) fn opened(&self, at: Revision) -> Self {
        Self { open: self.open.or(Some(at)), ..self.clone() }
    }

    /// The partition has turned materialized without a build, and is read again.
    pub(super) fn closed(&self, at: Revision) -> Self {
        let closed = self.closed.iter().copied().chain(self.open.map(|from| (from, at))).collect();
        Self { open: None, closed, spoiled: self.spoiled.clone() }
    }

    pub(super) fn spoiled_at(&self, build: Revision) -> Self {
        let Self { closed, mut spoiled, .. } = self.closed(build);
        spoiled.extend(closed.into_iter().map(|(from, to)| (from, to, build)));
        Self { spoiled, ..Self::default() }
    }

    /// The next build came with keep-downstream.
    pub(super) fn forgiven(&self) -> Option<Self> {
        (!self.spoiled.is_empty())
            .then(|| Self { spoiled: self.spoiled.clone(), ..Self::default() })
    }

    pub(super) fn spoiled_by(&self, began: Revision) -> Option<Revision> {
        self.spoiled.iter().find(|(from, to, _)| (*from..*to).contains(&began)).map(|it| it.2)
    }
}
