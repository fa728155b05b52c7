//! The bar under a long list that says which part is shown and leads to the others. The address's
//! field `page` names the part.

#[cfg(feature = "ssr")]
pub mod loader;

use leptos::prelude::*;
use serde::{Deserialize, Serialize};

use super::{Link, LinkGroup};
use crate::live::{When, field};

/// What the bar under a list shows.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Pager {
    /// Such as "41 to 80 of 200 assets". If it is empty, no bar is drawn.
    pub summary: String,
    pub links: Vec<Link>,
}

#[component]
pub fn PagerBar(pager: Memo<Pager>) -> AnyView {
    view! {
        <When holds=move || !pager.read().summary.is_empty()>
            <div class="flex flex-wrap items-center justify-between gap-2 pt-3 text-muted">
                <span>{field!(pager.summary)}</span>
                <LinkGroup label="Pages" links=field!(pager.links) />
            </div>
        </When>
    }
    .into_any()
}
