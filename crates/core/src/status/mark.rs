//! How a fact changes without a run: by a person's mark or acceptance, or by what a scan has found.

use std::sync::Arc;

use infill_wire::{Mark, Metadata};

use super::fact::Product;
use super::{Build, DataHash, Fact};

/// What a person, an outside job or a scan says of some partitions.
#[derive(Clone, Debug)]
pub struct Marking {
    pub kind: MarkKind,
    /// Whether the mark counts as no change, so that dependants keep their statuses.
    pub keep_downstream: bool,
    pub data_version: Option<String>,
    pub metadata: Metadata,
    /// Why it was made, if someone said.
    pub reason: Option<String>,
}

/// All but the first leave a partition's build as it was, and so clear no more than they say.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum MarkKind {
    Status(Mark),
    /// What is there is what today's definition would build.
    Accepted,
    /// A scan no longer finds it.
    Vanished,
    /// A scan finds it again, with the fingerprint that it had.
    Returned,
    /// A scan finds other data there, which is a change to its dependants.
    Changed,
    /// Its run left nothing, and other partitions have now shown the scanned path to be right.
    FoundEmpty,
    /// Its run seemed to leave nothing, but a scan now finds its data.
    FoundData,
    /// A staged backfill was published or undone. This is only for the history, since that changes the facts itself.
    Switched(infill_wire::Switch),
}

impl MarkKind {
    /// The words that a partition's history has for it, or `None` if it only completes the result of
    /// a run. They are stored.
    pub fn in_history(self) -> Option<&'static str> {
        match self {
            Self::Status(mark) => Some(mark.as_str()),
            Self::Accepted => Some("accepted"),
            Self::Vanished => Some(Mark::Missing.as_str()),
            Self::Returned => Some("found again"),
            Self::Changed => Some("changed"),
            Self::Switched(infill_wire::Switch::Publishing) => Some("published"),
            Self::Switched(infill_wire::Switch::Undoing) => Some("put back"),
            Self::FoundEmpty | Self::FoundData => None,
        }
    }

    /// Whether it stands for a build, which reads its inputs like any other.
    pub fn is_build(self) -> bool {
        matches!(self, Self::Status(Mark::Materialized | Mark::Empty))
    }

    /// Whether it makes facts point to today's definition, which must then be stored.
    pub fn needs_definition(self) -> bool {
        self.is_build() || self == Self::Accepted
    }
}

impl Marking {
    /// A marking with nothing to add to its kind.
    pub fn of(kind: MarkKind) -> Self {
        Self {
            kind,
            keep_downstream: false,
            data_version: None,
            metadata: Metadata::new(),
            reason: None,
        }
    }

    pub fn plain(mark: Mark, keep_downstream: bool) -> Self {
        Self { keep_downstream, ..Self::of(MarkKind::Status(mark)) }
    }
}

impl Fact {
    /// The fact after a mark, whose revision and options are in `build`. `product` is what a mark as
    /// materialized says is there.
    pub(super) fn marked(&self, kind: MarkKind, build: &Build, product: Product) -> Self {
        let now = build.ended;
        match kind {
            MarkKind::Status(Mark::Materialized) => self.built_by(build, product),
            MarkKind::Status(Mark::Empty) => {
                self.built_by(build, Product { data_version: Some(DataHash::EMPTY), ..product })
            }
            MarkKind::Status(Mark::Stale) => {
                self.with_setbacks(|setbacks| setbacks.marked_stale = Some(now))
            }
            MarkKind::Status(Mark::Missing) => self.without_hope_of_return().wiped(build),
            MarkKind::Accepted => Self {
                definition: Some(build.definition),
                // A run in flight will overwrite what is accepted here, so its notes stay.
                ..self.with_setbacks(|setbacks| {
                    setbacks.doubts.lost_inputs.retain(|note| note.outlives_run > self.began);
                })
            },
            MarkKind::Vanished => self.with_setbacks(|setbacks| {
                setbacks.wiped = Some(now);
                setbacks.doubts.has_vanished = true;
            }),
            MarkKind::Returned => self.with_setbacks(|setbacks| {
                let earlier = setbacks.blind_reads.as_deref().cloned().unwrap_or_default();
                let vanished = setbacks.wiped.take().unwrap_or(now);
                setbacks.blind_reads = Some(Arc::new(earlier.with_absence(vanished, now)));
                setbacks.doubts.has_vanished = false;
            }),
            MarkKind::Changed => Self {
                changed: Some(now),
                data_version: None,
                ..self.with_setbacks(|setbacks| {
                    (setbacks.wiped, setbacks.blind_reads) = (None, None);
                    (setbacks.doubts.has_vanished, setbacks.doubts.left_nothing) = (false, false);
                })
            },
            MarkKind::FoundEmpty => Self {
                data_version: Some(DataHash::EMPTY),
                ..self.with_setbacks(|setbacks| setbacks.doubts.left_nothing = false)
            },
            MarkKind::Switched(_) => self.clone(),
            MarkKind::FoundData => {
                self.with_setbacks(|setbacks| setbacks.doubts.left_nothing = false)
            }
        }
    }

    fn wiped(&self, mark: &Build) -> Self {
        // Losing its data is a change, which outdates every reader, blind or not.
        let is_change = self.has_data() && !mark.keep_downstream;
        let fact = self.with_setbacks(|setbacks| {
            setbacks.wiped = Some(mark.ended);
            setbacks.failed = None;
            setbacks.blind_reads.take_if(|_| is_change);
        });
        let changed = if is_change { Some(mark.ended) } else { self.changed };
        Self { changed, data_version: None, ..fact }
    }
}
