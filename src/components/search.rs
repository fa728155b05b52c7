//! The search box of a list. What is typed goes into the address's field `q`.

use leptos::prelude::*;
use serde::{Deserialize, Serialize};
use web_sys::Event;

use super::forms::{RestOfAddress, TextBox, form_fields};
use crate::address::{Address, History, Query};

/// What was typed in a page's search box.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Search(String);

impl Search {
    pub fn from_query(query: &Query) -> Self {
        Self(query.text("q"))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The assets that it names as the command line would, or else those whose names hold it.
    #[cfg(feature = "ssr")]
    pub fn assets(
        &self,
        catalog: &infill_core::catalog::Catalog,
    ) -> Vec<infill_core::catalog::AssetId> {
        let (text, matches) = (self.0.trim(), self.matcher());
        if text.contains(['*', '?', '[', '+', ':', ',', ' ', infill_wire::EXCLUSION_PREFIX]) {
            return catalog.choose_whole_assets(&[text.to_owned()]).unwrap_or_default();
        }
        (0..catalog.assets.len()).filter(|&id| matches(&catalog.assets[id].spec.name)).collect()
    }

    /// A test of whether a text holds what was typed, in upper or lower case.
    pub fn matcher(&self) -> impl Fn(&str) -> bool + use<> {
        let wanted = self.0.trim().to_lowercase();
        move |text| wanted.is_empty() || text.to_lowercase().contains(&wanted)
    }
}

/// Narrows the page's list as the user types, and goes back to the list's first page.
#[component]
pub fn SearchForm(
    label: &'static str,
    /// The field of the address that it sets. Any but `q` is sent twice, and the box's value counts.
    #[prop(default = "q".to_owned())]
    name: String,
) -> AnyView {
    let (address, field) = (Address::current(), name.clone());
    let value = Memo::new(move |_| address.field(&field));
    let except: fn(&str) -> bool =
        if name == "q" { |name| ["q", "page"].contains(&name) } else { |name| name == "page" };
    let search = move |event: &Event| {
        event.prevent_default();
        address.set_query(&form_fields(event), History::Replace);
    };
    view! {
        <form class="search" on:input=move |event| search(&event) on:submit=move |event| search(&event)>
            <RestOfAddress except />
            <label>
                <i class="icon icon-list-filter"></i>
                <span class="sr-only">{label}</span>
                <TextBox name value placeholder=label />
            </label>
        </form>
    }
    .into_any()
}
