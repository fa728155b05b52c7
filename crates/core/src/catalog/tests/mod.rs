//! Tests of the graph of assets.

mod mappings;
