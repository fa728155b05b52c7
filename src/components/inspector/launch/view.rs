//! The components of the Backfill tab.

use infill_wire::words;
use leptos::prelude::*;

use super::data::{PlanData, PlanWarning};
use super::options::{CommonOptions, ParamFields, RareOptions};
use crate::components::backfill_list::BackfillList;
use crate::components::forms::FormAction;
use crate::components::notices::Notices;
use crate::components::{LinkView, TableView, can_operate};
use crate::live::{Each, When, field};

/// It must be inside the inspector's form, which it launches.
#[component]
pub fn BackfillTab(plan: Memo<PlanData>, is_current: Signal<bool>, launch: FormAction) -> AnyView {
    view! {
        <CommonOptions offers_rebuild=field!(plan.offers_rebuild) cannot_stage=field!(plan.cannot_stage) />
        <ParamFields params=field!(plan.params) />
        <Each items=field!(plan.warnings) let:warning><WarningLine warning /></Each>
        <div class="work"><TableView table=field!(plan.work) /></div>
        <div>
            <RareOptions can_refresh_fully=field!(plan.can_refresh_fully) />
            <When holds=move || !plan.read().command.is_empty()><ExactPlan plan /></When>
        </div>
        <div class="footer">
            <div>
                <b>{field!(plan.size)}</b>
                <p class="text-muted" data-testid="estimate">{field!(plan.estimate)}</p>
            </div>
            <LaunchControl plan is_current launch />
        </div>
    }
    .into_any()
}

/// The backfill that the tab has just launched. It has forms of its own, so it goes outside the tab's.
#[component]
pub fn Launched(plan: Memo<PlanData>) -> AnyView {
    view! {
        <When holds=move || !plan.read().launched.is_empty()>
            <section class="launched" aria-label="Launched"><BackfillList backfills=field!(plan.launched) /></section>
        </When>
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

/// The button that launches, which is folded away behind a question if the plan is large.
#[component]
fn LaunchControl(plan: Memo<PlanData>, is_current: Signal<bool>, launch: FormAction) -> AnyView {
    if !can_operate() {
        return view! { <p class="text-muted">"It takes an operator to launch this."</p> }
            .into_any();
    }
    let needs_confirmation = move || plan.read().confirmation.is_some();
    view! {
        <When holds=needs_confirmation>
            <details class="confirm">
                <summary class="button primary">
                    {move || format!("Backfill {}…", words::count(plan.read().count, "partition"))}
                </summary>
                <div>
                    <p class="warning">{field!(plan.confirmation)}</p>
                    <LaunchButton verb="Yes, backfill" plan is_current launch />
                </div>
            </details>
        </When>
        <When holds=move || !needs_confirmation()><LaunchButton verb="Backfill" plan is_current launch /></When>
    }
    .into_any()
}

#[component]
fn LaunchButton(
    verb: &'static str,
    plan: Memo<PlanData>,
    is_current: Signal<bool>,
    launch: FormAction,
) -> AnyView {
    let (is_launched, query) =
        (move || plan.read().digest.is_empty(), crate::address::Address::current().query);
    let label = move || match plan.read().count {
        0 => "Nothing to launch".to_owned(),
        _ if is_launched() => "Launched".to_owned(),
        count if query.read().has(super::options::STAGE_FIELD) => {
            format!("Stage {}", words::count(count, "partition"))
        }
        count => format!("{verb} {}", words::count(count, "partition")),
    };
    view! {
        <button
            class="button primary"
            formmethod="post"
            formaction=launch.path
            name="digest"
            value=field!(plan.digest)
            disabled=move || !is_current.get() || plan.read().count == 0 || is_launched()
        >
            <i class="icon icon-play"></i>
            {label}
        </button>
    }
    .into_any()
}

/// The exact partitions and the equivalent command, each folded away.
#[component]
fn ExactPlan(plan: Memo<PlanData>) -> AnyView {
    let notices = Notices::current();
    let copy = move |_| {
        let _ = window().navigator().clipboard().write_text(&plan.read_untracked().command);
        notices.show(Ok("Copied the command.".to_owned()));
    };
    view! {
        <details class="fold">
            <summary>"Exact partitions"</summary>
            <p class="whitespace-pre-line text-muted">{field!(plan.window)}</p>
            <TableView table=field!(plan.partitions) />
        </details>
        <details class="fold">
            <summary on:click=copy>"Copy as a command"</summary>
            <p class="code select-all" data-testid="command">{field!(plan.command)}</p>
        </details>
    }
    .into_any()
}
