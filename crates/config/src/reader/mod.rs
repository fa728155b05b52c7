//! Reads `infill.toml` and the files that it includes into a [`Config`].
//!
//! `schema` lists the keys that each table may hold, and `document` gives their values with their
//! lines. Each other module reads one table. Reading stops at the first error, which names the
//! file, the line and the fix.

mod asset;
mod builder;
mod calendars;
mod code_settings;
mod command;
mod context;
mod dataset;
mod dbt;
mod dependency;
mod document;
mod keys;
mod kubernetes;
mod params;
mod partitions;
mod remote;
mod renames;
mod scan;
mod scan_path;
mod schema;
mod server;
mod writes;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use infill_core::catalog::{AssetSpec, ProjectSpec};
use infill_core::decode::{NotText, decode};
use infill_core::partition::{Calendar, Calendars};
use infill_core::time::UnixSeconds;
use infill_wire::{Error, Result, words};
use jiff::tz::TimeZone;
pub use schema::json_schema;

use self::context::ProjectContext;
use self::document::{ConfigFile, SecretNames, Setting, Table};
use super::code_version::CodeReader;
use super::{Config, FileWatch};
use crate::{Secrets, Webhook};

const DEFAULT_KEEP_UNDO: std::time::Duration = std::time::Duration::from_hours(7 * 24);

/// The limit on the size of all the configuration's TOML files together.
const MAX_BYTES: u64 = 10_000_000;
const MAX_ASSETS: usize = 10_000;

impl Config {
    /// Reads and checks the configuration that starts at `file`.
    ///
    /// Even when this fails, `watch` learns of every file that was read, so that a fix is noticed,
    /// and `secrets` learns of every secret that was met, so that the error can be masked.
    pub fn load(
        file: &Path,
        now: UnixSeconds,
        watch: &mut FileWatch,
        secrets: &Secrets,
    ) -> Result<Self> {
        let mut bytes_left = MAX_BYTES;
        let main = read_file(file, watch, &mut bytes_left, secrets)?;
        Self::from_main_file(&main, now, watch, bytes_left)
    }

    /// Reads `text` as if it were an `infill.toml` in the current folder, for tests and the fuzzer.
    pub fn parse(text: &str, now: UnixSeconds) -> Result<Self> {
        let main = ConfigFile::new(Path::new("infill.toml"), text.to_owned(), &Secrets::default());
        Self::from_main_file(&main, now, &mut FileWatch::default(), MAX_BYTES)
    }

    fn from_main_file(
        main: &ConfigFile,
        now: UnixSeconds,
        watch: &mut FileWatch,
        bytes_left: u64,
    ) -> Result<Self> {
        let document = main.parse()?;
        let root = main.root(&document).table(schema::ROOT)?;
        let project = root.subtable("project", schema::PROJECT)?;
        // This comes first, since any later setting may use a secret variable.
        let secret_names =
            SecretNames::declare(project.list("secrets", server::read_glob)?, &main.secrets);
        main.secret_names.get_or_init(|| secret_names);

        let included = read_included_files(main, &root, watch, bytes_left)?;
        let documents = included.iter().map(ConfigFile::parse).collect::<Result<Vec<_>>>()?;
        let mut files = vec![root.clone()];
        for (file, document) in included.iter().zip(&documents) {
            files.push(file.root(document).table(schema::INCLUDED)?);
        }

        let timezone = project.read("timezone", |value| value.parsed(Calendar::find_zone))?;
        let mut context = ProjectContext {
            defaults: root.subtable("defaults", &schema::default_keys())?,
            airflow: root.subtable("airflow", schema::AIRFLOW)?,
            timezone: timezone.unwrap_or(TimeZone::UTC),
            pools: read_pools(&files)?,
            open_days: calendars::read(&files, watch)?,
            earlier_names: Vec::new(),
            warnings: Vec::new(),
            watch,
            default_axes: None,
            calendars: Calendars::default(),
        };
        let (mut specs, loops) =
            infill_core::catalog::dependency_order(read_assets(&files, &mut context)?)?;
        renames::check(&context.earlier_names, &specs)?;
        check_some_asset_is_within_limit(&specs, now)?;
        let folder = main.dir.file_name().map(|name| name.to_string_lossy().into_owned());
        let name = project.read("name", |value| value.text())?;
        let store = project.read("store", |value| value.private_text())?;
        let keep_undo =
            project.read("keep_undo", |value| value.long_duration())?.unwrap_or(DEFAULT_KEEP_UNDO);
        let server = server::read(&root)?;
        let webhooks = server::read_webhooks(&root)?;
        let mut code_reader = CodeReader::new(context.watch, &main.secrets);
        for spec in &mut specs {
            spec.set_code(code_reader.code_of(spec)?);
        }
        let project = Arc::new(ProjectSpec {
            title: name.clone().or(folder).unwrap_or_default(),
            timezone: context.timezone,
            pools: context.pools,
            specs: specs.into_iter().map(Arc::new).collect(),
            loops,
            subscriptions: webhooks.iter().map(Webhook::subscription).collect(),
            keep_undo,
        });
        Ok(Self {
            dir: main.dir.clone(),
            name,
            store,
            server,
            webhooks,
            project,
            warnings: context.warnings,
        })
    }
}

/// An asset with too many partitions is refused by itself, so that the others go on working. If
/// there are no others, the configuration is of no use and is refused as a whole.
fn check_some_asset_is_within_limit(specs: &[AssetSpec], now: UnixSeconds) -> Result<()> {
    let check = |spec: &AssetSpec| spec.check_size(spec.keys.clone(), now);
    match specs.first() {
        Some(first) if specs.iter().all(|spec| check(spec).is_err()) => check(first),
        _ => Ok(()),
    }
}

/// Reads the files that `include` matches, each once, and never the main file itself.
fn read_included_files(
    main: &ConfigFile,
    root: &Table,
    watch: &mut FileWatch,
    mut bytes_left: u64,
) -> Result<Vec<ConfigFile>> {
    let mut included: Vec<ConfigFile> = Vec::new();
    for pattern in root.list("include", Ok)? {
        for path in watch.expand(&main.dir, &pattern.text()?) {
            if !main.has_path(&path) && !included.iter().any(|file| file.has_path(&path)) {
                let file = read_file(&path, watch, &mut bytes_left, &main.secrets);
                included.push(file.map_err(|error| error.at(pattern.place()))?.included_by(main));
            }
        }
    }
    Ok(included)
}

/// Reads one file, and takes its size from `bytes_left`.
fn read_file(
    path: &Path,
    watch: &mut FileWatch,
    bytes_left: &mut u64,
    secrets: &Secrets,
) -> Result<ConfigFile> {
    let name = path.display();
    let bytes = watch.read(path, *bytes_left).map_err(|error| {
        Error::invalid(format!("cannot read {name}: {error}; check the path and its permissions"))
    })?;
    *bytes_left = bytes_left.checked_sub(bytes.len() as u64).ok_or_else(|| {
        Error::invalid(format!(
            "{name}: the limit is 10 MB of configuration; use `keys_from` for long lists"
        ))
    })?;
    let decoded = decode(&bytes).checked().map_err(|NotText { line }| {
        Error::invalid(format!("{name}:{line}: this is not UTF-8 text; save the file as UTF-8"))
    })?;
    Ok(ConfigFile::new(path, decoded.text, secrets))
}

fn read_pools(files: &[Table]) -> Result<BTreeMap<String, u32>> {
    let mut pools = BTreeMap::new();
    for file in files {
        for (name, size) in file.read("pools", |value| value.entries())?.unwrap_or_default() {
            if pools.insert(name.to_owned(), size.count(1)?).is_some() {
                return Err(size.error("is declared twice; remove one"));
            }
        }
    }
    Ok(pools)
}

/// One `[assets.NAME]` table that has yet to be read.
#[derive(Clone, Copy)]
struct AssetDeclaration<'a> {
    name: &'a str,
    setting: Setting<'a>,
}

/// Reads the dbt project's models, then the other assets. `files` starts with the main file.
fn read_assets<'a>(
    files: &[Table<'a>],
    context: &mut ProjectContext<'a>,
) -> Result<Vec<AssetSpec>> {
    let mut declarations = collect_declarations(files)?;
    let dbt_setting = files[0].get("dbt");
    let mut specs = match dbt_setting {
        Some(setting) => dbt::read(setting, &mut declarations, context)?,
        None => Vec::new(),
    };
    for AssetDeclaration { name, setting } in declarations {
        specs.push(asset::read(name, setting, context)?);
    }
    if let Some(setting) = dbt_setting {
        check_assets_with_models(setting, &specs)?;
    }
    Ok(specs)
}

/// Finds the asset tables of every file, and refuses a repeated name or too many of them.
fn collect_declarations<'a>(files: &[Table<'a>]) -> Result<Vec<AssetDeclaration<'a>>> {
    let mut declarations = Vec::new();
    let mut places: HashMap<&str, String> = HashMap::new();
    for file in files {
        for (name, setting) in file.read("assets", |value| value.entries())?.unwrap_or_default() {
            if let Some(first) = places.insert(name, setting.place()) {
                return Err(setting.error(format!("is also declared at {first}; rename one")));
            }
            if declarations.len() == MAX_ASSETS {
                let limit = words::number(MAX_ASSETS as u64);
                return Err(setting
                    .error(format!("is over the limit of {limit} assets; split the project")));
            }
            declarations.push(AssetDeclaration { name, setting });
        }
    }
    Ok(declarations)
}

/// Checks the number and names of the assets again, once dbt's models are among them.
fn check_assets_with_models(dbt_setting: Setting, specs: &[AssetSpec]) -> Result<()> {
    if specs.len() > MAX_ASSETS {
        return Err(
            dbt_setting.error("makes this over the limit of 10,000 assets; split the project")
        );
    }
    let mut names = HashSet::new();
    match specs.iter().find(|spec| !names.insert(&spec.name)) {
        Some(duplicate) => Err(dbt_setting.error(format!(
            "has a model that another asset shares the name {} with; rename either",
            duplicate.name
        ))),
        None => Ok(()),
    }
}
