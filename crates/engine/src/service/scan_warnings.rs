//! The warnings that come of looking at a scan's assets together.

use std::collections::BTreeMap;

use infill_core::catalog::Graph;
use infill_core::status::{AssetScan, OlderReaders, Statuses, UnheededChange};
use infill_wire::words;

/// `older` is what [`Statuses::older_readers`] found in `scans`.
pub(super) fn warnings_across_assets(
    statuses: &Statuses,
    scans: &[AssetScan],
    older: &[OlderReaders],
) -> Vec<String> {
    let graph = &statuses.graph;
    let mut warnings: Vec<String> =
        older.iter().map(|older| older_readers_warning(graph, older)).collect();
    let unheeded = statuses.unheeded_changes(scans);
    warnings.extend(unheeded.iter().map(|change| unheeded_change_warning(graph, change)));
    warnings.extend(gap_warnings(statuses, scans));
    warnings
}

fn older_readers_warning(graph: &Graph, older: &OlderReaders) -> String {
    let (reader, input) = (graph.asset(older.asset), &graph.asset(older.input).spec.name);
    let consequence = if older.is_doubtful {
        "a copy can scramble file times, so this makes nothing stale; mark them as stale if they are"
    } else {
        "that makes them stale"
    };
    format!(
        "the files of {} of {} ({}) are older than those of their input {input}; {consequence}",
        words::count(older.partitions.len(), "partition"),
        reader.spec.name,
        words::shorten(&reader.space.selection(&older.partitions), 80)
    )
}

fn unheeded_change_warning(graph: &Graph, change: &UnheededChange) -> String {
    let [source, reader, input] =
        [change.source, change.reader, change.input].map(|asset| &graph.asset(asset).spec.name);
    format!(
        "{source} has changed, and the history of {reader}, which reads it, stays as it is; to make \
         it stale, give {reader} `depends_on = [\"{input}\"]`"
    )
}

/// One warning for the assets that have the same gaps, with the one command that settles them.
fn gap_warnings(statuses: &Statuses, scans: &[AssetScan]) -> Vec<String> {
    let mut names_by_selection = BTreeMap::<String, Vec<&str>>::new();
    for (asset, gaps) in statuses.gaps_without_rows(scans).iter() {
        let asset = statuses.graph.asset(asset);
        names_by_selection.entry(asset.space.selection(gaps)).or_default().push(&asset.spec.name);
    }
    let warning = |(selection, names): (String, Vec<&str>)| {
        format!(
            "there are no rows for {} in {}, which holds up what reads them; if there should be none, \
             run `infill mark {} -p {} --only missing --as empty`",
            words::shorten(&selection, 80),
            names.join(", "),
            names.join(" "),
            words::shell_word(&selection)
        )
    };
    names_by_selection.into_iter().map(warning).collect()
}
