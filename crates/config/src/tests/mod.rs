//! The tests that read whole configurations, and the helpers that the crate's tests share.

mod config;
mod partition_cases;

use std::path::Path;
use std::sync::Arc;

use infill_core::catalog::{Catalog, Graph, KeyLists};
use infill_core::time::UnixSeconds;
use infill_wire::Result;
use proptest::test_runner::{Config as ProptestConfig, RngSeed};

use crate::Config;

/// Reads an RFC 3339 timestamp.
fn instant(text: &str) -> UnixSeconds {
    UnixSeconds(text.parse::<jiff::Timestamp>().unwrap().as_second())
}

/// The asset graph that `toml` describes, with the partitions that exist at `now`.
fn parse_graph(toml: &str, now: UnixSeconds) -> Result<Graph> {
    let project = Config::parse(toml, now)?.project;
    Ok(Graph::new(Arc::new(Catalog::new(project, &KeyLists::new())), now))
}

/// Reads a file by its path from the root of the repository.
fn repository_file(path: &str) -> String {
    std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)).unwrap()
}

/// Settings for a property test that tries the same cases on every run, and writes no file.
pub(crate) fn seeded_cases(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(0),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}
