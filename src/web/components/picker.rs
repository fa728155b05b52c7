//! Turns pointer and key presses on a board into selections.

use leptos::prelude::*;
use wasm_bindgen::JsCast;
use web_sys::{Element, KeyboardEvent, PointerEvent};

use crate::web::address::History;
use crate::wire::views::{Board, Spot};

/// A finished gesture.
pub struct Pick {
    /// Empty to clear the selection.
    pub selection: String,
    /// The labels of the rows that it crossed.
    pub rows: Vec<String>,
    pub mode: PickMode,
    pub history: History,
}

#[derive(Clone, Copy, PartialEq)]
pub enum PickMode {
    Replace,
    Add,
    Remove,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Drag {
    from: Spot,
    to: Spot,
    mode: PickMode,
}

#[derive(Clone, Copy)]
pub struct Picker {
    board: Memo<Board>,
    on_pick: Callback<Pick>,
    /// The gesture to draw: one in progress, or one that the server has yet to answer.
    draft: RwSignal<Option<Drag>>,
    is_dragging: StoredValue<bool>,
    /// Where Shift extends from.
    anchor: StoredValue<Option<Spot>>,
    /// The cell under the pointer, or where the arrow keys have got to.
    pub cursor: RwSignal<Option<Spot>>,
}

impl Picker {
    pub fn new(board: Memo<Board>, is_current: Signal<bool>, on_pick: Callback<Pick>) -> Self {
        let picker = Self {
            board,
            on_pick,
            draft: RwSignal::new(None),
            is_dragging: StoredValue::new(false),
            anchor: StoredValue::new(None),
            cursor: RwSignal::new(None),
        };
        Effect::new(move || {
            if is_current.get() && !picker.is_dragging.get_value() {
                picker.draft.set(None);
            }
        });
        picker
    }

    /// Tells which cells to draw as selected.
    pub fn selected(self, board: &Board) -> impl Fn(Spot) -> bool {
        let draft = self.draft.get();
        move |spot| match draft {
            Some(drag) if board.covers(drag.from, drag.to, spot) => drag.mode != PickMode::Remove,
            Some(drag) if drag.mode == PickMode::Replace => false,
            _ => board.is_selected(spot),
        }
    }

    pub fn press(self, event: &PointerEvent) {
        let Some((surface, spot)) = self.locate(event).filter(|_| event.button() == 0) else {
            return;
        };
        let _ = surface.set_pointer_capture(event.pointer_id());
        self.is_dragging.set_value(true);
        self.cursor.set(Some(spot));
        self.start(spot, event.shift_key(), event.ctrl_key() || event.meta_key());
    }

    pub fn point(self, event: &PointerEvent) {
        let Some((_, spot)) = self.locate(event) else {
            return;
        };
        if self.cursor.get_untracked() == Some(spot) {
            return;
        }
        self.cursor.set(Some(spot));
        if self.is_dragging.get_value() {
            self.draft.update(|draft| *draft = draft.map(|drag| Drag { to: spot, ..drag }));
        }
    }

    pub fn release(self) {
        if self.is_dragging.get_value() {
            self.is_dragging.set_value(false);
            self.finish(History::Push);
        }
    }

    pub fn abandon(self) {
        self.is_dragging.set_value(false);
        self.draft.set(None);
    }

    pub fn focus(self) {
        if self.cursor.get_untracked().is_none() {
            self.cursor.set(Some(self.anchor.get_value().unwrap_or_default()));
        }
    }

    pub fn key(self, event: &KeyboardEvent) {
        let last = self.last();
        let here = self.cursor.get_untracked().or(self.anchor.get_value()).unwrap_or_default();
        let (row, column) = (here.row.min(last.row), here.column.min(last.column));
        let here = Spot { row, column };
        let has_control = event.ctrl_key() || event.meta_key();
        let moved = match event.key().as_str() {
            "ArrowLeft" => Some((row, column.saturating_sub(1))),
            "ArrowRight" => Some((row, last.column.min(column + 1))),
            "ArrowUp" => Some((row.saturating_sub(1), column)),
            "ArrowDown" => Some((last.row.min(row + 1), column)),
            "Home" => Some((row, 0)),
            "End" => Some((row, last.column)),
            " " | "Enter" => {
                self.start(here, event.shift_key(), has_control);
                self.finish(History::Push);
                None
            }
            "a" if has_control => {
                self.anchor.set_value(Some(Spot::default()));
                self.start(last, true, false);
                self.finish(History::Push);
                None
            }
            "Escape" => {
                self.clear();
                None
            }
            _ => return,
        };
        event.prevent_default();
        let Some((row, column)) = moved else {
            return;
        };
        let there = Spot { row, column };
        self.cursor.set(Some(there));
        if event.shift_key() {
            let is_extending = self.anchor.get_value().is_some();
            self.anchor.update_value(|anchor| *anchor = anchor.or(Some(here)));
            self.start(there, true, false);
            self.finish(if is_extending { History::Replace } else { History::Push });
        } else {
            self.anchor.set_value(None);
        }
    }

    fn start(self, spot: Spot, extends: bool, toggles: bool) {
        let from = self.anchor.get_value().filter(|_| extends).unwrap_or(spot);
        self.anchor.set_value(Some(from));
        let mode = match toggles {
            false => PickMode::Replace,
            true if self.board.read_untracked().is_selected(spot) => PickMode::Remove,
            true => PickMode::Add,
        };
        self.draft.set(Some(Drag { from, to: spot, mode }));
    }

    fn finish(self, history: History) {
        let pick = self.draft.get_untracked().and_then(|Drag { from, to, mode }| {
            let board = self.board.read_untracked();
            let rows = board.rows_between(from, to).iter();
            Some(Pick {
                selection: board.selection(from, to)?,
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
        self.anchor.set_value(None);
        self.on_pick.run(Pick {
            selection: String::new(),
            rows: Vec::new(),
            mode: PickMode::Replace,
            history: History::Push,
        });
    }

    fn last(self) -> Spot {
        let board = self.board.read_untracked();
        Spot { row: board.rows.len().saturating_sub(1), column: board.columns.saturating_sub(1) }
    }

    /// The board's surface, and its cell nearest to the pointer.
    fn locate(self, event: &PointerEvent) -> Option<(Element, Spot)> {
        let surface: Element = event.current_target()?.dyn_into().ok()?;
        let (bounds, last) = (surface.get_bounding_client_rect(), self.last());
        let place = |offset: f64, extent: f64, last: usize| {
            last.min((offset / extent * (last + 1) as f64) as usize)
        };
        let spot = Spot {
            row: place(f64::from(event.client_y()) - bounds.top(), bounds.height(), last.row),
            column: place(f64::from(event.client_x()) - bounds.left(), bounds.width(), last.column),
        };
        Some((surface, spot))
    }
}
