//! Reads one `[assets.NAME]` table, over the project's `[defaults]`.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use infill_core::catalog::{AssetSpec, CodeFile};
use infill_wire::Result;

use super::command::{read_template, read_templated_command};
use super::context::ProjectContext;
use super::document::{Setting, Table};
use super::partitions::PartitionAxes;
use super::renames::EarlierName;
use super::{builder, code_settings, dataset, dependency, params, partitions, scan, schema};

const DEFAULT_GRACE: Duration = Duration::from_secs(10);
const DEFAULT_RETRY_DELAY: Duration = Duration::from_secs(1);

pub fn read<'a>(
    name: &str,
    setting: Setting<'a>,
    context: &mut ProjectContext<'a>,
) -> Result<AssetSpec> {
    check_name(name, setting)?;
    let own = setting.table(schema::ASSET)?;
    let axes = match own.get("partitions") {
        Some(value) => partitions::read(value, context, None)?,
        None => default_axes(context)?,
    };
    let defaults = context.defaults.clone();
    apply_settings(base_spec(name, &setting.file.dir, axes), &own, &defaults, context)
}

/// The partitions under `[defaults]`, which are read when the first asset needs them.
fn default_axes(context: &mut ProjectContext) -> Result<PartitionAxes> {
    if let Some(axes) = &context.default_axes {
        return Ok(axes.clone());
    }
    let axes = match context.defaults.get("partitions") {
        Some(value) => partitions::read(value, context, None)?,
        None => PartitionAxes::default(),
    };
    Ok(context.default_axes.insert(axes).clone())
}

/// An asset with these partitions, and infill's own default for every other setting.
pub fn base_spec(name: &str, dir: &Path, axes: PartitionAxes) -> AssetSpec {
    let PartitionAxes { time, keys, keys_from, place } = axes;
    let (name, dir) = (name.to_owned(), dir.to_owned());
    AssetSpec {
        name,
        place,
        dir,
        time,
        keys,
        keys_from,
        batch: 1,
        grace: DEFAULT_GRACE,
        retry_delay: DEFAULT_RETRY_DELAY,
        ..AssetSpec::default()
    }
}

/// Returns `spec` with every setting but `partitions` applied. The asset's `own` table wins over
/// `defaults`, which wins over what `spec` already has, such as what dbt says of a model.
pub fn apply_settings<'a>(
    mut spec: AssetSpec,
    own: &Table<'a>,
    defaults: &Table<'a>,
    context: &mut ProjectContext<'a>,
) -> Result<AssetSpec> {
    let table = own.with_defaults(defaults);
    spec.params = read_variables("params", [defaults, own], |_, value| params::read(value))?;
    spec.env = read_variables("env", [defaults, own], |name, value| {
        if value.file.secret_names.get().is_some_and(|names| names.contains(name)) {
            value.file.secrets.declare(&value.private_text()?);
        }
        read_template(value, spec.template_scope(), &[])
    })?;
    spec.builder = builder::read(&spec, own, defaults, context)?.or(spec.builder);
    spec.code_settings = code_settings::read(&spec, [defaults, own])?;
    spec.scan =
        table.read("scan", |value| scan::read(value, &table, &spec, &mut context.warnings))?;
    spec.dataset = own.read("dataset", |value| dataset::read(value, &spec))?;
    spec.writes =
        own.read("writes", |value| super::writes::read(value, &table, &spec))?.or(spec.writes);
    spec.final_after = read_final_after(&spec, own, &table)?;
    for setting in own.list("was", Ok)? {
        let name = setting.text()?.trim().to_owned();
        check_name(&name, setting)?;
        spec.was.push(name.clone());
        context.earlier_names.push(EarlierName { name, claimed_by: spec.name.clone(), setting });
    }
    spec.tags.extend(table.list("tags", |value| value.text())?);
    let version = table.read("version", |value| value.text())?;
    let code_files = table.list("code_files", |value| {
        Ok(CodeFile { dir: value.file.dir.clone(), pattern: value.text()?, place: value.place() })
    })?;
    let timeout = table.read("timeout", |value| match value.duration()? {
        Duration::ZERO => Err(value.error("must be above zero; leave it out for no limit")),
        timeout => Ok(timeout),
    })?;
    let zone = spec.time.as_ref().map_or(&context.timezone, |time| time.zone());
    let entries = table.list("depends_on", Ok)?.into_iter();
    let depends_on = entries.map(|entry| dependency::read(entry, zone, &mut context.calendars));
    let depends_on = depends_on.collect::<Result<_>>()?;
    Ok(AssetSpec {
        description: table.read("description", |value| value.text())?.or(spec.description.take()),
        depends_on,
        check: table.read("check", |value| {
            read_templated_command(value, spec.template_scope(), &mut context.warnings)
        })?,
        // A stated version replaces the computed one, so the code files are then not read.
        code_files: version.is_none().then_some(code_files),
        version: version.unwrap_or_default(),
        batch: table.read("batch", |value| value.count(1))?.unwrap_or(spec.batch),
        pool: table.read("pool", |value| read_pool(value, &context.pools))?.or(spec.pool.take()),
        concurrency: table.read("concurrency", |value| value.count(1))?.or(spec.concurrency),
        first_run_alone: table
            .read("first_run_alone", |value| value.flag())?
            .unwrap_or(spec.first_run_alone),
        timeout,
        grace: table.read("grace", |value| value.duration())?.unwrap_or(spec.grace),
        retries: table.read("retries", |value| value.count(0))?.unwrap_or(0),
        retry_delay: table
            .read("retry_delay", |value| value.duration())?
            .unwrap_or(spec.retry_delay),
        cost_per_hour: table.read("cost_per_hour", |value| value.amount())?,
        ..spec
    })
}

/// An asset without time has no window to count from. It passes over a default, which is meant for
/// the assets that have one.
fn read_final_after(spec: &AssetSpec, own: &Table, table: &Table) -> Result<Option<Duration>> {
    if let Some(setting) = own.get("final_after").filter(|_| spec.time.is_none()) {
        return Err(setting.error(
            "counts from the end of a window, and this asset has none; give its `partitions` a \
             period, or remove this",
        ));
    }
    Ok(table.read("final_after", |value| value.long_duration())?.filter(|_| spec.time.is_some()))
}

/// Refuses an asset name that would not be safe in a URL, a glob or a command line.
pub fn check_name(name: &str, setting: Setting) -> Result<()> {
    let allowed = |character: char| character.is_alphanumeric() || "_-.".contains(character);
    if name.is_empty()
        || name.len() > 200
        || name.starts_with(['-', '.'])
        || !name.chars().all(allowed)
    {
        return Err(setting.error(
            "cannot name an asset; use up to 200 letters, digits, `_`, `-` and `.`, and start with \
             a letter, a digit or `_`",
        ));
    }
    Ok(())
}

/// Reads the table `env` or `params`. Unlike other keys, these are merged entry by entry, with
/// later `layers` winning.
fn read_variables<T>(
    key: &str,
    layers: [&Table; 2],
    read: impl Fn(&str, Setting) -> Result<T>,
) -> Result<BTreeMap<String, T>> {
    let mut variables: BTreeMap<String, T> = BTreeMap::new();
    for layer in layers {
        for (name, setting) in layer.read(key, |value| value.entries())?.unwrap_or_default() {
            if name.is_empty()
                || !name
                    .chars()
                    .all(|character| character.is_ascii_alphanumeric() || character == '_')
            {
                return Err(setting.error("cannot name a variable; use letters, digits and `_`"));
            }
            // A parameter reaches a run as an upper-case variable, so case cannot tell two apart.
            let same_but_for_case =
                variables.keys().find(|other| *other != name && other.eq_ignore_ascii_case(name));
            if let Some(same_but_for_case) = same_but_for_case.filter(|_| key == "params") {
                return Err(setting.error(format!(
                    "and `{same_but_for_case}` would be one variable; rename either"
                )));
            }
            variables.insert(name.to_owned(), read(name, setting)?);
        }
    }
    Ok(variables)
}

fn read_pool(setting: Setting, pools: &BTreeMap<String, u32>) -> Result<String> {
    let name = setting.text()?;
    if pools.contains_key(&name) {
        return Ok(name);
    }
    let hint = infill_core::text::suggest(&name, pools.keys().map(String::as_str));
    Err(setting.error(format!("names `{name}`, which is not declared under [pools]; {hint}")))
}
