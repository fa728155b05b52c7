//! One run and its log.

use std::time::Duration;

use leptos::prelude::*;
use leptos_meta::Title;

use crate::web::address::Address;
use crate::web::components::{SearchForm, empty_note, pager, sentence, state_badge, table};
use crate::web::events::Events;
use crate::web::live::{Live, live};
use crate::web::problem::Problem;
use crate::wire::views::{LogLine, RunView, Tone, paths};
#[cfg(feature = "ssr")]
use crate::{host::answer, service::views, wire::views::Query};

/// A tab in the background has no event stream, and the run's clock moves without one.
const FOLLOW_EVERY: Duration = Duration::from_millis(500);

#[server(prefix = "/ui/view", endpoint = "run")]
async fn load_run(id: String, query: String) -> Result<RunView, Problem> {
    answer(|service| async move { views::run(&service, &id, &Query::parse(&query)).await }).await
}

pub fn run(id: String) -> AnyView {
    let title = format!("Run {id}");
    let id = StoredValue::new(id);
    let load = move |query| load_run(id.get_value(), query);
    view! { <Title text=title /> {live(Address::current().query, load, move |live| page(&id.get_value(), live))} }.into_any()
}

fn page(id: &str, Live { data: run, .. }: Live<RunView>) -> AnyView {
    let state = field!(run.state);
    Events::current().poll(FOLLOW_EVERY, move || state.get() == Tone::Running);
    let (error, lines) = (field!(run.error), field!(run.lines));
    view! {
        <div class="flex flex-wrap items-center gap-x-3 gap-y-2">
            <h1>{format!("Run {id}")}</h1>
            {state_badge(state)}
            <p class="text-muted">{sentence(field!(run.about))}</p>
        </div>
        {move || error.get().map(|error| view! { <p class="warning refusal code">{error}</p> })}
        <div class="card">{table(field!(run.facts))}</div>
        <section class="card">
            <div class="toolbar">
                <h2 class="grow">"Log"</h2>
                <SearchForm label="Search the log" />
                <a class="button" href=paths::run_log(id) download="">"Download"</a>
            </div>
            <div class="log code" role="region" aria-label="Output" tabindex="0">
                <div><For each=move || lines.get() key=LogLine::clone children=line /></div>
            </div>
            {empty_note(move || lines.read().is_empty(), "No output to show.")}
            {pager(field!(run.pager))}
        </section>
    }
    .into_any()
}

fn line(line: LogLine) -> AnyView {
    let piece = |(class, text): (String, String)| view! { <span class=class>{text}</span> };
    view! { <p data-line=line.number>{line.pieces.into_iter().map(piece).collect_view()}</p> }
        .into_any()
}
