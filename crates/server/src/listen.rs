//! Accepts connections, and gives up on those that stall.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::ConnectInfo;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use rustix::process::{Resource, getrlimit};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Semaphore, watch};

const MAX_CONNECTIONS: u64 = 2048;
/// The buffer for a request's line and headers, and for the part of a response that waits to be sent.
/// hyper may let it grow to twice this, so it bounds memory and is not the limit on a request.
const BUFFER_BYTES: usize = 64 * 1024;
/// How long a client may take to send its headers, or to accept any more of a response.
const STALL_TIMEOUT: Duration = Duration::from_secs(30);
/// How long requests in flight may hold up a shutdown.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(2);

/// Serves until `stopping` turns true, and then gives the open connections a moment to finish.
pub async fn serve(listener: TcpListener, router: Router, stopping: watch::Receiver<bool>) {
    // Half of the files that the process may open are left for its runs and its store.
    let max_connections =
        (getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX) / 2).min(MAX_CONNECTIONS) as u32;
    let connection_slots = Arc::new(Semaphore::new(max_connections as usize));
    let accept = async {
        while let Ok(slot) = connection_slots.clone().acquire_owned().await {
            let Ok((socket, peer)) = listener.accept().await else {
                // Accepting fails while the process is out of files, and must not spin until that passes.
                tokio::time::sleep(Duration::from_millis(50)).await;
                continue;
            };
            let connection = serve_connection(socket, peer, router.clone(), stopping.clone());
            tokio::spawn(async move {
                connection.await;
                drop(slot);
            });
        }
    };
    tokio::select! {
        () = accept => {}
        () = until_stopping(stopping.clone()) => {}
    }
    drop(listener);
    tokio::time::timeout(DRAIN_TIMEOUT, connection_slots.acquire_many(max_connections)).await.ok();
}

async fn serve_connection(
    socket: TcpStream,
    peer: SocketAddr,
    router: Router,
    stopping: watch::Receiver<bool>,
) {
    socket.set_nodelay(true).ok();
    #[cfg(target_os = "linux")]
    rustix::net::sockopt::set_tcp_user_timeout(&socket, STALL_TIMEOUT.as_millis() as u32).ok();
    let router = TowerToHyperService::new(router);
    let service = service_fn(move |mut request: hyper::Request<hyper::body::Incoming>| {
        request.extensions_mut().insert(ConnectInfo(peer));
        router.call(request)
    });
    let mut builder = http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(STALL_TIMEOUT).max_buf_size(BUFFER_BYTES);
    let mut connection = std::pin::pin!(builder.serve_connection(TokioIo::new(socket), service));
    tokio::select! {
        _ = connection.as_mut() => return,
        () = until_stopping(stopping) => connection.as_mut().graceful_shutdown(),
    }
    connection.await.ok();
}

pub async fn until_stopping(mut stopping: watch::Receiver<bool>) {
    stopping.wait_for(|stopping| *stopping).await.ok();
}
