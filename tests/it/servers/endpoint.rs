//! An HTTP server that keeps what it is sent, and answers as a test tells it to.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use serde_json::Value;

use crate::support::until;

#[derive(Clone, Debug)]
pub struct Received {
    /// The method and the path.
    pub line: String,
    pub headers: HashMap<String, String>,
    pub body: String,
}

pub enum Response {
    /// A status, which header lines may follow, and a body.
    With(String, String),
    /// Keeps the connection open until the client leaves.
    Never,
    HangUp,
}

pub struct Endpoint {
    pub url: String,
    received: Arc<Mutex<Vec<Received>>>,
}

impl Received {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap()
    }

    /// Passes it on to the real server on a port, and returns that one's answer.
    pub fn forward(&self, port: u16) -> Response {
        let headers: String =
            self.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        let mut stream = TcpStream::connect(("127.0.0.1", port)).unwrap();
        write!(stream, "{} HTTP/1.0\r\n{headers}\r\n{}", self.line, self.body).unwrap();
        let answer = std::io::read_to_string(stream).unwrap();
        let (head, body) = answer.split_once("\r\n\r\n").unwrap();
        Response::With(head.lines().next().unwrap()[9..].to_owned(), body.to_owned())
    }
}

impl Response {
    pub fn status(status: &str) -> Self {
        Self::With(status.to_owned(), String::new())
    }

    pub fn ok(body: Value) -> Self {
        Self::With("200 OK".to_owned(), body.to_string())
    }
}

impl Endpoint {
    pub fn start(answer: impl FnMut(&Received) -> Response + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let endpoint = Self {
            url: format!("http://{}", listener.local_addr().unwrap()),
            received: Arc::default(),
        };
        let (received, answer) = (endpoint.received.clone(), Arc::new(Mutex::new(answer)));
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let (received, answer) = (received.clone(), answer.clone());
                std::thread::spawn(move || {
                    let Some(request) = read(&stream) else { return };
                    let response = answer.lock().unwrap()(&request);
                    received.lock().unwrap().push(request);
                    match response {
                        Response::With(status, body) => {
                            let length = body.len();
                            write!(stream, "HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {length}\r\n\r\n{body}").ok();
                        }
                        Response::Never => drop(stream.read(&mut [0])),
                        Response::HangUp => {}
                    }
                });
            }
        });
        endpoint
    }

    /// The requests whose method and path start with `prefix`.
    pub fn received(&self, prefix: &str) -> Vec<Received> {
        self.received
            .lock()
            .unwrap()
            .iter()
            .filter(|it| it.line.starts_with(prefix))
            .cloned()
            .collect()
    }

    #[track_caller]
    pub fn until_received(&self, prefix: &str, count: usize) -> Vec<Received> {
        until(&format!("{count} of {prefix} have come"), || self.received(prefix).len() >= count);
        self.received(prefix)
    }
}

fn read(stream: &TcpStream) -> Option<Received> {
    let mut reader = BufReader::new(stream);
    let mut lines =
        reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let line = lines.next()?.rsplit_once(' ')?.0.to_owned();
    let header = |line: String| {
        line.split_once(": ").map(|(name, value)| (name.to_lowercase(), value.to_owned()))
    };
    let headers: HashMap<String, String> = lines.filter_map(header).collect();
    let length = headers.get("content-length").map_or(0, |it| it.parse().unwrap());
    Some(Received { line, headers, body: std::io::read_to_string(reader.take(length)).ok()? })
}
