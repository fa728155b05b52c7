//! Times the real binary. Name `planning`, `cancel` or `recovery` to run only that part.

use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process, test_kill_process};
use tempfile::TempDir;

fn main() {
    let wanted: Vec<String> =
        std::env::args().skip(1).filter(|arg| !arg.starts_with('-')).collect();
    let parts: [(&str, fn()); 3] =
        [("planning", planning), ("cancel", cancel), ("recovery", recovery)];
    println!("| Measure | Median | Range |\n|---|---|---|");
    for (_, part) in
        parts.iter().filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|it| it == name))
    {
        part();
    }
}

/// Five-minute partitions that feed hours, days and months, on an empty store and a built one.
fn planning() {
    for (size, end) in [("1,000", "2015-01-04T11:20"), ("1,000,000", "2024-07-04T06:20")] {
        let asset = |name: &str, every: &str, end: &str, rest: &str| {
            format!(
                "{name} = {{ partitions = {{ every = '{every}', start = '2015', end = '{end}' }}, command = 'true', {rest} }}\n"
            )
        };
        let config = "project.timezone = 'America/New_York'\n[assets]\n".to_owned()
            + &asset("minutes", "5m", end, "batch = 288")
            + &asset("hours", "hour", end, "batch = 24, depends_on = ['minutes']")
            + &asset("days", "day", end, "depends_on = ['hours']")
            + &asset("months", "month", end.max("2015-02"), "depends_on = ['days']");
        let (project, mut launches) = (Project::new(&config), 0);
        for (store, everything) in [("empty", "*"), ("built", "* --all")] {
            if store == "built" {
                project.run("run * --concurrency 8");
                launches += 1;
            }
            report(&format!("`plan` of {size}, {store} store"), 9, || {
                project.run(&format!("plan {everything}"))
            });
            report(&format!("`launch` of {size}, {store} store"), 9, || {
                let took = project.run(&format!("launch {everything}"));
                launches += 1;
                project.run(&format!("cancel {launches}"));
                took
            });
        }
    }
}

/// From starting `infill cancel` until the last of another process's runs is gone.
fn cancel() {
    report("Cancel of 32 runs, from another process", 15, || {
        let (project, _worker, runs) = sleepers(32);
        let started = Instant::now();
        let mut cancel = project.command("cancel 1").spawn().expect("infill starts");
        until(|| runs.iter().all(|run| is_gone(*run)));
        let took = started.elapsed();
        cancel.wait().ok();
        took
    });
}

fn recovery() {
    for (what, signal) in [("killed", Signal::KILL), ("frozen", Signal::STOP)] {
        let mut until_gone = Vec::new();
        report(&format!("Worker {what}, until its 8 runs start again on another"), 5, || {
            let (project, worker, runs) = sleepers(8);
            let _successor = Worker(project.command("worker").spawn().expect("infill starts"));
            // Long enough for both to be idle, so that the first is not frozen in a write.
            std::thread::sleep(Duration::from_millis(500));
            let started = Instant::now();
            kill_process(Pid::from_child(&worker.0), signal).expect("the worker is there");
            until(|| runs.iter().all(|run| is_gone(*run)));
            until_gone.push(started.elapsed());
            until(|| project.pids().len() == 16);
            started.elapsed()
        });
        report(&format!("Worker {what}, until its 8 runs are gone"), 5, || until_gone.remove(0));
    }
}

fn sleepers(count: usize) -> (Project, Worker, Vec<Pid>) {
    let project = Project::new(
        "assets.a = { partitions = { every = 'day', start = '2015' }, command = 'echo $$ >> pids; exec sleep 600' }",
    );
    project.run(&format!("launch a --concurrency {count}"));
    let worker =
        Worker(project.command(&format!("worker --slots {count}")).spawn().expect("infill starts"));
    until(|| project.pids().len() == count);
    let runs = project.pids();
    (project, worker, runs)
}

fn report(measure: &str, samples: usize, sample: impl FnMut() -> Duration) {
    let mut millis: Vec<f64> =
        std::iter::repeat_with(sample).take(samples).map(|it| it.as_secs_f64() * 1e3).collect();
    millis.sort_by(f64::total_cmp);
    println!(
        "| {measure} | {:.1} ms | {:.1} to {:.1} |",
        millis[samples / 2],
        millis[0],
        millis[samples - 1]
    );
}

fn until(holds: impl Fn() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !holds() {
        assert!(Instant::now() < deadline, "gave up waiting");
        std::thread::sleep(Duration::from_millis(1));
    }
}

/// An orphan stays a zombie until the system gets round to it, but has ended all the same.
fn is_gone(process: Pid) -> bool {
    let stat = std::fs::read_to_string(format!("/proc/{process}/stat"));
    test_kill_process(process).is_err() || stat.is_ok_and(|stat| stat.contains(") Z "))
}

struct Project(TempDir);

impl Project {
    fn new(config: &str) -> Self {
        let project = Self(TempDir::new().expect("a temporary folder"));
        std::fs::write(project.path("infill.toml"), config).expect("the folder is writable");
        project
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn command(&self, args: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_infill"));
        command.args(args.split(' ')).current_dir(self.0.path()).env_remove("INFILL_STORE");
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        command
    }

    fn run(&self, args: &str) -> Duration {
        let started = Instant::now();
        assert!(
            self.command(args).status().expect("infill starts").success(),
            "infill {args} failed"
        );
        started.elapsed()
    }

    fn pids(&self) -> Vec<Pid> {
        let text = std::fs::read_to_string(self.path("pids")).unwrap_or_default();
        text.lines().filter_map(|line| Pid::from_raw(line.parse().ok()?)).collect()
    }
}

struct Worker(Child);

impl Drop for Worker {
    fn drop(&mut self) {
        self.0.kill().ok();
        self.0.wait().ok();
    }
}
