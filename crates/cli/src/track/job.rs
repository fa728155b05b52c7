//! Runs a tracked job as if nothing stood between it and whoever started it.

use std::io::{ErrorKind, IsTerminal};
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus};

use futures_util::future::select_all;
use infill_wire::TrackExit;
use rustix::process::{Pid, Signal, kill_process};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc::Sender;

use super::messages::FromFront;
use super::output_relay::OutputRelay;
use crate::console::Console;

const FORWARDED_SIGNALS: [Signal; 6] =
    [Signal::HUP, Signal::INT, Signal::QUIT, Signal::TERM, Signal::USR1, Signal::USR2];

/// The exit codes that a shell gives for the same reasons.
const CANNOT_EXECUTE: u8 = 126;
const NOT_FOUND: u8 = 127;
const KILLED_BY_SIGNAL: i32 = 128;

pub struct EndedJob {
    /// The front's own exit code.
    pub code: u8,
    pub exit: TrackExit,
    pub error: Option<String>,
}

/// The signals that are caught, each with its stream.
pub struct Signals(Vec<(Signal, tokio::signal::unix::Signal)>);

/// Runs `command` to its end. A copy of its output goes to `log`.
pub async fn run(
    mut command: Command,
    log: Option<Sender<FromFront>>,
    console: &Console,
) -> EndedJob {
    let relay = log.map(|log| OutputRelay::attach(&mut command, &log)).unwrap_or_default();
    let mut signals = Signals::catch(&FORWARDED_SIGNALS);
    let program = command.get_program().to_string_lossy().into_owned();
    let spawned = tokio::process::Command::from(command).spawn();
    let mut child = match spawned {
        Ok(child) => child,
        Err(cause) => {
            let error = format!("cannot start `{program}`: {cause}");
            console.tell(format!("error: {error}"));
            let code = if cause.kind() == ErrorKind::NotFound { NOT_FOUND } else { CANNOT_EXECUTE };
            return EndedJob { code, exit: TrackExit::NotStarted, error: Some(error) };
        }
    };
    let (pid, mut was_told_to_stop) = (child.id().and_then(|id| Pid::from_raw(id as i32)), false);
    let status = loop {
        tokio::select! {
            status = child.wait() => break status.unwrap_or(ExitStatus::from_raw(Signal::KILL.as_raw())),
            caught = signals.next() => {
                was_told_to_stop |= [Signal::INT, Signal::TERM].contains(&caught);
                // A terminal sends these to the job too, and many programs take a second one as an order to quit at once.
                let came_from_terminal = [Signal::INT, Signal::QUIT].contains(&caught) && std::io::stdin().is_terminal();
                pid.filter(|_| !came_from_terminal).map(|pid| kill_process(pid, caught));
            }
        }
    };
    let last_line = relay.finish();
    let with_last_line =
        |error: String| Some(last_line.map_or(error.clone(), |line| format!("{error}: {line}")));
    match (status.code(), status.signal()) {
        // A job that catches the signal and leaves early may well exit with 0.
        (Some(code), _) if was_told_to_stop => EndedJob {
            code: code as u8,
            exit: TrackExit::Killed,
            error: Some("it was told to stop".to_owned()),
        },
        (Some(0), _) => EndedJob { code: 0, exit: TrackExit::Succeeded, error: None },
        (Some(code), _) => EndedJob {
            code: code as u8,
            exit: TrackExit::Failed,
            error: with_last_line(format!("exit code {code}")),
        },
        (None, signal) => {
            let signal = signal.unwrap_or_default();
            EndedJob {
                code: (KILLED_BY_SIGNAL + signal) as u8,
                exit: TrackExit::Killed,
                error: Some(format!("it was killed by signal {signal}")),
            }
        }
    }
}

pub async fn until_told_to_stop() {
    Signals::catch(&[Signal::INT, Signal::TERM]).next().await;
}

impl Signals {
    pub fn catch(signals: &[Signal]) -> Self {
        let heeded = signals.iter().filter(|signal| !infill_process::is_ignored(signal.as_raw()));
        Self(
            heeded
                .filter_map(|caught| {
                    Some((*caught, signal(SignalKind::from_raw(caught.as_raw())).ok()?))
                })
                .collect(),
        )
    }

    async fn next(&mut self) -> Signal {
        if self.0.is_empty() {
            return std::future::pending().await;
        }
        let (_, index, _) =
            select_all(self.0.iter_mut().map(|(_, stream)| Box::pin(stream.recv()))).await;
        self.0[index].0
    }
}
