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

const MOST_CONNECTIONS: u64 = 2048;
/// For a request's line and headers, and for the part of a response that waits to be sent.
const BUFFER_BYTES: usize = 64 * 1024;
/// For a client to send its headers, or to take any more of a response.
const STALL: Duration = Duration::from_secs(30);
/// How long requests in flight may hold up a shutdown.
const DRAIN: Duration = Duration::from_secs(2);

pub async fn serve(listener: TcpListener, router: Router, stopping: watch::Receiver<bool>) {
    // The other half of the process's files are left to its runs and its store.
    let most =
        (getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX) / 2).min(MOST_CONNECTIONS) as u32;
    let places = Arc::new(Semaphore::new(most as usize));
    let accept = async {
        while let Ok(place) = places.clone().acquire_owned().await {
            let Ok((socket, peer)) = listener.accept().await else {
                tokio::time::sleep(Duration::from_millis(50)).await;
                continue;
            };
            let talk = talk(socket, peer, router.clone(), stopping.clone());
            tokio::spawn(async move {
                talk.await;
                drop(place);
            });
        }
    };
    tokio::select! {
        () = accept => {}
        () = until_stopping(stopping.clone()) => {}
    }
    drop(listener);
    tokio::time::timeout(DRAIN, places.acquire_many(most)).await.ok();
}

async fn talk(
    socket: TcpStream,
    peer: SocketAddr,
    router: Router,
    stopping: watch::Receiver<bool>,
) {
    socket.set_nodelay(true).ok();
    #[cfg(target_os = "linux")]
    rustix::net::sockopt::set_tcp_user_timeout(&socket, STALL.as_millis() as u32).ok();
    let router = TowerToHyperService::new(router);
    let service = service_fn(move |mut request: hyper::Request<hyper::body::Incoming>| {
        request.extensions_mut().insert(ConnectInfo(peer));
        router.call(request)
    });
    let mut builder = http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(STALL).max_buf_size(BUFFER_BYTES);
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
