//! The first SIGTERM or Ctrl-C drains; the second stops the runs in flight.

use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;

use super::console;
use crate::engine::Order;
use crate::wire::{Error, Result};

pub fn orders() -> Result<watch::Receiver<Order>> {
    let listen = |kind| {
        signal(kind).map_err(|error| Error::system(format!("cannot listen for signals: {error}")))
    };
    let (mut terminate, mut interrupt) =
        (listen(SignalKind::terminate())?, listen(SignalKind::interrupt())?);
    let (sender, receiver) = watch::channel(Order::Work);
    tokio::spawn(async move {
        let steps = [
            (Order::Drain, "Letting the runs in flight finish. Press Ctrl-C again to stop them."),
            (Order::Abort, "Stopping the runs in flight."),
        ];
        for (order, message) in steps {
            tokio::select! {
                _ = terminate.recv() => {}
                _ = interrupt.recv() => {}
            }
            sender.send_replace(order);
            console::tell(message);
        }
    });
    Ok(receiver)
}

pub async fn until_told_to_stop(mut orders: watch::Receiver<Order>) {
    orders.wait_for(|order| *order > Order::Work).await.ok();
}
