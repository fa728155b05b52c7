//! Names the asset of each dbt model, and finds the `[assets.NAME]` table that overrides its
//! settings.

use std::collections::BTreeMap;

use infill_wire::Result;

use crate::dbt::{DbtNode, Manifest};
use crate::reader::{AssetDeclaration, asset, schema};

/// The name of a model's asset, unless a table gives it another. If two packages each have a model
/// of one name, the project's own keeps it, and any other has its package put in front.
pub fn default_asset_name(manifest: &Manifest, model: &DbtNode) -> String {
    let name = model.asset_name();
    let is_own = Some(&model.package_name) == manifest.metadata.project_name.as_ref();
    let has_namesake = || {
        manifest.nodes.values().any(|other| {
            other.name == model.name
                && other.unique_id != model.unique_id
                && other.asset_name() == name
        })
    };
    if !is_own && has_namesake() { format!("{}.{name}", model.package_name) } else { name }
}

/// Removes the declarations that are about a model, and returns them by the model's unique id. A
/// declaration is about the model that its `dbt` key names, or else the one whose name it has.
pub fn take_overrides<'a, 'm>(
    manifest: &'m Manifest,
    declarations: &mut Vec<AssetDeclaration<'a>>,
) -> Result<BTreeMap<&'m str, AssetDeclaration<'a>>> {
    // The latest version of a model has two names. With the longer, its asset stays with its table
    // when a later version comes.
    let versioned =
        manifest.nodes.values().filter_map(|model| Some((model.versioned_name()?, model)));
    let named = manifest.nodes.values().map(|model| (default_asset_name(manifest, model), model));
    let ids_by_name: BTreeMap<String, &str> =
        versioned.chain(named).map(|(name, model)| (name, &*model.unique_id)).collect();
    let mut overrides = BTreeMap::new();
    for declaration in std::mem::take(declarations) {
        let AssetDeclaration { name, setting } = declaration;
        let own = setting.table(schema::ASSET)?;
        let dbt_table =
            own.read("dbt", |value| value.table_or_shorthand("model", schema::DBT_MODEL))?;
        let model = dbt_table.as_ref().and_then(|table| table.get("model"));
        let model = model.map_or_else(|| Ok(name.to_owned()), |value| value.text())?;
        match ids_by_name.get(&model) {
            Some(id) => {
                if overrides.insert(*id, declaration).is_some() {
                    return Err(
                        setting.error(format!("is a second asset for the model {model}; keep one"))
                    );
                }
                asset::check_name(name, setting)?;
            }
            None if dbt_table.is_none() => declarations.push(declaration),
            None => {
                let hint =
                    infill_core::text::suggest(&model, ids_by_name.keys().map(String::as_str));
                return Err(setting.error(format!(
                    "names `{model}`, which the dbt project does not have; {hint}"
                )));
            }
        }
    }
    Ok(overrides)
}
