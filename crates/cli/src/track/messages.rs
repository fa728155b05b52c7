//! What the front and the keeper of a tracked job say to each other, as lines of JSON on a socket.

use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;

use infill_wire::{Error, TrackExit};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc;

/// If this many pieces of the job's output are waiting for a keeper that does not read, further ones are left out of
/// the log, so that the job is never held up.
const MOST_UNSENT: usize = 512;

#[derive(Serialize, Deserialize)]
pub enum FromFront {
    Started,
    /// Whole lines that the job has printed.
    Log(String),
    Ended {
        exit: TrackExit,
        error: Option<String>,
    },
}

#[derive(Serialize, Deserialize)]
pub enum FromKeeper {
    /// A line for the user.
    Tell(String),
    /// It will say more within this long.
    Working {
        seconds: u64,
    },
    Go,
    Joined,
    NoLocks(Error),
    /// It has recorded all that it is going to.
    Done,
}

/// The front's end of the socket. No call on it blocks.
pub struct KeeperLink {
    outgoing: mpsc::Sender<FromFront>,
    /// Room in `outgoing` for the messages that are no output, so that output cannot crowd them out.
    reserved: Vec<mpsc::OwnedPermit<FromFront>>,
    incoming: mpsc::UnboundedReceiver<FromKeeper>,
}

impl FromFront {
    pub fn not_started(error: String) -> Self {
        Self::Ended { exit: TrackExit::NotStarted, error: Some(error) }
    }
}

impl KeeperLink {
    pub fn new(socket: UnixStream) -> io::Result<Self> {
        let (outgoing, mut unsent) = mpsc::channel(MOST_UNSENT);
        let (received, incoming) = mpsc::unbounded_channel();
        read_in_background(socket.try_clone()?, move |message| drop(received.send(message)))?;
        std::thread::Builder::new().spawn(move || {
            while let Some(message) = unsent.blocking_recv() {
                write_message(&socket, &message);
            }
        })?;
        let reserved = (0..2).filter_map(|_| outgoing.clone().try_reserve_owned().ok()).collect();
        Ok(Self { outgoing, reserved, incoming })
    }

    /// It may be called twice: for the job's start and for its end.
    pub fn send(&mut self, message: FromFront) {
        self.reserved.pop().map(|room| room.send(message));
    }

    pub fn log_sender(&self) -> mpsc::Sender<FromFront> {
        self.outgoing.clone()
    }

    /// Returns `None` once the keeper has gone.
    pub async fn receive(&mut self) -> Option<FromKeeper> {
        self.incoming.recv().await
    }
}

/// If the other process has gone, the message is dropped, since each has to do without the other.
pub fn write_message(mut socket: &UnixStream, message: &impl Serialize) {
    socket.write_all(format!("{}\n", serde_json::json!(message)).as_bytes()).ok();
}

/// Hands each message to `take`, on a thread that ends when the socket closes.
pub fn read_in_background<T: DeserializeOwned>(
    socket: UnixStream,
    mut take: impl FnMut(T) + Send + 'static,
) -> io::Result<()> {
    let lines = BufReader::new(socket).lines().map_while(Result::ok);
    let read =
        move || lines.filter_map(|line| serde_json::from_str(&line).ok()).for_each(&mut take);
    std::thread::Builder::new().spawn(read).map(drop)
}
