//! Reads the `[dbt]` table, and makes assets of a dbt project's models.
//!
//! First each table under `[assets]` that is about a model is matched with it, in `overrides`. Then
//! every model, seed and source becomes an asset with that table applied, in `model`, and
//! `sources` gives the sources their scans. Last, `lineage` folds some views into the models that
//! read them, and gives the rest their dependencies.

mod dropped_views;
mod lineage;
mod model;
mod overrides;
mod partitions;
mod sources;
mod tests_of_models;
mod unbounded_reads;

use std::collections::BTreeMap;
use std::sync::Arc;

use infill_core::catalog::dbt::DbtProject;
use infill_core::catalog::{AssetSpec, Builder, Command};
use infill_wire::{Error, Result};

use self::lineage::Lineage;
use self::tests_of_models::TestsOfModels;
use self::unbounded_reads::find_unbounded_reads;
use super::command::read_command;
use super::context::ProjectContext;
use super::document::Setting;
use super::scan::DbtScan;
use super::{AssetDeclaration, schema};
use crate::dbt::{self, DbtNode, Manifest, MeaningReader};

/// Models run in the pool of this name, if there is one.
const DBT_POOL: &str = "dbt";
/// The adapters whose database only one process can write at a time. They get a pool of one.
const SINGLE_WRITER_ADAPTERS: [&str; 2] = ["duckdb", "sqlite"];

/// What reading each model needs to know about the whole dbt project.
struct ModelReader<'a> {
    /// The `[dbt]` table, at which errors about the project point.
    setting: Setting<'a>,
    project: Arc<DbtProject>,
    manifest: Manifest,
    /// The scan for models that have none of their own.
    scan: Option<DbtScan>,
    tests: TestsOfModels,
    /// Whether a model's tests are run, unless its own table says otherwise.
    runs_tests: bool,
    shares_calls: bool,
}

/// Returns the project's assets, and removes from `declarations` the tables that were about them.
pub fn read<'a>(
    setting: Setting<'a>,
    declarations: &mut Vec<AssetDeclaration<'a>>,
    context: &mut ProjectContext<'a>,
) -> Result<Vec<AssetSpec>> {
    let project = Arc::new(open_project(setting, context)?);
    let manifest = dbt::load_manifest(&project, &setting.file.secrets);
    let manifest = setting.locate_error(manifest.map_err(Error::invalid))?;
    if SINGLE_WRITER_ADAPTERS.contains(&manifest.adapter()) {
        context.pools.entry(DBT_POOL.to_owned()).or_insert(1);
    }
    let table = setting.table_or_shorthand("dir", schema::DBT)?;
    let reader = ModelReader {
        scan: table.read("scan", DbtScan::read)?.flatten(),
        tests: TestsOfModels::new(&manifest),
        runs_tests: table.read("tests", |value| value.flag())?.unwrap_or(false),
        shares_calls: table.read("share_calls", |value| value.flag())?.unwrap_or(true),
        setting,
        project,
        manifest,
    };

    let overrides = overrides::take_overrides(&reader.manifest, declarations)?;
    let asset_name = |model: &DbtNode| match overrides.get(&*model.unique_id) {
        Some(declaration) => declaration.name.to_owned(),
        None => overrides::default_asset_name(&reader.manifest, model),
    };
    let names = reader.manifest.nodes.iter().map(|(id, model)| (id.as_str(), asset_name(model)));
    let meanings = MeaningReader::new(&reader.manifest, &reader.project, names.collect());
    let mut specs = BTreeMap::new();
    for model in reader.manifest.nodes.values() {
        let declaration = overrides.get(&*model.unique_id).copied();
        let code = meanings.code_of(model);
        specs.insert(&*model.unique_id, reader.read_model(model, code, declaration, context)?);
    }
    reader.scan_sources(&mut specs);
    for model in reader.manifest.nodes.values() {
        let with_offsets = overrides.get(&*model.unique_id).map(inputs_with_offsets).transpose()?;
        let warnings = find_unbounded_reads(
            &reader.manifest,
            model,
            &specs,
            &with_offsets.unwrap_or_default(),
        );
        if let Some(AssetSpec { builder: Some(Builder::Dbt(builder)), .. }) =
            specs.get_mut(&*model.unique_id)
        {
            context.warnings.extend(warnings.iter().cloned());
            builder.unbounded_reads = warnings;
        }
    }

    let lineage = Lineage::new(&reader.manifest, specs, setting.place());
    for (_, AssetDeclaration { setting, .. }) in
        overrides.iter().filter(|(id, _)| lineage.is_folded(id))
    {
        // Such a model has no history to take over, and whoever renames it need not know that.
        if !setting.table(schema::ASSET)?.without(&["was"]).is_empty() {
            return Err(setting.error(
                "holds no data, and is built as part of the models that read it; set those instead",
            ));
        }
    }
    let tests_of_view =
        |view: &DbtNode| if reader.runs_tests { reader.tests.of(view) } else { Vec::new() };
    Ok(lineage.connected_assets(tests_of_view))
}

/// The assets for which a model's own `depends_on` says what time is read, even if that is the default.
fn inputs_with_offsets(declaration: &AssetDeclaration) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for entry in declaration.setting.table(schema::ASSET)?.list("depends_on", Ok)? {
        let table = entry.table_or_shorthand("asset", schema::DEPENDENCY)?;
        if !table.present(&["offsets", "unit", "to_date"]).is_empty() {
            names.extend(table.read("asset", |value| Ok(value.text()?.trim().to_owned()))?);
        }
    }
    Ok(names)
}

/// Reads the settings that say where the dbt project is and how to call dbt on it.
fn open_project(setting: Setting, context: &mut ProjectContext) -> Result<DbtProject> {
    let table = setting.table_or_shorthand("dir", schema::DBT)?;
    let base = &setting.file.dir;
    let path = |key: &str| table.read(key, |value| Ok(base.join(value.text()?)));
    let dir = path("dir")?
        .ok_or_else(|| setting.error("has no `dir`; name the folder that holds dbt_project.yml"))?;
    let words = match table.get("command") {
        Some(given) if given.is_array() => read_command(given)?.words,
        Some(given) => vec![given.private_text()?],
        None => vec!["dbt".to_owned()],
    };
    let mut command =
        Command { words_as_written: words.clone(), words, is_shell: false, place: setting.place() };
    if command.words[0] == "dbt"
        && let Some(path) = dbt::dbt_beside_infill()
    {
        command.words[0] = path;
    }
    let options = [
        ("--profiles-dir", path("profiles_dir")?.map(|path| path.display().to_string())),
        ("--target", table.read("target", |value| value.text())?),
    ];
    let options = options
        .into_iter()
        .filter_map(|(flag, value)| Some([flag.to_owned(), value?]))
        .flatten()
        .collect();
    let vars = table.read("vars", |value| value.entries())?.unwrap_or_default();
    let vars = vars
        .into_iter()
        .map(|(name, value)| Ok((name.to_owned(), value.json(&|string| string.private_text())?)))
        .collect::<Result<_>>()?;
    let project = dbt::open_project(base, dir, command, options, vars, context.watch);
    Ok(DbtProject {
        stage_target: table.read("stage_target", |value| value.text())?,
        stages_hooks: table.read("stage_hooks", |value| value.flag())?.unwrap_or(false),
        ..setting.locate_error(project.map_err(Error::invalid))?
    })
}
