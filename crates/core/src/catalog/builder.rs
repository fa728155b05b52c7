//! The ways to build an asset, as the configuration describes them. The connectors carry them out.

use serde_json::Value;

use super::dbt::DbtModel;
use super::{Airflow, Command, Http, Placement, Sql};

/// How an asset's partitions are built.
#[derive(Clone, Debug)]
pub enum Builder {
    /// A program on the worker's machine.
    Command(Command),
    Pipes(Pipes),
    Kubernetes(Kubernetes),
    Sql(Sql),
    Dbt(Box<DbtModel>),
    Airflow(Box<Airflow>),
    Http(Box<Http>),
}

/// A command that reports its results through the Dagster Pipes protocol.
#[derive(Clone, Debug)]
pub struct Pipes {
    pub command: Command,
    /// The name by which the script knows the asset.
    pub asset_key: String,
    /// The `strftime` format of the partition keys that the script is given, in place of Dagster's
    /// default for the period.
    pub key_format: Option<String>,
    /// Whether the key comes before the time in a partition's key. Dagster orders the two by the names
    /// of their dimensions.
    pub puts_key_first: bool,
}

/// A Kubernetes Job for each run.
#[derive(Clone, Debug)]
pub struct Kubernetes {
    /// Where the Job is made. `None` means the worker's own namespace.
    pub namespace: Option<String>,
    pub command: Option<Command>,
    /// A Pod template, whose first container has the image.
    pub template: Value,
}

impl Builder {
    /// The program that it starts on the worker's machine.
    pub fn local_command(&self) -> Option<&Command> {
        match self {
            Self::Command(command) | Self::Pipes(Pipes { command, .. }) => Some(command),
            Self::Dbt(model) => Some(&model.project.command),
            _ => None,
        }
    }

    /// Where its runs do their work.
    pub fn placement(&self) -> Placement {
        match self {
            Self::Kubernetes(kubernetes) => {
                Placement::Kubernetes { namespace: kubernetes.namespace.clone() }
            }
            Self::Airflow(_) | Self::Http(_) => Placement::Web,
            _ => Placement::Local,
        }
    }

    /// Whether its runs are given the asset's `env`.
    pub fn uses_env(&self) -> bool {
        !matches!(self, Self::Sql(_) | Self::Airflow(_) | Self::Http(_))
    }

    /// The strings that define it, as they are written. They hold no credential and no environment
    /// variable's value, so that changing a password makes nothing stale.
    pub fn written_code(&self) -> Vec<String> {
        match self {
            Self::Command(command) | Self::Pipes(Pipes { command, .. }) => {
                command.words_as_written.clone()
            }
            Self::Kubernetes(Kubernetes { command, template, .. }) => {
                let words = command.iter().flat_map(|command| command.words_as_written.clone());
                words.chain([canonical_json(template.clone())]).collect()
            }
            Self::Sql(sql) => vec![sql.text.trim_end().to_owned()],
            Self::Dbt(model) => model.written_code.clone(),
            Self::Airflow(airflow) => vec![airflow.code_as_written.clone()],
            Self::Http(http) => vec![http.code_as_written.clone()],
        }
    }
}

/// Spells `json` with its keys sorted, so that equal values hash alike.
pub fn canonical_json(mut json: Value) -> String {
    json.sort_all_objects();
    json.to_string()
}
