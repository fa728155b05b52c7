//! What an asset was when a partition of it was built: its code, and the keys and days that its inputs
//! had.
//!
//! Each definition is stored once, and facts point to it. A fact is judged by comparing its
//! definition with today's, so undoing an edit undoes the staleness that the edit brought.
//!
//! Release 0.1.0 stored a hash of the code version where the pointer now is. The first process to
//! open such a store records each asset's *baseline*, a definition as of that day, which stands for
//! every fact that points to no definition.

use std::collections::BTreeMap;
use std::num::NonZeroI64;

use serde::{Deserialize, Serialize};

use super::Revision;
use super::changed_days::{DaysChange, DaysOfInput, stored_days};
use super::changed_keys::KeyChange;
use crate::catalog::{AssetId, AssetSpec, Catalog, KeyMapping, LegacyVersion};
use crate::text::{KeptText, KeptTexts, StableHasher};

/// Names a stored definition by the revision at which it was stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct DefinitionId(pub NonZeroI64);

/// It is stored as JSON.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Definition {
    pub version: String,
    /// The hash of the listing of its code. A baseline has none.
    pub code: Option<String>,
    /// Only a baseline has this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    legacy: Option<LegacyVersion>,
    keyed_inputs: Vec<KeyedInput>,
    /// The days of the asset's own calendar, unless it had them all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    open_days: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    timed_inputs: Vec<DaysOfInput>,
}

/// The keys that one input had.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct KeyedInput {
    pub asset: String,
    /// The hash of the list.
    pub keys: String,
    /// How they were mapped. A key is often taken out of its asset and of the mapping in one edit, and
    /// this still tells who read it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub mappings: Vec<KeyMapping>,
}

/// A definition on its way to the store, with the texts that it refers to.
#[derive(Debug)]
pub struct NewDefinition {
    pub id: DefinitionId,
    pub asset: String,
    pub definition: Definition,
    /// Its code, the listing of that, and its lists of keys.
    pub texts: Vec<KeptText>,
}

/// Definitions that have been read from the store, with the lists of keys that they refer to.
#[derive(Debug, Default)]
pub struct StoredDefinitions {
    pub definitions: Vec<(AssetId, DefinitionId, Definition)>,
    pub key_lists: KeptTexts,
}

/// One asset's definitions, each compared with today's.
#[derive(Clone, Debug, Default)]
pub(super) struct Definitions {
    by_id: BTreeMap<DefinitionId, Compared>,
    baselines: Vec<(DefinitionId, Compared)>,
    /// The stored definition that equals today's, if there is one yet.
    pub current: Option<DefinitionId>,
    /// Whether any definition has a change of keys or of days. Most assets have none, and skip that work.
    pub has_changed_reads: bool,
}

#[derive(Clone, Debug)]
pub(super) struct Compared {
    pub definition: Definition,
    pub key_changes: Vec<KeyChange>,
    pub days_changes: Vec<DaysChange>,
}

impl DefinitionId {
    /// Stands for the code of an outside writer, when infill cannot tell which it had. It is never today's.
    pub const UNKNOWN: Self = Self(NonZeroI64::MIN);

    pub fn stored_at(revision: Revision) -> Self {
        Self(NonZeroI64::new(revision.number()).unwrap_or(NonZeroI64::MAX))
    }

    /// What release 0.1.0 stored for a build with this code version.
    pub fn legacy(version: &str) -> Self {
        Self(StableHasher::number_of(version))
    }
}

impl Definition {
    /// The hashes of those of its lists of keys that differ from their inputs' in `catalog`.
    pub fn outdated_key_lists<'a>(&'a self, catalog: &'a Catalog) -> impl Iterator<Item = &'a str> {
        let is_outdated = |read: &&KeyedInput| {
            catalog.id_of(&read.asset).is_some_and(|input| !read.is_current(catalog, input))
        };
        self.keyed_inputs.iter().filter(is_outdated).map(|read| read.keys.as_str())
    }

    /// Takes in the inputs that `asset` has today and that this definition does not know of, with today's
    /// keys and days. Declaring a dependency says that the code has read it all along, so a key that goes
    /// afterwards makes what was built before stale too. Returns whether there were any.
    pub fn add_new_inputs(&mut self, catalog: &Catalog, asset: AssetId) -> bool {
        let known = self.keyed_inputs.len() + self.timed_inputs.len();
        for input in DaysOfInput::all_of(catalog, asset) {
            if !self.timed_inputs.iter().any(|known| known.asset == input.asset) {
                self.timed_inputs.push(input);
            }
        }
        for (name, keys) in key_lists_read_by(catalog, asset) {
            if !self.keyed_inputs.iter().any(|input| input.asset == *name) {
                self.keyed_inputs.push(KeyedInput::new(catalog, asset, name, keys));
            }
        }
        self.keyed_inputs.len() + self.timed_inputs.len() > known
    }
}

/// The keys of each keyed input that can make `asset` stale, by the input's name.
fn key_lists_read_by(catalog: &Catalog, asset: AssetId) -> BTreeMap<&String, &KeptText> {
    let inputs = catalog.staling_inputs(asset).map(|edge| &catalog.assets[edge.upstream]);
    inputs
        .filter_map(|input| Some((&input.spec.name, input.space.keys.as_ref()?.as_text())))
        .collect()
}

impl KeyedInput {
    fn new(catalog: &Catalog, reader: AssetId, name: &str, keys: &KeptText) -> Self {
        let edges = catalog
            .staling_inputs(reader)
            .filter(|edge| catalog.assets[edge.upstream].spec.name == name);
        let mappings =
            edges.map(|edge| edge.key_mapping.clone()).filter(|mapping| !mapping.is_empty());
        Self { asset: name.to_owned(), keys: keys.hash.clone(), mappings: mappings.collect() }
    }

    pub fn is_current(&self, catalog: &Catalog, input: AssetId) -> bool {
        let keys = catalog.assets[input].space.keys.as_ref();
        keys.is_some_and(|keys| keys.as_text().hash == self.keys)
    }
}

impl NewDefinition {
    /// Today's definition of `asset`.
    pub fn current(catalog: &Catalog, asset: AssetId, id: DefinitionId) -> Self {
        let spec = &catalog.assets[asset].spec;
        let listing = spec.code.listing();
        let mut new = Self::without_code(catalog, asset, id);
        new.definition.code = Some(listing.hash.clone());
        new.texts.extend(spec.code.parts.iter().filter_map(|part| part.text.clone()));
        new.texts.push(listing);
        new
    }

    /// The baseline of `asset`, for the facts that release 0.1.0 wrote.
    pub fn baseline(catalog: &Catalog, asset: AssetId, id: DefinitionId) -> Self {
        let mut new = Self::without_code(catalog, asset, id);
        new.definition.legacy = Some(catalog.assets[asset].spec.code.legacy.clone());
        new
    }

    fn without_code(catalog: &Catalog, asset: AssetId, id: DefinitionId) -> Self {
        let key_lists = key_lists_read_by(catalog, asset);
        let keyed_inputs = key_lists
            .iter()
            .map(|(name, keys)| KeyedInput::new(catalog, asset, name, keys))
            .collect();
        let spec = &catalog.assets[asset].spec;
        let definition = Definition {
            version: spec.version.clone(),
            code: None,
            legacy: None,
            keyed_inputs,
            open_days: stored_days(spec),
            timed_inputs: DaysOfInput::all_of(catalog, asset),
        };
        Self {
            id,
            asset: spec.name.clone(),
            definition,
            texts: key_lists.into_values().cloned().collect(),
        }
    }
}

impl Definitions {
    /// Takes in a stored definition of `asset`. `key_lists` must hold those of its lists that
    /// differ from today's.
    pub fn add(
        &mut self,
        catalog: &Catalog,
        asset: AssetId,
        id: DefinitionId,
        definition: Definition,
        key_lists: &KeptTexts,
    ) {
        let key_changes: Vec<KeyChange> = definition
            .keyed_inputs
            .iter()
            .filter_map(|input| KeyChange::since(input, catalog, asset, key_lists))
            .collect();
        let days_change =
            |input| DaysChange::since(input, definition.open_days.as_deref(), catalog, asset);
        let days_changes: Vec<DaysChange> =
            definition.timed_inputs.iter().filter_map(days_change).collect();
        self.has_changed_reads |= !key_changes.is_empty() || !days_changes.is_empty();
        let compared = Compared { definition, key_changes, days_changes };
        if compared.definition.legacy.is_some() {
            self.baselines.push((DefinitionId::legacy(compared.legacy_version()), compared));
        } else {
            self.by_id.insert(id, compared);
        }
    }

    /// The id under which `definition` is stored, if it is.
    pub fn find(&self, definition: &Definition) -> Option<DefinitionId> {
        self.by_id.iter().find(|(_, known)| known.definition == *definition).map(|(id, _)| *id)
    }

    /// The definition that a fact points to, or else the baseline that stands for it. An asset has
    /// several baselines if it has taken over several histories.
    pub fn get(&self, id: DefinitionId) -> Option<&Compared> {
        self.by_id.get(&id).or_else(|| {
            let matching = self.baselines.iter().find(|(legacy_id, _)| *legacy_id == id);
            matching.or(self.baselines.first()).map(|(_, baseline)| baseline)
        })
    }

    /// Whether a fact that points to `id` was built by code that means the same as `spec`'s.
    pub fn has_current_code(&self, id: DefinitionId, spec: &AssetSpec) -> bool {
        if let Some(known) = self.by_id.get(&id) {
            return known.definition.version == spec.version;
        }
        let matched_the_baseline = self.baselines.iter().any(|(legacy_id, baseline)| {
            *legacy_id == id && baseline.definition.version == spec.version
        });
        // The code may have been edited before the upgrade, and that edit undone after it.
        let has_same_settings = |baseline: &Compared| {
            let legacy = baseline.definition.legacy.as_ref();
            legacy.is_some_and(|legacy| legacy.settings == spec.code.legacy.settings)
        };
        matched_the_baseline
            || (self.get(id).is_none_or(has_same_settings)
                && id == DefinitionId::legacy(&spec.code.legacy.version))
    }
}

impl Compared {
    fn legacy_version(&self) -> &str {
        self.definition.legacy.as_ref().map_or("", |legacy| &legacy.version)
    }
}
