//! The ways to build an asset, and to find what there is of it.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use serde_json::Value;

use super::dbt::DbtModel;
use super::{Command, Placement};

#[derive(Clone, Debug)]
pub enum Builder {
    Command(Command),
    Pipes(Pipes),
    Kubernetes(Kubernetes),
    Sql(Sql),
    Dbt(DbtModel),
    Airflow(Box<Airflow>),
    Http(Box<Http>),
}

#[derive(Clone, Debug)]
pub struct Pipes {
    pub command: Command,
    pub asset_key: String,
    /// For `strftime`, in place of Dagster's default for the period.
    pub key_format: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Kubernetes {
    /// Absent for the worker's own.
    pub namespace: Option<String>,
    pub command: Option<Command>,
    /// A Pod template, whose first container has the image.
    pub template: Value,
}

#[derive(Clone, Debug)]
pub enum Database {
    Postgres(String),
    Sqlite(PathBuf),
    /// Its variable is not set on this machine, which need not be one that builds it.
    Unset,
}

#[derive(Clone, Debug)]
pub struct Sql {
    pub database: Database,
    pub file: String,
    pub text: String,
    pub statements: Vec<Statement>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Statement {
    pub line: usize,
    /// Its first word after any `WITH` clause, in upper case.
    pub verb: String,
    pub pieces: Vec<Piece>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Piece {
    Sql(String),
    Bound(String),
}

#[derive(Clone, Debug)]
pub struct Airflow {
    /// An `http://` or `https://` address, which the reader of the configuration has checked.
    pub url: String,
    pub dag: String,
    pub login: Option<Login>,
    pub token: Option<String>,
    /// Its strings are templates.
    pub conf: Value,
    pub pace: Pace,
    pub written: String,
}

#[derive(Clone, Debug)]
pub struct Login {
    pub username: String,
    pub password: String,
}

#[derive(Clone, Debug)]
pub struct Http {
    pub trigger: HttpRequest,
    /// Without a URL it follows the trigger's `Location`.
    pub poll: Option<HttpRequest>,
    pub cancel: Option<HttpRequest>,
    pub headers: Vec<(String, String)>,
    pub idempotency_header: String,
    /// These three are JSON pointers into a reply.
    pub status: Option<String>,
    pub error: Option<String>,
    pub results: Option<String>,
    /// What each value of `status` means, in lower case.
    pub states: BTreeMap<String, RemoteState>,
    pub pace: Pace,
    pub written: String,
}

#[derive(Clone, Debug)]
pub struct HttpRequest {
    /// In upper case.
    pub method: String,
    pub url: Option<String>,
    pub json: Option<Value>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RemoteState {
    Running,
    Succeeded,
    Failed,
}

#[derive(Clone, Copy, Debug)]
pub struct Pace {
    pub poll_every: Duration,
    pub request_timeout: Duration,
    /// For a request that starts work.
    pub tries: u32,
}

#[derive(Clone, Debug)]
pub struct Scan {
    pub method: ScanMethod,
    pub every: Option<Duration>,
    pub timeout: Duration,
    /// Fingerprints taken in two ways cannot be compared, so this tells the ways apart.
    pub identity: String,
    pub place: String,
}

#[derive(Clone, Debug)]
pub enum ScanMethod {
    Path {
        dir: PathBuf,
        template: String,
        reads_content: bool,
    },
    Sql {
        database: Database,
        query: String,
    },
    Command(Command),
    /// Of a dbt model, through its project's connection.
    Dbt,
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

    pub fn placement(&self) -> Placement {
        match self {
            Self::Kubernetes(kubernetes) => {
                Placement::Kubernetes { namespace: kubernetes.namespace.clone() }
            }
            Self::Airflow(_) | Self::Http(_) => Placement::Web,
            _ => Placement::Local,
        }
    }

    /// What its code version is a hash of. No credential or variable's value is among it.
    pub fn code(&self) -> Vec<String> {
        match self {
            Self::Command(command) | Self::Pipes(Pipes { command, .. }) => command.written.clone(),
            Self::Kubernetes(Kubernetes { command, template, .. }) => {
                let words = command.iter().flat_map(|it| it.written.clone());
                words.chain([canonical(template.clone())]).collect()
            }
            Self::Sql(sql) => vec![sql.text.trim_end().to_owned()],
            Self::Dbt(model) => model.code.clone(),
            Self::Airflow(airflow) => vec![airflow.written.clone()],
            Self::Http(http) => vec![http.written.clone()],
        }
    }
}

/// The same text for the same JSON, whatever the order of its keys.
pub fn canonical(mut json: Value) -> String {
    json.sort_all_objects();
    json.to_string()
}
