//! A disposable copy of one asset's facts and derived sets, with which a process need not read or judge them all again.
//!
//! A snapshot is stamped with what it was made under, and as much of it is used as still holds:
//!
//! | What has changed since | What is used |
//! |---|---|
//! | Some facts, or the time | All of it. The partitions that those changes can reach are judged again |
//! | The asset's code, its dependencies or its inputs' axes; or there was a slide, or the clock went back | Only the facts |
//! | The asset's own partitions, or the release of infill; or the bytes are damaged | Nothing |
//!
//! Staleness that is inherited is never kept, since it depends on assets far upstream. Spreading it again takes time
//! that follows the number of ranges.

use serde::{Deserialize, Serialize};

use super::fact_map::BlockHeading;
use super::lost_inputs::{CurrentLinks, Link};
use super::{AssetState, FactChange, FactMap, Revision, Statuses};
use crate::catalog::{AssetId, AssetSets, Graph};
use crate::partition::{PartitionSet, Span, TimeAxis};
use crate::text::StableHasher;
use crate::time::UnixSeconds;

/// Another release may pack facts or derive statuses differently. Raise the number if either changes between releases.
const FORMAT: (&str, u32) = (env!("CARGO_PKG_VERSION"), 1);
const CHECKSUM_BYTES: usize = 4;
/// A snapshot is made once loading has this many facts to read or judge. That many take a few milliseconds.
const BACKLOG_WORTH_A_SNAPSHOT: u64 = 2_000;
const KEPT_SETS: usize = 11;

/// A snapshot that has been read back, and whose facts fit the asset.
pub struct Snapshot {
    /// It has every fact that was written up to this revision.
    pub revision: Revision,
    facts: FactMap,
    derived: Derived,
}

/// What the store has of one asset.
pub enum StoredFacts {
    All(FactMap),
    /// With the facts of the asset and of its inputs that were written after the snapshot's revision, in order.
    Snapshot(Box<Snapshot>, Vec<FactChange>),
}

/// It comes after the checksum, and before the blocks of facts.
#[derive(Serialize, Deserialize)]
struct Heading {
    partitions_stamp: String,
    revision: Revision,
    derived: Derived,
    blocks: Vec<BlockHeading>,
}

#[derive(Serialize, Deserialize)]
struct Derived {
    rules_stamp: String,
    now: UnixSeconds,
    latest_outdating_event: Option<Revision>,
    /// Each span is its lane, its first step and its length.
    sets: [Vec<[u32; 3]>; KEPT_SETS],
}

impl Snapshot {
    /// It is `None` if `bytes` are damaged, or were made for other partitions or by another release.
    pub fn read(bytes: Vec<u8>, graph: &Graph, asset: AssetId) -> Option<Self> {
        let (checksum, rest) = bytes.split_first_chunk::<CHECKSUM_BYTES>()?;
        if *checksum != crc32fast::hash(rest).to_le_bytes() {
            return None;
        }
        let (Heading { partitions_stamp, revision, derived, blocks }, rest) =
            postcard::take_from_bytes(rest).ok()?;
        let start = bytes.len() - rest.len();
        (partitions_stamp == stamp_partitions(graph, asset)).then(|| Self {
            revision,
            facts: FactMap::from_packed(blocks, bytes, start),
            derived,
        })
    }
}

/// Covers all that decides which window and key a partition's number stands for.
fn stamp_partitions(graph: &Graph, asset: AssetId) -> String {
    let (name, space) = (&graph.asset(asset).spec.name, &graph.asset(asset).space);
    let keys = space.keys.as_ref().map(|keys| &keys.as_text().hash);
    let stamp =
        serde_json::json!([FORMAT, name, space.time.as_ref().map(TimeAxis::to_stored), keys]);
    StableHasher::default().add(stamp.to_string()).finish_hex(16)
}

/// Covers all of the configuration by which the kept sets follow from the facts.
fn stamp_rules(graph: &Graph, asset: AssetId) -> String {
    let spec = &graph.asset(asset).spec;
    let inputs = graph
        .catalog
        .inputs(asset)
        .map(|edge| (Link::of(graph, edge), edge.time.last, edge.stales));
    let stamp = serde_json::json!([
        spec.version,
        spec.code.legacy,
        spec.final_after,
        inputs.collect::<Vec<_>>()
    ]);
    StableHasher::default().add(stamp.to_string()).finish_hex(16)
}

impl AssetState {
    fn kept_sets(&mut self) -> [&mut PartitionSet; KEPT_SETS] {
        [
            &mut self.built,
            &mut self.failed,
            &mut self.empty,
            &mut self.left_nothing,
            &mut self.vanished,
            &mut self.stale_by_itself,
            &mut self.stale_by_reads,
            &mut self.sealed,
            &mut self.built_by_other_code,
            &mut self.outdated_by_input,
            &mut self.has_open_blind_reads,
        ]
    }
}

impl Statuses {
    /// Brings in assets with their facts. All their inputs must be among them, or loaded already.
    pub fn load(&mut self, assets: Vec<(AssetId, StoredFacts)>) {
        let (mut touched, mut rechecked, mut built) = <[AssetSets; 3]>::default().into();
        let ids: Vec<AssetId> = assets.iter().map(|(asset, _)| *asset).collect();
        for (asset, stored) in assets {
            self.assets[asset].current_links = CurrentLinks::of(&self.graph, asset);
            self.assets[asset].is_loaded = true;
            let resumed = match stored {
                StoredFacts::Snapshot(snapshot, changes) => self.resume(asset, *snapshot, &changes),
                StoredFacts::All(facts) => {
                    self.assets[asset].facts = facts;
                    None
                }
            };
            let state = &mut self.assets[asset];
            let [own, readers] = resumed.unwrap_or_else(|| {
                let all: PartitionSet = state.facts.entries().map(|(span, _)| span).collect();
                state.backlog = all.len();
                [all, PartitionSet::default()]
            });
            touched.add(asset, &self.graph.existing(asset, &own));
            rechecked.add(asset, &readers);
        }
        for (asset, set) in touched.iter() {
            self.assets[asset].classify(&self.graph, asset, set);
        }
        rechecked.add_all(&touched);
        self.recheck_outdated(&rechecked);
        ids.iter().for_each(|asset| built.add(*asset, &self.assets[*asset].built));
        self.restore_staleness(&built);
        self.is_all_loaded = self.assets.iter().all(|state| state.is_loaded);
    }

    /// Takes in a snapshot's facts, and its sets if they still hold. If they do, it returns the partitions that have to
    /// be classified again, and the others whose inputs have to be looked at again.
    fn resume(
        &mut self,
        asset: AssetId,
        snapshot: Snapshot,
        changes: &[FactChange],
    ) -> Option<[PartitionSet; 2]> {
        let (graph, state, derived) = (&self.graph, &mut self.assets[asset], snapshot.derived);
        state.facts = snapshot.facts;
        for FactChange { span, fact, .. } in changes.iter().filter(|change| change.asset == asset) {
            state.facts.insert(span, fact.clone());
        }
        let then = Graph::new(graph.catalog.clone(), derived.now);
        let is_involved = |other: &AssetId| {
            *other == asset || graph.catalog.inputs(asset).any(|edge| edge.upstream == *other)
        };
        if derived.rules_stamp != stamp_rules(graph, asset)
            || then.slid_by(graph).iter().any(is_involved)
        {
            return None;
        }
        let mut changed = then.aged_by(graph)?;
        changes.iter().for_each(|change| changed.add(change.asset, &change.span.clone().into()));

        state.latest_outdating_event = derived.latest_outdating_event;
        for (set, spans) in state.kept_sets().into_iter().zip(derived.sets) {
            *set = spans
                .into_iter()
                .map(|[lane, start, length]| Span::new(lane, start..start + length))
                .collect();
        }
        let mut readers = PartitionSet::default();
        for edge in graph
            .catalog
            .staling_inputs(asset)
            .filter(|edge| !changed.get(edge.upstream).is_empty())
        {
            // What was built with other keys or days may have read inputs that it does not read today.
            match state.definitions.has_changed_reads {
                true => readers.add(&state.built),
                false => readers.add(&graph.readers_among(
                    edge,
                    &state.built,
                    changed.get(edge.upstream),
                )),
            }
        }
        state.backlog = changes.iter().map(|change| change.span.len()).sum::<u64>()
            + changed.get(asset).count_shared(&state.built)
            + readers.len();
        Some([changed.get(asset).clone(), readers])
    }

    /// Counts work that the next process to load the asset will have, until a new snapshot spares it that.
    pub fn add_to_backlog(&mut self, asset: AssetId, facts: u64) {
        self.assets[asset].backlog += facts;
    }

    /// The loaded assets that a new snapshot would make quicker to load.
    pub fn assets_due_a_snapshot(&self) -> Vec<AssetId> {
        let is_due = |asset: &AssetId| {
            let state = &self.assets[*asset];
            state.is_loaded && state.backlog >= BACKLOG_WORTH_A_SNAPSHOT
        };
        (0..self.assets.len()).filter(is_due).collect()
    }

    /// Frees the memory of the facts that have been looked at or changed.
    pub fn pack_facts(&mut self) {
        self.assets.iter_mut().filter(|state| state.is_loaded).for_each(|state| state.facts.pack());
    }

    /// The statuses must match the store at `revision`.
    pub fn take_snapshot(&mut self, asset: AssetId, revision: Revision) -> Vec<u8> {
        let (graph, state) = (&self.graph, &mut self.assets[asset]);
        let spans = |set: &mut PartitionSet| {
            set.spans()
                .map(|Span { lane, steps }| [lane, steps.start, steps.end - steps.start])
                .collect()
        };
        let derived = Derived {
            rules_stamp: stamp_rules(graph, asset),
            now: graph.now,
            latest_outdating_event: state.latest_outdating_event,
            sets: state.kept_sets().map(spans),
        };
        state.backlog = 0;
        let (blocks, contents): (Vec<_>, Vec<_>) = state.facts.packed_blocks().unzip();
        let heading =
            Heading { partitions_stamp: stamp_partitions(graph, asset), revision, derived, blocks };
        let mut bytes = postcard::to_extend(&heading, vec![0; CHECKSUM_BYTES])
            .expect("a vector takes any number of bytes");
        bytes.reserve_exact(contents.iter().map(|content| content.len()).sum());
        contents.into_iter().for_each(|content| bytes.extend_from_slice(content));
        let checksum = crc32fast::hash(&bytes[CHECKSUM_BYTES..]).to_le_bytes();
        bytes[..CHECKSUM_BYTES].copy_from_slice(&checksum);
        bytes
    }

    /// All that has been derived for an asset, for a test to compare.
    #[cfg(test)]
    pub fn derived_sets(&mut self, asset: AssetId) -> Vec<PartitionSet> {
        let state = &mut self.assets[asset];
        [state.stale.clone()].into_iter().chain(state.kept_sets().map(|set| set.clone())).collect()
    }
}
