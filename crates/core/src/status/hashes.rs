//! The hashes that facts keep in place of texts, so that every fact is small and of one size.

use std::collections::BTreeMap;
use std::num::NonZeroI64;

use crate::text::StableHasher;

/// The hash of the data version that a build reported. The same hash twice means the same data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DataHash(pub NonZeroI64);

/// The hash of the parameters that a partition was built with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ParamsHash(pub NonZeroI64);

/// What a scan saw of a partition's data. It differs between two scans only if the data does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ScanFingerprint(pub i64);

impl DataHash {
    /// Stands for no data at all. Every real hash is odd, so none can be mistaken for it.
    pub const EMPTY: Self = Self(NonZeroI64::new(2).expect("2 is not 0"));

    pub fn of(data_version: &str) -> Self {
        Self(StableHasher::number_of(data_version))
    }
}

impl ParamsHash {
    pub fn of(params: &BTreeMap<String, String>) -> Self {
        let mut hasher = StableHasher::default();
        for (name, value) in params {
            hasher.add(name).add(value);
        }
        Self(hasher.finish_number())
    }
}

impl ScanFingerprint {
    /// Takes in one of a partition's rows. It keeps a sum, so the rows may come in any order.
    pub fn add_row(&mut self, row: &str) {
        self.0 = self.0.wrapping_add(StableHasher::number_of(row).get());
    }
}
