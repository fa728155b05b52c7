//! Builds the request that tells a webhook of a backfill: its body, as JSON or for Slack, and its
//! signature.

use hmac::{Hmac, KeyInit, Mac};
use infill_config::{Config, Webhook, WebhookFormat};
use infill_connectors::net::{self, Silence};
use infill_core::catalog::Occasion;
use infill_core::schedule::News;
use infill_core::text::hex;
use infill_core::time;
use infill_wire::words;
use reqwest::header::CONTENT_TYPE;
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};
use sha2::Sha256;

use crate::clock::now_millis;

/// The request for one attempt to deliver `notification`. It is signed if the webhook has a secret.
pub(super) fn request(
    config: &Config,
    webhook: &Webhook,
    notification: &News,
) -> Result<RequestBuilder, Silence> {
    let id = notification.backfill.id.unwrap_or_default();
    let link = config.server.url.as_ref().map(|url| format!("{url}backfills/{id}"));
    let body = match webhook.format {
        WebhookFormat::Slack => slack_body(&config.project.title, link, notification),
        WebhookFormat::Json => json!({
            "id": notification.event,
            "event": format!("backfill.{}", notification.occasion),
            "at": time::utc(notification.at.seconds()),
            "project": config.project.title,
            "url": link,
            "backfill": notification.backfill,
        }),
    }
    .to_string();
    let mut request = net::request(Method::POST, webhook.url.clone())?
        .header(CONTENT_TYPE, "application/json")
        .header("Infill-Delivery", notification.event.number());
    if let Some(mut mac) = webhook
        .secret
        .as_ref()
        .and_then(|secret| Hmac::<Sha256>::new_from_slice(secret.as_bytes()).ok())
    {
        // The signature covers the time, so that a receiver can refuse a replayed request.
        let now = now_millis().seconds().0;
        mac.update(format!("{now}.{body}").as_bytes());
        request = request.header(
            "Infill-Signature",
            format!("t={now},v1={}", hex(&mac.finalize().into_bytes())),
        );
    }
    Ok(request.body(body))
}

/// A message in the form that Slack's incoming webhooks take.
fn slack_body(
    project: &str,
    link: Option<String>,
    News { occasion, backfill, .. }: &News,
) -> Value {
    // Without escaping, a backfill's name could mention @channel, or pose as a link.
    let escape = |text: &str| text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    let title = format!("Backfill {}", backfill.id.unwrap_or_default());
    let title = link.map_or(title.clone(), |link| format!("<{link}|{title}>"));
    let name = backfill.settings.name.as_ref().map(|name| format!(" ({name})")).unwrap_or_default();
    let (emoji, what) = match occasion {
        Occasion::Succeeded => (":white_check_mark:", "succeeded"),
        Occasion::Failed => (":x:", "failed"),
        Occasion::Cancelled => (":no_entry_sign:", "was cancelled"),
        Occasion::Paused => (":double_vertical_bar:", "paused itself"),
    };
    let assets = words::shorten(&backfill.assets.join(", "), 200);
    let mut rest = format!("{name} of {project} {what}\n{assets}: {}", backfill.counts.describe());
    if let Some(pause) = &backfill.pause {
        rest += &format!("\n{}", pause.message);
    }
    json!({ "text": format!("{emoji} {title}{}", escape(&rest)) })
}
