//! Adds up the comparisons of a staged backfill, and picks out what looks wrong.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use infill_wire::{
    AssetDiff, ColumnDiff, Diff, DiffRequest, EXCLUSION_PREFIX, Finding, FindingKind, Metadata,
    Result, Sample, split_patterns, words,
};

use super::{Comparison, SampleRow, Side, StagedPartition};
use crate::catalog::{Graph, match_names};
use crate::partition::selection::{self, SelectionTarget};
use crate::partition::{PartitionSet, Span};
use crate::schedule::{AssetWork, Backfill};
use crate::text::StableHasher;

const MAX_SAMPLES_OF_AN_ASSET: usize = 20;

/// `staged` is all that the backfill has staged, in the order of its assets and of their partitions.
pub fn describe_diff(
    graph: &Graph,
    backfill: &Backfill,
    staged: &[StagedPartition],
    request: &DiffRequest,
) -> Result<Diff> {
    let mut diff = Diff { digest: digest_of(backfill, staged), ..Diff::default() };
    for (work_index, selected) in choose(graph, backfill, request)? {
        let work = &backfill.asset_work[work_index];
        let is_chosen = |staged: &&StagedPartition| {
            staged.work_index == work_index && selected.contains(staged.partition)
        };
        let chosen: Vec<&StagedPartition> = staged.iter().filter(is_chosen).collect();
        let writes = work.asset.and_then(|asset| graph.asset(asset).spec.writes.as_ref());
        diff.assets.push(add_up(work, &chosen, writes.map_or(&[], |writes| &writes.unique)));
        diff.findings.extend(find_suspicious(work, &chosen));
    }
    diff.findings.sort_by_key(|finding| finding.kind);
    Ok(diff)
}

fn digest_of(backfill: &Backfill, staged: &[StagedPartition]) -> String {
    let mut digest = StableHasher::default();
    digest.add(backfill.id.to_string());
    for StagedPartition { work_index, partition, build } in staged {
        let Comparison { before, after, .. } = &build.comparison;
        digest
            .add(work_index.to_string())
            .add(backfill.asset_work[*work_index].space.key(*partition))
            .add(&before.digest)
            .add(&after.digest);
        // Without a hash of its data, only the run tells one build of a partition from another.
        if after.digest.is_empty() {
            digest.add(build.run.to_string());
        }
    }
    digest.finish_hex(8)
}

/// The index of each chosen asset's work, with its selected partitions.
fn choose(
    graph: &Graph,
    backfill: &Backfill,
    request: &DiffRequest,
) -> Result<Vec<(usize, PartitionSet)>> {
    let names: Vec<&str> = backfill.asset_work.iter().map(|work| &*work.name).collect();
    let (mut included, mut excluded) = (Vec::new(), Vec::new());
    for pattern in split_patterns(&request.assets) {
        let list =
            if pattern.starts_with(EXCLUSION_PREFIX) { &mut excluded } else { &mut included };
        let matching = match_names(pattern.trim_start_matches(EXCLUSION_PREFIX), &names);
        list.extend(matching.map_err(|error| error.at(format!("in backfill {}", backfill.id)))?);
    }
    let is_chosen = |index: &usize| {
        (included.is_empty() || included.contains(index)) && !excluded.contains(index)
    };
    let indices: Vec<usize> = (0..names.len()).filter(is_chosen).collect();
    let sets = if request.partitions.trim().is_empty() {
        indices.iter().map(|index| backfill.asset_work[*index].planned.clone()).collect()
    } else {
        let target = |index: &usize| SelectionTarget {
            name: names[*index],
            space: &backfill.asset_work[*index].space,
        };
        selection::select(
            &request.partitions,
            &indices.iter().map(target).collect::<Vec<_>>(),
            graph.now,
        )?
        .0
    };
    Ok(indices.into_iter().zip(sets).collect())
}

fn add_up(work: &AssetWork, staged: &[&StagedPartition], unique: &[String]) -> AssetDiff {
    let comparisons = || staged.iter().map(|staged| &staged.build.comparison);
    let total =
        |count: fn(&Comparison) -> Option<u64>| comparisons().map(count).sum::<Option<u64>>();
    let mut differing: Vec<&StagedPartition> =
        staged.iter().copied().filter(|staged| staged.build.comparison.differs).collect();
    let changed: PartitionSet =
        differing.iter().map(|staged| Span::from(staged.partition)).collect();
    differing.sort_by_key(|staged| {
        Reverse(staged.build.comparison.rows_added.max(staged.build.comparison.rows_removed))
    });
    let samples = differing.iter().flat_map(|staged| {
        pair_up(&work.space.key(staged.partition), &staged.build.comparison.samples, unique)
    });
    AssetDiff {
        asset: work.name.clone(),
        partitions: staged.len() as u64,
        changed: changed.len(),
        selection: if changed.is_empty() { String::new() } else { work.space.selection(&changed) },
        rows_before: total(|comparison| comparison.before.rows),
        rows_after: total(|comparison| comparison.after.rows),
        rows_added: total(|comparison| comparison.rows_added),
        rows_removed: total(|comparison| comparison.rows_removed),
        columns: add_up_columns(comparisons()),
        samples: samples.take(MAX_SAMPLES_OF_AN_ASSET).collect(),
    }
}

fn add_up_columns<'a>(comparisons: impl Iterator<Item = &'a Comparison>) -> Vec<ColumnDiff> {
    let mut columns: Vec<ColumnDiff> = Vec::new();
    for Comparison { before, after, changed_columns, .. } in comparisons {
        let sides = (after.columns.iter().map(|figures| (true, figures)))
            .chain(before.columns.iter().map(|figures| (false, figures)));
        for (is_staged, figures) in sides {
            let index = columns
                .iter()
                .position(|column| column.name == figures.name)
                .unwrap_or_else(|| {
                    columns
                        .push(ColumnDiff { name: figures.name.clone(), ..ColumnDiff::default() });
                    columns.len() - 1
                });
            let column = &mut columns[index];
            column.changed |= changed_columns.contains(&figures.name);
            let (nulls, sum) = if is_staged {
                (&mut column.nulls_after, &mut column.sum_after)
            } else {
                (&mut column.nulls_before, &mut column.sum_before)
            };
            *nulls.get_or_insert(0) += figures.nulls;
            if let Some(part) = figures.sum {
                *sum.get_or_insert(0.0) += part;
            }
        }
    }
    // A column of numbers that has no value on one side adds up to nothing there.
    for column in
        columns.iter_mut().filter(|column| column.sum_before.or(column.sum_after).is_some())
    {
        column.sum_before = column.sum_before.or(column.nulls_before.map(|_| 0.0));
        column.sum_after = column.sum_after.or(column.nulls_after.map(|_| 0.0));
    }
    columns
}

/// Joins the old and the new state of each row that the `unique` columns identify.
fn pair_up(partition: &str, rows: &[SampleRow], unique: &[String]) -> Vec<Sample> {
    let identity = |values: &Metadata| -> Option<Vec<serde_json::Value>> {
        let value_of = |name: &String| {
            values
                .iter()
                .find(|(column, _)| column.eq_ignore_ascii_case(name))
                .map(|(_, value)| value.clone())
        };
        unique.iter().map(value_of).collect::<Option<_>>().filter(|_| !unique.is_empty())
    };
    let mut samples: Vec<Sample> = Vec::new();
    for SampleRow { is_staged, values } in rows {
        let is_other_half = |sample: &Sample| {
            let (own, other) = if *is_staged {
                (&sample.after, &sample.before)
            } else {
                (&sample.before, &sample.after)
            };
            own.is_none()
                && identity(values).is_some()
                && other.as_ref().and_then(identity) == identity(values)
        };
        let index = samples.iter().position(is_other_half).unwrap_or_else(|| {
            samples.push(Sample { partition: partition.to_owned(), ..Sample::default() });
            samples.len() - 1
        });
        let sample = &mut samples[index];
        *(if *is_staged { &mut sample.after } else { &mut sample.before }) = Some(values.clone());
    }
    // The samples may have been cut between the two states of a row, and half of one would read as added or removed.
    let may_be_cut = !unique.is_empty() && rows.len() >= Comparison::MAX_SAMPLES;
    samples.pop_if(|last| may_be_cut && (last.before.is_none() || last.after.is_none()));
    samples
}

fn find_suspicious(work: &AssetWork, staged: &[&StagedPartition]) -> Vec<Finding> {
    let mut found: BTreeMap<(FindingKind, String), PartitionSet> = BTreeMap::new();
    for StagedPartition { partition, build, .. } in staged {
        let (comparison, Comparison { before, after, .. }) = (&build.comparison, &build.comparison);
        let mut note = |kind: FindingKind, what: String| {
            found.entry((kind, what)).or_default().insert((*partition).into())
        };
        match (before.rows, after.rows) {
            (Some(1..), Some(0)) => note(FindingKind::LostRows, "lost all its rows".to_owned()),
            (Some(before), Some(after)) if after * 2 < before => {
                note(FindingKind::LostRows, "lost most of its rows".to_owned())
            }
            (None, _) if !before.digest.is_empty() && after.digest.is_empty() => {
                note(FindingKind::LostRows, "lost all its data".to_owned())
            }
            _ => {}
        }
        for column in &after.columns {
            let share_of_nulls = |side: &Side| {
                Some(
                    side.column(&column.name)?.nulls as f64
                        / side.rows.filter(|rows| *rows > 0)? as f64,
                )
            };
            if let Some((before, after)) = share_of_nulls(before).zip(share_of_nulls(after))
                && (after - before >= 0.5 || (after == 1.0 && before < 1.0))
            {
                let extent = if after == 1.0 { "only" } else { "mostly" };
                note(
                    FindingKind::TurnedNull,
                    format!("now has {extent} nulls in `{}`", column.name),
                );
            }
        }
        comparison
            .added_columns()
            .for_each(|name| note(FindingKind::Shape, format!("gained the column `{name}`")));
        comparison
            .removed_columns()
            .for_each(|name| note(FindingKind::Shape, format!("lost the column `{name}`")));
    }
    let finding = |((kind, what), set): ((FindingKind, String), PartitionSet)| {
        let place = match work.space.time.is_some() || work.space.keys.is_some() {
            true => format!(
                " in {} ({})",
                words::count(set.len(), "partition"),
                words::shorten(&work.space.spoken(&set), 80)
            ),
            false => String::new(),
        };
        Finding {
            kind,
            asset: work.name.clone(),
            selection: work.space.selection(&set),
            message: format!("{} {what}{place}", work.name),
        }
    };
    found.into_iter().map(finding).collect()
}
