//! An HTTP server that keeps what it is sent, and answers as a test tells it to.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use serde_json::Value;

use crate::support::{HANG_LIMIT, until};

/// A request that an [`Endpoint`] has received.
#[derive(Clone, Debug)]
pub struct Received {
    /// The method and the path, such as `POST /jobs`.
    pub line: String,
    /// By lower-case name.
    pub headers: HashMap<String, String>,
    pub body: String,
}

/// What an [`Endpoint`] does about a request.
pub enum Response {
    Answer {
        /// Such as `200 OK`. Header lines may follow it, each after a `\r\n`.
        status: String,
        body: String,
    },
    /// Says nothing, and keeps the connection open until the client leaves.
    Never,
    /// Closes the connection without a word.
    HangUp,
}

/// A server on a port of its own, which runs until the test binary ends.
pub struct Endpoint {
    pub url: String,
    pub address: SocketAddr,
    received: Arc<Mutex<Vec<Received>>>,
}

impl Received {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap()
    }

    /// Passes the request on to a real server, and returns that server's answer.
    pub fn forward(&self, server: SocketAddr) -> Response {
        // The answer is read as text until the connection closes, so it must not come compressed or be kept alive.
        let headers = self
            .headers
            .iter()
            .filter(|(name, _)| !["accept-encoding", "connection"].contains(&name.as_str()));
        let headers: String = headers.map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        let mut stream = TcpStream::connect(server).unwrap();
        // A server that hangs must fail the tests behind it, and not hold each up in its turn.
        stream.set_read_timeout(Some(HANG_LIMIT)).unwrap();
        write!(stream, "{} HTTP/1.0\r\n{headers}\r\n{}", self.line, self.body).unwrap();
        let answer = std::io::read_to_string(stream).unwrap();
        let (head, body) = answer.split_once("\r\n\r\n").unwrap();
        let (_version, status_and_headers) = head.split_once(' ').unwrap();
        // `Response::send` writes these two headers itself.
        let is_kept = |line: &&str| {
            !["content-length:", "connection:"]
                .iter()
                .any(|name| line.to_lowercase().starts_with(name))
        };
        let kept: Vec<&str> = status_and_headers.lines().filter(is_kept).collect();
        Response::with(&kept.join("\r\n"), body)
    }

    /// Returns `None` if the client leaves before it has sent a request.
    pub(super) fn read(stream: impl Read) -> Option<Self> {
        let mut reader = BufReader::new(stream);
        let mut lines =
            reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
        let line = lines.next()?.rsplit_once(' ')?.0.to_owned();
        let header = |line: String| {
            line.split_once(": ").map(|(name, value)| (name.to_lowercase(), value.to_owned()))
        };
        let headers: HashMap<String, String> = lines.filter_map(header).collect();
        let length = headers.get("content-length").map_or(0, |length| length.parse().unwrap());
        Some(Self { line, headers, body: std::io::read_to_string(reader.take(length)).ok()? })
    }
}

impl Response {
    pub fn with(status: &str, body: &str) -> Self {
        Self::Answer { status: status.to_owned(), body: body.to_owned() }
    }

    /// An answer with no body.
    pub fn status(status: &str) -> Self {
        Self::with(status, "")
    }

    pub fn ok(body: Value) -> Self {
        Self::with("200 OK", &body.to_string())
    }

    /// It is no error if the client has gone, since tests kill their clients.
    pub(super) fn send(self, mut stream: impl Read + Write) {
        match self {
            Self::Answer { status, body } => {
                let headers = format!("Connection: close\r\nContent-Length: {}", body.len());
                let message = format!("HTTP/1.1 {status}\r\n{headers}\r\n\r\n{body}");
                stream.write_all(message.as_bytes()).ok();
            }
            Self::Never => drop(stream.read(&mut [0])),
            Self::HangUp => {}
        }
    }
}

impl Endpoint {
    /// `respond` gets one request at a time. Each request is recorded after `respond` has returned
    /// and before the client hears anything, so whatever a client has been answered is on record.
    pub fn start(respond: impl FnMut(&Received) -> Response + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let endpoint = Self { url: format!("http://{address}"), address, received: Arc::default() };
        let (received, respond) = (endpoint.received.clone(), Arc::new(Mutex::new(respond)));
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (received, respond) = (received.clone(), respond.clone());
                std::thread::spawn(move || {
                    let Some(request) = Received::read(&stream) else { return };
                    // One lock covers both steps, so the record is in the order of the responses.
                    let mut respond = respond.lock().unwrap();
                    let response = respond(&request);
                    received.lock().unwrap().push(request);
                    drop(respond);
                    response.send(stream);
                });
            }
        });
        endpoint
    }

    /// The requests so far whose method and path start with `prefix`.
    pub fn received(&self, prefix: &str) -> Vec<Received> {
        let received = self.received.lock().unwrap();
        received.iter().filter(|request| request.line.starts_with(prefix)).cloned().collect()
    }

    /// Like [`Self::received`], once there are at least `count`.
    #[track_caller]
    pub fn until_received(&self, prefix: &str, count: usize) -> Vec<Received> {
        until(&format!("{count} of {prefix} have come"), || self.received(prefix).len() >= count);
        self.received(prefix)
    }
}
