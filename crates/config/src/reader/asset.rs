//! One `[assets.NAME]` table.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use infill_core::catalog::{AssetSpec, CodeFile, Dependency, Offsets};
use infill_core::partition::Calendars;
use infill_core::time::UnixSeconds;
use infill_wire::Result;
use jiff::tz::TimeZone;

use super::command::{read_template, read_templated};
use super::document::{Node, Table};
use super::partitions::Axes;
use super::{builder, params, partitions, reference, scan};
use crate::Watch;

const DEFAULT_GRACE: Duration = Duration::from_secs(10);
const DEFAULT_RETRY_DELAY: Duration = Duration::from_secs(1);

/// What the rest of the configuration says.
pub struct Surroundings<'a> {
    pub defaults: Table<'a>,
    /// The top-level table, which says how to reach Airflow.
    pub airflow: Table<'a>,
    pub timezone: TimeZone,
    pub pools: BTreeMap<String, u32>,
    pub now: UnixSeconds,
    pub calendars: Calendars,
    pub warnings: Vec<String>,
    pub watch: &'a mut Watch,
    /// Read once, since thousands of assets may share a long list of keys.
    pub default_axes: Option<Axes>,
}

pub fn read<'a>(name: &str, node: Node<'a>, around: &mut Surroundings<'a>) -> Result<AssetSpec> {
    check_name(name, node)?;
    let own = node.table(reference::ASSET)?;
    let axes = match (own.get("partitions"), &around.default_axes) {
        (Some(node), _) => partitions::read(node, around, None)?,
        (None, Some(axes)) => axes.clone(),
        (None, None) => {
            let axes = around
                .defaults
                .clone()
                .read("partitions", |it| partitions::read(it, around, None))?;
            around.default_axes.insert(axes.unwrap_or_default()).clone()
        }
    };
    let defaults = around.defaults.clone();
    lay_over(plain(name, &node.source.dir, axes), &own, &defaults, around)
}

/// An asset of which nothing else has been said.
pub fn plain(name: &str, dir: &Path, axes: Axes) -> AssetSpec {
    let Axes { time, keys, keys_from } = axes;
    let (name, dir) = (name.to_owned(), dir.to_owned());
    AssetSpec {
        name,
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

/// `spec` with all that the two tables say, but for its partitions.
pub fn lay_over<'a>(
    mut spec: AssetSpec,
    own: &Table<'a>,
    defaults: &Table<'a>,
    around: &mut Surroundings<'a>,
) -> Result<AssetSpec> {
    let table = own.over(defaults);
    spec.params = read_variables("params", [defaults, own], |_, it| params::read(it))?;
    spec.env = read_variables("env", [defaults, own], |name, it| {
        if it.source.secret_names.get().is_some_and(|names| names.contains(name)) {
            it.source.secrets.declare(&it.private_text()?);
        }
        read_template(it, &spec.params, &[])
    })?;
    spec.builder = builder::read(&spec, own, defaults, around)?.or(spec.builder);
    spec.scan = table.read("scan", |it| scan::read(it, &table, &spec))?;
    spec.tags.extend(table.list("tags", |it| it.text())?);
    let version = table.read("version", |it| it.text())?;
    let code_files = table.list("code_files", |it| {
        Ok(CodeFile { dir: it.source.dir.clone(), pattern: it.text()?, place: it.place() })
    })?;
    let timeout = table.read("timeout", |it| match it.duration()? {
        Duration::ZERO => Err(it.error("must be above zero; leave it out for no limit")),
        timeout => Ok(timeout),
    })?;
    Ok(AssetSpec {
        description: table.read("description", |it| it.text())?.or(spec.description.take()),
        depends_on: table.list("depends_on", read_dependency)?,
        check: table.read("check", |it| read_templated(it, &spec.params, &mut around.warnings))?,
        code_files: version.is_none().then_some(code_files),
        version: version.unwrap_or_default(),
        batch: table.read("batch", |it| it.count(1))?.unwrap_or(spec.batch),
        pool: table.read("pool", |it| read_pool(it, &around.pools))?.or(spec.pool.take()),
        concurrency: table.read("concurrency", |it| it.count(1))?.or(spec.concurrency),
        first_run_alone: table
            .read("first_run_alone", |it| it.flag())?
            .unwrap_or(spec.first_run_alone),
        timeout,
        grace: table.read("grace", |it| it.duration())?.unwrap_or(spec.grace),
        retries: table.read("retries", |it| it.count(0))?.unwrap_or(0),
        retry_delay: table.read("retry_delay", |it| it.duration())?.unwrap_or(spec.retry_delay),
        cost_per_hour: table.read("cost_per_hour", |it| it.amount())?,
        ..spec
    })
}

/// A name has to be safe in a URL, a glob and a command line.
pub fn check_name(name: &str, node: Node) -> Result<()> {
    let allowed = |c: char| c.is_alphanumeric() || "_-.".contains(c);
    if name.is_empty()
        || name.len() > 200
        || name.starts_with(['-', '.'])
        || !name.chars().all(allowed)
    {
        return Err(node.error(
            "cannot name an asset; use up to 200 letters, digits, `_`, `-` and `.`, and start with \
             a letter, a digit or `_`",
        ));
    }
    Ok(())
}

/// `env` or `params`. The asset's own entries are laid over the defaults.
fn read_variables<T>(
    key: &str,
    layers: [&Table; 2],
    read: impl Fn(&str, Node) -> Result<T>,
) -> Result<BTreeMap<String, T>> {
    let mut variables: BTreeMap<String, T> = BTreeMap::new();
    for layer in layers {
        for (name, node) in layer.read(key, |it| it.entries())?.unwrap_or_default() {
            if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
                return Err(node.error("cannot name a variable; use letters, digits and `_`"));
            }
            let twin = variables.keys().find(|it| *it != name && it.eq_ignore_ascii_case(name));
            if let Some(twin) = twin.filter(|_| key == "params") {
                return Err(
                    node.error(format!("and `{twin}` would be one variable; rename either"))
                );
            }
            variables.insert(name.to_owned(), read(name, node)?);
        }
    }
    Ok(variables)
}

fn read_pool(node: Node, pools: &BTreeMap<String, u32>) -> Result<String> {
    let name = node.text()?;
    if pools.contains_key(&name) {
        return Ok(name);
    }
    let hint = infill_core::text::suggest(&name, pools.keys().map(String::as_str));
    Err(node.error(format!("names `{name}`, which is not declared under [pools]; {hint}")))
}

fn read_dependency(node: Node) -> Result<Dependency> {
    let table = if node.is_table() { node.table(reference::DEPENDENCY)? } else { Table::default() };
    let asset = match table.get("asset") {
        None if node.is_table() => {
            return Err(node.error("has a table without `asset`; name the asset"));
        }
        named => named.unwrap_or(node).text()?,
    };
    let offsets = table.read("offsets", |it| {
        match it.items().iter().map(Node::offset).collect::<Result<Vec<_>>>()?[..] {
            [first, last] if first <= last => Ok(Offsets { first, last }),
            _ => Err(it.expected("[first, last] with the earlier first, such as [-6, 0]")),
        }
    })?;
    let all_keys =
        table.read("keys", |it| match it.text()?.trim().to_ascii_lowercase().as_str() {
            "all" => Ok(true),
            "same" => Ok(false),
            _ => Err(it.expected("\"all\" or \"same\"")),
        })?;
    Ok(Dependency {
        asset: asset.trim().to_owned(),
        offsets: offsets.unwrap_or_default(),
        all_keys: all_keys.unwrap_or(false),
        stales: table.read("stales", |it| it.flag())?.unwrap_or(true),
        place: node.place(),
    })
}
