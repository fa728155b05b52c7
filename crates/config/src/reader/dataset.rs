//! Reads `dataset`, which says which OpenLineage output an asset is.

use infill_core::catalog::{AssetSpec, Builder, Dataset, Picks};
use infill_wire::Result;

use super::document::Setting;
use super::schema;

pub fn read(setting: Setting, spec: &AssetSpec) -> Result<Dataset> {
    let table = setting.table_or_shorthand("name", schema::DATASET)?;
    let name = table.read("name", |value| value.template())?.filter(|name| !name.trim().is_empty());
    let name = name.ok_or_else(|| {
        setting.error("has no `name`; `infill outside --unmatched` lists the names that have come")
    })?;
    let (name, after_key) = match name.trim().split_once("{{") {
        None => (name.trim(), None),
        Some((before, rest)) => match rest.split_once("}}") {
            Some((variable, after))
                if variable.trim() == "key" && spec.has_keys() && !after.contains("{{") =>
            {
                (before, Some(after.to_owned()))
            }
            _ => {
                return Err(
                    setting.error("may hold only {{ key }}, once, and only if the asset has keys")
                );
            }
        },
    };
    let is_dated_by_end =
        matches!(&spec.builder, Some(Builder::Airflow(airflow)) if airflow.is_dated_by_end);
    let picks = table.read("picks", |value| value.parsed(str::parse))?;
    Ok(Dataset {
        namespace: table.read("namespace", |value| Ok(value.text()?.trim().to_owned()))?,
        name: name.to_owned(),
        after_key,
        picks: picks.unwrap_or(if is_dated_by_end { Picks::Previous } else { Picks::Window }),
    })
}
