//! What is stored about one partition, and how each event changes it.

use std::sync::Arc;

use infill_wire::{Cause, Mark};

use super::BlindReads;
use crate::status::{CodeHash, DataHash, ParamsHash, Revision};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Fact {
    /// Its last build, or mark as materialized.
    pub built: Option<Revision>,
    /// The state of its inputs that this build saw.
    pub began: Option<Revision>,
    /// When its data last became different.
    pub changed: Option<Revision>,
    pub code_version: Option<CodeHash>,
    /// Absent if the build reported none.
    pub data_version: Option<DataHash>,
    /// Absent after a mark, which says nothing of parameters.
    pub params: Option<ParamsHash>,
    pub setbacks: OutOfLineSetbacks,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Setbacks {
    /// Its latest failure, for as long as it is failed.
    pub failed: Option<Revision>,
    /// These two marks, for as long as they stand.
    pub wiped: Option<Revision>,
    pub marked_stale: Option<Revision>,
    pub interrupted: bool,
    pub blind_reads: Option<Arc<BlindReads>>,
}

static NO_SETBACKS: Setbacks = Setbacks {
    failed: None,
    wiped: None,
    marked_stale: None,
    interrupted: false,
    blind_reads: None,
};

/// Kept out of line, since a server holds millions of facts and few of them have a setback.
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
    pub began: Revision,
    pub ended: Revision,
    pub code_version: CodeHash,
    pub params: Option<ParamsHash>,
    pub keep_downstream: bool,
}

impl Fact {
    pub fn setbacks(&self) -> &Setbacks {
        self.setbacks.0.as_deref().unwrap_or(&NO_SETBACKS)
    }

    pub(super) fn with_setbacks(&self, change: impl FnOnce(&mut Setbacks)) -> Self {
        let mut setbacks = self.setbacks().clone();
        change(&mut setbacks);
        Self { setbacks: setbacks.into(), ..*self }
    }

    fn has_data(&self) -> bool {
        self.built.is_some() && self.setbacks().wiped.is_none()
    }

    /// Materialized or stale.
    pub(super) fn is_built(&self) -> bool {
        self.has_data() && self.setbacks().failed.is_none()
    }

    /// The cause of staleness that lies in the partition itself.
    pub(super) fn flaw(&self, code_version: CodeHash) -> Option<Cause> {
        if self.setbacks().interrupted {
            Some(Cause::Interrupted)
        } else if self.setbacks().marked_stale.is_some() {
            Some(Cause::Marked)
        } else {
            (self.code_version != Some(code_version)).then_some(Cause::Code)
        }
    }

    /// What happened to this input, after the reader's run began, that leaves the reader stale.
    pub(super) fn outdates(&self, reader: &Fact) -> Option<Revision> {
        // A revision that is the reader's own build means that one run or mark covered both.
        if self.changed > reader.began && self.changed != reader.built {
            self.changed
        } else if self.built.is_some() && self.setbacks().failed > reader.began {
            self.setbacks().failed
        } else {
            self.setbacks()
                .blind_reads
                .as_ref()?
                .spoiled_by(reader.began?)
                .filter(|by| Some(*by) != reader.built)
        }
    }

    pub(super) fn built_by(&self, build: &Build, data_version: Option<DataHash>) -> Self {
        // Any mark made after the run began outlives its success.
        if self.setbacks().wiped > Some(build.began) {
            return self.clone();
        }
        let is_same_data = data_version.is_some() && data_version == self.data_version;
        let blind_reads = self.setbacks().blind_reads.as_deref();
        let (changed, blind_reads) = if build.keep_downstream {
            (self.changed, blind_reads.and_then(BlindReads::forgiven))
        } else if is_same_data {
            (self.changed, blind_reads.map(|reads| reads.spoiled_at(build.ended)))
        } else {
            (Some(build.ended), None)
        };
        let vouched_for = self.built > Some(build.began);
        let marked_stale = self.setbacks().marked_stale;
        let setbacks = Setbacks {
            marked_stale: if marked_stale > Some(build.began) { marked_stale } else { None },
            blind_reads: blind_reads.map(Arc::new),
            ..Setbacks::default()
        };
        Self {
            built: Some(build.ended),
            began: if vouched_for { self.began } else { Some(build.began) },
            changed,
            code_version: if vouched_for { self.code_version } else { Some(build.code_version) },
            data_version,
            params: build.params,
            setbacks: setbacks.into(),
        }
    }

    pub(super) fn marked(&self, mark: Mark, build: &Build, data_version: Option<DataHash>) -> Self {
        let wiped = || Self {
            data_version: None,
            ..self.with_setbacks(|it| (it.wiped, it.failed) = (Some(build.ended), None))
        };
        match mark {
            Mark::Materialized => self.built_by(build, data_version),
            Mark::Stale => self.with_setbacks(|it| it.marked_stale = Some(build.ended)),
            Mark::Missing if self.has_data() && !build.keep_downstream => Self {
                changed: Some(build.ended),
                ..wiped().with_setbacks(|it| it.blind_reads = None)
            },
            Mark::Missing => wiped(),
        }
    }
}
