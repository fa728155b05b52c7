//! A run's page.

use super::ansi::Painter;
use super::wording::{Times, asset_link, backfill_link, run_keys, run_tone};
use super::{form, paging};
use crate::service::Service;
use crate::wire::views::{Link, LogLine, Pager, Query, RunView, Table, Text};
use crate::wire::{Log, Result, Run, words};

const LINES: usize = 500;

pub async fn run(service: &Service, id: &str, query: &Query) -> Result<RunView> {
    let Log { run, text, .. } = service.whole_log(form::id("run", id)?).await?;
    let (lines, pager) = page(&text, query);
    Ok(RunView {
        state: run_tone(run.state),
        about: vec![asset_link(&run.asset), Text::plain(" "), Text::code(run_keys(&run))],
        facts: facts(&run, &Times::of(service).await?),
        error: run.error,
        lines,
        pager,
    })
}

fn facts(run: &Run, times: &Times) -> Table {
    let mut table = Table::new(
        "About the run",
        &["Backfill", "Attempt", "Started", "Took", "Cost", "Version", "Worker"],
    );
    let cells = vec![
        backfill_link(Some(run.backfill)),
        Text::plain(run.attempt.to_string()),
        Text::plain(times.rfc3339(&run.started_at)),
        Text::plain(run.seconds.map(words::duration).unwrap_or_default()),
        Text::plain(run.cost.map(words::amount).unwrap_or_default()),
        Text::code(&run.version),
        Text::plain(run.worker.to_string()),
    ];
    table.push(run.id, cells);
    table
}

/// The last lines that match the search, up to the line that `page` names.
fn page(text: &str, query: &Query) -> (Vec<LogLine>, Pager) {
    let matches = paging::search(query);
    let numbered = (1..).zip(text.lines());
    let found: Vec<(usize, &str)> =
        numbered.filter(|(_, line)| !query.has("q") || matches(&Painter::strip(line))).collect();
    let end = query.get("page").parse().unwrap_or(found.len()).min(found.len());
    let start = end.saturating_sub(LINES);
    let mut painter = Painter::default();
    let lines = found[start..end]
        .iter()
        .map(|&(number, line)| LogLine { number, pieces: painter.paint(line) });
    let lines = lines.collect();

    let total =
        words::count(found.len() as u64, if query.has("q") { "matching line" } else { "line" });
    if found.len() <= LINES {
        return (lines, Pager { summary: total, links: Vec::new() });
    }
    let up_to = |label: &str, end: usize| Link::new(label, &[("page", &end.to_string())]);
    let pager = Pager {
        summary: format!(
            "{} to {} of {total}",
            words::number(start as u64 + 1),
            words::number(end as u64)
        ),
        links: vec![
            up_to("Start", LINES).enabled_if(start > 0),
            up_to("Earlier", start.max(LINES)).enabled_if(start > 0),
            up_to("Later", end + LINES).enabled_if(end < found.len()),
            Link::new("End", &[("page", "")]).enabled_if(query.has("page")),
        ],
    };
    (lines, pager)
}
