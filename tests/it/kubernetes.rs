//! The `kubernetes` executor. A cluster takes a while to start, so one test holds all that needs it.

use serde_json::{Value, json};

use crate::servers::kubernetes::{Cluster, NODE};
use crate::support::*;

const CONFIG: &str = r#"
[assets.a]
partitions = { every = "day", start = "2024-01-01", end = "2024-02-01" }
kubernetes = { template = "pod.yaml", image = "example/job:2", command = ["job", "{{ start_date }}", "{{ param_note }}"] }
params = { note = "plain" }
batch = 2

[assets.elsewhere]
kubernetes = { image = "example/job:2", namespace = "infill" }
"#;

fn project() -> Project {
    let project = Project::new(CONFIG);
    let pod = format!(
        "kind: Pod\nspec:\n  nodeName: {NODE}\n  containers:\n    - name: job\n      image: example/job:1\n      resources:\n        limits: {{ memory: 1Gi }}\n"
    );
    project.write("pod.yaml", pod);
    project
}

/// Each case launches one backfill of one run, so both have the number `id`.
struct Case<'a> {
    cluster: &'a Cluster,
    project: &'a Project,
    id: u32,
}

#[test]
#[ignore = "needs Kubernetes; `make test` runs it"]
fn runs_are_jobs_on_a_real_control_plane_with_only_the_manifests_rights() {
    let (cluster, mut project) = (Cluster::start(), project());
    project.env.push(("KUBECONFIG", cluster.worker_kubeconfig().display().to_string()));
    let cases = [
        Case::a_success_brings_its_log_and_results_and_its_job_is_removed,
        Case::a_failure_keeps_what_was_reported,
        Case::a_kill_for_memory_is_named,
        Case::an_eviction_is_named,
        Case::an_image_that_cannot_be_pulled_is_named_and_its_job_removed,
        Case::a_termination_message_that_was_cut_is_not_trusted,
        Case::cancel_waits_until_the_pod_is_gone,
        Case::a_successor_attaches_and_starts_no_second_job,
        Case::a_job_that_ended_with_no_worker_is_recorded_by_the_next,
        Case::a_namespace_without_rights_fails_the_run,
        Case::a_job_of_a_removed_asset_can_still_be_cancelled,
    ];
    for (id, case) in (1..).zip(cases) {
        case(&Case { cluster: &cluster, project: &project, id });
    }
}

impl Case<'_> {
    /// Returns a worker once the run's Pod is there.
    fn launch(&self, options: &str) -> Process {
        self.project.json(&format!("launch a --all -p 2024-01-01..2024-01-02{options}"));
        let worker = self.project.spawn("worker --until-idle");
        self.cluster.pod(self.id);
        worker
    }

    fn start_container(&self) {
        self.cluster.report(self.id, json!({ "phase": "Running" }), json!({ "running": {} }));
    }

    fn end_container(&self, code: i32, reason: &str, message: &str) {
        let state =
            json!({ "terminated": { "exitCode": code, "reason": reason, "message": message } });
        self.cluster.report(
            self.id,
            json!({ "phase": if code == 0 { "Succeeded" } else { "Failed" } }),
            state,
        );
    }

    /// The kubelet's part in a deletion.
    fn confirm_deletion(&self) {
        until("the Pod is being deleted", || {
            self.cluster.pod(self.id)["metadata"]["deletionTimestamp"].is_string()
        });
        assert_eq!(
            self.project.json(&format!("backfills {}", self.id))["counts"]["running"],
            2,
            "it ended before its Pod"
        );
        self.cluster.kubectl(&[
            "delete",
            "pods",
            &format!("--selector=infill/run={}", self.id),
            "--force",
            "--grace-period=0",
        ]);
    }

    fn ending(&self, worker: Process) -> Value {
        worker.wait().json(0);
        self.project.json(&format!("backfills {}", self.id))
    }

    fn log(&self) -> String {
        self.project.run(&format!("logs {}", self.id)).stdout
    }

    fn a_success_brings_its_log_and_results_and_its_job_is_removed(&self) {
        let worker = self.launch(" --param note=$(SECRET)");
        let pod = self.cluster.pod(self.id);
        let container = &pod["spec"]["containers"][0];
        assert_eq!(
            [&container["image"], &container["resources"]["limits"]["memory"]],
            ["example/job:2", "1Gi"]
        );
        assert_eq!(container["command"], json!(["job", "2024-01-01", "$$(SECRET)"]));
        assert!(
            container["env"]
                .as_array()
                .unwrap()
                .contains(&json!({ "name": "INFILL_END_DATE", "value": "2024-01-03" }))
        );
        assert_eq!(pod["metadata"]["annotations"]["infill/partitions"], "2024-01-01\n2024-01-02\n");

        self.cluster.set_log("started\n");
        self.start_container();
        until("its log shows while it runs", || self.log() == "started\n");
        self.cluster.set_log("started\ndone\n");
        self.end_container(
            0,
            "Completed",
            r#"{"partition": "2024-01-02", "metadata": {"rows": 7}}"#,
        );
        assert_eq!(
            (tally(&self.ending(worker)), self.log()),
            ("succeeded: 2 succeeded".into(), "started\ndone\n".into())
        );
        assert_eq!(self.project.json("why a 2024-01-02")["metadata"]["rows"], 7);
        assert_eq!(self.cluster.list("jobs", self.id).len(), 0);
    }

    fn a_failure_keeps_what_was_reported(&self) {
        let worker = self.launch("");
        self.cluster.set_log("no such table\n");
        self.end_container(3, "Error", r#"{"partition": "2024-01-01", "status": "materialized"}"#);
        let backfill = self.ending(worker);
        assert_eq!(
            (tally(&backfill), column(&backfill["failures"], "error")),
            ("failed: 1 failed, 1 succeeded".into(), vec!["exit code 3: no such table".into()])
        );
        assert_eq!(self.cluster.list("pods", self.id).len(), 1, "Kubernetes tried again by itself");
    }

    fn a_kill_for_memory_is_named(&self) {
        let worker = self.launch("");
        self.end_container(137, "OOMKilled", "");
        assert_says(&self.ending(worker)["failures"], "killed for lack of memory (OOMKilled)");
    }

    fn an_eviction_is_named(&self) {
        let worker = self.launch("");
        let status = json!({ "phase": "Failed", "reason": "Evicted", "message": "The node was low on disk." });
        let state = json!({ "terminated": { "exitCode": 137, "reason": "ContainerStatusUnknown", "message": "It was not found." } });
        self.cluster.report(self.id, status, state);
        assert_eq!(
            column(&self.ending(worker)["failures"], "error"),
            ["its Pod was evicted: The node was low on disk."]
        );
    }

    fn an_image_that_cannot_be_pulled_is_named_and_its_job_removed(&self) {
        let worker = self.launch("");
        self.cluster.report(
            self.id,
            json!({}),
            json!({ "waiting": { "reason": "ImagePullBackOff", "message": "not found" } }),
        );
        self.confirm_deletion();
        assert_says(
            &self.ending(worker)["failures"],
            "the image example/job:2 cannot be pulled: not found",
        );
    }

    fn a_termination_message_that_was_cut_is_not_trusted(&self) {
        let worker = self.launch("");
        self.end_container(0, "Completed", &"{ }\n".repeat(1024));
        assert_says(&self.ending(worker)["failures"], "cut at the 4,096 bytes");
    }

    fn cancel_waits_until_the_pod_is_gone(&self) {
        let worker = self.launch("");
        self.start_container();
        self.project.json(&format!("cancel {}", self.id));
        self.confirm_deletion();
        assert_eq!(tally(&self.ending(worker)), "cancelled: 2 cancelled");
        assert_eq!(
            (self.cluster.list("jobs", self.id).len(), self.cluster.list("pods", self.id).len()),
            (0, 0)
        );
    }

    fn a_successor_attaches_and_starts_no_second_job(&self) {
        let killed = self.launch("");
        self.cluster.set_log("one\n");
        self.start_container();
        until("its log shows", || self.log() == "one\n");
        let job = self.cluster.list("jobs", self.id)[0]["metadata"]["uid"].clone();
        drop(killed);

        self.cluster.set_log("one\ntwo\n");
        let successor = self.project.spawn("worker --until-idle");
        until("the successor has attached", || self.log() == "one\ntwo\n");
        assert_eq!(self.cluster.list("jobs", self.id).len(), 1);
        assert_eq!(self.cluster.list("jobs", self.id)[0]["metadata"]["uid"], job);
        self.end_container(0, "Completed", "");
        assert_eq!(tally(&self.ending(successor)), "succeeded: 2 succeeded");
        assert_eq!(
            column(&self.project.json(&format!("runs {}", self.id)), "state"),
            ["succeeded"]
        );
    }

    fn a_job_that_ended_with_no_worker_is_recorded_by_the_next(&self) {
        drop(self.launch(""));
        self.end_container(0, "Completed", r#"{"partition": "2024-01-02", "status": "failed"}"#);
        assert_eq!(self.project.work(self.id), "failed: 1 failed, 1 succeeded");
        assert_eq!(column(&self.project.json(&format!("runs {}", self.id)), "id").len(), 1);
    }

    fn a_namespace_without_rights_fails_the_run(&self) {
        assert_says(&self.project.exits(1, "run elsewhere")["failures"], "is forbidden");
    }

    fn a_job_of_a_removed_asset_can_still_be_cancelled(&self) {
        drop(self.launch(""));
        self.project.write("infill.toml", "");
        self.project.json(&format!("cancel {}", self.id));
        let worker = self.project.spawn("worker --until-idle");
        self.confirm_deletion();
        assert_eq!(tally(&self.ending(worker)), "cancelled: 2 cancelled");
    }
}

#[test]
fn the_template_is_part_of_the_code_version_and_is_checked() {
    let project = project();
    let version = || project.json("check")["assets"][0]["version"].clone();
    let first = version();
    project.write(
        "pod.yaml",
        format!("\u{FEFF}# A comment\n{}", project.read("pod.yaml")).replace('\n', "\r\n"),
    );
    assert_eq!(version(), first);
    project.edit("pod.yaml", "1Gi", "2Gi");
    assert_ne!(version(), first);
    for (template, expected) in [
        ("spec: [", "is not YAML"),
        ("spec: 3", "is not a Pod"),
        ("kind: Job", "has no `spec.containers`"),
    ] {
        project.write("pod.yaml", template);
        assert_says(
            project.refuses("check"),
            &format!("infill.toml:4: in `template`: pod.yaml {expected}"),
        );
    }
    assert_says(
        Project::new("assets.a.kubernetes.command = 'true'").refuses("check"),
        "names no image",
    );
}

#[test]
fn a_cluster_that_cannot_be_reached_fails_the_run_and_says_why() {
    let mut project = project();
    let closed = format!("https://127.0.0.1:{}", crate::servers::postgres::free_port());
    let cluster = json!({ "server": closed, "insecure-skip-tls-verify": true });
    let config = json!({
        "current-context": "it", "clusters": [{ "name": "it", "cluster": cluster }],
        "contexts": [{ "name": "it", "context": { "cluster": "it" } }],
    });
    project.write("kubeconfig", config.to_string());
    project.env.push(("KUBECONFIG", project.path("kubeconfig").display().to_string()));
    let error = &project.exits(1, "run elsewhere")["failures"][0]["error"];
    assert_says(error, "cannot use Kubernetes");
    assert_says(error, "Connection refused");
}
