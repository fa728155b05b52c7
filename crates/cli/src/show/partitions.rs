//! Statuses, partitions and the findings of scans as text.

use infill_wire::words::{count, duration, number};
use infill_wire::{
    AssetStatus, Cause, CodeChange, HistoryEntry, Neighbours, PartitionExplanation, PartitionRow,
    ScanResult, ScannedAsset, Status, StatusCounts,
};

use super::{list_counts, section, table};

fn symbol(status: Status) -> &'static str {
    match status {
        Status::Materialized => "█",
        Status::Stale => "▒",
        Status::Failed => "X",
        Status::Missing => "·",
    }
}

fn paint(text: &str, status: Status, colour: bool) -> String {
    let code = match status {
        Status::Materialized => 32,
        Status::Stale => 33,
        Status::Failed => 31,
        Status::Missing => 90,
    };
    if colour { format!("\u{1B}[{code}m{text}\u{1B}[0m") } else { text.to_owned() }
}

pub fn status(assets: &[AssetStatus], colour: bool) -> String {
    let mark = |status: &Status| paint(symbol(*status), *status, colour);
    let row = |asset: &AssetStatus| {
        let StatusCounts { total, materialized, stale, failed, missing } = asset.counts;
        let strip = asset.strip.iter().map(mark).collect();
        [
            asset.asset.clone(),
            number(total),
            number(materialized),
            number(stale),
            number(failed),
            number(missing),
            strip,
        ]
    };
    let headings =
        ["ASSET", ">TOTAL", ">MATERIALIZED", ">STALE", ">FAILED", ">MISSING", "OLDEST TO NEWEST"];
    let legend: Vec<String> =
        Status::ALL.iter().map(|status| format!("{} {status}", mark(status))).collect();
    format!("{}\n{}", table(headings, assets.iter().map(row)), legend.join("  "))
}

pub fn partition(row: &PartitionRow, colour: bool) -> String {
    let remarks = [
        row.cause.map(Cause::as_str),
        row.empty.then_some("empty"),
        row.is_final.then_some("final"),
    ];
    let remarks = match remarks.into_iter().flatten().collect::<Vec<_>>().join(", ") {
        none if none.is_empty() => none,
        remarks => format!(" ({remarks})"),
    };
    format!("{}\t{}{remarks}\n", row.key, paint(row.status.as_str(), row.status, colour))
}

pub fn why(why: &PartitionExplanation, colour: bool) -> String {
    let name = format!("{} {}", why.asset, why.partition.key);
    let mut text = format!("{}: {}\n", name.trim_end(), infill_core::text::plain(&why.explanation));
    text += &section("Window", why.window.clone());
    if why.chain.len() > 2 {
        text += &section(
            "Chain",
            why.chain.iter().map(|link| format!("{} {} {}", link.asset, link.key, link.what)),
        );
    }
    text.extend(why.code_change.iter().map(|change| code_change(change, colour)));
    text +=
        &section("Metadata", why.metadata.iter().map(|(name, value)| format!("{name}: {value}")));
    text += &section("Reads", why.upstream.iter().map(neighbours));
    text += &section("Feeds", why.downstream.iter().map(neighbours));
    text + &section("History", why.history.iter().map(history))
}

fn code_change(change: &CodeChange, colour: bool) -> String {
    let line = |line: &str| {
        let line = infill_core::text::plain(line);
        match line.as_bytes() {
            [b'+', ..] if !line.starts_with("+++ ") => paint(&line, Status::Materialized, colour),
            [b'-', ..] if !line.starts_with("--- ") => paint(&line, Status::Failed, colour),
            _ => line,
        }
    };
    let lines: String = change.diff.lines().map(|text| format!("  {}\n", line(text))).collect();
    format!("\nChange in {}\n{lines}", infill_core::text::plain(&change.path))
}

fn neighbours(neighbours: &Neighbours) -> String {
    let (Some(first), Some(last)) = (&neighbours.first, &neighbours.last) else {
        return format!("{}: none", neighbours.asset);
    };
    let keys = match neighbours.count {
        1 => first.clone(),
        _ => format!("{}, {first} to {last}", count(neighbours.count, "partition")),
    };
    let StatusCounts { materialized, stale, failed, missing, .. } = neighbours.statuses;
    let statuses = list_counts(&[
        (materialized, "materialized"),
        (stale, "stale"),
        (failed, "failed"),
        (missing, "missing"),
    ]);
    let reads = neighbours.reads.as_ref().map(|reads| format!(" ({reads})")).unwrap_or_default();
    format!("{}{reads}: {keys} ({statuses})", neighbours.asset)
}

fn history(entry: &HistoryEntry) -> String {
    let details = [
        entry.by.as_ref().map(|by| format!("by {by}")),
        entry.backfill.map(|id| format!("backfill {id}")),
        entry.run.map(|id| {
            entry
                .source
                .map_or(format!("run {id}"), |source| format!("outside run {id} ({source})"))
        }),
        entry.version.as_ref().map(|version| format!("version {version}")),
        entry.seconds.map(duration),
        entry.error.clone(),
        entry.reason.clone(),
        entry.link.clone(),
    ];
    format!(
        "{}  {}  {}",
        entry.at,
        entry.what,
        details.into_iter().flatten().collect::<Vec<_>>().join(", ")
    )
}

pub fn scanned(scanned: &ScanResult) -> String {
    let row = |asset: &ScannedAsset| {
        let [found, new, changed, vanished] =
            [asset.found, asset.new, asset.changed, asset.vanished].map(infill_wire::words::number);
        [
            asset.asset.clone(),
            found,
            new,
            changed,
            vanished,
            infill_wire::words::shorten(&asset.selection, 80),
        ]
    };
    table(
        ["ASSET", ">FOUND", ">NEW", ">CHANGED", ">VANISHED", "PARTITIONS"],
        scanned.assets.iter().map(row),
    ) + &scanned.summary()
}
