//! The graph of assets.

use leptos::prelude::*;
use leptos_meta::Title;

use crate::web::address::Address;
use crate::web::components::{SearchForm, empty_note, progress_bar};
use crate::web::live::{Live, each, live};
use crate::web::problem::Problem;
use crate::wire::views::{Lineage, LineageNode, paths};
#[cfg(feature = "ssr")]
use crate::{host::answer, service::views, wire::views::Query};

// In pixels.
const NODE_WIDTH: usize = 220;
const NODE_HEIGHT: usize = 100;
const COLUMN_GAP: usize = 56;
const ROW_GAP: usize = 20;

#[server(prefix = "/ui/view", endpoint = "lineage")]
async fn load_lineage(query: String) -> Result<Lineage, Problem> {
    answer(|service| async move { views::lineage(&service, &Query::parse(&query)).await }).await
}

pub fn lineage() -> AnyView {
    view! { <Title text="Lineage" /> {live(Address::current().query, load_lineage, page)} }
        .into_any()
}

fn page(Live { data: graph, .. }: Live<Lineage>) -> AnyView {
    let size = move || {
        let corners: Vec<(usize, usize)> = graph.read().nodes.iter().map(corner).collect();
        let width = corners.iter().map(|(x, _)| x + NODE_WIDTH).max().unwrap_or(0);
        let height = corners.iter().map(|(_, y)| y + NODE_HEIGHT).max().unwrap_or(0);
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
                    <svg aria-hidden="true"><path d=move || arrows(&graph.read())></path></svg>
                    {each(field!(graph.nodes), |_, node| node.name.clone(), node)}
                </div>
            </div>
            {empty_note(move || graph.read().nodes.is_empty(), "No asset to show.")}
        </div>
    }
    .into_any()
}

fn node(node: Memo<LineageNode>) -> AnyView {
    let name = node.get_untracked().name;
    let style = move || {
        let (x, y) = corner(&node.read());
        format!("left:{x}px;top:{y}px;width:{NODE_WIDTH}px;height:{NODE_HEIGHT}px")
    };
    view! {
        <a href=paths::asset(&name) style=style>
            <b class="truncate text-link">{name.clone()}</b>
            {progress_bar(field!(node.counts))}
            <small class="text-muted">{field!(node.note)}</small>
        </a>
    }
    .into_any()
}

fn corner(node: &LineageNode) -> (usize, usize) {
    (node.column * (NODE_WIDTH + COLUMN_GAP), node.row * (NODE_HEIGHT + ROW_GAP))
}

fn arrows(graph: &Lineage) -> String {
    let arrow = |&(from, to): &(usize, usize)| {
        let ((x1, y1), (x2, y2)) = (corner(&graph.nodes[from]), corner(&graph.nodes[to]));
        let (x1, y1, y2) = (x1 + NODE_WIDTH, y1 + NODE_HEIGHT / 2, y2 + NODE_HEIGHT / 2);
        let (leave, arrive) = (x1 + COLUMN_GAP / 2, x2.saturating_sub(COLUMN_GAP / 2));
        format!("M{x1} {y1}C{leave} {y1} {arrive} {y2} {x2} {y2}m-7-5l7 5l-7 5")
    };
    graph.edges.iter().map(arrow).collect()
}
