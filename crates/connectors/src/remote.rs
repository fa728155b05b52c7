//! Sees through work that runs behind a web API: start it, watch it, and stop it if need be.
//!
//! Starting must be safe to repeat, because that is how a successor finds a dead worker's work.

use std::time::Duration;

use infill_config::Secrets;
use infill_core::catalog::Pace;
use infill_core::status::Outcome;
use infill_wire::words;
use reqwest::{RequestBuilder, StatusCode};
use serde_json::Value;
use tokio::time::{sleep, timeout};

use super::Halt;
use super::run::{Built, Run};
use crate::net::{
    Reply, {self},
};

/// Giving up on work that may be going on is worse than waiting, so a look is tried for ten minutes or so.
const LOOK_TRIES: u32 = 25;
const LONGEST_BACKOFF: Duration = Duration::from_secs(30);
const LONGEST_ASKED_WAIT: Duration = Duration::from_secs(3600);
const MOST_REPLY_BYTES: usize = 10_000_000;
const FIRST_LOOK: Duration = Duration::from_millis(250);

pub enum Progress {
    Running,
    /// With lines like those of `$INFILL_OUTPUT`.
    Ended(Outcome, Vec<Value>),
}

/// An error is the reason why the work can no longer be followed.
pub trait Remote {
    /// Starts the work if that is still to do, and says how it is going.
    fn advance(&mut self) -> impl Future<Output = Result<Progress, String>> + Send;
    /// Returns whether there was anything to stop.
    fn cancel(&mut self) -> impl Future<Output = Result<bool, String>> + Send;
    /// A request in flight may be about to tell how to stop the work.
    fn is_worth_waiting_for(&self) -> bool;
}

impl Run<'_> {
    pub async fn see_remote(&self, mut remote: impl Remote, pace: Pace) -> Built {
        let mut stop = self.stop.clone();
        let (outcome, lines) = tokio::select! {
            biased;
            // The work goes on, for the run's next holder.
            _ = stop.wait_for(|halt| *halt == Some(Halt::Release)) => (Outcome::Interrupted, Vec::new()),
            ended = self.watch_remote(&mut remote, pace) => ended,
        };
        self.results_of(&lines, &outcome)
    }

    async fn watch_remote(&self, remote: &mut impl Remote, pace: Pace) -> (Outcome, Vec<Value>) {
        let (grace, mut rest) = (self.job.spec.grace, FIRST_LOOK);
        let halted = loop {
            let patience = if remote.is_worth_waiting_for() { grace } else { Duration::ZERO };
            let halted = async {
                self.until_halted().await;
                sleep(patience).await;
            };
            let progress = tokio::select! {
                biased;
                progress = remote.advance() => progress,
                () = halted => Ok(Progress::Running),
            };
            match progress {
                Ok(Progress::Ended(outcome, lines)) => return (outcome, lines),
                Err(cause) if !self.is_halted() => break self.fail(cause),
                _ => {}
            }
            if let Ok(outcome) = timeout(rest.min(pace.poll_every), self.halted()).await {
                break outcome;
            }
            rest = (rest * 2).min(pace.poll_every);
        };
        match remote.cancel().await {
            Err(cause) => self.log.note(&format!("the work may still be going on: {cause}")),
            Ok(false) => {}
            // Until it has ended it may be writing, and its partitions must not start again.
            Ok(true) => {
                let end = async {
                    while matches!(remote.advance().await, Ok(Progress::Running)) {
                        sleep(FIRST_LOOK).await;
                    }
                };
                let has_ended = timeout(grace, end).await.is_ok();
                self.log.note(if has_ended {
                    "cancelled the work"
                } else {
                    "cancelled the work, but it has not ended yet"
                });
            }
        }
        (halted, Vec::new())
    }

    /// Sends it again while the answer may be a passing fault.
    pub async fn send(
        &self,
        request: RequestBuilder,
        purpose: Purpose,
        pace: Pace,
    ) -> Result<Sent, String> {
        let tries = match purpose {
            Purpose::Start | Purpose::Stop => pace.tries,
            Purpose::Look => LOOK_TRIES,
            Purpose::Once => 1,
        };
        let mut backoff = self.job.spec.retry_delay;
        let mut tried = 0;
        loop {
            tried += 1;
            if self.lease.is_lost() {
                std::future::pending::<()>().await;
            }
            let copy =
                request.try_clone().ok_or("the request cannot be made; check its headers")?;
            let (cause, asked) = match net::send(copy, pace.request_timeout, MOST_REPLY_BYTES).await
            {
                Ok(reply) if !is_passing(reply.status) => {
                    return Ok(Sent { reply, was_repeated: tried > 1 });
                }
                Ok(reply) => {
                    (format!("it answered {}", reply.summary(self.secrets)), reply.retry_after())
                }
                Err(silence) => (silence.cause, None),
            };
            if tried >= tries {
                return Err(if tries > 1 {
                    format!("{cause}, on the last of {tries} tries")
                } else {
                    cause
                });
            }
            let wait = asked.map_or(backoff, |asked| asked.min(LONGEST_ASKED_WAIT));
            self.log
                .note(&format!("{cause}; trying again in {}", words::duration(wait.as_secs_f64())));
            backoff = (backoff * 2).min(LONGEST_BACKOFF.max(backoff));
            if purpose == Purpose::Stop {
                sleep(wait.min(LONGEST_BACKOFF)).await;
            } else if timeout(wait, self.until_halted()).await.is_ok() {
                return Err(cause);
            }
        }
    }
}

pub struct Sent {
    pub reply: Reply,
    pub was_repeated: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Start,
    Look,
    Stop,
    /// Not safe to repeat blindly, or not worth it.
    Once,
}

fn is_passing(status: StatusCode) -> bool {
    matches!(status.as_u16(), 408 | 425 | 429 | 500 | 502..=504)
}

pub fn json_of(reply: &Reply, secrets: &Secrets) -> Result<Value, String> {
    serde_json::from_slice(&reply.body).map_err(|_| match reply.body.is_empty() {
        true => format!("its reply was empty ({}), where JSON was expected", reply.status),
        false => format!("its reply was not JSON ({})", reply.summary(secrets)),
    })
}
