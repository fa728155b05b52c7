//! The HTTP client that connectors, webhooks and the command line's `--server` share.

use std::sync::OnceLock;
use std::time::{Duration, SystemTime};

use infill_config::Secrets;
use infill_wire::words;
use reqwest::header::{HeaderMap, HeaderName, RETRY_AFTER};
use reqwest::{Client, Method, RequestBuilder, StatusCode, Url};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// The header in which infill's API sends a warning about a list that it returns, percent-encoded.
pub const WARNING_HEADER: HeaderName = HeaderName::from_static("infill-warning");

/// A server's answer, whatever its status.
pub struct HttpReply {
    pub status: StatusCode,
    pub headers: HeaderMap,
    /// Cut at the limit that [`send`] was given.
    pub body: Vec<u8>,
}

/// Why a request got no complete answer.
pub struct NoReply {
    /// It names the host, but nothing more of the URL, which may be a secret.
    pub cause: String,
    /// The other side may have acted on the request all the same.
    pub may_have_arrived: bool,
}

/// Starts a request on the shared client. It fails only if TLS cannot be set up.
pub fn request(method: Method, url: Url) -> Result<RequestBuilder, NoReply> {
    // Plain HTTP has its own client, which does not read the system's certificates, since a container
    // image may have none.
    static PLAIN_CLIENT: OnceLock<Result<Client, String>> = OnceLock::new();
    static TLS_CLIENT: OnceLock<Result<Client, String>> = OnceLock::new();
    let is_plain = url.scheme() == "http";
    let client = if is_plain { &PLAIN_CLIENT } else { &TLS_CLIENT };
    let client = client.get_or_init(|| new_client(is_plain));
    match client {
        Ok(client) => Ok(client.request(method, url)),
        Err(cause) => {
            Err(NoReply { cause: format!("cannot set up TLS ({cause})"), may_have_arrived: false })
        }
    }
}

/// Has to come before any HTTP client is made. It does nothing the second time.
pub(crate) fn choose_cryptography() {
    #[expect(
        deprecated,
        reason = "ring lacks only post-quantum key exchange, and the store's driver links it anyway"
    )]
    rustls::crypto::ring::default_provider().install_default().ok();
}

fn new_client(is_plain: bool) -> Result<Client, String> {
    choose_cryptography();
    // Following a redirect would turn a POST into a GET, or carry a secret header to another host.
    let builder = Client::builder()
        .redirect(reqwest::redirect::Policy::none())
        .connect_timeout(CONNECT_TIMEOUT)
        .pool_idle_timeout(Duration::from_secs(2))
        .user_agent(concat!("infill/", env!("CARGO_PKG_VERSION")));
    let builder = if is_plain { builder.tls_certs_only([]) } else { builder };
    builder.build().map_err(|error| root_cause(&error))
}

/// Sends `request` once, and reads at most `max_bytes` of the answer, all within `timeout`.
pub async fn send(
    request: RequestBuilder,
    timeout: Duration,
    max_bytes: usize,
) -> Result<HttpReply, NoReply> {
    let (client, request) = request.timeout(timeout).build_split();
    let request = request.map_err(|error| NoReply {
        cause: format!("the request cannot be made ({})", root_cause(&error)),
        may_have_arrived: false,
    })?;
    let host = request.url().origin().ascii_serialization();
    let no_reply = |error: reqwest::Error| {
        let cause = if error.is_connect() {
            format!("cannot connect to {host} ({})", root_cause(&error))
        } else if error.is_timeout() {
            format!("{host} did not answer within {}", words::duration(timeout.as_secs_f64()))
        } else {
            format!("{host} sent no whole reply ({})", root_cause(&error))
        };
        NoReply { cause, may_have_arrived: !error.is_connect() }
    };
    let mut response = client.execute(request).await.map_err(no_reply)?;
    let mut body = Vec::new();
    while body.len() < max_bytes
        && let Some(chunk) = response.chunk().await.map_err(no_reply)?
    {
        body.extend(chunk);
    }
    body.truncate(max_bytes);
    Ok(HttpReply {
        status: response.status(),
        headers: std::mem::take(response.headers_mut()),
        body,
    })
}

/// The message of the innermost error, which says what went wrong rather than what was being done.
pub(crate) fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source())
        .last()
        .map(ToString::to_string)
        .unwrap_or_default()
}

impl HttpReply {
    pub fn header(&self, name: impl reqwest::header::AsHeaderName) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// How long the server asks a client to wait, which it may give in seconds or as a date.
    pub fn retry_after(&self) -> Option<Duration> {
        let text = self.header(RETRY_AFTER)?.trim();
        let time_until_date =
            || httpdate::parse_http_date(text).ok()?.duration_since(SystemTime::now()).ok();
        text.parse().ok().map(Duration::from_secs).or_else(time_until_date)
    }

    /// The status and the start of the body, with secrets masked, to quote in a log or an error.
    pub fn summary(&self, secrets: &Secrets) -> String {
        let body = infill_core::text::plain(&secrets.mask(&String::from_utf8_lossy(&self.body)));
        match body.trim() {
            "" => self.status.to_string(),
            body => format!("{}: {}", self.status, words::shorten(body, 300)),
        }
    }
}
