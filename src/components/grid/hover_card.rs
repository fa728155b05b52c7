//! The card that follows the pointer or the keyboard's cursor, and describes the cell under it.

use std::time::Duration;

use leptos::prelude::*;
use leptos::task::spawn_local;

use super::{CellPosition, Grid};
use crate::components::{Tone, selection};

/// The server is asked for a cell's cause only once the pointer has rested on it for this long.
const REST_BEFORE_ASKING: Duration = Duration::from_millis(150);

/// A cell with a failed or stale partition, as its asset and its selection.
type TroubledCell = (String, String);

#[component]
pub fn HoverCard(grid: Memo<Grid>, cursor: RwSignal<Option<CellPosition>>) -> AnyView {
    let troubled = Memo::new(move |_| troubled_cell(&grid.read(), cursor.get()?));
    let cause = RwSignal::new(String::new());
    Effect::new(move || {
        cause.set(String::new());
        let Some(cell) = troubled.get() else { return };
        let is_still_there = move |cell: &TroubledCell| {
            troubled.try_get_untracked().flatten().as_ref() == Some(cell)
        };
        let ask = async move {
            if is_still_there(&cell)
                && let Ok(answer) = selection::explain(cell.0.clone(), cell.1.clone()).await
                && is_still_there(&cell)
            {
                cause.set(answer);
            }
        };
        set_timeout(move || spawn_local(ask), REST_BEFORE_ASKING);
    });
    let described = Memo::new(move |_| cursor.get().and_then(|cell| grid.read().describe(cell)));
    let place = move || {
        cursor.get().map(|cell| format!("--at-row:{};--at-column:{}", cell.row, cell.column))
    };
    view! {
        <div class="hover-card" class:shown=move || described.read().is_some() style=move || place().unwrap_or_default()>
            <p class="reading" aria-live="polite">
                <b>{move || described.get().map(|(name, _)| name)}</b>
                {move || described.get().map(|(_, facts)| format!(" · {facts}"))}
            </p>
            <p class="cause">{cause}</p>
        </div>
    }
    .into_any()
}

fn troubled_cell(grid: &Grid, cell: CellPosition) -> Option<TroubledCell> {
    let asset = Some(&grid.rows.get(cell.row)?.asset).filter(|asset| !asset.is_empty())?;
    let mut present = grid.tones.iter().zip(grid.counts_at(cell)?).filter(|(_, count)| **count > 0);
    present.find(|(tone, _)| matches!(tone, Tone::Stale | Tone::Failed))?;
    Some((asset.clone(), grid.selection(cell, cell)?))
}
