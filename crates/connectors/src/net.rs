//! The HTTP client that webhooks, remote executors and `--server` share.

use std::sync::OnceLock;
use std::time::{Duration, SystemTime};

use infill_config::Secrets;
use infill_wire::words;
use reqwest::header::{HeaderMap, HeaderName, RETRY_AFTER};
use reqwest::{Client, Method, RequestBuilder, StatusCode, Url};

const CONNECT_WAIT: Duration = Duration::from_secs(10);

/// Carries a warning about a list from infill's API, percent-encoded.
pub const WARNING_HEADER: HeaderName = HeaderName::from_static("infill-warning");

pub struct Reply {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

/// No answer came.
pub struct Silence {
    /// It names the host, but nothing more of the URL, which may be a secret.
    pub cause: String,
    /// The other side may have acted on the request all the same.
    pub may_have_arrived: bool,
}

pub fn request(method: Method, url: Url) -> Result<RequestBuilder, Silence> {
    // The system's certificates are read only if they are needed, since an image may have none.
    static CLIENTS: [OnceLock<Result<Client, String>>; 2] = [OnceLock::new(), OnceLock::new()];
    let is_plain = url.scheme() == "http";
    let client = CLIENTS[usize::from(is_plain)].get_or_init(|| {
        #[expect(
            deprecated,
            reason = "it lacks only post-quantum key exchange, and the store links it too"
        )]
        rustls::crypto::ring::default_provider().install_default().ok();
        // A redirect would turn a POST into a GET, or carry a secret header to another host.
        let builder = Client::builder()
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(CONNECT_WAIT)
            .pool_idle_timeout(Duration::from_secs(2))
            .user_agent(concat!("infill/", env!("CARGO_PKG_VERSION")));
        let builder = if is_plain { builder.tls_certs_only([]) } else { builder };
        builder.build().map_err(|error| root_cause(&error))
    });
    match client {
        Ok(client) => Ok(client.request(method, url)),
        Err(cause) => {
            Err(Silence { cause: format!("cannot set up TLS ({cause})"), may_have_arrived: false })
        }
    }
}

/// Reads at most `most_bytes` of the answer.
pub async fn send(
    request: RequestBuilder,
    patience: Duration,
    most_bytes: usize,
) -> Result<Reply, Silence> {
    let (client, request) = request.timeout(patience).build_split();
    let request = request.map_err(|error| Silence {
        cause: format!("the request cannot be made ({})", root_cause(&error)),
        may_have_arrived: false,
    })?;
    let host = request.url().origin().ascii_serialization();
    let silence = |error: reqwest::Error| Silence {
        cause: match () {
            () if error.is_connect() => {
                format!("cannot connect to {host} ({})", root_cause(&error))
            }
            () if error.is_timeout() => {
                format!("{host} did not answer within {}", words::duration(patience.as_secs_f64()))
            }
            () => format!("{host} sent no whole reply ({})", root_cause(&error)),
        },
        may_have_arrived: !error.is_connect(),
    };
    let mut response = client.execute(request).await.map_err(silence)?;
    let mut body = Vec::new();
    while body.len() < most_bytes
        && let Some(chunk) = response.chunk().await.map_err(silence)?
    {
        body.extend(chunk);
    }
    body.truncate(most_bytes);
    Ok(Reply { status: response.status(), headers: std::mem::take(response.headers_mut()), body })
}

fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |it| it.source())
        .last()
        .map(ToString::to_string)
        .unwrap_or_default()
}

impl Reply {
    pub fn header(&self, name: impl reqwest::header::AsHeaderName) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub fn retry_after(&self) -> Option<Duration> {
        let text = self.header(RETRY_AFTER)?.trim();
        let until = || httpdate::parse_http_date(text).ok()?.duration_since(SystemTime::now()).ok();
        text.parse().ok().map(Duration::from_secs).or_else(until)
    }

    /// Its status, and the start of its body on one line.
    pub fn summary(&self, secrets: &Secrets) -> String {
        let body = infill_core::text::plain(&secrets.hide(&String::from_utf8_lossy(&self.body)));
        match body.trim() {
            "" => self.status.to_string(),
            body => format!("{}: {}", self.status, words::shorten(body, 300)),
        }
    }
}
