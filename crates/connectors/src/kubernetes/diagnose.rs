//! Asks the API server whether it would let a run do its work, without making a Job.

use infill_core::catalog::Kubernetes;
use k8s_openapi::api::authorization::v1::{
    ResourceAttributes, SelfSubjectAccessReview, SelfSubjectAccessReviewSpec,
};
use k8s_openapi::api::batch::v1::Job;
use kube::api::{ApiResource, DynamicObject, PostParams};
use kube::{Api, Client};
use serde_json::json;

use super::cluster::{ApiError, shared_client, with_timeout};
use crate::diagnosis::Finding;

/// Each verb that a run uses, with the API group and the resource that it is used on.
const RIGHTS: [(&str, &str, &str); 8] = [
    ("create", "batch", "jobs"),
    ("delete", "batch", "jobs"),
    ("list", "batch", "jobs"),
    ("watch", "batch", "jobs"),
    ("list", "", "pods"),
    ("watch", "", "pods"),
    ("get", "", "pods/log"),
    ("list", "", "events"),
];

pub async fn diagnose_cluster(settings: &Kubernetes) -> Finding {
    try_cluster(settings).await.unwrap_or_else(|error| {
        Finding::failed(error.message, "check KUBECONFIG, and that the cluster is running")
    })
}

async fn try_cluster(settings: &Kubernetes) -> Result<Finding, ApiError> {
    let client = shared_client().await?;
    let namespace = settings.namespace.as_deref().unwrap_or(client.default_namespace());
    let mut lacking = Vec::new();
    for right @ (verb, _, resource) in RIGHTS {
        if !is_allowed(client, namespace, right).await? {
            lacking.push(format!("{verb} {resource}"));
        }
    }
    if !lacking.is_empty() {
        return Ok(Finding::failed(
            format!("in the namespace {namespace}, this user may not {}", lacking.join(", ")),
            "give it the Role in deploy/kubernetes, or correct `namespace`",
        ));
    }
    Ok(match try_creating_job(client, namespace, settings).await {
        Ok(()) => Finding::ok(format!("the namespace {namespace} would accept the Job")),
        Err(error) => Finding::failed(
            format!("the namespace {namespace} would refuse the Job: {}", error.message),
            "correct the asset's `kubernetes`, or its Pod template",
        ),
    })
}

async fn is_allowed(
    client: &Client,
    namespace: &str,
    (verb, group, path): (&str, &str, &str),
) -> Result<bool, ApiError> {
    let (resource, subresource) = path.split_once('/').unwrap_or((path, ""));
    let [namespace, verb, group, resource, subresource] =
        [namespace, verb, group, resource, subresource].map(|text| Some(text.to_owned()));
    let attributes =
        ResourceAttributes { namespace, verb, group, resource, subresource, ..Default::default() };
    let spec =
        SelfSubjectAccessReviewSpec { resource_attributes: Some(attributes), ..Default::default() };
    let question = SelfSubjectAccessReview { spec, ..Default::default() };
    let reviews = Api::<SelfSubjectAccessReview>::all(client.clone());
    let answer = with_timeout(reviews.create(&PostParams::default(), &question)).await?;
    Ok(answer.status.is_some_and(|status| status.allowed))
}

/// A dry run goes through validation and admission, and stores nothing.
async fn try_creating_job(
    client: &Client,
    namespace: &str,
    settings: &Kubernetes,
) -> Result<(), ApiError> {
    let (mut pod, kind) = (settings.template.clone(), ApiResource::erase::<Job>(&()));
    pod["spec"]["restartPolicy"] = json!("Never");
    let job =
        DynamicObject::new("infill-doctor", &kind).data(json!({ "spec": { "template": pod } }));
    let jobs = Api::<DynamicObject>::namespaced_with(client.clone(), namespace, &kind);
    let dry_run = PostParams { dry_run: true, ..PostParams::default() };
    with_timeout(jobs.create(&dry_run, &job)).await.map(drop)
}
