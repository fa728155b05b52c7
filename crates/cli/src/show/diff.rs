//! The diff of a staged backfill as text.

use infill_core::text::plain;
use infill_wire::words::{figure, number, shorten};
use infill_wire::{AssetDiff, ColumnDiff, Diff, Metadata, Sample};

use super::{section, table};

/// It is even, because without `unique` a row's old and new states are two samples.
const SAMPLES_SHOWN: usize = 6;

pub fn diff(diff: &Diff) -> String {
    let count = |rows: Option<u64>| rows.map(number).unwrap_or("-".to_owned());
    let row = |asset: &AssetDiff| {
        let changed = format!("{}/{}", number(asset.changed), number(asset.partitions));
        let [before, after, added, removed] =
            [asset.rows_before, asset.rows_after, asset.rows_added, asset.rows_removed].map(count);
        [asset.asset.clone(), changed, before, after, added, removed, shorten(&asset.selection, 60)]
    };
    let mut text = format!("{}.\n", diff.summary());
    text += &section(
        "Look at these first",
        diff.findings.iter().map(|finding| plain(&finding.message)),
    );
    text += "\n";
    text += &table(
        ["ASSET", ">CHANGED", ">ROWS BEFORE", ">ROWS AFTER", ">ADDED", ">REMOVED", "SELECTION"],
        diff.assets.iter().map(row),
    );
    for asset in diff.assets.iter().filter(|asset| asset.changed > 0) {
        let columns = asset.columns.iter().filter(|column| column.changed);
        text += &section(
            &format!("Columns of {} that changed", asset.asset),
            columns.map(describe_column),
        );
        text += &section(
            &format!("A sample of the rows of {} that differ", asset.asset),
            asset.samples.iter().take(SAMPLES_SHOWN).flat_map(describe_sample),
        );
    }
    format!("{text}\nDigest: {}", diff.digest)
}

fn describe_column(column: &ColumnDiff) -> String {
    let sums = column
        .sum_before
        .zip(column.sum_after)
        .filter(|(before, after)| figure(*before) != figure(*after));
    let nulls =
        column.nulls_before.zip(column.nulls_after).filter(|(before, after)| before != after);
    let changes: Vec<String> = [
        column.nulls_before.is_none().then(|| "new".to_owned()),
        column.nulls_after.is_none().then(|| "gone".to_owned()),
        sums.map(|(before, after)| format!("sum {} -> {}", figure(before), figure(after))),
        nulls.map(|(before, after)| format!("nulls {} -> {}", number(before), number(after))),
    ]
    .into_iter()
    .flatten()
    .collect();
    plain(&format!(
        "{}: {}",
        column.name,
        if changes.is_empty() { "other values".to_owned() } else { changes.join(", ") }
    ))
}

/// A line for each state of the row, as in a diff of text.
fn describe_sample(sample: &Sample) -> impl Iterator<Item = String> {
    let describe = |(sign, row): (char, &Option<Metadata>)| {
        let values: Vec<String> = row
            .as_ref()?
            .iter()
            .map(|(name, value)| format!("{name}={}", value.as_str().unwrap_or("null")))
            .collect();
        Some(shorten(&plain(&format!("{sign} {}", values.join(" "))), 200))
    };
    [('-', &sample.before), ('+', &sample.after)].into_iter().filter_map(describe)
}
