//! Delivers notifications to webhooks, at least once each.
//!
//! The write that ends or pauses a backfill also queues a delivery for each webhook that wants to
//! hear of it, so a crash cannot lose one. Any process that delivers webhooks then takes these
//! steps:
//!
//! 1. It claims the oldest delivery that is due, by postponing it for longer than a request can
//!    take. If the process dies, the delivery falls due again and another process sends it.
//! 2. It sends the request. No transaction is open meanwhile, so a slow receiver holds up no run.
//! 3. It removes the delivery if the receiver accepted it. Otherwise it postpones the delivery by a
//!    wait that doubles each time, and after about a day it gives up and says so in the audit
//!    trail.

mod message;

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use infill_config::{Config, Webhook, WebhookFormat};
use infill_connectors::net;
use infill_core::schedule::ENGINE;
use infill_store::Delivery;
use infill_wire::{Result, words};
use tokio::sync::watch;
use tokio::time::timeout;

use crate::mirror::no_assets;
use crate::project::Project;

const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);
/// Other processes leave a claimed delivery alone for this long, and then assume that its sender
/// died.
const CLAIM_DURATION: Duration = Duration::from_secs(15);
/// How much of a reply is read, which is only ever quoted in an error.
const MAX_REPLY_BYTES: usize = 1024;
const POLL_INTERVAL: Duration = Duration::from_secs(1);
const LONGEST_RETRY_WAIT: Duration = Duration::from_secs(3600);
/// With waits that double from a second up to an hour, this many attempts take about a day.
const MAX_ATTEMPTS: u32 = 36;

/// Why an attempt to deliver failed.
struct Failure {
    cause: String,
    /// The wait that the receiver asked for, if it did.
    retry_after: Option<Duration>,
    /// No later attempt would do better.
    is_permanent: bool,
}

/// Slack answers with these codes for a webhook that was revoked or a channel that is gone. From any other
/// receiver a 404 may only mean that it is being deployed.
fn is_gone_for_good(webhook: &Webhook, status: u16) -> bool {
    status == 410 || (webhook.format == WebhookFormat::Slack && matches!(status, 400 | 403 | 404))
}

impl Project {
    /// Delivers notifications as they fall due. Once `is_ending` is true, it tries what is due one
    /// last time and returns.
    pub async fn deliver_webhooks(self: Arc<Self>, mut is_ending: watch::Receiver<bool>) {
        loop {
            let (config, is_last) = (self.config(), *is_ending.borrow_and_update());
            // Errors here come from the store, and `follow_store` reports those.
            join_all(config.webhooks.iter().map(|webhook| self.deliver_due(&config, webhook)))
                .await;
            if is_last {
                return;
            }
            timeout(POLL_INTERVAL, is_ending.changed()).await.ok();
        }
    }

    /// Sends one webhook its due deliveries, oldest first. It stops at the first failure, so that a
    /// receiver which is down delays the other webhooks by only one timeout.
    async fn deliver_due(self: &Arc<Self>, config: &Config, webhook: &Webhook) -> Result<()> {
        while let Some(delivery) = self.claim_due_delivery(webhook).await? {
            let sent = async {
                net::send(
                    message::request(config, webhook, &delivery.notification)?,
                    REQUEST_TIMEOUT,
                    MAX_REPLY_BYTES,
                )
                .await
            };
            let failure = match sent.await {
                Ok(reply) if reply.status.is_success() => {
                    let mut tx = self.store.write().await?;
                    tx.remove_delivery(&delivery).await?;
                    tx.commit().await?;
                    continue;
                }
                Ok(reply) => Failure {
                    cause: format!("it answered {}", reply.summary(&self.secrets)),
                    retry_after: reply.retry_after(),
                    is_permanent: is_gone_for_good(webhook, reply.status.as_u16()),
                },
                Err(no_answer) => {
                    Failure { cause: no_answer.cause, retry_after: None, is_permanent: false }
                }
            };
            return self.record_failure(&delivery, failure).await;
        }
        Ok(())
    }

    /// Claims the webhook's oldest due delivery, if it has one, and counts the attempt.
    async fn claim_due_delivery(&self, webhook: &Webhook) -> Result<Option<Delivery>> {
        // There is usually nothing to send, and a read finds that out without the write lock.
        if self.store.read().await?.due_delivery(&webhook.name).await?.is_none() {
            return Ok(None);
        }
        let mut tx = self.store.write().await?;
        let Some(mut delivery) = tx.due_delivery(&webhook.name).await? else { return Ok(None) };
        delivery.attempts += 1;
        tx.postpone_delivery(&delivery, CLAIM_DURATION.as_millis() as i64).await?;
        tx.commit().await?;
        Ok(Some(delivery))
    }

    /// Schedules the next attempt, or gives up if this was the last or no other would help.
    async fn record_failure(
        self: &Arc<Self>,
        delivery: &Delivery,
        Failure { cause, retry_after, is_permanent }: Failure,
    ) -> Result<()> {
        let (name, backfill) = (&delivery.webhook, delivery.notification.backfill.id);
        let mut locked = self.write(&no_assets).await?;
        if is_permanent || delivery.attempts >= MAX_ATTEMPTS {
            locked.tx.remove_delivery(delivery).await?;
            let attempts = words::count(delivery.attempts.into(), "attempt");
            let detail = format!("gave up on the webhook `{name}` after {attempts}: {cause}");
            tracing::warn!("{detail}");
            locked.mirror.scheduler.log_event(ENGINE, "notify", backfill, detail);
        } else {
            let doubled = Duration::from_secs(1 << (delivery.attempts - 1).min(12));
            let wait = doubled.max(retry_after.unwrap_or_default()).min(LONGEST_RETRY_WAIT);
            locked.tx.postpone_delivery(delivery, wait.as_millis() as i64).await?;
            let wait = words::duration(wait.as_secs_f64());
            tracing::warn!(
                "the webhook `{name}` failed: {cause}; a server or worker tries again in {wait}"
            );
        }
        self.commit(locked).await.map(drop)
    }
}
