//! `serve` and `worker`.

use std::net::SocketAddr;
use std::pin::Pin;

use serde_json::json;
use tokio::net::TcpListener;

use super::args::{ServeArgs, WorkerArgs};
use super::{Context, Exit, signals};
use crate::engine::{Order, WorkerOptions};
use crate::service::Service;
use crate::wire::{Error, Result};

const CREATE_TOKEN: &str = "infill token create NAME --role operator";

/// Serves the dashboard and the REST API on a listener. `main.rs` hands this to the command line,
/// which therefore depends on no HTTP server and no page.
pub type ServeDashboard = fn(Service, TcpListener, Shutdown) -> Serving;
/// Resolves when the server should stop.
pub type Shutdown = Pin<Box<dyn Future<Output = ()>>>;
/// Resolves when the server has stopped.
pub type Serving = Pin<Box<dyn Future<Output = std::io::Result<()>>>>;

pub async fn serve(context: &Context, args: ServeArgs) -> Result<Exit> {
    let listener = bind(&args.listen).await?;
    // A store that is not there holds no token, and a refusal should not leave one behind.
    if !is_loopback(&listener) {
        let config = context.load_config()?;
        let names_a_store = config.store.is_some() || super::variable("INFILL_STORE").is_some();
        if !names_a_store && config.server.sso.is_none() && !config.dir.join(".infill").exists() {
            return Err(no_access(&listener));
        }
    }
    let serve = async |service: &Service| {
        check_access(service, &listener).await?;
        serve_on(context, service, listener, args.slots).await
    };
    context.using(serve).await
}

pub async fn check_access(service: &Service, listener: &TcpListener) -> Result<()> {
    let config = service.config();
    let is_shared = !is_loopback(listener) || config.server.is_shared();
    if is_shared && config.server.sso.is_none() && service.tokens().await?.is_empty() {
        if !is_loopback(listener) {
            return Err(no_access(listener));
        }
        tracing::warn!(
            "[server] shares this server, so nobody gets in until you run `{CREATE_TOKEN}`"
        );
    }
    Ok(())
}

fn is_loopback(listener: &TcpListener) -> bool {
    listener.local_addr().is_ok_and(|address| address.ip().is_loopback())
}

fn no_access(listener: &TcpListener) -> Error {
    let address = listener.local_addr().map(|it| it.ip().to_string()).unwrap_or_default();
    Error::invalid(format!(
        "--listen: {address} is not a loopback address, and no access is set up, so anyone could start \
         commands; run `{CREATE_TOKEN}` first, set up [server.sso], or listen on 127.0.0.1"
    ))
}

pub async fn serve_on(
    context: &Context,
    service: &Service,
    listener: TcpListener,
    slots: u32,
) -> Result<Exit> {
    let orders = signals::orders()?;
    let address = listener.local_addr().map_err(|error| Error::system(error.to_string()))?;
    let url = format!("http://{address}");
    // On one line, because whoever started this reads it while it goes on.
    let line = if context.console.json {
        json!({ "url": url }).to_string()
    } else {
        format!("Serving {url}")
    };
    super::console::print(&format!("{line}\n"));

    // The pages stay up while the worker drains.
    let (has_ended, ended) = tokio::sync::oneshot::channel::<()>();
    let work = async {
        let _signal_on_drop = has_ended;
        if slots == 0 {
            signals::until_told_to_stop(orders).await;
            return Ok(());
        }
        service.work(WorkerOptions { slots, ..WorkerOptions::default() }, orders).await
    };
    let shutdown = Box::pin(async { drop(ended.await) });
    let pages = async {
        tokio::select! {
            served = serve_dashboard(context, service, listener, shutdown) => served,
            never = service.keep_scanning() => match never {},
        }
    };
    service.following(service.notifying(async { tokio::try_join!(work, pages) })).await?;
    Ok(Exit::Done)
}

async fn serve_dashboard(
    context: &Context,
    service: &Service,
    listener: TcpListener,
    shutdown: Shutdown,
) -> Result<()> {
    let Some(serve) = context.dashboard else {
        tracing::warn!(
            "this build has no dashboard, so it only executes runs; build with the default features"
        );
        shutdown.await;
        return Ok(());
    };
    let served = serve(service.clone(), listener, shutdown).await;
    served.map_err(|error| Error::system(format!("the dashboard failed: {error}")))
}

/// Done before anything else, so that a bad address leaves nothing behind.
pub async fn bind(listen: &str) -> Result<TcpListener> {
    let port = listen.trim().trim_start_matches(':').parse::<u16>();
    let address = match port {
        Ok(port) => Some(SocketAddr::from(([127, 0, 0, 1], port))),
        Err(_) => listen.trim().replace("localhost", "127.0.0.1").parse().ok(),
    };
    let address = address.ok_or_else(|| {
        Error::invalid(format!(
            "--listen: `{listen}` is not an address and port; write one such as 127.0.0.1:3000"
        ))
    })?;
    TcpListener::bind(address).await.map_err(|error| {
        let cause = if error.kind() == std::io::ErrorKind::AddrInUse {
            "is in use".to_owned()
        } else {
            format!("cannot be used ({error})")
        };
        Error::invalid(format!(
            "--listen: {address} {cause}; pick another port, as in --listen 127.0.0.1:3001"
        ))
    })
}

pub async fn worker(context: &Context, service: &Service, args: WorkerArgs) -> Result<Exit> {
    let orders = signals::orders()?;
    let options = WorkerOptions {
        slots: args.slots,
        assets: args.assets,
        pools: args.pools,
        only_backfill: None,
        until_idle: args.until_idle,
    };
    tracing::info!("working with {}", crate::wire::words::count(args.slots.into(), "slot"));
    service.following(service.notifying(service.work(options, orders.clone()))).await?;
    let ended = if *orders.borrow() == Order::Work { "idle" } else { "stopped" };
    context.console.result(&json!({ "ended": ended }), |_| format!("The worker is {ended}."));
    Ok(Exit::Done)
}
