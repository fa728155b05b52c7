//! The trait that every way to build implements, and the choice of one for a run.

use std::io;

use infill_core::catalog::{Builder, Placement};
use infill_core::schedule::PartitionReport;

use crate::context::RunContext;
use crate::kubernetes::KubernetesConnector;

/// A way to build an asset's partitions. It is usually implemented on the type that holds the asset's
/// settings for that way, such as `Sql`.
pub trait Connector {
    /// Builds the partitions of `context.job`, and ends early when `context.stop` says so.
    ///
    /// A build that fails still returns `Ok`, with the failure as each partition's outcome. An error
    /// means that this machine could not start the work, and so that no data was touched.
    fn build(
        &self,
        context: &RunContext<'_>,
    ) -> impl Future<Output = io::Result<BuildResult>> + Send;
}

/// What came of a build.
pub struct BuildResult {
    /// One report for each partition, in order of time.
    pub partitions: Vec<PartitionReport>,
    /// The cost of the whole build, if it reported one.
    pub cost: Option<f64>,
}

/// Picks the connector for a run, and builds with it.
///
/// The claim's placement counts as well as the asset's builder, because a run that is adopted from
/// another worker may have started under a configuration that has since been edited.
pub async fn build(context: &RunContext<'_>) -> io::Result<BuildResult> {
    let job = context.job;
    // A future is as large as its largest branch. Most runs are commands, so every other connector's
    // future is boxed to keep theirs small.
    if let Placement::Kubernetes { namespace } = &job.claim.placement {
        let kubernetes = KubernetesConnector { namespace: namespace.as_deref() };
        return Box::pin(kubernetes.build(context)).await;
    }
    let is_remote = job.claim.placement.outlives_its_worker();
    // Work is found again by starting it again, which with other settings would start other work.
    let can_follow = is_remote && !job.was_edited_since_claim();
    match &job.spec.builder {
        Some(Builder::Command(command)) if !is_remote => command.build(context).await,
        Some(Builder::Pipes(pipes)) if !is_remote => Box::pin(pipes.build(context)).await,
        Some(Builder::Sql(sql)) if !is_remote => Box::pin(sql.build(context)).await,
        Some(Builder::Dbt(model)) if !is_remote => Box::pin(model.build(context)).await,
        Some(Builder::Airflow(airflow)) if can_follow => Box::pin(airflow.build(context)).await,
        Some(Builder::Http(http)) if can_follow => Box::pin(http.build(context)).await,
        _ if is_remote => {
            let name = job.claim.remote_name();
            context.log_work_may_go_on(&format!("it is known as {name}"));
            Ok(context.fail_all(format!(
                "the asset is no longer built as this run was, so its work, {name}, cannot be followed"
            )))
        }
        _ => Err(io::Error::other("it has no way to be built")),
    }
}
