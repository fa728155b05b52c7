//! Builds by one HTTP request, or by a trigger that is then polled and can be cancelled.
//!
//! The trigger carries the run's name as an idempotency key, which is what makes it safe to repeat.

mod diagnose;
mod reply;
mod request;

use std::io;
use std::sync::atomic::Ordering;

use infill_core::catalog::{Http, HttpRequest};
use infill_core::status::PartitionOutcome;
use reqwest::{StatusCode, Url};
use tokio::time::{sleep, timeout};

pub use self::diagnose::{diagnose_service, fixed_origin};
use self::reply::{WorkEnd, read_end, require_success};
use self::request::{Requests, location_on_same_origin};
use crate::connector::{BuildResult, Connector};
use crate::context::RunContext;
use crate::net::HttpReply;
use crate::remote::web::{
    FIRST_POLL_PAUSE, FinalReply, PollTimer, Purpose, json_body, send_with_retries,
};
use crate::remote::{self, Progress, Remote};
use crate::stop::StopCause;

/// How often a repeated trigger may be told, with a 409, that its first copy is still being served.
const MAX_CONFLICTS: u32 = 720;
const MAX_POLL_REDIRECTS: usize = 5;

impl Connector for Http {
    async fn build(&self, context: &RunContext<'_>) -> io::Result<BuildResult> {
        let work = HttpWork {
            context,
            http: self,
            requests: Requests::new(context.job, self),
            poll_timer: PollTimer::new(self.poll_settings),
            is_triggered: false,
            conflicts: 0,
            result_lines: Vec::new(),
        };
        Ok(remote::drive(context, work).await)
    }
}

/// One run's work on the server, and how far it has got.
struct HttpWork<'a> {
    context: &'a RunContext<'a>,
    http: &'a Http,
    requests: Requests<'a>,
    poll_timer: PollTimer,
    /// The server has accepted the trigger.
    is_triggered: bool,
    /// How many repeats of the trigger have been answered with a 409.
    conflicts: u32,
    /// What the last reply said of the partitions, once the work has ended by itself.
    result_lines: Vec<String>,
}

impl Remote for HttpWork<'_> {
    fn has_started(&self) -> bool {
        self.is_triggered
    }

    async fn start(&mut self) -> Result<Progress, String> {
        let sent = self.send(&self.http.trigger, Purpose::Start).await;
        let sent = sent.map_err(|cause| format!("the request failed: {cause}"))?;
        if self.is_first_copy_being_served(&sent) {
            if self.conflicts == 0 {
                self.context.log.note(
                    "it answered 409, so the first request is still being served; waiting for that",
                );
            }
            self.conflicts += 1;
            return Ok(Progress::Unfinished);
        }
        let (reply, secrets) = (sent.reply, self.context.secrets);
        self.context.log.line(&reply.summary(secrets));
        if let Err(error) = require_success(&reply, secrets) {
            return Ok(Progress::Ended(PartitionOutcome::Failed { error }));
        }
        self.is_triggered = true;
        self.requests.remember_trigger_reply(&reply, secrets)?;
        match &self.http.poll {
            Some(poll) => self.check_can_poll(poll, &reply).map(|()| Progress::Unfinished),
            None => self.end_without_polling(&reply),
        }
    }

    async fn watch(&mut self) -> Result<Progress, String> {
        let end = self.poll().await?;
        Ok(end.map_or(Progress::Unfinished, |end| self.record(end)))
    }

    async fn wait_for_change(&mut self) {
        self.poll_timer.wait().await;
    }

    /// The address to cancel polled work at usually comes from the trigger's reply.
    fn needs_reply_to_stop(&self) -> bool {
        !self.is_triggered && self.http.poll.is_some()
    }

    async fn stop(&mut self, cause: StopCause) -> PartitionOutcome {
        let outcome = self.context.log_stop(cause);
        if let Err(cause) = self.cancel().await {
            self.context.log_work_may_go_on(&cause);
        }
        outcome
    }

    fn final_result(self, outcome: &PartitionOutcome) -> BuildResult {
        self.context.result_from_lines(&self.result_lines, outcome)
    }
}

impl HttpWork<'_> {
    /// A 409 means this only in answer to a repeat. In answer to a first trigger it is a refusal.
    fn is_first_copy_being_served(&self, sent: &FinalReply) -> bool {
        let is_repeat = self.context.job.is_adopted || self.conflicts > 0 || sent.was_retried;
        sent.reply.status == StatusCode::CONFLICT && is_repeat && self.conflicts < MAX_CONFLICTS
    }

    /// Fails at once if the poll's address cannot be made, while the trigger's reply is there to quote.
    fn check_can_poll(&self, poll: &HttpRequest, trigger_reply: &HttpReply) -> Result<(), String> {
        let Err(cause) = self.requests.url(poll) else { return Ok(()) };
        let secrets = self.context.secrets;
        let what_came = match json_body(trigger_reply, secrets) {
            Ok(_) => format!("its reply was {}", trigger_reply.summary(secrets)),
            Err(not_json) => not_json,
        };
        Err(format!("the work cannot be polled: {cause}; {what_came}"))
    }

    /// With no `poll`, the trigger's own reply has to say how the work ended.
    fn end_without_polling(&mut self, reply: &HttpReply) -> Result<Progress, String> {
        if self.http.status.is_none() && reply.status == StatusCode::ACCEPTED {
            return Err("it answered 202, so the work is not done yet; add `poll`".to_owned());
        }
        let end = read_end(self.http, reply, false, self.context.secrets)?;
        Ok(self.record(end.ok_or("it answered that the work is not done yet; add `poll`")?))
    }

    fn record(&mut self, end: WorkEnd) -> Progress {
        self.result_lines = end.result_lines;
        Progress::Ended(end.outcome)
    }

    /// Asks how the work is going. `None` means that it is still running.
    async fn poll(&self) -> Result<Option<WorkEnd>, String> {
        let poll = self.http.poll.as_ref().ok_or("`http` has no `poll`")?;
        let secrets = self.context.secrets;
        let poll_failed = |cause| format!("the poll failed: {cause}");
        let (reply, is_result) = self.poll_through_redirects(poll).await.map_err(poll_failed)?;
        require_success(&reply, secrets).map_err(poll_failed)?;
        let end = read_end(self.http, &reply, is_result, secrets)?;
        if end.is_some() {
            self.context.log.line(&reply.summary(secrets));
        }
        Ok(end)
    }

    /// Returns the last reply, and whether a 303 led to it. That is how a service says that the work is
    /// done and its result is elsewhere.
    async fn poll_through_redirects(
        &self,
        poll: &HttpRequest,
    ) -> Result<(HttpReply, bool), String> {
        let get_result = HttpRequest { method: "GET".to_owned(), url: None, json: None };
        let (mut url, mut is_result, mut redirects) = (self.requests.url(poll)?, false, 0);
        loop {
            let request = if is_result { &get_result } else { poll };
            let reply = self.send_to(url.clone(), request, Purpose::Poll).await?.reply;
            if !reply.status.is_redirection() {
                return Ok((reply, is_result));
            }
            url = location_on_same_origin(&url, &reply).ok_or_else(|| {
                format!("it answered {}, with no Location on the same host", reply.status)
            })?;
            is_result |= reply.status == StatusCode::SEE_OTHER;
            redirects += 1;
            if redirects > MAX_POLL_REDIRECTS {
                return Err(format!("it was redirected more than {MAX_POLL_REDIRECTS} times"));
            }
        }
    }

    /// An error means that the work may still be going on.
    async fn cancel(&self) -> Result<(), String> {
        let cancel = match &self.http.cancel {
            Some(cancel) => cancel,
            None if self.may_have_started() => return Err("`http` has no `cancel`".to_owned()),
            None => return Ok(()),
        };
        let reply = self.send(cancel, Purpose::Stop).await?.reply;
        if reply.status == StatusCode::NOT_FOUND {
            return Ok(());
        }
        require_success(&reply, self.context.secrets)?;
        if self.is_triggered && self.http.poll.is_some() {
            self.wait_for_cancelled_work().await?;
        }
        Ok(())
    }

    fn may_have_started(&self) -> bool {
        self.is_triggered
            || self.conflicts > 0
            || self.context.job.is_adopted
            || self.context.has_unanswered_start.load(Ordering::Relaxed)
    }

    /// Polls for up to the asset's `grace`. Until the work has ended it may be writing, so its
    /// partitions should not start again.
    async fn wait_for_cancelled_work(&self) -> Result<(), String> {
        let end = async {
            while matches!(self.poll().await, Ok(None)) {
                sleep(FIRST_POLL_PAUSE).await;
            }
        };
        let ended = timeout(self.context.job.spec.grace, end).await;
        ended.map_err(|_| "cancelled the work, but it has not ended yet")?;
        self.context.log.note("cancelled the work");
        Ok(())
    }

    async fn send(&self, request: &HttpRequest, purpose: Purpose) -> Result<FinalReply, String> {
        self.send_to(self.requests.url(request)?, request, purpose).await
    }

    async fn send_to(
        &self,
        url: Url,
        request: &HttpRequest,
        purpose: Purpose,
    ) -> Result<FinalReply, String> {
        // Polls and repeated triggers would flood the log. A URL's query may hold a secret.
        if purpose != Purpose::Poll && self.conflicts == 0 {
            let origin = url.origin().ascii_serialization();
            self.context.log.line(&format!("{} {origin}{}", request.method, url.path()));
        }
        let request = self.requests.build(request, url, purpose)?;
        send_with_retries(self.context, request, purpose, self.http.poll_settings).await
    }
}
