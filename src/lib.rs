//! The backfill console for data engineers.
//!
//! infill is a program, not a library: its interface is `infill.toml`, the command line, the
//! REST API and the dashboard. `docs/architecture.md` is the map of these modules.

// The partial builds leave out the callers of what they share with the whole one.
#![cfg_attr(not(feature = "ssr"), allow(dead_code))]
#![cfg_attr(all(feature = "ssr", not(test)), warn(unused_crate_dependencies))]

#[cfg(any(feature = "ssr", feature = "hydrate"))]
pub mod address;
#[cfg(feature = "ssr")]
mod api;
#[cfg(any(feature = "ssr", feature = "hydrate"))]
mod app;
#[cfg(feature = "engine")]
mod catalog;
#[cfg(feature = "engine")]
mod cli;
#[cfg(any(feature = "ssr", feature = "hydrate"))]
pub mod components;
#[cfg(feature = "engine")]
mod engine;
#[cfg(feature = "engine")]
mod executor;
#[cfg(all(feature = "engine", any(test, fuzzing)))]
pub mod fuzz;
#[cfg(feature = "ssr")]
mod host;
#[cfg(any(feature = "ssr", feature = "hydrate"))]
pub mod live;
#[cfg(feature = "engine")]
mod net;
#[cfg(any(feature = "ssr", feature = "hydrate"))]
mod pages;
#[cfg(feature = "engine")]
mod partition;
#[cfg(feature = "engine")]
mod plan;
#[cfg(feature = "engine")]
mod schedule;
#[cfg(feature = "engine")]
mod secrets;
#[cfg(feature = "ssr")]
mod server;
#[cfg(feature = "engine")]
mod service;
#[cfg(feature = "engine")]
mod status;
#[cfg(feature = "engine")]
mod store;
#[cfg(feature = "engine")]
mod text;
mod wire;

#[cfg(feature = "engine")]
#[doc(hidden)]
pub use cli::main;
#[cfg(feature = "ssr")]
#[doc(hidden)]
pub use host::serve;
