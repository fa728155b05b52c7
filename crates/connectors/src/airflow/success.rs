//! Judges a DAG run that Airflow calls a success by what its tasks did.
//!
//! Airflow looks only at the last tasks of a DAG, and counts a skipped one as a success. So a run succeeds
//! with no tasks at all, with every task skipped, and with a failure before a task that runs regardless.

use infill_core::catalog::Airflow;
use serde_json::Value;

/// Parts of the names of operators that only steer a DAG, and whose success is no sign of any work.
const STEERING_OPERATORS: [&str; 6] =
    ["empty", "branch", "shortcircuit", "short_circuit", "latestonly", "sensor"];

/// What the tasks of a successful DAG run amount to.
pub enum Evidence {
    WorkWasDone,
    SomeTaskFailed,
    /// Tasks were skipped, and none that does work ran.
    WorkWasSkipped,
    NoTasks,
}

impl Evidence {
    /// `tasks` are the DAG run's task instances.
    pub fn of(tasks: &[Value], airflow: &Airflow) -> Self {
        let has_state =
            |state: &'static str| tasks.iter().filter(move |task| task["state"] == state);
        let must_not_fail =
            |task: &Value| !airflow.may_fail.iter().any(|id| task["task_id"] == **id);
        let does_work = |task: &Value| {
            let operator = task["operator_name"].as_str().unwrap_or_default().to_lowercase();
            !STEERING_OPERATORS.iter().any(|steering| operator.contains(steering))
        };
        let has_skipped = has_state("skipped").next().is_some();
        if has_state("failed").chain(has_state("upstream_failed")).any(must_not_fail) {
            Self::SomeTaskFailed
        } else if has_state("success").any(|task| !has_skipped || does_work(task)) {
            Self::WorkWasDone
        } else if has_skipped {
            Self::WorkWasSkipped
        } else {
            Self::NoTasks
        }
    }
}
