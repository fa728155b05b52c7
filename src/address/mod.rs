//! Reads and changes the page's address. The address holds the whole state of a page, such as its
//! zoom and its selection, so that a link shows a colleague the same thing and Back undoes a change.

pub mod paths;
mod query;

use leptos::prelude::*;
use leptos_router::NavigateOptions;
use leptos_router::hooks::{use_location, use_navigate};

pub use self::query::{Query, QueryChanges};

/// The current address, as signals, and the means to change it without reloading the page.
#[derive(Clone, Copy)]
pub struct Address {
    pub path: Memo<String>,
    pub query: Memo<Query>,
    navigate: Callback<(String, History)>,
}

/// How a change of address enters the browser's history.
#[derive(Clone, Copy, PartialEq)]
pub enum History {
    /// Back undoes this change alone.
    Push,
    /// Back undoes this change together with the one before it, as suits typing.
    Replace,
}

impl Address {
    /// Makes the address available to [`Address::current`]. It must be called inside the router.
    pub fn provide() {
        let (location, navigate) = (use_location(), use_navigate());
        provide_context(Self {
            // Links are made from this path, and one that starts with `//` would name another site.
            path: Memo::new(move |_| {
                format!("/{}", location.pathname.read().trim_start_matches('/'))
            }),
            query: Memo::new(move |_| Query::parse(&location.search.read())),
            navigate: Callback::new(move |(href, history): (String, History)| {
                let options = NavigateOptions {
                    replace: history == History::Replace,
                    resolve: false,
                    scroll: false,
                    ..NavigateOptions::default()
                };
                navigate(&href, options);
            }),
        });
    }

    pub fn current() -> Self {
        expect_context()
    }

    /// One field of the query, which is empty if the address does not have it.
    pub fn field(self, name: &str) -> String {
        self.query.read().text(name)
    }

    /// A link to this page with some fields changed and the others kept.
    pub fn href<N: AsRef<str>, V: AsRef<str>>(self, changes: &[(N, V)]) -> String {
        self.query.read().with(changes).href(&self.path.read())
    }

    /// Changes some fields and keeps the others.
    pub fn change<N: AsRef<str>, V: AsRef<str>>(self, changes: &[(N, V)], history: History) {
        let query = self.query.read_untracked().with(changes);
        self.set_query(&query, history);
    }

    /// Goes to another page of the dashboard.
    pub fn go_to(self, href: String) {
        self.navigate.run((href, History::Push));
        window().scroll_to_with_x_and_y(0.0, 0.0);
    }

    /// Replaces every field, and stays on this page.
    pub fn set_query(self, query: &Query, history: History) {
        let href = query.href(&self.path.get_untracked());
        self.navigate.run((href, history));
    }
}
