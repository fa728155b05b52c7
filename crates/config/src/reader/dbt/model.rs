//! Makes an asset of one dbt model, seed or source.

use std::collections::{BTreeMap, BTreeSet};

use infill_core::catalog::dbt::{DbtModel, DbtTable, ModelKind};
use infill_core::catalog::template::{PARTITION_VARIABLES, axis_variables};
use infill_core::catalog::{AssetSpec, Builder, Code, CodePart, TemplateScope, param_variable};
use infill_core::partition::{Period, TimeAxis, TypedTime};
use infill_wire::{Error, Result};
use jiff::tz::TimeZone;
use serde_json::Value;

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
            spec.builder =
                Some(Builder::Dbt(Box::new(self.builder_of(model, written.parts, code))));
            // Calls for one model share its temporary table, so they run one at a time. The first
            // call also creates the model's table, so nothing may run beside it.
            (spec.concurrency, spec.first_run_alone) = (Some(1), true);
            spec.pool = context.pools.contains_key(DBT_POOL).then(|| DBT_POOL.to_owned());
            spec.batch = microbatches.as_ref().map_or(1, default_batch_size);
            spec.writes = crate::reader::writes::of_model(model, &spec);
        }
        let defaults =
            context.defaults.without(&DEFAULTS_NOT_INHERITED).without(&builder::BUILDER_KEYS);
        let mut spec = asset::apply_settings(spec, &own, &defaults, context)?;
        // Without a scan, infill cannot see whether a source's data is there, and assumes so.
        spec.never_blocks = spec.is_source() && spec.scan.is_none();

        // Only a microbatch model says which column its partitions are in.
        let can_be_scanned = is_microbatch || !spec.is_partitioned();
        let has_keys = spec.has_keys();
        let named_axes = spec.named_axes().to_vec();
        let Some(Builder::Dbt(builder)) = &mut spec.builder else { return Ok(spec) };
        let scan = self.scan.as_ref().filter(|_| can_be_scanned);
        spec.scan = spec.scan.or(scan.map(|scan| scan.of_table(self.table_of_model(model))));
        let settings = own
            .read("dbt", |value| value.table_or_shorthand("model", schema::DBT_MODEL))?
            .unwrap_or_default();
        let scope = TemplateScope {
            params: &spec.params,
            has_time: spec.time.is_some(),
            named_axes: &named_axes,
        };
        builder.vars = automatic_vars(model, &own, scope, &written.vars);
        add_declared_vars(builder, &settings, scope, &written.vars)?;
        builder.takes_late_rows =
            settings.read("takes_late_rows", |value| value.flag())?.unwrap_or_default();
        let runs_tests = settings.read("tests", |value| value.flag())?.unwrap_or(self.runs_tests);
        if runs_tests {
            builder.tests = self.tests.of(model);
        }
        // A call has one command line, one environment and one choice of tests for all its models.
        builder.shares_calls &= runs_tests == self.runs_tests
            && !has_keys
            && spec.check.is_none()
            && !reads_its_own_run(builder, &spec.env);
        let run_variables = builder.vars.keys().chain(spec.env.keys());
        builder.overwriting_setting =
            dbt::find_overwriting_setting(model, &self.manifest, run_variables);
        builder.shares_calls &= model.kind() != ModelKind::Incremental || spec.time.is_some();
        own.read("partitions", |value| check_partitions(value, &spec, microbatches.as_ref()))?;
        Ok(spec)
    }

    fn builder_of(&self, model: &DbtNode, written_code: Vec<String>, code: Code) -> DbtModel {
        let (kind, config) = (model.kind(), &model.config);
        let inputs = self.manifest.inputs_through_views(model);
        let is_sql = !model.original_file_path.ends_with(".py");
        let has_own_strategy =
            !self.manifest.macros_called_by("get_incremental_microbatch_sql").is_empty();
        DbtModel {
            project: self.project.clone(),
            unique_id: model.unique_id.clone(),
            folder: model
                .original_file_path
                .rsplit(['/', '\\'])
                .nth(1)
                .unwrap_or_default()
                .to_owned(),
            compiled_path: [&model.package_name, &model.original_file_path].iter().collect(),
            kind,
            selectors: vec![model.selector()],
            folded_names: Vec::new(),
            views_read: (inputs.iter().filter(|input| input.kind() == ModelKind::View))
                .map(|view| (view.unique_id.clone(), view.selector()))
                .collect(),
            input_ids: inputs.iter().map(|input| input.unique_id.clone()).collect(),
            calls_functions: inputs.iter().any(|input| input.kind() == ModelKind::Function),
            tests: Vec::new(),
            locks: BTreeSet::new(),
            dropped_views: Vec::new(),
            // A seed has a command of its own, and a full refresh would apply to every model in a call.
            shares_calls: self.shares_calls
                && kind != ModelKind::Seed
                && !model.is_only_refreshed(),
            is_only_refreshed: model.is_only_refreshed(),
            ignores_new_columns: matches!(kind, ModelKind::Microbatch | ModelKind::Incremental)
                && is_sql
                && config.on_schema_change.as_str().is_none_or(|setting| setting == "ignore"),
            keeps_deleted_rows: kind == ModelKind::Microbatch
                && self.manifest.adapter() == "postgres"
                && !has_own_strategy,
            takes_late_rows: false,
            unbounded_reads: Vec::new(),
            vars: BTreeMap::new(),
            allows_full_refresh: model.config.full_refresh != false,
            overwriting_setting: None,
            written_code,
            code,
            is_outdated: false,
        }
    }

    fn table_of_model(&self, model: &DbtNode) -> DbtTable {
        let text = |setting: &Value| setting.as_str().map(str::to_owned);
        DbtTable {
            project: self.project.clone(),
            unique_id: model.unique_id.clone(),
            source_relation: None,
            loaded_at_field: None,
            time_column: text(&model.config.event_time)
                .filter(|_| model.kind() == ModelKind::Microbatch),
            time_unit: text(&model.config.batch_size).unwrap_or_default(),
        }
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
    scope: TemplateScope,
    vars_read: &BTreeSet<String>,
) -> BTreeMap<String, String> {
    let takes_partition = model.kind() == ModelKind::Incremental && own.get("partitions").is_some();
    PARTITION_VARIABLES
        .iter()
        .map(|name| (*name).to_owned())
        .chain(axis_variables(scope.named_axes))
        .filter(|_| takes_partition)
        .map(|name| (name.clone(), name))
        .chain(scope.params.keys().map(|name| (name.clone(), param_variable(name))))
        .filter(|(name, _)| vars_read.contains(name))
        .map(|(name, variable)| (name, format!("{{{{ {variable} }}}}")))
        .collect()
}

/// Whether the model is told anything that differs between two runs with the same window.
fn reads_its_own_run(model: &DbtModel, env: &BTreeMap<String, String>) -> bool {
    let names_the_run = |template: &String| {
        ["asset", "run_id", "attempt"].iter().any(|name| template.contains(name))
    };
    model.vars.values().any(names_the_run)
        || env.values().any(|value| value.contains("{{"))
        || model.written_code.iter().any(|text| text.contains("INFILL_"))
}

/// Adds the `vars` of the asset's own `dbt` table, which also count as part of its code.
fn add_declared_vars(
    builder: &mut DbtModel,
    table: &Table,
    scope: TemplateScope,
    vars_read: &BTreeSet<String>,
) -> Result<()> {
    for (name, setting) in table.read("vars", |value| value.entries())?.unwrap_or_default() {
        if !vars_read.contains(name) {
            let hint = infill_core::text::suggest(name, vars_read.iter().map(String::as_str));
            return Err(setting.error(format!("is a variable that the model never reads; {hint}")));
        }
        builder.vars.insert(name.to_owned(), read_template(setting, scope, &[])?);
        builder.written_code.extend([name.to_owned(), setting.as_written()?]);
        let part = CodePart::verbatim("dbt.vars", &setting.as_written()?).in_section(name);
        builder.code.meaning += &format!(" {name} {}", part.meaning);
        builder.code.parts.push(part);
    }
    Ok(())
}
