//! What decides a dbt model's rows beside its own text: the values of its variables and `meta`, the
//! tables that its sources stand for, and the table that it is built into.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use infill_core::catalog::dbt::{DbtProject, ModelKind};
use infill_core::catalog::{CodePart, canonical_json};
use regex::Regex;
use serde_json::{Value, json};

use super::project::resolved_var;
use super::{DbtNode, Manifest};

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is a constant")
}

/// Captures the name in `var('name')` or `var(name='name')`, also where that stands inside a string,
/// as in a hook.
static VAR_CALL: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"\bvar\s*\(\s*(?:\w*name\s*=\s*)?\\*['"]([^'"\\]+)\\*['"]"#));
/// Matches a call of `var()` whose name is worked out as it runs.
static COMPUTED_VAR_CALL: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"\bvar\s*\(\s*(?:[\w.]+\s*[,)~+\[]|['"][^'"]*['"]\s*[~+])"#));
/// Matches a read of `meta`, and captures the key if it is written out.
static META_READ: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"\bmeta_(?:get|require)\s*\(\s*(?:['"]([^'"]+)['"])?|\.\s*meta\b|[(\[]\s*['"]meta['"]"#,
    )
});

pub(super) fn var_names_in(jinja: &str) -> impl Iterator<Item = String> {
    VAR_CALL.captures_iter(jinja).map(|call| call[1].to_owned())
}

/// What a model's Jinja reads of its surroundings.
#[derive(Default)]
pub(super) struct Reads {
    var_names: BTreeSet<String>,
    reads_any_var: bool,
    /// `None` stands for all of `meta`.
    meta_keys: BTreeSet<Option<String>>,
}

impl Reads {
    pub fn note(&mut self, jinja: &str) {
        if jinja.contains("var") {
            self.var_names.extend(var_names_in(jinja));
            self.reads_any_var |= COMPUTED_VAR_CALL.is_match(jinja);
        }
        if jinja.contains("meta") {
            let keys = META_READ.captures_iter(jinja).map(|read| read.get(1));
            self.meta_keys.extend(keys.map(|key| key.map(|key| key.as_str().to_owned())));
        }
    }

    /// The parts of the code of `nodes`, which are a model and then the views that it reads through.
    pub fn into_parts(
        self,
        nodes: &[&DbtNode],
        manifest: &Manifest,
        project: &DbtProject,
    ) -> Vec<CodePart> {
        let model = nodes[0];
        let mut parts = self.var_parts(nodes, project);
        for key in &self.meta_keys {
            let values = nodes.iter().map(|node| match key {
                Some(key) => node.config.meta[key].clone(),
                None => node.config.meta.clone(),
            });
            let part = CodePart::verbatim("meta", &canonical_json(values.collect()));
            parts.push(part.in_section(key.as_deref().unwrap_or_default()));
        }
        let inputs = manifest.inputs_through_views(model);
        let sources = inputs.iter().filter(|input| input.kind() == ModelKind::Source);
        // A snapshot is in the project's own schema, and moves with the model.
        let sources = sources.filter(|source| source.resource_type != "snapshot");
        let relations: BTreeSet<&str> =
            sources.filter_map(|source| source.relation_name.as_deref()).collect();
        if !relations.is_empty() {
            parts.push(CodePart::verbatim("sources", &Vec::from_iter(relations).join("\n")));
        }
        for function in nodes.iter().filter(|node| node.kind() == ModelKind::Function) {
            let signature = canonical_json(json!([function.arguments, function.returns]));
            parts.push(CodePart::verbatim("signature", &signature).in_section(&function.name));
        }
        // The table's own name is left out, so that a rename can be told from an edit.
        let place = [
            ("target", project.target_name.clone()),
            ("database", model.database.clone()),
            ("schema", model.schema.clone()),
            ("version", Some(model.version.to_string()).filter(|_| !model.version.is_null())),
        ];
        let lines =
            place.into_iter().filter_map(|(key, value)| Some(format!("{key}: {}\n", value?)));
        parts.push(CodePart::verbatim("target", &lines.collect::<String>()));
        parts
    }

    fn var_parts(&self, nodes: &[&DbtNode], project: &DbtProject) -> Vec<CodePart> {
        let packages: BTreeSet<&str> = nodes.iter().map(|node| &*node.package_name).collect();
        let mut values = BTreeMap::new();
        if self.reads_any_var {
            let own = packages.iter().map(|package| project.package_vars.get(*package));
            let all = json!([project.vars, project.settings["vars"], Vec::from_iter(own)]);
            values.insert("*".to_owned(), canonical_json(all));
        }
        let mut to_look_up = Vec::from_iter(self.var_names.iter().cloned());
        while let Some(name) = to_look_up.pop() {
            if values.contains_key(&name) {
                continue;
            }
            let mut found: Vec<Value> =
                packages.iter().map(|package| resolved_var(project, package, &name)).collect();
            found.dedup();
            let text = found.into_iter().map(canonical_json).collect::<Vec<_>>().join("\n");
            // dbt renders a variable's value, which may read another.
            to_look_up.extend(var_names_in(&text));
            values.insert(name, text);
        }
        values
            .iter()
            .map(|(name, text)| CodePart::verbatim("vars", text).in_section(name))
            .collect()
    }
}
