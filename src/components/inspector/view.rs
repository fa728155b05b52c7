//! The inspector's frame: the selection's name and boxes, its status filter, and the tabs.

use leptos::prelude::*;
use web_sys::{Event, SubmitEvent};

use super::data::{InspectorData, Tab};
use super::details::{DetailsTab, MarkTab};
use super::launch::{BackfillTab, LastLaunch, Launch, LaunchForm, Launched, is_option_or_param};
use super::load_inspector;
use crate::address::{Address, History, Query};
use crate::components::forms::{
    FormAction, Hidden, RestOfAddress, TextBox, form_fields, submitted_fields,
};
use crate::components::selection::{REBUILD_ALL, Selection};
use crate::components::{CountedLabel, EmptyNote, Link, LinkGroup};
use crate::live::{Each, LiveData, When, field};

#[component]
pub fn Inspector(
    /// The asset whose page it is on. Without it, the inspector has a box to choose assets in.
    #[prop(optional)]
    asset: Option<String>,
) -> AnyView {
    let asset = StoredValue::new(asset);
    let load = move |query: &Query| {
        let form = LaunchForm::from_query(asset.get_value().unwrap_or_default(), query);
        load_inspector(form, LastLaunch::from_query(query), Tab::from_query(query))
    };
    view! {
        <aside class="inspector card" id="selection" aria-label="Selection">
            <LiveData load let:loaded>
                <Content asset=asset.get_value() inspector=loaded.data is_current=loaded.is_current />
            </LiveData>
        </aside>
    }
    .into_any()
}

/// The selection and the Backfill tab are one form, whose fields are also those of the page's address.
/// Changing a field changes the address, which loads the inspector again.
#[component]
fn Content(
    asset: Option<String>,
    inspector: Memo<InspectorData>,
    is_current: Signal<bool>,
) -> AnyView {
    let (address, launch) = (Address::current(), FormAction::new::<Launch>());
    // The asset is in the path of the address, so it is left out of the query.
    let show = move |form: Query, history| address.set_query(&form.with(&[("asset", "")]), history);
    let on_input = move |event: Event| show(form_fields(&event), History::Replace);
    let on_submit = move |event: SubmitEvent| {
        let form = submitted_fields(&event);
        // Only the button that launches posts a digest. The other buttons ask for a new preview.
        if form.has("digest") {
            // What was typed before the bundle loaded is not in the address yet.
            show(form_fields(&event), History::Replace);
            launch.submit(&event);
        } else {
            event.prevent_default();
            show(form, History::Push);
        }
    };
    let (tab, details) = (field!(inspector.tab), field!(inspector.details));
    let is_idle = Memo::new(move |_| inspector.read().title.is_empty());
    let has_own_input = |name: &str| {
        ["p", "only", "asset", "assets", "digest"].contains(&name) || is_option_or_param(name)
    };
    view! {
        <form class="contents" class:idle=is_idle aria-busy=move || (!is_current.get()).to_string() on:input=on_input on:submit=on_submit>
            <RestOfAddress except=has_own_input />
            <Heading inspector />
            <SelectionFields asset />
            <div role="group" aria-label="Selected statuses" class="toggles">
                <Each items=field!(inspector.statuses) key=|_, status| status.label.clone() let:status><StatusToggle status /></Each>
            </div>
            <LinkGroup label="What to do" class="segmented tabs" links=field!(inspector.tabs) />
            // On another tab it is only hidden, since its inputs carry the options that are set.
            <When holds=move || !is_idle.get()>
                <div class="tab-body" hidden=move || tab.get() != Tab::Backfill>
                    <BackfillTab plan=field!(inspector.plan) is_current launch />
                </div>
            </When>
        </form>
        <Launched plan=field!(inspector.plan) />
        <When holds=move || tab.get() == Tab::Details><DetailsTab details /></When>
        <When holds=move || tab.get() == Tab::Mark><MarkTab details /></When>
    }
    .into_any()
}

#[component]
fn Heading(inspector: Memo<InspectorData>) -> AnyView {
    let address = Address::current();
    let has_picked = move || {
        let query = address.query.read();
        query.has("assets") || !Selection::from_query(&query).is_blank()
    };
    let cleared = move || address.href(&[Selection::replacing(""), vec![("assets", "")]].concat());
    let title = field!(inspector.title);
    view! {
        <div class="flex items-start gap-2">
            <div class="min-w-0 grow" aria-live="polite" data-testid="selected">
                <h2 title=move || address.field("p")>
                    {move || Some(title.get()).filter(|title| !title.is_empty()).unwrap_or_else(|| "Nothing selected".to_owned())}
                </h2>
                <p class="text-muted">{field!(inspector.selected)}</p>
                <p class="whitespace-pre-wrap text-danger">{field!(inspector.error)}</p>
                <EmptyNote is_empty=move || title.read().is_empty() note="Drag across the timeline to see why partitions are as they are, and to backfill them. You can also type a selection here." />
            </div>
            <When holds=has_picked>
                <a class="button quiet" href=cleared data-noscroll="" aria-label="Clear the selection"><i class="icon icon-x"></i></a>
                <a class="button jump-to-selection" href="#selection" rel="external">{field!(inspector.selected)} <i class="icon icon-chevron-down"></i></a>
            </When>
        </div>
    }
    .into_any()
}

#[component]
fn SelectionFields(asset: Option<String>) -> AnyView {
    let address = Address::current();
    let in_address = move |name: &'static str| Memo::new(move |_| address.field(name));
    // The checkbox `rebuild` takes the place of this value as soon as the form is used.
    let only = Signal::derive(move || {
        Some(address.field("only")).filter(|only| only != REBUILD_ALL).unwrap_or_default()
    });
    let assets = match asset {
        Some(asset) => view! { <Hidden name="asset" value=asset /> }.into_any(),
        None => view! {
            <label class="code">
                <span class="caption">"Assets"</span>
                <TextBox name="assets" value=in_address("assets") placeholder="orders, stg_* or tag:daily" />
            </label>
        }
        .into_any(),
    };
    view! {
        {assets}
        <Hidden name="only" value=only />
        <div class="flex items-end gap-1.5">
            <label class="code min-w-0 grow">
                <span class="caption">"Partitions"</span>
                <TextBox name="p" value=in_address("p") placeholder="all, 2024-03 or last 7d" />
            </label>
            <button class="button">"Preview"</button>
        </div>
    }
    .into_any()
}

/// It is a button of the form and not a link, so that without JavaScript it keeps what was typed.
#[component]
fn StatusToggle(status: Memo<Link>) -> AnyView {
    let value = move || status.read().changes.first().map(|(_, value)| value.clone());
    view! {
        <button name="only" value=value aria-pressed=move || status.read().is_current.to_string()>
            <CountedLabel link=status label=field!(status.label) />
        </button>
    }
    .into_any()
}
