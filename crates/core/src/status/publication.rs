//! How facts change when staged data is published, and when that is undone.
//!
//! A staged run changes no fact. Publishing records all its runs as if they had ended at one revision, so they are no
//! change to each other. Each keeps the revision at which it began, so an input that has changed since makes it stale
//! by the usual rule.
//!
//! Undoing puts the old facts back, since they are true of the old data. To its readers, that data has then been away
//! and come back, as when a scan finds a file again: those that were built meanwhile are stale, and the others are
//! what they were.
//!
//! While the data is being switched it may be old, new or both, so its partitions count as interrupted.

use std::sync::Arc;

use super::{Build, Content, Fact, FactChange, ParamsHash, PartitionOutcome, Revision, Statuses};
use crate::catalog::{AssetId, AssetSets};
use crate::partition::{Partition, PartitionSet, Span};

/// One partition's staged build, as it is to be published.
pub struct PublishedBuild {
    pub asset: AssetId,
    pub partition: Partition,
    pub build: Build,
    pub data_version: Option<String>,
    pub content: Content,
}

/// What was known of a partition before it was published.
#[derive(Clone, Debug)]
pub struct ReplacedFact {
    pub asset: AssetId,
    pub partition: Partition,
    pub fact: Fact,
    pub was_stale: bool,
}

impl Fact {
    /// Whether its live data is known to be what its readers were built from. If not, new data that equals it is a change
    /// to them all the same.
    pub fn is_as_its_readers_saw_it(&self) -> bool {
        self.is_built() && self.setbacks().interrupted.is_none()
    }

    /// Whether anything has been recorded since `revision` that may have changed its data.
    pub fn was_written_since(&self, revision: Revision) -> bool {
        let setbacks = self.setbacks();
        let events =
            [self.built, self.changed, setbacks.failed, setbacks.wiped, setbacks.interrupted];
        events.iter().any(|event| *event > Some(revision))
    }
}

impl Statuses {
    /// The partitions of `within` that would be fresh if none of their inputs were stale.
    pub fn fresh_but_for_stale_inputs(
        &self,
        asset: AssetId,
        within: &PartitionSet,
        params: ParamsHash,
    ) -> PartitionSet {
        let state = &self.assets[asset];
        let mut sound = within.intersection(&state.built);
        for unsound in [&state.stale_by_itself, &state.stale_by_reads, &state.outdated_by_input] {
            sound.remove(unsound);
        }
        let facts = state
            .facts
            .within(&sound)
            .filter(|(_, fact)| fact.params.is_none_or(|built_with| built_with == params));
        facts.map(|(span, _)| span).collect()
    }

    /// The inputs of `readers` that have changed since a run `began`, apart from those that it read in the stage.
    pub fn inputs_changed_since(
        &self,
        readers: &AssetSets,
        began: Revision,
        staged: &AssetSets,
    ) -> AssetSets {
        let reader = Fact { began: Some(began), ..Fact::default() };
        self.inputs_of(readers).difference(staged).map(|asset, set| {
            let facts = self.assets[asset].facts.within(set);
            facts
                .filter(|(_, input)| input.outdates(&reader).is_some())
                .map(|(span, _)| span)
                .collect()
        })
    }

    /// Makes `switched` count as interrupted from `revision`, or with `is_in_doubt` false takes that back.
    pub fn doubt(
        &mut self,
        switched: &AssetSets,
        revision: Revision,
        is_in_doubt: bool,
    ) -> Vec<FactChange> {
        let (from, to) = if is_in_doubt { (None, Some(revision)) } else { (Some(revision), None) };
        let mut changes = Vec::new();
        for (asset, set) in switched.iter() {
            let facts = self.assets[asset].facts.covering(set).into_iter();
            changes.extend(facts.filter(|(_, fact)| fact.setbacks().interrupted == from).map(
                |(span, fact)| FactChange {
                    asset,
                    span,
                    fact: fact.with_setbacks(|setbacks| setbacks.interrupted = to),
                },
            ));
        }
        self.apply(&changes);
        changes
    }

    /// Records staged builds. Those that are no change have `keep_downstream`, and the others are one whatever data
    /// version they reported, since their rows were compared.
    pub fn record_publication(&mut self, builds: &[PublishedBuild]) -> Vec<FactChange> {
        let change =
            |PublishedBuild { asset, partition, build, data_version, content }: &PublishedBuild| {
                let outcome = PartitionOutcome::Materialized {
                    data_version: data_version.clone(),
                    content: *content,
                };
                let before = self.fact(*asset, *partition);
                let before = Fact { data_version: None, ..before };
                let fact = before.after(
                    &outcome,
                    build,
                    self.graph.asset(*asset).space.window(*partition),
                );
                FactChange { asset: *asset, span: Span::from(*partition), fact }
            };
        let changes: Vec<FactChange> = builds.iter().map(change).collect();
        self.apply(&changes);
        changes
    }

    /// Marks as stale those of `readers` that were published together with an input, and whose runs began before the
    /// edit at `revision` declared that input. Nothing made those runs wait for it, so they may have read its old data.
    pub fn doubt_order_of_builds(
        &self,
        [input, reader]: [AssetId; 2],
        readers: &PartitionSet,
        revision: Revision,
    ) -> Vec<FactChange> {
        let mut changes = Vec::new();
        let facts = self.assets[reader]
            .facts
            .within(readers)
            .filter(|(_, fact)| fact.began < Some(revision));
        // A mark, which begins and ends at one revision, vouches for all that it covers.
        for (span, fact) in facts.filter(|(_, fact)| fact.began < fact.built) {
            let (readers, mut doubted) = (PartitionSet::from(span), PartitionSet::default());
            for edge in
                self.graph.catalog.staling_inputs(reader).filter(|edge| edge.upstream == input)
            {
                let inputs = self.graph.upstream_of(edge, &readers);
                let inputs = self.assets[input].facts.within(&inputs);
                let with_it =
                    inputs.filter(|(_, input)| input.changed == fact.built).map(|(span, _)| span);
                doubted.add(&self.graph.readers_among(edge, &readers, &with_it.collect()));
            }
            let fact = || fact.with_setbacks(|setbacks| setbacks.marked_stale = Some(revision));
            changes.extend(doubted.spans().map(|span| FactChange {
                asset: reader,
                span,
                fact: fact(),
            }));
        }
        changes
    }

    /// Puts back the facts from before a publish.
    pub fn record_undo(&mut self, replaced: &[ReplacedFact], undo: &Undo) -> Vec<FactChange> {
        let mut changes = Vec::new();
        for ReplacedFact { asset, partition, fact: old, was_stale } in replaced {
            let present = self.fact(*asset, *partition);
            // The data of this one is not the backfill's to put back, and what has happened to it since stands.
            // Another undo may also have taken it back to before this publish.
            let is_as_published =
                present.built == Some(undo.published) && !present.was_written_since(undo.published);
            if !undo.swapped.get(*asset).contains(*partition) && !is_as_published {
                continue;
            }
            let has_changed = present.changed > Some(undo.away_since)
                || undo.swapped.get(*asset).contains(*partition);
            let fact = old.with_setbacks(|setbacks| {
                if has_changed {
                    let reads = setbacks.blind_reads.as_deref().cloned().unwrap_or_default();
                    setbacks.blind_reads =
                        Some(Arc::new(reads.with_absence(undo.away_since, undo.revision)));
                }
                // An edit notes what it would hide only on the facts of its day, and so has missed the old one.
                let is_hidden_by_edit = *was_stale && undo.edited.contains(asset);
                setbacks.marked_stale =
                    (setbacks.marked_stale.max(present.setbacks().marked_stale))
                        .max(is_hidden_by_edit.then_some(undo.revision));
                setbacks
                    .doubts
                    .lost_inputs
                    .extend(present.setbacks().doubts.lost_inputs.iter().cloned());
            });
            changes.push(FactChange { asset: *asset, span: Span::from(*partition), fact });
        }
        self.apply(&changes);
        changes
    }
}

/// What [`Statuses::record_undo`] needs to know.
pub struct Undo<'a> {
    /// When the switch of the publish began.
    pub away_since: Revision,
    pub published: Revision,
    /// When the undo is recorded.
    pub revision: Revision,
    /// The partitions whose data was put back.
    pub swapped: &'a AssetSets,
    /// The assets that were edited after the publish, or whose inputs were.
    pub edited: &'a [AssetId],
}
