//! The requests that one run makes of the Kubernetes API server, about its Job and that Job's Pods.

use std::time::Duration;

use futures_util::{AsyncReadExt, StreamExt};
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::{Event, Pod};
use kube::api::{
    ApiResource, DeleteParams, DynamicObject, ListParams, LogParams, PostParams, WatchEvent,
    WatchParams,
};
use kube::{Api, Client};
use serde_json::{Value, json};
use tokio::sync::OnceCell;
use tokio::time::timeout;

use super::pod_log::{LogPosition, LogReader};
use super::status::LogSource;
use crate::LogBuffer;
use crate::net::root_cause;

const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);

/// The pause before a request that failed is tried again.
pub const RETRY_PAUSE: Duration = Duration::from_secs(1);

/// A watch can go silent without failing, so none is relied on for longer than this.
const MAX_WATCH_TIME: Duration = Duration::from_secs(60);

/// A client for one run's Job. Objects are untyped, so that no field of a user's template is dropped
/// for being newer than the library.
pub struct Cluster {
    job_name: String,
    jobs: Api<DynamicObject>,
    pods: Api<DynamicObject>,
    events: Api<DynamicObject>,
    /// The library reads logs only through its typed Pod.
    logs: Api<Pod>,
}

/// The Job, if it exists, and its Pods, as the API server listed them.
pub struct Snapshot {
    pub job: Option<Value>,
    pub pods: Vec<Value>,
    /// The resource version of the list of Jobs, from which a watch sees every later change.
    jobs_version: String,
    /// The resource version of the list of Pods.
    pods_version: String,
}

/// A request that the API server refused or did not answer.
pub struct ApiError {
    pub message: String,
    /// Asking again would not help.
    pub is_permanent: bool,
}

impl From<kube::Error> for ApiError {
    fn from(error: kube::Error) -> Self {
        if let kube::Error::Api(status) = error {
            // A full quota is refused as forbidden, but has room again when other Jobs end.
            let is_transient =
                matches!(status.code, 408 | 409 | 429) || status.message.contains("exceeded quota");
            return Self {
                is_permanent: (400..500).contains(&status.code) && !is_transient,
                message: status.message,
            };
        }
        let (mut message, cause) = (error.to_string(), root_cause(&error));
        if !message.contains(&cause) {
            message += &format!(": {cause}");
        }
        Self { message, is_permanent: false }
    }
}

/// Uses the kubeconfig, or else the service account of the worker's own Pod.
pub async fn shared_client() -> Result<&'static Client, ApiError> {
    static CLIENT: OnceCell<Client> = OnceCell::const_new();
    Ok(CLIENT.get_or_try_init(Client::try_default).await?)
}

impl Cluster {
    /// If `namespace` is `None`, it is that of the kubeconfig or of the worker's own Pod.
    pub async fn connect(namespace: Option<&str>, job_name: String) -> Result<Self, ApiError> {
        let client = shared_client().await?;
        let namespace = namespace.unwrap_or(client.default_namespace());
        let api = |kind: ApiResource| Api::namespaced_with(client.clone(), namespace, &kind);
        Ok(Self {
            job_name,
            jobs: api(ApiResource::erase::<Job>(&())),
            pods: api(ApiResource::erase::<Pod>(&())),
            events: api(ApiResource::erase::<Event>(&())),
            logs: Api::namespaced(client.clone(), namespace),
        })
    }

    fn job_selector(&self) -> String {
        format!("metadata.name={}", self.job_name)
    }

    fn pod_selector(&self) -> String {
        format!("batch.kubernetes.io/job-name={}", self.job_name)
    }

    /// Lists the Job before its Pods, so that a Job which has ended comes with its Pod's last state.
    pub async fn snapshot(&self) -> Result<Snapshot, ApiError> {
        let jobs =
            with_timeout(self.jobs.list(&ListParams::default().fields(&self.job_selector())))
                .await?;
        let pods =
            with_timeout(self.pods.list(&ListParams::default().labels(&self.pod_selector())))
                .await?;
        Ok(Snapshot {
            job: jobs.items.first().map(|job| json!(job)),
            pods: pods.items.iter().map(|pod| json!(pod)).collect(),
            jobs_version: jobs.metadata.resource_version.unwrap_or_default(),
            pods_version: pods.metadata.resource_version.unwrap_or_default(),
        })
    }

    /// The events that warn of something about `object`, which is the Job or its Pod.
    pub async fn warnings_about(&self, object: &Value) -> Result<Vec<Value>, ApiError> {
        let uid = object["metadata"]["uid"].as_str().unwrap_or_default();
        let warnings =
            ListParams::default().fields(&format!("type=Warning,involvedObject.uid={uid}"));
        let events = with_timeout(self.events.list(&warnings)).await?;
        Ok(events.items.iter().map(|event| json!(event)).collect())
    }

    /// Returns when the Job or a Pod may differ from `snapshot`.
    pub async fn wait_for_change(&self, snapshot: &Snapshot) {
        let the_job = WatchParams::default().fields(&self.job_selector());
        let its_pods = WatchParams::default().labels(&self.pod_selector());
        tokio::select! {
            () = wait_for_event(&self.jobs, the_job, &snapshot.jobs_version) => {}
            () = wait_for_event(&self.pods, its_pods, &snapshot.pods_version) => {}
            () = tokio::time::sleep(MAX_WATCH_TIME) => {}
        }
    }

    /// Succeeds too if the Job exists already, so that it is safe to repeat.
    pub async fn create_job(&self, manifest: Value) -> Result<(), ApiError> {
        let job = serde_json::from_value(manifest)
            .map_err(|error| ApiError { message: error.to_string(), is_permanent: true })?;
        let created = async {
            match self.jobs.create(&PostParams::default(), &job).await {
                Err(kube::Error::Api(status)) if status.is_already_exists() => Ok(()),
                created => created.map(drop),
            }
        };
        with_timeout(created).await
    }

    /// Starts the deletion of the Job and its Pods. It succeeds too if the Job is gone already.
    pub async fn delete_job(&self) -> Result<(), ApiError> {
        // Without a propagation policy, such as this background one, the Pods would be left running.
        let deleted = async {
            match self.jobs.delete(&self.job_name, &DeleteParams::background()).await {
                Err(kube::Error::Api(status)) if status.is_not_found() => Ok(()),
                deleted => deleted.map(drop),
            }
        };
        with_timeout(deleted).await
    }

    /// Adds to `log` what the container has printed beyond `position`, and advances that. With `follow`,
    /// the server goes on sending for as long as the container runs.
    pub async fn copy_log(
        &self,
        source: &LogSource,
        follow: bool,
        position: &mut LogPosition,
        log: &LogBuffer,
    ) -> Result<(), ApiError> {
        let params = LogParams {
            follow,
            container: Some(source.container.clone()),
            timestamps: true,
            since_time: position.time,
            ..LogParams::default()
        };
        let mut stream = Box::pin(with_timeout(self.logs.log_stream(&source.pod, &params)).await?);
        let (mut buffer, mut reader) = (vec![0; 16 * 1024], LogReader::resuming(position));
        while let Ok(count @ 1..) = stream.read(&mut buffer).await {
            log.push(&reader.read(&buffer[..count]));
        }
        Ok(())
    }
}

/// Waits for the first event after `version`. If the watch fails, this returns after a pause, so that
/// the caller does not turn into a busy loop.
async fn wait_for_event(api: &Api<DynamicObject>, params: WatchParams, version: &str) {
    let event = match api.watch(&params.disable_bookmarks(), version).await {
        Ok(events) => std::pin::pin!(events).next().await,
        Err(_) => None,
    };
    if matches!(event, None | Some(Err(_) | Ok(WatchEvent::Error(_)))) {
        tokio::time::sleep(RETRY_PAUSE).await;
    }
}

pub async fn with_timeout<T>(
    request: impl Future<Output = kube::Result<T>>,
) -> Result<T, ApiError> {
    let no_answer =
        |_| ApiError { message: "the API server did not answer".to_owned(), is_permanent: false };
    Ok(timeout(REQUEST_TIMEOUT, request).await.map_err(no_answer)??)
}
