//! The dashboard as plain HTTP, which must work even in a build without the browser bundle.

#![cfg(feature = "ssr")]

use std::io::{Read, Write};
use std::net::TcpStream;

use rustix::process::Signal;
use serde_json::Value;

use crate::support::{Process, Project, assert_says, daily, days, until};

struct Server {
    process: Process,
    address: String,
}

impl Server {
    fn start(project: &Project, slots: u32) -> Self {
        let process = project.spawn(&format!("serve --listen 127.0.0.1:0 --slots {slots}"));
        until("the server prints its address", || process.stdout().ends_with('\n'));
        let printed: Value = serde_json::from_str(&process.stdout()).unwrap();
        let address = printed["url"].as_str().unwrap().replace("http://", "");
        Self { process, address }
    }

    fn send(&self, method: &str, path: &str, form: &str) -> TcpStream {
        let (host, length) = (&self.address, form.len());
        let mut stream = TcpStream::connect(host).unwrap();
        let request = format!(
            "{method} {path} HTTP/1.0\r\nHost: {host}\r\nAccept: text/html\r\n\
             Referer: http://{host}/backfills/1\r\n\
             Content-Type: application/x-www-form-urlencoded\r\nContent-Length: {length}\r\n\r\n{form}"
        );
        stream.write_all(request.as_bytes()).unwrap();
        stream
    }

    fn ask(&self, method: &str, path: &str, form: &str) -> String {
        std::io::read_to_string(self.send(method, path, form)).unwrap()
    }
}

#[test]
fn forms_preview_launch_cancel_and_retry() {
    let project = Project::new(daily("a", 5, ""));
    let server = Server::start(&project, 0);
    let page = server.ask("GET", "/assets/a?p=2024-01-02..2024-01-04", "");
    assert_says(&page, "Launch 3 runs");
    let button = page.split_once(r#"name="digest" value=""#).unwrap().1;
    let digest = button.split('"').next().unwrap();

    let form = format!("asset=a&p=2024-01-02..2024-01-04&digest={digest}");
    for _ in 0..2 {
        assert_says(server.ask("POST", "/ui/launch", &form), "location: /backfills/1\r\n");
    }
    assert_says(server.ask("POST", "/ui/cancel", "id=1"), "302 Found");
    assert_eq!(project.tally(1), "cancelled: 3 cancelled");
    assert_says(server.ask("POST", "/ui/retry", "id=1"), "302 Found");
    assert_eq!(project.work(1), "succeeded: 3 succeeded");
    assert_eq!(project.started_sorted("a"), days(2..=4));
    assert_says(server.ask("GET", "/backfills/1", ""), "3 of 3");
}

#[test]
fn an_open_event_stream_does_not_keep_the_server_from_stopping() {
    let project = Project::new(daily("a", 1, ""));
    let server = Server::start(&project, 1);
    let mut events = server.send("GET", "/ui/events", "");
    let mut status = [0; 12];
    events.read_exact(&mut status).unwrap();
    assert!(status.ends_with(b"200"));
    server.process.signal(Signal::TERM);
    assert_eq!(server.process.wait().code, 0);
}

#[test]
fn every_page_keeps_answering_while_a_large_backfill_runs_flat_out() {
    let project = Project::new(
        "assets.a = { partitions = { every = 'hour', start = '2018', end = '2023-09-15T08:00' }, command = ['true'] }",
    );
    let server = Server::start(&project, 8);
    assert_eq!(project.json("launch a --concurrency 8")["counts"]["total"], 50_000);
    let succeeded = || project.json("backfills 1")["counts"]["succeeded"].as_u64().unwrap();
    until("runs are ending", || succeeded() > 0);
    let before = succeeded();
    let pages = [
        "/",
        "/assets/a",
        "/assets/a?colour=duration",
        "/backfills",
        "/backfills/1",
        "/runs/1",
        "/lineage",
        "/activity",
    ];
    for page in pages {
        assert!(server.ask("GET", page, "").starts_with("HTTP/1.0 200"), "{page}");
    }
    until("it has gone on meanwhile", || succeeded() > before);
    assert_eq!(project.json("backfills 1")["state"], "running");
}
