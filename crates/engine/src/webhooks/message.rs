//! What a webhook is sent.

use hmac::{Hmac, KeyInit, Mac};
use infill_config::{Config, Webhook, WebhookFormat};
use infill_connectors::net::{
    Silence, {self},
};
use infill_core::catalog::Occasion;
use infill_core::schedule::News;
use infill_core::time;
use infill_wire::words;
use reqwest::header::CONTENT_TYPE;
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};
use sha2::Sha256;

pub fn request(config: &Config, webhook: &Webhook, news: &News) -> Result<RequestBuilder, Silence> {
    let id = news.backfill.id.unwrap_or_default();
    let link = config.server.url.as_ref().map(|url| format!("{url}backfills/{id}"));
    let body = match webhook.format {
        WebhookFormat::Slack => slack(&config.project.title, link, news),
        WebhookFormat::Json => json!({
            "id": news.event,
            "event": format!("backfill.{}", news.occasion),
            "at": time::utc(news.at.seconds()),
            "project": config.project.title,
            "url": link,
            "backfill": news.backfill,
        }),
    }
    .to_string();
    let mut request = net::request(Method::POST, webhook.url.clone())?
        .header(CONTENT_TYPE, "application/json")
        .header("Infill-Delivery", news.event.number());
    if let Some(mut mac) =
        webhook.secret.as_ref().and_then(|it| Hmac::<Sha256>::new_from_slice(it.as_bytes()).ok())
    {
        // With the time in it, a receiver can refuse a replay.
        let now = crate::clock::now_millis().seconds().0;
        mac.update(format!("{now}.{body}").as_bytes());
        request = request.header(
            "Infill-Signature",
            format!("t={now},v1={}", infill_core::text::hex(&mac.finalize().into_bytes())),
        );
    }
    Ok(request.body(body))
}

fn slack(project: &str, link: Option<String>, News { occasion, backfill, .. }: &News) -> Value {
    // Otherwise a name could mention @channel, or pose as a link.
    let escape = |text: &str| text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    let title = format!("Backfill {}", backfill.id.unwrap_or_default());
    let title = link.map_or(title.clone(), |link| format!("<{link}|{title}>"));
    let name = backfill.settings.name.as_ref().map(|name| format!(" ({name})")).unwrap_or_default();
    let (sign, what) = match occasion {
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
    json!({ "text": format!("{sign} {title}{}", escape(&rest)) })
}
