//! All the text that decides what a model builds.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use infill_core::catalog::canonical;
use infill_core::catalog::dbt::{DbtProject, Kind};
use infill_core::text::Fingerprint;
use regex::Regex;

use super::manifest::{DependsOn, Macro};
use super::{Manifest, Node};

/// Settings that change no row.
const COSMETIC: [&str; 12] = [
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

static VAR: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?-u)\bvar\(\s*['"](\w+)['"]"#).expect("the pattern is a constant")
});
static DISPATCH: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?-u)\bdispatch\(\s*(?:macro_name\s*=\s*)?['"](\w+)['"]"#)
        .expect("the pattern is a constant")
});

pub struct Code {
    pub parts: Vec<String>,
    /// The names that it passes to `var()`.
    pub vars: BTreeSet<String>,
}

impl Code {
    /// A view or an ephemeral model counts as part of its reader, whose rows it shapes.
    pub fn of(node: &Node, manifest: &Manifest, project: &DbtProject) -> Self {
        let nodes: Vec<&Node> = std::iter::once(node)
            .chain(manifest.reach(node).into_iter().filter(|it| it.passes_through()))
            .collect();
        let mut parts = Vec::new();
        for node in &nodes {
            let mut settings = node.unrendered_config.clone();
            settings.retain(|name, _| !COSMETIC.contains(&name.as_str()));
            parts.extend([own_text(node, project), canonical(settings.into())]);
        }
        let macros = macros_of(&nodes, manifest);
        parts.extend(macros.into_values().map(|it| it.macro_sql.replace("\r\n", "\n")));
        let vars: BTreeSet<String> = parts
            .iter()
            .flat_map(|text| VAR.captures_iter(text))
            .map(|it| it[1].to_owned())
            .collect();
        parts.extend(
            vars.iter().map(|name| canonical(super::var(project, &node.package_name, name))),
        );
        Self { parts, vars }
    }
}

/// dbt's checksum of a model differs between its releases, and that of a large seed is only its path.
fn own_text(node: &Node, project: &DbtProject) -> String {
    if node.kind() != Kind::Seed {
        return node.raw_code.as_deref().unwrap_or_default().replace("\r\n", "\n");
    }
    let path = project.dir.join(&node.original_file_path);
    match (node.checksum["name"] == "path").then(|| std::fs::read(path)) {
        Some(Ok(rows)) => Fingerprint::default().add(rows).hex(16),
        _ => node.checksum["checksum"].as_str().unwrap_or_default().to_owned(),
    }
}

/// The manifest lists the macros that are called by name. dbt finds others only as it runs: the
/// versions of a dispatched macro, a materialization, and an incremental strategy.
fn macros_of<'a>(nodes: &[&Node], manifest: &'a Manifest) -> BTreeMap<&'a str, &'a Macro> {
    let calls = |text: &str, depends_on: &DependsOn| -> Vec<String> {
        let dispatched = DISPATCH.captures_iter(text).map(|it| it[1].to_owned());
        depends_on.macros.iter().cloned().chain(dispatched).collect()
    };
    let adapter = manifest.metadata.adapter_type.as_deref().unwrap_or_default();
    let mut next = Vec::new();
    for Node { raw_code, depends_on, config, .. } in nodes {
        next.extend(calls(raw_code.as_deref().unwrap_or_default(), depends_on));
        let (kind, strategy) = (config.materialized.as_str(), config.incremental_strategy.as_str());
        let kind = kind.unwrap_or_default();
        next.extend([adapter, "default"].map(|it| format!("materialization_{kind}_{it}")));
        next.extend(strategy.map(|it| format!("get_incremental_{}_sql", it.replace('+', "_"))));
    }
    let (mut found, mut seen) = (BTreeMap::new(), BTreeSet::new());
    while let Some(called) = next.pop() {
        if seen.insert(called.clone()) {
            for (id, it) in manifest.macros_answering(&called) {
                found.insert(id, it);
                next.extend(calls(&it.macro_sql, &it.depends_on));
            }
        }
    }
    found
}
