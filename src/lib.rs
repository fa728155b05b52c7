//! The backfill console for data engineers.
