//! The parts that pages share.

mod backfill;
mod board;
mod detail;
mod forms;
mod header;
mod launch_options;
mod launch_panel;
mod notices;
mod paint;
mod parts;
mod picker;
mod scan;
mod wheel;

pub use backfill::{backfill_card, backfill_controls, backfill_rows};
pub use board::BoardView;
pub use detail::detail_card;
pub use forms::{SearchForm, action_button, hidden, post_form, post_menu, post_to, text_field};
pub use header::Header;
pub use launch_panel::launch_panel;
pub use notices::Notices;
pub use parts::*;
pub use picker::{Pick, PickMode};
pub use scan::{scan_button, scan_preview};
