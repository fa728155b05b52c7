//! What the rules and the dbt connector need to know of a dbt project and its models.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use serde_json::{Map, Value};

use super::Command;

#[derive(Clone, Debug)]
pub struct DbtProject {
    pub dir: PathBuf,
    pub command: Command,
    /// The folder that `command`'s path is relative to.
    pub base: PathBuf,
    /// What every call is given, after its verb.
    pub options: Vec<String>,
    pub vars: Map<String, Value>,
    pub cache: PathBuf,
    /// `dbt_project.yml`.
    pub settings: Value,
    /// A hash of all that its manifest follows from.
    pub stamp: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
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

#[derive(Clone, Debug)]
pub struct DbtModel {
    pub project: Arc<DbtProject>,
    pub unique_id: String,
    pub kind: Kind,
    /// For `--select`: the model, and the views that are made along with it.
    pub selectors: Vec<String>,
    /// For `--vars`: names and their templates.
    pub vars: BTreeMap<String, String>,
    /// False if the model's own configuration turns a full refresh off.
    pub allows_full_refresh: bool,
    /// The setting that makes every call replace the whole table, in words, with its fix.
    pub overwriting_setting: Option<String>,
    pub code: Vec<String>,
    /// The project's files have changed since its manifest was read.
    pub is_outdated: bool,
}

impl super::AssetSpec {
    /// The reason to refuse a partitioned dbt model whose run would drop its other partitions.
    pub fn overwrite_refusal(&self) -> Option<String> {
        let Some(super::Builder::Dbt(model)) = &self.builder else { return None };
        let setting = model.overwriting_setting.as_ref().filter(|_| self.is_partitioned())?;
        Some(format!(
            "a run of {} could replace its whole table and drop its other partitions, because {setting}",
            self.name
        ))
    }

    /// A dbt model that a plain run would leave as it is.
    pub fn needs_full_refresh(&self) -> Option<&DbtModel> {
        match &self.builder {
            Some(super::Builder::Dbt(model))
                if model.kind == Kind::Incremental && !self.is_partitioned() =>
            {
                Some(model)
            }
            _ => None,
        }
    }
}
