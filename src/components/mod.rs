//! The parts that several pages share. A small one is a file that holds its data and its component.
//! One that has a loader or actions of its own is a folder, laid out like a page.

pub mod backfill_list;
mod caller;
mod error_card;
pub mod forms;
pub mod grid;
pub mod header;
pub mod launch_panel;
mod link;
pub mod notices;
pub mod pager;
pub mod scan;
mod search;
mod table;
mod text;
mod tone;
#[cfg(feature = "ssr")]
pub mod wording;

pub use self::caller::ForOperators;
pub use self::caller::can_operate;
pub use self::caller::share_caller;
pub use self::error_card::ErrorCard;
pub use self::link::CountedLabel;
pub use self::link::Link;
pub use self::link::LinkGroup;
pub use self::link::LinkView;
pub use self::search::Search;
pub use self::search::SearchForm;
pub use self::table::Table;
pub use self::table::TableCard;
pub use self::table::TableView;
pub use self::text::EmptyNote;
pub use self::text::Sentence;
pub use self::text::Text;
pub use self::text::TextView;
pub use self::text::capitalised;
pub use self::tone::Legend;
pub use self::tone::ProgressBar;
pub use self::tone::StateBadge;
pub use self::tone::Swatch;
pub use self::tone::Tone;
pub use self::tone::ToneCount;
