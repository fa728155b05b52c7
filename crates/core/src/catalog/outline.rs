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
    Asset, AssetId, AssetSpec, Catalog, Code, Dependency, KeyLists, KeyMapping, LegacyVersion,
    Offsets, ProjectSpec, TimeMapping, dependency_order,
};
use crate::partition::{Calendars, KeyAxis, StoredAxis, TimeAxis};
use crate::text::{KeptText, KeptTexts};

/// It is stored as JSON, with each asset under its name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Outline(pub BTreeMap<String, AssetOutline>);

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
}

impl Outline {
    pub fn of(catalog: &Catalog) -> Self {
        let entry = |asset: &Asset| (asset.spec.name.clone(), AssetOutline::of(asset));
        Self(catalog.assets.iter().map(entry).collect())
    }

    /// Its JSON, whose hash tells two outlines apart.
    pub fn as_text(&self) -> KeptText {
        KeptText::new(serde_json::to_string(self).unwrap_or_default().into())
    }

    /// The hashes of the lists of keys that [`Outline::to_catalog`] needs.
    pub fn key_list_hashes(&self) -> impl Iterator<Item = &str> {
        self.0.values().filter_map(|asset| asset.keys.as_deref())
    }

    /// Whether each of its assets has the same partitions and inputs in `later`. Such an edit can
    /// hide no staleness.
    pub fn keeps_its_shape_in(&self, later: &Self) -> bool {
        self.0.iter().all(|(name, before)| {
            later.0.get(name).is_some_and(|after| {
                (&before.time, &before.keys, &before.inputs)
                    == (&after.time, &after.keys, &after.inputs)
            })
        })
    }

    /// The assets of `catalog` that read an input with keys which they did not read here, or which had
    /// no keys here.
    pub fn assets_with_new_keyed_inputs(&self, catalog: &Catalog) -> Vec<AssetId> {
        let has_new_input = |asset: &AssetId| {
            let before = self.0.get(&catalog.assets[*asset].spec.name);
            let inputs = catalog.staling_inputs(*asset).map(|edge| &catalog.assets[edge.upstream]);
            inputs.filter(|input| input.space.keys.is_some()).any(|input| {
                let name = &input.spec.name;
                let was_read = before
                    .is_some_and(|before| before.inputs.iter().any(|read| read.asset == *name));
                !was_read || self.0.get(name).is_none_or(|input| input.keys.is_none())
            })
        };
        (0..catalog.assets.len()).filter(has_new_input).collect()
    }

    /// Whether the statuses under `later` are right even if the store is never told of it.
    pub fn needs_no_rewrite_for(&self, later: &Self) -> bool {
        let claims_nothing_new = |(name, after): (&String, &AssetOutline)| {
            after.was.is_empty() || self.0.get(name).is_some_and(|before| before.was == after.was)
        };
        self.keeps_its_shape_in(later) && later.0.iter().all(claims_nothing_new)
    }

    /// Gives an asset another name, here and wherever it is read. If an asset has that name
    /// already, the two become one, and that one's entry stays.
    pub fn rename(&mut self, old_name: &str, new_name: &str) {
        let Some(renamed) = self.0.remove(old_name) else { return };
        let is_merged = self.0.contains_key(new_name);
        self.0.entry(new_name.to_owned()).or_insert(renamed);
        for asset in self.0.values_mut() {
            // Redirecting these to an asset with other partitions or inputs could close a cycle.
            asset.inputs.retain(|input| !(is_merged && input.asset == old_name));
            for input in asset.inputs.iter_mut().filter(|input| input.asset == old_name) {
                new_name.clone_into(&mut input.asset);
            }
        }
    }

    /// A catalog that gives the same statuses as the one that was outlined. Nothing can be built
    /// from it.
    pub fn to_catalog(&self, key_lists: &KeptTexts) -> Result<Catalog> {
        let mut axes = HashMap::new();
        for (hash, text) in key_lists {
            axes.insert(hash.as_str(), Arc::new(KeyAxis::from_names(text.lines())?));
        }
        let mut calendars = Calendars::default();
        let specs = self.0.iter().map(|(name, asset)| asset.to_spec(name, &axes, &mut calendars));
        let (specs, loops) = dependency_order(specs.collect::<Result<_>>()?)?;
        let project = ProjectSpec {
            title: String::new(),
            timezone: TimeZone::UTC,
            pools: BTreeMap::new(),
            specs: specs.into_iter().map(Arc::new).collect(),
            loops,
            subscriptions: Vec::new(),
        };
        Ok(Catalog::new(Arc::new(project), &KeyLists::new()))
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
            let InputOutline { asset, offsets, all_keys, unit, is_to_date, key_mapping } = input;
            let unit = unit.map(|unit| calendars.get_stored(&unit)).transpose()?;
            let time = TimeMapping { offsets, unit, is_to_date };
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
