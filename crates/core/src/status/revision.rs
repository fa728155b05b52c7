//! The order of everything that the store records.

use std::num::NonZeroU64;

use serde::{Deserialize, Serialize};

/// A place in the store's order of writes. Each recorded event has its own, and a later event has a
/// greater one. Where an event may never have happened it is an `Option`, whose `None` sorts first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(from = "i64", into = "i64")]
pub struct Revision {
    /// Never zero, so that an `Option<Revision>` takes no more room. A server holds millions of them.
    number_plus_one: NonZeroU64,
}

impl Revision {
    /// The revision of a store in which nothing has happened yet. Its number is 0.
    pub const EMPTY_STORE: Self = Self { number_plus_one: NonZeroU64::MIN };

    pub fn next(self) -> Self {
        Self { number_plus_one: self.number_plus_one.saturating_add(1) }
    }

    /// The number that the store keeps.
    pub fn number(self) -> i64 {
        (self.number_plus_one.get() - 1) as i64
    }
}

impl Default for Revision {
    fn default() -> Self {
        Self::EMPTY_STORE
    }
}

impl From<i64> for Revision {
    fn from(number: i64) -> Self {
        Self { number_plus_one: NonZeroU64::MIN.saturating_add(number.max(0) as u64) }
    }
}

impl From<Revision> for i64 {
    fn from(revision: Revision) -> Self {
        revision.number()
    }
}

impl std::fmt::Debug for Revision {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Revision({})", self.number())
    }
}
