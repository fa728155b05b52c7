//! The progress bar of `run` and `wait`. It draws only when stderr is a terminal.

use indicatif::{ProgressBar, ProgressStyle};
use infill_wire::Backfill;

use crate::show;

pub fn new_bar() -> ProgressBar {
    let style = ProgressStyle::with_template("{prefix} {wide_bar} {human_pos}/{human_len} {msg}");
    ProgressBar::new(0).with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
}

pub fn update(bar: &ProgressBar, backfill: &Backfill) {
    let counts = backfill.counts;
    bar.set_prefix(format!("Backfill {}", backfill.id.unwrap_or_default()));
    bar.set_length(counts.total);
    bar.set_position(counts.total - counts.pending - counts.running);
    let notable =
        [(counts.running, "running"), (counts.failed, "failed"), (counts.blocked, "blocked")];
    bar.set_message(show::list_counts(&notable));
}
