//! Choosing assets by name, glob or tag.

use std::collections::BTreeSet;

use infill_wire::{Error, Result};

use super::{AssetId, Catalog, Direction, unknown_asset};

/// The assets that a list of patterns names.
pub struct ChosenAssets {
    /// In dependency order, and without any that a `+` would add.
    pub assets: Vec<AssetId>,
    /// Some pattern had a `+` before it, which asks for inputs too.
    pub upstream: bool,
    /// Some pattern had a `+` after it, which asks for dependants too.
    pub downstream: bool,
}

impl Catalog {
    /// Finds the assets that `patterns` name. Each is a name, a glob or `tag:NAME`, and one string
    /// may hold several, separated by commas or spaces. A pattern that matches nothing is an error.
    pub fn choose(&self, patterns: &[String]) -> Result<ChosenAssets> {
        let mut assets = BTreeSet::new();
        let (mut upstream, mut downstream) = (false, false);
        for pattern in patterns.iter().flat_map(|list| list.split([',', ' '])) {
            upstream |= pattern.starts_with('+');
            downstream |= pattern.ends_with('+');
            let pattern = pattern.trim_matches('+');
            if let Some(tag) = pattern.strip_prefix("tag:") {
                assets.extend(self.tagged(tag)?);
            } else if let Some(id) = self.id_of(pattern) {
                assets.insert(id);
            } else if !pattern.is_empty() {
                let names: Vec<&str> = self.assets.iter().map(|asset| &*asset.spec.name).collect();
                assets.extend(match_names(pattern, &names)?);
            }
        }
        if assets.is_empty() {
            return Err(Error::invalid(
                "no asset is chosen; give a name, a glob such as '*' or tag:NAME",
            ));
        }
        Ok(ChosenAssets { assets: assets.into_iter().collect(), upstream, downstream })
    }

    /// Chooses assets for a command that makes no plan. There a `+` adds whole assets, where a plan
    /// would add only the partitions that it needs. With no patterns, every asset is chosen.
    pub fn choose_whole_assets(&self, patterns: &[String]) -> Result<Vec<AssetId>> {
        if patterns.is_empty() {
            return Ok((0..self.assets.len()).collect());
        }
        let chosen = self.choose(patterns)?;
        let mut assets: BTreeSet<AssetId> = chosen.assets.iter().copied().collect();
        if chosen.upstream {
            assets.extend(self.lineage(&chosen.assets, Direction::Up));
        }
        if chosen.downstream {
            assets.extend(self.lineage(&chosen.assets, Direction::Down));
        }
        Ok(assets.into_iter().collect())
    }

    fn tagged(&self, tag: &str) -> Result<Vec<AssetId>> {
        let has_tag = |id: &AssetId| self.assets[*id].spec.tags.iter().any(|own| own == tag);
        let found: Vec<AssetId> = (0..self.assets.len()).filter(has_tag).collect();
        if found.is_empty() {
            let tags: BTreeSet<&str> =
                self.assets.iter().flat_map(|asset| &asset.spec.tags).map(String::as_str).collect();
            let hint = crate::text::suggest(tag, tags);
            return Err(Error::not_found(format!("no asset has the tag `{tag}`; {hint}")));
        }
        Ok(found)
    }
}

/// The positions in `names` that a name or glob matches. It is an error if there are none.
pub fn match_names(pattern: &str, names: &[&str]) -> Result<Vec<usize>> {
    let glob = glob::Pattern::new(pattern).ok();
    let matches = |index: &usize| glob.as_ref().is_some_and(|glob| glob.matches(names[*index]));
    let found: Vec<usize> = (0..names.len()).filter(matches).collect();
    if found.is_empty() { Err(unknown_asset(pattern, names.iter().copied())) } else { Ok(found) }
}
