//! Makes tables of the outside runs, and of the outputs that matched nothing.

use infill_engine::service::Service;
use infill_wire::{OutsideRun, Result, UnmatchedOutput, words};

use super::data::{OutsideData, OutsideParams};
use crate::address::paths;
use crate::components::wording::{TimeFormatter, asset_link, source_name};
use crate::components::{Table, Text, capitalised, pager};

const ROWS_PER_PAGE: usize = 50;

pub async fn load(service: &Service, params: &OutsideParams) -> Result<OutsideData> {
    let times = TimeFormatter::of(service);
    // One more than a page is fetched, to learn whether there is an older page.
    let mut runs = service.outside_runs(params.before, ROWS_PER_PAGE as u32 + 1).await?;
    let older = (runs.len() > ROWS_PER_PAGE).then(|| runs[ROWS_PER_PAGE - 1].id);
    runs.truncate(ROWS_PER_PAGE);
    Ok(OutsideData {
        runs: run_table(runs, &times),
        pager: pager::loader::newest_first(params.before, older),
        unmatched: unmatched_table(service.unmatched_outputs().await?, &times),
    })
}

fn run_table(runs: Vec<OutsideRun>, times: &TimeFormatter) -> Table {
    let mut table = Table::new(
        "Runs",
        &["Run", "State", "Job", "Source", "Assets", "Partitions", "Started", "Took"],
    );
    for run in runs {
        let cells = vec![
            Text::plain(format!("Run {}", run.id)).linked_to(paths::run(run.id)),
            Text::plain(run.state.as_str()).with_swatch(run.state.into()),
            Text::code(words::shorten(&run.job, 80)),
            Text { href: run.link, ..Text::plain(source_name(run.source)) },
            match &run.assets[..] {
                [only] => asset_link(only),
                several => Text::plain(words::shorten(&several.join(", "), 60)),
            },
            Text::plain(if run.partitions > 0 {
                words::number(run.partitions)
            } else {
                String::new()
            }),
            times.instant(&run.started_at),
            Text::plain(run.seconds.map(words::duration).unwrap_or_default()),
        ];
        table.push(run.id, cells);
    }
    table
}

fn unmatched_table(outputs: Vec<UnmatchedOutput>, times: &TimeFormatter) -> Table {
    let mut table = Table::new(
        "OpenLineage outputs that matched nothing",
        &["Output", "Job", "Why", "Line to add", "Last seen"],
    );
    for UnmatchedOutput { namespace, name, job, reason, fix, last_seen } in outputs {
        let cells = vec![
            Text::code(&name),
            Text::code(job),
            Text::plain(capitalised(&reason)),
            Text::code(fix),
            times.instant(&last_seen),
        ];
        table.push(format!("{namespace}\n{name}"), cells);
    }
    table.cut_to(ROWS_PER_PAGE)
}
