//! The Kubernetes control plane that all tests share, in which each test has a namespace.
//!
//! The API server and the Job controller are real. No container can run here, so a test plays the
//! kubelet and reports what became of each Pod.

use std::fs;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering};

use serde_json::{Value, json};

use super::kubelet::{ContainerLog, Kubelet};
use super::make_certificate;
use super::ports::ReservedPort;
use super::programs::output_of;
use super::shared::SharedProcesses;
use crate::support::{in_repository, until_some};

/// The cluster's only node. No scheduler runs, so a Pod's template must name it.
pub const NODE: &str = "test-node";

/// The namespace in which the manifests of `deploy/kubernetes` let a worker run Jobs.
const RUNS_NAMESPACE: &str = "infill-runs";

/// The kubeconfig file of a user with every right.
const ADMIN_KUBECONFIG: &str = "admin.kubeconfig";

/// The first test that needs the cluster starts it, and the others wait for that.
static CLUSTER: LazyLock<Cluster> = LazyLock::new(Cluster::start);

/// A namespace for one test, set up as `deploy/kubernetes` sets up the one for runs.
pub struct Namespace {
    name: String,
}

impl Namespace {
    pub fn create() -> Self {
        static CREATED: AtomicU32 = AtomicU32::new(0);
        let name = format!("{RUNS_NAMESPACE}-{}", CREATED.fetch_add(1, Ordering::Relaxed));
        let access = fs::read_to_string(in_repository("deploy/kubernetes/0-access.yaml")).unwrap();
        let manifest = format!("{name}.yaml");
        CLUSTER.write(&manifest, &access.replace(RUNS_NAMESPACE, &name));
        CLUSTER.kubectl(&["apply", "--validate=false", "-f", &manifest]);

        let token = CLUSTER.kubectl(&["create", "token", "infill-worker", "--namespace=infill"]);
        let kubeconfig = format!("{name}.kubeconfig");
        CLUSTER.write_kubeconfig(&kubeconfig, &token, &name);
        // The API server authorizes from a cache, which hears of a new role a moment later.
        CLUSTER.processes.until_ready("the worker's rights are in force", || {
            CLUSTER.succeeds(&kubeconfig, &["auth", "can-i", "create", "jobs"])
        });
        Self { name }
    }

    /// A kubeconfig for this namespace, with no more rights than the manifests give a worker.
    pub fn worker_kubeconfig(&self) -> PathBuf {
        CLUSTER.processes.folder().join(format!("{}.kubeconfig", self.name))
    }

    /// The `jobs` or the `pods` that carry the label of infill's run 1.
    pub fn list(&self, kind: &str) -> Vec<Value> {
        let list = self.kubectl(&["get", kind, "--selector=infill/run=1", "--output=json"]);
        serde_json::from_str::<Value>(&list).unwrap()["items"].as_array().unwrap().clone()
    }

    /// Waits until the Job controller has made the run's Pod, and returns it.
    #[track_caller]
    pub fn pod(&self) -> Value {
        until_some("the run has a Pod", || self.list("pods").pop())
    }

    /// Sets the status of the run's Pod and the state of its container, as a kubelet does.
    pub fn report(&self, mut pod_status: Value, container_state: Value) {
        let pod = self.pod();
        let container = &pod["spec"]["containers"][0];
        pod_status["containerStatuses"] = json!([{
            "name": container["name"],
            "image": container["image"],
            "imageID": "",
            "ready": false,
            "restartCount": 0,
            "state": container_state,
        }]);
        let name = pod["metadata"]["name"].as_str().unwrap();
        let patch = format!("--patch={}", json!({ "status": pod_status }));
        self.kubectl(&["patch", "pod", name, "--subresource=status", "--type=merge", &patch]);
    }

    /// Removes a Pod that is being deleted, as a kubelet does once its containers have stopped.
    pub fn finish_deleting_pod(&self) {
        self.kubectl(&["delete", "pods", "--all", "--force", "--grace-period=0"]);
    }

    /// Sets the whole log of the run's Pod.
    pub fn set_log(&self, text: &str) {
        self.set_rotated_log(text, 0);
    }

    /// Like [`Self::set_log`], but the kubelet no longer has the first `rotated_lines`.
    pub fn set_rotated_log(&self, text: &str, rotated_lines: usize) {
        CLUSTER.kubelet.set_log(&self.name, ContainerLog { text: text.to_owned(), rotated_lines });
    }

    /// Records a warning about the run's Pod, as a kubelet does.
    pub fn warn(&self, reason: &str, message: &str) {
        let pod = &self.pod()["metadata"];
        self.create_object(&json!({
            "apiVersion": "v1",
            "kind": "Event",
            "metadata": { "generateName": "warning-" },
            "involvedObject": { "kind": "Pod", "namespace": self.name, "name": pod["name"], "uid": pod["uid"] },
            "type": "Warning",
            "reason": reason,
            "message": message,
        }));
    }

    /// Makes a quota of `hard` Pods with `used` of them in use. No controller runs that would count them.
    pub fn set_quota(&self, hard: u32, used: u32) {
        let [hard, used] = [hard, used].map(|pods| json!({ "pods": pods.to_string() }));
        self.create_object(&json!({
            "apiVersion": "v1", "kind": "ResourceQuota", "metadata": { "name": "pods" }, "spec": { "hard": hard },
        }));
        let patch = format!("--patch={}", json!({ "status": { "hard": hard, "used": used } }));
        self.kubectl(&["patch", "quota", "pods", "--subresource=status", "--type=merge", &patch]);
    }

    fn create_object(&self, object: &Value) {
        let file = format!("{}.json", self.name);
        CLUSTER.write(&file, &object.to_string());
        self.kubectl(&["create", "--validate=false", "-f", &file]);
    }

    /// Runs kubectl in this namespace, with every right.
    #[track_caller]
    pub fn kubectl(&self, args: &[&str]) -> String {
        CLUSTER.kubectl(&[args, &["--namespace", &self.name]].concat())
    }
}

pub fn api_server_address() -> SocketAddr {
    CLUSTER.api_port.address()
}

/// Checks every manifest in `deploy/kubernetes` against the API server's schemas, and applies it.
pub fn apply_deployment_manifests() -> String {
    let manifests = in_repository("deploy/kubernetes");
    CLUSTER.kubectl(&["apply", "--validate=strict", "-f", manifests.to_str().unwrap()])
}

struct Cluster {
    processes: SharedProcesses,
    kubelet: Kubelet,
    api_port: ReservedPort,
    etcd_port: ReservedPort,
    etcd_peer_port: ReservedPort,
}

impl Cluster {
    fn start() -> Self {
        let processes = SharedProcesses::new();
        make_certificate(processes.folder(), "tls");
        let cluster = Self {
            kubelet: Kubelet::start(processes.folder()),
            processes,
            api_port: ReservedPort::new(),
            etcd_port: ReservedPort::new(),
            etcd_peer_port: ReservedPort::new(),
        };
        cluster.start_etcd();
        cluster.start_api_server();
        cluster.start_daemon(&format!(
            "kube-controller-manager --kubeconfig={ADMIN_KUBECONFIG} --controllers=job,garbagecollector
             --leader-elect=false --secure-port=0"
        ));
        cluster.add_node();
        // This makes the worker's service account, which two tests would otherwise race to make.
        let access = in_repository("deploy/kubernetes/0-access.yaml");
        cluster.kubectl(&["apply", "--validate=false", "-f", access.to_str().unwrap()]);
        cluster
    }

    fn start_etcd(&self) {
        let (clients, peers) = (self.etcd_port.address(), self.etcd_peer_port.address());
        self.start_daemon(&format!(
            "etcd --data-dir=etcd --unsafe-no-fsync --listen-client-urls=http://{clients}
             --advertise-client-urls=http://{clients} --listen-peer-urls=http://{peers}"
        ));
        // The API server gives up if etcd keeps it waiting.
        self.processes.until_ready("etcd listens", || self.etcd_port.has_listener());
    }

    fn start_api_server(&self) {
        self.write("tokens.csv", "admin-token,admin,1,system:masters\n");
        self.write_kubeconfig(ADMIN_KUBECONFIG, "admin-token", RUNS_NAMESPACE);
        let (etcd, port) = (self.etcd_port.address(), &self.api_port);
        self.start_daemon(&format!(
            "kube-apiserver --etcd-servers=http://{etcd} --bind-address=127.0.0.1 --advertise-address=127.0.0.1
             --secure-port={port} --tls-cert-file=tls.crt --tls-private-key-file=tls.key --cert-dir=.
             --endpoint-reconciler-type=none --service-cluster-ip-range=10.96.0.0/24 --token-auth-file=tokens.csv
             --authorization-mode=RBAC --disable-admission-plugins=ServiceAccount --kubelet-preferred-address-types=InternalIP
             --service-account-issuer=test --service-account-key-file=tls.crt --service-account-signing-key-file=tls.key"
        ));
        self.processes.until_ready("the API server is ready", || {
            self.succeeds(ADMIN_KUBECONFIG, &["get", "--raw=/readyz"])
        });
    }

    /// The Node tells the API server where to ask for the logs of its Pods.
    fn add_node(&self) {
        let node = json!({
            "apiVersion": "v1",
            "kind": "Node",
            "metadata": { "name": NODE },
            "status": {
                "addresses": [{ "type": "InternalIP", "address": "127.0.0.1" }],
                "daemonEndpoints": { "kubeletEndpoint": { "Port": self.kubelet.port } },
            },
        });
        self.write("node.json", &node.to_string());
        self.kubectl(&["create", "-f", "node.json"]);
    }

    fn start_daemon(&self, command_line: &str) {
        let mut words = command_line.split_whitespace();
        let program = words.next().unwrap();
        self.processes.start_daemon(program, self.processes.command(program).args(words));
    }

    fn write(&self, file: &str, text: &str) {
        fs::write(self.processes.folder().join(file), text).unwrap();
    }

    fn write_kubeconfig(&self, file: &str, token: &str, namespace: &str) {
        let cluster = json!({
            "server": format!("https://{}", self.api_port.address()),
            "certificate-authority": self.processes.folder().join("tls.crt"),
        });
        let context = json!({ "cluster": "test", "user": "test", "namespace": namespace });
        let config = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "test",
            "clusters": [{ "name": "test", "cluster": cluster }],
            "users": [{ "name": "test", "user": { "token": token } }],
            "contexts": [{ "name": "test", "context": context }],
        });
        self.write(file, &config.to_string());
    }

    /// Runs kubectl with every right, and returns what it prints.
    #[track_caller]
    fn kubectl(&self, args: &[&str]) -> String {
        output_of(&mut self.kubectl_command(ADMIN_KUBECONFIG, args))
    }

    /// Whether kubectl succeeds with these arguments.
    fn succeeds(&self, kubeconfig: &str, args: &[&str]) -> bool {
        self.kubectl_command(kubeconfig, args).output().unwrap().status.success()
    }

    fn kubectl_command(&self, kubeconfig: &str, args: &[&str]) -> Command {
        let mut command = self.processes.command("kubectl");
        command.args(["--kubeconfig", kubeconfig, "--cache-dir=cache"]).args(args);
        command
    }
}
