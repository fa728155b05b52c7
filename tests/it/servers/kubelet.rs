//! Stands in for the one part of a kubelet that the API server calls: the endpoint for Pods' logs.

use std::collections::HashMap;
use std::net::TcpListener;
use std::path::Path;
use std::sync::{Arc, Mutex};

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ServerConfig, ServerConnection, StreamOwned};

use super::endpoint::{Received, Response};

/// An HTTPS server that gives every Pod of a namespace the same log.
pub struct Kubelet {
    pub port: u16,
    logs_by_namespace: Arc<Mutex<HashMap<String, String>>>,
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
                    Response::with("200 OK", &log).send(stream);
                });
            }
        });
        kubelet
    }

    pub fn set_log(&self, namespace: &str, text: &str) {
        self.logs_by_namespace.lock().unwrap().insert(namespace.to_owned(), text.to_owned());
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
