//! Builds the request that tells a webhook of a backfill: its body, as JSON or for Slack, and its
//! signature.

use hmac::{Hmac, KeyInit, Mac};
use infill_config::{Config, Webhook, WebhookFormat};
use infill_connectors::net::{self, NoReply};
use infill_core::catalog::WebhookEvent;
use infill_core::schedule::Notification;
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
    notification: &Notification,
) -> Result<RequestBuilder, NoReply> {
    let id = notification.backfill.id.unwrap_or_default();
    let link = config.server.url.as_ref().map(|url| format!("{url}backfills/{id}"));
    let body = match webhook.format {
        WebhookFormat::Slack => slack_body(&config.project.title, link, notification),
        WebhookFormat::Json => json!({
            "id": notification.event_revision,
            "event": format!("backfill.{}", notification.webhook_event),
            "at": time::format_utc(notification.at.seconds()),
            "project": config.project.title,
            "url": link,
            "backfill": notification.backfill,
        }),
    }
    .to_string();
    let mut request = net::request(Method::POST, webhook.url.clone())?
        .header(CONTENT_TYPE, "application/json")
        .header("Infill-Delivery", notification.event_revision.number());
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
    Notification { webhook_event, backfill, .. }: &Notification,
) -> Value {
    // Without escaping, a backfill's name could mention @channel, or pose as a link.
    let escape = |text: &str| text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    let title = format!("Backfill {}", backfill.id.unwrap_or_default());
    let title = link.map_or(title.clone(), |link| format!("<{link}|{title}>"));
    let name = backfill.settings.name.as_ref().map(|name| format!(" ({name})")).unwrap_or_default();
    let (emoji, what) = match webhook_event {
        WebhookEvent::Succeeded => (":white_check_mark:", "succeeded"),
        WebhookEvent::Failed => (":x:", "failed"),
        WebhookEvent::Cancelled => (":no_entry_sign:", "was cancelled"),
        WebhookEvent::Staged => (":eyes:", "is staged, and waits for a review"),
        WebhookEvent::Published => (":outbox_tray:", "was published"),
        WebhookEvent::Undone => (":leftwards_arrow_with_hook:", "was undone"),
        WebhookEvent::Paused => (":double_vertical_bar:", "paused itself"),
    };
    let assets = words::shorten(&backfill.assets.join(", "), 200);
    let mut rest = format!("{name} of {project} {what}\n{assets}: {}", backfill.counts.describe());
    if let Some(pause) = &backfill.pause {
        rest += &format!("\n{}", pause.message);
    }
    json!({ "text": format!("{emoji} {title}{}", escape(&rest)) })
}
