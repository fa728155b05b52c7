//! An asset's key axis: the list of keys, such as airports or customers, that it is divided by.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use infill_wire::{Error, Result, words};

use super::MAX_KEYS;
use crate::text::KeptText;

const MAX_KEY_BYTES: usize = 1024;

/// Distinct keys in the order in which they were given. A key's index is its lane.
#[derive(Debug, Default)]
pub struct KeyAxis {
    names: Vec<String>,
    lanes: HashMap<String, u32>,
    /// Worked out once, because thousands of assets may share one long list.
    as_text: OnceLock<KeptText>,
}

impl PartialEq for KeyAxis {
    fn eq(&self, other: &Self) -> bool {
        self.names == other.names
    }
}

impl KeyAxis {
    /// Adds a key, unless it is there already. Fails if `name` cannot be a key or the axis is full.
    pub fn push(&mut self, name: &str) -> Result<()> {
        if name.is_empty() || name.len() > MAX_KEY_BYTES || name.contains(char::is_control) {
            return Err(Error::invalid(format!(
                "{:?} cannot be a key; a key is one line of 1 to {MAX_KEY_BYTES} bytes with no tab \
                 or other control character",
                words::shorten(name, 60)
            )));
        }
        if self.lanes.contains_key(name) {
            return Ok(());
        }
        if self.names.len() == MAX_KEYS {
            let limit = words::number(MAX_KEYS as u64);
            return Err(Error::invalid(format!(
                "the limit is {limit} keys per axis; split the asset"
            )));
        }
        self.lanes.insert(name.to_owned(), self.names.len() as u32);
        self.names.push(name.to_owned());
        self.as_text.take();
        Ok(())
    }

    pub fn from_names<'a>(names: impl IntoIterator<Item = &'a str>) -> Result<Self> {
        let mut axis = Self::default();
        names.into_iter().try_for_each(|name| axis.push(name))?;
        Ok(axis)
    }

    /// The keys, indexed by lane.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// The keys one to a line, as the store keeps them. They are sorted, because the order in which
    /// they were given changes nothing that is built.
    pub fn as_text(&self) -> &KeptText {
        self.as_text.get_or_init(|| {
            let mut names: Vec<&str> = self.names.iter().map(String::as_str).collect();
            names.sort_unstable();
            KeptText::new(Arc::from(names.join("\n")))
        })
    }

    pub(super) fn lane_of(&self, name: &str) -> Option<u32> {
        self.lanes.get(name).copied()
    }
}
