//! Zooms a board with Ctrl and the wheel, or a pinch, and pans it with a sideways scroll.

use leptos::ev::WheelEvent;
use leptos::prelude::*;

use crate::web::address::{Address, History};
use crate::wire::views::{Board, Link, Shape, Spot};

/// How far the wheel turns for one step, in pixels.
const STEP: f64 = 30.0;
/// A trackpad goes on sending after the fingers have left it.
const REST_MILLIS: f64 = 400.0;
const ZOOM_FACTOR: usize = 3;

#[derive(Clone, Copy)]
pub struct Wheel {
    /// The board's buttons, whose changes it makes.
    buttons: Signal<Vec<Link>>,
    address: Address,
    turned: StoredValue<f64>,
    rests_until: StoredValue<f64>,
}

impl Wheel {
    pub fn new(buttons: Signal<Vec<Link>>) -> Self {
        Self {
            buttons,
            address: Address::current(),
            turned: StoredValue::new(0.0),
            rests_until: StoredValue::new(0.0),
        }
    }

    pub fn turn(self, event: &WheelEvent, board: &Board, pointed: Option<Spot>) {
        let (distance, symbols) = match (event.delta_x(), event.delta_y()) {
            _ if self.buttons.read_untracked().is_empty() => return,
            (_, y) if event.ctrl_key() || event.meta_key() => (y, ['+', '-']),
            (x, y) if event.shift_key() || x.abs() > y.abs() => (x + y, ['[', ']']),
            _ => return,
        };
        event.prevent_default();
        if event.time_stamp() < self.rests_until.get_value() {
            return;
        }
        let turned = self.turned.get_value() + distance;
        self.turned.set_value(if turned.abs() < STEP { turned } else { 0.0 });
        if turned.abs() >= STEP {
            self.rests_until.set_value(event.time_stamp() + REST_MILLIS);
            self.press(symbols[usize::from(turned > 0.0)], board, pointed);
        }
    }

    fn press(self, symbol: char, board: &Board, pointed: Option<Spot>) {
        let buttons = self.buttons.get_untracked().into_iter();
        let mut usable = buttons.filter(|it| it.symbol == Some(symbol) && !it.changes.is_empty());
        let Some(Link { mut changes, .. }) = usable.next() else { return };
        let aim = pointed.filter(|_| symbol == '+').and_then(|spot| towards(board, spot));
        for (name, value) in aim.into_iter().flatten() {
            changes.retain(|(other, _)| other != name);
            changes.push((name.to_owned(), value));
        }
        self.address.change(&changes, History::Push);
    }
}

/// The fields of the address that keep `spot` under the pointer, or at least in view.
fn towards(board: &Board, spot: Spot) -> Option<Vec<(&'static str, String)>> {
    let start_of = |column: usize| board.span(Spot { column, ..spot }).map(|span| span.0.clone());
    if board.shape != Shape::Timeline {
        return Some(vec![("at", start_of(spot.column)?)]);
    }
    let first = spot.column - spot.column / ZOOM_FACTOR;
    let end = spot.column + (board.columns - spot.column).div_ceil(ZOOM_FACTOR);
    Some(vec![("from", start_of(first)?), ("to", start_of(end.min(board.columns - 1))?)])
        .filter(|_| first + 1 < board.columns)
}
