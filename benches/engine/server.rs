//! The server under many streams, and under input past its limits.

#[path = "../../tests/it/support/oversized.rs"]
mod oversized;

use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use crate::harness::*;
use crate::postgres::free_port;

const ROUNDS: u32 = 6;
const ROUND: Duration = Duration::from_secs(15);

pub struct Server {
    pub started: Instant,
    process: Worker,
    port: u16,
    token: String,
}

fn capped(project: &Project, args: &str) -> Command {
    let mut command = Command::new("sh");
    command.args(oversized::CAPPED).arg(env!("CARGO_BIN_EXE_infill")).args(args.split(' '));
    command.current_dir(project.path("")).env_remove("INFILL_STORE").stdout(Stdio::null());
    command
}

impl Server {
    pub fn start(project: &Project) -> Self {
        let port = free_port();
        let created = project
            .command(&format!("token create bench-{port} --role operator"))
            .stdout(Stdio::piped())
            .output();
        let token =
            String::from_utf8_lossy(&created.expect("infill starts").stdout).trim().to_owned();
        let started = Instant::now();
        let process =
            capped(project, &format!("serve --listen {port}")).stderr(Stdio::null()).spawn();
        until(|| TcpStream::connect(("127.0.0.1", port)).is_ok());
        Self { process: Worker(process.expect("infill starts")), port, token, started }
    }

    pub fn send(&self, request: &str, body: &str) -> TcpStream {
        let (token, length) = (&self.token, body.len());
        let mut stream = TcpStream::connect(("127.0.0.1", self.port)).expect("the server is up");
        let head = format!(
            "{request} HTTP/1.0\r\nHost: localhost\r\nAuthorization: Bearer {token}\r\nContent-Length: {length}"
        );
        stream.write_all(format!("{head}\r\n\r\n{body}").as_bytes()).expect("the server reads");
        stream
    }

    pub fn ask(&self, request: &str, body: &str, status: &str) -> (String, Duration) {
        let started = Instant::now();
        let answer = std::io::read_to_string(self.send(request, body)).expect("the server answers");
        assert_eq!(&answer[9..12], status, "{request}");
        (answer, started.elapsed())
    }

    fn metric(&self, name: &str) -> f64 {
        let metrics = self.ask("GET /metrics", "", "200").0;
        metrics
            .lines()
            .find_map(|line| line.strip_prefix(name)?.trim().parse().ok())
            .expect("it is there")
    }

    /// A file of each of its threads.
    fn of_threads(&self, file: &str) -> Vec<String> {
        let threads =
            std::fs::read_dir(format!("/proc/{}/task", self.process.0.id())).expect("Linux");
        threads
            .flatten()
            .filter_map(|it| std::fs::read_to_string(it.path().join(file)).ok())
            .collect()
    }

    /// Resident, with what its reaper does not share with it.
    pub fn megabytes(&self) -> f64 {
        let kilobytes = |process: &str, field: &str| {
            let status = std::fs::read_to_string(format!("/proc/{process}/status")).ok()?;
            status.lines().find_map(|line| {
                line.strip_prefix(field)?.trim_end_matches("kB").trim().parse::<f64>().ok()
            })
        };
        // A command that is still starting reports the server's memory as its own.
        let is_reaper = |process: &&str| {
            std::fs::read(format!("/proc/{process}/cmdline"))
                .is_ok_and(|line| line.starts_with(b"run-reaper"))
        };
        let reaper: f64 = self
            .of_threads("children")
            .concat()
            .split_whitespace()
            .filter(is_reaper)
            .filter_map(|it| kilobytes(it, "RssAnon:"))
            .sum();
        (kilobytes(&self.process.0.id().to_string(), "VmRSS:").expect("it is running") + reaper)
            * 1024.0
            / 1e6
    }

    pub fn processor_time(&self) -> Duration {
        let nanos = |stat: &String| stat.split(' ').next()?.parse::<u64>().ok();
        Duration::from_nanos(self.of_threads("schedstat").iter().filter_map(nanos).sum())
    }
}

/// The same backfill with no stream and with 200, half of which are never read. Memory grows with
/// the partitions built in either case, so it is the difference that streams cost.
pub fn streams() {
    for count in [0, 200] {
        let project = Project::new(
            "assets.a = { partitions = { every = '5m', start = '2015' }, command = ['true'] }",
        );
        let server = Server::start(&project);
        let streams: Vec<TcpStream> =
            (0..count).map(|_| server.send("GET /ui/events", "")).collect();
        project.run("launch a --concurrency 8");
        let (mut times, mut memory) = (Vec::new(), Vec::new());
        for _ in 0..ROUNDS {
            let started = Instant::now();
            while started.elapsed() < ROUND {
                times.extend(
                    ["GET /", "GET /assets/a", "GET /backfills/1"]
                        .map(|page| server.ask(page, "", "200").1),
                );
                for mut stream in streams.iter().step_by(2) {
                    assert!(stream.read(&mut [0; 4096]).is_ok_and(|count| count > 0));
                }
                std::thread::sleep(Duration::from_millis(250));
            }
            memory.push(format!("{:.0}", server.megabytes()));
        }
        assert_eq!(server.metric("infill_event_streams"), f64::from(count));
        let rate = server.metric("infill_runs_started_total") / (ROUND * ROUNDS).as_secs_f64();
        report(
            &format!("A page, with {count} streams and {rate:.0} runs a second"),
            times.len(),
            || times.remove(0),
        );
        println!("| Its memory every 15 s | | {} MB |", memory.join(", "));
    }
}

pub fn limits() {
    for (what, config, refusal) in oversized::configurations() {
        let project = Project::new(&config);
        report(what, 5, || {
            let started = Instant::now();
            let output = capped(&project, "keys --refresh").output().expect("infill starts");
            assert!(String::from_utf8_lossy(&output.stderr).contains(refusal), "{what}");
            started.elapsed()
        });
    }
    let project = Project::new("");
    let (server, body) = (Server::start(&project), " ".repeat(20_000_000));
    report("A request of 20 MB", 5, || server.ask("POST /api/v1/plans", &body, "413").1);
}
