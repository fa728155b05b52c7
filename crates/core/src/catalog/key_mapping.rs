//! Which keys of its input a key reads.
//!
//! Keys are related through groups. Each key of the reader is in one group, and reads all the input's
//! keys in that group. Listing pairs instead could take billions, as when 50,000 products of a region
//! each read its 50,000 stores.

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};

use super::{Direction, Edge, Graph};
use crate::partition::PartitionSpace;
use infill_wire::words;

/// For each key of the reader that it lists, the keys or globs of the input that this key reads. A key
/// that is not listed reads what it would without a mapping.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct KeyMapping(pub BTreeMap<String, Vec<String>>);

/// The key half of a dependency, worked out for two lists of keys.
#[derive(Debug)]
pub enum KeyJoin {
    /// Every key reads every key, so there is one group.
    All,
    /// A key reads the key of the same name. A group is a lane of the asset that a walk arrives at.
    Namesakes,
    Grouped(Groups),
}

#[derive(Debug, Default)]
pub struct Groups {
    /// By the reader's lane.
    of_reader: Vec<u32>,
    /// By the input's lane.
    of_input: Vec<Vec<u32>>,
    /// The reader's lanes, by group.
    readers: Vec<Vec<u32>>,
    /// The input's lanes, by group.
    inputs: Vec<Vec<u32>>,
}

/// A key that is spelled exactly as the pattern matches it too, whatever characters it has.
fn lanes_matching(pattern: &str, space: &PartitionSpace) -> Vec<u32> {
    if !pattern.contains(['*', '?', '[']) {
        return space.lane_of(pattern).into_iter().collect();
    }
    let glob = glob::Pattern::new(pattern).ok();
    let matches = |key: &str| key == pattern || glob.as_ref().is_some_and(|glob| glob.matches(key));
    (0..space.lane_count()).filter(|lane| matches(space.lane_name(*lane))).collect()
}

/// The named axes that both have. Returns `None` unless both have named axes.
pub fn shared_axes<'a>(
    reader: &'a PartitionSpace,
    input: &PartitionSpace,
) -> Option<Vec<&'a String>> {
    let (own, theirs) = (reader.named_axes(), input.named_axes());
    (!own.is_empty() && !theirs.is_empty())
        .then(|| own.iter().filter(|axis| theirs.contains(axis)).collect())
}

/// For each lane of `space`, what it has to agree on with a key that it is joined to.
fn join_values<'a>(
    space: &'a PartitionSpace,
    axes: Option<&[&String]>,
) -> impl Iterator<Item = Vec<&'a str>> + use<'a> {
    let place_of = |axis: &&String| space.named_axes().iter().position(|own| own == *axis);
    let places: Option<Vec<usize>> = axes.map(|axes| axes.iter().filter_map(place_of).collect());
    (0..space.lane_count()).map(move |lane| match (&places, &space.keys) {
        (Some(places), Some(keys)) => places.iter().map(|place| keys.value(lane, *place)).collect(),
        _ => vec![space.lane_name(lane)],
    })
}

impl KeyMapping {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl KeyJoin {
    pub fn new(
        mapping: &KeyMapping,
        all_keys: bool,
        reader: &PartitionSpace,
        input: &PartitionSpace,
    ) -> Self {
        if all_keys || reader.keys.is_none() || input.keys.is_none() {
            return Self::All;
        }
        let axes = shared_axes(reader, input).filter(|_| reader.named_axes() != input.named_axes());
        match axes {
            None if mapping.is_empty() => Self::Namesakes,
            Some(axes) if axes.is_empty() && mapping.is_empty() => Self::All,
            _ => Self::Grouped(Groups::new(mapping, axes.as_deref(), reader, input)),
        }
    }

    /// The groups that `lane` of the asset `from` is in, on a walk in `direction` to the asset `to`.
    pub fn groups_of(
        &self,
        lane: u32,
        direction: Direction,
        from: &PartitionSpace,
        to: &PartitionSpace,
    ) -> impl Iterator<Item = u32> + use<'_> {
        let (only, listed) = match (self, direction) {
            (Self::All, _) => (Some(0), &[][..]),
            (Self::Namesakes, _) => (to.lane_of(from.lane_name(lane)), &[][..]),
            (Self::Grouped(groups), Direction::Up) => {
                (Some(groups.of_reader[lane as usize]), &[][..])
            }
            (Self::Grouped(groups), Direction::Down) => (None, &groups.of_input[lane as usize][..]),
        };
        only.into_iter().chain(listed.iter().copied())
    }

    /// The lanes in `group` of the asset `to`, at which a walk in `direction` arrives.
    pub fn lanes_in(
        &self,
        group: u32,
        direction: Direction,
        to: &PartitionSpace,
    ) -> impl Iterator<Item = u32> + use<'_> {
        let (range, listed) = match (self, direction) {
            (Self::All, _) => (0..to.lane_count(), &[][..]),
            (Self::Namesakes, _) => (group..group + 1, &[][..]),
            (Self::Grouped(groups), Direction::Up) => (0..0, &groups.inputs[group as usize][..]),
            (Self::Grouped(groups), Direction::Down) => (0..0, &groups.readers[group as usize][..]),
        };
        range.chain(listed.iter().copied())
    }
}

impl Groups {
    fn new(
        mapping: &KeyMapping,
        axes: Option<&[&String]>,
        reader: &PartitionSpace,
        input: &PartitionSpace,
    ) -> Self {
        let mut groups =
            Self { of_input: vec![Vec::new(); input.lane_count() as usize], ..Self::default() };
        let mut by_values: HashMap<Vec<&str>, u32> = HashMap::new();
        for (lane, values) in (0..).zip(join_values(reader, axes)) {
            let group = match mapping.0.get(reader.lane_name(lane)) {
                Some(patterns) => groups.add(
                    patterns.iter().flat_map(|pattern| lanes_matching(pattern, input)).collect(),
                ),
                None => *by_values.entry(values).or_insert_with(|| groups.add(Vec::new())),
            };
            groups.of_reader.push(group);
            groups.readers[group as usize].push(lane);
        }
        for (lane, values) in (0..).zip(join_values(input, axes)) {
            by_values.get(&values).inspect(|group| groups.inputs[**group as usize].push(lane));
        }
        for (group, lanes) in (0..).zip(&groups.inputs) {
            lanes.iter().for_each(|lane| groups.of_input[*lane as usize].push(group));
        }
        groups
    }

    /// Starts a group with these lanes of the input, and returns its number.
    fn add(&mut self, inputs: Vec<u32>) -> u32 {
        self.inputs.push(inputs);
        self.readers.push(Vec::new());
        self.inputs.len() as u32 - 1
    }
}

impl Graph {
    /// Whether a key reads only some keys along `edge`. Otherwise it reads all that there are.
    pub fn joins_keys(&self, edge: &Edge) -> bool {
        !matches!(edge.keys, KeyJoin::All)
    }

    /// How a partition reads along `edge` in words, such as "the month to date, by region". Returns `None`
    /// if its window and its key say it all.
    pub fn describe_read(&self, edge: &Edge) -> Option<String> {
        let (reader, input) =
            (&self.asset(edge.downstream).space, &self.asset(edge.upstream).space);
        let keys = match shared_axes(reader, input)
            .filter(|_| matches!(edge.keys, KeyJoin::Grouped(_)))
        {
            _ if !edge.key_mapping.is_empty() => Some("by its mapping of keys".to_owned()),
            Some(axes) => {
                Some(format!("by {}", words::list(&axes.into_iter().cloned().collect::<Vec<_>>())))
            }
            None => None,
        };
        let parts: Vec<String> =
            edge.time.describe(reader.time.as_ref()).into_iter().chain(keys).collect();
        (!parts.is_empty()).then(|| parts.join(", "))
    }

    /// Warns of a dependency along which no key reads anything, and of each entry of its mapping that
    /// has no effect. Either is more likely a mistake than a wish to depend on nothing.
    pub fn key_warnings(&self, edge: &Edge) -> Vec<String> {
        let (reader, input) = (self.asset(edge.downstream), self.asset(edge.upstream));
        let (reader_name, input_name) = (&reader.spec.name, &input.spec.name);
        if !self.joins_keys(edge) || reader.space.lane_count().min(input.space.lane_count()) == 0 {
            return Vec::new();
        }
        let reads_nothing = |lane: u32| {
            let groups = edge.keys.groups_of(lane, Direction::Up, &reader.space, &input.space);
            groups
                .flat_map(|group| edge.keys.lanes_in(group, Direction::Up, &input.space))
                .next()
                .is_none()
        };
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
