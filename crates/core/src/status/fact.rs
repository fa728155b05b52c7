//! What is stored about one partition, and how each event changes it.

use std::ops::Deref;
use std::sync::Arc;

use infill_wire::{Cause, Mark};

use super::BlindReads;

/// A place in the store's order of writes. Each recorded event has its own, and 0 is "never".
pub type Revision = i64;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Fact {
    /// Its last build, or mark as materialized.
    pub built: Revision,
    /// The state of its inputs that this build saw.
    pub began: Revision,
    /// When its data last became different.
    pub changed: Revision,
    /// These three are hashes, and 0 when unknown.
    pub code_version: i64,
    pub data_version: i64,
    pub params: i64,
    pub setbacks: Rare,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Setbacks {
    /// Its latest failure, for as long as it is failed.
    pub failed: Revision,
    /// These two marks, for as long as they stand.
    pub wiped: Revision,
    pub marked_stale: Revision,
    pub interrupted: bool,
    pub blind_reads: Option<Arc<BlindReads>>,
}

static NO_SETBACKS: Setbacks =
    Setbacks { failed: 0, wiped: 0, marked_stale: 0, interrupted: false, blind_reads: None };

/// Kept out of line, since a server holds millions of facts and few of them have a setback.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Rare(Option<Box<Setbacks>>);

impl From<Setbacks> for Rare {
    fn from(setbacks: Setbacks) -> Self {
        Self((setbacks != NO_SETBACKS).then(|| Box::new(setbacks)))
    }
}

impl Deref for Rare {
    type Target = Setbacks;

    fn deref(&self) -> &Setbacks {
        self.0.as_deref().unwrap_or(&NO_SETBACKS)
    }
}

/// What the partitions of one run, or of one mark, have in common.
#[derive(Clone, Copy, Debug)]
pub struct Build {
    pub began: Revision,
    pub ended: Revision,
    pub code_version: i64,
    pub params: i64,
    pub keep_downstream: bool,
}

impl Fact {
    pub(super) fn with_setbacks(&self, change: impl FnOnce(&mut Setbacks)) -> Self {
        let mut setbacks = Setbacks::clone(&self.setbacks);
        change(&mut setbacks);
        Self { setbacks: setbacks.into(), ..*self }
    }

    fn has_data(&self) -> bool {
        self.built > 0 && self.setbacks.wiped == 0
    }

    /// Materialized or stale.
    pub(super) fn is_built(&self) -> bool {
        self.has_data() && self.setbacks.failed == 0
    }

    /// The cause of staleness that lies in the partition itself.
    pub(super) fn flaw(&self, code_version: i64) -> Option<Cause> {
        if self.setbacks.interrupted {
            Some(Cause::Interrupted)
        } else if self.setbacks.marked_stale > 0 {
            Some(Cause::Marked)
        } else {
            (self.code_version != code_version).then_some(Cause::Code)
        }
    }

    /// What happened to this input, after the reader's run began, that leaves the reader stale.
    pub(super) fn outdates(&self, reader: &Fact) -> Option<Revision> {
        // A revision that is the reader's own build means that one run or mark covered both.
        if self.changed > reader.began && self.changed != reader.built {
            Some(self.changed)
        } else if self.built > 0 && self.setbacks.failed > reader.began {
            Some(self.setbacks.failed)
        } else {
            self.setbacks
                .blind_reads
                .as_ref()?
                .spoiled_by(reader.began)
                .filter(|by| *by != reader.built)
        }
    }

    pub(super) fn built_by(&self, build: &Build, data_version: i64) -> Self {
        // Any mark made after the run began outlives its success.
        if self.setbacks.wiped > build.began {
            return self.clone();
        }
        let is_same_data = data_version != 0 && data_version == self.data_version;
        let blind_reads = self.setbacks.blind_reads.as_deref();
        let (changed, blind_reads) = if build.keep_downstream {
            (self.changed, blind_reads.and_then(BlindReads::forgiven))
        } else if is_same_data {
            (self.changed, blind_reads.map(|reads| reads.spoiled_at(build.ended)))
        } else {
            (build.ended, None)
        };
        let vouched_for = self.built > build.began;
        let marked_stale = self.setbacks.marked_stale;
        let setbacks = Setbacks {
            marked_stale: if marked_stale > build.began { marked_stale } else { 0 },
            blind_reads: blind_reads.map(Arc::new),
            ..Setbacks::default()
        };
        Self {
            built: build.ended,
            began: if vouched_for { self.began } else { build.began },
            changed,
            code_version: if vouched_for { self.code_version } else { build.code_version },
            data_version,
            params: build.params,
            setbacks: setbacks.into(),
        }
    }

    pub(super) fn marked(&self, mark: Mark, build: &Build, data_version: i64) -> Self {
        let wiped = || Self {
            data_version: 0,
            ..self.with_setbacks(|it| (it.wiped, it.failed) = (build.ended, 0))
        };
        match mark {
            Mark::Materialized => self.built_by(build, data_version),
            Mark::Stale => self.with_setbacks(|it| it.marked_stale = build.ended),
            Mark::Missing if self.has_data() && !build.keep_downstream => {
                Self { changed: build.ended, ..wiped().with_setbacks(|it| it.blind_reads = None) }
            }
            Mark::Missing => wiped(),
        }
    }
}
