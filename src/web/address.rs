//! Reads and changes the page's address, which holds the view and the selection.

use leptos::prelude::*;
use leptos_router::NavigateOptions;
use leptos_router::hooks::{use_location, use_navigate};

use crate::wire::views::Query;

#[derive(Clone, Copy)]
pub struct Address {
    pub path: Memo<String>,
    pub query: Memo<Query>,
    navigate: Callback<(String, History)>,
}

/// Whether Back undoes a change on its own, or with the one before it.
#[derive(Clone, Copy, PartialEq)]
pub enum History {
    Push,
    Replace,
}

impl Address {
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

    pub fn field(self, name: &str) -> String {
        self.query.read().get(name).to_owned()
    }

    pub fn href<N: AsRef<str>, V: AsRef<str>>(self, changes: &[(N, V)]) -> String {
        self.query.read().with(changes).href(&self.path.read())
    }

    pub fn change<N: AsRef<str>, V: AsRef<str>>(self, changes: &[(N, V)], history: History) {
        let query = self.query.read_untracked().with(changes);
        self.go(&query, history);
    }

    pub fn go(self, query: &Query, history: History) {
        let href = query.href(&self.path.get_untracked());
        self.navigate.run((href, history));
    }
}
