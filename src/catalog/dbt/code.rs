//! All the text that decides what a model builds.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use super::{DbtProject, Kind, Manifest, Node};
use crate::catalog::builder::canonical;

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
            // dbt's checksum of a model differs between its releases.
            let text = if node.kind() == Kind::Seed {
                node.checksum["checksum"].as_str()
            } else {
                node.raw_code.as_deref()
            };
            parts.extend([
                text.unwrap_or_default().replace("\r\n", "\n"),
                canonical(settings.into()),
            ]);
        }
        let (mut macros, mut next) =
            (BTreeSet::new(), Vec::from_iter(nodes.iter().flat_map(|it| &it.depends_on.macros)));
        while let Some(id) = next.pop() {
            if let Some(used) = manifest.macros.get(id).filter(|_| macros.insert(id)) {
                next.extend(&used.depends_on.macros);
            }
        }
        parts.extend(
            macros.into_iter().map(|id| manifest.macros[id].macro_sql.replace("\r\n", "\n")),
        );
        let vars: BTreeSet<String> = parts
            .iter()
            .flat_map(|text| VAR.captures_iter(text))
            .map(|it| it[1].to_owned())
            .collect();
        parts.extend(vars.iter().map(|name| canonical(project.var(&node.package_name, name))));
        Self { parts, vars }
    }
}
