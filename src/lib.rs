//! The backfill console for data engineers.

mod wire;
