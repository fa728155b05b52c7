//! The grid: headings in HTML around one stretchable picture, with one set of listeners.

use leptos::prelude::*;

use super::paint::{CELL, Layer, outline, paint};
use super::picker::{Pick, Picker};
use super::wheel::Wheel;
use crate::web::address::Address;
use crate::web::live::{by_place, each, when};
use crate::wire::views::{Board, Link, Shape, paths};

/// A row's or a column's heading.
#[derive(Clone, Default, PartialEq)]
struct Heading {
    label: String,
    note: String,
    /// A page to open, on a timeline's rows; elsewhere a selection to make.
    target: Option<String>,
    style: String,
}

#[component]
pub fn BoardView(
    board: Memo<Board>,
    label: &'static str,
    #[prop(default = true.into())] is_current: Signal<bool>,
    /// Without it, the board can be read but not selected on.
    #[prop(optional)]
    on_pick: Option<Callback<Pick>>,
    /// The buttons that zoom and pan it.
    #[prop(optional, into)]
    zoom: Signal<Vec<Link>>,
) -> impl IntoView {
    let wheel = Wheel::new(zoom);
    let picker = Picker::new(board, is_current, on_pick.unwrap_or(Callback::new(drop)));
    let shape = field!(board.shape);
    let class = move || match shape.get() {
        Shape::Calendar | Shape::Matrix => "board cells",
        Shape::Tiles => "board tiles",
        Shape::Timeline => "board timeline",
        Shape::Minimap => "board minimap",
    };
    let style = move || {
        let board = board.read();
        format!("--rows:{};--columns:{}", board.rows.len(), board.columns)
    };
    let reading = move || picker.cursor.get().and_then(|spot| board.read().describe(spot));
    let trailers = Memo::new(move |_| -> Vec<(String, String)> {
        let board = board.read();
        let trailers = board.rows.iter().map(|row| (row.trailer.clone(), row.trailer_note.clone()));
        trailers.filter(|_| board.shape == Shape::Timeline).collect()
    });
    let filled = move || {
        view! {
            <div class=class style=style>
                <div class="ticks">{column_headings(board)}</div>
                <div class="rows">{row_headings(board)}</div>
                <div
                    class="surface"
                    role="application"
                    tabindex="0"
                    aria-label=label
                    on:pointerdown=move |event| {
                        if on_pick.is_some() {
                            picker.press(&event);
                        }
                    }
                    on:pointermove=move |event| picker.point(&event)
                    on:pointerup=move |_| picker.release()
                    on:pointercancel=move |_| picker.abandon()
                    on:pointerleave=move |_| picker.cursor.set(None)
                    on:wheel=move |event| wheel.turn(&event, &board.read_untracked(), picker.cursor.get_untracked())
                    on:focus=move |_| picker.focus()
                    on:blur=move |_| picker.cursor.set(None)
                    on:keydown=move |event| picker.key(&event)
                >
                    {picture(board, picker)}
                    {when(move || shape.get() == Shape::Tiles, move || tile_labels(board))}
                </div>
                <div class="trailers">
                    {each(trailers, by_place, |trailer| view! { <div>{field!(trailer.0)} <small title=field!(trailer.1)>{field!(trailer.1)}</small></div> }.into_any())}
                </div>
                <p class="reading code" aria-live="polite">{reading}</p>
            </div>
        }
        .into_any()
    };
    when(move || !board.read().rows.is_empty(), filled)
}

fn picture(board: Memo<Board>, picker: Picker) -> AnyView {
    let layers = Memo::new(move |_| paint(&board.read()));
    let layer = |layer: Memo<Layer>| {
        view! { <path class=field!(layer.class) d=field!(layer.path)></path> }.into_any()
    };
    let selected = Memo::new(move |_| {
        let board = board.read();
        outline(&board, picker.selected(&board))
    });
    let cursor = move || {
        let spot = picker.cursor.get()?;
        Some(format!("M{} {}h{CELL}v{CELL}h-{CELL}z", spot.column * CELL, spot.row * CELL))
    };
    let view_box = Memo::new(move |_| {
        let board = board.read();
        format!("0 0 {} {}", board.columns * CELL, board.rows.len() * CELL)
    });
    // Two pictures, so that a drag repaints the selection and not the cells under it.
    view! {
        <svg viewBox=view_box preserveAspectRatio="none" aria-hidden="true">
            {each(layers, by_place, layer)}
        </svg>
        <svg class="above" viewBox=view_box preserveAspectRatio="none" aria-hidden="true">
            <path class="selected" d=field!(selected.0)></path>
            <path class="edge" d=field!(selected.1)></path>
            <path class="cursor" d=cursor></path>
        </svg>
    }
    .into_any()
}

fn column_headings(board: Memo<Board>) -> AnyView {
    let headings = Memo::new(move |_| -> Vec<Heading> {
        let board = board.read();
        let is_cell = matches!(board.shape, Shape::Calendar | Shape::Matrix);
        let headings = board.ticks.iter().map(|tick| Heading {
            label: tick.label.clone(),
            target: is_cell.then(|| board.column_selection(tick.column)).flatten(),
            style: format!("--column:{}", tick.column),
            ..Heading::default()
        });
        headings.collect()
    });
    each(headings, by_place, selecting_heading)
}

fn row_headings(board: Memo<Board>) -> AnyView {
    let headings = Memo::new(move |_| -> Vec<Heading> {
        let board = board.read();
        let labelled = board.rows.iter().enumerate().filter(|(_, row)| !row.label.is_empty());
        let headings = labelled.map(|(place, row)| Heading {
            label: row.label.clone(),
            note: row.note.clone(),
            target: match board.shape {
                Shape::Timeline => Some(paths::asset(&row.label)),
                _ => board.row_selection(place),
            },
            ..Heading::default()
        });
        headings.collect()
    });
    if board.read_untracked().shape != Shape::Timeline {
        return each(headings, by_place, selecting_heading);
    }
    each(
        headings,
        |_, heading| heading.label.clone(),
        |heading| {
            view! {
            <div>
                <a class="link font-semibold" href=field!(heading.target)>{field!(heading.label)}</a>
                <small>{field!(heading.note)}</small>
            </div>
        }
        .into_any()
        },
    )
}

/// Out of the tab order, since the surface does the same by keyboard.
fn selecting_heading(heading: Memo<Heading>) -> AnyView {
    let address = Address::current();
    let href = move || Some(address.href(&[("p", heading.read().target.as_ref()?)]));
    view! {
        <a href=href style=field!(heading.style) tabindex="-1" data-noscroll="">{field!(heading.label)}</a>
    }
    .into_any()
}

fn tile_labels(board: Memo<Board>) -> AnyView {
    let labels = Memo::new(move |_| -> Vec<String> {
        let board = board.read();
        board.spans.iter().flatten().map(|span| span.0.clone()).collect()
    });
    let label = |label: Memo<String>| view! { <span>{label}</span> }.into_any();
    view! { <div class="labels">{each(labels, by_place, label)}</div> }.into_any()
}
