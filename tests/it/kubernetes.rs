//! Assets that are built by Kubernetes Jobs, against a real control plane.
//!
//! The tests share one cluster. Each has its own project and its own namespace, in which the worker
//! has only the rights that `deploy/kubernetes` gives it.

use serde_json::{Value, json};

use crate::servers::kubernetes::{NODE, Namespace, api_server_address, apply_deployment_manifests};
use crate::servers::ports::ReservedPort;
use crate::servers::tunnel::Tunnel;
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

/// A project with a Pod template, and no cluster yet.
fn project() -> Project {
    let project = Project::new(CONFIG);
    let pod = format!(
        "kind: Pod\nspec:\n  nodeName: {NODE}\n  containers:\n    - name: job\n      image: example/job:1\n      resources:\n        limits: {{ memory: 1Gi }}\n"
    );
    project.write("pod.yaml", pod);
    project
}

/// A project and its namespace. Each test launches one backfill of one run, so both have the id 1.
struct JobTest {
    project: Project,
    namespace: Namespace,
}

impl JobTest {
    fn new() -> Self {
        let (mut project, namespace) = (project(), Namespace::create());
        project.env.push(("KUBECONFIG", namespace.worker_kubeconfig().display().to_string()));
        Self { project, namespace }
    }

    /// Launches two partitions as one run, and returns its worker once the run's Pod is there.
    fn launch(&self) -> Process {
        self.launch_with("")
    }

    /// Like [`Self::launch`], with further options of `infill launch`.
    fn launch_with(&self, options: &str) -> Process {
        self.project.json(format!("launch a -p 2024-01-01..2024-01-02 {options}").trim_end());
        let worker = self.project.spawn("worker --until-idle");
        self.namespace.pod();
        worker
    }

    fn start_container(&self) {
        self.namespace.report(json!({ "phase": "Running" }), json!({ "running": {} }));
    }

    /// `output` is the termination message, which is what the container wrote to `$INFILL_OUTPUT`.
    fn end_container(&self, exit_code: i32, reason: &str, output: &str) {
        let phase = if exit_code == 0 { "Succeeded" } else { "Failed" };
        let ending = json!({ "exitCode": exit_code, "reason": reason, "message": output });
        self.namespace.report(json!({ "phase": phase }), json!({ "terminated": ending }));
    }

    /// Waits until the Pod is being deleted, checks that the run lasts for as long as the Pod does,
    /// and then lets the Pod go.
    fn confirm_deletion(&self) {
        until("the Pod is being deleted", || {
            self.namespace.pod()["metadata"]["deletionTimestamp"].is_string()
        });
        let running = &self.project.json("backfills 1")["counts"]["running"];
        assert_eq!(running, 2, "the run ended before its Pod");
        self.namespace.finish_deleting_pod();
    }

    /// Waits until the worker has ended, and returns the backfill.
    fn backfill_after(&self, worker: Process) -> Value {
        worker.wait().json(0);
        self.project.json("backfills 1")
    }

    fn log(&self) -> String {
        self.project.run("logs 1").stdout
    }
}

#[test]
#[ignore = "needs Kubernetes"]
fn the_deployment_manifests_pass_strict_validation() {
    assert_says(apply_deployment_manifests(), "deployment.apps/infill-worker created");
}

#[test]
#[ignore = "needs Kubernetes"]
fn a_pod_is_its_template_with_the_runs_image_command_window_and_keys() {
    let test = JobTest::new();
    let _worker = test.launch_with("--param note=$(SECRET)");
    let pod = test.namespace.pod();
    let container = &pod["spec"]["containers"][0];
    assert_eq!(
        [&container["image"], &container["resources"]["limits"]["memory"]],
        ["example/job:2", "1Gi"]
    );
    // Without the second `$`, Kubernetes would put in the value of the variable.
    assert_eq!(container["command"], json!(["job", "2024-01-01", "$$(SECRET)"]));
    let end_date = json!({ "name": "INFILL_END_DATE", "value": "2024-01-03" });
    assert!(container["env"].as_array().unwrap().contains(&end_date));
    assert_eq!(pod["metadata"]["annotations"]["infill/partitions"], "2024-01-01\n2024-01-02\n");
}

#[test]
#[ignore = "needs Kubernetes"]
fn a_success_brings_its_log_and_results_and_its_job_is_removed() {
    let test = JobTest::new();
    let worker = test.launch();
    test.namespace.set_log("started\n");
    test.start_container();
    until("its log shows while it runs", || test.log() == "started\n");
    test.namespace.set_log("started\ndone\n");
    test.end_container(0, "Completed", r#"{"partition": "2024-01-02", "metadata": {"rows": 7}}"#);
    assert_eq!(tally(&test.backfill_after(worker)), "succeeded: 2 succeeded");
    assert_eq!(test.log(), "started\ndone\n");
    assert_eq!(test.project.json("why a 2024-01-02")["metadata"]["rows"], 7);
    assert_eq!(test.namespace.list("jobs").len(), 0);
}

#[test]
#[ignore = "needs Kubernetes"]
fn a_failure_keeps_what_was_reported() {
    let test = JobTest::new();
    let worker = test.launch();
    test.namespace.set_log("no such table\n");
    test.end_container(3, "Error", r#"{"partition": "2024-01-01", "status": "materialized"}"#);
    let backfill = test.backfill_after(worker);
    assert_eq!(tally(&backfill), "failed: 1 failed, 1 succeeded");
    assert_eq!(column(&backfill["failures"], "error"), ["exit code 3: no such table"]);
    assert_eq!(test.namespace.list("pods").len(), 1, "Kubernetes tried again by itself");
}

#[test]
#[ignore = "needs Kubernetes"]
fn a_kill_for_memory_is_named() {
    let test = JobTest::new();
    let worker = test.launch();
    test.end_container(137, "OOMKilled", "");
    assert_says(&test.backfill_after(worker)["failures"], "killed for lack of memory (OOMKilled)");
}

#[test]
#[ignore = "needs Kubernetes"]
fn an_eviction_is_named() {
    let test = JobTest::new();
    let worker = test.launch();
    let status =
        json!({ "phase": "Failed", "reason": "Evicted", "message": "The node was low on disk." });
    let ending = json!({ "exitCode": 137, "reason": "ContainerStatusUnknown", "message": "It was not found." });
    test.namespace.report(status, json!({ "terminated": ending }));
    assert_eq!(
        column(&test.backfill_after(worker)["failures"], "error"),
        ["its Pod was evicted: The node was low on disk."]
    );
}

#[test]
#[ignore = "needs Kubernetes"]
fn an_image_that_cannot_be_pulled_is_named_and_its_job_removed() {
    let test = JobTest::new();
    let worker = test.launch();
    let state = json!({ "waiting": { "reason": "ImagePullBackOff", "message": "not found" } });
    test.namespace.report(json!({}), state);
    test.confirm_deletion();
    assert_says(
        &test.backfill_after(worker)["failures"],
        "the image example/job:2 cannot be pulled: not found",
    );
}

#[test]
#[ignore = "needs Kubernetes"]
fn a_termination_message_that_was_cut_is_not_trusted() {
    let test = JobTest::new();
    let worker = test.launch();
    test.end_container(0, "Completed", &"{ }\n".repeat(1024));
    assert_says(&test.backfill_after(worker)["failures"], "cut at the 4,096 bytes");

    let test = JobTest::new();
    let helpers = ["a", "b", "c"].map(|name| format!("    - {{ name: {name}, image: helper }}\n"));
    test.project.edit(
        "pod.yaml",
        "  containers:",
        &format!("  initContainers:\n{}  containers:", helpers.concat()),
    );
    let worker = test.launch();
    test.end_container(0, "Completed", &"{ }\n".repeat(768));
    assert_says(&test.backfill_after(worker)["failures"], "cut at the 3,072 bytes");
}

#[test]
#[ignore = "needs Kubernetes"]
fn a_job_whose_pod_was_collected_before_its_report_was_read_is_not_green() {
    let test = JobTest::new();
    drop(test.launch());
    test.end_container(0, "Completed", r#"{"partition": "2024-01-02", "status": "failed"}"#);
    until("the Job is complete", || {
        test.namespace.list("jobs")[0]["status"]["completionTime"].is_string()
    });
    test.namespace.finish_deleting_pod();
    assert_eq!(test.project.work(1), "failed: 2 failed");
    assert_says(
        &test.project.json("backfills 1")["failures"],
        "its Pod was removed before a worker read",
    );
}

#[test]
#[ignore = "needs Kubernetes"]
fn a_command_that_exits_0_because_it_is_evicted_is_not_green() {
    let test = JobTest::new();
    let worker = test.launch();
    let evicted =
        json!({ "type": "DisruptionTarget", "status": "True", "message": "The node is drained." });
    let exited = json!({ "terminated": { "exitCode": 0, "reason": "Completed" } });
    test.namespace.report(json!({ "phase": "Succeeded", "conditions": [evicted] }), exited);
    assert_says(
        &test.backfill_after(worker)["failures"],
        "was being evicted: The node is drained.",
    );
}

#[test]
#[ignore = "needs Kubernetes"]
fn a_pod_that_is_refused_for_good_fails_the_run_with_the_cause() {
    let test = JobTest::new();
    test.project.edit("pod.yaml", "spec:", "spec:\n  hostNetwork: true");
    assert_says(test.project.failure_of("run a -p 2024-01-01"), "violates PodSecurity");

    let test = JobTest::new();
    test.namespace.set_quota(0, 0);
    assert_says(test.project.failure_of("run a -p 2024-01-01"), "exceeded quota");
}

#[test]
#[ignore = "needs Kubernetes"]
fn a_full_quota_is_waited_for_and_named_in_the_log() {
    let test = JobTest::new();
    test.namespace.set_quota(1, 1);
    let running = test.project.spawn("run a -p 2024-01-01");
    until("the log says why", || {
        test.log().contains("FailedCreate") && test.log().contains("exceeded quota")
    });
    test.namespace.kubectl(&["delete", "quota", "pods"]);
    test.end_container(0, "Completed", "");
    assert_eq!(tally(&running.wait().json(0)), "succeeded: 1 succeeded");
}

#[test]
#[ignore = "needs Kubernetes"]
fn a_slow_volume_is_waited_for_and_a_missing_secret_fails_by_name() {
    let test = JobTest::new();
    let worker = test.launch();
    test.namespace.warn("FailedMount", "Unable to attach or mount volumes: timed out");
    until("the log says why", || test.log().contains("Unable to attach"));
    test.namespace.warn(
        "FailedMount",
        r#"MountVolume.SetUp failed for volume "keys" : secret "api-keys" not found"#,
    );
    test.confirm_deletion();
    assert_says(&test.backfill_after(worker)["failures"][0]["error"], "api-keys");
}

#[test]
#[ignore = "needs Kubernetes"]
fn a_throttled_pull_is_given_some_minutes() {
    let throttled =
        json!({ "waiting": { "reason": "ImagePullBackOff", "message": "429 Too Many Requests" } });
    let test = JobTest::new();
    let worker = test.launch();
    test.namespace.report(json!({}), throttled.clone());
    until("the log says why", || test.log().contains("being pulled again: 429"));
    test.namespace.report(json!({ "startTime": "2024-01-01T00:00:00Z" }), throttled);
    test.confirm_deletion();
    assert_says(&test.backfill_after(worker)["failures"], "cannot be pulled: 429");
}

#[test]
#[ignore = "needs Kubernetes"]
fn a_log_goes_on_after_it_is_rotated() {
    let test = JobTest::new();
    let _worker = test.launch();
    test.namespace.set_log("a long first line\nsecond\n");
    test.start_container();
    until("its log shows", || test.log() == "a long first line\nsecond\n");
    test.namespace.set_rotated_log("a long first line\nsecond\nthird\n", 2);
    until("its log goes on", || test.log() == "a long first line\nsecond\nthird\n");
}

#[test]
#[ignore = "needs Kubernetes"]
fn the_cluster_is_reached_through_a_proxy() {
    let (mut test, proxy) = (JobTest::new(), Tunnel::to(api_server_address()));
    let no_exceptions = ["NO_PROXY", "no_proxy"].map(|name| (name, String::new()));
    test.project.env.extend(no_exceptions.into_iter().chain([("HTTPS_PROXY", proxy.url.clone())]));
    let worker = test.launch();
    test.end_container(0, "Completed", "");
    assert_eq!(tally(&test.backfill_after(worker)), "succeeded: 2 succeeded");
    assert_eq!(proxy.request_lines()[0], format!("CONNECT {}", api_server_address()));
}

#[test]
#[ignore = "needs Kubernetes"]
fn cancel_waits_until_the_pod_is_gone() {
    let test = JobTest::new();
    let worker = test.launch();
    test.start_container();
    test.project.json("cancel 1");
    test.confirm_deletion();
    assert_eq!(tally(&test.backfill_after(worker)), "cancelled: 2 cancelled");
    assert_eq!((test.namespace.list("jobs").len(), test.namespace.list("pods").len()), (0, 0));
}

#[test]
#[ignore = "needs Kubernetes"]
fn a_successor_attaches_and_starts_no_second_job() {
    let test = JobTest::new();
    let killed = test.launch();
    test.namespace.set_log("one\n");
    test.start_container();
    until("its log shows", || test.log() == "one\n");
    let job_id = test.namespace.list("jobs")[0]["metadata"]["uid"].clone();
    drop(killed);

    test.namespace.set_log("one\ntwo\n");
    let successor = test.project.spawn("worker --until-idle");
    until("the successor has attached", || test.log() == "one\ntwo\n");
    let jobs = test.namespace.list("jobs");
    assert_eq!((jobs.len(), &jobs[0]["metadata"]["uid"]), (1, &job_id));
    test.end_container(0, "Completed", "");
    assert_eq!(tally(&test.backfill_after(successor)), "succeeded: 2 succeeded");
    assert_eq!(column(&test.project.json("runs 1"), "state"), ["succeeded"]);
}

#[test]
#[ignore = "needs Kubernetes"]
fn a_job_that_ended_with_no_worker_is_recorded_by_the_next() {
    let test = JobTest::new();
    drop(test.launch());
    test.end_container(0, "Completed", r#"{"partition": "2024-01-02", "status": "failed"}"#);
    assert_eq!(test.project.work(1), "failed: 1 failed, 1 succeeded");
    assert_eq!(column(&test.project.json("runs 1"), "id").len(), 1);
}

#[test]
#[ignore = "needs Kubernetes"]
fn a_namespace_without_rights_fails_the_run() {
    assert_says(&JobTest::new().project.exits(1, "run elsewhere")["failures"], "is forbidden");
}

#[test]
#[ignore = "needs Kubernetes"]
fn a_job_of_a_removed_asset_can_still_be_cancelled() {
    let test = JobTest::new();
    drop(test.launch());
    test.project.write("infill.toml", "");
    test.project.json("cancel 1");
    let worker = test.project.spawn("worker --until-idle");
    test.confirm_deletion();
    assert_eq!(tally(&test.backfill_after(worker)), "cancelled: 2 cancelled");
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
    let closed_port = ReservedPort::new();
    let server = format!("https://{}", closed_port.address());
    let cluster = json!({ "server": server, "insecure-skip-tls-verify": true });
    let config = json!({
        "current-context": "test",
        "clusters": [{ "name": "test", "cluster": cluster }],
        "contexts": [{ "name": "test", "context": { "cluster": "test" } }],
    });
    project.write("kubeconfig", config.to_string());
    project.env.push(("KUBECONFIG", project.path("kubeconfig").display().to_string()));
    let error = &project.exits(1, "run elsewhere")["failures"][0]["error"];
    assert_says(error, "cannot use Kubernetes");
    assert_says(error, "Connection refused");
}

#[test]
#[ignore = "needs Kubernetes"]
fn the_doctor_finds_missing_rights_and_a_refused_template_and_makes_no_job() {
    let test = JobTest::new();
    let report = test.project.diagnose("cluster");
    assert_says(&report, "would accept the Job => -");
    assert_says(&report, "failed infill: in the namespace infill, this user may not create jobs");
    test.project.edit("pod.yaml", "name: job", "name: Not_A_Name");
    assert_says(test.project.diagnose("cluster"), "would refuse the Job");
    assert!(test.namespace.list("jobs").is_empty());
}
