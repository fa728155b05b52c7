//! The first SIGTERM or Ctrl-C drains, the second stops the runs in flight, and the third exits.

use infill_engine::Order;
use infill_wire::{Error, Result};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;

use super::console::Console;

pub fn orders(console: &Console) -> Result<watch::Receiver<Order>> {
    let listen = |kind| {
        signal(kind).map_err(|error| Error::system(format!("cannot listen for signals: {error}")))
    };
    let (mut terminate, mut interrupt) =
        (listen(SignalKind::terminate())?, listen(SignalKind::interrupt())?);
    let (sender, receiver) = watch::channel(Order::Work);
    let console = console.clone();
    tokio::spawn(async move {
        let steps = [
            (Order::Drain, "Letting the runs in flight finish. Press Ctrl-C again to stop them."),
            (Order::Abort, "Stopping the runs in flight."),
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
        // For a store or a cluster that does not answer. This is as safe as any other kill.
        next_signal().await;
        std::process::exit(super::Exit::Fault as i32);
    });
    Ok(receiver)
}

pub async fn until_told_to_stop(mut orders: watch::Receiver<Order>) {
    orders.wait_for(|order| *order > Order::Work).await.ok();
}
