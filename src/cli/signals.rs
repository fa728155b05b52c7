//! The first SIGTERM or Ctrl-C drains, the second stops the runs in flight, and the third exits.
//! SIGCHLD is put back to its default, whatever this process inherited.

use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;

use super::console;
use crate::engine::Order;
use crate::wire::{Error, Result};

/// Undoes an inherited SIGCHLD that is ignored or blocked. While it is ignored the kernel discards
/// each child's exit status, and while it is blocked a wait that relies on it never wakes.
///
/// Call it before any thread starts, since each thread copies the mask of the one that starts it.
pub fn restore_child_signal() {
    // SAFETY: all zeroes is a valid `sigaction`, and the pointers are to it or null. No handler is
    // installed. These calls fail only for an invalid argument.
    unsafe {
        // Having no flags also clears SA_NOCLDWAIT, which discards exit statuses too.
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = libc::SIG_DFL;
        libc::sigemptyset(&raw mut action.sa_mask);
        libc::sigaddset(&raw mut action.sa_mask, libc::SIGCHLD);
        libc::sigaction(libc::SIGCHLD, &raw const action, std::ptr::null_mut());
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &raw const action.sa_mask, std::ptr::null_mut());
    }
}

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
        let mut next_signal = async || {
            tokio::select! {
                _ = terminate.recv() => {}
                _ = interrupt.recv() => {}
            }
        };
        for (order, message) in steps {
            next_signal().await;
            sender.send_replace(order);
            console::tell(message);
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
