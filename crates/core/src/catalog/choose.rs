//! Choosing assets by name, glob or tag.

use std::collections::BTreeSet;

use infill_wire::{EXCLUSION_PREFIX, Error, Result, split_patterns};

use super::{AssetId, Catalog, Direction, unknown_asset};

/// The assets that a list of patterns names.
#[derive(Default)]
pub struct ChosenAssets {
    /// In dependency order, and without any that a `+` would add. It still has those that are
    /// excluded, because `orders+` without `orders` means its dependants.
    pub assets: Vec<AssetId>,
    /// The assets that are left out, however they would come in.
    pub excluded: BTreeSet<AssetId>,
    /// Some pattern had a `+` before it, which asks for inputs too.
    pub upstream: bool,
    /// Some pattern had a `+` after it, which asks for dependants too.
    pub downstream: bool,
}

impl ChosenAssets {
    pub fn without_excluded(&self) -> Vec<AssetId> {
        self.assets.iter().copied().filter(|asset| !self.excluded.contains(asset)).collect()
    }
}

impl Catalog {
    /// Finds the assets that `patterns` name. Each is a name, a glob or `tag:NAME`, and one string
    /// may hold several, separated by commas or spaces. One that starts with `!` excludes what it
    /// matches. A pattern that matches nothing is an error.
    pub fn choose(&self, patterns: &[String]) -> Result<ChosenAssets> {
        let mut chosen = ChosenAssets::default();
        let mut assets = BTreeSet::new();
        for pattern in split_patterns(patterns) {
            if let Some(excluded) = pattern.strip_prefix(EXCLUSION_PREFIX) {
                let matching = self.choose_whole_assets(&[excluded.to_owned()]);
                chosen.excluded.extend(matching.map_err(|error| error.at("--exclude"))?);
            } else {
                chosen.upstream |= pattern.starts_with('+');
                chosen.downstream |= pattern.ends_with('+');
                assets.extend(self.matching(pattern)?);
            }
        }
        if assets.is_empty() {
            return Err(Error::invalid(
                "no asset is chosen; give a name, a glob such as '*' or tag:NAME",
            ));
        }
        Ok(ChosenAssets { assets: assets.into_iter().collect(), ..chosen })
    }

    /// Chooses assets for a command that makes no plan. There a `+` adds whole assets, where a plan
    /// would add only the partitions that it needs. With no patterns, or only exclusions, it starts
    /// from every asset.
    pub fn choose_whole_assets(&self, patterns: &[String]) -> Result<Vec<AssetId>> {
        if patterns.is_empty() {
            return Ok((0..self.assets.len()).collect());
        }
        let mut terms = split_patterns(patterns).peekable();
        let only_excludes =
            terms.peek().is_some() && terms.all(|term| term.starts_with(EXCLUSION_PREFIX));
        let chosen = if only_excludes {
            self.choose(&[patterns, &["*".to_owned()]].concat())?
        } else {
            self.choose(patterns)?
        };
        let mut assets: BTreeSet<AssetId> = chosen.assets.iter().copied().collect();
        if chosen.upstream {
            assets.extend(self.lineage(&chosen.assets, Direction::Up));
        }
        if chosen.downstream {
            assets.extend(self.lineage(&chosen.assets, Direction::Down));
        }
        Ok(assets.difference(&chosen.excluded).copied().collect())
    }

    /// The assets that one pattern matches, without those that its `+` would add.
    fn matching(&self, pattern: &str) -> Result<Vec<AssetId>> {
        let name = pattern.trim_matches('+');
        if let Some(tag) = name.strip_prefix("tag:") {
            return self.tagged(tag);
        }
        if name.is_empty() || self.id_of(name).is_some() {
            return Ok(self.id_of(name).into_iter().collect());
        }
        let readers = self.readers_of_folded_model(name);
        if readers.is_empty() {
            let names: Vec<&str> = self.assets.iter().map(|asset| &*asset.spec.name).collect();
            match_names(name, &names)
        } else if pattern.ends_with('+') {
            Ok(readers)
        } else {
            Err(Error::not_found(format!(
                "`{name}` holds no data, and is built as part of the models that read it; write \
                 `{name}+` for those"
            )))
        }
    }

    /// The assets that read a dbt view or ephemeral model which is no asset itself.
    fn readers_of_folded_model(&self, name: &str) -> Vec<AssetId> {
        let reads_it = |id: &AssetId| {
            let model = self.assets[*id].spec.dbt_model();
            model.is_some_and(|model| model.folded_names.iter().any(|folded| folded == name))
        };
        (0..self.assets.len()).filter(reads_it).collect()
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
