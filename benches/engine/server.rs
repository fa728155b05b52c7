//! Starts `infill serve`, sends it requests, and reads what it uses of the machine.

use std::io::Write;
use std::net::TcpStream;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use crate::oversized::WITH_MEMORY_CAP;
use crate::ports::ReservedPort;
use crate::project::{Background, Project, binary, until};

/// A running server that asks for a token, which is killed when this is dropped.
pub struct Server {
    /// The moment just before its process was started.
    pub started: Instant,
    process: Background,
    port: ReservedPort,
    token: String,
}

/// A whole HTTP response, and the time from connecting until its last byte.
pub struct Answer {
    pub text: String,
    pub took: Duration,
}

/// Prepares an infill command that may use at most 512 MB of memory.
pub fn command_with_memory_cap(project: &Project, args: &str) -> Command {
    let mut command = Command::new("sh");
    command.args(WITH_MEMORY_CAP).arg(binary()).args(args.split(' '));
    command.current_dir(project.path("")).env_remove("INFILL_STORE").stdout(Stdio::null());
    command
}

impl Server {
    /// Returns once it listens.
    pub fn start(project: &Project) -> Self {
        // A project can be served many times, and each token needs a name of its own.
        let create_token = format!("token create bench-{} --role operator", fastrand::u64(..));
        let created = project.command(&create_token).stdout(Stdio::piped()).output();
        let token =
            String::from_utf8_lossy(&created.expect("infill starts").stdout).trim().to_owned();
        let port = ReservedPort::new();
        let mut serve = command_with_memory_cap(project, &format!("serve --listen {port}"));
        let started = Instant::now();
        let process = Background::start(serve.stderr(Stdio::null()));
        until(|| port.has_listener());
        Self { started, process, port, token }
    }

    /// Sends a request and returns the connection, unread. `request` is a method and a path.
    pub fn send(&self, request: &str, body: &str) -> TcpStream {
        let (token, length) = (&self.token, body.len());
        let mut stream = TcpStream::connect(self.port.address()).expect("the server is up");
        let head = format!(
            "{request} HTTP/1.0\r\nHost: localhost\r\nAuthorization: Bearer {token}\r\nContent-Length: {length}"
        );
        stream.write_all(format!("{head}\r\n\r\n{body}").as_bytes()).expect("the server reads");
        stream
    }

    /// Like [`Self::send`], and reads the whole answer, which must have this status.
    pub fn ask(&self, request: &str, body: &str, status: &str) -> Answer {
        let started = Instant::now();
        let text = std::io::read_to_string(self.send(request, body)).expect("the server answers");
        assert_eq!(text.split(' ').nth(1), Some(status), "{request}");
        Answer { text, took: started.elapsed() }
    }

    /// The value of one of its Prometheus metrics.
    pub fn metric(&self, name: &str) -> f64 {
        let metrics = self.ask("GET /metrics", "", "200").text;
        metrics
            .lines()
            .find_map(|line| line.strip_prefix(name)?.trim().parse().ok())
            .expect("the server has this metric")
    }

    /// Its resident memory, plus the memory that its reaper does not share with it.
    pub fn megabytes(&self) -> f64 {
        // Only the reaper counts among the children. A run's command that is still starting reports
        // the server's memory as its own.
        let is_reaper = |process: &&str| {
            std::fs::read(format!("/proc/{process}/cmdline"))
                .is_ok_and(|line| line.starts_with(b"run-reaper"))
        };
        let children = self.read_for_each_thread("children").concat();
        let reapers = children.split_whitespace().filter(is_reaper);
        let of_reaper: f64 = reapers.filter_map(|reaper| kilobytes(reaper, "RssAnon:")).sum();
        let of_server = kilobytes(&self.process.child.id().to_string(), "VmRSS:");
        (of_server.expect("the server is running") + of_reaper) * 1024.0 / 1e6
    }

    /// The processor time that its living threads have used so far.
    pub fn processor_time(&self) -> Duration {
        let nanos = |schedstat: &String| schedstat.split(' ').next()?.parse::<u64>().ok();
        Duration::from_nanos(self.read_for_each_thread("schedstat").iter().filter_map(nanos).sum())
    }

    /// The text of `/proc/PID/task/THREAD/FILE`, for each of its threads.
    fn read_for_each_thread(&self, file: &str) -> Vec<String> {
        let folder = format!("/proc/{}/task", self.process.child.id());
        let threads = std::fs::read_dir(folder).expect("the benchmarks need Linux").flatten();
        threads
            .filter_map(|thread| std::fs::read_to_string(thread.path().join(file)).ok())
            .collect()
    }
}

/// One of the sizes in `/proc/PID/status`, unless the process has ended.
fn kilobytes(process: &str, field: &str) -> Option<f64> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let size = status.lines().find_map(|line| line.strip_prefix(field))?;
    size.trim_end_matches("kB").trim().parse().ok()
}
