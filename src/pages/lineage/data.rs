//! What the lineage page shows. Of its address it reads only the search.

use serde::{Deserialize, Serialize};

use crate::components::{Tone, ToneCount};

// These lengths are in pixels.
pub const NODE_WIDTH: i32 = 216;
pub const NODE_HEIGHT: i32 = 76;

/// The graph, with everything already placed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LineageData {
    /// Says so if the graph leaves assets out.
    pub note: String,
    pub width: i32,
    pub height: i32,
    pub nodes: Vec<AssetNode>,
    pub arrows: Vec<Arrow>,
    /// The index of the node that the search names.
    pub searched: Option<usize>,
}

/// One asset of the graph.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct AssetNode {
    pub name: String,
    /// Its statuses in words, or the failure that holds it up.
    pub note: String,
    /// Failed if it has a failure, and blocked if a failure elsewhere holds it up.
    pub trouble: Option<Tone>,
    pub counts: Vec<ToneCount>,
    /// Its place in the list of nodes.
    pub index: usize,
    pub left: i32,
    pub top: i32,
}

/// Leads from an asset to one that reads it. Both ends are indices into the nodes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Arrow {
    pub from: usize,
    pub to: usize,
    /// As SVG writes a path.
    pub path: String,
    /// Whether a failure holds up the reader by way of this input.
    pub carries_failure: bool,
}
