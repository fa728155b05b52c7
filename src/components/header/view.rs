//! The components of the header.

use infill_wire::{Caller, words};
use leptos::prelude::*;

use super::{HeaderData, load_header};
use crate::address::{Address, Query, paths};
use crate::live::{Connection, Events, LiveData, field};

/// A tab of the header.
struct Section {
    name: &'static str,
    href: &'static str,
    /// The tab is also marked as current on the paths that start with one of these.
    subpages: &'static [&'static str],
}

const SECTIONS: [Section; 4] = [
    Section { name: "Assets", href: "/", subpages: &["/assets/"] },
    Section { name: "Backfills", href: "/backfills", subpages: &["/backfills/", "/runs/"] },
    Section { name: "Lineage", href: "/lineage", subpages: &[] },
    Section { name: "Activity", href: "/activity", subpages: &[] },
];

#[component]
pub fn Header() -> AnyView {
    // The header's data does not depend on the address, so a change of address need not load it.
    let no_query = Memo::new(|_| Query::default());
    view! {
        <header class="flex flex-wrap items-center gap-x-5 gap-y-2 border-b border-line bg-card px-3 py-2 sm:px-6">
            <a class="skip" href="#main" rel="external">"Skip to content"</a>
            <a class="flex items-center gap-2 text-lg font-bold" href="/">
                <img src="/favicon.svg" alt="" width="20" height="20" />
                "infill"
            </a>
            <nav aria-label="Sections" class="order-1 flex grow basis-full gap-4 sm:order-none sm:basis-auto">
                {SECTIONS.map(|section| view! { <SectionTab section /> })}
            </nav>
            <form action="/" role="search" class="hidden w-48 md:block">
                <input class="input" name="q" aria-label="Find an asset" placeholder="Find an asset  /" aria-keyshortcuts="/" />
            </form>
            <LiveData query=no_query load=|_: &Query| load_header() let:loaded>
                <ProjectState header=loaded.data />
            </LiveData>
            <Account />
        </header>
    }
    .into_any()
}

#[component]
fn SectionTab(section: Section) -> AnyView {
    let (path, Section { name, href, subpages }) = (Address::current().path, section);
    let is_current = move || {
        let path = path.read();
        *path == href || subpages.iter().any(|prefix| path.starts_with(prefix))
    };
    view! { <a class="tab" href=href aria-current=move || is_current().then_some("page")>{name}</a> }
        .into_any()
}

/// Who is signed in. It is nothing on a server that has no access set up, where nobody has a name.
#[component]
fn Account() -> AnyView {
    let Some(Caller { name: Some(name), role, has_session }) = use_context() else {
        return ().into_any();
    };
    view! {
        <form method="post" action=paths::SIGN_OUT class="flex min-w-0 items-center gap-2" data-testid="account">
            <span class="max-w-48 truncate">{name}</span>
            <span class="text-muted">{role.as_str()}</span>
            {has_session.then(|| view! { <button class="button">"Sign out"</button> })}
        </form>
    }
    .into_any()
}

/// The project's name, its workers, whether the page is live, and any error in the configuration.
#[component]
fn ProjectState(header: Memo<HeaderData>) -> AnyView {
    // Every event sets the connection. The memo keeps a screen reader from announcing it each time.
    let connection = Events::current().connection;
    let connection = Memo::new(move |_| connection.get());
    let dot_class = move || match connection.get() {
        Connection::Static => "dot missing",
        Connection::Live => "dot materialized",
        Connection::Lost => "dot failed",
    };
    let connection_label = move || match connection.get() {
        Connection::Static => "Reload to update",
        Connection::Live => "Live",
        Connection::Lost => "Connection lost, retrying",
    };
    let config_error = field!(header.config_error);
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
            <span>{field!(header.project)} " · " {move || words::count(header.read().workers, "worker")} " · "</span>
            <span class=dot_class></span>
            <span aria-live="polite" data-testid="connection">{connection_label}</span>
        </p>
        {move || config_error.get().map(banner)}
    }
    .into_any()
}
