//! Reads `infill.toml` and the files that it includes.

mod asset;
mod builder;
mod census;
mod command;
mod dbt;
mod dbt_partitions;
mod document;
mod environment;
mod kubernetes;
mod params;
mod partitions;
mod reference;
mod remote;
mod scan;
mod server;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use infill_core::catalog::{AssetSpec, ProjectSpec};
use infill_core::decode::{NotText, decode};
use infill_core::partition::{Calendar, Calendars};
use infill_core::time::UnixSeconds;
use infill_wire::{Error, Result, words};
use jiff::tz::TimeZone;
pub use reference::json_schema;

use self::asset::Surroundings;
use self::document::{Source, Table};
use self::environment::SecretNames;
use super::code::Versions;
use super::{Config, Watch};
use crate::{Secrets, Webhook};

const MAX_BYTES: u64 = 10_000_000;
const MAX_ASSETS: usize = 10_000;

impl Config {
    /// `watch` learns of every file that was read, and `secrets` of every secret, even when this fails.
    pub fn load(
        file: &Path,
        now: UnixSeconds,
        watch: &mut Watch,
        secrets: &Secrets,
    ) -> Result<Self> {
        let mut allowance = MAX_BYTES;
        let main = read(file, watch, &mut allowance, secrets)?;
        Self::from_source(&main, now, watch, allowance)
    }

    /// Reads `text` as if it were an `infill.toml` in the current folder, for tests and the fuzzer.
    pub fn parse(text: &str, now: UnixSeconds) -> Result<Self> {
        let main = Source::new(Path::new("infill.toml"), text.to_owned(), &Secrets::default());
        Self::from_source(&main, now, &mut Watch::default(), MAX_BYTES)
    }

    fn from_source(
        main: &Source,
        now: UnixSeconds,
        watch: &mut Watch,
        mut allowance: u64,
    ) -> Result<Self> {
        let document = main.parse()?;
        let root = main.root(&document).table(reference::ROOT)?;
        let project = root.subtable("project", reference::PROJECT)?;
        let secret_names =
            SecretNames::declare(project.list("secrets", server::read_glob)?, &main.secrets);
        main.secret_names.get_or_init(|| secret_names);
        let mut included: Vec<Source> = Vec::new();
        for pattern in root.read("include", |it| Ok(it.items()))?.unwrap_or_default() {
            for path in watch.expand(&main.dir, &pattern.text()?) {
                if !main.is_file(&path) && !included.iter().any(|it| it.is_file(&path)) {
                    let source = read(&path, watch, &mut allowance, &main.secrets);
                    included.push(source.map_err(|error| error.at(pattern.place()))?.beside(main));
                }
            }
        }
        let documents = included.iter().map(Source::parse).collect::<Result<Vec<_>>>()?;
        let mut files = vec![root.clone()];
        for (source, document) in included.iter().zip(&documents) {
            files.push(source.root(document).table(reference::INCLUDED)?);
        }

        let timezone = project.read("timezone", |it| it.parsed(Calendar::find_zone))?;
        let mut surroundings = Surroundings {
            defaults: root.subtable("defaults", &reference::defaults())?,
            airflow: root.subtable("airflow", reference::AIRFLOW)?,
            timezone: timezone.unwrap_or(TimeZone::UTC),
            pools: read_pools(&files)?,
            now,
            warnings: Vec::new(),
            watch,
            default_axes: None,
            calendars: Calendars::default(),
        };
        let (mut specs, loops) =
            infill_core::catalog::order(read_assets(&files, &mut surroundings)?)?;
        let mut versions = Versions::new(surroundings.watch);
        for spec in &mut specs {
            spec.version = versions.of(spec)?;
        }
        let folder = main.dir.file_name().map(|name| name.to_string_lossy().into_owned());
        let name = project.read("name", |it| it.text())?;
        let store = project.read("store", |it| it.private_text())?;
        let server = server::read(&root)?;
        let webhooks = server::read_webhooks(&root)?;
        let project = Arc::new(ProjectSpec {
            title: name.clone().or(folder).unwrap_or_default(),
            timezone: surroundings.timezone,
            pools: surroundings.pools,
            specs: specs.into_iter().map(Arc::new).collect(),
            loops,
            subscriptions: webhooks.iter().map(Webhook::subscription).collect(),
        });
        Ok(Self {
            dir: main.dir.clone(),
            name,
            store,
            server,
            webhooks,
            project,
            warnings: surroundings.warnings,
        })
    }
}

fn read(path: &Path, watch: &mut Watch, allowance: &mut u64, secrets: &Secrets) -> Result<Source> {
    let name = path.display();
    let bytes = watch.read(path, *allowance).map_err(|error| {
        Error::invalid(format!("cannot read {name}: {error}; check the path and its permissions"))
    })?;
    *allowance = allowance.checked_sub(bytes.len() as u64).ok_or_else(|| {
        Error::invalid(format!(
            "{name}: the limit is 10 MB of configuration; use `keys_from` for long lists"
        ))
    })?;
    let decoded = decode(&bytes).checked().map_err(|NotText { line }| {
        Error::invalid(format!("{name}:{line}: this is not UTF-8 text; save the file as UTF-8"))
    })?;
    Ok(Source::new(path, decoded.text, secrets))
}

fn read_pools(files: &[Table]) -> Result<BTreeMap<String, u32>> {
    let mut pools = BTreeMap::new();
    for file in files {
        for (name, size) in file.read("pools", |it| it.entries())?.unwrap_or_default() {
            if pools.insert(name.to_owned(), size.count(1)?).is_some() {
                return Err(size.error("is declared twice; remove one"));
            }
        }
    }
    Ok(pools)
}

fn read_assets<'a>(
    files: &[Table<'a>],
    surroundings: &mut Surroundings<'a>,
) -> Result<Vec<AssetSpec>> {
    let mut declared = Vec::new();
    let mut places: HashMap<&str, String> = HashMap::new();
    for file in files {
        for (name, node) in file.read("assets", |it| it.entries())?.unwrap_or_default() {
            if let Some(first) = places.insert(name, node.place()) {
                return Err(node.error(format!("is also declared at {first}; rename one")));
            }
            if declared.len() == MAX_ASSETS {
                let limit = words::number(MAX_ASSETS as u64);
                return Err(
                    node.error(format!("is over the limit of {limit} assets; split the project"))
                );
            }
            declared.push((name, node));
        }
    }
    let mut specs =
        files[0].read("dbt", |it| dbt::read(it, &mut declared, surroundings))?.unwrap_or_default();
    for (name, node) in declared {
        specs.push(asset::read(name, node, surroundings)?);
    }
    let mut names = HashSet::new();
    match files[0].get("dbt") {
        Some(dbt) if specs.len() > MAX_ASSETS => {
            Err(dbt.error("makes this over the limit of 10,000 assets; split the project"))
        }
        Some(dbt) if let Some(twin) = specs.iter().find(|it| !names.insert(&it.name)) => Err(dbt
            .error(format!(
                "has a model that another asset shares the name {} with; rename either",
                twin.name
            ))),
        _ => Ok(specs),
    }
}
