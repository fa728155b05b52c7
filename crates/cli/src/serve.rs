//! The commands that keep running: `serve` and `worker`.

use std::net::SocketAddr;
use std::pin::Pin;

use infill_engine::service::Service;
use infill_engine::{WorkerOptions, WorkerOrder};
use infill_wire::{Error, Result};
use serde_json::json;
use tokio::net::TcpListener;

use super::args::{ServeArgs, WorkerArgs};
use super::{Context, Exit, signals};

const CREATE_TOKEN: &str = "infill token create NAME --role operator";

/// Serves the dashboard and the REST API on a listener. The program hands this to the command line,
/// which therefore depends on no HTTP server and no page.
pub type ServeDashboard = fn(Service, TcpListener, Shutdown) -> Serving;
/// Resolves when the server should stop.
pub type Shutdown = Pin<Box<dyn Future<Output = ()>>>;
/// Resolves when the server has stopped.
pub type Serving = Pin<Box<dyn Future<Output = std::io::Result<()>>>>;

pub async fn serve(context: &Context, args: ServeArgs) -> Result<Exit> {
    let listener = bind(&args.listen).await?;
    // A store that does not exist yet has no token. Refusing before it is opened avoids creating it.
    if !is_loopback(&listener) {
        let config = context.load_config()?;
        let names_a_store =
            config.store.is_some() || crate::context::variable("INFILL_STORE").is_some();
        if !names_a_store && config.server.sso.is_none() && !config.dir.join(".infill").exists() {
            return Err(no_access(&listener));
        }
    }
    let serve = async |service: &Service| {
        check_access(service, &listener).await?;
        serve_on(context, service, listener, args.slots).await
    };
    context.with_service(serve).await
}

/// Refuses to listen beyond loopback unless access has been set up.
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
    let address = listener.local_addr().map(|address| address.ip().to_string()).unwrap_or_default();
    Error::invalid(format!(
        "--listen: {address} is not a loopback address, and no access is set up, so anyone could start \
         commands; run `{CREATE_TOKEN}` first, set up [server.sso], or listen on 127.0.0.1"
    ))
}

/// Runs the server, its worker and the repeating scans until a signal stops them.
pub async fn serve_on(
    context: &Context,
    service: &Service,
    listener: TcpListener,
    slots: u32,
) -> Result<Exit> {
    let orders = signals::listen(&context.console)?;
    let address = listener.local_addr().map_err(|error| Error::system(error.to_string()))?;
    let url = format!("http://{address}");
    // The JSON is on one line, because whoever started the server reads it while the server runs.
    let line = if context.console.json {
        json!({ "url": url }).to_string()
    } else {
        format!("Serving {url}")
    };
    super::console::print(&format!("{line}\n"));

    // The pages stay up until the worker has finished the runs in flight.
    let (has_ended, ended) = tokio::sync::oneshot::channel::<()>();
    let work = async {
        let _signal_on_drop = has_ended;
        if slots == 0 {
            let idle = async {
                tokio::select! {
                    () = signals::until_told_to_stop(orders) => Ok(()),
                    gone = service.until_store_is_gone() => Err(gone),
                }
            };
            return service.while_tending_stages(None, idle).await;
        }
        service.run_worker(WorkerOptions { slots, ..WorkerOptions::default() }, orders).await
    };
    let shutdown = Box::pin(async { drop(ended.await) });
    let pages = async {
        tokio::select! {
            served = serve_dashboard(context, service, listener, shutdown) => served,
            never = service.keep_scanning() => match never {},
        }
    };
    service
        .while_following_changes(
            service.while_delivering_webhooks(async { tokio::try_join!(work, pages) }),
        )
        .await?;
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

/// Listens on an address, or on a port of loopback. Commands do this first, so that a bad address leaves
/// no files behind.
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
    let orders = signals::listen(&context.console)?;
    let options = WorkerOptions {
        slots: args.slots,
        assets: args.excluded.taken_from(&args.assets),
        pools: args.pools,
        only_backfill: None,
        until_idle: args.until_idle,
    };
    tracing::info!("working with {}", infill_wire::words::count(args.slots.into(), "slot"));
    service
        .while_following_changes(
            service.while_delivering_webhooks(service.run_worker(options, orders.clone())),
        )
        .await?;
    let ended = if *orders.borrow() == WorkerOrder::Work { "idle" } else { "stopped" };
    context.console.result(&json!({ "ended": ended }), |_| format!("The worker is {ended}."));
    Ok(Exit::Done)
}
