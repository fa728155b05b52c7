//! Describes a run, and cuts one page out of its log.

use infill_core::text::strip_ansi;
use infill_engine::service::Service;
use infill_wire::{Log, OutsideRun, OutsideSource, OutsideState, Result, Run, RunId, words};

use super::ansi::StyleReader;
use super::data::{LogLine, RunData, RunParams};
use crate::components::pager::Pager;
use crate::components::wording::{
    TimeFormatter, asset_link, backfill_link, run_partitions, source_name,
};
use crate::components::{Link, Table, Text};

const LINES_PER_PAGE: usize = 500;

pub async fn load(service: &Service, id: RunId, params: &RunParams) -> Result<RunData> {
    let Log { run, outside, text, .. } = service.whole_log(id).await?;
    let (lines, pager) = page_of_log(&text, params);
    if let Some(outside) = outside {
        return Ok(RunData {
            state: outside.state.into(),
            about: vec![
                Text::plain("An outside run").linked_to("/outside".to_owned()),
                Text::plain(" · "),
                Text::code(&outside.job),
            ],
            facts: facts_of_outside_run(&outside, &TimeFormatter::of(service)),
            can_give_up: outside.state == OutsideState::Running
                && outside.source != OutsideSource::Track,
            error: outside.error,
            lines,
            pager,
        });
    }
    let mut about = vec![asset_link(&run.asset)];
    let partitions = run_partitions(service, run.backfill, std::slice::from_ref(&run)).await?;
    let named = partitions.into_iter().filter(|partitions| !partitions.text.is_empty());
    about.extend(named.flat_map(|partitions| [Text::plain(" · "), partitions]));
    Ok(RunData {
        state: run.state.into(),
        about,
        facts: facts(&run, &TimeFormatter::of(service)),
        error: run.error,
        can_give_up: false,
        lines,
        pager,
    })
}

fn facts(run: &Run, times: &TimeFormatter) -> Table {
    let mut table = Table::new(
        "About the run",
        &["Backfill", "Attempt", "Started", "Took", "Cost", "Version", "Worker"],
    );
    let cells = vec![
        backfill_link(run.backfill),
        Text::plain(run.attempt.to_string()),
        times.instant(&run.started_at),
        Text::plain(run.seconds.map(words::duration).unwrap_or_default()),
        Text::plain(run.cost.map_or("–".to_owned(), words::amount)),
        Text::code(&run.version),
        Text::plain(run.worker.to_string()),
    ];
    table.push(run.id, cells);
    table
}

fn facts_of_outside_run(run: &OutsideRun, times: &TimeFormatter) -> Table {
    let mut table = Table::new(
        "About the run",
        &["Source", "Assets", "Partitions", "Started", "Took", "Reported by"],
    );
    let cells = vec![
        Text { href: run.link.clone(), ..Text::plain(source_name(run.source)) },
        match &run.assets[..] {
            [only] => asset_link(only),
            several => Text::plain(several.join(", ")),
        },
        Text::plain(if run.partitions > 0 {
            words::number(run.partitions)
        } else {
            "–".to_owned()
        }),
        times.instant(&run.started_at),
        Text::plain(run.seconds.map(words::duration).unwrap_or_default()),
        Text::plain(&run.by),
    ];
    table.push(run.id, cells);
    table
}

fn page_of_log(log: &str, params: &RunParams) -> (Vec<LogLine>, Pager) {
    let matches = params.search.matcher();
    let is_wanted = |line: &str| params.search.is_empty() || matches(&strip_ansi(line));
    let found: Vec<(usize, &str)> =
        (1..).zip(log.lines()).filter(|(_, line)| is_wanted(line)).collect();
    let end = params.last_line.unwrap_or(found.len()).min(found.len());
    let start = end.saturating_sub(LINES_PER_PAGE);
    let mut styles = StyleReader::default();
    let shown = found[start..end].iter();
    let lines = shown.map(|&(number, line)| LogLine { number, pieces: styles.read_line(line) });
    (lines.collect(), pager(start..end, found.len(), params))
}

/// `shown` are indices among the `found` lines that match the search.
fn pager(shown: std::ops::Range<usize>, found: usize, params: &RunParams) -> Pager {
    let noun = if params.search.is_empty() { "line" } else { "matching line" };
    let total = words::count(found as u64, noun);
    if found <= LINES_PER_PAGE {
        return Pager { summary: if found > 0 { total } else { String::new() }, links: Vec::new() };
    }
    let up_to = |label: &str, last: usize| Link::new(label, &[("page", &last.to_string())]);
    Pager {
        summary: format!(
            "{} to {} of {total}",
            words::number(shown.start as u64 + 1),
            words::number(shown.end as u64)
        ),
        links: vec![
            up_to("Start", LINES_PER_PAGE).enabled_if(shown.start > 0),
            up_to("Earlier", shown.start.max(LINES_PER_PAGE)).enabled_if(shown.start > 0),
            up_to("Later", shown.end + LINES_PER_PAGE).enabled_if(shown.end < found),
            Link::new("End", &[("page", "")]).enabled_if(params.last_line.is_some()),
        ],
    }
}
