//! Assets that are built behind a web API: by an Airflow DAG, or by any service with a URL to call.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::Value;

/// An Airflow DAG that is run once for each partition.
#[derive(Clone, Debug)]
pub struct Airflow {
    /// An `http://` or `https://` address, which the reader of the configuration has checked.
    pub url: String,
    pub dag: String,
    pub login: Option<Login>,
    pub token: Option<String>,
    /// The `conf` that each DAG run is given. Its strings are templates.
    pub conf: Value,
    /// A partition is built by the DAG run whose logical date is its end, and not its start.
    pub is_dated_by_end: bool,
    /// A DAG run that skips all its work leaves an empty partition, and not a failed one.
    pub skipped_is_empty: bool,
    /// The ids of the tasks that may fail in a DAG run that counts as a success.
    pub may_fail: Vec<String>,
    pub poll_settings: PollSettings,
    /// The settings that the code version is a hash of, before any `${VAR}` in them was read.
    pub code_as_written: String,
}

#[derive(Clone, Debug)]
pub struct Login {
    pub username: String,
    pub password: String,
}

/// A web service that builds an asset when it is called.
#[derive(Clone, Debug)]
pub struct Http {
    /// The request that starts the work.
    pub trigger: HttpRequest,
    /// The request that asks how the work is going. If it has no URL, it goes to the `Location`
    /// that the trigger answered with.
    pub poll: Option<HttpRequest>,
    /// The request that stops the work.
    pub cancel: Option<HttpRequest>,
    /// The name and value of each header to send.
    pub headers: Vec<(String, String)>,
    /// The header that carries the run's key, by which the service can tell a repeated trigger.
    pub idempotency_header: String,
    /// A JSON pointer to the state of the work in a reply.
    pub status: Option<String>,
    /// A JSON pointer to the error message in a reply.
    pub error: Option<String>,
    /// A JSON pointer to the results for the partitions in a reply.
    pub results: Option<String>,
    /// What each value at `status` means. The keys are in lower case.
    pub states: BTreeMap<String, RemoteState>,
    pub poll_settings: PollSettings,
    /// The settings that the code version is a hash of, before any `${VAR}` in them was read.
    pub code_as_written: String,
}

/// One of the requests that are sent to a web service.
#[derive(Clone, Debug)]
pub struct HttpRequest {
    /// The HTTP method, in upper case.
    pub method: String,
    pub url: Option<String>,
    /// The body. Its strings are templates.
    pub json: Option<Value>,
}

/// What a status that a service reports means for the run.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RemoteState {
    Running,
    Succeeded,
    Failed,
}

/// How often a remote system is asked, and how patiently.
#[derive(Clone, Copy, Debug)]
pub struct PollSettings {
    pub poll_every: Duration,
    pub request_timeout: Duration,
    /// How many times a request that starts work is tried.
    pub tries: u32,
}
