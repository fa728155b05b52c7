//! The root of the dashboard: the routes, the frame around every page, and the listeners that apply
//! to the whole window. It is rendered on the server and then hydrated in the browser.

use infill_wire::Error;
use leptos::ev;
use leptos::prelude::*;
use leptos_meta::{Title, provide_meta_context};
use leptos_router::components::{FlatRoutes, Route, Router};
use leptos_router::hooks::use_params_map;
use leptos_router::{SsrMode, path};
use wasm_bindgen::JsCast;
use web_sys::{Element, Event, HtmlElement, KeyboardEvent, MouseEvent};

use crate::address::Address;
use crate::components::header::Header;
use crate::components::notices::{NoticeArea, Notices};
use crate::components::{ErrorCard, share_caller};
use crate::live::{Each, Events, PageError};
use crate::pages::{
    ActivityPage, AssetPage, BackfillPage, BackfillsPage, LineagePage, OutsidePage, OverviewPage,
    ReviewPage, RunPage,
};

/// The keys that a control may name in its `aria-keyshortcuts` attribute.
const SHORTCUT_KEYS: &str = "/+-[]?";
pub const ESCAPE_KEY_CODE: u32 = 27;
const K_KEY_CODE: u32 = 75;

/// The browser's entry point, which the bundle's script calls once it has loaded.
#[cfg(feature = "hydrate")]
#[wasm_bindgen::prelude::wasm_bindgen]
pub fn hydrate() {
    console_error_panic_hook::set_once();
    leptos::mount::hydrate_body(App);
}

#[component]
pub fn App() -> impl IntoView {
    provide_meta_context();
    share_caller();
    Events::provide();
    // An effect runs only in the browser, which is the only place that has a window.
    Effect::new(|| {
        window_event_listener(ev::keydown, follow_shortcut);
        window_event_listener(ev::click, ignore_repeated_click);
        window_event_listener(ev::pointerdown, |event| {
            close_menu_unless_it_holds(target_element(&event))
        });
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
fn Layout() -> AnyView {
    Address::provide();
    Notices::provide();
    // Every route waits for its data, so that the page is whole without JavaScript.
    let whole = || SsrMode::Async;
    let asset = || with_path_id(|name| view! { <AssetPage name /> }.into_any());
    let backfill = || with_path_id(|id| view! { <BackfillPage id /> }.into_any());
    let review = || with_path_id(|id| view! { <ReviewPage id /> }.into_any());
    let run = || with_path_id(|id| view! { <RunPage id /> }.into_any());
    view! {
        <Header />
        <main id="main">
            <NoticeArea />
            <FlatRoutes fallback=NoSuchPage>
                <Route ssr=whole() path=path!("/") view=OverviewPage />
                <Route ssr=whole() path=path!("/assets/:id") view=asset />
                <Route ssr=whole() path=path!("/backfills") view=BackfillsPage />
                <Route ssr=whole() path=path!("/backfills/:id") view=backfill />
                <Route ssr=whole() path=path!("/backfills/:id/changes") view=review />
                <Route ssr=whole() path=path!("/runs/:id") view=run />
                <Route ssr=whole() path=path!("/outside") view=OutsidePage />
                <Route ssr=whole() path=path!("/lineage") view=LineagePage />
                <Route ssr=whole() path=path!("/activity") view=ActivityPage />
            </FlatRoutes>
        </main>
    }
    .into_any()
}

/// Hands a page the `:id` of its path, and builds the page anew when that changes. The router alone
/// would keep the old page, since the route is still the same.
fn with_path_id(page: fn(String) -> AnyView) -> AnyView {
    let params = use_params_map();
    let only_id = Memo::new(move |_| vec![params.read().get("id").unwrap_or_default()]);
    view! { <Each items=only_id key=|_, id| id.clone() let:id>{page(id.get_untracked())}</Each> }
        .into_any()
}

#[component]
fn NoSuchPage() -> AnyView {
    let error = PageError::from(Error::not_found("There is no page at this address."));
    view! { <ErrorCard error /> }.into_any()
}

/// Makes a double click on a button that posts, or that asks before posting, count as one click. By the
/// second click the page may have been updated, and have another button under the pointer.
fn ignore_repeated_click(event: MouseEvent) {
    let posting_button = "form[method=post] button, button[formmethod=post], summary.button";
    let button = target_element(&event).and_then(|target| target.closest(posting_button).ok()?);
    if event.detail() > 1 && button.is_some() {
        event.prevent_default();
    }
}

fn close_menu_unless_it_holds(element: Option<Element>) {
    if let Ok(Some(menu)) = document().query_selector(".menu[open]")
        && !menu.contains(element.as_deref())
    {
        let _ = menu.remove_attribute("open");
    }
}

/// Clicks whichever control names the pressed key in `aria-keyshortcuts`, unless the user is typing.
/// Escape closes a menu, and Ctrl or ⌘ with K does what `/` does, even then.
fn follow_shortcut(event: KeyboardEvent) {
    let has_modifier = event.ctrl_key() || event.meta_key();
    if event.key_code() == ESCAPE_KEY_CODE {
        return close_menu_unless_it_holds(None);
    }
    let is_jump = has_modifier && event.key_code() == K_KEY_CODE;
    let is_typing =
        target_element(&event).is_some_and(|target| target.matches("input, select") == Ok(true));
    // Autofill sends key events that have no key, so the key is read only after the check for typing.
    if !is_jump && (is_typing || has_modifier || !SHORTCUT_KEYS.contains(&event.key())) {
        return;
    }
    let key = if is_jump { "/".to_owned() } else { event.key() };
    if let Ok(Some(control)) = document().query_selector(&format!("[aria-keyshortcuts~='{key}']")) {
        let control: HtmlElement = control.unchecked_into();
        event.prevent_default();
        if key == "/" {
            let _ = control.focus();
        }
        control.click();
    }
}

fn target_element(event: &Event) -> Option<Element> {
    event.target()?.dyn_into().ok()
}
