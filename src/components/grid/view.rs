//! The grid's components: headings in HTML around one picture that stretches to fit. One element
//! listens to the pointer and the keyboard for all the cells. Its styles are in `style/board.css`.

use leptos::prelude::*;

use super::hover_card::HoverCard;
use super::paint::{CELL, outline, paint};
use super::picker::{Pick, Picker};
use super::wheel::Wheel;
use super::{Grid, GridShape};
use crate::address::{Address, paths};
use crate::components::Link;
use crate::components::selection::Selection;
use crate::live::{Each, When, field};

/// Text at the side of the picture: a heading of a row or a column, or what follows a row.
#[derive(Clone, Default, PartialEq)]
struct Caption {
    label: String,
    /// What takes the place of the label where there is room.
    note: String,
    /// Whether it is the title of a group of rows.
    is_group: bool,
    /// The selection that a click on it makes.
    selection: Option<String>,
    /// The CSS that places a column's heading.
    style: String,
}

/// Draws a grid, or nothing while it has no rows.
#[component]
pub fn GridView(
    grid: Memo<Grid>,
    /// Names the grid for a screen reader.
    label: &'static str,
    /// Whether `grid` answers the current address. Until it does, the last gesture stays drawn.
    #[prop(default = true.into())]
    is_current: Signal<bool>,
    /// Without it, the grid can be read but not selected on.
    #[prop(optional)]
    on_pick: Option<Callback<Pick>>,
    /// The links that zoom and pan the grid, which the wheel then follows too.
    #[prop(optional, into)]
    zoom: Signal<Vec<Link>>,
) -> AnyView {
    let wheel = Wheel::new(zoom);
    let picker = Picker::new(grid, is_current, on_pick.unwrap_or(Callback::new(drop)));
    let shape = field!(grid.shape);
    let class = move || match shape.get() {
        GridShape::Calendar | GridShape::Matrix => "board cells",
        GridShape::Tiles => "board tiles",
        GridShape::Timeline => "board timeline",
        GridShape::Minimap => "board minimap",
        GridShape::Chart => "board bars",
    };
    let style = move || {
        let grid = grid.read();
        format!("--rows:{};--columns:{}", grid.rows.len(), grid.columns)
    };

    view! {
        <When holds=move || !grid.read().rows.is_empty()>
            <div class=class style=style>
                <div class="ticks"><ColumnHeadings grid /></div>
                <div class="rows"><RowHeadings grid /></div>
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
                    on:pointermove=move |event| picker.move_pointer(&event)
                    on:pointerup=move |_| picker.release()
                    on:pointercancel=move |_| picker.abandon()
                    on:pointerleave=move |_| picker.cursor.set(None)
                    on:wheel=move |event| wheel.turn(&event, &grid.read_untracked(), picker.cursor.get_untracked())
                    on:focus=move |_| picker.focus()
                    on:blur=move |_| picker.cursor.set(None)
                    on:keydown=move |event| picker.press_key(&event)
                >
                    <Picture grid picker />
                    <When holds=move || shape.get() == GridShape::Tiles><TileLabels grid /></When>
                </div>
                <When holds=move || shape.get() == GridShape::Timeline><RowTrailers grid /></When>
                <HoverCard grid cursor=picker.cursor />
            </div>
        </When>
    }
    .into_any()
}

/// The cells, the selection and the cursor.
#[component]
fn Picture(grid: Memo<Grid>, picker: Picker) -> AnyView {
    let layers = Memo::new(move |_| paint(&grid.read()));
    let selected = Memo::new(move |_| {
        let grid = grid.read();
        outline(&grid, picker.is_drawn_selected(&grid))
    });
    let cursor = move || {
        let cell = picker.cursor.get()?;
        Some(format!("M{} {}h{CELL}v{CELL}h-{CELL}z", cell.column * CELL, cell.row * CELL))
    };
    let view_box = Memo::new(move |_| {
        let grid = grid.read();
        format!("0 0 {} {}", grid.columns * CELL, grid.rows.len() * CELL)
    });
    let is_framed = move || {
        matches!(grid.read().shape, GridShape::Calendar | GridShape::Matrix | GridShape::Tiles)
    };
    // The selection is cut out of a veil that lies over the whole picture.
    let veil = move || {
        let (grid, area) = (grid.read(), &selected.read().area);
        let (width, height) = (grid.columns * CELL, grid.rows.len() * CELL);
        (!area.is_empty()).then(|| format!("M0 0h{width}v{height}h-{width}z{area}"))
    };
    // There are separate pictures, so that a drag repaints the selection and not the cells under it.
    view! {
        <svg viewBox=view_box preserveAspectRatio="none" aria-hidden="true">
            <Each items=layers key=|_, layer| layer.class.clone() let:layer>
                <path class=layer.get_untracked().class d=field!(layer.path)></path>
            </Each>
        </svg>
        <When holds=is_framed><CellFrames grid /></When>
        <svg class="above" viewBox=view_box preserveAspectRatio="none" aria-hidden="true">
            <path class="veil" d=veil></path>
            <path class="selected" d=field!(selected.area)></path>
            <path class="edge" d=field!(selected.edge)></path>
            <path class="cursor" d=cursor></path>
        </svg>
    }
    .into_any()
}

/// Parts the cells and rounds their corners, by drawing a frame in the card's colour around each. This
/// picture is not stretched, so the corners are round whatever the shape of a cell.
#[component]
fn CellFrames(grid: Memo<Grid>) -> AnyView {
    let share = |count: usize| {
        let millionths = 100_000_000 / count.max(1);
        format!("{}.{:06}%", millionths / 1_000_000, millionths % 1_000_000)
    };
    let width = Memo::new(move |_| share(grid.read().columns));
    let height = Memo::new(move |_| share(grid.read().rows.len()));
    view! {
        <svg class="frames" aria-hidden="true">
            <pattern id="cell-frame" patternUnits="userSpaceOnUse" width=width height=height>
                <rect width=width height=height></rect>
                <rect class="rounded" width=width height=height></rect>
            </pattern>
            <rect width="100%" height="100%" fill="url(#cell-frame)"></rect>
        </svg>
    }
    .into_any()
}

#[component]
fn ColumnHeadings(grid: Memo<Grid>) -> AnyView {
    let headings = Memo::new(move |_| -> Vec<Caption> {
        let grid = grid.read();
        // A timeline's headings mark instants on its axis, and do not name one column each.
        let can_select = matches!(grid.shape, GridShape::Calendar | GridShape::Matrix);
        let headings = grid.headings.iter().map(|heading| Caption {
            label: heading.label.clone(),
            selection: can_select.then(|| grid.column_selection(heading.column)).flatten(),
            style: format!("--column:{}", heading.column),
            ..Caption::default()
        });
        headings.collect()
    });
    view! { <SelectingHeadings headings /> }.into_any()
}

/// On a timeline each heading leads to its asset. On other grids it selects its row.
#[component]
fn RowHeadings(grid: Memo<Grid>) -> AnyView {
    let is_timeline = grid.read_untracked().shape == GridShape::Timeline;
    let headings = Memo::new(move |_| -> Vec<Caption> {
        let grid = grid.read();
        let labelled = grid.rows.iter().enumerate().filter(|(_, row)| !row.label.is_empty());
        let headings = labelled.map(|(index, row)| Caption {
            label: row.label.clone(),
            is_group: row.is_group,
            selection: if is_timeline { None } else { grid.row_selection(index) },
            ..Caption::default()
        });
        headings.collect()
    });
    if !is_timeline {
        return view! { <SelectingHeadings headings /> }.into_any();
    }
    view! {
        <Each items=headings key=|_, heading| format!("{} {}", heading.is_group, heading.label) let:heading>
            {match heading.get_untracked() {
                Caption { label, is_group: true, .. } => view! { <p class="group">{label}</p> }.into_any(),
                Caption { label, .. } => view! { <a href=paths::asset(&label) title=label.clone()>{label.clone()}</a> }.into_any(),
            }}
        </Each>
    }
    .into_any()
}

/// These links are out of the tab order, since the keyboard can make the same selections on the grid.
#[component]
fn SelectingHeadings(headings: Memo<Vec<Caption>>) -> AnyView {
    let address = Address::current();
    view! {
        <Each items=headings let:heading>
            <a
                href=move || Some(address.href(&Selection::replacing(heading.read().selection.as_ref()?)))
                style=field!(heading.style)
                tabindex="-1"
                data-noscroll=""
            >
                {field!(heading.label)}
            </a>
        </Each>
    }
    .into_any()
}

/// The text to the right of each strip of a timeline.
#[component]
fn RowTrailers(grid: Memo<Grid>) -> AnyView {
    let trailers = Memo::new(move |_| -> Vec<Caption> {
        let grid = grid.read();
        let trailers = grid.rows.iter().map(|row| Caption {
            label: row.trailer.clone(),
            note: row.trailer_note.clone(),
            ..Caption::default()
        });
        trailers.collect()
    });
    view! {
        <div class="trailers">
            <Each items=trailers let:trailer>
                <p title=field!(trailer.note) data-brief=field!(trailer.label)></p>
            </Each>
        </div>
    }
    .into_any()
}

/// The key of each tile, written over it.
#[component]
fn TileLabels(grid: Memo<Grid>) -> AnyView {
    let labels = Memo::new(move |_| -> Vec<String> {
        grid.read().terms.iter().flatten().map(|terms| terms.first.clone()).collect()
    });
    view! { <div class="labels"><Each items=labels let:label><span>{label}</span></Each></div> }
        .into_any()
}
