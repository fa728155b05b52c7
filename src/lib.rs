//! The backfill console for data engineers.
//!
//! infill is a program, not a library: its interface is `infill.toml`, the command line, the
//! REST API and the dashboard. `docs/architecture.md` is the map of its crates.

#[cfg(feature = "engine")]
#[doc(hidden)]
pub use infill_cli::main;
