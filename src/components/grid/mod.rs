//! The grid of partitions, which is also drawn as a timeline, a minimap and a chart.
//!
//! The server does all calendar arithmetic and counting (`loader`), and sends a bounded number of
//! cells, each of which stands for any number of partitions (`data`). The browser paints them as a few
//! SVG paths (`paint`), and turns gestures into selections (`picker`) and into zooming (`wheel`).

mod compact;
mod data;
mod hover_card;
#[cfg(feature = "ssr")]
pub mod loader;
mod paint;
mod picker;
mod view;
mod wheel;

pub use self::data::{
    CellPosition, CellTerms, ColumnHeading, Grid, GridRow, GridShape, MeasuredValue,
};
pub use self::picker::{Pick, PickMode};
pub use self::view::GridView;

/// One step of zoom on the overview's timeline shows this many times more time, or less.
pub const TIMELINE_ZOOM_FACTOR: usize = 3;
