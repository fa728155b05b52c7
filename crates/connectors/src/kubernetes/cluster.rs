//! The requests that one run makes of the API server.

use std::time::Duration;

use futures_util::{AsyncReadExt, StreamExt};
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::Pod;
use kube::api::{
    ApiResource, DeleteParams, DynamicObject, ListParams, LogParams, PostParams, WatchParams,
};
use kube::{Api, Client};
use serde_json::{Value, json};
use tokio::sync::OnceCell;
use tokio::time::timeout;

use crate::LogBuffer;

const REQUEST_WAIT: Duration = Duration::from_secs(30);

/// A watch can go silent, so everything is looked at again this often.
const LOOK_EVERY: Duration = Duration::from_secs(60);

/// Objects are untyped, so that no field of a template is dropped for being newer than the library.
pub struct Cluster {
    job_name: String,
    jobs: Api<DynamicObject>,
    pods: Api<DynamicObject>,
    logs: Api<Pod>,
}

pub struct Snapshot {
    pub job: Option<Value>,
    pub pods: Vec<Value>,
    /// Where watches of the Job and of its Pods go on from.
    versions: [String; 2],
}

pub struct Refusal {
    pub message: String,
    /// Asking again would not help.
    pub is_final: bool,
}

impl From<kube::Error> for Refusal {
    fn from(error: kube::Error) -> Self {
        if let kube::Error::Api(status) = error {
            // A quota has room again when other Jobs end.
            let may_pass =
                matches!(status.code, 408 | 409 | 429) || status.message.contains("exceeded quota");
            return Self {
                is_final: (400..500).contains(&status.code) && !may_pass,
                message: status.message,
            };
        }
        let causes =
            std::iter::successors(Some(&error as &dyn std::error::Error), |it| it.source());
        let root =
            causes.last().map(ToString::to_string).filter(|root| !error.to_string().contains(root));
        Self {
            message: format!("{error}{}", root.map(|it| format!(": {it}")).unwrap_or_default()),
            is_final: false,
        }
    }
}

impl Cluster {
    /// By the kubeconfig, or else the Pod's service account. Without a namespace it uses theirs.
    pub async fn connect(namespace: Option<&str>, job_name: String) -> Result<Self, Refusal> {
        static CLIENT: OnceCell<Client> = OnceCell::const_new();
        let client = CLIENT.get_or_try_init(Client::try_default).await?;
        let namespace = namespace.unwrap_or(client.default_namespace());
        let api = |kind: ApiResource| Api::namespaced_with(client.clone(), namespace, &kind);
        Ok(Self {
            job_name,
            jobs: api(ApiResource::erase::<Job>(&())),
            pods: api(ApiResource::erase::<Pod>(&())),
            logs: Api::namespaced(client.clone(), namespace),
        })
    }

    fn job_selector(&self) -> String {
        format!("metadata.name={}", self.job_name)
    }

    fn pod_selector(&self) -> String {
        format!("batch.kubernetes.io/job-name={}", self.job_name)
    }

    /// The Job first, so that one which has ended comes with its Pod's last state.
    pub async fn look(&self) -> Result<Snapshot, Refusal> {
        let jobs =
            patiently(self.jobs.list(&ListParams::default().fields(&self.job_selector()))).await?;
        let pods =
            patiently(self.pods.list(&ListParams::default().labels(&self.pod_selector()))).await?;
        Ok(Snapshot {
            job: jobs.items.first().map(|job| json!(job)),
            pods: pods.items.iter().map(|pod| json!(pod)).collect(),
            versions: [jobs.metadata, pods.metadata]
                .map(|list| list.resource_version.unwrap_or_default()),
        })
    }

    /// Returns when the Job or a Pod may differ from `snapshot`.
    pub async fn next_change(&self, snapshot: &Snapshot) {
        let watch = async |api: &Api<DynamicObject>, params: WatchParams, version: &str| {
            let event = match api.watch(&params.disable_bookmarks(), version).await {
                Ok(events) => std::pin::pin!(events).next().await,
                Err(_) => None,
            };
            // A watch that fails must not turn into a busy loop.
            if !matches!(event, Some(Ok(ref event)) if !matches!(event, kube::api::WatchEvent::Error(_)))
            {
                tokio::time::sleep(super::RETRY_EVERY).await;
            }
        };
        tokio::select! {
            () = watch(&self.jobs, WatchParams::default().fields(&self.job_selector()), &snapshot.versions[0]) => {}
            () = watch(&self.pods, WatchParams::default().labels(&self.pod_selector()), &snapshot.versions[1]) => {}
            () = tokio::time::sleep(LOOK_EVERY) => {}
        }
    }

    pub async fn create(&self, manifest: Value) -> Result<(), Refusal> {
        let job = serde_json::from_value(manifest)
            .map_err(|error| Refusal { message: error.to_string(), is_final: true })?;
        let created = async {
            match self.jobs.create(&PostParams::default(), &job).await {
                Err(kube::Error::Api(status)) if status.is_already_exists() => Ok(()),
                created => created.map(drop),
            }
        };
        patiently(created).await
    }

    /// Without a propagation policy the Pods would be left running.
    pub async fn delete(&self) -> Result<(), Refusal> {
        let deleted = async {
            match self.jobs.delete(&self.job_name, &DeleteParams::background()).await {
                Err(kube::Error::Api(status)) if status.is_not_found() => Ok(()),
                deleted => deleted.map(drop),
            }
        };
        patiently(deleted).await
    }

    /// Adds what the Pod has printed beyond the `logged` bytes.
    pub async fn read_log(
        &self,
        pod: &str,
        container: &str,
        follow: bool,
        logged: &mut u64,
        log: &LogBuffer,
    ) -> Result<(), Refusal> {
        let params =
            LogParams { follow, container: Some(container.to_owned()), ..LogParams::default() };
        let mut stream = Box::pin(patiently(self.logs.log_stream(pod, &params)).await?);
        let (mut buffer, mut position) = (vec![0; 16 * 1024], 0);
        while let Ok(count @ 1..) = stream.read(&mut buffer).await {
            let known = logged.saturating_sub(position).min(count as u64) as usize;
            log.push(&buffer[known..count]);
            position += count as u64;
            *logged = position.max(*logged);
        }
        Ok(())
    }
}

async fn patiently<T>(request: impl Future<Output = kube::Result<T>>) -> Result<T, Refusal> {
    let silent =
        |_| Refusal { message: "the API server did not answer".to_owned(), is_final: false };
    Ok(timeout(REQUEST_WAIT, request).await.map_err(silent)??)
}
