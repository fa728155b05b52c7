//! The components of the launch panel.

use infill_wire::words;
use leptos::prelude::*;
use web_sys::{Event, SubmitEvent};

use super::actions::Launch;
use super::data::{LastLaunch, LaunchPanelData, PlanWarning};
use super::options::{CommonOptions, ParamFields, RareOptions, is_option_or_param};
use super::{LaunchForm, load_preview};
use crate::address::{Address, History, Query};
use crate::components::backfill_list::BackfillListCard;
use crate::components::forms::{
    FormAction, Hidden, RestOfAddress, TextBox, form_fields, submitted_fields,
};
use crate::components::notices::Notices;
use crate::components::{CountedLabel, Link, LinkView, TableView, can_operate};
use crate::live::{Each, LiveData, When, field};

#[component]
pub fn LaunchPanel(
    /// The asset whose page the panel is on. Without it, the panel has a box to choose assets in.
    #[prop(optional)]
    asset: Option<String>,
) -> AnyView {
    let asset = StoredValue::new(asset);
    let load = move |query: &Query| {
        let form = LaunchForm::from_query(asset.get_value().unwrap_or_default(), query);
        load_preview(form, LastLaunch::from_query(query))
    };
    view! {
        <LiveData load let:loaded>
            <Panel asset=asset.get_value() preview=loaded.data is_current=loaded.is_current />
        </LiveData>
    }
    .into_any()
}

#[component]
fn Panel(
    asset: Option<String>,
    preview: Memo<LaunchPanelData>,
    is_current: Signal<bool>,
) -> AnyView {
    let address = Address::current();
    let launch = FormAction::new::<Launch>();
    // The asset is in the path of the address, so it is left out of the query.
    let show = move |form: Query, history| address.set_query(&form.with(&[("asset", "")]), history);
    let on_input = move |event: Event| show(form_fields(&event), History::Replace);
    let on_submit = move |event: SubmitEvent| {
        let form = submitted_fields(&event);
        // Only the Launch button posts a digest. The other buttons ask for a new preview.
        if form.has("digest") {
            // What was typed before the bundle loaded is not in the address yet.
            show(form_fields(&event), History::Replace);
            launch.submit(&event);
        } else {
            event.prevent_default();
            show(form, History::Push);
        }
    };
    let in_address = move |name: &'static str| Memo::new(move |_| address.field(name));
    let assets = match asset {
        Some(asset) => view! { <Hidden name="asset" value=asset /> }.into_any(),
        None => view! {
            <label class="code">
                <span class="caption">"Assets"</span>
                <TextBox name="assets" value=in_address("assets") placeholder="*" />
            </label>
        }
        .into_any(),
    };
    let error = field!(preview.error);
    let is_idle = move || preview.read().selected.is_empty() && error.read().is_none();
    view! {
        <aside class="panel" aria-label="New backfill" class:idle=is_idle>
            <BackfillListCard title="Launched" backfills=field!(preview.launched) />
            <form class="card flex flex-col gap-3" aria-busy=move || (!is_current.get()).to_string() on:input=on_input on:submit=on_submit>
                <h2>{if can_operate() { "New backfill" } else { "Preview a backfill" }}</h2>
                <RestOfAddress except=|name| ["p", "asset", "assets", "digest"].contains(&name) || is_option_or_param(name) />
                {assets}
                <div class="flex items-end gap-1.5">
                    <label class="code grow">
                        <span class="caption">"Partitions"</span>
                        <TextBox name="p" value=in_address("p") placeholder="all, or 2013-03..2013-05" />
                    </label>
                    <button class="button">"Preview"</button>
                </div>
                <div aria-live="polite" data-testid="selected">
                    <p class="whitespace-pre-wrap text-danger">{error}</p>
                    <p>{field!(preview.selected)}</p>
                    <p class="whitespace-pre-line text-muted">{field!(preview.window)}</p>
                </div>
                <div role="group" aria-label="Statuses to rebuild" class="flex flex-wrap gap-1.5">
                    <Each items=field!(preview.statuses) let:status><StatusToggle status /></Each>
                </div>
                <CommonOptions />
                <TableView table=field!(preview.work) />
                <Each items=field!(preview.warnings) let:warning><WarningLine warning /></Each>
                <ParamFields params=field!(preview.params) />
                <RareOptions can_refresh_fully=field!(preview.can_refresh_fully) />
                <div class="bottom-0 -mx-1 flex flex-col gap-2 border-t border-line bg-card px-1 py-2 lg:sticky">
                    <p data-testid="estimate">{field!(preview.estimate)}</p>
                    <LaunchControl preview is_current launch />
                </div>
                <When holds=move || !preview.read().command.is_empty()><ExactPlan preview /></When>
            </form>
        </aside>
    }
    .into_any()
}

/// It is a button of the form and not a link, so that without JavaScript it keeps what was typed.
#[component]
fn StatusToggle(status: Memo<Link>) -> AnyView {
    let value = move || status.read().changes.first().map(|(_, value)| value.clone());
    view! {
        <button class="chip" name="only" value=value aria-pressed=move || status.read().is_current.to_string()>
            <CountedLabel link=status label=field!(status.label) />
        </button>
    }
    .into_any()
}

#[component]
fn WarningLine(warning: Memo<PlanWarning>) -> AnyView {
    view! {
        <p class="warning">
            {field!(warning.text)}
            <Each items=field!(warning.fixes) let:link>" " <LinkView link class="link" /></Each>
        </p>
    }
    .into_any()
}

/// The Launch button, which is folded away behind a question if the plan is large.
#[component]
fn LaunchControl(
    preview: Memo<LaunchPanelData>,
    is_current: Signal<bool>,
    launch: FormAction,
) -> AnyView {
    if !can_operate() {
        return view! { <p class="text-muted">"It takes an operator to launch this."</p> }
            .into_any();
    }
    let runs = Memo::new(move |_| words::count(preview.read().runs, "run"));
    let needs_confirmation = move || preview.read().confirmation.is_some();
    view! {
        <When holds=needs_confirmation>
            <details class="confirm">
                <summary class="button primary">"Launch " {runs} "…"</summary>
                <div class="warning flex flex-col gap-2">
                    <p>{field!(preview.confirmation)}</p>
                    <LaunchButton verb="Yes, launch" preview is_current launch />
                </div>
            </details>
        </When>
        <When holds=move || !needs_confirmation()>
            <LaunchButton verb="Launch" preview is_current launch />
        </When>
    }
    .into_any()
}

#[component]
fn LaunchButton(
    verb: &'static str,
    preview: Memo<LaunchPanelData>,
    is_current: Signal<bool>,
    launch: FormAction,
) -> AnyView {
    let is_launched = move || preview.read().digest.is_empty();
    let label = move || match preview.read().runs {
        0 => "Nothing to launch".to_owned(),
        _ if is_launched() => "Launched".to_owned(),
        runs => format!("{verb} {}", words::count(runs, "run")),
    };
    view! {
        <button
            class="button primary"
            formmethod="post"
            formaction=launch.path
            name="digest"
            value=field!(preview.digest)
            disabled=move || !is_current.get() || preview.read().runs == 0 || is_launched()
        >
            {label}
        </button>
    }
    .into_any()
}

/// The exact partitions and the equivalent command, each folded away.
#[component]
fn ExactPlan(preview: Memo<LaunchPanelData>) -> AnyView {
    let notices = Notices::current();
    let copy = move |_| {
        let _ = window().navigator().clipboard().write_text(&preview.read_untracked().command);
        notices.show(Ok("Copied the command.".to_owned()));
    };
    view! {
        <details>
            <summary class="link">"Exact partitions"</summary>
            <TableView table=field!(preview.partitions) />
        </details>
        <details>
            <summary class="link" on:click=copy>"Copy as a command"</summary>
            <p class="code select-all pt-2" data-testid="command">{field!(preview.command)}</p>
        </details>
    }
    .into_any()
}
