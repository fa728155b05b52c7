//! Keeps a partition stale when an edit takes away the input that made it so.
//!
//! Staleness follows the edges of today's graph. So dropping a dependency, renaming an input, moving
//! its `start` or changing its period would turn its stale readers green. To prevent that, the first
//! process to see an edit works out the statuses of the project as it was before, from the outline
//! that the store keeps. On each partition that was stale through an input that it no longer reads,
//! it notes a [`LostInput`], which shows as the cause `inputs`.
//!
//! Only what was stale at the edit is noted. A later change to an input that is no longer declared
//! says nothing about what a build would give today, and no plan could foresee its effect.
//!
//! A slide, by which `keep` or `last` takes old inputs away, is treated as an edit in every way.
//!
//! A note counts only while the dependency is not exactly as it was. So when the edit is undone,
//! the note falls silent and the input speaks for itself again. Undoing is an edit too, as when a
//! dependency that was added by mistake is dropped. It needs no notes if nothing has happened since.

use serde::{Deserialize, Serialize};

use super::{Fact, FactChange, Revision, Statuses};
use crate::catalog::{AssetId, Direction, Edge, Graph, shared_axes};
use crate::partition::{PartitionSet, Span, TimeAxis};
use crate::text::StableHasher;

/// Says that a partition was stale through an input when an edit took that input away. It is stored
/// as JSON.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LostInput {
    #[serde(flatten)]
    pub link: Link,
    /// When the run began that was rebuilding the partition from out-of-date data at the time of the
    /// edit. The note outlives the success of that run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub outlives_run: Option<Revision>,
}

/// One dependency, down to the partitions that it reaches.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Link {
    /// The name of the input.
    pub asset: String,
    /// A hash of the dependency's options and of the input's axes.
    shape: String,
}

/// A run that was in flight at an edit.
pub struct RunAtEdit {
    pub asset: AssetId,
    pub span: Span,
    pub began: Revision,
}

/// What an edit does to one edge that carries staleness.
struct EditedEdge<'a> {
    edge: &'a Edge,
    link: Link,
    /// The inputs that no partition reads along this edge any more.
    lost_inputs: PartitionSet,
    /// The readers that stop existing. They are noted too, in case they come back.
    lost_readers: PartitionSet,
    /// Whether every window of the input is still read, so that its keys and days go on being compared.
    still_judges_reads: bool,
}

impl Link {
    pub(super) fn of(graph: &Graph, edge: &Edge) -> Self {
        let input = graph.asset(edge.upstream);
        let time = input.space.time.as_ref().map(TimeAxis::to_stored);
        let keys = input.space.keys.as_ref().map(|keys| &keys.as_text().hash);
        let unit = edge.time.unit.as_ref().map(|unit| (unit.stored(), edge.time.is_to_date));
        let shape = serde_json::json!([
            edge.time.offsets,
            unit,
            edge.all_keys,
            edge.key_mapping,
            graph.joined_axes(edge),
            time,
            keys,
            // Once an input has slid away it cannot speak for itself, so no undoing silences the note.
            graph.readable_steps(edge).start,
        ])
        .to_string();
        let shape = StableHasher::default().add(shape).finish_hex(8);
        Self { asset: input.spec.name.clone(), shape }
    }
}

/// What decides whether a [`LostInput`] on a partition of one asset counts.
#[derive(Clone, Debug, Default)]
pub(super) struct CurrentLinks {
    links: Vec<Link>,
    /// The inputs that have `stales = false`, which says outright that they make nothing stale.
    muted_inputs: Vec<String>,
}

impl CurrentLinks {
    pub fn of(graph: &Graph, asset: AssetId) -> Self {
        let catalog = &graph.catalog;
        let links: Vec<Link> =
            catalog.staling_inputs(asset).map(|edge| Link::of(graph, edge)).collect();
        let muted_inputs = catalog
            .inputs(asset)
            .map(|edge| catalog.assets[edge.upstream].spec.name.clone())
            .filter(|name| !links.iter().any(|link| link.asset == *name))
            .collect();
        Self { links, muted_inputs }
    }

    /// The first note on `fact` that counts.
    pub fn lost_input<'a>(&self, fact: &'a Fact) -> Option<&'a LostInput> {
        fact.setbacks().doubts.lost_inputs.iter().find(|LostInput { link, .. }| {
            !self.links.contains(link) && !self.muted_inputs.contains(&link.asset)
        })
    }
}

impl Graph {
    /// The assets whose facts [`Statuses::note_lost_inputs`] needs for an edit that leads to
    /// `after`. An asset that loses nothing is needed only if it `has_notes`, which may have to go.
    pub fn assets_exposed_to_edit(
        &self,
        after: &Self,
        has_notes: impl Fn(&str) -> bool,
    ) -> Vec<AssetId> {
        let is_exposed = |asset: &AssetId| {
            self.edited_edges(*asset, after).iter().any(|edited| {
                !edited.still_judges_reads
                    || !edited.lost_inputs.is_empty()
                    || !edited.lost_readers.is_empty()
                    || has_notes(&self.asset(*asset).spec.name)
            })
        };
        (0..self.catalog.assets.len()).filter(is_exposed).collect()
    }

    /// Narrows `exposed` for an edit that exactly undoes the one before. `was_written` says whether an
    /// asset's facts have changed between the two. If none that bear on these assets have, the first
    /// edit may as well never have been made.
    pub fn still_exposed_at_undo(
        &self,
        exposed: &[AssetId],
        was_written: impl Fn(&str) -> bool,
    ) -> Vec<AssetId> {
        let involved = self.catalog.lineage(exposed, Direction::Up);
        let has_changed = involved.iter().any(|asset| was_written(&self.asset(*asset).spec.name));
        if has_changed { exposed.to_vec() } else { Vec::new() }
    }

    fn joined_axes(&self, edge: &Edge) -> Option<Vec<&String>> {
        shared_axes(&self.asset(edge.downstream).space, &self.asset(edge.upstream).space)
    }

    fn edited_edges(&self, asset: AssetId, after: &Self) -> Vec<EditedEdge<'_>> {
        let later_asset = after.catalog.id_of(&self.asset(asset).spec.name);
        let later_edges = || later_asset.into_iter().flat_map(|id| after.catalog.inputs(id));
        let mut edited_edges = Vec::new();
        for edge in self.catalog.staling_inputs(asset) {
            let link = Link::of(self, edge);
            let lost_readers = self.all_partitions(asset).difference(&self.also_in(asset, after));
            let is_same = |later: &Edge| later.stales && Link::of(after, later) == link;
            if lost_readers.is_empty() && later_edges().any(is_same) {
                continue;
            }
            let reads_as_much = |later: &&Edge| {
                after.asset(later.upstream).spec.name == link.asset
                    && later.time.covers(&edge.time)
                    && (later.all_keys || later.key_mapping == edge.key_mapping)
                    && later.all_keys >= edge.all_keys
                    && (later.all_keys || after.joined_axes(later) == self.joined_axes(edge))
            };
            let successors: Vec<&Edge> = later_edges().filter(reads_as_much).collect();
            let (input, steps) = (edge.upstream, self.readable_steps(edge));
            let mut lost_inputs = self.asset(input).space.across_lanes(steps.clone());
            let mut lost_steps = PartitionSet::from(Span::new(0, steps));
            if !successors.is_empty() && successors.iter().all(|later| !later.stales) {
                // With `stales = false`, the configuration says outright that nothing is stale.
                (lost_inputs, lost_steps) = Default::default();
            }
            for later in successors.iter().filter(|later| later.stales) {
                let kept_steps = self.steps_also_in(
                    input,
                    after.asset(later.upstream),
                    &after.readable_steps(later),
                );
                if let (Some(first), Some(last)) = (kept_steps.oldest(), kept_steps.newest()) {
                    lost_inputs
                        .remove(&self.also_in(input, after).in_steps(first.step..last.step + 1));
                }
                lost_steps.remove(&kept_steps);
            }
            let still_judges_reads = !successors.is_empty() && lost_steps.is_empty();
            edited_edges.push(EditedEdge {
                edge,
                link,
                lost_inputs,
                lost_readers,
                still_judges_reads,
            });
        }
        edited_edges
    }
}

impl Statuses {
    /// Notes what an edit that leads to `after` would otherwise hide. These are the statuses from
    /// before that edit, with the assets of [`Graph::assets_exposed_to_edit`] loaded.
    ///
    /// It returns the changed facts for the store to save. Every note that it adds is silent in
    /// this graph, so no status here changes.
    pub fn note_lost_inputs(&mut self, after: &Graph, runs: &[RunAtEdit]) -> Vec<FactChange> {
        let graph = self.graph.clone();
        let mut all_changes = Vec::new();
        for asset in (0..self.assets.len()).filter(|id| self.is_loaded(*id)).collect::<Vec<_>>() {
            for edited in graph.edited_edges(asset, after) {
                let changes = self.notes_for_standing_builds(&edited);
                self.apply(&changes);
                all_changes.extend(changes);
                for run in runs.iter().filter(|run| run.asset == asset) {
                    let changes = self.notes_for_run(&edited, run);
                    self.apply(&changes);
                    all_changes.extend(changes);
                }
            }
        }
        all_changes
    }

    /// Puts a note on what is stale through the edited edge. It also takes the note off anything
    /// else, where an earlier edit that was undone has left it silent.
    fn notes_for_standing_builds(&self, edited: &EditedEdge) -> Vec<FactChange> {
        let EditedEdge { edge, link, lost_inputs, lost_readers, .. } = edited;
        let (asset, state) = (edge.downstream, &self.assets[edge.downstream]);
        let all_inputs = self.graph.all_partitions(edge.upstream);
        // What has vanished may come back, and is then as stale as it would be now.
        let suspects = state.stale.union(&state.vanished);
        let lost_suspects = suspects.intersection(lost_readers);
        let mut exposed = self.stale_through(edge, &suspects, lost_inputs);
        exposed.add(&self.stale_through(edge, &lost_suspects, &all_inputs));
        let unjudged = if edited.still_judges_reads { &lost_suspects } else { &suspects };
        for changed in self.changed_reads(edge, unjudged) {
            exposed.add(&changed.readers);
        }

        let is_this_note = |note: &LostInput| note.link == *link;
        let has_note = |fact: &Fact| fact.setbacks().doubts.lost_inputs.iter().any(is_this_note);
        let others = self.graph.all_partitions(asset).difference(&exposed);
        let removed = state.facts.within(&others).filter(|(_, fact)| has_note(fact));
        let removed = removed.map(|(span, fact)| FactChange {
            asset,
            span,
            fact: fact.with_setbacks(|setbacks| {
                setbacks.doubts.lost_inputs.retain(|note| !is_this_note(note));
            }),
        });
        let note = LostInput { link: link.clone(), outlives_run: None };
        let added = state.facts.within(&exposed).filter(|(_, fact)| !has_note(fact));
        let added = added.map(|(span, fact)| FactChange { asset, span, fact: fact.noted(&note) });
        removed.chain(added).collect()
    }

    /// Puts a note on the partitions that `run` would have left stale through the edited edge.
    fn notes_for_run(&self, edited: &EditedEdge, run: &RunAtEdit) -> Vec<FactChange> {
        let (edge, running) = (edited.edge, PartitionSet::from(run.span.clone()));
        let mut inputs = self.graph.upstream_of(edge, &running);
        if !running.intersects(&edited.lost_readers) {
            inputs = inputs.intersection(&edited.lost_inputs);
        }
        if edge.upstream == edge.downstream {
            inputs.remove(&running);
        }
        let would_be_built = Fact { began: Some(run.began), ..Fact::default() };
        let mut culprits = self.spreading_staleness(edge.upstream, &inputs);
        for (span, input) in self.assets[edge.upstream].facts.within(&inputs) {
            if input.outdates(&would_be_built).is_some() {
                culprits.insert(span);
            }
        }
        let exposed = self.graph.readers_among(edge, &running, &culprits);
        let note = LostInput { link: edited.link.clone(), outlives_run: Some(run.began) };
        let facts = self.assets[run.asset].facts.covering(&exposed).into_iter();
        facts
            .map(|(span, fact)| FactChange { asset: run.asset, span, fact: fact.noted(&note) })
            .collect()
    }

    /// The partitions of `readers` that one of `inputs` makes stale along `edge`.
    fn stale_through(
        &self,
        edge: &Edge,
        readers: &PartitionSet,
        inputs: &PartitionSet,
    ) -> PartitionSet {
        if inputs.is_empty() {
            return PartitionSet::default();
        }
        let stale_inputs = self.spreading_staleness(edge.upstream, inputs);
        let inheriting = self.graph.readers_among(edge, readers, &stale_inputs);
        inheriting.union(&self.outdated_along(edge, &readers.difference(&inheriting), Some(inputs)))
    }
}

impl Fact {
    fn noted(&self, note: &LostInput) -> Self {
        self.with_setbacks(|setbacks| setbacks.doubts.lost_inputs.push(note.clone()))
    }
}
