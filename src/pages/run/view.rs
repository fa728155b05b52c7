//! The components of a run's page.

use std::time::Duration;

use leptos::prelude::*;
use leptos_meta::Title;

use super::actions::EndOutsideRun;
use super::data::{LogLine, RunData, RunParams, StyledText};
use super::load_run;
use crate::address::{Query, paths};
use crate::components::forms::{ActionButton, FormAction, Hidden};
use crate::components::pager::PagerBar;
use crate::components::{EmptyNote, SearchForm, Sentence, StateBadge, TableView, Tone};
use crate::live::{Events, LiveData, When, field};

/// A run in progress is also fetched on a timer, because its clock moves without any event, and a tab
/// in the background has no event stream.
const REFRESH_EVERY: Duration = Duration::from_millis(500);

/// `id` is the text in the path, which need not be a number.
#[component]
pub fn RunPage(id: String) -> AnyView {
    let title = format!("Run {id}");
    let id = StoredValue::new(id);
    let load = move |query: &Query| {
        let (id, params) = (paths::parse_id("run", &id.read_value()), RunParams::from_query(query));
        async move { load_run(id?, params).await }
    };
    view! {
        <Title text=title />
        <LiveData load let:loaded><Content id=id.get_value() run=loaded.data /></LiveData>
    }
    .into_any()
}

#[component]
fn Content(id: String, run: Memo<RunData>) -> AnyView {
    let (state, error, lines) = (field!(run.state), field!(run.error), field!(run.lines));
    let id_for_form = StoredValue::new(id.clone());
    Events::current().poll(REFRESH_EVERY, move || state.get() == Tone::Running);
    view! {
        <div class="page-title">
            <h1>{format!("Run {id}")}</h1>
            <StateBadge state />
            <p class="text-muted grow"><Sentence pieces=field!(run.about) /></p>
            <When holds=move || run.read().can_give_up>
                <ActionButton action={FormAction::new::<EndOutsideRun>()} label="Give it up">
                    <Hidden name="id" value=id_for_form.get_value() />
                </ActionButton>
            </When>
        </div>
        {move || error.get().map(|error| view! { <p class="warning refusal code">{error}</p> })}
        <div class="card"><TableView table=field!(run.facts) /></div>
        <section class="card">
            <div class="toolbar">
                <h2 class="grow">"Log"</h2>
                <SearchForm label="Search the log" />
                <a class="button" href=paths::run_log(&id) download=""><i class="icon icon-download"></i> "Download"</a>
            </div>
            <div class="log code" role="region" aria-label="Output" tabindex="0">
                <div><For each=move || lines.get() key=LogLine::clone let:line><Line line /></For></div>
            </div>
            <EmptyNote is_empty=move || lines.read().is_empty() note="No output to show." />
            <PagerBar pager=field!(run.pager) />
        </section>
    }
    .into_any()
}

#[component]
fn Line(line: LogLine) -> AnyView {
    let piece = |StyledText { class, text }| view! { <span class=class>{text}</span> };
    view! { <p data-line=line.number>{line.pieces.into_iter().map(piece).collect_view()}</p> }
        .into_any()
}
