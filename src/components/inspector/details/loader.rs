//! Words what is known of the selected partitions, and pins down which they are for the forms.

use infill_core::catalog::{AssetId, AssetSets};
use infill_core::partition::{PartitionSet, PartitionSpace};
use infill_core::status::Statuses;
use infill_core::text::StableHasher;
use infill_engine::Mirror;
use infill_engine::service::Service;
use infill_wire::{
    Error, HistoryEntry, Neighbours, PartitionExplanation, Result, Role, Status, StatusCounts,
    words,
};

use super::{DetailsData, Explained, Selection, Target};
use crate::address::paths;
use crate::components::selection::loader::{list_ranges, resolve_one, worst_of};
use crate::components::wording::{TimeFormatter, partition_link, run_link, status_phrase};
use crate::components::{Link, Table, Text, Tone, capitalised};

/// With more partitions than this, they are only counted.
const MOST_PARTITIONS_LISTED: u64 = 12;
/// The length at which each table is cut, with a last row that says so.
const MOST_ROWS: usize = 30;
const MOST_RANGES_MARKED: usize = 10_000;

/// All that the mirror alone can tell of `selected`, which is what `selection` stands for.
pub fn summarise(mirror: &Mirror, selection: &Selection, selected: &AssetSets) -> DetailsData {
    let statuses = &mirror.scheduler.statuses;
    let counts = statuses.total_counts(selected);
    let final_count: u64 =
        selected.iter().map(|(asset, set)| statuses.graph.final_among(asset, set).len()).sum();
    let mut details = DetailsData {
        count: counts.total,
        about: vec![Text::plain(capitalised(&status_phrase(&counts)))],
        explained: partition_to_explain(statuses, selected),
        next_step: next_step(statuses, selected, &counts).into_iter().collect(),
        unbuilt: counts.missing + counts.failed,
        ..DetailsData::default()
    };
    if final_count > 0 {
        details.about.push(Text::plain(format!(" · {} final", words::number(final_count))));
    }
    if let [id] = selected.assets()[..] {
        let (asset, set) = (statuses.graph.asset(id), selected.get(id));
        details.tables = vec![partition_list(statuses, id, set)];
        details.acceptable = statuses.acceptable(id, set).len();
        details.version = asset.spec.version.clone();
        // A form must name its partitions, so that one which has lost its selection marks nothing.
        let text = if selection.text.trim().is_empty() { "*" } else { &selection.text };
        details.target = Target {
            asset: asset.spec.name.clone(),
            selection: Selection { text: text.to_owned(), only: selection.only.clone() },
            fingerprint: fingerprint(&asset.space, set),
        };
    }
    details
}

/// The only partition, or else the worst of the first asset that has a failed or stale one.
fn partition_to_explain(statuses: &Statuses, selected: &AssetSets) -> Option<Explained> {
    let is_alone = selected.len() == 1;
    selected.iter().find_map(|(id, set)| {
        let partition = if is_alone { set.clone() } else { worst_of(statuses, id, set)? };
        let asset = statuses.graph.asset(id);
        let (selection, spoken) =
            (asset.space.selection(&partition), asset.space.spoken(&partition));
        Some(Explained { asset: asset.spec.name.clone(), selection, spoken })
    })
}

fn next_step(statuses: &Statuses, selected: &AssetSets, counts: &StatusCounts) -> Option<Link> {
    let repair = [("tab", ""), ("upstream", "on"), ("downstream", "on")];
    let can_be_built =
        selected.iter().any(|(asset, _)| !statuses.graph.asset(asset).spec.is_source());
    let has_stale_readers = |(asset, set): (AssetId, &PartitionSet)| {
        let mut outputs = statuses.graph.catalog.staling_outputs(asset);
        outputs.any(|edge| !statuses.made_stale_by(edge, set).is_empty())
    };
    match counts.total - counts.materialized {
        0 if selected.iter().any(has_stale_readers) => {
            Some(Link::new("Repair what depends on this…", &repair))
        }
        _ if !can_be_built => None,
        0 => {
            let label = format!("Run {} again…", words::count(counts.total, "partition"));
            Some(Link::new(label, &[("tab", ""), ("rebuild", "on")]))
        }
        broken => {
            Some(Link::new(format!("Repair {}…", words::count(broken, "partition")), &repair))
        }
    }
}

fn partition_list(statuses: &Statuses, id: AssetId, selected: &PartitionSet) -> Table {
    let asset = statuses.graph.asset(id);
    let mut list = Table::new("Partitions", &["Partition", "Status"]);
    for partition in selected.partitions().take_while(|_| selected.len() <= MOST_PARTITIONS_LISTED)
    {
        let href = paths::details(&asset.spec.name, &asset.space.selection(&partition.into()));
        let mut state = Text::state(statuses.status(id, partition).into());
        state.text.extend(statuses.cause(id, partition).map(|cause| format!(" · {cause}")));
        let is_final = statuses.graph.is_final(id, partition);
        state.text.extend(flags(statuses.is_empty(id, partition), is_final));
        let name = Some(asset.space.spoken(&partition.into())).filter(|name| !name.is_empty());
        let name = Text::plain(name.unwrap_or_else(|| asset.spec.name.clone()));
        list.push(href.clone(), vec![name.linked_to(href), state]);
    }
    list
}

/// What follows a partition's status, where it applies.
fn flags(is_empty: bool, is_final: bool) -> impl Iterator<Item = &'static str> {
    is_empty.then_some(" · empty").into_iter().chain(is_final.then_some(" · final"))
}

/// Adds what `infill why` says of the partition that [`summarise`] chose, if it chose one.
pub async fn explain(service: &Service, details: &mut DetailsData, role: Role) -> Result<()> {
    let Some(Explained { asset, selection, spoken, .. }) = details.explained.take() else {
        return Ok(());
    };
    let why = service.why(&asset, &selection, role).await?;
    let times = TimeFormatter::of(service);
    let mut explanation = times.explanation(&why);
    let failure = why.history.iter().find(|entry| entry.error.is_some());
    if let Some(run) =
        failure.filter(|_| why.partition.status == Status::Failed).and_then(|entry| entry.run)
    {
        explanation.extend([Text::plain(" · "), run_link(run)]);
    }
    if details.count == 1 {
        details.about = vec![Text::state(why.partition.status.into())];
        details.about.extend(flags(why.partition.empty, why.partition.is_final).map(Text::plain));
        details.tables =
            vec![history(&why.history, &times), metadata(&why), neighbours(&why), window(&why)];
    } else {
        let example = partition_link(&asset, &spoken, &selection);
        explanation.splice(0..0, [Text::plain("For example, "), example, Text::plain(". ")]);
    }
    details.causes = vec![explanation];
    // The explanation names the root, so a shorter chain would only repeat it.
    if why.chain.len() > 2 {
        details.causes.extend(why.chain.iter().skip(1).map(|link| times.cause(link)));
    }
    details.code_changes = why.code_change;
    Ok(())
}

/// Turns a posted target into a selection that the service can mark. Fails if the target no longer
/// stands for the partitions that were counted, and then says that nothing was `done`.
pub fn confirm_target(mirror: &Mirror, target: &Target, done: &str) -> Result<String> {
    let id = mirror.scheduler.graph().catalog.find(&target.asset)?;
    let space = &mirror.scheduler.graph().asset(id).space;
    let partitions = resolve_one(mirror, id, &target.selection)?;
    // The service would take an empty selection to mean every partition.
    if partitions.is_empty() || target.selection.text.trim().is_empty() {
        return Err(Error::invalid(format!(
            "no partition is selected any more, so nothing was {done}"
        )));
    }
    if fingerprint(space, &partitions) != target.fingerprint {
        return Err(Error::invalid(format!(
            "the selection holds other partitions than it did when you saw it, so nothing was \
             {done}; look at it again"
        )));
    }
    if target.selection.is_filtered() {
        list_ranges(space, &partitions, MOST_RANGES_MARKED)
    } else {
        Ok(target.selection.text.clone())
    }
}

/// Fails unless `version` is still the version of the asset's code.
pub fn confirm_version(mirror: &Mirror, asset: &str, version: &str) -> Result<()> {
    let graph = mirror.scheduler.graph();
    if graph.asset(graph.catalog.find(asset)?).spec.version == version {
        return Ok(());
    }
    Err(Error::invalid(
        "the code has changed again since you saw it, so nothing was accepted; look at it again",
    ))
}

/// Hashes keys and windows, which keep their meaning when the list of keys or the start changes.
fn fingerprint(space: &PartitionSpace, partitions: &PartitionSet) -> String {
    let mut fingerprint = StableHasher::default();
    for span in partitions.spans() {
        let window = space.span_window(&span);
        fingerprint.add(space.lane_name(span.lane));
        fingerprint.add(window.start.0.to_be_bytes()).add(window.end.0.to_be_bytes());
    }
    fingerprint.finish_hex(8)
}

fn history(history: &[HistoryEntry], times: &TimeFormatter) -> Table {
    let mut table = Table::new("History", &["History", "When", "Log"]);
    for (index, entry) in history.iter().enumerate() {
        let mut result = entry.what.clone();
        result.extend(entry.by.iter().map(|by| format!(" by {by}")));
        result.extend(entry.source.map(|source| {
            format!(" outside ({})", crate::components::wording::source_name(source))
        }));
        result.extend(entry.seconds.map(|seconds| format!(" in {}", words::duration(seconds))));
        result.extend(entry.version.iter().map(|version| format!(", code {version}")));
        result.extend(entry.error.iter().chain(&entry.reason).map(|detail| format!(": {detail}")));
        let log = entry.run.map(|run| Text::plain(format!("Run {run}")).linked_to(paths::run(run)));
        let tone = entry.what.parse::<Status>().ok().map(Tone::from);
        // New entries come first, so a row keeps its id only if that counts from the oldest.
        table.push(
            history.len() - index,
            vec![
                Text { tone, ..Text::plain(result) },
                times.instant(&entry.at),
                log.unwrap_or_default(),
            ],
        );
    }
    table.cut_to(MOST_ROWS)
}

/// A value that is an `http` or `https` address becomes a link, and no other value does.
fn metadata(why: &PartitionExplanation) -> Table {
    let mut table = Table::new("Metadata", &["Metadata of the last good build", "Value"]);
    for (name, value) in &why.metadata {
        let value = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        let href = infill_config::parse_url(&value).map(String::from);
        table.push(name, vec![Text::code(name), Text { href, ..Text::code(value) }]);
    }
    table.cut_to(MOST_ROWS)
}

/// The partitions that this one reads and feeds.
fn neighbours(why: &PartitionExplanation) -> Table {
    let mut table = Table::new("Neighbours", &["Link", "Asset", "Statuses"]);
    for (verb, list) in [("Reads", &why.upstream), ("Feeds", &why.downstream)] {
        for Neighbours { asset, reads, selection, statuses, .. } in list {
            let reads = reads.as_ref().map(|reads| format!(" ({reads})")).unwrap_or_default();
            let link = Text::plain(asset).linked_to(paths::details(asset, selection));
            table.push(
                format!("{verb} {asset}"),
                vec![Text::plain(verb), link, Text::plain(status_phrase(statuses) + &reads)],
            );
        }
    }
    table.cut_to(MOST_ROWS)
}

fn window(why: &PartitionExplanation) -> Table {
    let mut table = Table::new("Window", &["Exact window"]);
    if let Some((start, end)) = why.window.as_ref().and_then(|window| window.split_once(" up to "))
    {
        table.push("start", vec![Text::code(format!("from {start}"))]);
        table.push("end", vec![Text::code(format!("up to {end}"))]);
    }
    table
}
