//! What is stored about one partition, and how a build changes it.
//!
//! # How revisions decide staleness
//!
//! Every event gets its own [`Revision`] from the store, so "before" and "after" never depend on a
//! clock. A fact keeps three of them:
//!
//! - `began` is when the run that built the partition was claimed. That run can be trusted to have
//!   seen its inputs as they were then, and no later.
//! - `built` is when that run's success was recorded.
//! - `changed` is when the partition's data last became different. It stays behind `built` if a
//!   rebuild reports the same data version, or is launched with `--keep-downstream`.
//!
//! An input outdates a reader if the input's `changed` is later than the reader's `began`.
//! Comparing with the reader's `built` would miss an input that changed while the reader was
//! running. Comparing the input's `built` would make readers stale after a rebuild that changed
//! nothing.
//!
//! There is one exception. If the input's `changed` equals the reader's `built`, then one run or
//! one mark covered both, and neither is a change to the other.
//!
//! An outside run may be heard of long after it ended; `occurrence` explains how that is allowed for.
//!
//! An event that never happened is `None`, which compares as earlier than every revision.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{BlindReads, DataHash, DefinitionId, LostInput, Occurrence, ParamsHash, Revision};
use crate::time::UnixSeconds;

/// All that a partition's status depends on, apart from its inputs and the current code. The
/// default is the fact of a partition to which nothing has happened.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Fact {
    /// When it was last built, or marked as materialized.
    pub built: Option<Revision>,
    /// When the run of that build began, and so which state of its inputs the build saw.
    pub began: Option<Revision>,
    /// When its data last became different.
    pub changed: Option<Revision>,
    /// The definition of its asset that it was built under, or accepted under.
    pub definition: Option<DefinitionId>,
    /// The data version that its build reported, or [`DataHash::EMPTY`]. Absent if that reported
    /// none, or after a mark as missing.
    pub data_version: Option<DataHash>,
    /// The parameters that it was built with. Absent after a mark, which says nothing of them.
    pub params: Option<ParamsHash>,
    /// Read this through [`Fact::setbacks`].
    pub setbacks: OutOfLineSetbacks,
}

/// The rare parts of a fact: what has gone wrong with a partition, or been said against it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Setbacks {
    /// When its latest attempt failed. A build, or a mark as materialized or missing, clears this.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failed: Option<Revision>,
    /// When it was marked missing or a scan found it gone, for as long as that stands.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wiped: Option<Revision>,
    /// When it was marked stale, for as long as that mark stands.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub marked_stale: Option<Revision>,
    /// When a run was cancelled, was lost or overlapped another, for as long as that leaves its data in doubt.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub interrupted: Option<Revision>,
    /// When it was read while it was not materialized.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub blind_reads: Option<Arc<BlindReads>>,
    #[serde(flatten)]
    pub doubts: Doubts,
}

/// The rarest setbacks, which are stored together as JSON.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Doubts {
    /// Its build began before its window had closed.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_partial: bool,
    /// It is wiped only because a scan found it gone. The rest of the fact is as it was before, in
    /// case the same data comes back.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub has_vanished: bool,
    /// Its run left nothing at the scanned path, and no other partition had shown that path to be
    /// right.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub left_nothing: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub lost_inputs: Vec<LostInput>,
    /// Those of its last build, change, failure and interruption that were the work of outside runs.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub outside_writes: Vec<Occurrence>,
}

static NO_SETBACKS: Setbacks = Setbacks {
    failed: None,
    wiped: None,
    marked_stale: None,
    interrupted: None,
    blind_reads: None,
    doubts: Doubts {
        is_partial: false,
        has_vanished: false,
        left_nothing: false,
        lost_inputs: Vec::new(),
        outside_writes: Vec::new(),
    },
};

/// [`Setbacks`] behind a pointer that is null when there are none. A server holds millions of
/// facts, and few of them have a setback.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct OutOfLineSetbacks(Option<Box<Setbacks>>);

impl From<Setbacks> for OutOfLineSetbacks {
    fn from(setbacks: Setbacks) -> Self {
        Self((setbacks != NO_SETBACKS).then(|| Box::new(setbacks)))
    }
}

/// What the partitions of one run, or of one mark, have in common.
#[derive(Clone, Copy, Debug)]
pub struct Build {
    /// When the run was claimed. A mark begins and ends at one revision.
    pub began: Revision,
    /// When its result was recorded.
    pub ended: Revision,
    /// The time at which it began, which tells whether a window was still open. It is absent for a
    /// source, which nothing could rebuild once the window has closed.
    pub began_at: Option<UnixSeconds>,
    pub definition: DefinitionId,
    pub params: Option<ParamsHash>,
    /// Whether it counts as no change, so that its dependants keep their statuses.
    pub keep_downstream: bool,
}

/// What a successful build left in one partition.
#[derive(Clone, Copy, Debug)]
pub(super) struct Product {
    pub data_version: Option<DataHash>,
    pub is_partial: bool,
    pub left_nothing: bool,
}

impl Fact {
    pub fn setbacks(&self) -> &Setbacks {
        self.setbacks.0.as_deref().unwrap_or(&NO_SETBACKS)
    }

    /// A copy of this fact with `change` applied to its setbacks.
    pub(super) fn with_setbacks(&self, change: impl FnOnce(&mut Setbacks)) -> Self {
        let mut setbacks = self.setbacks().clone();
        change(&mut setbacks);
        Self { setbacks: setbacks.into(), ..*self }
    }

    /// Whether it has been built and not wiped since. A failed partition may still have data.
    pub(super) fn has_data(&self) -> bool {
        self.built.is_some() && self.setbacks().wiped.is_none()
    }

    /// Whether it is materialized or stale.
    pub(super) fn is_built(&self) -> bool {
        self.has_data() && self.setbacks().failed.is_none()
    }

    /// Whether its last build rightly left it with no data.
    pub fn is_empty(&self) -> bool {
        self.data_version == Some(DataHash::EMPTY)
    }

    /// Whether no run or mark has ever put anything there, not even half of it.
    fn is_untouched(&self) -> bool {
        self.built.is_none()
            && self.setbacks().failed.is_none()
            && self.setbacks().interrupted.is_none()
    }

    /// When a scan found it gone, if it has not come back or been rebuilt since.
    pub(super) fn vanished(&self) -> Option<Revision> {
        self.setbacks().wiped.filter(|_| self.setbacks().doubts.has_vanished)
    }

    /// The fact once it is clear that what had vanished is not coming back. Its loss is then a change
    /// like any other.
    pub(super) fn without_hope_of_return(&self) -> Self {
        let Some(vanished) = self.vanished() else { return self.clone() };
        let fact = self.with_setbacks(|setbacks| {
            setbacks.doubts.has_vanished = false;
            setbacks.blind_reads = None;
        });
        Self { changed: Some(vanished), data_version: None, ..fact }
    }

    /// No event in this fact can outdate a reader that began at this revision or later.
    pub(super) fn latest_outdating_event(&self) -> Option<Revision> {
        let blind_reads = self.setbacks().blind_reads.as_ref();
        self.changed
            .max(self.setbacks().failed)
            .max(self.vanished())
            .max(blind_reads.and_then(|reads| reads.latest_event()))
    }

    /// Whether no build, mark, failure or edit has been noted here since a run `began`.
    pub fn is_quiet_since(&self, began: Revision) -> bool {
        let Setbacks { failed, wiped, marked_stale, doubts, .. } = self.setbacks();
        let events = [self.built, self.changed, *failed, *wiped, *marked_stale];
        events.iter().all(|event| *event <= Some(began))
            && doubts.lost_inputs.iter().all(|note| note.outlives_run != Some(began))
    }

    /// If this input makes `reader` stale, returns the revision of the event that does so.
    ///
    /// That is a change after the reader began, a failure or a vanishing since then that still
    /// stands, or the first build or return after the reader read it blind. The failure of an input
    /// that was never built is no cause, since it had no data to spoil.
    pub(super) fn outdates(&self, reader: &Fact) -> Option<Revision> {
        // An event at the revision of the reader's own build comes from a run or mark that covered
        // both partitions, and so does not count.
        if self.changed != reader.built && self.is_after_beginning_of(self.changed, reader) {
            self.changed
        } else if self.built.is_some() && self.is_after_beginning_of(self.setbacks().failed, reader)
        {
            self.setbacks().failed
        } else if self.vanished() > reader.began {
            self.vanished()
        } else {
            self.setbacks()
                .blind_reads
                .as_ref()?
                .outdating_event(reader.began.unwrap_or_default(), reader.built)
        }
    }

    /// The fact after a successful run, or after a mark as materialized or empty.
    pub(super) fn built_by(&self, build: &Build, product: Product) -> Self {
        // A mark made while the run was in flight outlives its success. A mark as missing is kept
        // here, and the other kinds below.
        if self.setbacks().wiped > Some(build.began) {
            return self.clone();
        }
        if self.vanished().is_some() {
            return self.without_hope_of_return().built_by(build, product);
        }
        let run = Occurrence::seen(build.began, build.ended);
        let has_overlapped = self.outside_writes().iter().any(|write| !write.ends_before(&run));
        let data_version = product.data_version.filter(|_| !has_overlapped);
        let (changed, blind_reads) = self.change_by(build, data_version);
        let marked_stale = self.setbacks().marked_stale;
        let mut setbacks = Setbacks {
            marked_stale: if marked_stale > Some(build.began) { marked_stale } else { None },
            interrupted: has_overlapped.then_some(build.ended),
            blind_reads: blind_reads.map(Arc::new),
            ..Setbacks::default()
        };
        let outlives_build = |note: &&LostInput| note.outlives_run == Some(build.began);
        let notes = self.setbacks().doubts.lost_inputs.iter().filter(outlives_build);
        setbacks.doubts = Doubts {
            is_partial: product.is_partial,
            has_vanished: false,
            left_nothing: product.left_nothing,
            lost_inputs: notes.cloned().collect(),
            outside_writes: self
                .outside_writes()
                .iter()
                .filter(|write| Some(write.revision) == changed)
                .copied()
                .collect(),
        };
        // If it was marked materialized during the run, that mark vouched for later inputs and code
        // than the run saw.
        let was_marked_built = self.built > Some(build.began) && self.began == self.built;
        Self {
            built: Some(build.ended),
            began: if was_marked_built { self.began } else { Some(build.began) },
            changed,
            definition: if was_marked_built { self.definition } else { Some(build.definition) },
            data_version,
            params: build.params,
            setbacks: setbacks.into(),
        }
    }

    /// When the data last changed after `build`, and which blind reads still matter.
    fn change_by(
        &self,
        build: &Build,
        data_version: Option<DataHash>,
    ) -> (Option<Revision>, Option<BlindReads>) {
        let is_same_data = (data_version.is_some() && data_version == self.data_version)
            || (data_version == Some(DataHash::EMPTY) && self.is_untouched());
        let blind_reads = self.setbacks().blind_reads.as_deref();
        if build.keep_downstream {
            (self.changed, blind_reads.and_then(BlindReads::after_keep_downstream))
        } else if is_same_data {
            (self.changed, blind_reads.map(|reads| reads.after_unchanged_build(build.ended)))
        } else {
            // A change outdates every earlier reader, so it no longer matters which were blind.
            (Some(build.ended), None)
        }
    }
}
