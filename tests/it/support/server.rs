//! Starts `infill serve`, and speaks to it in HTTP that is written by hand, so that a test can
//! send what no client library would.

use std::io::{self, ErrorKind, Read, Write};
use std::net::TcpStream;

use serde_json::Value;

use super::{HANG_LIMIT, Process, Project, SERVE, until};

/// A running `infill serve`, which is killed when this is dropped.
pub struct Server {
    pub process: Process,
    /// Its host and port, such as `127.0.0.1:40123`.
    pub address: String,
}

/// An HTTP response.
#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    /// The status line and the headers.
    pub head: String,
    pub body: String,
}

impl Server {
    /// Starts a server that executes up to `slots` runs at once. With 0 it executes none.
    pub fn start(project: &Project, slots: u32) -> Self {
        Self::of(project.spawn(&format!("{SERVE} --slots {slots}")))
    }

    /// Waits until a process that was started with `serve --json` is listening.
    pub fn of(mut process: Process) -> Self {
        until("the server prints its address", || {
            assert!(!process.has_ended(), "the server ended before it listened");
            process.stdout().ends_with("}\n")
        });
        let printed: Value = serde_json::from_str(&process.stdout()).unwrap();
        let address =
            printed["url"].as_str().unwrap().replace("http://", "").replace("0.0.0.0", "127.0.0.1");
        Self { process, address }
    }

    /// Sends a request and returns the connection, unread. `request` is a method and a path. Each
    /// of `headers` is a whole line, and replaces the default header of the same name.
    pub fn send(&self, request: &str, headers: &[&str], body: &str) -> TcpStream {
        let defaults = [
            format!("Host: {}", self.address),
            "Content-Type: application/x-www-form-urlencoded".to_owned(),
            format!("Content-Length: {}", body.len()),
        ];
        let is_replaced = |default: &str| {
            headers.iter().any(|header| header.split(':').next() == default.split(':').next())
        };
        let kept = defaults.iter().map(String::as_str).filter(|default| !is_replaced(default));
        let headers = kept.chain(headers.iter().copied()).collect::<Vec<_>>().join("\r\n");
        let mut stream = TcpStream::connect(&self.address).unwrap();
        stream.set_read_timeout(Some(HANG_LIMIT)).unwrap();
        let message = format!("{request} HTTP/1.0\r\n{headers}\r\n\r\n{body}");
        allow_hang_up(stream.write_all(message.as_bytes()));
        stream
    }

    /// Like [`Self::send`], and reads the whole answer.
    pub fn ask(&self, request: &str, headers: &[&str], body: &str) -> Answer {
        let mut bytes = Vec::new();
        allow_hang_up(self.send(request, headers, body).read_to_end(&mut bytes).map(drop));
        let text = String::from_utf8_lossy(&bytes);
        let (head, body) = text.split_once("\r\n\r\n").expect("the server answers");
        Answer {
            status: head.split(' ').nth(1).unwrap().parse().unwrap(),
            head: head.to_owned(),
            body: body.to_owned(),
        }
    }

    pub fn get(&self, path: &str) -> Answer {
        self.ask(&format!("GET {path}"), &[], "")
    }

    pub fn post(&self, path: &str, body: Value) -> Answer {
        self.ask(&format!("POST {path}"), &["Content-Type: application/json"], &body.to_string())
    }
}

/// The server reads a body that it refuses for only a moment, and then answers and hangs up. On a
/// busy machine that can be before all of it is sent. The answer can still be read.
fn allow_hang_up(result: io::Result<()>) {
    if let Err(error) = result {
        let has_hung_up =
            matches!(error.kind(), ErrorKind::BrokenPipe | ErrorKind::ConnectionReset);
        assert!(has_hung_up, "{error}");
    }
}

impl Answer {
    /// The value of the header with this lower-case name, which is empty if there is none.
    pub fn header(&self, name: &str) -> &str {
        self.head
            .lines()
            .find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
            .unwrap_or_default()
    }

    /// Checks the status, and parses the body.
    #[track_caller]
    pub fn json(&self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}", self.body);
        serde_json::from_str(&self.body).unwrap()
    }

    /// Checks that this is an error in the format of RFC 9457, and returns its `detail`.
    #[track_caller]
    pub fn problem(&self, status: u16) -> String {
        let problem = self.json(status);
        assert_eq!(
            (self.header("content-type"), &problem["status"]),
            ("application/problem+json", &status.into())
        );
        problem["detail"].as_str().unwrap().to_owned()
    }
}
