//! A real API server and Job controller. No container can run, so the test plays the kubelet.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::make_certificate;
use super::postgres::{free_port, output_of};
use crate::support::{Process, until};

pub const NODE: &str = "test-node";

pub struct Cluster {
    _servers: Vec<Process>,
    dir: TempDir,
    port: u16,
}

impl Cluster {
    /// With the manifests in `deploy/kubernetes` applied.
    pub fn start() -> Self {
        let mut cluster =
            Self { _servers: Vec::new(), dir: TempDir::new().unwrap(), port: free_port() };
        let (dir, port, etcd, peers) =
            (cluster.dir.path().to_owned(), cluster.port, free_port(), free_port());
        make_certificate(&dir, "tls");
        std::fs::write(dir.join("tokens.csv"), "admin-token,admin,1,system:masters\n").unwrap();
        cluster.write_kubeconfig("admin", "admin-token");
        let start = |line: String| {
            let mut words = line.split_whitespace();
            Process::of(Command::new(words.next().unwrap()).args(words).current_dir(&dir))
        };
        cluster._servers.push(start(format!(
            "etcd --data-dir=etcd --unsafe-no-fsync --listen-client-urls=http://127.0.0.1:{etcd}
             --advertise-client-urls=http://127.0.0.1:{etcd} --listen-peer-urls=http://127.0.0.1:{peers}"
        )));
        cluster._servers.push(start(format!(
            "kube-apiserver --etcd-servers=http://127.0.0.1:{etcd} --bind-address=127.0.0.1 --advertise-address=127.0.0.1
             --secure-port={port} --tls-cert-file=tls.crt --tls-private-key-file=tls.key --cert-dir=.
             --endpoint-reconciler-type=none --service-cluster-ip-range=10.96.0.0/24 --token-auth-file=tokens.csv
             --authorization-mode=RBAC --disable-admission-plugins=ServiceAccount --kubelet-preferred-address-types=InternalIP
             --service-account-issuer=test --service-account-key-file=tls.crt --service-account-signing-key-file=tls.key"
        )));
        until("the API server is ready", || {
            cluster.command(&["get", "--raw=/readyz"]).output().unwrap().status.success()
        });
        cluster._servers.push(start(
            "kube-controller-manager --kubeconfig=admin --controllers=job,garbagecollector --leader-elect=false --secure-port=0".to_owned(),
        ));

        let manifests = Path::new(env!("CARGO_MANIFEST_DIR")).join("deploy/kubernetes");
        cluster.kubectl(&["apply", "--validate=strict", "-f", manifests.to_str().unwrap()]);
        cluster.write_kubeconfig(
            "worker",
            &cluster.kubectl(&["create", "token", "infill-worker", "--namespace=infill"]),
        );
        let status = json!({
            "addresses": [{ "type": "InternalIP", "address": "127.0.0.1" }],
            "daemonEndpoints": { "kubeletEndpoint": { "Port": serve_logs(&dir) } },
        });
        let node = json!({ "apiVersion": "v1", "kind": "Node", "metadata": { "name": NODE }, "status": status });
        std::fs::write(dir.join("node.json"), node.to_string()).unwrap();
        cluster.kubectl(&["create", "-f", "node.json"]);
        cluster
    }

    /// With no more rights than the manifests give a worker.
    pub fn worker_kubeconfig(&self) -> PathBuf {
        self.dir.path().join("worker")
    }

    fn write_kubeconfig(&self, name: &str, token: &str) {
        let cluster = json!({ "server": format!("https://127.0.0.1:{}", self.port), "certificate-authority": self.dir.path().join("tls.crt") });
        let config = json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "it",
            "clusters": [{ "name": "it", "cluster": cluster }],
            "users": [{ "name": "it", "user": { "token": token } }],
            "contexts": [{ "name": "it", "context": { "cluster": "it", "user": "it", "namespace": "infill-runs" } }],
        });
        std::fs::write(self.dir.path().join(name), config.to_string()).unwrap();
    }

    fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new("kubectl");
        command
            .args(["--kubeconfig=admin", "--cache-dir=cache"])
            .args(args)
            .current_dir(self.dir.path());
        command
    }

    #[track_caller]
    pub fn kubectl(&self, args: &[&str]) -> String {
        output_of(&mut self.command(args))
    }

    pub fn list(&self, kind: &str, run: u32) -> Vec<Value> {
        let list =
            self.kubectl(&["get", kind, &format!("--selector=infill/run={run}"), "--output=json"]);
        serde_json::from_str::<Value>(&list).unwrap()["items"].as_array().unwrap().clone()
    }

    /// Waits for the Job controller to make it.
    pub fn pod(&self, run: u32) -> Value {
        let mut pod = None;
        until(&format!("run {run} has a Pod"), || {
            pod = self.list("pods", run).pop();
            pod.is_some()
        });
        pod.unwrap()
    }

    /// As the kubelet would. `state` is that of the Pod's container.
    pub fn report(&self, run: u32, mut status: Value, state: Value) {
        let pod = self.pod(run);
        let container = &pod["spec"]["containers"][0];
        status["containerStatuses"] = json!([{
            "name": container["name"], "image": container["image"], "imageID": "", "ready": false, "restartCount": 0, "state": state,
        }]);
        let patch = json!({ "status": status }).to_string();
        self.kubectl(&[
            "patch",
            "pod",
            pod["metadata"]["name"].as_str().unwrap(),
            "--subresource=status",
            "--type=merge",
            "--patch",
            &patch,
        ]);
    }

    /// What every Pod's log is from now on.
    pub fn set_log(&self, text: &str) {
        std::fs::write(self.dir.path().join("log"), text).unwrap();
    }
}

/// The kubelet's log endpoint, to which the API server passes requests. Returns its port.
fn serve_logs(dir: &Path) -> u16 {
    let certificate = CertificateDer::from_pem_file(dir.join("tls.crt")).unwrap();
    let key = PrivateKeyDer::from_pem_file(dir.join("tls.key")).unwrap();
    #[expect(deprecated, reason = "ring is what the product links, and this is only loopback")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let tls = Arc::new(
        rustls::ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(vec![certificate], key)
            .unwrap(),
    );
    let (listener, log) = (TcpListener::bind("127.0.0.1:0").unwrap(), dir.join("log"));
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        for socket in listener.incoming().flatten() {
            let mut stream = rustls::StreamOwned::new(
                rustls::ServerConnection::new(tls.clone()).unwrap(),
                socket,
            );
            BufReader::new(&mut stream).lines().map_while(Result::ok).find(String::is_empty);
            let text = std::fs::read_to_string(&log).unwrap_or_default();
            write!(
                stream,
                "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{text}",
                text.len()
            )
            .ok();
        }
    });
    port
}
