//! Checks the `was` of all assets together.

use std::collections::{HashMap, HashSet};

use infill_core::catalog::AssetSpec;
use infill_wire::Result;

use super::document::Setting;

/// One earlier name in an asset's `was`.
pub struct EarlierName<'a> {
    pub name: String,
    pub claimed_by: String,
    pub setting: Setting<'a>,
}

/// Refuses a name that an asset still has, or that is claimed twice. Either would make one history
/// stand for two assets.
pub fn check(earlier_names: &[EarlierName], specs: &[AssetSpec]) -> Result<()> {
    let live_names: HashSet<&str> = specs.iter().map(|spec| spec.name.as_str()).collect();
    let mut claims: HashMap<&str, &EarlierName> = HashMap::new();
    for claim in earlier_names {
        let EarlierName { name, setting, .. } = claim;
        if live_names.contains(name.as_str()) {
            return Err(setting.error(format!(
                "names `{name}`, which is still an asset; give a name that no asset has any more, \
                 or remove this"
            )));
        }
        if let Some(first) = claims.insert(name, claim) {
            return Err(setting.error(format!(
                "names `{name}`, which {} claims already at {}; a history can be taken over only \
                 once, so remove one",
                first.claimed_by,
                first.setting.place()
            )));
        }
    }
    Ok(())
}
