//! Collects the text that decides what a dbt model builds, as it is written.
//!
//! That is the SQL and settings of the model and of the views that it reads through, then every
//! macro that those may call, then the value of every variable that any of them reads. Release
//! 0.1.0 hashed exactly these texts into a version, so they must not change. `code_meaning` reduces
//! them to what today's version is a hash of.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use infill_core::catalog::canonical_json;
use infill_core::catalog::dbt::{DbtProject, ModelKind};
use infill_core::text::StableHasher;
use regex::Regex;

use super::manifest::{DependsOn, Macro};
use super::project::project_var;
use super::surroundings::var_names_in;
use super::{DbtNode, Manifest};

/// The settings that change no row of a model, so that editing them makes nothing stale.
pub(super) const COSMETIC_SETTINGS: [&str; 12] = [
    "tags",
    "meta",
    "docs",
    "persist_docs",
    "grants",
    "group",
    "access",
    "enabled",
    "begin",
    "lookback",
    "concurrent_batches",
    "full_refresh",
];

/// Captures the name in `var('name')`.
static VAR_CALL: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?-u)\bvar\(\s*['"](\w+)['"]"#).expect("the pattern is a constant")
});
/// Captures the macro's name in `adapter.dispatch('name')`.
static DISPATCH_CALL: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?-u)\bdispatch\(\s*(?:macro_name\s*=\s*)?['"](\w+)['"]"#)
        .expect("the pattern is a constant")
});

/// All the code that one model's rows depend on.
pub struct ModelCode {
    /// The texts to hash, in a fixed order.
    pub parts: Vec<String>,
    /// The names that the code passes to `var()`.
    pub vars: BTreeSet<String>,
}

impl ModelCode {
    /// A view or an ephemeral model counts as part of each model that reads it, because it shapes
    /// that model's rows.
    pub fn of(node: &DbtNode, manifest: &Manifest, project: &DbtProject) -> Self {
        let nodes: Vec<&DbtNode> = std::iter::once(node)
            .chain(
                manifest
                    .inputs_through_views(node)
                    .into_iter()
                    .filter(|input| is_view_or_ephemeral(input)),
            )
            .collect();
        let mut parts = Vec::new();
        for node in &nodes {
            let mut settings = node.unrendered_config.clone();
            settings.retain(|name, _| !COSMETIC_SETTINGS.contains(&name.as_str()));
            parts.extend([own_text(node, project), canonical_json(settings.into())]);
        }
        let macros = reachable_macros(&nodes, manifest);
        parts.extend(
            macros.into_values().map(|definition| definition.macro_sql.replace("\r\n", "\n")),
        );
        let mut vars: BTreeSet<String> = parts
            .iter()
            .flat_map(|text| VAR_CALL.captures_iter(text))
            .map(|captures| captures[1].to_owned())
            .collect();
        parts.extend(
            vars.iter().map(|name| canonical_json(project_var(project, &node.package_name, name))),
        );
        vars.extend(parts.iter().flat_map(|text| var_names_in(text)));
        Self { parts, vars }
    }
}

/// Release 0.1.0 knew no functions, and took another project's model for what its settings say.
fn is_view_or_ephemeral(node: &DbtNode) -> bool {
    node.resource_type == "model"
        && matches!(node.config.materialized.as_str(), Some("view" | "ephemeral"))
}

/// A model's SQL, or a hash of a seed's rows. dbt's checksum is not used for a model, because it
/// differs between dbt's releases, nor for a large seed, where it covers only the path.
pub(super) fn own_text(node: &DbtNode, project: &DbtProject) -> String {
    if node.kind() != ModelKind::Seed {
        return node.raw_code.as_deref().unwrap_or_default().replace("\r\n", "\n");
    }
    let path = project.dir.join(&node.original_file_path);
    match (node.checksum["name"] == "path").then(|| std::fs::read(path)) {
        Some(Ok(rows)) => StableHasher::default().add(rows).finish_hex(16),
        _ => node.checksum["checksum"].as_str().unwrap_or_default().to_owned(),
    }
}

/// Every macro that `nodes` may call, directly or not, by id.
///
/// The manifest lists only the macros that are called by name. dbt finds others as it runs, so they
/// are added here: the versions of a dispatched macro, a materialization, and an incremental
/// strategy.
pub(super) fn reachable_macros<'a>(
    nodes: &[&DbtNode],
    manifest: &'a Manifest,
) -> BTreeMap<&'a str, &'a Macro> {
    let calls = |text: &str, depends_on: &DependsOn| -> Vec<String> {
        let dispatched = DISPATCH_CALL.captures_iter(text).map(|captures| captures[1].to_owned());
        depends_on.macros.iter().cloned().chain(dispatched).collect()
    };
    let adapter = manifest.adapter();
    let mut pending = Vec::new();
    for DbtNode { raw_code, depends_on, config, .. } in nodes {
        pending.extend(calls(raw_code.as_deref().unwrap_or_default(), depends_on));
        let (kind, strategy) = (config.materialized.as_str(), config.incremental_strategy.as_str());
        let kind = kind.unwrap_or_default();
        pending.extend(
            [adapter, "default"].map(|adapter| format!("materialization_{kind}_{adapter}")),
        );
        pending.extend(
            strategy.map(|strategy| format!("get_incremental_{}_sql", strategy.replace('+', "_"))),
        );
    }
    let (mut found, mut seen) = (BTreeMap::new(), BTreeSet::new());
    while let Some(called) = pending.pop() {
        if seen.insert(called.clone()) {
            for (id, definition) in manifest.macros_called_by(&called) {
                found.insert(id, definition);
                pending.extend(calls(&definition.macro_sql, &definition.depends_on));
            }
        }
    }
    found
}
