//! Which keys of its input a key reads, where both assets have keys.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Direction, Edge, Graph};
use crate::partition::PartitionSpace;

/// For each key of the reader that it lists, the keys or globs of the input that this key reads. A key
/// that is not listed reads its namesake.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct KeyMapping(pub BTreeMap<String, Vec<String>>);

/// A [`KeyMapping`] worked out for two lists of keys.
#[derive(Debug)]
pub struct KeyRelation {
    /// The input's lanes, for each of the reader's.
    inputs: Vec<Vec<u32>>,
    /// The reader's lanes, for each of the input's.
    readers: Vec<Vec<u32>>,
}

/// A key that is spelled exactly as the pattern matches it too, whatever characters it has.
fn matcher(pattern: &str) -> impl Fn(&str) -> bool {
    let glob = glob::Pattern::new(pattern).ok();
    move |key| key == pattern || glob.as_ref().is_some_and(|glob| glob.matches(key))
}

fn lanes_matching(pattern: &str, space: &PartitionSpace) -> Vec<u32> {
    if !pattern.contains(['*', '?', '[']) {
        return space.lane_of(pattern).into_iter().collect();
    }
    let matches = matcher(pattern);
    (0..space.lane_count()).filter(|lane| matches(space.lane_name(*lane))).collect()
}

impl KeyMapping {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The keys of the reader that would read `input_key`, whether the reader has them or not.
    pub fn readers_of<'a>(&'a self, input_key: &'a str) -> impl Iterator<Item = &'a str> {
        let reads_it =
            move |patterns: &[String]| patterns.iter().any(|pattern| matcher(pattern)(input_key));
        let listed = self.0.iter().filter(move |(_, patterns)| reads_it(patterns));
        let namesake = (!self.0.contains_key(input_key)).then_some(input_key);
        listed.map(|(key, _)| key.as_str()).chain(namesake)
    }

    pub(super) fn relate(&self, reader: &PartitionSpace, input: &PartitionSpace) -> KeyRelation {
        let inputs_of = |lane: u32| match self.0.get(reader.lane_name(lane)) {
            Some(patterns) => {
                patterns.iter().flat_map(|pattern| lanes_matching(pattern, input)).collect()
            }
            None => input.lane_of(reader.lane_name(lane)).into_iter().collect(),
        };
        let inputs: Vec<Vec<u32>> = (0..reader.lane_count()).map(inputs_of).collect();
        let mut readers = vec![Vec::new(); input.lane_count() as usize];
        for (reader_lane, input_lanes) in (0..).zip(&inputs) {
            input_lanes.iter().for_each(|lane| readers[*lane as usize].push(reader_lane));
        }
        KeyRelation { inputs, readers }
    }
}

impl Graph {
    /// Whether a key reads only some keys along `edge`. Otherwise it reads all that there are.
    pub fn joins_keys(&self, edge: &Edge) -> bool {
        let has_keys = |asset| self.asset(asset).space.keys.is_some();
        has_keys(edge.upstream) && has_keys(edge.downstream) && !edge.all_keys
    }

    /// The lanes that `lane` leads to, along an edge that [joins keys](Self::joins_keys).
    pub(super) fn follow_lane<'a>(
        &self,
        edge: &'a Edge,
        direction: Direction,
        lane: u32,
    ) -> impl Iterator<Item = u32> + use<'a> {
        let (namesake, listed) = match (&edge.key_relation, direction) {
            (Some(relation), Direction::Up) => (None, &relation.inputs[lane as usize][..]),
            (Some(relation), Direction::Down) => (None, &relation.readers[lane as usize][..]),
            (None, _) => {
                let from = if direction == Direction::Up { edge.downstream } else { edge.upstream };
                let name = self.asset(from).space.lane_name(lane);
                (self.asset(edge.towards(direction)).space.lane_of(name), &[][..])
            }
        };
        namesake.into_iter().chain(listed.iter().copied())
    }

    /// Warns of a dependency along which no key reads anything, and of each entry of its mapping that
    /// has no effect. Either is more likely a mistake than a wish to depend on nothing.
    pub fn key_warnings(&self, edge: &Edge) -> Vec<String> {
        let (reader, input) = (self.asset(edge.downstream), self.asset(edge.upstream));
        let (reader_name, input_name) = (&reader.spec.name, &input.spec.name);
        if !self.joins_keys(edge) || reader.space.lane_count().min(input.space.lane_count()) == 0 {
            return Vec::new();
        }
        let reads_nothing =
            |lane: u32| self.follow_lane(edge, Direction::Up, lane).next().is_none();
        if (0..reader.space.lane_count()).all(reads_nothing) {
            let (own, theirs) = (reader.space.lane_name(0), input.space.lane_name(0));
            return vec![format!(
                "no key of {reader_name} matches one of {input_name}, so it reads nothing of it; map them \
                 in its `depends_on`, as with keys = {{ {own:?} = [{theirs:?}] }}, or write keys = \"all\""
            )];
        }
        let mut warnings = Vec::new();
        for (key, patterns) in &edge.key_mapping.0 {
            let mapping =
                format!("the mapping of {input_name} in the `depends_on` of {reader_name}");
            if reader.space.lane_of(key).is_none() {
                warnings.push(format!(
                    "{mapping} lists `{key}`, which is no key of {reader_name}; check its spelling"
                ));
            }
            let is_unmatched = |pattern: &&String| lanes_matching(pattern, &input.space).is_empty();
            warnings.extend(patterns.iter().filter(is_unmatched).map(|pattern| {
                format!("{mapping} has `{pattern}`, which matches no key of {input_name}; check its spelling")
            }));
        }
        warnings
    }
}
