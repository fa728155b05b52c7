//! The bar at the top of every page.

use leptos::prelude::*;

use crate::web::address::Address;
use crate::web::events::{Connection, Events};
use crate::web::live::{Live, live};
use crate::web::problem::Problem;
use crate::wire::views::{Frame, Query, paths};
use crate::wire::{Caller, words};

/// Each section's name, its address, and the paths that belong to it besides.
const SECTIONS: [(&str, &str, &[&str]); 4] = [
    ("Assets", "/", &["/assets/"]),
    ("Backfills", "/backfills", &["/backfills/", "/runs/"]),
    ("Lineage", "/lineage", &[]),
    ("Activity", "/activity", &[]),
];

#[server(prefix = "/ui/view", endpoint = "frame")]
async fn load_frame() -> Result<Frame, Problem> {
    crate::host::answer(|service| async move { crate::service::views::frame(&service).await }).await
}

#[component]
pub fn Header() -> impl IntoView {
    let path = Address::current().path;
    let section = move |(name, href, inside): (&'static str, &'static str, &'static [&str])| {
        let is_current = move || {
            let path = path.read();
            *path == href || inside.iter().any(|prefix| path.starts_with(prefix))
        };
        view! { <a class="tab" href=href aria-current=move || is_current().then_some("page")>{name}</a> }
    };
    view! {
        <header class="flex flex-wrap items-center gap-x-5 gap-y-2 border-b border-line bg-card px-3 py-2 sm:px-6">
            <a class="skip" href="#main" rel="external">"Skip to content"</a>
            <a class="flex items-center gap-2 text-lg font-bold" href="/">
                <img src="/favicon.svg" alt="" width="20" height="20" />
                "infill"
            </a>
            <nav aria-label="Sections" class="order-1 flex grow basis-full gap-4 sm:order-none sm:basis-auto">{SECTIONS.map(section)}</nav>
            <form action="/" role="search" class="hidden w-48 md:block">
                <input class="input" name="q" aria-label="Find an asset" placeholder="Find an asset  /" aria-keyshortcuts="/" />
            </form>
            {live(Memo::new(|_| Query::default()), |_| load_frame(), state)}
            {use_context::<Caller>().and_then(account)}
        </header>
    }
    .into_any()
}

fn account(Caller { name, role, has_session }: Caller) -> Option<AnyView> {
    let name = name?;
    let account = view! {
        <form method="post" action=paths::SIGN_OUT class="flex min-w-0 items-center gap-2" data-testid="account">
            <span class="max-w-48 truncate">{name}</span>
            <span class="text-muted">{role.as_str()}</span>
            {has_session.then(|| view! { <button class="button">"Sign out"</button> })}
        </form>
    };
    Some(account.into_any())
}

fn state(Live { data: frame, .. }: Live<Frame>) -> AnyView {
    let connection = Events::current().connection;
    let connection = Memo::new(move |_| connection.get());
    let (class, words) = (
        move || match connection.get() {
            Connection::Static => "dot missing",
            Connection::Live => "dot materialized",
            Connection::Lost => "dot failed",
        },
        move || match connection.get() {
            Connection::Static => "Reload to update",
            Connection::Live => "Live",
            Connection::Lost => "Connection lost, retrying",
        },
    );
    let config_error = field!(frame.config_error);
    let banner = |error: String| {
        view! {
            <div role="alert" class="warning order-2 basis-full">
                <b>"The configuration has an error. Its last good version is still in use."</b>
                <pre class="code whitespace-pre-wrap">{error}</pre>
            </div>
        }
    };
    view! {
        <p class="ml-auto flex items-center gap-1.5 text-muted">
            <span>{field!(frame.project)} " · " {move || words::count(frame.read().workers, "worker")} " · "</span>
            <span class=class></span>
            <span aria-live="polite" data-testid="connection">{words}</span>
        </p>
        {move || config_error.get().map(banner)}
    }
    .into_any()
}
