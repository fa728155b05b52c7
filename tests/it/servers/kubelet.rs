//! Stands in for the one part of a kubelet that the API server calls: the endpoint for Pods' logs.

use std::collections::HashMap;
use std::net::TcpListener;
use std::path::Path;
use std::sync::{Arc, Mutex};

use jiff::{SignedDuration, Timestamp};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ServerConfig, ServerConnection, StreamOwned};

use super::endpoint::{Received, Response};

/// The time of a log's first line. Each further line is one second later.
const FIRST_LINE_AT: Timestamp = Timestamp::constant(1_700_000_000, 500);

/// All that a container has printed, of which the first lines may have been rotated away.
#[derive(Clone, Default)]
pub struct ContainerLog {
    pub text: String,
    pub rotated_lines: usize,
}

impl ContainerLog {
    /// What the kubelet serves for a request, which may ask for `timestamps` and for a `sinceTime`.
    fn served_for(&self, request_line: &str) -> String {
        let since =
            request_line.split(['?', '&']).find_map(|field| field.strip_prefix("sinceTime="));
        let since = since.map(|time| time.replace("%3A", ":").parse::<Timestamp>().unwrap());
        let lines = self.text.split_inclusive('\n').zip(0..).skip(self.rotated_lines);
        let timed =
            lines.map(|(line, index)| (FIRST_LINE_AT + SignedDuration::from_secs(index), line));
        let has_times = request_line.contains("timestamps=true");
        let served = |(time, line): (Timestamp, &str)| {
            if has_times { format!("{time} {line}") } else { line.to_owned() }
        };
        timed.filter(|(time, _)| Some(*time) >= since).map(served).collect()
    }
}

/// An HTTPS server that gives every Pod of a namespace the same log.
pub struct Kubelet {
    pub port: u16,
    logs_by_namespace: Arc<Mutex<HashMap<String, ContainerLog>>>,
}

impl Kubelet {
    /// `folder` holds `tls.crt` and `tls.key`.
    pub fn start(folder: &Path) -> Self {
        let tls = Arc::new(tls_config(folder));
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let kubelet =
            Self { port: listener.local_addr().unwrap().port(), logs_by_namespace: Arc::default() };
        let logs = kubelet.logs_by_namespace.clone();
        std::thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                let (connection, logs) =
                    (ServerConnection::new(tls.clone()).unwrap(), logs.clone());
                std::thread::spawn(move || {
                    let mut stream = StreamOwned::new(connection, socket);
                    let Some(request) = Received::read(&mut stream) else { return };
                    // The path is /containerLogs/NAMESPACE/POD/CONTAINER.
                    let namespace = request.line.split('/').nth(2).unwrap();
                    let log = logs.lock().unwrap().get(namespace).cloned().unwrap_or_default();
                    Response::with("200 OK", &log.served_for(&request.line)).send(stream);
                });
            }
        });
        kubelet
    }

    pub fn set_log(&self, namespace: &str, log: ContainerLog) {
        self.logs_by_namespace.lock().unwrap().insert(namespace.to_owned(), log);
    }
}

fn tls_config(folder: &Path) -> ServerConfig {
    let certificate = CertificateDer::from_pem_file(folder.join("tls.crt")).unwrap();
    let key = PrivateKeyDer::from_pem_file(folder.join("tls.key")).unwrap();
    #[expect(deprecated, reason = "ring is what the product links, and this is only loopback")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(vec![certificate], key)
        .unwrap()
}
