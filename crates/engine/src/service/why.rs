//! One partition: its status, how it came to that, and its neighbours.

use infill_core::catalog::{AssetId, AssetSets, Direction, Graph};
use infill_core::partition::{Partition, PartitionSet};
use infill_core::schedule::Board;
use infill_core::status::{Revision, Root, Statuses, Trace};
use infill_wire::{
    BackfillId, Cause, CauseLink, HistoryEntry, Neighbours, Result, Status, Why, words,
};

use super::Service;
use super::partitions::row;
use crate::Session;

/// Of a longer chain, this many links are shown at each end.
const LINKS_AT_EACH_END: usize = 5;

type History = [(Revision, HistoryEntry)];

impl Service {
    pub async fn why(&self, asset: &str, key: &str) -> Result<Why> {
        let needs = |board: &Board| {
            let catalog = &board.graph().catalog;
            let id = catalog.find(asset)?;
            Ok(catalog.outputs(id).map(|edge| edge.downstream).chain([id]).collect())
        };
        let Session { mut tx, mirror, .. } = self.project.read(&needs).await?;
        let (statuses, graph) = (&mirror.board.statuses, mirror.board.graph());
        let id = graph.catalog.find(asset)?;
        let partition = graph.select_one(id, key)?;
        let history = tx.history(graph.asset(id), partition).await?;
        let fact = statuses.fact(id, partition);

        let mut chain = Vec::new();
        if let Some(trace) = statuses.trace(id, partition) {
            let (root_asset, root) = trace.path[trace.path.len() - 1];
            chain = links(graph, &trace, &tx.history(graph.asset(root_asset), root).await?);
        }
        let happened =
            |revision: Option<Revision>| at(&history, revision).map(describe).unwrap_or_default();
        let explanation = match (statuses.status(id, partition), &chain[..]) {
            (Status::Stale, [itself]) => format!("stale because it {}", itself.what),
            (Status::Stale, [.., root]) => format!("stale because {} {}", label(root), root.what),
            (Status::Failed, _) => format!("it {}", happened(fact.setbacks().failed)),
            (Status::Missing, _) if fact.setbacks().wiped.is_some() && fact.built.is_some() => {
                format!("missing because it {}", happened(fact.setbacks().wiped))
            }
            (Status::Missing, _) => "missing because it was never built".to_owned(),
            _ => format!("materialized: it {}", happened(fact.built)),
        };
        Ok(Why {
            asset: asset.to_owned(),
            partition: row(statuses, id, partition),
            window: graph.asset(id).space.describe_window(&partition.into()),
            explanation,
            chain,
            metadata: at(&history, fact.built)
                .map(|entry| entry.metadata.clone())
                .unwrap_or_default(),
            upstream: neighbours(statuses, id, partition, Direction::Up),
            downstream: neighbours(statuses, id, partition, Direction::Down),
            history: history.into_iter().map(|(_, entry)| entry).collect(),
        })
    }
}

fn links(graph: &Graph, trace: &Trace, root_history: &History) -> Vec<CauseLink> {
    let last = trace.path.len() - 1;
    let hidden = trace.path.len().saturating_sub(2 * LINKS_AT_EACH_END);
    let is_shown = |index: &usize| !(LINKS_AT_EACH_END..LINKS_AT_EACH_END + hidden).contains(index);
    let link = |index: usize| {
        let (asset, partition) = (graph.asset(trace.path[index].0), trace.path[index].1);
        let (what, backfill) = match index {
            _ if index == last => describe_root(&trace.root, root_history, &asset.spec.version),
            _ if is_shown(&(index + 1)) => ("is stale".to_owned(), None),
            _ => (format!("is stale, through {} more", words::number(hidden as u64)), None),
        };
        let (key, selection) =
            (asset.space.key(partition), asset.space.selection(&partition.into()));
        CauseLink { asset: asset.spec.name.clone(), key, selection, what, backfill }
    };
    (0..=last).filter(is_shown).map(link).collect()
}

fn describe_root(root: &Root, history: &History, version: &str) -> (String, Option<BackfillId>) {
    let entry = match root {
        Root::Changed(revision) => at(history, Some(*revision)),
        Root::Flawed(Cause::Interrupted) => latest(history, "interrupted"),
        Root::Flawed(Cause::Marked) => latest(history, "marked stale"),
        Root::Flawed(_) => {
            history.iter().map(|it| &it.1).find(|it| it.what.ends_with("materialized"))
        }
    };
    let builds = history.iter().filter(|(_, it)| it.what.ends_with("materialized")).count();
    let what = match (root, entry) {
        (Root::Flawed(Cause::Code), Some(HistoryEntry { version: Some(old), .. })) => {
            format!("was built with code version {old}, and the code is now {version}")
        }
        (Root::Flawed(Cause::Code), _) => {
            format!("dates from before the code became version {version}")
        }
        (_, Some(entry)) if builds > 1 => describe(entry).replacen("was built", "was rebuilt", 1),
        (_, Some(entry)) => describe(entry),
        (Root::Flawed(cause), None) => format!("was {cause}"),
        (Root::Changed(_), None) => "was rebuilt".to_owned(),
    };
    (what, entry.and_then(|entry| entry.backfill))
}

/// Completes a sentence about the partition.
fn describe(entry: &HistoryEntry) -> String {
    let backfill = entry.backfill.unwrap_or_default();
    match (entry.what.as_str(), &entry.by) {
        (mark, Some(by)) => format!("was {mark} by {by} at {}", entry.at),
        ("failed", _) => {
            format!("failed in backfill {backfill}: {}", entry.error.as_deref().unwrap_or_default())
        }
        ("interrupted", _) => {
            format!("was interrupted in backfill {backfill}, so its data may be half written")
        }
        _ => format!("was built by backfill {backfill}"),
    }
}

fn label(link: &CauseLink) -> String {
    format!("{} {}", link.asset, link.key).trim_end().to_owned()
}

fn at(history: &History, revision: Option<Revision>) -> Option<&HistoryEntry> {
    history.iter().find(|(at, _)| Some(*at) == revision).map(|(_, entry)| entry)
}

fn latest<'a>(history: &'a History, what: &str) -> Option<&'a HistoryEntry> {
    history.iter().map(|(_, entry)| entry).find(|entry| entry.what == what)
}

/// One entry for each neighbouring asset, even one with no partition next to this one.
fn neighbours(
    statuses: &Statuses,
    asset: AssetId,
    partition: Partition,
    direction: Direction,
) -> Vec<Neighbours> {
    let graph = &statuses.graph;
    let (mut assets, mut sets) = (Vec::new(), AssetSets::default());
    for edge in graph.catalog.edges(asset, direction) {
        let other = edge.towards(direction);
        assets.extend((!assets.contains(&other)).then_some(other));
        sets.add(other, &graph.follow(edge, direction, &partition.into()));
    }
    let describe = |id: AssetId| {
        let (asset, set): (_, &PartitionSet) = (graph.asset(id), sets.get(id));
        Neighbours {
            asset: asset.spec.name.clone(),
            count: set.len(),
            first: set.oldest().map(|it| asset.space.key(it)),
            last: set.newest().map(|it| asset.space.key(it)),
            selection: asset.space.selection(set),
            statuses: statuses.counts(id, set),
        }
    };
    assets.into_iter().map(describe).collect()
}
