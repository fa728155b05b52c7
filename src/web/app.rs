//! The routes, and the frame around every page.

use leptos::ev;
use leptos::prelude::*;
use leptos_meta::{Title, provide_meta_context};
use leptos_router::components::{FlatRoutes, Route, Router};
use leptos_router::hooks::use_params_map;
use leptos_router::{SsrMode, path};
use wasm_bindgen::JsCast;
use web_sys::{Element, HtmlElement, KeyboardEvent, MouseEvent};

use super::address::Address;
use super::components::{Header, Notices, ProblemCard};
use super::events::Events;
use super::pages;
use super::problem::Problem;
use crate::wire::Error;

#[component]
pub fn App() -> impl IntoView {
    provide_meta_context();
    super::caller::provide();
    Events::provide();
    Effect::new(|| {
        window_event_listener(ev::keydown, follow_shortcut);
        window_event_listener(ev::click, ignore_repeated_click);
    });
    view! {
        <Title formatter=document_title />
        <Router>
            <Layout />
        </Router>
    }
}

/// Every page's title passes through here. On the server, leptos_meta writes the result into the
/// head without escaping it, whereas the browser sets it as text.
fn document_title(page_title: String) -> String {
    let title = format!("{page_title} · infill");
    if cfg!(feature = "ssr") { title.to_html() } else { title }
}

#[component]
fn Layout() -> impl IntoView {
    Address::provide();
    let notices = Notices::provide();
    // Every route waits for its data, so that the page is whole without JavaScript.
    let whole = || SsrMode::Async;
    view! {
        <Header />
        <main id="main" class="mx-auto flex max-w-[110rem] flex-col gap-4 p-3 sm:p-6">
            {notices.view()}
            <FlatRoutes fallback=no_such_page>
                <Route ssr=whole() path=path!("/") view=pages::overview />
                <Route ssr=whole() path=path!("/assets/:id") view=|| of_id(pages::asset) />
                <Route ssr=whole() path=path!("/backfills") view=pages::backfills />
                <Route ssr=whole() path=path!("/backfills/:id") view=|| of_id(pages::backfill) />
                <Route ssr=whole() path=path!("/runs/:id") view=|| of_id(pages::run) />
                <Route ssr=whole() path=path!("/lineage") view=pages::lineage />
                <Route ssr=whole() path=path!("/activity") view=pages::activity />
            </FlatRoutes>
        </main>
    }
    .into_any()
}

/// Draws a page afresh for each thing that its path names.
fn of_id(page: fn(String) -> AnyView) -> AnyView {
    let params = use_params_map();
    let id = Memo::new(move |_| vec![params.read().get("id").unwrap_or_default()]);
    super::live::each(id, |_, id| id.clone(), move |id| page(id.get_untracked()))
}

fn no_such_page() -> AnyView {
    let problem = Problem::from(Error::not_found("There is no page at this address."));
    view! { <ProblemCard problem /> }.into_any()
}

/// Makes a double click on a button that posts count as one click. By the second click the page may
/// already have been updated, so the server would take it for a new request.
fn ignore_repeated_click(event: MouseEvent) {
    let target = event.target().and_then(|target| target.dyn_into::<Element>().ok());
    let posting_button = "form[method=post] button, button[formmethod=post]";
    let button = target.and_then(|target| target.closest(posting_button).ok()?);
    if event.detail() > 1 && button.is_some() {
        event.prevent_default();
    }
}

/// A key presses whichever control names it in `aria-keyshortcuts`, unless it is being typed.
fn follow_shortcut(event: KeyboardEvent) {
    let target = event.target().and_then(|target| target.dyn_into::<Element>().ok());
    let is_typing = target.is_some_and(|target| target.matches("input, select") == Ok(true));
    // Autofill sends key events that have no key, so that must not be read first.
    if is_typing || event.ctrl_key() || event.meta_key() || !"/+-[]?".contains(&event.key()) {
        return;
    }
    let key = event.key();
    if let Ok(Some(control)) = document().query_selector(&format!("[aria-keyshortcuts='{key}']")) {
        let control: HtmlElement = control.unchecked_into();
        event.prevent_default();
        if key == "/" {
            let _ = control.focus();
        }
        control.click();
    }
}
