//! Finds out whether a web service or a webhook's receiver can be reached, without calling it.

use std::time::Duration;

use infill_config::parse_url;
use reqwest::Method;

use crate::diagnosis::Finding;
use crate::net;

const TIMEOUT: Duration = Duration::from_secs(15);

/// The scheme, host and port of a URL's template, unless they depend on the run.
pub fn fixed_origin(template: &str) -> Option<String> {
    let start = template.splitn(4, ['/', '?']).take(3).collect::<Vec<_>>().join("/");
    Some(parse_url(&start).filter(|_| !start.contains('{'))?.origin().ascii_serialization())
}

/// Any request to the configured path might start work or post a message. So this sends `OPTIONS /`,
/// with no credentials, and takes any answer as proof of the name, the route and the certificate.
pub async fn diagnose_service(origin: String) -> Finding {
    let Some(url) = parse_url(&origin) else {
        return Finding::failed("it is not an HTTP address", "correct the URL");
    };
    let sent = async { net::send(net::request(Method::OPTIONS, url)?, TIMEOUT, 0).await };
    match sent.await {
        Ok(_) => {
            Finding::ok(format!("{origin} answers; the path and the credentials were not tried"))
        }
        Err(no_reply) => {
            Finding::failed(no_reply.cause, "check the URL, and that the service is running")
        }
    }
}
