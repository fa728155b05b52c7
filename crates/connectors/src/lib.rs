//! Carries out one run, scan or listing of keys on the outside system that an asset names.
//!
//! Each outside system has a folder, which holds all that infill does with it. Each way to build
//! implements `Connector`, and work that outlives its worker implements `Remote` as well. To follow a
//! run from its start, read `run.rs` first.
//!
//! The crate knows nothing of the store or of scheduling. It is internal to infill, and its interface
//! may change in any release.

// The outside systems.
mod airflow;
mod command;
mod dbt;
mod files;
mod http;
mod kubernetes;
pub mod openlineage;
mod pipes;
mod sql;

// What they share.
mod connector;
mod context;
mod diagnosis;
mod job;
mod log;
pub mod net;
mod output;
mod remote;
mod run;
mod scan;
mod shared_call;
mod stage;
mod stop;
mod supervisor;

pub use airflow::ListedDagRun;
pub use command::{check_programs, list_keys};
pub use dbt::{CallResults, MAX_HASHED_ROWS, OutsideCall};
pub use diagnosis::{Diagnosis, Finding, Health, diagnose_project};
pub use files::fingerprints_after_switch;
pub use job::{Job, PARENT_RUN_VARIABLE};
pub use kubernetes::clean_up_kubernetes_job;
pub use log::LogBuffer;
pub use output::{RunOutput, TrackedOutput};
pub use run::execute_run;
pub use scan::{FoundPartitions, ScanTarget, scan_assets};
pub use shared_call::execute_shared_call;
pub use stage::{Stage, StageOperator, StagedAsset, SwitchFailure};
pub use stop::StopReason;
