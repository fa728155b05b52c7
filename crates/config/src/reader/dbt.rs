//! The `[dbt]` table: a project's models as assets, under whatever `infill.toml` says of each.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use infill_core::catalog::dbt::{DbtModel, DbtProject, Kind};
use infill_core::catalog::template::PARTITION_VARIABLES;
use infill_core::catalog::{
    AssetSpec, Builder, Command, Dependency, Offsets, Scan, check_size, param_variable,
};
use infill_core::partition::{Period, TimeAxis, When};
use infill_wire::{Error, Result};
use jiff::tz::TimeZone;

use super::asset::{
    Surroundings, {self},
};
use super::command::{read_command, read_template};
use super::dbt_partitions::{check_partitions, usual_batch};
use super::document::{Node, Table};
use super::partitions::{
    Axes, {self},
};
use super::{builder, reference, scan};
use crate::dbt;
use crate::dbt::{Code, Manifest};

const POOL: &str = "dbt";
/// Only one process at a time can write these.
const FILE_DATABASES: [&str; 2] = ["duckdb", "sqlite"];

/// Defaults that are meant for assets that are written by hand.
const NOT_INHERITED: [&str; 6] =
    ["partitions", "version", "code_files", "batch", "concurrency", "scan"];

/// The tables in `[assets]`, by name. Those that speak of a model are taken out.
pub type Declared<'a> = Vec<(&'a str, Node<'a>)>;

struct Reader<'a> {
    node: Node<'a>,
    project: Arc<DbtProject>,
    manifest: Manifest,
    /// For the models that have none of their own.
    scan: Option<Scan>,
}

pub fn read<'a>(
    node: Node<'a>,
    declared: &mut Declared<'a>,
    around: &mut Surroundings<'a>,
) -> Result<Vec<AssetSpec>> {
    let project = Arc::new(open(node, around)?);
    let manifest =
        node.located(dbt::manifest(&project, &node.source.secrets).map_err(Error::invalid))?;
    if FILE_DATABASES.contains(&manifest.metadata.adapter_type.as_deref().unwrap_or_default()) {
        around.pools.entry(POOL.to_owned()).or_insert(1);
    }
    let scan = node.table_or("dir", reference::DBT)?.read("scan", scan::read_dbt)?.flatten();
    let reader = Reader { node, project, manifest, scan };
    let mut overrides = reader.take_overrides(declared)?;
    let mut specs = BTreeMap::new();
    for model in reader.manifest.nodes.values() {
        let spec = reader.spec(model, overrides.get(&*model.unique_id), around)?;
        specs.insert(&*model.unique_id, spec);
    }
    let folded = reader.folded(&specs);
    if let Some((_, node)) = folded.iter().find_map(|id| overrides.remove(id)) {
        return Err(node.error(
            "holds no data, and is built as part of the models that read it; set those instead",
        ));
    }
    let connected = specs.iter().filter(|(id, _)| !folded.contains(*id));
    Ok(connected
        .map(|(id, spec)| {
            reader.connect(&reader.manifest.nodes[*id], spec.clone(), &specs, &folded)
        })
        .collect())
}

fn open(node: Node, around: &mut Surroundings) -> Result<DbtProject> {
    let table = node.table_or("dir", reference::DBT)?;
    let base = &node.source.dir;
    let path = |key: &str| table.read(key, |it| Ok(base.join(it.text()?)));
    let dir = path("dir")?
        .ok_or_else(|| node.error("has no `dir`; name the folder that holds dbt_project.yml"))?;
    let words = match table.get("command") {
        Some(given) if given.is_array() => read_command(given)?.words,
        Some(given) => vec![given.private_text()?],
        None => vec!["dbt".to_owned()],
    };
    let command = Command { written: words.clone(), words, is_shell: false, place: node.place() };
    let profiles = path("profiles_dir")?.or(dir.join("profiles.yml").exists().then(|| dir.clone()));
    let options = [
        ("--profiles-dir", profiles.map(|it| it.display().to_string())),
        ("--target", table.read("target", |it| it.text())?),
    ];
    let options = options
        .into_iter()
        .filter_map(|(flag, value)| Some([flag.to_owned(), value?]))
        .flatten()
        .collect();
    let vars = table.read("vars", |it| it.entries())?.unwrap_or_default();
    let vars = vars
        .into_iter()
        .map(|(name, it)| Ok((name.to_owned(), it.json(&|it| it.private_text())?)))
        .collect::<Result<_>>()?;
    node.located(dbt::open(base, dir, command, options, vars, around.watch).map_err(Error::invalid))
}

impl<'a> Reader<'a> {
    /// Two packages may each have a model of one name. The project's own keeps it.
    fn name(&self, model: &dbt::Node) -> String {
        let name = model.asset_name();
        let is_own = Some(&model.package_name) == self.manifest.metadata.project_name.as_ref();
        let has_twin = || {
            self.manifest.nodes.values().any(|it| {
                it.name == model.name && it.unique_id != model.unique_id && it.asset_name() == name
            })
        };
        if !is_own && has_twin() { format!("{}.{name}", model.package_name) } else { name }
    }

    /// By the model's id: the asset that has its name, or names it under `dbt`.
    fn take_overrides(
        &self,
        declared: &mut Declared<'a>,
    ) -> Result<BTreeMap<&str, (&'a str, Node<'a>)>> {
        let ids: BTreeMap<String, &str> =
            self.manifest.nodes.values().map(|it| (self.name(it), &*it.unique_id)).collect();
        let mut overrides = BTreeMap::new();
        for (name, node) in std::mem::take(declared) {
            let own = node.table(reference::ASSET)?;
            let named = own.read("dbt", |it| {
                it.table_or("model", reference::DBT_MODEL)?.read("model", |it| it.text())
            })?;
            let model = named.clone().flatten().unwrap_or(name.to_owned());
            match ids.get(&model) {
                Some(id) if overrides.insert(*id, (name, node)).is_some() => {
                    return Err(
                        node.error(format!("is a second asset for the model {model}; keep one"))
                    );
                }
                Some(_) => asset::check_name(name, node)?,
                None if named.is_none() => declared.push((name, node)),
                None => {
                    let hint = infill_core::text::suggest(&model, ids.keys().map(String::as_str));
                    return Err(node.error(format!(
                        "names `{model}`, which the dbt project does not have; {hint}"
                    )));
                }
            }
        }
        Ok(overrides)
    }

    /// All but its inputs.
    fn spec(
        &self,
        model: &dbt::Node,
        given: Option<&(&'a str, Node<'a>)>,
        around: &mut Surroundings<'a>,
    ) -> Result<AssetSpec> {
        let own = given.map_or(Ok(Table::default()), |(_, node)| node.table(reference::ASSET))?;
        let name = given.map_or_else(|| self.name(model), |(name, _)| (*name).to_owned());
        let batches =
            (model.kind() == Kind::Microbatch).then(|| self.batches(model, around)).transpose()?;
        let axes = own.read("partitions", |it| partitions::read(it, around, batches.as_ref()))?;
        let axes = axes.unwrap_or(Axes { time: batches.clone(), ..Axes::default() });
        let mut spec = asset::plain(&name, &given.map_or(self.node, |it| it.1).source.dir, axes);
        spec.description = model.description.clone().filter(|it| !it.is_empty());
        spec.tags = model.tags.clone();
        let Code { parts, vars: used } = Code::of(model, &self.manifest, &self.project);
        if model.kind() != Kind::Source {
            spec.builder = Some(Builder::Dbt(DbtModel {
                project: self.project.clone(),
                unique_id: model.unique_id.clone(),
                kind: model.kind(),
                selectors: vec![model.selector()],
                vars: BTreeMap::new(),
                allows_full_refresh: model.config.full_refresh != false,
                overwriting_setting: None,
                code: parts,
                is_outdated: false,
            }));
            // Calls of one model share its temporary table, and the first makes the model's own.
            (spec.concurrency, spec.first_run_alone) = (Some(1), true);
            spec.pool = around.pools.contains_key(POOL).then(|| POOL.to_owned());
            spec.batch = batches.as_ref().map_or(1, usual_batch);
        }
        let defaults = around.defaults.without(&NOT_INHERITED).without(&builder::WAYS);
        let mut spec = asset::lay_over(spec, &own, &defaults, around)?;
        spec.never_blocks = spec.is_source() && spec.scan.is_none();

        // Only a microbatch model says which column its partitions are in.
        let can_be_scanned = batches.is_some() || !spec.is_partitioned();
        let Some(Builder::Dbt(built)) = &mut spec.builder else { return Ok(spec) };
        spec.scan = spec.scan.or(self.scan.clone().filter(|_| can_be_scanned));
        let partition = PARTITION_VARIABLES
            .iter()
            .filter(|_| model.kind() == Kind::Incremental && own.get("partitions").is_some());
        let offered = partition
            .map(|name| ((*name).to_owned(), (*name).to_owned()))
            .chain(spec.params.keys().map(|name| (name.clone(), param_variable(name))));
        built.vars = offered
            .filter(|(name, _)| used.contains(name))
            .map(|(name, variable)| (name, format!("{{{{ {variable} }}}}")))
            .collect();
        let table =
            own.read("dbt", |it| it.table_or("model", reference::DBT_MODEL))?.unwrap_or_default();
        for (name, node) in table.read("vars", |it| it.entries())?.unwrap_or_default() {
            if !used.contains(name) {
                return Err(node.error(format!(
                    "is a variable that the model never reads; {}",
                    infill_core::text::suggest(name, used.iter().map(String::as_str))
                )));
            }
            built.vars.insert(name.to_owned(), read_template(node, &spec.params, &[])?);
            built.code.extend([name.to_owned(), node.written()?]);
        }
        let run_variables = built.vars.keys().chain(spec.env.keys());
        built.overwriting_setting =
            dbt::find_overwriting_setting(model, &self.manifest, run_variables);
        own.read("partitions", |it| check_partitions(it, &spec, batches.as_ref()))?;
        Ok(spec)
    }

    /// A microbatch model's own calendar, which is always in UTC.
    fn batches(&self, model: &dbt::Node, around: &mut Surroundings) -> Result<TimeAxis> {
        let mut read = || {
            let calendar = around.calendars.get(
                &Period::every(model.config.batch_size.as_str().unwrap_or_default())?,
                &TimeZone::UTC,
            )?;
            let begin = When::parse(model.config.begin.as_str().unwrap_or_default())?
                .instant(&TimeZone::UTC);
            // dbt's first batch is the one that holds `begin`.
            let start = calendar.boundary(calendar.floor(begin));
            let axis = TimeAxis::new(calendar, start, None, 0);
            check_size(Some(&axis), 1, around.now).map(|()| axis)
        };
        self.node.located(read().map_err(|error: Error| {
            error.at(format!("the `batch_size` or `begin` of {}", model.original_file_path))
        }))
    }

    /// The models that are not assets. A view over partitions could be made only once they were all
    /// there, and would hold its readers up until then, so each of their calls makes it instead.
    fn folded(&self, specs: &BTreeMap<&str, AssetSpec>) -> HashSet<&str> {
        let read: HashSet<&String> =
            self.manifest.nodes.values().flat_map(|it| &it.depends_on.nodes).collect();
        let is_built_in_parts = |input: &&dbt::Node| {
            specs[&*input.unique_id].is_partitioned() && !specs[&*input.unique_id].is_source()
        };
        let is_folded = |model: &&dbt::Node| match model.kind() {
            Kind::Ephemeral => true,
            Kind::View => {
                read.contains(&model.unique_id)
                    && self.manifest.reach(model).iter().any(is_built_in_parts)
            }
            _ => false,
        };
        self.manifest.nodes.values().filter(is_folded).map(|it| &*it.unique_id).collect()
    }

    /// An entry of its own `depends_on` replaces the one that the manifest would give.
    fn connect(
        &self,
        model: &dbt::Node,
        mut spec: AssetSpec,
        specs: &BTreeMap<&str, AssetSpec>,
        folded: &HashSet<&str>,
    ) -> AssetSpec {
        for input in self.manifest.reach(model).into_iter().filter(|_| model.kind() != Kind::Source)
        {
            let its = &specs[&*input.unique_id];
            if folded.contains(&*input.unique_id) {
                if let (Some(Builder::Dbt(built)), Kind::View) = (&mut spec.builder, input.kind()) {
                    built.selectors.push(input.selector());
                }
                continue;
            }
            let stales = match (model.kind(), input.kind()) {
                (Kind::View, Kind::Source) if its.is_partitioned() => continue,
                // Some databases drop a view along with the table under it.
                (Kind::View, _) => !its.is_partitioned() && !its.is_source(),
                (_, Kind::View) => false,
                _ => its.is_partitioned() || !spec.is_partitioned(),
            };
            if !spec.depends_on.iter().any(|it| it.asset == its.name) {
                spec.depends_on.push(Dependency {
                    asset: its.name.clone(),
                    offsets: Offsets::default(),
                    all_keys: false,
                    stales,
                    place: self.node.place(),
                });
            }
        }
        spec
    }
}
