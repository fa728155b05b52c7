//! The components of the lineage page. Nodes are links placed over one SVG path that has every arrow.

use leptos::prelude::*;
use leptos_meta::Title;

use super::data::{Arrow, AssetNode, LineageData};
use super::load_lineage;
use crate::address::{Query, paths};
use crate::components::{EmptyNote, ProgressBar, Search, SearchForm};
use crate::live::{Each, LiveData, field};

// These lengths are in pixels.
const NODE_WIDTH: usize = 220;
const NODE_HEIGHT: usize = 100;
const COLUMN_GAP: usize = 56;
const ROW_GAP: usize = 20;

#[component]
pub fn LineagePage() -> AnyView {
    let load = |query: &Query| load_lineage(Search::from_query(query));
    view! {
        <Title text="Lineage" />
        <LiveData load let:loaded><Content graph=loaded.data /></LiveData>
    }
    .into_any()
}

#[component]
fn Content(graph: Memo<LineageData>) -> AnyView {
    let size = move || {
        let nodes = &graph.read().nodes;
        let width = nodes.iter().map(|node| left(node) + NODE_WIDTH).max().unwrap_or(0);
        let height = nodes.iter().map(|node| top(node) + NODE_HEIGHT).max().unwrap_or(0);
        format!("width:{width}px;height:{height}px")
    };
    view! {
        <h1>"Lineage"</h1>
        <div class="card">
            <div class="toolbar">
                <SearchForm label="Around an asset" />
                <p class="text-muted">{field!(graph.note)}</p>
            </div>
            <div class="overflow-auto p-1">
                <div class="graph" style=size>
                    <svg aria-hidden="true"><path d=move || path_of_arrows(&graph.read())></path></svg>
                    <Each items=field!(graph.nodes) key=|_, node| node.name.clone() let:node>
                        <NodeLink node />
                    </Each>
                </div>
            </div>
            <EmptyNote is_empty=move || graph.read().nodes.is_empty() note="No asset to show." />
        </div>
    }
    .into_any()
}

#[component]
fn NodeLink(node: Memo<AssetNode>) -> AnyView {
    let name = node.get_untracked().name;
    let style = move || {
        let node = node.read();
        let (left, top) = (left(&node), top(&node));
        format!("left:{left}px;top:{top}px;width:{NODE_WIDTH}px;height:{NODE_HEIGHT}px")
    };
    view! {
        <a href=paths::asset(&name) style=style>
            <b class="truncate text-link">{name.clone()}</b>
            <ProgressBar counts=field!(node.counts) />
            <small class="text-muted">{field!(node.note)}</small>
        </a>
    }
    .into_any()
}

fn left(node: &AssetNode) -> usize {
    node.column * (NODE_WIDTH + COLUMN_GAP)
}

fn top(node: &AssetNode) -> usize {
    node.row * (NODE_HEIGHT + ROW_GAP)
}

/// Each arrow is a curve from the right side of one node to the left side of another, and a head.
fn path_of_arrows(graph: &LineageData) -> String {
    let path_of = |arrow: &Arrow| {
        let (from, to) = (&graph.nodes[arrow.from], &graph.nodes[arrow.to]);
        let (x1, y1) = (left(from) + NODE_WIDTH, top(from) + NODE_HEIGHT / 2);
        let (x2, y2) = (left(to), top(to) + NODE_HEIGHT / 2);
        let (leave, arrive) = (x1 + COLUMN_GAP / 2, x2.saturating_sub(COLUMN_GAP / 2));
        format!("M{x1} {y1}C{leave} {y1} {arrive} {y2} {x2} {y2}m-7-5l7 5l-7 5")
    };
    graph.arrows.iter().map(path_of).collect()
}
