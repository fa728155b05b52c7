//! Makes an asset of one dbt model, seed or source.

use std::collections::{BTreeMap, BTreeSet};

use infill_core::catalog::dbt::{DbtModel, ModelKind};
use infill_core::catalog::template::PARTITION_VARIABLES;
use infill_core::catalog::{AssetSpec, Builder, Code, CodePart, Params, param_variable};
use infill_core::partition::{Period, TimeAxis, TypedTime};
use infill_wire::{Error, Result};
use jiff::tz::TimeZone;

use super::overrides::default_asset_name;
use super::partitions::{check_partitions, default_batch_size};
use super::{DBT_POOL, ModelReader};
use crate::dbt::{self, DbtNode, ModelCode};
use crate::reader::command::read_template;
use crate::reader::context::ProjectContext;
use crate::reader::document::Table;
use crate::reader::partitions::{self, PartitionAxes};
use crate::reader::{AssetDeclaration, asset, builder, schema};

/// The keys of `[defaults]` that are meant for assets written by hand, and do not apply to models.
const DEFAULTS_NOT_INHERITED: [&str; 6] =
    ["partitions", "version", "code_files", "batch", "concurrency", "scan"];

impl<'a> ModelReader<'a> {
    /// Returns the model's asset, without the dependencies that the manifest gives it.
    pub(super) fn read_model(
        &self,
        model: &DbtNode,
        code: Code,
        declaration: Option<AssetDeclaration<'a>>,
        context: &mut ProjectContext<'a>,
    ) -> Result<AssetSpec> {
        let (name, setting, own) = match declaration {
            Some(AssetDeclaration { name, setting }) => {
                (name.to_owned(), setting, setting.table(schema::ASSET)?)
            }
            None => (default_asset_name(&self.manifest, model), self.setting, Table::default()),
        };
        let is_microbatch = model.kind() == ModelKind::Microbatch;
        let microbatches =
            is_microbatch.then(|| self.microbatch_axis(model, context)).transpose()?;
        let axes = match own.get("partitions") {
            Some(value) => partitions::read(value, context, microbatches.as_ref())?,
            None => PartitionAxes {
                time: microbatches.clone(),
                place: model.original_file_path.clone(),
                ..PartitionAxes::default()
            },
        };

        let mut spec = asset::base_spec(&name, &setting.file.dir, axes);
        spec.description = model.description.clone().filter(|text| !text.is_empty());
        spec.tags = model.tags.clone();
        let written = ModelCode::of(model, &self.manifest, &self.project);
        if model.kind() != ModelKind::Source {
            spec.builder = Some(self.builder_of(model, written.parts, code));
            // Calls for one model share its temporary table, so they run one at a time. The first
            // call also creates the model's table, so nothing may run beside it.
            (spec.concurrency, spec.first_run_alone) = (Some(1), true);
            spec.pool = context.pools.contains_key(DBT_POOL).then(|| DBT_POOL.to_owned());
            spec.batch = microbatches.as_ref().map_or(1, default_batch_size);
        }
        let defaults =
            context.defaults.without(&DEFAULTS_NOT_INHERITED).without(&builder::BUILDER_KEYS);
        let mut spec = asset::apply_settings(spec, &own, &defaults, context)?;
        // Without a scan, infill cannot see whether a source's data is there, and assumes so.
        spec.never_blocks = spec.is_source() && spec.scan.is_none();

        // Only a microbatch model says which column its partitions are in.
        let can_be_scanned = is_microbatch || !spec.is_partitioned();
        let Some(Builder::Dbt(builder)) = &mut spec.builder else { return Ok(spec) };
        spec.scan = spec.scan.or(self.default_scan.clone().filter(|_| can_be_scanned));
        builder.vars = automatic_vars(model, &own, &spec.params, &written.vars);
        add_declared_vars(builder, &own, &spec.params, &written.vars)?;
        let run_variables = builder.vars.keys().chain(spec.env.keys());
        builder.overwriting_setting =
            dbt::find_overwriting_setting(model, &self.manifest, run_variables);
        own.read("partitions", |value| check_partitions(value, &spec, microbatches.as_ref()))?;
        Ok(spec)
    }

    fn builder_of(&self, model: &DbtNode, written_code: Vec<String>, code: Code) -> Builder {
        Builder::Dbt(DbtModel {
            project: self.project.clone(),
            unique_id: model.unique_id.clone(),
            folder: model
                .original_file_path
                .rsplit(['/', '\\'])
                .nth(1)
                .unwrap_or_default()
                .to_owned(),
            kind: model.kind(),
            selectors: vec![model.selector()],
            vars: BTreeMap::new(),
            allows_full_refresh: model.config.full_refresh != false,
            overwriting_setting: None,
            written_code,
            code,
            is_outdated: false,
        })
    }

    /// The time axis of a microbatch model's own batches, which dbt always cuts in UTC.
    fn microbatch_axis(&self, model: &DbtNode, context: &mut ProjectContext) -> Result<TimeAxis> {
        let mut read = || {
            let calendar = context.calendars.get(
                &Period::parse_every(model.config.batch_size.as_str().unwrap_or_default())?,
                &TimeZone::UTC,
            )?;
            let begin = TypedTime::parse(model.config.begin.as_str().unwrap_or_default())?
                .instant(&TimeZone::UTC);
            // dbt's first batch is the one that holds `begin`.
            let start = calendar.boundary(calendar.floor(begin));
            Ok(TimeAxis::new(calendar, start, None, 0))
        };
        self.setting.locate_error(read().map_err(|error: Error| {
            error.at(format!("the `batch_size` or `begin` of {}", model.original_file_path))
        }))
    }
}

/// The templates of the dbt variables that a run is given without being asked: the parameters and,
/// for a partitioned incremental model, the partition's variables. Only those in `vars_read` are
/// kept.
fn automatic_vars(
    model: &DbtNode,
    own: &Table,
    params: &Params,
    vars_read: &BTreeSet<String>,
) -> BTreeMap<String, String> {
    let takes_partition = model.kind() == ModelKind::Incremental && own.get("partitions").is_some();
    PARTITION_VARIABLES
        .iter()
        .filter(|_| takes_partition)
        .map(|name| ((*name).to_owned(), (*name).to_owned()))
        .chain(params.keys().map(|name| (name.clone(), param_variable(name))))
        .filter(|(name, _)| vars_read.contains(name))
        .map(|(name, variable)| (name, format!("{{{{ {variable} }}}}")))
        .collect()
}

/// Adds the asset's own `dbt.vars`, which also count as part of its code.
fn add_declared_vars(
    builder: &mut DbtModel,
    own: &Table,
    params: &Params,
    vars_read: &BTreeSet<String>,
) -> Result<()> {
    let table = own
        .read("dbt", |value| value.table_or_shorthand("model", schema::DBT_MODEL))?
        .unwrap_or_default();
    for (name, setting) in table.read("vars", |value| value.entries())?.unwrap_or_default() {
        if !vars_read.contains(name) {
            let hint = infill_core::text::suggest(name, vars_read.iter().map(String::as_str));
            return Err(setting.error(format!("is a variable that the model never reads; {hint}")));
        }
        builder.vars.insert(name.to_owned(), read_template(setting, params, &[])?);
        builder.written_code.extend([name.to_owned(), setting.as_written()?]);
        let part = CodePart::verbatim("dbt.vars", &setting.as_written()?).in_section(name);
        builder.code.meaning += &format!(" {name} {}", part.meaning);
        builder.code.parts.push(part);
    }
    Ok(())
}
