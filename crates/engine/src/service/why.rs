//! Explains one partition: its status, how it came to have it, and the partitions that it reads and
//! feeds.

use infill_core::catalog::{AssetId, AssetSets, Direction};
use infill_core::partition::{Partition, PartitionSet};
use infill_core::schedule::SchedulerState;
use infill_core::status::{
    DefinitionId, Fact, InputsChange, Revision, RootCause, StalenessTrace, Statuses,
};
use infill_store::SCAN_AS_AUTHOR;
use infill_wire::{
    BackfillId, Cause, CauseLink, HistoryEntry, Neighbours, PartitionExplanation, PartitionRow,
    Result, Role, Status, words,
};

use super::Service;
use super::code_change::code_changes;
use super::partitions::partition_row;
use crate::project::LockedMirror;

/// A long chain of causes is shown as this many links at each end, without its middle.
const LINKS_AT_EACH_END: usize = 5;

/// A partition's attempts and marks, newest first, each with the revision that recorded it.
type History = [(Revision, HistoryEntry)];

impl Service {
    /// Explains the status of the partition `key` of `asset`. Only an operator is shown code.
    pub async fn why(&self, asset: &str, key: &str, role: Role) -> Result<PartitionExplanation> {
        let needs = |scheduler: &SchedulerState| {
            let catalog = &scheduler.graph().catalog;
            let id = catalog.find(asset)?;
            Ok(catalog.outputs(id).map(|edge| edge.downstream).chain([id]).collect())
        };
        let LockedMirror { mut tx, mirror, .. } = self.project.read(&needs).await?;
        let (statuses, graph) = (&mirror.scheduler.statuses, mirror.scheduler.graph());
        let id = graph.catalog.find(asset)?;
        let partition = graph.select_one(id, key)?;
        let history = tx.partition_history(graph.asset(id), partition).await?;
        let fact = statuses.fact(id, partition);

        let (mut chain, mut code_change) = (Vec::new(), Vec::new());
        if let Some(trace) = statuses.trace(id, partition) {
            let (root_asset, root) = trace.path[trace.path.len() - 1];
            let root_history = tx.partition_history(graph.asset(root_asset), root).await?;
            chain = cause_chain(statuses, &trace, &root_history);
            let listing =
                statuses.definition_of(root_asset, root).and_then(|old| old.code.as_ref());
            let is_shown =
                trace.root == RootCause::StaleByItself(Cause::Code) && role == Role::Operator;
            if let Some(listing) = listing.filter(|_| is_shown) {
                let today = &graph.asset(root_asset).spec.code;
                code_change = code_changes(&mut tx, listing, today, self.secrets()).await?;
            }
        }
        let row = partition_row(statuses, id, partition);
        let explanation = explain(&row, &fact, &history, &chain);
        Ok(PartitionExplanation {
            asset: asset.to_owned(),
            partition: row,
            code_change,
            window: graph.asset(id).space.describe_window(&partition.into()),
            explanation,
            chain,
            metadata: entry_at(&history, fact.built)
                .map(|entry| entry.metadata.clone())
                .unwrap_or_default(),
            upstream: neighbours(statuses, id, partition, Direction::Up),
            downstream: neighbours(statuses, id, partition, Direction::Down),
            history: history.into_iter().map(|(_, entry)| entry).collect(),
        })
    }
}

/// The sentence that says why a partition has its status. `chain` is empty unless it is stale.
fn explain(row: &PartitionRow, fact: &Fact, history: &History, chain: &[CauseLink]) -> String {
    let happened = |revision: Option<Revision>| {
        entry_at(history, revision).map(describe_entry).unwrap_or_default()
    };
    let doubts = &fact.setbacks().doubts;
    let explanation = match (row.status, chain) {
        (Status::Stale, [itself]) => format!("stale because it {}", itself.what),
        (Status::Stale, [.., root]) => format!("stale because {} {}", label(root), root.what),
        (Status::Failed, _) => format!("it {}", happened(fact.setbacks().failed)),
        (Status::Missing, _) if fact.setbacks().wiped.is_some() && fact.built.is_some() => {
            format!("missing because it {}", happened(fact.setbacks().wiped))
        }
        (Status::Missing, _) => "missing because it was never built".to_owned(),
        _ if row.empty => format!("materialized, with no data: it {}", happened(fact.built)),
        _ => format!("materialized: it {}", happened(fact.built)),
    };
    let remarks = [
        (
            doubts.is_partial && row.status == Status::Materialized,
            "it turns stale when its window closes",
        ),
        (
            doubts.left_nothing,
            "its run left nothing at the path of `scan`, which is probably wrong",
        ),
        (row.is_final, "it is final"),
    ];
    let remarks = remarks.into_iter().filter(|(applies, _)| *applies);
    remarks.fold(explanation, |sentence, (_, remark)| format!("{sentence}; {remark}"))
}

/// The links from a stale partition upstream to the root cause, which comes last.
fn cause_chain(
    statuses: &Statuses,
    trace: &StalenessTrace,
    root_history: &History,
) -> Vec<CauseLink> {
    let graph = &statuses.graph;
    let last = trace.path.len() - 1;
    let hidden = trace.path.len().saturating_sub(2 * LINKS_AT_EACH_END);
    let is_shown = |index: &usize| !(LINKS_AT_EACH_END..LINKS_AT_EACH_END + hidden).contains(index);
    let link = |index: usize| {
        let (asset_id, partition) = trace.path[index];
        let asset = graph.asset(asset_id);
        let (what, backfill) = if index == last {
            describe_root(statuses, (asset_id, partition), &trace.root, root_history)
        } else if is_shown(&(index + 1)) {
            ("is stale".to_owned(), None)
        } else {
            (format!("is stale, through {} more", words::number(hidden as u64)), None)
        };
        let (key, selection) =
            (asset.space.key(partition), asset.space.selection(&partition.into()));
        let spoken = asset.space.spoken(&partition.into());
        CauseLink { asset: asset.spec.name.clone(), key, spoken, selection, what, backfill }
    };
    (0..=last).filter(is_shown).map(link).collect()
}

/// Says what happened to the partition at the root of a chain, and which backfill did it, if any.
fn describe_root(
    statuses: &Statuses,
    (asset, partition): (AssetId, Partition),
    root: &RootCause,
    history: &History,
) -> (String, Option<BackfillId>) {
    let is_build = |entry: &&HistoryEntry| {
        (entry.what.ends_with("materialized") || entry.what.ends_with("empty"))
            && !entry.what.starts_with("staged")
    };
    let mut builds = history.iter().map(|(_, entry)| entry).filter(is_build);
    let entry = match root {
        RootCause::Changed(revision) => entry_at(history, Some(*revision)),
        RootCause::StaleByItself(Cause::Interrupted) => {
            entry_at(history, statuses.fact(asset, partition).setbacks().interrupted)
                .or_else(|| latest_entry(history, "interrupted"))
        }
        RootCause::StaleByItself(Cause::Marked) => latest_entry(history, "marked stale"),
        RootCause::StaleByItself(_) => builds.clone().next(),
    };
    let what = match (root, entry) {
        (RootCause::StaleByItself(Cause::Code), _) => {
            describe_other_code(statuses, asset, partition, entry)
        }
        (RootCause::StaleByItself(Cause::Inputs), _) => {
            statuses.inputs_change(asset, partition).map(describe_inputs_change).unwrap_or_default()
        }
        (RootCause::StaleByItself(Cause::Interrupted), Some(entry))
            if entry.what != "interrupted" =>
        {
            format!(
                "was written by {} and by another job at once, or too close to tell, so its data may be mixed",
                describe_writer(entry)
            )
        }
        (RootCause::StaleByItself(Cause::Interrupted), None)
            if statuses.graph.asset(asset).spec.writes.is_some() =>
        {
            "is being published or undone, or that was cut short, so its data may be old or new"
                .to_owned()
        }
        (RootCause::StaleByItself(Cause::Partial), _) => {
            "was built before its window had closed".to_owned()
        }
        (_, Some(entry)) if builds.nth(1).is_some() => {
            describe_entry(entry).replacen("was built", "was rebuilt", 1)
        }
        (_, Some(entry)) => describe_entry(entry),
        (RootCause::StaleByItself(cause), None) => format!("was {cause}"),
        (RootCause::Changed(_), None) => "was rebuilt".to_owned(),
    };
    (what, entry.and_then(|entry| entry.backfill))
}

fn describe_other_code(
    statuses: &Statuses,
    asset: AssetId,
    partition: Partition,
    last_build: Option<&HistoryEntry>,
) -> String {
    let version = &statuses.graph.asset(asset).spec.version;
    if statuses.fact(asset, partition).definition == Some(DefinitionId::UNKNOWN) {
        return format!(
            "was written by an outside job that is not known to have applied today's code, version {version}, to all of it"
        );
    }
    let kept = statuses.definition_of(asset, partition).filter(|old| old.code.is_some());
    let old_version =
        kept.map(|old| &old.version).or(last_build.and_then(|build| build.version.as_ref()));
    let change = match old_version.filter(|old| *old != version) {
        Some(old) => format!("was built with code version {old}, and the code is now {version}"),
        None => format!("dates from before the code became version {version}"),
    };
    match kept {
        Some(_) => change,
        None => format!("{change}; its code was not kept by the release of infill that built it"),
    }
}

fn describe_inputs_change(change: InputsChange) -> String {
    match change {
        InputsChange::Lost { input } => {
            format!("was stale through {input} when an edit took that input away")
        }
        InputsChange::SlidAway { input } => {
            format!("was stale through partitions of {input} that it no longer reads")
        }
        InputsChange::KeyGone { input, key } => {
            format!("read the key {key} of {input}, which has since gone")
        }
        InputsChange::KeyReturned { input, key } => {
            format!("was built without the key {key} of {input}, which has since come back")
        }
        InputsChange::LifetimeCut { input, key } => {
            format!("read rows of {input} from outside what is now the lifetime of the key {key}")
        }
        InputsChange::DayGone { input, day } => {
            format!("read {day} of {input}, which its calendar no longer has")
        }
        InputsChange::DayReturned { input, day } => {
            format!("was built without {day} of {input}, which its calendar has since got back")
        }
        InputsChange::OffsetsMoved { input, day } => {
            format!(
                "would read other days of {input}, since its offsets count over {day} and that day was edited"
            )
        }
    }
}

/// Says what happened, in words that follow the partition's name, such as "was built by backfill
/// 3".
fn describe_entry(entry: &HistoryEntry) -> String {
    let writer = describe_writer(entry);
    match (entry.what.as_str(), &entry.by) {
        ("changed", Some(by)) => format!("was found changed by {by} at {}", entry.at),
        ("marked materialized", Some(by)) if by == SCAN_AS_AUTHOR => {
            format!("was found with new data by {by} at {}", entry.at)
        }
        (mark, Some(by)) => {
            let reason = entry.reason.as_ref().map(|reason| format!(" ({reason})"));
            format!("was {mark} by {by} at {}{}", entry.at, reason.unwrap_or_default())
        }
        ("failed", _) => {
            format!("failed in {writer}: {}", entry.error.as_deref().unwrap_or_default())
        }
        ("interrupted", _) => {
            format!("was interrupted in {writer}, so its data may be half written")
        }
        ("changed", _) => format!("was written in part by {writer}"),
        _ => format!("was built by {writer}"),
    }
}

/// The backfill or the outside run of an entry that is no mark.
pub(super) fn describe_writer(entry: &HistoryEntry) -> String {
    match entry.source {
        Some(source) => format!("the outside run {} ({source})", entry.run.unwrap_or_default()),
        None => format!("backfill {}", entry.backfill.unwrap_or_default()),
    }
}

/// The asset and key of a link. An asset without partitions has an empty key.
fn label(link: &CauseLink) -> String {
    format!("{} {}", link.asset, link.key).trim_end().to_owned()
}

fn entry_at(history: &History, revision: Option<Revision>) -> Option<&HistoryEntry> {
    history.iter().find(|(at, _)| Some(*at) == revision).map(|(_, entry)| entry)
}

fn latest_entry<'a>(history: &'a History, what: &str) -> Option<&'a HistoryEntry> {
    history.iter().map(|(_, entry)| entry).find(|entry| entry.what == what)
}

/// The partitions that this one reads, or that read it. There is an entry for each neighbouring
/// asset, even if none of its partitions is next to this one.
fn neighbours(
    statuses: &Statuses,
    own_asset: AssetId,
    partition: Partition,
    direction: Direction,
) -> Vec<Neighbours> {
    let graph = &statuses.graph;
    let (mut assets, mut sets) = (Vec::new(), AssetSets::default());
    for edge in graph.catalog.edges(own_asset, direction) {
        let other = edge.towards(direction);
        if !assets.contains(&other) {
            assets.push(other);
        }
        sets.add(other, &graph.follow(edge, direction, &partition.into()));
    }
    let describe = |id: AssetId| {
        let (asset, set): (_, &PartitionSet) = (graph.asset(id), sets.get(id));
        let edges =
            graph.catalog.edges(own_asset, direction).filter(|edge| edge.towards(direction) == id);
        let reads: Vec<String> = edges.filter_map(|edge| graph.describe_read(edge)).collect();
        Neighbours {
            reads: (!reads.is_empty()).then(|| words::list(&reads)),
            asset: asset.spec.name.clone(),
            count: set.len(),
            first: set.oldest().map(|partition| asset.space.key(partition)),
            last: set.newest().map(|partition| asset.space.key(partition)),
            selection: asset.space.selection(set),
            statuses: statuses.counts(id, set),
        }
    };
    assets.into_iter().map(describe).collect()
}
