//! An outline of a project: just enough of its configuration to work out every status.
//!
//! The store keeps the outline under which its facts were last written. A process that has another
//! one knows from this that the project was edited, and can still tell what was stale before the
//! edit (see `status/lost_inputs.rs`).

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use infill_wire::Result;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use super::{
    Asset, AssetId, AssetSpec, Catalog, Code, Dependency, Graph, KeyLists, KeyMapping,
    LegacyVersion, Offsets, ProjectSpec, TimeMapping, dependency_order,
};
use crate::partition::{Calendars, KeyAxis, StoredAxis, TimeAxis};
use crate::text::{KeptText, KeptTexts};
use crate::time::UnixSeconds;

/// It is stored as JSON.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Outline {
    pub assets: BTreeMap<String, AssetOutline>,
    /// When the latest slide was. With it, a slide changes the outline just as an edit does.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    slid_at: Option<UnixSeconds>,
}

/// What the statuses of one asset depend on, apart from facts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AssetOutline {
    pub was: Vec<String>,
    pub version: String,
    legacy: LegacyVersion,
    final_after_seconds: Option<u64>,
    time: Option<StoredAxis>,
    /// The hash of its list of keys.
    keys: Option<String>,
    /// Only the dependencies that carry staleness.
    inputs: Vec<InputOutline>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct InputOutline {
    asset: String,
    offsets: Offsets,
    all_keys: bool,
    /// The calendar that the offsets count in, as the store spells it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    unit: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_to_date: bool,
    #[serde(default, skip_serializing_if = "KeyMapping::is_empty")]
    key_mapping: KeyMapping,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    last: Option<u32>,
}

impl Outline {
    pub fn of(graph: &Graph) -> Self {
        let entry = |asset: &Asset| (asset.spec.name.clone(), AssetOutline::of(asset));
        Self { assets: graph.catalog.assets.iter().map(entry).collect(), slid_at: graph.slid_at }
    }

    /// Its JSON, whose hash tells two outlines apart.
    pub fn as_text(&self) -> KeptText {
        KeptText::new(serde_json::to_string(self).unwrap_or_default().into())
    }

    /// The hashes of the lists of keys that [`Outline::to_graph`] needs.
    pub fn key_list_hashes(&self) -> impl Iterator<Item = &str> {
        self.assets.values().filter_map(|asset| asset.keys.as_deref())
    }

    /// Whether each of its assets has the same partitions and inputs in `later`. Such an edit can
    /// hide no staleness.
    pub fn keeps_its_shape_in(&self, later: &Self) -> bool {
        self.slid_at == later.slid_at
            && self.assets.iter().all(|(name, before)| {
                later.assets.get(name).is_some_and(|after| {
                    (&before.time, &before.keys, &before.inputs)
                        == (&after.time, &after.keys, &after.inputs)
                })
            })
    }

    /// The assets of `catalog` that read an input with keys or time which they did not read here, or which
    /// lacked that axis here.
    pub fn assets_with_new_inputs(&self, catalog: &Catalog) -> Vec<AssetId> {
        let has_new_input = |asset: &AssetId| {
            let before = self.assets.get(&catalog.assets[*asset].spec.name);
            catalog.staling_inputs(*asset).map(|edge| &catalog.assets[edge.upstream]).any(|input| {
                let name = &input.spec.name;
                let was_read = before
                    .is_some_and(|before| before.inputs.iter().any(|read| read.asset == *name));
                let known = self.assets.get(name).filter(|_| was_read);
                (input.space.keys.is_some() && known.is_none_or(|input| input.keys.is_none()))
                    || (input.space.time.is_some()
                        && known.is_none_or(|input| input.time.is_none()))
            })
        };
        (0..catalog.assets.len()).filter(has_new_input).collect()
    }

    /// The dependencies of `later` that this outline lacks, or has with other options: each as the names of its input and
    /// its reader. Those of an asset on itself, and of new assets, are left out.
    pub fn dependencies_declared_in<'a>(&self, later: &'a Self) -> Vec<[&'a str; 2]> {
        let mut declared = Vec::new();
        for (name, after) in &later.assets {
            let Some(before) = self.assets.get(name) else { continue };
            let is_new =
                |input: &&InputOutline| input.asset != *name && !before.inputs.contains(input);
            declared.extend(after.inputs.iter().filter(is_new).map(|input| [&*input.asset, name]));
        }
        declared
    }

    /// The assets that `later` gives other code or dependencies, and those that it gives inputs with other keys
    /// or another calendar.
    pub fn assets_edited_in<'a>(&self, later: &'a Self) -> [Vec<&'a str>; 2] {
        let has_other_axes = |input: &InputOutline| {
            let both = self.assets.get(&input.asset).zip(later.assets.get(&input.asset));
            both.is_some_and(|(before, after)| {
                (&before.time, &before.keys) != (&after.time, &after.keys)
            })
        };
        let (mut code, mut reads) = (Vec::new(), Vec::new());
        for (name, after) in &later.assets {
            let Some(before) = self.assets.get(name) else { continue };
            if (&before.version, &before.inputs) != (&after.version, &after.inputs) {
                code.push(name.as_str());
            }
            if before.inputs.iter().any(has_other_axes) {
                reads.push(name.as_str());
            }
        }
        [code, reads]
    }

    /// Whether the statuses under `later` are right even if the store is never told of it.
    pub fn needs_no_rewrite_for(&self, later: &Self) -> bool {
        let claims_nothing_new = |(name, after): (&String, &AssetOutline)| {
            after.was.is_empty()
                || self.assets.get(name).is_some_and(|before| before.was == after.was)
        };
        self.keeps_its_shape_in(later) && later.assets.iter().all(claims_nothing_new)
    }

    /// Gives an asset another name, here and wherever it is read. If an asset has that name
    /// already, the two become one, and that one's entry stays.
    pub fn rename(&mut self, old_name: &str, new_name: &str) {
        let Some(renamed) = self.assets.remove(old_name) else { return };
        let is_merged = self.assets.contains_key(new_name);
        self.assets.entry(new_name.to_owned()).or_insert(renamed);
        for asset in self.assets.values_mut() {
            // Redirecting these to an asset with other partitions or inputs could close a cycle.
            asset.inputs.retain(|input| !(is_merged && input.asset == old_name));
            for input in asset.inputs.iter_mut().filter(|input| input.asset == old_name) {
                new_name.clone_into(&mut input.asset);
            }
        }
    }

    /// A graph that gives the statuses which the outlined project would have at `now`, had nothing slid
    /// since. Nothing can be built from it.
    pub fn to_graph(&self, key_lists: &KeptTexts, now: UnixSeconds) -> Result<Graph> {
        let mut axes = HashMap::new();
        for (hash, text) in key_lists {
            axes.insert(hash.as_str(), Arc::new(KeyAxis::from_stored_lines(text.lines())?));
        }
        let mut calendars = Calendars::default();
        let specs =
            self.assets.iter().map(|(name, asset)| asset.to_spec(name, &axes, &mut calendars));
        let (specs, loops) = dependency_order(specs.collect::<Result<_>>()?)?;
        let project = ProjectSpec {
            title: String::new(),
            timezone: TimeZone::UTC,
            pools: BTreeMap::new(),
            specs: specs.into_iter().map(Arc::new).collect(),
            loops,
            subscriptions: Vec::new(),
            keep_undo: std::time::Duration::ZERO,
        };
        let catalog = Catalog::new(Arc::new(project), &KeyLists::new());
        Ok(Graph::with_slides_until(Arc::new(catalog), now, self.slid_at))
    }
}

impl AssetOutline {
    fn of(Asset { spec, space, .. }: &Asset) -> Self {
        let input = |input: &Dependency| InputOutline {
            asset: input.asset.clone(),
            offsets: input.time.offsets,
            unit: input.time.unit.as_ref().map(|unit| unit.stored()),
            is_to_date: input.time.is_to_date,
            key_mapping: input.key_mapping.clone(),
            all_keys: input.all_keys,
            last: input.time.last,
        };
        Self {
            was: spec.was.clone(),
            version: spec.version.clone(),
            legacy: spec.code.legacy.clone(),
            final_after_seconds: spec.final_after.map(|after| after.as_secs()),
            time: space.time.as_ref().map(TimeAxis::to_stored),
            keys: space.keys.as_ref().map(|keys| keys.as_text().hash.clone()),
            inputs: spec.depends_on.iter().filter(|input| input.stales).map(input).collect(),
        }
    }

    fn to_spec(
        &self,
        name: &str,
        key_axes: &HashMap<&str, Arc<KeyAxis>>,
        calendars: &mut Calendars,
    ) -> Result<AssetSpec> {
        let dependency = |input: InputOutline| {
            let InputOutline { asset, offsets, all_keys, unit, is_to_date, key_mapping, last } =
                input;
            let unit = unit.map(|unit| calendars.get_stored(&unit)).transpose()?;
            let time = TimeMapping { offsets, unit, is_to_date, last };
            let place = "the store's outline of the project".to_owned();
            Ok(Dependency { asset, time, all_keys, key_mapping, stales: true, place })
        };
        let depends_on = self.inputs.iter().cloned().map(dependency).collect::<Result<_>>()?;
        Ok(AssetSpec {
            name: name.to_owned(),
            version: self.version.clone(),
            code: Code { legacy: self.legacy.clone(), ..Code::default() },
            final_after: self.final_after_seconds.map(Duration::from_secs),
            time: self.time.as_ref().map(|time| time.restore(calendars)).transpose()?,
            keys: self.keys.as_deref().map(|hash| key_axes.get(hash).cloned().unwrap_or_default()),
            depends_on,
            ..AssetSpec::default()
        })
    }
}
