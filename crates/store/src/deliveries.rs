//! The queue of notifications that webhooks have yet to accept.
//!
//! A delivery is queued in the same transaction as its event, so a crash cannot lose it. It stays
//! until the webhook accepts it or the sender gives up.

use infill_core::catalog::Subscription;
use infill_core::schedule::Notification;
use infill_wire::Result;

use super::{Row, Transaction, json_column, params, to_json};

/// One notification that is waiting to be sent to one webhook.
pub struct Delivery {
    /// The webhook's name. Its URL is not stored, since that may be a secret.
    pub webhook: String,
    pub notification: Notification,
    /// How many times sending it has been tried.
    pub attempts: u32,
}

impl Transaction {
    /// Queues each notification for every webhook that subscribes to its event.
    pub(super) async fn enqueue_webhooks(
        &mut self,
        subscriptions: &[Subscription],
        notifications: &[Notification],
    ) -> Result<()> {
        let rows = notifications.iter().flat_map(|notification| {
            let interested = subscriptions
                .iter()
                .filter(|subscription| subscription.on.contains(&notification.webhook_event));
            interested.map(|subscription| {
                params![
                    notification.event_revision,
                    &subscription.webhook,
                    to_json(notification),
                    0_i64,
                    notification.at
                ]
            })
        });
        self.insert("deliveries", "", rows.collect()).await
    }

    /// The webhook's oldest delivery that is due, so that a receiver which is up hears of events in
    /// order.
    pub async fn due_delivery(&mut self, webhook: &str) -> Result<Option<Delivery>> {
        let now = self.dialect().now_millis;
        let sql = format!(
            "SELECT news, attempts FROM deliveries WHERE webhook = $1 AND due_at <= {now} ORDER BY event LIMIT 1"
        );
        let delivery = |row: Row| {
            Ok(Delivery {
                webhook: webhook.to_owned(),
                notification: json_column(&row, 0)?,
                attempts: row.get(1)?,
            })
        };
        self.fetch_first(&sql, params![webhook]).await?.map(delivery).transpose()
    }

    /// Saves the delivery's count of attempts, and makes it due again in `millis` milliseconds.
    pub async fn postpone_delivery(&mut self, delivery: &Delivery, millis: i64) -> Result<()> {
        let now = self.dialect().now_millis;
        let sql = format!(
            "UPDATE deliveries SET attempts = $3, due_at = {now} + $4 WHERE event = $1 AND webhook = $2"
        );
        self.execute(
            &sql,
            params![
                delivery.notification.event_revision,
                &delivery.webhook,
                delivery.attempts,
                millis
            ],
        )
        .await
        .map(drop)
    }

    /// Takes a delivery off the queue.
    pub async fn remove_delivery(&mut self, delivery: &Delivery) -> Result<()> {
        let sql = "DELETE FROM deliveries WHERE event = $1 AND webhook = $2";
        self.execute(sql, params![delivery.notification.event_revision, &delivery.webhook])
            .await
            .map(drop)
    }

    pub async fn count_deliveries(&mut self) -> Result<u64> {
        self.fetch_first("SELECT count(*) FROM deliveries", params![])
            .await?
            .map_or(Ok(0), |row| row.get(0))
    }
}
