//! The preview of a plan as text.

use infill_wire::words::{count, number, shorten};
use infill_wire::{PlannedAsset, Preview};

use super::{section, table};

pub fn preview(preview: &Preview) -> String {
    if preview.assets.is_empty() {
        let selected = preview.selected;
        if preview.left_final > 0 {
            return format!(
                "Nothing to do: {} selected, and the {} that could be built are final. --reopen includes those.",
                count(selected.total, "partition"),
                number(preview.left_final)
            );
        }
        return format!(
            "Nothing to do: {} selected, {} of them materialized. --all rebuilds those.",
            count(selected.total, "partition"),
            number(selected.materialized)
        );
    }
    let row = |asset: &PlannedAsset| {
        [
            asset.asset.clone(),
            number(asset.partitions),
            number(asset.runs),
            number(asset.blocked),
            shorten(&asset.selection, 100),
        ]
    };
    let window =
        |asset: &PlannedAsset| Some(format!("{}: {}", asset.asset, asset.window.as_ref()?));
    let mut text = table(
        ["ASSET", ">PARTITIONS", ">RUNS", ">BLOCKED", "SELECTION"],
        preview.assets.iter().map(row),
    );
    text += &section("Windows", preview.assets.iter().filter_map(window));
    text += &section(
        "Parameters",
        preview.params.iter().map(|(name, value)| format!("{name}={value}")),
    );
    let (partitions, runs) = (count(preview.partitions, "partition"), count(preview.runs, "run"));
    format!(
        "{text}\n{partitions} in {runs}. {}.\nDigest: {}",
        preview.estimate.summary, preview.digest
    )
}
