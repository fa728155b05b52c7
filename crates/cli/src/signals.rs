//! Turns signals into orders for a worker. The first SIGTERM or Ctrl-C lets the runs in flight finish,
//! the second stops them, and the third exits at once.

use infill_engine::WorkerOrder;
use infill_wire::{Error, Result};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;

use super::console::Console;

/// Starts catching signals, and returns the order that they add up to.
pub fn listen(console: &Console) -> Result<watch::Receiver<WorkerOrder>> {
    let catch = |kind| {
        signal(kind).map_err(|error| Error::system(format!("cannot listen for signals: {error}")))
    };
    let (mut terminate, mut interrupt) =
        (catch(SignalKind::terminate())?, catch(SignalKind::interrupt())?);
    let (sender, receiver) = watch::channel(WorkerOrder::Work);
    let console = console.clone();
    tokio::spawn(async move {
        let steps = [
            (
                WorkerOrder::Drain,
                "Letting the runs in flight finish. Press Ctrl-C again to stop them.",
            ),
            (WorkerOrder::Abort, "Stopping the runs in flight."),
        ];
        let mut next_signal = async || {
            tokio::select! {
                _ = terminate.recv() => {}
                _ = interrupt.recv() => {}
            }
        };
        for (order, message) in steps {
            next_signal().await;
            sender.send_replace(order);
            console.tell(message);
        }
        // Stopping can hang on a store or a cluster that does not answer. Exiting here loses nothing,
        // because infill recovers from being killed at any moment.
        next_signal().await;
        std::process::exit(super::Exit::Fault as i32);
    });
    Ok(receiver)
}

pub async fn until_told_to_stop(mut orders: watch::Receiver<WorkerOrder>) {
    orders.wait_for(|order| *order > WorkerOrder::Work).await.ok();
}
