//! The components of the header.

use std::time::Duration;

use infill_wire::{Caller, words};
use leptos::prelude::*;

use super::jump::JumpBox;
use super::{HeaderData, load_header};
use crate::address::{Address, Query, paths};
use crate::live::{Connection, Events, LiveData, field};

/// A time such as "4 min ago" goes out of date without any event, so pages also load on a timer.
const REFRESH_EVERY: Duration = Duration::from_secs(60);

/// A tab of the header.
struct Section {
    name: &'static str,
    icon: &'static str,
    href: &'static str,
    /// The tab is also marked as current on the paths that start with one of these.
    subpages: &'static [&'static str],
}

const SECTIONS: [Section; 4] = [
    Section { name: "Assets", icon: "icon icon-layout-grid", href: "/", subpages: &["/assets/"] },
    Section {
        name: "Backfills",
        icon: "icon icon-history",
        href: "/backfills",
        subpages: &["/backfills/", "/runs/"],
    },
    Section { name: "Lineage", icon: "icon icon-workflow", href: "/lineage", subpages: &[] },
    Section {
        name: "Activity",
        icon: "icon icon-scroll-text",
        href: "/activity",
        subpages: &["/outside"],
    },
];

#[component]
pub fn Header() -> AnyView {
    // The header's data does not depend on the address, so a change of address need not load it.
    let no_query = Memo::new(|_| Query::default());
    Events::current().poll(REFRESH_EVERY, || !document().hidden());
    // The count is drawn from the header's data, and shown in a tab that is outside it.
    let open_backfills = RwSignal::new(0);
    view! {
        <header>
            <a class="skip" href="#main" rel="external">"Skip to content"</a>
            <a class="brand" href="/"><img src="/favicon.svg" alt="" width="18" height="18" /> "infill"</a>
            <nav aria-label="Sections">{SECTIONS.map(|section| view! { <SectionTab section open_backfills /> })}</nav>
            <JumpBox />
            <LiveData query=no_query load=|_: &Query| load_header() let:loaded>
                <ProjectState header=loaded.data open_backfills />
            </LiveData>
            <Account />
        </header>
    }
    .into_any()
}

#[component]
fn SectionTab(section: Section, open_backfills: RwSignal<u64>) -> AnyView {
    let (path, Section { name, icon, href, subpages }) = (Address::current().path, section);
    let is_current = move || {
        let path = path.read();
        *path == href || subpages.iter().any(|prefix| path.starts_with(prefix))
    };
    let count =
        move || Some(open_backfills.get()).filter(|count| *count > 0 && href == "/backfills");
    view! {
        <a href=href aria-current=move || is_current().then_some("page")>
            <i class=icon></i>
            {name}
            <b data-count=count aria-hidden="true"></b>
        </a>
    }
    .into_any()
}

/// Who is signed in. It is nothing on a server that has no access set up, where nobody has a name.
#[component]
fn Account() -> AnyView {
    let Some(Caller { name: Some(name), role, has_session }) = use_context() else {
        return ().into_any();
    };
    view! {
        <form method="post" action=paths::SIGN_OUT class="account" data-testid="account">
            <span class="max-w-48 truncate">{name}</span>
            <span class="text-muted">{role.as_str()}</span>
            {has_session.then(|| view! { <button class="button">"Sign out"</button> })}
        </form>
    }
    .into_any()
}

/// The project's name, its workers, whether the page is live, and any error in the configuration.
#[component]
fn ProjectState(header: Memo<HeaderData>, open_backfills: RwSignal<u64>) -> AnyView {
    Effect::new(move || open_backfills.set(header.read().open_backfills));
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
            <div role="alert" class="warning">
                <b>"The configuration has an error. Its last good version is still in use."</b>
                <pre class="code whitespace-pre-wrap">{error}</pre>
            </div>
        }
    };
    view! {
        <p class="project">{field!(header.project)}</p>
        <p class="connection">
            <span class=dot_class></span>
            <span aria-live="polite" data-testid="connection">{connection_label}</span>
            <span>{move || format!("· {}", words::count(header.read().workers, "worker"))}</span>
        </p>
        {move || config_error.get().map(banner)}
    }
    .into_any()
}
