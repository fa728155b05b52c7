//! What the rules and the dbt connector need to know of a dbt project and its models.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use serde_json::{Map, Value};

use super::{AssetSpec, Builder, Code, Command};

/// A dbt project, and how to call dbt for it.
#[derive(Clone, Debug)]
pub struct DbtProject {
    pub dir: PathBuf,
    pub command: Command,
    /// The folder that `command`'s path is relative to.
    pub base: PathBuf,
    /// The arguments that every call of dbt gets after its subcommand.
    pub options: Vec<String>,
    pub vars: Map<String, Value>,
    /// The folder in which its parsed manifest is kept.
    pub cache: PathBuf,
    /// The contents of `dbt_project.yml`.
    pub settings: Value,
    /// The `vars` in each installed package's own `dbt_project.yml`, by the package's name.
    pub package_vars: Map<String, Value>,
    /// The `profiles.yml` that dbt reads.
    pub profiles_file: PathBuf,
    /// The name of the profile's target, if that can be told without dbt.
    pub target_name: Option<String>,
    /// A hash of everything that the manifest depends on. When it changes, dbt has to parse again.
    pub manifest_stamp: String,
    /// The target in which staged runs build.
    pub stage_target: Option<String>,
    /// The configuration declares the project's hooks safe to run in a stage.
    pub stages_hooks: bool,
}

/// How dbt materializes a node, as far as a backfill needs to know.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ModelKind {
    /// An incremental model that dbt can build for a given window of time.
    Microbatch,
    /// Any other incremental model, which on its own only adds what is new.
    Incremental,
    /// Built whole by each run.
    Table,
    Seed,
    View,
    Ephemeral,
    /// A function in the warehouse, which is made along with each model that calls it.
    Function,
    /// A source, a model of another project, or a snapshot, which a backfill must never take.
    Source,
}

/// The node of a dbt project that an asset stands for.
#[derive(Clone, Debug)]
pub struct DbtModel {
    pub project: Arc<DbtProject>,
    pub unique_id: String,
    /// The name of the folder that its file is in, such as `staging`.
    pub folder: String,
    /// Where dbt writes its SQL, under `compiled/` and under `run/`.
    pub compiled_path: PathBuf,
    pub kind: ModelKind,
    /// For `--select`: the model, and the views and functions that are made along with it.
    pub selectors: Vec<String>,
    /// The names of the views and ephemeral models that it reads through, and that are no assets.
    pub folded_names: Vec<String>,
    /// The selector of each view that it reads through, whether or not that is an asset, by the view's unique id.
    pub views_read: BTreeMap<String, String>,
    /// The unique ids of the nodes that dbt knows it to read, directly or through views.
    pub input_ids: BTreeSet<String>,
    /// Whether it calls a function, which only `dbt build` makes.
    pub calls_functions: bool,
    /// The unique ids of the tests that must pass after it is built.
    pub tests: Vec<String>,
    /// The unique ids of the views and functions that a call for it replaces or drops, on a database
    /// where two calls that do so at once would collide.
    pub locks: BTreeSet<String>,
    /// The views that the database drops when a call for it replaces one beneath them.
    pub dropped_views: Vec<DroppedView>,
    /// Whether it may be built in one call of dbt with other models.
    pub shares_calls: bool,
    /// For `--vars`: names and their templates.
    pub vars: BTreeMap<String, String>,
    /// False if the model's own configuration turns a full refresh off.
    pub allows_full_refresh: bool,
    /// It is a materialized view or the like, whose query only a full refresh replaces.
    pub is_only_refreshed: bool,
    /// It is incremental, and dbt leaves out a column of its query that its table lacks.
    pub ignores_new_columns: bool,
    /// A batch of it adds and updates rows, and deletes none.
    pub keeps_deleted_rows: bool,
    /// It is incremental, and is declared to find the rows that have changed in old partitions of its inputs.
    pub takes_late_rows: bool,
    /// A warning for each input with time that it reads outside its own window.
    pub unbounded_reads: Vec<String>,
    /// The setting that makes every call replace the whole table, in words, with its fix.
    pub overwriting_setting: Option<String>,
    /// The texts that decide its rows, with their comments and layout.
    pub written_code: Vec<String>,
    /// What those texts mean.
    pub code: Code,
    /// The project's files have changed since its manifest was read.
    pub is_outdated: bool,
}

/// A view that a call of dbt drops as a side effect, and so has to make again.
#[derive(Clone, Debug)]
pub struct DroppedView {
    pub unique_id: String,
    pub selector: String,
    /// The name of its asset, if it has one.
    pub asset: Option<String>,
    /// The view is taken to exist if one of these assets has been built: its own, or its readers.
    pub made_by: Vec<String>,
}

/// A table or view that a scan looks at through dbt.
#[derive(Clone, Debug)]
pub struct DbtTable {
    pub project: Arc<DbtProject>,
    pub unique_id: String,
    /// What stands for it in SQL, if it is a source. Only a source's rows are fingerprinted.
    pub source_relation: Option<String>,
    /// The column that says when a row was loaded, which makes reading the others needless.
    pub loaded_at_field: Option<String>,
    /// Its `event_time`, if it has partitions.
    pub time_column: Option<String>,
    /// The unit of `date_trunc` in which its rows are counted, such as "day".
    pub time_unit: String,
}

impl AssetSpec {
    pub fn dbt_model(&self) -> Option<&DbtModel> {
        match &self.builder {
            Some(Builder::Dbt(model)) => Some(model),
            _ => None,
        }
    }

    /// The reason to refuse a partitioned dbt model whose run would drop its other partitions.
    pub fn overwrite_refusal(&self) -> Option<String> {
        let setting =
            self.dbt_model()?.overwriting_setting.as_ref().filter(|_| self.is_partitioned())?;
        Some(format!(
            "a run of {} could replace its whole table and drop its other partitions, because {setting}",
            self.name
        ))
    }

    /// Returns the asset's dbt model if only a full refresh can rebuild it: an unpartitioned
    /// incremental model, whose old rows a plain run would leave as they are.
    pub fn needs_full_refresh(&self) -> Option<&DbtModel> {
        self.dbt_model()
            .filter(|model| model.kind == ModelKind::Incremental && !self.is_partitioned())
    }
}
