//! What remote work behind a web API shares: requests that are retried, and the pause between polls.

use std::sync::atomic::Ordering;
use std::time::Duration;

use infill_config::Secrets;
use infill_core::catalog::PollSettings;
use infill_wire::words;
use reqwest::{RequestBuilder, StatusCode};
use serde_json::Value;
use tokio::time::{sleep, timeout};

use crate::context::RunContext;
use crate::net::{self, HttpReply, NoReply};

/// Giving up on work that may be going on is worse than waiting, so a poll is tried for about ten
/// minutes.
const POLL_TRIES: u32 = 25;
const MAX_BACKOFF: Duration = Duration::from_secs(30);
/// The longest wait that a server can ask for with `Retry-After`.
const MAX_RETRY_AFTER: Duration = Duration::from_secs(3600);
pub const MAX_REPLY_BYTES: usize = 10_000_000;
pub const FIRST_POLL_PAUSE: Duration = Duration::from_millis(250);

/// The pause between polls. It starts short, so that quick work is soon seen to end, and doubles
/// until it reaches the asset's `poll_every`.
pub struct PollTimer {
    next_pause: Duration,
    max_pause: Duration,
}

impl PollTimer {
    pub fn new(settings: PollSettings) -> Self {
        let max_pause = settings.poll_every;
        Self { next_pause: FIRST_POLL_PAUSE.min(max_pause), max_pause }
    }

    pub async fn wait(&mut self) {
        sleep(self.next_pause).await;
        self.next_pause = (self.next_pause * 2).min(self.max_pause);
    }
}

/// What a request is for, which decides how often it is tried.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// It starts the work, and is tried as often as the asset's `tries` says.
    Start,
    /// It asks about work that may be going on, and is tried [`POLL_TRIES`] times.
    Poll,
    /// It stops the work. It is tried as often as a start, and goes on although a stop is due.
    Stop,
    /// It is not safe to repeat blindly, or not worth repeating, so it is tried once.
    SingleTry,
}

/// The reply that ended a request's tries.
pub struct FinalReply {
    pub reply: HttpReply,
    /// The request was sent more than once, so the server may have acted on an earlier copy.
    pub was_retried: bool,
}

/// Sends `request`, and sends it again, with a growing pause, while it meets a transient fault.
pub async fn send_with_retries(
    context: &RunContext<'_>,
    request: RequestBuilder,
    purpose: Purpose,
    settings: PollSettings,
) -> Result<FinalReply, String> {
    let max_tries = match purpose {
        Purpose::Start | Purpose::Stop => settings.tries,
        Purpose::Poll => POLL_TRIES,
        Purpose::SingleTry => 1,
    };
    let mut backoff = context.job.spec.retry_delay;
    let mut tries = 0;
    loop {
        tries += 1;
        context.stop.hold_if_lease_is_lost().await;
        let copy = request.try_clone().ok_or("the request cannot be made; check its headers")?;
        let sent = if purpose == Purpose::Start {
            send_start(context, copy, settings).await
        } else {
            net::send(copy, settings.request_timeout, MAX_REPLY_BYTES).await
        };
        let (cause, retry_after) = match sent {
            Ok(reply) if !is_transient(reply.status) => {
                return Ok(FinalReply { reply, was_retried: tries > 1 });
            }
            Ok(reply) => {
                (format!("it answered {}", reply.summary(context.secrets)), reply.retry_after())
            }
            Err(no_reply) => (no_reply.cause, None),
        };
        if max_tries <= 1 {
            return Err(cause);
        }
        if tries >= max_tries {
            return Err(format!("{cause}, on the last of {max_tries} tries"));
        }
        let pause = retry_after.map_or(backoff, |asked| asked.min(MAX_RETRY_AFTER));
        let pause_in_words = words::duration(pause.as_secs_f64());
        context.log.note(&format!("{cause}; trying again in {pause_in_words}"));
        // A `retry_delay` that is above the limit to begin with is kept as it is.
        backoff = (backoff * 2).min(MAX_BACKOFF.max(backoff));
        if purpose == Purpose::Stop {
            sleep(pause.min(MAX_BACKOFF)).await;
        } else if timeout(pause, context.stop.due()).await.is_ok() {
            return Err(cause);
        }
    }
}

/// Sends a request that starts work, and keeps `context.has_unanswered_start` true, also if this is
/// dropped midway.
async fn send_start(
    context: &RunContext<'_>,
    request: RequestBuilder,
    settings: PollSettings,
) -> Result<HttpReply, NoReply> {
    let had_unanswered_copy = context.has_unanswered_start.swap(true, Ordering::Relaxed);
    let sent = net::send(request, settings.request_timeout, MAX_REPLY_BYTES).await;
    let is_unanswered = match &sent {
        // A gateway has given up waiting, and the service behind it may well work on.
        Ok(reply) if matches!(reply.status.as_u16(), 504 | 520 | 524) => true,
        Ok(reply) => had_unanswered_copy && !reply.status.is_success(),
        Err(no_reply) => had_unanswered_copy || no_reply.may_have_arrived,
    };
    context.has_unanswered_start.store(is_unanswered, Ordering::Relaxed);
    sent
}

/// Whether the same request may well succeed later. Cloudflare answers with the codes from 520 when it
/// cannot get through to the service behind it.
fn is_transient(status: StatusCode) -> bool {
    matches!(status.as_u16(), 408 | 425 | 429 | 500 | 502..=504 | 520..=530)
}

/// The body of `reply` as JSON. The error says what came instead.
pub fn json_body(reply: &HttpReply, secrets: &Secrets) -> Result<Value, String> {
    serde_json::from_slice(&reply.body).map_err(|_| {
        if reply.body.is_empty() {
            format!("its reply was empty ({}), where JSON was expected", reply.status)
        } else {
            format!("its reply was not JSON ({})", reply.summary(secrets))
        }
    })
}
