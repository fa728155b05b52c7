//! `infill serve`, spoken to in plain HTTP.

use std::io::Write;
use std::net::TcpStream;

use serde_json::Value;

use super::{Process, Project, until};

pub struct Server {
    pub process: Process,
    pub address: String,
}

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    pub head: String,
    pub body: String,
}

impl Server {
    pub fn start(project: &Project, slots: u32) -> Self {
        Self::of(project.spawn(&format!("serve --listen 127.0.0.1:0 --slots {slots}")))
    }

    pub fn of(mut process: Process) -> Self {
        until("the server prints its address", || {
            assert!(!process.has_ended());
            process.stdout().ends_with('\n')
        });
        let printed: Value = serde_json::from_str(&process.stdout()).unwrap();
        let address =
            printed["url"].as_str().unwrap().replace("http://", "").replace("0.0.0.0", "127.0.0.1");
        Self { process, address }
    }

    /// `request` is a method and a path. A header given here replaces the usual one.
    pub fn send(&self, request: &str, headers: &[&str], body: &str) -> TcpStream {
        let usual = [
            format!("Host: {}", self.address),
            "Content-Type: application/x-www-form-urlencoded".to_owned(),
            format!("Content-Length: {}", body.len()),
        ];
        let is_given =
            |usual: &&str| headers.iter().any(|it| it.split(':').next() == usual.split(':').next());
        let headers: Vec<&str> = usual
            .iter()
            .map(String::as_str)
            .filter(|it| !is_given(it))
            .chain(headers.iter().copied())
            .collect();
        let mut stream = TcpStream::connect(&self.address).unwrap();
        stream
            .write_all(
                format!("{request} HTTP/1.0\r\n{}\r\n\r\n{body}", headers.join("\r\n")).as_bytes(),
            )
            .unwrap();
        stream
    }

    pub fn ask(&self, request: &str, headers: &[&str], body: &str) -> Answer {
        let mut bytes = Vec::new();
        std::io::Read::read_to_end(&mut self.send(request, headers, body), &mut bytes).unwrap();
        let text = String::from_utf8_lossy(&bytes);
        let (head, body) = text.split_once("\r\n\r\n").unwrap();
        Answer {
            status: head[9..12].parse().unwrap(),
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

impl Answer {
    /// Empty if it is absent.
    pub fn header(&self, name: &str) -> &str {
        self.head
            .lines()
            .find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
            .unwrap_or_default()
    }

    #[track_caller]
    pub fn json(&self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}", self.body);
        serde_json::from_str(&self.body).unwrap()
    }

    /// Its `detail`.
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

impl Project {
    pub fn token(&self, name: &str, role: &str) -> String {
        self.json(&format!("token create {name} --role {role}"))["token"]
            .as_str()
            .unwrap()
            .to_owned()
    }
}
