//! Words and sizes the differences of a staged backfill.

use std::collections::BTreeMap;

use infill_core::partition::{Partition, PartitionSet, Span};
use infill_core::schedule::{AssetWork, Comparison, Side, StagedPartition, describe_diff};
use infill_engine::service::Service;
use infill_wire::{AssetDiff, BackfillId, Diff, DiffRequest, Result, Role, words};

use super::data::{AssetDetail, AssetStrip, BarPair, ReviewData, ReviewParams, StripCell, Total};
use super::tables::{self, movement};
use crate::address::{Query, paths};
use crate::components::wording::{
    TimeFormatter, asset_link, full_sentence, in_page_words, percent,
};
use crate::components::{Link, Text, backfill_list, stage};

const MOST_CELLS: usize = 93;
const MOST_BARS: usize = 31;
const MOST_BAR_LABELS: usize = 8;
const MOST_ASSETS: usize = 100;
const MOST_MEASURES: usize = 8;
const MOST_WARNINGS: usize = 12;
const ROWS_MEASURE: &str = "*";

/// What is charted: the sum of a column, or else the number of rows.
#[derive(Clone, Copy)]
pub struct Measure<'a>(pub Option<&'a str>);

impl Measure<'_> {
    pub fn of(self, side: &Side) -> f64 {
        match self.0 {
            Some(name) => side.column(name).and_then(|column| column.sum).unwrap_or(0.0),
            None => side.rows.unwrap_or(0) as f64,
        }
    }

    fn label(self) -> String {
        self.0.map_or("Rows".to_owned(), |name| format!("Sum of {name}"))
    }
}

pub async fn load(
    service: &Service,
    id: BackfillId,
    params: &ReviewParams,
    role: Role,
) -> Result<ReviewData> {
    let detail = service.backfill_detail(id).await?;
    let (backfill, times) = (&detail.backfill, TimeFormatter::of(service));
    let compared = service.with_staged(id, role, |mirror, scheduled, staged| {
        let graph = mirror.scheduler.graph();
        let whole = describe_diff(graph, scheduled, staged, &DiffRequest::default())?;
        let first_changed = whole.assets.iter().position(|asset| asset.changed > 0);
        let chosen = scheduled.work_index_of(&params.asset).or(first_changed).unwrap_or(0);
        let of_asset = |index: usize| {
            staged.iter().filter(|staged| staged.work_index == index).collect::<Vec<_>>()
        };
        let strips = scheduled
            .asset_work
            .iter()
            .enumerate()
            .take(MOST_ASSETS)
            .map(|(index, work)| strip(id, work, &of_asset(index), index == chosen));

        let work = &scheduled.asset_work[chosen];
        let request =
            DiffRequest { assets: vec![work.name.clone()], partitions: params.partitions.clone() };
        let (narrowed, mut own) =
            (describe_diff(graph, scheduled, staged, &request)?, of_asset(chosen));
        if !params.partitions.is_empty() {
            let target = infill_core::partition::selection::SelectionTarget {
                name: &work.name,
                space: &work.space,
            };
            let selected = infill_core::partition::selection::select(
                &params.partitions,
                &[target],
                graph.now,
            )?
            .0;
            own.retain(|staged| selected[0].contains(staged.partition));
        }
        let changed_key = own
            .iter()
            .find(|staged| staged.build.comparison.differs)
            .map(|staged| (work.name.clone(), work.space.key(staged.partition)));
        Ok((
            strips.collect::<Vec<_>>(),
            asset_detail(id, work, &narrowed.assets[0], &own, params, role),
            changed_key,
            whole,
        ))
    });
    let (assets, asset_detail, changed_key, diff): (_, _, _, Diff) = compared.await??;

    let stage = stage::loader::summary(service, &detail);
    let edit = match changed_key.filter(|_| stage.can_publish) {
        Some((asset, key)) => {
            service.why(&asset, &key, role).await.map(|why| why.code_change).unwrap_or_default()
        }
        None => Vec::new(),
    };
    let counts = &backfill.counts;
    let skipped = if counts.skipped > 0 {
        format!(", and skipped {} whose inputs came out the same", words::number(counts.skipped))
    } else {
        String::new()
    };
    let changed = words::count(diff.assets.iter().map(|asset| asset.changed).sum(), "partition");
    Ok(ReviewData {
        title: backfill_list::loader::title(backfill),
        state: backfill.state.into(),
        about: vec![
            Text::plain(format!("Launched by {} ", backfill.created_by)),
            times.instant(&backfill.created_at),
            Text::plain(format!(
                ". It built {} aside{skipped}.",
                words::count(counts.succeeded, "partition")
            )),
        ],
        stage,
        effect: format!(
            "This replaces the live data of {changed}, and keeps what it replaces for an undo."
        ),
        warnings: warnings(id, &detail.warnings, &diff),
        headline: diff.summary(),
        digest: diff.digest,
        assets,
        edit,
        detail: asset_detail,
    })
}

fn narrowed_to(id: BackfillId, asset: &str, selection: &str) -> String {
    Query::default().with(&[("asset", asset), ("p", selection)]).href(&paths::review(id))
}

fn warnings(id: BackfillId, outdated: &[String], diff: &Diff) -> Vec<Vec<Text>> {
    let outdated =
        outdated.iter().map(|warning| vec![Text::plain(full_sentence(&in_page_words(warning)))]);
    let suspicious = diff.findings.iter().map(|finding| {
        vec![
            Text::plain(format!("{}. ", finding.message)),
            Text::plain("Look at it").linked_to(narrowed_to(
                id,
                &finding.asset,
                &finding.selection,
            )),
        ]
    });
    let mut warnings: Vec<Vec<Text>> = outdated.chain(suspicious).collect();
    if warnings.len() > MOST_WARNINGS {
        let rest = warnings.split_off(MOST_WARNINGS).len();
        warnings.push(vec![Text::plain(format!("And {rest} more, which infill diff {id} lists."))]);
    }
    warnings
}

/// How many rows differ, counting one that was altered once.
pub fn rows_differing(comparison: &Comparison) -> u64 {
    comparison.rows_added.max(comparison.rows_removed).unwrap_or(0)
}

/// Cuts `set` into at most `most` parts: by time if it has any, and otherwise by key.
fn divide(work: &AssetWork, set: &PartitionSet, most: usize) -> Vec<PartitionSet> {
    if work.space.time.is_none() {
        let partitions: Vec<Partition> = set.partitions().collect();
        return partitions
            .chunks(partitions.len().div_ceil(most).max(1))
            .map(|chunk| chunk.iter().copied().map(Span::from).collect())
            .collect();
    }
    let steps: Vec<u32> = set.in_any_lane().partitions().map(|partition| partition.step).collect();
    steps
        .chunks(steps.len().div_ceil(most).max(1))
        .map(|chunk| set.in_steps(chunk[0]..chunk[chunk.len() - 1] + 1))
        .collect()
}

fn by_partition<'a>(staged: &[&'a StagedPartition]) -> BTreeMap<Partition, &'a Comparison> {
    staged.iter().map(|staged| (staged.partition, &staged.build.comparison)).collect()
}

fn strip(
    id: BackfillId,
    work: &AssetWork,
    staged: &[&StagedPartition],
    is_chosen: bool,
) -> AssetStrip {
    let comparisons = by_partition(staged);
    let cell = |part: PartitionSet| {
        let built: Vec<&Comparison> = part
            .partitions()
            .filter_map(|partition| comparisons.get(&partition).copied())
            .collect();
        let (rows, differing): (u64, u64) = (
            built.iter().filter_map(|built| built.before.rows.max(built.after.rows)).sum(),
            built.iter().copied().map(rows_differing).sum(),
        );
        let (level, verdict) = match built.iter().any(|built| built.differs) {
            false if built.is_empty() => (0, "not rebuilt".to_owned()),
            false => (0, "the same".to_owned()),
            true if differing == 0 => (2, "differs".to_owned()),
            true => (
                1 + u8::from(differing * 10 > rows) + u8::from(differing * 2 > rows),
                format!("{} of {} changed", words::number(differing), words::count(rows, "row")),
            ),
        };
        let (name, selection) = if work.space.time.is_some() || work.space.keys.is_some() {
            (work.space.spoken(&part), work.space.selection(&part))
        } else {
            (work.name.clone(), String::new())
        };
        StripCell {
            level,
            description: format!("{}: {verdict}", words::shorten(&name, 60)),
            href: narrowed_to(id, &work.name, if selection.len() < 200 { &selection } else { "" }),
        }
    };
    let changed = comparisons.values().filter(|comparison| comparison.differs).count() as u64;
    AssetStrip {
        link: Link::new(&work.name, &[("asset", &work.name), ("p", ""), ("measure", "")])
            .current_if(is_chosen),
        count: format!("{} of {}", words::number(changed), words::number(comparisons.len() as u64)),
        cells: divide(work, &work.planned, MOST_CELLS).into_iter().map(cell).collect(),
    }
}

fn asset_detail(
    id: BackfillId,
    work: &AssetWork,
    diff: &AssetDiff,
    staged: &[&StagedPartition],
    params: &ReviewParams,
    role: Role,
) -> AssetDetail {
    let mut summed: Vec<_> = diff
        .columns
        .iter()
        .filter(|column| column.sum_before.or(column.sum_after).is_some())
        .collect();
    summed.sort_by_key(|column| column.sum_before == column.sum_after);
    let asked = summed.iter().find(|column| column.name == params.measure);
    let charted = asked.or(summed
        .first()
        .filter(|column| params.measure != ROWS_MEASURE && column.sum_before != column.sum_after));
    let measure = Measure(charted.map(|column| &*column.name));
    let link = |choice: Measure| {
        Link::new(
            choice.label(),
            &[("asset", &work.name), ("measure", choice.0.unwrap_or(ROWS_MEASURE))],
        )
        .current_if(choice.0 == measure.0)
    };
    let choices = summed
        .iter()
        .take(MOST_MEASURES)
        .map(|column| Measure(Some(&column.name)))
        .chain([Measure(None)]);

    let mut totals = Vec::new();
    if let Some((before, after)) = diff.rows_before.zip(diff.rows_after) {
        totals.push(total("Rows".to_owned(), before as f64, after as f64));
        let differing: u64 =
            staged.iter().map(|staged| rows_differing(&staged.build.comparison)).sum();
        totals.push(Total {
            label: "Rows that differ".to_owned(),
            value: words::number(differing),
            change: percent(differing, before.max(after)),
        });
    }
    totals.extend(charted.map(|column| {
        total(measure.label(), column.sum_before.unwrap_or(0.0), column.sum_after.unwrap_or(0.0))
    }));

    let mut title = vec![asset_link(&work.name)];
    if !params.partitions.is_empty() {
        let selected: PartitionSet =
            staged.iter().map(|staged| Span::from(staged.partition)).collect();
        let spoken = if selected.is_empty() {
            params.partitions.clone()
        } else {
            work.space.spoken(&selected)
        };
        title.extend([
            Text::plain(format!(" · {} · ", words::shorten(&spoken, 60))),
            Text::plain("Show all").linked_to(narrowed_to(id, &work.name, "")),
        ]);
    }
    let (sample_headings, samples) = tables::samples(diff);
    let has_rows = diff.rows_after.is_some() && !staged.is_empty();
    AssetDetail {
        title,
        totals: if has_rows { totals } else { Vec::new() },
        measures: if has_rows && !summed.is_empty() { choices.map(link).collect() } else { Vec::new() },
        bars: if has_rows { bars(work, staged, measure) } else { Vec::new() },
        largest_changes: tables::largest_changes(work, staged, measure, |selection| narrowed_to(id, &work.name, selection)),
        columns: tables::columns(diff),
        note: match () {
            () if staged.is_empty() => "None of it has been rebuilt, because it is still to run or its inputs came out the same.",
            () if diff.changed == 0 => "It came out exactly as it is live.",
            () if !has_rows => "Its data is not in rows that infill can read, so it is compared as a whole.",
            () if role != Role::Operator => "It takes an operator to see sample rows.",
            () => "",
        }
        .to_owned(),
        sample_headings,
        samples,
    }
}

fn total(label: String, before: f64, after: f64) -> Total {
    let change = if words::figure(before) == words::figure(after) {
        "no change".to_owned()
    } else {
        format!("from {}, {}", words::figure(before), movement(before, after))
    };
    Total { label, value: words::figure(after), change }
}

/// A single pair would say no more than the totals do, so then there are none.
fn bars(work: &AssetWork, staged: &[&StagedPartition], measure: Measure) -> Vec<BarPair> {
    let comparisons = by_partition(staged);
    let parts = divide(work, &comparisons.keys().copied().map(Span::from).collect(), MOST_BARS);
    let sums = |part: &PartitionSet| {
        let sum = |side: fn(&Comparison) -> &Side| {
            part.partitions()
                .map(|partition| measure.of(side(comparisons[&partition])))
                .sum::<f64>()
        };
        [sum(|comparison| &comparison.before), sum(|comparison| &comparison.after)]
    };
    let values: Vec<[f64; 2]> = parts.iter().map(sums).collect();
    let highest =
        values.iter().flatten().fold(f64::MIN_POSITIVE, |highest, value| highest.max(value.abs()));
    let pair = |(index, (part, values)): (usize, (&PartitionSet, &[f64; 2]))| {
        let first = part.oldest().map_or(0..0, |first| first.step..first.step + 1);
        let start = work.space.spoken(&if work.space.time.is_some() {
            work.space.across_lanes(first)
        } else {
            part.clone()
        });
        BarPair {
            label: if index % parts.len().div_ceil(MOST_BAR_LABELS) == 0 {
                words::shorten(&start, 18)
            } else {
                String::new()
            },
            description: format!(
                "{}: live {}, staged {}",
                words::shorten(&work.space.spoken(part), 60),
                words::figure(values[0]),
                words::figure(values[1])
            ),
            heights: values.map(|value| (value.abs() / highest * 100.0).ceil() as u8),
        }
    };
    parts.iter().zip(&values).enumerate().filter(|_| parts.len() > 1).map(pair).collect()
}
