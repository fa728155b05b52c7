//! The components of the lineage page. Nodes are links placed over a picture of the arrows.

use leptos::html::Div;
use leptos::prelude::*;
use leptos_meta::Title;

use super::data::{Arrow, AssetNode, LineageData, NODE_HEIGHT, NODE_WIDTH};
use super::load_lineage;
use crate::address::{Query, paths};
use crate::components::{EmptyNote, ProgressBar, Search, SearchForm, Swatch, Tone};
use crate::live::{Each, LiveData, field};

/// How a node stands to the asset in hand.
#[derive(Clone, Copy, PartialEq)]
enum Relation {
    Unrelated,
    Upstream,
    Itself,
    Downstream,
}

#[component]
pub fn LineagePage() -> AnyView {
    let load = |query: &Query| load_lineage(Search::from_query(query));
    view! {
        <Title text="Lineage" />
        <LiveData load let:loaded><Content graph=loaded.data /></LiveData>
    }
    .into_any()
}

/// The asset in hand is the one under the pointer or the keyboard's focus, or else the one searched for.
#[component]
fn Content(graph: Memo<LineageData>) -> AnyView {
    let pointed = RwSignal::new(None::<usize>);
    let relations = Memo::new(move |_| {
        let graph = graph.read();
        pointed.get().or(graph.searched).map(|node| relations_to(&graph, node)).unwrap_or_default()
    });
    let arrows = move |is_drawn: fn(&Arrow, &[Relation]) -> bool| {
        move || -> String {
            let (graph, relations) = (graph.read(), relations.read());
            graph
                .arrows
                .iter()
                .filter(|arrow| is_drawn(arrow, &relations))
                .map(|arrow| arrow.path.as_str())
                .collect()
        }
    };
    let frame = NodeRef::<Div>::new();
    centre_on_searched(graph, frame);
    view! {
        <div class="page-title">
            <h1>"Lineage"</h1>
            <p class="grow text-muted">{field!(graph.note)}</p>
            <SearchForm label="Around an asset" />
        </div>
        <div class="card graph-frame" node_ref=frame>
            <div class="graph" class:tracing=move || !relations.read().is_empty() style=move || format!("width:{}px;height:{}px", graph.read().width, graph.read().height)>
                <svg aria-hidden="true">
                    <path class="every" d=arrows(|_, _| true)></path>
                    <path class="traced" d=arrows(is_on_the_path)></path>
                    <path class="failing" d=arrows(|arrow, relations| arrow.carries_failure && (relations.is_empty() || is_on_the_path(arrow, relations)))></path>
                </svg>
                <Each items=field!(graph.nodes) key=|_, node| node.name.clone() let:node>
                    <NodeLink node relations pointed />
                </Each>
            </div>
            <EmptyNote is_empty=move || graph.read().nodes.is_empty() note="No asset matches. Type a part of a name, a glob or tag:NAME." />
        </div>
    }
    .into_any()
}

/// Scrolls the graph to the asset that is searched for, whenever that comes to be in another place.
fn centre_on_searched(graph: Memo<LineageData>, frame: NodeRef<Div>) {
    let corner = Memo::new(move |_| {
        let graph = graph.read();
        graph.nodes.get(graph.searched?).map(|node| (node.left, node.top))
    });
    Effect::new(move || {
        let (Some((left, top)), Some(frame)) = (corner.get(), frame.get()) else { return };
        // The graph has its new size only once the page has been drawn again.
        request_animation_frame(move || {
            frame.set_scroll_left(left - (frame.client_width() - NODE_WIDTH) / 2);
            frame.set_scroll_top(top - (frame.client_height() - NODE_HEIGHT) / 2);
        });
    });
}

#[component]
fn NodeLink(
    node: Memo<AssetNode>,
    relations: Memo<Vec<Relation>>,
    pointed: RwSignal<Option<usize>>,
) -> AnyView {
    let name = node.get_untracked().name;
    let style = move || {
        let AssetNode { left, top, .. } = &*node.read();
        format!("left:{left}px;top:{top}px;width:{NODE_WIDTH}px;height:{NODE_HEIGHT}px")
    };
    let class = move || {
        let node = node.read();
        let relation = match relations.read().get(node.index) {
            Some(Relation::Itself) => "in-hand",
            Some(Relation::Unrelated) => "unrelated",
            _ => "",
        };
        format!("{relation} {}", node.trouble.map_or("", Tone::name))
    };
    let point = move || pointed.set(Some(node.read_untracked().index));
    let trouble = field!(node.trouble);
    view! {
        <a
            href=paths::asset(&name)
            title=name.clone()
            class=class
            style=style
            on:pointerenter=move |_| point()
            on:focus=move |_| point()
            on:pointerleave=move |_| pointed.set(None)
            on:blur=move |_| pointed.set(None)
        >
            <b class="truncate">{name.clone()}</b>
            <ProgressBar counts=field!(node.counts) />
            <small class="truncate" title=field!(node.note)>
                {move || trouble.get().map(|tone| view! { <Swatch tone /> " " })}
                {field!(node.note)}
            </small>
        </a>
    }
    .into_any()
}

/// The relation of each node to the one with the index `node`.
fn relations_to(graph: &LineageData, node: usize) -> Vec<Relation> {
    let mut relations = vec![Relation::Unrelated; graph.nodes.len()];
    let Some(own) = relations.get_mut(node) else { return Vec::new() };
    *own = Relation::Itself;
    for relation in [Relation::Upstream, Relation::Downstream] {
        let mut frontier = vec![node];
        while let Some(reached) = frontier.pop() {
            for &Arrow { from, to, .. } in &graph.arrows {
                let (near, far) =
                    if relation == Relation::Upstream { (to, from) } else { (from, to) };
                if near == reached && relations[far] == Relation::Unrelated {
                    relations[far] = relation;
                    frontier.push(far);
                }
            }
        }
    }
    relations
}

/// An arrow that leads from upstream straight to downstream passes the asset in hand by.
fn is_on_the_path(arrow: &Arrow, relations: &[Relation]) -> bool {
    use Relation::{Downstream, Itself, Upstream};
    matches!(
        (relations.get(arrow.from), relations.get(arrow.to)),
        (Some(Upstream), Some(Upstream | Itself)) | (Some(Itself | Downstream), Some(Downstream))
    )
}
