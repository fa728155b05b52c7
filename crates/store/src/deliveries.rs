//! The news that webhooks have yet to accept.

use infill_core::catalog::Subscription;
use infill_core::schedule::News;
use infill_wire::Result;

use super::{Row, Tx, from_json, params, to_json};

pub struct Delivery {
    pub webhook: String,
    pub news: News,
    pub attempts: u32,
}

impl Tx {
    pub(super) async fn owe(
        &mut self,
        subscriptions: &[Subscription],
        news: &[News],
    ) -> Result<()> {
        let rows = news.iter().flat_map(|news| {
            let interested = subscriptions
                .iter()
                .filter(|subscription| subscription.on.contains(&news.occasion));
            interested.map(|subscription| {
                params![news.event, &subscription.webhook, to_json(news), 0_i64, news.at]
            })
        });
        self.insert("deliveries", "", rows.collect()).await
    }

    /// The oldest that is due, so that a receiver which is up hears of things in order.
    pub async fn due_delivery(&mut self, webhook: &str) -> Result<Option<Delivery>> {
        let now = self.dialect().now_millis;
        let sql = format!(
            "SELECT news, attempts FROM deliveries WHERE webhook = $1 AND due_at <= {now} ORDER BY event LIMIT 1"
        );
        let delivery = |row: Row| {
            Ok(Delivery {
                webhook: webhook.to_owned(),
                news: from_json(&row, 0)?,
                attempts: row.get(1)?,
            })
        };
        self.fetch_first(&sql, params![webhook]).await?.map(delivery).transpose()
    }

    pub async fn postpone(&mut self, delivery: &Delivery, millis: i64) -> Result<()> {
        let now = self.dialect().now_millis;
        let sql = format!(
            "UPDATE deliveries SET attempts = $3, due_at = {now} + $4 WHERE event = $1 AND webhook = $2"
        );
        self.execute(
            &sql,
            params![delivery.news.event, &delivery.webhook, delivery.attempts, millis],
        )
        .await
        .map(drop)
    }

    pub async fn settle(&mut self, delivery: &Delivery) -> Result<()> {
        let sql = "DELETE FROM deliveries WHERE event = $1 AND webhook = $2";
        self.execute(sql, params![delivery.news.event, &delivery.webhook]).await.map(drop)
    }

    pub async fn count_deliveries(&mut self) -> Result<u64> {
        self.fetch_first("SELECT count(*) FROM deliveries", params![])
            .await?
            .map_or(Ok(0), |row| row.get(0))
    }
}
