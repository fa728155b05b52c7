//! The parts that several pages share. A small one is a file that holds its data and its component.
//! One that has a loader or actions of its own is a folder, laid out like a page.

pub mod backfill_list;
mod caller;
mod error_card;
pub mod forms;
pub mod grid;
pub mod header;
pub mod inspector;
mod link;
pub mod notices;
pub mod pager;
pub mod scan;
mod search;
pub mod selection;
pub mod stage;
mod table;
mod text;
mod tone;
#[cfg(feature = "ssr")]
pub mod wording;

pub use self::caller::{ForOperators, can_operate, share_caller};
pub use self::error_card::ErrorCard;
pub use self::link::{CountedLabel, Link, LinkGroup, LinkView};
pub use self::search::{Search, SearchForm};
pub use self::table::{Table, TableCard, TableView};
pub use self::text::{EmptyNote, Sentence, Text, TextView, capitalised};
pub use self::tone::{Legend, ProgressBar, StateBadge, Swatch, Tone, ToneCount};
