//! The tables of the review page: the partitions and the columns that changed, and sample rows.

use infill_core::partition::Span;
use infill_core::schedule::{AssetWork, Comparison, StagedPartition};
use infill_wire::{AssetDiff, Metadata, words};

use super::data::SampleLine;
use super::loader::{Measure, rows_differing};
use crate::components::{Table, Text};

const MOST_PARTITIONS: usize = 6;
const MOST_COLUMNS: usize = 20;
const MOST_SAMPLES: usize = 6;

/// Such as "-7.4%".
pub fn movement(before: f64, after: f64) -> String {
    match (after - before) / before.abs() * 100.0 {
        _ if before == after => "none".to_owned(),
        share if !share.is_finite() => "new".to_owned(),
        share if share.abs() < 0.05 => "under 0.1%".to_owned(),
        share => format!("{share:+.1}%"),
    }
}

pub fn largest_changes(
    work: &AssetWork,
    staged: &[&StagedPartition],
    measure: Measure,
    href_of: impl Fn(&str) -> String,
) -> Table {
    let size = |comparison: &Comparison| {
        (measure.of(&comparison.after) - measure.of(&comparison.before)).abs()
    };
    let mut differing: Vec<_> = staged
        .iter()
        .map(|staged| (staged.partition, &staged.build.comparison))
        .filter(|(_, comparison)| comparison.differs)
        .collect();
    differing.sort_by(|(_, one), (_, other)| {
        size(other).total_cmp(&size(one)).then(rows_differing(other).cmp(&rows_differing(one)))
    });
    let has_rows = differing.iter().any(|(_, comparison)| comparison.after.rows.is_some());
    let headings: &[&str] = if has_rows {
        &["Largest changes first", "Rows", "Rows that differ", "Live", "Staged", "Change"]
    } else {
        &["Partitions that differ"]
    };
    let mut table = Table::new("Largest changes", headings);
    for (partition, comparison) in
        differing.into_iter().filter(|_| work.space.time.is_some() || work.space.keys.is_some())
    {
        let (set, [before, after]) = (
            Span::from(partition).into(),
            [&comparison.before, &comparison.after].map(|side| measure.of(side)),
        );
        let figures = [
            words::number(comparison.after.rows.unwrap_or(0)),
            words::number(rows_differing(comparison)),
            words::figure(before),
            words::figure(after),
            movement(before, after),
        ];
        let name =
            Text::plain(work.space.spoken(&set)).linked_to(href_of(&work.space.selection(&set)));
        table.push(
            work.space.key(partition),
            [name].into_iter().chain(figures.map(Text::plain)).take(headings.len()).collect(),
        );
    }
    table.cut_to(MOST_PARTITIONS)
}

pub fn columns(diff: &AssetDiff) -> Table {
    let mut table = Table::new(
        "Columns that changed",
        &["Columns that changed", "Live nulls", "Staged nulls", "Live sum", "Staged sum", "Change"],
    );
    for column in diff.columns.iter().filter(|column| column.changed) {
        let change = match (
            column.sum_before.zip(column.sum_after),
            column.nulls_before,
            column.nulls_after,
        ) {
            (_, None, _) => "new column".to_owned(),
            (_, _, None) => "gone".to_owned(),
            (Some((before, after)), ..) if before != after => movement(before, after),
            _ => "other values".to_owned(),
        };
        let figures = [
            column.nulls_before.map(words::number),
            column.nulls_after.map(words::number),
            column.sum_before.map(words::figure),
            column.sum_after.map(words::figure),
            Some(change),
        ];
        table.push(
            &column.name,
            [Text::code(&column.name)]
                .into_iter()
                .chain(figures.map(|figure| Text::plain(figure.unwrap_or("–".to_owned()))))
                .collect(),
        );
    }
    table.cut_to(MOST_COLUMNS)
}

/// The headings, and a line for each state of each sample, with the live state above the staged one.
pub fn samples(diff: &AssetDiff) -> (Vec<String>, Vec<SampleLine>) {
    let shown = &diff.samples[..diff.samples.len().min(MOST_SAMPLES)];
    let rows = || shown.iter().flat_map(|sample| [&sample.before, &sample.after]).flatten();
    let names = diff.columns.iter().map(|column| column.name.clone());
    let headings: Vec<String> =
        names.filter(|name| rows().any(|row| row.contains_key(name))).collect();
    let mut lines = Vec::new();
    for sample in shown {
        let text_of = |row: &Metadata, name: &String| {
            row.get(name)
                .map(|value| value.as_str().unwrap_or("null").to_owned())
                .unwrap_or_default()
        };
        for (is_staged, own, other) in
            [(false, &sample.before, &sample.after), (true, &sample.after, &sample.before)]
        {
            let Some(own) = own else { continue };
            let cells = headings.iter().map(|name| {
                (
                    text_of(own, name),
                    other.as_ref().is_some_and(|other| other.get(name) != own.get(name)),
                )
            });
            lines.push(SampleLine {
                is_staged,
                continues: is_staged && other.is_some(),
                cells: cells.collect(),
            });
        }
    }
    (headings, lines)
}
