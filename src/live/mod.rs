//! Keeps a page's data current without redrawing the page.
//!
//! A page is built once, over a memo of its data. When the store changes, the server sends an event
//! ([`Events`]), [`LiveData`] fetches the data again, and the new version flows through that memo to
//! the few nodes that changed. That is what leaves focus, selection and scroll position alone.
//!
//! For this to work, a view reads its data only through `field!`, [`Each`] and [`When`].

mod control_flow;
mod data;
mod error;
mod events;

pub use self::control_flow::{Each, When};
pub use self::data::LiveData;
pub use self::error::PageError;
pub use self::events::{Connection, Events};

/// Makes a memo of one field of a memo, as in `field!(page.pager)`, so that only what shows that
/// field is redrawn when it changes.
macro_rules! field {
    ($source:ident $(. $name:tt)+) => {
        Memo::new(move |_| $source.read()$(.$name)+.clone())
    };
}
pub(crate) use field;
