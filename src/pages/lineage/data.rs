//! What the lineage page shows. Of its address it reads only the search.

use serde::{Deserialize, Serialize};

use crate::components::ToneCount;

/// The graph, with each asset already given a column and a row.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LineageData {
    /// Says so if the graph leaves assets out.
    pub note: String,
    pub nodes: Vec<AssetNode>,
    pub arrows: Vec<Arrow>,
}

/// One asset of the graph.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct AssetNode {
    pub name: String,
    /// Its statuses in words.
    pub note: String,
    pub counts: Vec<ToneCount>,
    pub column: usize,
    pub row: usize,
}

/// Leads from an asset to one that reads it. Both ends are indices into the nodes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Arrow {
    pub from: usize,
    pub to: usize,
}
