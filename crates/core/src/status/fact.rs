//! What is stored about one partition, and how a build or a mark changes it.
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
//! An event that never happened is `None`, which compares as earlier than every revision.

use std::sync::Arc;

use infill_wire::{Cause, Mark};

use super::BlindReads;
use crate::status::{CodeHash, DataHash, ParamsHash, Revision};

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
    /// The code that built it.
    pub code_version: Option<CodeHash>,
    /// The data version that its build reported. Absent if that reported none, or after a wipe.
    pub data_version: Option<DataHash>,
    /// The parameters that it was built with. Absent after a mark, which says nothing of them.
    pub params: Option<ParamsHash>,
    /// Read this through [`Fact::setbacks`].
    pub setbacks: OutOfLineSetbacks,
}

/// The rare parts of a fact: what has gone wrong with a partition, or been said against it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Setbacks {
    /// When its latest attempt failed. A build, or a mark as materialized or missing, clears this.
    pub failed: Option<Revision>,
    /// When it was marked missing, for as long as that mark stands.
    pub wiped: Option<Revision>,
    /// When it was marked stale, for as long as that mark stands.
    pub marked_stale: Option<Revision>,
    /// Whether a run was cancelled or lost since its last build, leaving its data in doubt.
    pub interrupted: bool,
    /// When it was read while it was not materialized.
    pub blind_reads: Option<Arc<BlindReads>>,
}

static NO_SETBACKS: Setbacks = Setbacks {
    failed: None,
    wiped: None,
    marked_stale: None,
    interrupted: false,
    blind_reads: None,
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
    pub code_version: CodeHash,
    pub params: Option<ParamsHash>,
    /// Whether it counts as no change, so that its dependants keep their statuses.
    pub keep_downstream: bool,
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
    fn has_data(&self) -> bool {
        self.built.is_some() && self.setbacks().wiped.is_none()
    }

    /// Whether it is materialized or stale.
    pub(super) fn is_built(&self) -> bool {
        self.has_data() && self.setbacks().failed.is_none()
    }

    /// The cause of staleness that lies in the partition itself, if there is one. `code_version` is
    /// the asset's current code.
    pub(super) fn own_cause_of_staleness(&self, code_version: CodeHash) -> Option<Cause> {
        if self.setbacks().interrupted {
            Some(Cause::Interrupted)
        } else if self.setbacks().marked_stale.is_some() {
            Some(Cause::Marked)
        } else {
            (self.code_version != Some(code_version)).then_some(Cause::Code)
        }
    }

    /// If this input makes `reader` stale, returns the revision of the event that does so.
    ///
    /// That is a change after the reader began, a failure since then that still stands, or the
    /// first build after the reader read it blind. The failure of an input that was never built is
    /// no cause, since it had no data to spoil.
    pub(super) fn outdates(&self, reader: &Fact) -> Option<Revision> {
        // An event at the revision of the reader's own build comes from a run or mark that covered
        // both partitions, and so does not count.
        if self.changed > reader.began && self.changed != reader.built {
            self.changed
        } else if self.built.is_some() && self.setbacks().failed > reader.began {
            self.setbacks().failed
        } else {
            let blind_reads = self.setbacks().blind_reads.as_ref()?;
            blind_reads.outdating_build(reader.began?).filter(|build| Some(*build) != reader.built)
        }
    }

    /// The fact after a successful run, or after a mark as materialized.
    pub(super) fn built_by(&self, build: &Build, data_version: Option<DataHash>) -> Self {
        // A mark made while the run was in flight outlives its success. A mark as missing is kept here, and
        // the other two kinds below.
        if self.setbacks().wiped > Some(build.began) {
            return self.clone();
        }
        let is_same_data = data_version.is_some() && data_version == self.data_version;
        let blind_reads = self.setbacks().blind_reads.as_deref();
        let (changed, blind_reads) = if build.keep_downstream {
            (self.changed, blind_reads.and_then(BlindReads::after_keep_downstream))
        } else if is_same_data {
            (self.changed, blind_reads.map(|reads| reads.after_unchanged_build(build.ended)))
        } else {
            // A change outdates every earlier reader, so it no longer matters which were blind.
            (Some(build.ended), None)
        };
        // If it was marked materialized during the run, that mark vouched for later inputs and code
        // than the run saw.
        let was_marked_built = self.built > Some(build.began);
        let marked_stale = self.setbacks().marked_stale;
        let setbacks = Setbacks {
            marked_stale: if marked_stale > Some(build.began) { marked_stale } else { None },
            blind_reads: blind_reads.map(Arc::new),
            ..Setbacks::default()
        };
        Self {
            built: Some(build.ended),
            began: if was_marked_built { self.began } else { Some(build.began) },
            changed,
            code_version: if was_marked_built {
                self.code_version
            } else {
                Some(build.code_version)
            },
            data_version,
            params: build.params,
            setbacks: setbacks.into(),
        }
    }

    /// The fact after a mark, whose revision and options are in `build`.
    pub(super) fn marked(&self, mark: Mark, build: &Build, data_version: Option<DataHash>) -> Self {
        let wiped = || Self {
            data_version: None,
            ..self.with_setbacks(|setbacks| {
                setbacks.wiped = Some(build.ended);
                setbacks.failed = None;
            })
        };
        match mark {
            Mark::Materialized => self.built_by(build, data_version),
            Mark::Stale => self.with_setbacks(|setbacks| setbacks.marked_stale = Some(build.ended)),
            // Losing its data is a change, which outdates every reader, blind or not.
            Mark::Missing if self.has_data() && !build.keep_downstream => Self {
                changed: Some(build.ended),
                ..wiped().with_setbacks(|setbacks| setbacks.blind_reads = None)
            },
            Mark::Missing => wiped(),
        }
    }
}
