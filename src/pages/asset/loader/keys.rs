//! Decides which of an asset's keys are in view and which of them share a row, and makes the controls that
//! change that.

use std::collections::HashMap;

use infill_core::partition::selection::quote_value;
use infill_core::partition::{KeyAxis, PartitionSpace};

use crate::components::{Link, capitalised};
use crate::pages::asset::data::{AssetParams, AxisFilter, KeyLayout, axis_field};

/// With more keys than this, the default is a row for each key. Keys, or the values of an axis, then get no
/// tabs.
const MOST_TABS: usize = 8;

/// Keys that are counted together, in one row or in the whole grid.
#[derive(Clone, Default)]
pub struct KeyGroup {
    pub label: String,
    /// How a selection names them. It is empty for all keys.
    pub key: String,
    pub lanes: Vec<u32>,
}

/// The keys that the page's address asks for.
pub struct KeysInView<'a> {
    space: &'a PartitionSpace,
    params: &'a AssetParams,
    /// The one key to show. Only an asset that has both keys and a time axis has that choice.
    chosen_lane: Option<u32>,
    /// For each named axis that is filtered, the part of a selection that picks the same values.
    filter_terms: Vec<Option<String>>,
    pub all: KeyGroup,
    pub layout: KeyLayout,
    /// The named axis that has a row for each of its values.
    row_axis: Option<usize>,
}

/// The values of one named axis, each once and in the order of the keys.
fn values_of(keys: &KeyAxis, axis: usize) -> Vec<&str> {
    let mut seen = std::collections::HashSet::new();
    (0..keys.names().len() as u32)
        .map(|lane| keys.value(lane, axis))
        .filter(|value| seen.insert(*value))
        .collect()
}

/// Keeps the lanes whose value on `axis` is `typed`, or else holds it. Returns the pattern that selects them.
fn filter_lanes(lanes: &mut Vec<u32>, keys: &KeyAxis, axis: usize, typed: &str) -> String {
    if values_of(keys, axis).contains(&typed) || quote_value(typed) != typed {
        lanes.retain(|lane| keys.value(*lane, axis) == typed);
        return quote_value(typed);
    }
    lanes.retain(|lane| keys.value(*lane, axis).contains(typed));
    format!("*{typed}*")
}

impl<'a> KeysInView<'a> {
    pub fn new(space: &'a PartitionSpace, params: &'a AssetParams) -> Self {
        let axes = space.named_axes();
        let has_both_axes = space.keys.is_some() && space.time.is_some();
        let chosen_lane = space.lane_of(&params.key).filter(|_| has_both_axes);
        let mut lanes: Vec<u32> = (0..space.lane_count()).collect();
        let term_of = |(place, axis): (usize, &String)| {
            let typed =
                Some(params.axis_filters.get(axis)?.trim()).filter(|typed| !typed.is_empty())?;
            Some(format!("{axis}={}", filter_lanes(&mut lanes, space.keys.as_ref()?, place, typed)))
        };
        let filter_terms: Vec<Option<String>> = axes.iter().enumerate().map(term_of).collect();
        let all = match chosen_lane {
            Some(lane) => one_key(space, lane),
            None => KeyGroup { key: join_terms(&filter_terms), lanes, ..KeyGroup::default() },
        };

        let asked_axis = axes.iter().position(|axis| *axis == params.row_axis);
        let has_many_keys = space.lane_count() as usize > MOST_TABS;
        let layout = match params.key_layout {
            _ if chosen_lane.is_some() || space.keys.is_none() => KeyLayout::Together,
            _ if asked_axis.is_some() => KeyLayout::RowPerKey,
            Some(layout) => layout,
            None if has_many_keys || axes.len() > 1 => KeyLayout::RowPerKey,
            None => KeyLayout::Together,
        };
        let default_axis = (params.key_layout.is_none() && axes.len() > 1).then_some(0);
        Self {
            space,
            params,
            chosen_lane,
            filter_terms,
            all,
            layout,
            row_axis: asked_axis.or(default_axis),
        }
    }

    /// The rows whose labels match the search: one for each value of the rows' axis, or else for each key.
    pub fn rows(&self) -> Vec<KeyGroup> {
        let matches = self.params.search.matcher();
        let lanes = self.all.lanes.iter().copied();
        let Some((axis, keys)) = self.row_axis.zip(self.space.keys.as_ref()) else {
            return lanes
                .filter(|lane| matches(self.space.lane_name(*lane)))
                .map(|lane| one_key(self.space, lane))
                .collect();
        };
        let (mut rows, mut row_by_value) = (Vec::<KeyGroup>::new(), HashMap::new());
        for (lane, value) in
            lanes.map(|lane| (lane, keys.value(lane, axis))).filter(|(_, value)| matches(value))
        {
            let row = *row_by_value.entry(value).or_insert_with(|| {
                let mut terms = self.filter_terms.clone();
                terms[axis] = Some(format!("{}={}", keys.axes()[axis], quote_value(value)));
                rows.push(KeyGroup {
                    label: value.to_owned(),
                    key: join_terms(&terms),
                    lanes: Vec::new(),
                });
                rows.len() - 1
            });
            rows[row].lanes.push(lane);
        }
        rows
    }

    /// Whether a row stands for a value of a named axis, and not for one key.
    pub fn has_row_axis(&self) -> bool {
        self.row_axis.is_some()
    }

    /// What a row stands for, such as "key" or "region".
    pub fn row_noun(&self) -> &str {
        self.row_axis.map_or("key", |axis| &self.space.named_axes()[axis])
    }

    /// The tabs for the layouts and for the keys. Of many keys, only the chosen one has a tab.
    pub fn links(&self) -> Vec<Link> {
        let (space, axes) = (self.space, self.space.named_axes());
        let tab = |label: &str, key: &str, layout: &str, rows: &str| {
            Link::new(label, &[("key", key), ("layout", layout), ("rows", rows), ("page", "")])
        };
        let has_rows =
            |axis: Option<usize>| self.layout == KeyLayout::RowPerKey && self.row_axis == axis;
        let mut links = Vec::new();
        if space.keys.is_some() && space.time.is_some() {
            let is_together = self.chosen_lane.is_none() && self.layout == KeyLayout::Together;
            links.push(tab("All keys", "", "calendar", "").current_if(is_together));
            links.push(tab("Row per key", "", "keys", "").current_if(has_rows(None)));
        }
        for (place, axis) in axes.iter().enumerate().filter(|_| axes.len() > 1) {
            links.push(
                tab(&format!("Row per {axis}"), "", "", axis).current_if(has_rows(Some(place))),
            );
        }
        let has_few_keys =
            space.lane_count() as usize <= MOST_TABS && axes.is_empty() && !links.is_empty();
        for lane in
            (0..space.lane_count()).filter(|lane| has_few_keys || self.chosen_lane == Some(*lane))
        {
            let key = space.lane_name(lane);
            links.push(
                tab(&distinct_label(&links, key), key, "", "")
                    .current_if(self.chosen_lane == Some(lane)),
            );
        }
        links
    }

    /// A filter for each named axis.
    pub fn filters(&self) -> Vec<AxisFilter> {
        let Some(keys) = &self.space.keys else { return Vec::new() };
        let filter_of = |(place, axis): (usize, &String)| {
            let (field, values) = (axis_field(axis), values_of(keys, place));
            let chosen = self.params.axis_filters.get(axis).map_or("", String::as_str);
            let mut links = Vec::new();
            for value in [""].iter().chain(&values).filter(|_| values.len() <= MOST_TABS) {
                let label =
                    if value.is_empty() { "All".to_owned() } else { distinct_label(&links, value) };
                let changes = [(field.as_str(), *value), ("key", ""), ("page", "")];
                links.push(Link::new(label, &changes).current_if(chosen == *value));
            }
            AxisFilter { label: capitalised(axis), field, links }
        };
        keys.axes().iter().enumerate().map(filter_of).collect()
    }
}

fn one_key(space: &PartitionSpace, lane: u32) -> KeyGroup {
    KeyGroup {
        label: space.lane_name(lane).to_owned(),
        key: space.quoted_key(lane),
        lanes: vec![lane],
    }
}

fn join_terms(terms: &[Option<String>]) -> String {
    terms.iter().flatten().map(String::as_str).collect::<Vec<_>>().join("|")
}

/// A group tells its links apart by their labels, and a key may be named like one of the others.
fn distinct_label(links: &[Link], key: &str) -> String {
    if links.iter().any(|link| link.label == key) { format!("“{key}”") } else { key.to_owned() }
}
