//! Compares the keys that an input had for some build, and their lifetimes, with those that it has today.

use std::ops::Range;
use std::sync::Arc;

use super::changed_reads::ChangedRead;
use super::definition::KeyedInput;
use super::{InputsChange, Statuses};
use crate::catalog::{AssetId, Catalog, Direction, Edge, KeyJoin, widen};
use crate::partition::{KeyAxis, PartitionMap, PartitionSet, PartitionSpace, Span};
use crate::text::KeptTexts;

/// How the keys of one input differ from those that a definition read. All steps are the input's.
#[derive(Clone, Debug, Default)]
pub(super) struct KeyChange {
    pub input: AssetId,
    /// For each step, in lane 0, a key that has gone and that every reader read.
    gone_for_all: PartitionMap<String>,
    /// For each step, in each of the reader's lanes, a key that has gone and that this lane read.
    gone_by_reader: PartitionMap<String>,
    /// The partitions of the keys that are still there, which their lifetimes no longer reach.
    cut_off: PartitionSet,
    /// The partitions of new keys, and those that a longer lifetime has added.
    added: PartitionSet,
}

impl KeyChange {
    /// Returns `None` if the keys are the same, or if `reader` no longer depends on the input.
    pub fn since(
        read: &KeyedInput,
        catalog: &Catalog,
        reader: AssetId,
        key_lists: &KeptTexts,
    ) -> Option<Self> {
        let input = catalog.id_of(&read.asset)?;
        let edges: Vec<&Edge> =
            catalog.staling_inputs(reader).filter(|edge| edge.upstream == input).collect();
        if edges.is_empty() || read.is_current(catalog, input) {
            return None;
        }
        let (today, reader) = (&catalog.assets[input].space, &catalog.assets[reader].space);
        let old_keys = KeyAxis::from_stored_lines(key_lists.get(&read.keys)?.lines()).ok()?;
        let old = PartitionSpace::new(today.time.clone(), Some(Arc::new(old_keys)));

        // If origin and destination trade places, `JFK|LAX` is spelled as it was and means another key.
        let has_moved = |(place, axis): (usize, &String)| {
            today.named_axes().contains(axis) && today.named_axes().get(place) != Some(axis)
        };
        let have_axes_moved = old.named_axes().iter().enumerate().any(has_moved);
        let (mut had, mut gone_lanes) = (PartitionSet::default(), Vec::new());
        for old_lane in 0..old.lane_count() {
            match today.lane_of(old.lane_name(old_lane)).filter(|_| !have_axes_moved) {
                Some(lane) => had.insert(Span::new(lane, old.lifetime(old_lane))),
                None => gone_lanes.push(old_lane),
            }
        }
        let has = if today.keys.is_some() {
            today.across_lanes(0..u32::MAX)
        } else {
            PartitionSet::default()
        };
        let mut change = Self {
            input,
            cut_off: had.difference(&has),
            added: has.difference(&had),
            ..Self::default()
        };
        if !gone_lanes.is_empty() {
            let todays = edges.iter().map(|edge| (&edge.key_mapping, edge.all_keys));
            for (mapping, all_keys) in
                todays.chain(read.mappings.iter().map(|mapping| (mapping, false)))
            {
                change.note_gone(
                    &KeyJoin::new(mapping, all_keys, reader, &old),
                    &gone_lanes,
                    &old,
                    reader,
                );
            }
        }
        Some(change)
    }

    /// Notes who read the `gone_lanes` of the input as it was, which is `old`.
    fn note_gone(
        &mut self,
        join: &KeyJoin,
        gone_lanes: &[u32],
        old: &PartitionSpace,
        reader: &PartitionSpace,
    ) {
        let mut by_group = PartitionMap::default();
        // A later key replaces an earlier one, and an explanation should name the first in the alphabet.
        for lane in gone_lanes.iter().copied().rev() {
            for group in join.groups_of(lane, Direction::Down, old, reader) {
                by_group
                    .insert(&Span::new(group, old.lifetime(lane)), old.lane_name(lane).to_owned());
            }
        }
        for (span, key) in by_group.entries() {
            if matches!(join, KeyJoin::All) {
                self.gone_for_all.insert(&span, key.clone());
                continue;
            }
            for lane in join.lanes_in(span.lane, Direction::Down, reader) {
                self.gone_by_reader.insert(&Span::new(lane, span.steps.clone()), key.clone());
            }
        }
    }
}

impl Statuses {
    /// Those of `readers` that `change` makes stale along `edge`.
    pub(super) fn reads_of_changed_keys(
        &self,
        edge: &Edge,
        change: &KeyChange,
        readers: &PartitionSet,
    ) -> Vec<ChangedRead> {
        let (graph, input) = (&self.graph, self.graph.asset(edge.upstream));
        let name = || input.spec.name.clone();
        let mut found = Vec::from_iter(self.reading_gone_keys(edge, change, readers));

        // Nothing is lost where a lifetime is cut short by days on which the key had no rows.
        let cut_off = change.cut_off.in_steps(0..graph.step_count(edge.upstream));
        let facts = self.assets[edge.upstream].facts.within(&cut_off);
        let with_rows = facts.filter(|(_, fact)| fact.built.is_some() && !fact.is_empty());
        for lane in with_rows.map(|(span, _)| span).collect::<PartitionSet>().spans() {
            let key = input.space.lane_name(lane.lane).to_owned();
            let readers = graph.downstream_of(edge, &lane.into()).intersection(readers);
            found.push(ChangedRead {
                readers,
                change: InputsChange::LifetimeCut { input: name(), key },
            });
        }

        if !change.added.is_empty() {
            let returned = graph.upstream_of(edge, readers).intersection(&change.added);
            found.extend(self.lacking_returned(edge, readers, &returned).map(
                |(readers, example)| {
                    let key = input.space.lane_name(example.lane).to_owned();
                    ChangedRead {
                        readers,
                        change: InputsChange::KeyReturned { input: name(), key },
                    }
                },
            ));
        }
        found
    }

    /// Inputs that have expired count too, since their readers hold the key's rows all the same.
    fn reading_gone_keys(
        &self,
        edge: &Edge,
        change: &KeyChange,
        readers: &PartitionSet,
    ) -> Option<ChangedRead> {
        let graph = &self.graph;
        let ever_there: Range<u32> = 0..graph.step_count(edge.upstream);
        let (mut stale, mut gone_steps, mut a_key) =
            (PartitionSet::default(), PartitionSet::default(), None);
        for span in readers.spans() {
            let read = graph.between_ends(edge, Direction::Up, widen(&span.steps), &ever_there);
            for (gone, lane) in [(&change.gone_for_all, 0), (&change.gone_by_reader, span.lane)] {
                for (inputs, key) in gone.within(&Span::new(lane, read.clone()).into()) {
                    let steps = graph.between_ends(
                        edge,
                        Direction::Down,
                        widen(&inputs.steps),
                        &span.steps,
                    );
                    stale.insert(Span::new(span.lane, steps));
                    gone_steps.insert(Span::new(0, inputs.steps));
                    a_key.get_or_insert_with(|| key.clone());
                }
            }
        }
        if let Some(reached) =
            graph.steps_not_skipped(edge, Direction::Down, &gone_steps, &(0..u32::MAX))
        {
            stale = stale.spans().flat_map(|span| reached.at_times_of(span)).collect();
        }
        let input = graph.asset(edge.upstream).spec.name.clone();
        Some(ChangedRead { readers: stale, change: InputsChange::KeyGone { input, key: a_key? } })
    }
}
