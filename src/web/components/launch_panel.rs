//! The preview that follows the selection, and the button that launches it.
//!
//! It is one form. Submitted plainly it previews; its Launch button posts it with the digest of
//! the plan on show, so that a plan which has since changed is shown again instead of launched.

use leptos::prelude::*;
use web_sys::{Event, SubmitEvent};

use super::forms::{Post, fields, rest_of_address, submitted, text_box};
use super::launch_options::{common_options, has_control, is_param, param_fields, rare_options};
use super::{Notices, backfill_card, counted_label, hidden, link, post_to, table};
use crate::web::actions::Launch;
use crate::web::address::{Address, History};
use crate::web::caller::can_operate;
use crate::web::live::{Live, by_place, each, live, when};
use crate::web::problem::Problem;
use crate::wire::views::{Link, Preview, Query, Warning};
use crate::wire::words;

#[server(prefix = "/ui/view", endpoint = "preview")]
async fn load_preview(query: String) -> Result<Preview, Problem> {
    use crate::service::views;
    crate::host::answer(
        |service| async move { views::preview(&service, &Query::parse(&query)).await },
    )
    .await
}

/// The panel for one asset's page, or with `None` for the assets that the address names.
pub fn launch_panel(asset: Option<String>) -> AnyView {
    let address = Address::current();
    let asset = StoredValue::new(asset);
    let request = Memo::new(move |_| {
        let query = address.query.read();
        let asset = asset.get_value().unwrap_or_default();
        let report = |name: &'static str| (name, query.get(name));
        query.with(&[("asset", asset.as_str()), report("launched"), report("changed")])
    });
    live(request, load_preview, move |live| panel(asset.get_value(), live))
}

fn panel(asset: Option<String>, Live { data: preview, is_current }: Live<Preview>) -> AnyView {
    let address = Address::current();
    let launch = post_to::<Launch>();
    let go = move |form: Query, history| address.go(&form.with(&[("asset", "")]), history);
    let on_input = move |event: Event| go(fields(&event), History::Replace);
    let on_submit = move |event: SubmitEvent| {
        let form = submitted(&event);
        if form.has("digest") {
            // What was typed before the bundle loaded is not in the address yet.
            go(fields(&event), History::Replace);
            launch.submit(&event);
        } else {
            event.prevent_default();
            go(form, History::Push);
        }
    };
    let typed = move |name: &'static str, placeholder: &str| {
        let value = Memo::new(move |_| address.field(name));
        text_box(name.to_owned(), value.into(), placeholder.to_owned().into())
    };
    let assets = match asset {
        Some(asset) => hidden("asset", asset),
        None => view! { <label class="code"><span class="caption">"Assets"</span> {typed("assets", "*")}</label> }.into_any(),
    };
    let error = field!(preview.error);
    view! {
        <aside class="panel" aria-label="New backfill" class:idle=move || preview.read().selected.is_empty() && error.read().is_none()>
            {backfill_card("Launched", field!(preview.launched))}
            <form class="card flex flex-col gap-3" aria-busy=move || (!is_current.get()).to_string() on:input=on_input on:submit=on_submit>
                <h2>{if can_operate() { "New backfill" } else { "Preview a backfill" }}</h2>
                {rest_of_address(|name| ["p", "asset", "assets"].contains(&name) || has_control(name) || is_param(name))}
                {assets}
                <div class="flex items-end gap-1.5">
                    <label class="code grow"><span class="caption">"Partitions"</span> {typed("p", "all, or 2013-03..2013-05")}</label>
                    <button class="button">"Preview"</button>
                </div>
                <div aria-live="polite" data-testid="selected">
                    <p class="whitespace-pre-wrap text-danger">{error}</p>
                    <p>{field!(preview.selected)}</p>
                    <p class="whitespace-pre-line text-muted">{field!(preview.window)}</p>
                </div>
                <div role="group" aria-label="Statuses to rebuild" class="flex flex-wrap gap-1.5">
                    {each(field!(preview.statuses), by_place, status_toggle)}
                </div>
                {common_options()}
                {table(field!(preview.work))}
                {each(field!(preview.warnings), by_place, warning)}
                {param_fields(field!(preview.params))}
                {rare_options(field!(preview.can_refresh_fully))}
                <div class="bottom-0 -mx-1 flex flex-col gap-2 border-t border-line bg-card px-1 py-2 lg:sticky">
                    <p data-testid="estimate">{field!(preview.estimate)}</p>
                    {launch_control(preview, is_current, launch)}
                </div>
                {when(move || !preview.read().command.is_empty(), move || exact_plan(preview))}
            </form>
        </aside>
    }
    .into_any()
}

fn status_toggle(status: Memo<Link>) -> AnyView {
    let value = move || status.read().changes.first().map(|(_, value)| value.clone());
    view! {
        <button class="chip" name="only" value=value aria-pressed=move || status.read().is_current.to_string()>
            {counted_label(status, field!(status.label).into())}
        </button>
    }
    .into_any()
}

fn warning(warning: Memo<Warning>) -> AnyView {
    let fix = |fix: Memo<Link>| (" ", link(fix, "link")).into_any();
    view! { <p class="warning">{field!(warning.text)} {each(field!(warning.fixes), by_place, fix)}</p> }.into_any()
}

fn launch_control(preview: Memo<Preview>, is_current: Signal<bool>, launch: Post) -> AnyView {
    if !can_operate() {
        return view! { <p class="text-muted">"It takes an operator to launch this."</p> }
            .into_any();
    }
    let runs = Memo::new(move |_| words::count(preview.read().runs, "run"));
    let button = move |verb: &'static str| {
        let label = move || match preview.read().runs {
            0 => "Nothing to launch".to_owned(),
            _ if preview.read().digest.is_empty() => "Launched".to_owned(),
            _ => format!("{verb} {}", runs.read()),
        };
        view! {
            <button
                class="button primary"
                formmethod="post"
                formaction=launch.path
                name="digest"
                value=field!(preview.digest)
                disabled=move || !is_current.get() || preview.read().runs == 0 || preview.read().digest.is_empty()
            >
                {label}
            </button>
        }
        .into_any()
    };
    let asks = move || preview.read().confirmation.is_some();
    let asking = move || {
        view! {
            <details class="confirm">
                <summary class="button primary">"Launch " {runs} "…"</summary>
                <div class="warning flex flex-col gap-2">
                    <p>{field!(preview.confirmation)}</p>
                    {button("Yes, launch")}
                </div>
            </details>
        }
        .into_any()
    };
    (when(asks, asking), when(move || !asks(), move || button("Launch"))).into_any()
}

fn exact_plan(preview: Memo<Preview>) -> AnyView {
    let notices = Notices::current();
    let copy = move |_| {
        let _ = window().navigator().clipboard().write_text(&preview.read_untracked().command);
        notices.show(Ok("Copied the command.".to_owned()));
    };
    view! {
        <details>
            <summary class="link">"Exact partitions"</summary>
            {table(field!(preview.partitions))}
        </details>
        <details>
            <summary class="link" on:click=copy>"Copy as a command"</summary>
            <p class="code select-all pt-2" data-testid="command">{field!(preview.command)}</p>
        </details>
    }
    .into_any()
}
