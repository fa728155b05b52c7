//! What the rules and the dbt connector need to know of a dbt project and its models.

use std::collections::BTreeMap;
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
    /// A hash of everything that the manifest depends on. When it changes, dbt has to parse again.
    pub manifest_stamp: String,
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
    /// A source, or a snapshot, which a backfill must never take.
    Source,
}

/// The node of a dbt project that an asset stands for.
#[derive(Clone, Debug)]
pub struct DbtModel {
    pub project: Arc<DbtProject>,
    pub unique_id: String,
    /// The name of the folder that its file is in, such as `staging`.
    pub folder: String,
    pub kind: ModelKind,
    /// For `--select`: the model, and the views that are made along with it.
    pub selectors: Vec<String>,
    /// For `--vars`: names and their templates.
    pub vars: BTreeMap<String, String>,
    /// False if the model's own configuration turns a full refresh off.
    pub allows_full_refresh: bool,
    /// The setting that makes every call replace the whole table, in words, with its fix.
    pub overwriting_setting: Option<String>,
    /// The texts that decide its rows, with their comments and layout.
    pub written_code: Vec<String>,
    /// What those texts mean.
    pub code: Code,
    /// The project's files have changed since its manifest was read.
    pub is_outdated: bool,
}

impl AssetSpec {
    /// The reason to refuse a partitioned dbt model whose run would drop its other partitions.
    pub fn overwrite_refusal(&self) -> Option<String> {
        let Some(Builder::Dbt(model)) = &self.builder else { return None };
        let setting = model.overwriting_setting.as_ref().filter(|_| self.is_partitioned())?;
        Some(format!(
            "a run of {} could replace its whole table and drop its other partitions, because {setting}",
            self.name
        ))
    }

    /// Returns the asset's dbt model if only a full refresh can rebuild it: an unpartitioned
    /// incremental model, whose old rows a plain run would leave as they are.
    pub fn needs_full_refresh(&self) -> Option<&DbtModel> {
        match &self.builder {
            Some(Builder::Dbt(model))
                if model.kind == ModelKind::Incremental && !self.is_partitioned() =>
            {
                Some(model)
            }
            _ => None,
        }
    }
}
