//! The definitions that facts point to.

use std::collections::{BTreeSet, HashSet};

use infill_core::catalog::{AssetId, Catalog};
use infill_core::status::{
    Definition, DefinitionId, NewDefinition, Revision, Statuses, StoredDefinitions,
};
use infill_wire::Result;

use super::connection::SqlValue;
use super::texts::{VALUES_PER_LIST, placeholders};
use super::{Row, Transaction, corrupt_value, json_column, params, to_json};

const SELECT_DEFINITIONS: &str = "SELECT asset, id, definition FROM definitions";

impl Transaction {
    /// Every definition of each of `assets`.
    pub async fn definitions_of(
        &mut self,
        catalog: &Catalog,
        assets: &[AssetId],
    ) -> Result<StoredDefinitions> {
        let mut rows = Vec::new();
        for batch in assets.chunks(VALUES_PER_LIST) {
            let sql = format!(
                "{SELECT_DEFINITIONS} WHERE asset IN ({}) ORDER BY id",
                placeholders(batch.len())
            );
            let names = batch.iter().map(|id| SqlValue::from(&catalog.assets[*id].spec.name));
            rows.extend(self.fetch(&sql, names.collect()).await?);
        }
        self.with_key_lists(catalog, read_definitions(catalog, &rows)?).await
    }

    /// The definitions that were stored after `revision`, for the assets that `statuses` has loaded.
    pub async fn definitions_since(
        &mut self,
        revision: Revision,
        statuses: &Statuses,
    ) -> Result<StoredDefinitions> {
        let sql = format!("{SELECT_DEFINITIONS} WHERE id > $1");
        let catalog = &statuses.graph.catalog;
        let mut definitions =
            read_definitions(catalog, &self.fetch(&sql, params![revision]).await?)?;
        definitions.retain(|(asset, ..)| statuses.is_loaded(*asset));
        self.with_key_lists(catalog, definitions).await
    }

    /// Adds the lists of keys that `definitions` refer to. A list that is still its input's is left
    /// out, since nothing needs to be compared with it.
    async fn with_key_lists(
        &mut self,
        catalog: &Catalog,
        definitions: Vec<(AssetId, DefinitionId, Definition)>,
    ) -> Result<StoredDefinitions> {
        let hashes: BTreeSet<&str> = definitions
            .iter()
            .flat_map(|(.., definition)| definition.outdated_key_lists(catalog))
            .collect();
        let key_lists = self.texts(hashes).await?;
        Ok(StoredDefinitions { definitions, key_lists })
    }

    pub async fn save_definitions(&mut self, definitions: &[NewDefinition]) -> Result<()> {
        self.keep_texts(definitions.iter().flat_map(|new| &new.texts).collect()).await?;
        let row = |new: &NewDefinition| params![new.id, &new.asset, to_json(&new.definition)];
        self.insert(
            "definitions (id, asset, definition)",
            "",
            definitions.iter().map(row).collect(),
        )
        .await
    }

    /// The assets that release 0.1.0 left facts or backfills of, and that have no baseline yet.
    pub async fn assets_awaiting_baseline(&mut self) -> Result<HashSet<String>> {
        let rows = self.fetch("SELECT asset FROM awaiting_baseline", params![]).await?;
        rows.iter().map(|row| row.get(0)).collect()
    }

    pub async fn save_baselines(&mut self, baselines: &[NewDefinition]) -> Result<()> {
        for baseline in baselines {
            let sql = "DELETE FROM awaiting_baseline WHERE asset = $1";
            self.execute(sql, params![&baseline.asset]).await?;
        }
        self.save_definitions(baselines).await
    }

    /// Applies [`Definition::add_new_inputs`] to each definition of `asset`. Returns whether any changed.
    pub async fn add_new_inputs(&mut self, catalog: &Catalog, asset: AssetId) -> Result<bool> {
        let sql = format!("{SELECT_DEFINITIONS} WHERE asset = $1");
        let mut has_changed = false;
        for row in self.fetch(&sql, params![&catalog.assets[asset].spec.name]).await? {
            let mut definition: Definition = json_column(&row, 2)?;
            if definition.add_new_inputs(catalog, asset) {
                self.replace_definition(row.get(1)?, &definition).await?;
                has_changed = true;
            }
        }
        Ok(has_changed)
    }

    async fn replace_definition(&mut self, id: i64, definition: &Definition) -> Result<()> {
        let sql = "UPDATE definitions SET definition = $1 WHERE id = $2";
        self.execute(sql, params![to_json(definition), id]).await.map(drop)
    }

    /// Records that the code of `asset` which had the version `old` now has the version `new`, in its
    /// definitions and its runs in flight.
    pub async fn replace_version(&mut self, asset: &str, old: &str, new: &str) -> Result<()> {
        let sql = format!("{SELECT_DEFINITIONS} WHERE asset = $1");
        for row in self.fetch(&sql, params![asset]).await? {
            let mut definition: Definition = json_column(&row, 2)?;
            if definition.version == old {
                new.clone_into(&mut definition.version);
                self.replace_definition(row.get(1)?, &definition).await?;
            }
        }
        // A run that release 0.1.0 started has no definition, and is known by its old version.
        let sql = "UPDATE runs SET code_version = $1, definition = COALESCE(definition, $2)
            WHERE state = 'running' AND asset = $3 AND code_version = $4";
        self.execute(sql, params![new, DefinitionId::legacy(old), asset, old]).await.map(drop)
    }
}

/// Reads rows of [`SELECT_DEFINITIONS`], passing over the assets that `catalog` does not have.
fn read_definitions(
    catalog: &Catalog,
    rows: &[Row],
) -> Result<Vec<(AssetId, DefinitionId, Definition)>> {
    let mut definitions = Vec::new();
    for row in rows {
        if let Some(asset) = catalog.id_of(&row.get::<String>(0)?) {
            let id: Option<DefinitionId> = row.get(1)?;
            let id = id.ok_or_else(|| corrupt_value("a definition has no id"))?;
            definitions.push((asset, id, json_column(row, 2)?));
        }
    }
    Ok(definitions)
}
