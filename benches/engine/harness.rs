//! Projects, workers and the table's rows.

use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, test_kill_process};
use tempfile::TempDir;

use crate::postgres::Postgres;

pub fn report(measure: &str, samples: usize, mut sample: impl FnMut() -> Duration) {
    report_values(measure, "ms", samples, || sample().as_secs_f64() * 1e3);
}

pub fn report_values(measure: &str, unit: &str, samples: usize, sample: impl FnMut() -> f64) {
    row(measure, unit, std::iter::repeat_with(sample).take(samples).collect());
}

/// Returns the median.
pub fn row(measure: &str, unit: &str, mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    let (median, lowest, highest) = (values[values.len() / 2], values[0], values[values.len() - 1]);
    println!("| {measure} | {median:.1} {unit} | {lowest:.1} to {highest:.1} |");
    median
}

pub fn until(holds: impl Fn() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !holds() {
        assert!(Instant::now() < deadline, "gave up waiting");
        std::thread::sleep(Duration::from_millis(1));
    }
}

/// An orphan stays a zombie until the system gets round to it, but has ended all the same.
pub fn is_gone(process: Pid) -> bool {
    let stat = std::fs::read_to_string(format!("/proc/{process}/stat"));
    test_kill_process(process).is_err() || stat.is_ok_and(|stat| stat.contains(") Z "))
}

pub struct Project(TempDir, Option<Postgres>);

impl Project {
    pub fn new(config: &str) -> Self {
        let project = Self(TempDir::new().expect("a temporary folder"), None);
        std::fs::write(project.path("infill.toml"), config).expect("the folder is writable");
        project
    }

    /// With PostgreSQL's default settings, and so with every commit flushed.
    pub fn on_postgres(config: &str) -> Self {
        Self(Self::new(config).0, Some(Postgres::start("")))
    }

    /// As if on a machine of its own, where no other process can see its lease file.
    pub fn worker(&self, options: &str) -> Worker {
        let mut command = self.command(&format!("worker {options}"));
        Worker(
            command
                .env("TMPDIR", self.path(&fastrand::u64(..).to_string()))
                .spawn()
                .expect("infill starts"),
        )
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn command(&self, args: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_infill"));
        command.args(args.split(' ')).current_dir(self.0.path()).env_remove("INFILL_STORE");
        command.envs(self.1.as_ref().map(|server| ("INFILL_STORE", server.url())));
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        command
    }

    pub fn run(&self, args: &str) -> Duration {
        let started = Instant::now();
        assert!(
            self.command(args).status().expect("infill starts").success(),
            "infill {args} failed"
        );
        started.elapsed()
    }

    pub fn pids(&self) -> Vec<Pid> {
        let text = std::fs::read_to_string(self.path("pids")).unwrap_or_default();
        text.lines().filter_map(|line| Pid::from_raw(line.parse().ok()?)).collect()
    }
}

pub struct Worker(pub Child);

impl Drop for Worker {
    fn drop(&mut self) {
        self.0.kill().ok();
        self.0.wait().ok();
    }
}
