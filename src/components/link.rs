//! Links that change some fields of the page's address and keep the others. Filters, tabs, zoom
//! buttons and pagers are all such links, so they work without JavaScript.

use infill_wire::words;
use leptos::prelude::*;
use serde::{Deserialize, Serialize};

use super::{Swatch, Tone, ToneCount, capitalised};
use crate::address::{Address, QueryChanges};
use crate::live::{Each, When, field};

/// A link to the same page with some fields of its address changed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Link {
    pub label: String,
    /// The key that follows the link. A link that has one shows an icon in place of its label.
    pub shortcut: Option<char>,
    /// A swatch and a number to show around the label.
    pub count: Option<ToneCount>,
    /// Empty if the link is disabled, as Previous is on the first page.
    pub changes: QueryChanges,
    /// Whether this is the choice in force among those of its group.
    pub is_current: bool,
}

impl Link {
    pub fn new(label: impl Into<String>, changes: &[(&str, &str)]) -> Self {
        let owned = |&(name, value): &(&str, &str)| (name.to_owned(), value.to_owned());
        Self {
            label: label.into(),
            changes: changes.iter().map(owned).collect(),
            ..Self::default()
        }
    }

    /// A link that is labelled with a state and the number of partitions in it, such as "Failed 3".
    pub fn counting(tone: Tone, count: u64, changes: &[(&str, &str)]) -> Self {
        let link = Self::new(capitalised(tone.name()), changes);
        Self { count: Some(ToneCount { tone, count }), ..link }
    }

    pub fn current_if(self, is_current: bool) -> Self {
        Self { is_current, ..self }
    }

    pub fn enabled_if(mut self, is_enabled: bool) -> Self {
        if !is_enabled {
            self.changes.clear();
        }
        self
    }

    pub fn with_shortcut(self, key: char) -> Self {
        Self { shortcut: Some(key), ..self }
    }

    pub fn is_enabled(&self) -> bool {
        !self.changes.is_empty()
    }
}

/// A disabled link keeps its `href`, so that it does not lose the keyboard's focus.
#[component]
pub fn LinkView(link: Memo<Link>, class: &'static str) -> AnyView {
    let address = Address::current();
    let shortcut = link.read_untracked().shortcut;
    let icon = match shortcut {
        Some('[') => "icon icon-chevron-left",
        Some(']') => "icon icon-chevron-right",
        Some('-') => "icon icon-minus",
        _ => "icon icon-plus",
    };
    let content = match shortcut {
        Some(_) => view! { <i class=icon></i> }.into_any(),
        None => view! { <CountedLabel link label=field!(link.label) /> }.into_any(),
    };
    let meaning_of_symbol = move || shortcut.map(|_| link.read().label.clone());
    view! {
        <a
            class=class
            href=move || address.href(&link.read().changes)
            data-noscroll=""
            aria-current=move || link.read().is_current.then_some("true")
            aria-disabled=move || (!link.read().is_enabled()).then_some("true")
            aria-label=meaning_of_symbol
            title=meaning_of_symbol
            aria-keyshortcuts=shortcut.map(String::from)
        >
            {content}
        </a>
    }
    .into_any()
}

/// A link's label, between its swatch and its number if it has them.
#[component]
pub fn CountedLabel(link: Memo<Link>, #[prop(into)] label: Signal<String>) -> AnyView {
    let Some(ToneCount { tone, .. }) = link.read_untracked().count else {
        return label.into_any();
    };
    let count = move || link.read().count.as_ref().map(|counted| words::number(counted.count));
    view! { <Swatch tone /> {label} " " <b>{count}</b> }.into_any()
}

/// A row of links, or nothing while there are none. `label` names the group for a screen reader.
#[component]
pub fn LinkGroup(
    label: &'static str,
    /// One of the styles for groups in `style/controls.css`.
    #[prop(default = "segmented")]
    class: &'static str,
    /// Their labels must all differ.
    links: Memo<Vec<Link>>,
) -> AnyView {
    view! {
        <When holds=move || !links.read().is_empty()>
            <div role="group" aria-label=label class=class>
                <Each items=links key=|_, link| link.label.clone() let:link>
                    <LinkView link class="" />
                </Each>
            </div>
        </When>
    }
    .into_any()
}
