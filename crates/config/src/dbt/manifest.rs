//! The part of `manifest.json` that infill reads.

use std::cell::OnceCell;
use std::collections::BTreeMap;

use infill_core::catalog::dbt::Kind;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

#[derive(Serialize, Deserialize)]
pub struct Manifest {
    pub metadata: Metadata,
    pub nodes: BTreeMap<String, Node>,
    #[serde(default)]
    pub sources: BTreeMap<String, Node>,
    #[serde(default)]
    pub macros: BTreeMap<String, Macro>,
    /// The ids of macros by their names, without the adapter that a name may start with.
    #[serde(skip)]
    macro_ids: OnceCell<BTreeMap<String, Vec<String>>>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Metadata {
    pub adapter_type: Option<String>,
    pub project_name: Option<String>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Node {
    pub unique_id: String,
    pub resource_type: String,
    pub name: String,
    pub package_name: String,
    pub source_name: Option<String>,
    pub version: Value,
    pub latest_version: Value,
    pub original_file_path: String,
    pub description: Option<String>,
    pub tags: Vec<String>,
    pub raw_code: Option<String>,
    pub checksum: Value,
    pub config: Settings,
    pub unrendered_config: Map<String, Value>,
    pub depends_on: DependsOn,
}

/// The manifest's schema leaves most of these untyped.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Settings {
    pub materialized: Value,
    pub incremental_strategy: Value,
    pub batch_size: Value,
    pub begin: Value,
    pub full_refresh: Value,
    pub partition_by: Value,
    pub liquid_clustered_by: Value,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct DependsOn {
    pub nodes: Vec<String>,
    pub macros: Vec<String>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Macro {
    pub package_name: String,
    pub macro_sql: String,
    pub depends_on: DependsOn,
}

impl Manifest {
    /// Drops tests, and the macros of dbt and its adapters, so that upgrading those makes nothing stale.
    pub fn trimmed(mut self) -> Self {
        self.nodes.append(&mut self.sources);
        self.nodes.retain(|_, node| {
            matches!(&*node.resource_type, "model" | "seed" | "snapshot" | "source")
        });
        let adapter = format!("dbt_{}", self.metadata.adapter_type.as_deref().unwrap_or_default());
        let built_in = ["dbt", "dbt_postgres", "dbt_spark", &adapter];
        self.macros.retain(|_, it| !built_in.contains(&&*it.package_name));
        self
    }

    /// Those that a call may lead to. `called` is an id, or a name that any package may have.
    pub fn macros_answering(&self, called: &str) -> Vec<(&str, &Macro)> {
        let by_name = self.macro_ids.get_or_init(|| {
            let mut by_name = BTreeMap::<String, Vec<String>>::new();
            for id in self.macros.keys() {
                let name = macro_name(id);
                by_name
                    .entry(name.split_once("__").map_or(name, |it| it.1).to_owned())
                    .or_default()
                    .push(id.clone());
            }
            by_name
        });
        let is_meant = move |id: &&String| !called.contains('.') || macro_name(id).contains("__");
        let namesakes = by_name.get(macro_name(called)).into_iter().flatten().filter(is_meant);
        let ids = namesakes.map(String::as_str).chain([called]);
        ids.filter_map(|id| self.macros.get_key_value(id))
            .map(|(id, it)| (id.as_str(), it))
            .collect()
    }

    pub fn inputs<'a>(&'a self, node: &'a Node) -> impl Iterator<Item = &'a Node> {
        node.depends_on.nodes.iter().filter_map(|id| self.nodes.get(id))
    }

    /// All that `node` reads, directly or through views and ephemeral models, with those too.
    pub fn reach<'a>(&'a self, node: &'a Node) -> Vec<&'a Node> {
        let (mut found, mut next) = (BTreeMap::new(), Vec::from_iter(self.inputs(node)));
        while let Some(input) = next.pop() {
            if found.insert(&input.unique_id, input).is_none() && input.passes_through() {
                next.extend(self.inputs(input));
            }
        }
        found.into_values().collect()
    }
}

fn macro_name(id: &str) -> &str {
    id.rsplit('.').next().unwrap_or(id)
}

impl Node {
    pub fn kind(&self) -> Kind {
        match (&*self.resource_type, self.config.materialized.as_str()) {
            ("seed", _) => Kind::Seed,
            ("model", Some("incremental")) if self.config.incremental_strategy == "microbatch" => {
                Kind::Microbatch
            }
            ("model", Some("incremental")) => Kind::Incremental,
            ("model", Some("view")) => Kind::View,
            ("model", Some("ephemeral")) => Kind::Ephemeral,
            ("model", _) => Kind::Table,
            _ => Kind::Source,
        }
    }

    /// It holds no data of its own.
    pub fn passes_through(&self) -> bool {
        matches!(self.kind(), Kind::View | Kind::Ephemeral)
    }

    /// `model`, `source.table`, or `model.v1` for a version that is not the latest.
    pub fn asset_name(&self) -> String {
        let name = match &self.source_name {
            Some(source) => format!("{source}.{}", self.name),
            None if self.version == self.latest_version => self.name.clone(),
            None => format!("{}.v{}", self.name, self.version.to_string().trim_matches('"')),
        };
        name.replace(|c: char| !c.is_alphanumeric() && !"_-.".contains(c), "_")
    }

    /// A model's name would also select a folder of that name.
    pub fn selector(&self) -> String {
        let file = self.original_file_path.rsplit(['/', '\\']).next().unwrap_or_default();
        format!("package:{},file:{}", self.package_name, file.replace([' ', ','], "?"))
    }
}
