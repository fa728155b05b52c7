//! Turns the pointer's and the keyboard's gestures on a grid into selections.

use leptos::prelude::*;
use serde::{Deserialize, Serialize};
use wasm_bindgen::JsCast;
use web_sys::{Element, KeyboardEvent, PointerEvent};

use super::{CellPosition, Grid};
use crate::address::History;

/// A finished gesture, which the page puts into its address.
pub struct Pick {
    /// The partitions that it covered, in the selection language. It is empty to clear the selection.
    pub selection: String,
    /// The labels of the rows that it crossed.
    pub rows: Vec<String>,
    pub mode: PickMode,
    pub history: History,
}

/// What a gesture does to the selection that is already there.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum PickMode {
    Replace,
    Add,
    Remove,
    /// Stretches the selection to reach the gesture. It is for a selection that began on another page
    /// of the grid, or before the page was loaded, and so has no cell here to extend from.
    Extend,
}

/// The cell that Shift extends the selection from.
#[derive(Clone)]
struct Anchor {
    cell: CellPosition,
    /// What the cell stood for. After a pan, a zoom or a search, its place stands for something else.
    meaning: String,
}

/// A gesture from one cell to another. A click is one that ends where it started.
#[derive(Clone, Copy, PartialEq)]
struct Gesture {
    from: CellPosition,
    to: CellPosition,
    mode: PickMode,
}

/// The modifier keys that were held when a gesture started.
#[derive(Clone, Copy)]
struct Modifiers {
    /// Shift, which extends the selection from the anchor.
    extends: bool,
    /// Ctrl or ⌘, which adds to the selection or removes from it.
    toggles: bool,
}

const SHIFT_ALONE: Modifiers = Modifiers { extends: true, toggles: false };

/// The state of selecting on one grid.
#[derive(Clone, Copy)]
pub struct Picker {
    grid: Memo<Grid>,
    on_pick: Callback<Pick>,
    /// The gesture to draw: one that is in progress, or one that the server has yet to answer.
    gesture: RwSignal<Option<Gesture>>,
    is_dragging: StoredValue<bool>,
    anchor: StoredValue<Option<Anchor>>,
    /// The cell under the pointer, or the one that the arrow keys have moved to.
    pub cursor: RwSignal<Option<CellPosition>>,
}

impl Picker {
    pub fn new(grid: Memo<Grid>, is_current: Signal<bool>, on_pick: Callback<Pick>) -> Self {
        let picker = Self {
            grid,
            on_pick,
            gesture: RwSignal::new(None),
            is_dragging: StoredValue::new(false),
            anchor: StoredValue::new(None),
            cursor: RwSignal::new(None),
        };
        // Once the server has answered a gesture, the grid's own data shows the selection.
        Effect::new(move || {
            if is_current.get() && !picker.is_dragging.get_value() {
                picker.gesture.set(None);
            }
        });
        picker
    }

    fn meaning_of(self, cell: CellPosition) -> String {
        let grid = self.grid.read_untracked();
        let label = grid.rows.get(cell.row).map_or("", |row| &row.label);
        format!("{label} {}", grid.selection(cell, cell).unwrap_or_default())
    }

    /// The anchor's cell, if that still stands for what it did.
    fn anchor(self) -> Option<CellPosition> {
        let anchor = self.anchor.get_value()?;
        (self.meaning_of(anchor.cell) == anchor.meaning).then_some(anchor.cell)
    }

    fn set_anchor(self, cell: Option<CellPosition>) {
        self.anchor.set_value(cell.map(|cell| Anchor { cell, meaning: self.meaning_of(cell) }));
    }

    /// A test of whether to draw a cell as selected, which lays the gesture over the grid's data.
    pub fn is_drawn_selected(self, grid: &Grid) -> impl Fn(CellPosition) -> bool {
        let gesture = self.gesture.get();
        move |cell| match gesture {
            Some(Gesture { from, to, mode }) if grid.drag_covers(from, to, cell) => {
                mode != PickMode::Remove
            }
            Some(Gesture { mode: PickMode::Replace, .. }) => false,
            _ => grid.is_selected(cell),
        }
    }

    /// Starts a drag, if it is the main button that was pressed.
    pub fn press(self, event: &PointerEvent) {
        let Some((surface, cell)) = self.locate(event).filter(|_| event.button() == 0) else {
            return;
        };
        // The drag then goes on when the pointer leaves the grid.
        let _ = surface.set_pointer_capture(event.pointer_id());
        self.is_dragging.set_value(true);
        self.cursor.set(Some(cell));
        // The selection may have been typed anew, or undone, since the anchor was set.
        let is_unanswered = self.gesture.get_untracked().is_some();
        self.set_anchor(
            self.anchor()
                .filter(|cell| is_unanswered || self.grid.read_untracked().is_selected(*cell)),
        );
        let toggles = event.ctrl_key() || event.meta_key();
        self.start(cell, Modifiers { extends: event.shift_key(), toggles });
    }

    pub fn move_pointer(self, event: &PointerEvent) {
        let Some((_, cell)) = self.locate(event) else {
            return;
        };
        if self.cursor.get_untracked() == Some(cell) {
            return;
        }
        self.cursor.set(Some(cell));
        if self.is_dragging.get_value() {
            self.gesture
                .update(|gesture| *gesture = gesture.map(|drag| Gesture { to: cell, ..drag }));
        }
    }

    /// Finishes the drag that is in progress, if there is one.
    pub fn release(self) {
        if self.is_dragging.get_value() {
            self.is_dragging.set_value(false);
            self.finish(History::Push);
        }
    }

    /// Drops the gesture, and leaves the selection as it was.
    pub fn abandon(self) {
        self.is_dragging.set_value(false);
        self.gesture.set(None);
    }

    /// Shows the cursor when the grid gets the keyboard's focus.
    pub fn focus(self) {
        if self.cursor.get_untracked().is_none() {
            self.cursor.set(Some(self.anchor().unwrap_or_default()));
        }
    }

    pub fn press_key(self, event: &KeyboardEvent) {
        let last = self.last_cell();
        let here = self.cursor.get_untracked().or(self.anchor()).unwrap_or_default();
        // The grid may have shrunk since the cursor was put there.
        let (row, column) = (here.row.min(last.row), here.column.min(last.column));
        let here = CellPosition { row, column };
        let modifiers =
            Modifiers { extends: event.shift_key(), toggles: event.ctrl_key() || event.meta_key() };
        let move_to = |row, column| self.move_cursor(here, CellPosition { row, column }, modifiers);
        match event.key().as_str() {
            "ArrowLeft" => move_to(row, column.saturating_sub(1)),
            "ArrowRight" => move_to(row, last.column.min(column + 1)),
            "ArrowUp" => move_to(row.saturating_sub(1), column),
            "ArrowDown" => move_to(last.row.min(row + 1), column),
            "Home" => move_to(row, 0),
            "End" => move_to(row, last.column),
            " " | "Enter" => {
                self.start(here, modifiers);
                self.finish(History::Push);
            }
            "a" if modifiers.toggles => {
                self.set_anchor(Some(CellPosition::default()));
                self.start(last, SHIFT_ALONE);
                self.finish(History::Push);
            }
            "Escape" => self.clear(),
            _ => return,
        }
        event.prevent_default();
    }

    /// Moves the keyboard's cursor, and with Shift selects up to its new cell.
    fn move_cursor(self, from: CellPosition, to: CellPosition, modifiers: Modifiers) {
        self.cursor.set(Some(to));
        if !modifiers.extends {
            return self.set_anchor(None);
        }
        // Back undoes a whole series of Shift and arrow keys at once.
        let history = match self.anchor() {
            Some(_) => History::Replace,
            None => History::Push,
        };
        self.set_anchor(self.anchor().or(Some(from)));
        self.start(to, SHIFT_ALONE);
        self.finish(history);
    }

    fn start(self, cell: CellPosition, modifiers: Modifiers) {
        let anchor = self.anchor().filter(|_| modifiers.extends);
        let (from, lacks_anchor) = (anchor.unwrap_or(cell), modifiers.extends && anchor.is_none());
        self.set_anchor((!lacks_anchor).then_some(from));
        let mode = if lacks_anchor && !modifiers.toggles {
            PickMode::Extend
        } else if !modifiers.toggles {
            PickMode::Replace
        } else if self.grid.read_untracked().is_selected(cell) {
            PickMode::Remove
        } else {
            PickMode::Add
        };
        self.gesture.set(Some(Gesture { from, to: cell, mode }));
    }

    /// Hands the gesture to the page, unless it covers no partition.
    fn finish(self, history: History) {
        let pick = self.gesture.get_untracked().and_then(|Gesture { from, to, mode }| {
            let grid = self.grid.read_untracked();
            let rows = grid.rows_between(from, to).into_iter();
            Some(Pick {
                selection: grid.selection(from, to)?,
                rows: rows.map(|row| row.label.clone()).collect(),
                mode,
                history,
            })
        });
        match pick {
            Some(pick) => self.on_pick.run(pick),
            None => self.abandon(),
        }
    }

    fn clear(self) {
        self.abandon();
        self.set_anchor(None);
        self.on_pick.run(Pick {
            selection: String::new(),
            rows: Vec::new(),
            mode: PickMode::Replace,
            history: History::Push,
        });
    }

    fn last_cell(self) -> CellPosition {
        let grid = self.grid.read_untracked();
        CellPosition {
            row: grid.rows.len().saturating_sub(1),
            column: grid.columns.saturating_sub(1),
        }
    }

    /// The element that listens to the pointer, and the cell that is nearest to the pointer.
    fn locate(self, event: &PointerEvent) -> Option<(Element, CellPosition)> {
        let surface: Element = event.current_target()?.dyn_into().ok()?;
        let (bounds, last) = (surface.get_bounding_client_rect(), self.last_cell());
        let index_at = |offset: f64, extent: f64, last_index: usize| {
            last_index.min((offset / extent * (last_index + 1) as f64) as usize)
        };
        let from_top = f64::from(event.client_y()) - bounds.top();
        let from_left = f64::from(event.client_x()) - bounds.left();
        let cell = CellPosition {
            row: index_at(from_top, bounds.height(), last.row),
            column: index_at(from_left, bounds.width(), last.column),
        };
        Some((surface, cell))
    }
}
