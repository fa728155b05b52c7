//! Zooms a grid with Ctrl and the wheel, or with a pinch, and pans it with a sideways scroll. It does
//! so by following the grid's own zoom and pan links, which it finds by their shortcut keys.

use leptos::ev::WheelEvent;
use leptos::prelude::*;

use super::{CellPosition, Grid, GridShape, TIMELINE_ZOOM_FACTOR};
use crate::address::{Address, History};
use crate::components::Link;

/// How far the wheel must turn for one step.
const STEP_PIXELS: f64 = 30.0;
/// How long the wheel is ignored after a step, since a trackpad goes on sending events after the
/// fingers have left it.
const REST_MILLIS: f64 = 400.0;

/// The state of the wheel over one grid.
#[derive(Clone, Copy)]
pub struct Wheel {
    zoom_links: Signal<Vec<Link>>,
    address: Address,
    /// How far it has turned since the last step, in pixels.
    turned: StoredValue<f64>,
    /// The time stamp before which its events are ignored.
    rests_until: StoredValue<f64>,
}

impl Wheel {
    pub fn new(zoom_links: Signal<Vec<Link>>) -> Self {
        Self {
            zoom_links,
            address: Address::current(),
            turned: StoredValue::new(0.0),
            rests_until: StoredValue::new(0.0),
        }
    }

    /// Handles a wheel event over the cell `pointed`. A plain vertical scroll is left to the page.
    pub fn turn(self, event: &WheelEvent, grid: &Grid, pointed: Option<CellPosition>) {
        if self.zoom_links.read_untracked().is_empty() {
            return;
        }
        let (across, down) = (event.delta_x(), event.delta_y());
        let (distance, backward, forward) = if event.ctrl_key() || event.meta_key() {
            (down, '+', '-')
        } else if event.shift_key() || across.abs() > down.abs() {
            (across + down, '[', ']')
        } else {
            return;
        };
        event.prevent_default();
        if event.time_stamp() < self.rests_until.get_value() {
            return;
        }
        let turned = self.turned.get_value() + distance;
        if turned.abs() < STEP_PIXELS {
            return self.turned.set_value(turned);
        }
        self.turned.set_value(0.0);
        self.rests_until.set_value(event.time_stamp() + REST_MILLIS);
        self.follow_link(if turned > 0.0 { forward } else { backward }, grid, pointed);
    }

    /// The link that zooms in aims at the selection. The wheel aims it at the pointer instead.
    fn follow_link(self, shortcut: char, grid: &Grid, pointed: Option<CellPosition>) {
        let mut links = self.zoom_links.get_untracked().into_iter();
        let found = links.find(|link| link.shortcut == Some(shortcut) && link.is_enabled());
        let Some(Link { mut changes, .. }) = found else { return };
        let aim = pointed.filter(|_| shortcut == '+').and_then(|cell| aim_at(grid, cell));
        for (name, value) in aim.into_iter().flatten() {
            changes.retain(|(other, _)| other != name);
            changes.push((name.to_owned(), value));
        }
        self.address.change(&changes, History::Push);
    }
}

/// The fields of the address that keep `cell` under the pointer after zooming in, or at least in view.
fn aim_at(grid: &Grid, cell: CellPosition) -> Option<Vec<(&'static str, String)>> {
    let start_of = |column: usize| {
        grid.terms_at(CellPosition { column, ..cell }).map(|terms| terms.first.clone())
    };
    if grid.shape != GridShape::Timeline {
        return Some(vec![("at", start_of(cell.column)?)]);
    }
    let first = cell.column - cell.column / TIMELINE_ZOOM_FACTOR;
    let end = cell.column + (grid.columns - cell.column).div_ceil(TIMELINE_ZOOM_FACTOR);
    if first + 1 >= grid.columns {
        return None;
    }
    Some(vec![("from", start_of(first)?), ("to", start_of(end.min(grid.columns - 1))?)])
}
