//! The dashboard. Pages render on the server and hydrate in the browser.

/// A memo of one field of a memo, so that only what shows that field is redrawn when it changes.
macro_rules! field {
    ($source:ident $(. $name:tt)+) => {
        Memo::new(move |_| $source.read()$(.$name)+.clone())
    };
}

mod actions;
mod address;
pub mod app;
mod caller;
mod components;
mod events;
mod live;
mod pages;
pub mod problem;

/// The browser's entry point.
#[cfg(feature = "hydrate")]
#[wasm_bindgen::prelude::wasm_bindgen]
pub fn hydrate() {
    console_error_panic_hook::set_once();
    leptos::mount::hydrate_body(app::App);
}
