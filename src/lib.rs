//! The backfill console for data engineers.
//!
//! infill is a program, not a library: its interface is `infill.toml`, the command line, the REST API
//! and the dashboard. This crate holds the dashboard, a Leptos app whose pages render on the server and
//! hydrate in the browser, and joins it to the crates in `crates/`. `docs/architecture.md` is the map.

// A server function's future holds those of the service and the store. An optimised build needs more
// than the default depth to lay it out.
#![recursion_limit = "256"]

#[cfg(any(feature = "ssr", feature = "hydrate"))]
pub mod address;
#[cfg(any(feature = "ssr", feature = "hydrate"))]
mod app;
#[cfg(any(feature = "ssr", feature = "hydrate"))]
pub mod components;
#[cfg(feature = "ssr")]
mod host;
#[cfg(any(feature = "ssr", feature = "hydrate"))]
mod live;
#[cfg(any(feature = "ssr", feature = "hydrate"))]
mod pages;

/// Runs the command line, with the dashboard if this build has one.
#[cfg(feature = "engine")]
#[doc(hidden)]
pub fn main() -> std::process::ExitCode {
    #[cfg(feature = "ssr")]
    return infill_cli::main(Some(host::serve));
    #[cfg(not(feature = "ssr"))]
    infill_cli::main(None)
}
