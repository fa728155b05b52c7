//! The part of dbt's `manifest.json` that infill reads. The field names are dbt's.

use std::cell::OnceCell;
use std::collections::BTreeMap;

use infill_core::catalog::dbt::ModelKind;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// What `dbt parse` found in a project.
#[derive(Serialize, Deserialize)]
pub struct Manifest {
    pub metadata: Metadata,
    /// By unique id. After [`Self::trimmed`], it holds the sources and functions too.
    pub nodes: BTreeMap<String, DbtNode>,
    #[serde(default)]
    pub sources: BTreeMap<String, DbtNode>,
    #[serde(default)]
    pub functions: BTreeMap<String, DbtNode>,
    /// What each data test reads, by its unique id. [`Self::trimmed`] fills it in.
    #[serde(default)]
    pub test_inputs: BTreeMap<String, Vec<String>>,
    #[serde(default)]
    pub macros: BTreeMap<String, Macro>,
    /// The ids of macros by name, without the `adapter__` that a name may start with.
    #[serde(skip)]
    macro_ids_by_name: OnceCell<BTreeMap<String, Vec<String>>>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Metadata {
    pub adapter_type: Option<String>,
    pub project_name: Option<String>,
    /// Names the call of dbt that wrote it.
    pub invocation_id: Option<String>,
}

/// A model, seed, snapshot, source or function.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct DbtNode {
    pub unique_id: String,
    pub resource_type: String,
    pub name: String,
    pub package_name: String,
    /// For a source's table, the name of the source that it belongs to.
    pub source_name: Option<String>,
    pub version: Value,
    pub latest_version: Value,
    /// It is empty for a model of another project.
    pub original_file_path: String,
    pub database: Option<String>,
    pub schema: Option<String>,
    /// What stands for it in SQL.
    pub relation_name: Option<String>,
    /// For a source, the column that says when a row was loaded.
    pub loaded_at_field: Option<String>,
    /// For a function, its signature.
    pub arguments: Value,
    pub returns: Value,
    pub description: Option<String>,
    pub tags: Vec<String>,
    pub raw_code: Option<String>,
    pub checksum: Value,
    pub config: NodeConfig,
    /// The settings as they were written, before dbt expanded their templates.
    pub unrendered_config: Map<String, Value>,
    pub depends_on: DependsOn,
}

/// A node's settings once dbt has resolved them. They are plain JSON values because the manifest's
/// schema leaves most of them untyped.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct NodeConfig {
    pub materialized: Value,
    pub incremental_strategy: Value,
    pub batch_size: Value,
    pub begin: Value,
    pub event_time: Value,
    pub unique_key: Value,
    pub on_schema_change: Value,
    pub meta: Value,
    pub full_refresh: Value,
    pub partition_by: Value,
    pub liquid_clustered_by: Value,
}

/// The unique ids of what a node or macro refers to.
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
    pub original_file_path: String,
    pub macro_sql: String,
    pub depends_on: DependsOn,
}

impl Manifest {
    /// Moves the sources and functions in with the other nodes, and keeps of tests only what they
    /// read. It drops the macros of dbt and its adapters, so that upgrading those makes nothing stale.
    pub fn trimmed(mut self) -> Self {
        self.nodes.append(&mut self.sources);
        self.nodes.append(&mut self.functions);
        let tests = self.nodes.values().filter(|node| node.resource_type == "test");
        self.test_inputs =
            tests.map(|test| (test.unique_id.clone(), test.depends_on.nodes.clone())).collect();
        self.nodes.retain(|_, node| {
            matches!(&*node.resource_type, "model" | "seed" | "snapshot" | "source" | "function")
        });
        let adapter = format!("dbt_{}", self.adapter());
        let built_in = ["dbt", "dbt_postgres", "dbt_spark", &adapter];
        self.macros.retain(|_, definition| !built_in.contains(&&*definition.package_name));
        self
    }

    /// The macros that a call may lead to, each with its id.
    ///
    /// `called` is either a bare name, which any package may define, or an id such as
    /// `macro.package.name`. An id leads to that macro, and to the versions of it for particular
    /// adapters, such as `postgres__name`.
    pub fn macros_called_by(&self, called: &str) -> Vec<(&str, &Macro)> {
        let by_name = self.macro_ids_by_name.get_or_init(|| self.index_macros());
        let is_bare_name = !called.contains('.');
        let may_be_called = |id: &&String| is_bare_name || macro_name(id).contains("__");
        let namesakes = by_name.get(macro_name(called)).into_iter().flatten().filter(may_be_called);
        let ids = namesakes.map(String::as_str).chain([called]);
        ids.filter_map(|id| self.macros.get_key_value(id))
            .map(|(id, definition)| (id.as_str(), definition))
            .collect()
    }

    fn index_macros(&self) -> BTreeMap<String, Vec<String>> {
        let mut by_name = BTreeMap::<String, Vec<String>>::new();
        for id in self.macros.keys() {
            let name = macro_name(id);
            let without_adapter = name.split_once("__").map_or(name, |(_, rest)| rest);
            by_name.entry(without_adapter.to_owned()).or_default().push(id.clone());
        }
        by_name
    }

    pub fn adapter(&self) -> &str {
        self.metadata.adapter_type.as_deref().unwrap_or_default()
    }

    /// The nodes that `node` reads directly.
    pub fn inputs<'a>(&'a self, node: &'a DbtNode) -> impl Iterator<Item = &'a DbtNode> {
        node.depends_on.nodes.iter().filter_map(|id| self.nodes.get(id))
    }

    /// The nodes that `node` reads, directly or through views and ephemeral models, in order of id.
    /// Those views and ephemeral models are included.
    pub fn inputs_through_views<'a>(&'a self, node: &'a DbtNode) -> Vec<&'a DbtNode> {
        let (mut found, mut next) = (BTreeMap::new(), Vec::from_iter(self.inputs(node)));
        while let Some(input) = next.pop() {
            if found.insert(&input.unique_id, input).is_none() && input.holds_no_data() {
                next.extend(self.inputs(input));
            }
        }
        found.into_values().collect()
    }
}

pub fn macro_name(id: &str) -> &str {
    id.rsplit('.').next().unwrap_or(id)
}

impl DbtNode {
    /// A snapshot counts as a source, because infill never builds one. So does a model of another
    /// project, which has no file here.
    pub fn kind(&self) -> ModelKind {
        match (&*self.resource_type, self.config.materialized.as_str()) {
            _ if self.original_file_path.is_empty() => ModelKind::Source,
            ("function", _) => ModelKind::Function,
            ("seed", _) => ModelKind::Seed,
            ("model", Some("incremental")) if self.config.incremental_strategy == "microbatch" => {
                ModelKind::Microbatch
            }
            ("model", Some("incremental")) => ModelKind::Incremental,
            ("model", Some("view")) => ModelKind::View,
            ("model", Some("ephemeral")) => ModelKind::Ephemeral,
            ("model", _) => ModelKind::Table,
            _ => ModelKind::Source,
        }
    }

    /// Whether it is only a query over its inputs, as a view, an ephemeral model or a function is.
    pub fn holds_no_data(&self) -> bool {
        matches!(self.kind(), ModelKind::View | ModelKind::Ephemeral | ModelKind::Function)
    }

    /// Whether the warehouse keeps its query, which an ordinary run then only evaluates again.
    pub fn is_only_refreshed(&self) -> bool {
        let materialized = self.config.materialized.as_str().unwrap_or_default();
        ["materialized_view", "dynamic_table", "streaming_table"].contains(&materialized)
    }

    /// The model's name with its version, as in `orders.v2`, if it has versions.
    pub fn versioned_name(&self) -> Option<String> {
        let version = self.version.to_string();
        (!self.version.is_null()).then(|| format!("{}.v{}", self.name, version.trim_matches('"')))
    }

    /// The name of its asset: `model`, `source.table`, or `model.v1` for a version that is not the
    /// latest.
    pub fn asset_name(&self) -> String {
        let name = match &self.source_name {
            Some(source) => format!("{source}.{}", self.name),
            None if self.version == self.latest_version => self.name.clone(),
            None => self.versioned_name().unwrap_or_default(),
        };
        name.replace(
            |character: char| !character.is_alphanumeric() && !"_-.".contains(character),
            "_",
        )
    }

    /// The argument of `--select` that picks this node alone. It names the file, because a model's
    /// name would also select a folder of that name. Spaces and commas separate selectors, so a
    /// wildcard stands in for them.
    pub fn selector(&self) -> String {
        let file = self.original_file_path.rsplit(['/', '\\']).next().unwrap_or_default();
        format!("package:{},file:{}", self.package_name, file.replace([' ', ','], "?"))
    }
}
