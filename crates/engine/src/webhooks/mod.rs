//! Delivers what webhooks are owed. No transaction is open while a request is in flight.

mod message;

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use infill_config::{Config, Webhook};
use infill_connectors::net;
use infill_core::schedule::ENGINE;
use infill_store::Delivery;
use infill_wire::{Result, words};
use tokio::sync::watch;
use tokio::time::timeout;

use super::Project;

const PATIENCE: Duration = Duration::from_secs(10);
/// Other processes leave a delivery alone for this long, and then take its sender for dead.
const CLAIM: Duration = Duration::from_secs(15);
const LOOK_EVERY: Duration = Duration::from_secs(1);
const LONGEST_WAIT: Duration = Duration::from_secs(3600);
/// With waits that double from a second up to an hour, about a day's worth.
const MOST_ATTEMPTS: u32 = 36;

impl Project {
    /// Once `is_ending`, it tries what is due one last time and returns.
    pub async fn deliver_news(self: Arc<Self>, mut is_ending: watch::Receiver<bool>) {
        loop {
            let (config, is_last) = (self.config(), *is_ending.borrow_and_update());
            // A store that fails is reported by the polling beside this.
            join_all(config.webhooks.iter().map(|webhook| self.deliver_due(&config, webhook)))
                .await;
            if is_last {
                return;
            }
            timeout(LOOK_EVERY, is_ending.changed()).await.ok();
        }
    }

    /// Stops at the first failure, so that a receiver which is down holds up the others only once.
    async fn deliver_due(self: &Arc<Self>, config: &Config, webhook: &Webhook) -> Result<()> {
        while let Some(delivery) = self.claim(webhook).await? {
            let sent = async {
                net::send(message::request(config, webhook, &delivery.news)?, PATIENCE, 1024).await
            };
            let (cause, asked_wait) = match sent.await {
                Ok(reply) if reply.status.is_success() => {
                    let mut tx = self.store.write().await?;
                    tx.settle(&delivery).await?;
                    tx.commit().await?;
                    continue;
                }
                Ok(reply) => {
                    (format!("it answered {}", reply.summary(&self.secrets)), reply.retry_after())
                }
                Err(silence) => (silence.cause, None),
            };
            return self.record_failure(&delivery, &cause, asked_wait).await;
        }
        Ok(())
    }

    async fn claim(&self, webhook: &Webhook) -> Result<Option<Delivery>> {
        if self.store.read().await?.due_delivery(&webhook.name).await?.is_none() {
            return Ok(None);
        }
        let mut tx = self.store.write().await?;
        let Some(mut delivery) = tx.due_delivery(&webhook.name).await? else { return Ok(None) };
        delivery.attempts += 1;
        tx.postpone(&delivery, CLAIM.as_millis() as i64).await?;
        tx.commit().await?;
        Ok(Some(delivery))
    }

    async fn record_failure(
        self: &Arc<Self>,
        delivery: &Delivery,
        cause: &str,
        asked_wait: Option<Duration>,
    ) -> Result<()> {
        let (name, backfill) = (&delivery.webhook, delivery.news.backfill.id);
        let mut session = self.write(&|_| Ok(Vec::new())).await?;
        if delivery.attempts >= MOST_ATTEMPTS {
            session.tx.settle(delivery).await?;
            let detail =
                format!("gave up on the webhook `{name}` after {MOST_ATTEMPTS} attempts: {cause}");
            session.mirror.board.log_event(ENGINE, "notify", backfill, detail);
        } else {
            let doubled = Duration::from_secs(1 << (delivery.attempts - 1).min(12));
            let wait = doubled.max(asked_wait.unwrap_or_default()).min(LONGEST_WAIT);
            session.tx.postpone(delivery, wait.as_millis() as i64).await?;
            let wait = words::duration(wait.as_secs_f64());
            tracing::warn!(
                "the webhook `{name}` failed: {cause}; a server or worker tries again in {wait}"
            );
        }
        self.commit(session).await.map(drop)
    }
}
