//! What each page shows, as plain data. The server words and sizes it all, so the browser needs no
//! calendar and never holds more than what is on screen.

mod board;
mod pages;
mod parts;
pub mod paths;
mod query;

pub use board::*;
pub use pages::*;
pub use parts::*;
pub use query::Query;
