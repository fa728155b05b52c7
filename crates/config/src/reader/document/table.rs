//! A table of settings whose keys have been checked.

use std::collections::BTreeMap;

use infill_wire::Result;

use super::Setting;
use crate::reader::schema::Key;

/// The settings of one TOML table, by key.
#[derive(Clone, Default)]
pub struct Table<'a>(BTreeMap<&'a str, Setting<'a>>);

impl<'a> FromIterator<(&'a str, Setting<'a>)> for Table<'a> {
    fn from_iter<Entries: IntoIterator<Item = (&'a str, Setting<'a>)>>(entries: Entries) -> Self {
        Self(entries.into_iter().collect())
    }
}

impl<'a> Table<'a> {
    pub fn get(&self, key: &str) -> Option<Setting<'a>> {
        self.0.get(key).copied()
    }

    /// Converts the value of `key` with `read`, or returns `None` if the key is absent.
    pub fn read<T>(
        &self,
        key: &str,
        read: impl FnOnce(Setting<'a>) -> Result<T>,
    ) -> Result<Option<T>> {
        self.get(key).map(read).transpose()
    }

    /// Converts each item of `key`. A single value is a list of one, and an absent key an empty
    /// list.
    pub fn list<T>(&self, key: &str, read: impl Fn(Setting<'a>) -> Result<T>) -> Result<Vec<T>> {
        self.get(key).into_iter().flat_map(|setting| setting.items()).map(read).collect()
    }

    /// The table under `key`, which may hold only `keys`. It is empty if the key is absent.
    pub fn subtable(&self, key: &str, keys: &[Key]) -> Result<Self> {
        Ok(self.read(key, |setting| setting.table(keys))?.unwrap_or_default())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn without(&self, keys: &[&str]) -> Self {
        Self(
            self.0
                .iter()
                .filter(|(key, _)| !keys.contains(key))
                .map(|(key, setting)| (*key, *setting))
                .collect(),
        )
    }

    /// The settings of those `keys` that the table has, in the order of `keys`.
    pub fn present<'k>(&self, keys: &[&'k str]) -> Vec<(&'k str, Setting<'a>)> {
        keys.iter().filter_map(|key| Some((*key, self.get(key)?))).collect()
    }

    /// The values of `keys` as canonical JSON. `${VAR}`s are not expanded, so a hash of the result
    /// is the same on every machine and depends on no secret.
    pub fn text_to_hash(&self, keys: &[&str]) -> Result<String> {
        let values = self
            .present(keys)
            .into_iter()
            .map(|(key, setting)| Ok((key, setting.json(&|value| value.as_written())?)));
        values.collect::<Result<_>>().map(infill_core::catalog::canonical_json)
    }

    /// This table with the keys that it lacks taken from `defaults`.
    pub fn with_defaults(&self, defaults: &Self) -> Self {
        Self(defaults.0.iter().chain(&self.0).map(|(key, setting)| (*key, *setting)).collect())
    }
}
