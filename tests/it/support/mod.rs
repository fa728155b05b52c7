//! A project in a temporary folder, driven through the command line.

pub mod oversized;
mod process;
#[cfg(feature = "ssr")]
mod server;

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use rustix::process::Signal;
use serde_json::Value;
use tempfile::TempDir;

use self::process::processes;
pub use self::process::{Finished, Process};
#[cfg(feature = "ssr")]
pub use self::server::Server;
use crate::servers::postgres::{Postgres, output_of};
use crate::servers::python_programs;

pub const BINARY: &str = env!("CARGO_BIN_EXE_infill");
pub const SERVE: &str = "serve --listen 127.0.0.1:0";
pub const NOW: &str = "2024-06-01T12:00:00Z";

/// Waits for a condition. The limit only turns a hang into a failure.
#[track_caller]
pub fn until(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !holds() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// An asset with `days` daily partitions from 2024-01-01, which runs `job.sh` unless `rest` says otherwise.
pub fn daily(name: &str, days: u32, rest: &str) -> String {
    let end = jiff::civil::date(2024, 1, 1) + jiff::Span::new().days(days);
    let command = if rest.contains("command") { "" } else { "command = 'sh job.sh'" };
    format!(
        "[assets.{name}]\npartitions = {{ every = 'day', start = '2024-01-01', end = '{end}' }}\n{command}\n{rest}\n"
    )
}

/// The keys of those days of January.
pub fn days(days: impl IntoIterator<Item = u32>) -> Vec<String> {
    days.into_iter().map(|day| format!("2024-01-{day:02}")).collect()
}

/// A backfill's state and the counts that are not 0, such as `failed: 1 failed, 9 succeeded`.
pub fn tally(backfill: &Value) -> String {
    let mut counts: Vec<(&String, u64)> = backfill["counts"]
        .as_object()
        .unwrap()
        .iter()
        .map(|(name, count)| (name, count.as_u64().unwrap()))
        .collect();
    counts.retain(|(name, count)| *name != "total" && *count > 0);
    counts.sort();
    assert_eq!(counts.iter().map(|it| it.1).sum::<u64>(), backfill["counts"]["total"]);
    let counts: Vec<String> =
        counts.iter().map(|(name, count)| format!("{count} {name}")).collect();
    format!("{}: {}", backfill["state"].as_str().unwrap(), counts.join(", "))
}

/// One field of each item of a JSON array.
pub fn column(items: &Value, field: &str) -> Vec<String> {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    items.as_array().unwrap().iter().map(|item| text(&item[field])).collect()
}

#[track_caller]
pub fn assert_says(text: impl ToString, expected: &str) {
    let text = text.to_string();
    assert!(text.contains(expected), "expected {expected:?} in:\n{text}");
}

pub struct Project {
    _root: TempDir,
    dir: PathBuf,
    pub now: String,
    pub env: Vec<(&'static str, String)>,
    postgres: Option<Postgres>,
}

impl Project {
    pub fn empty() -> Self {
        let root = TempDir::new().unwrap();
        Self {
            dir: root.path().to_owned(),
            _root: root,
            now: NOW.to_owned(),
            env: Vec::new(),
            postgres: None,
        }
    }

    /// A copy of one of `examples/`, with the others beside it.
    pub fn example(name: &str) -> Self {
        let project = Self::empty();
        output_of(project.program("cp").args([
            "-R",
            concat!(env!("CARGO_MANIFEST_DIR"), "/examples/."),
            ".",
        ]));
        fs::remove_dir_all(project.path(name).join(".infill")).ok();
        Self { dir: project.path(name), ..project }
    }

    /// With `dbt`, and a `python` that has the examples' packages, on its PATH.
    pub fn with_python(mut self) -> Self {
        let path =
            format!("{}:{}", python_programs("dbt").display(), std::env::var("PATH").unwrap());
        self.env.extend([("PATH", path), ("DO_NOT_TRACK", "1".to_owned())]);
        self
    }

    /// On the store that INFILL_TEST_STORE names.
    pub fn new(config: impl AsRef<str>) -> Self {
        match std::env::var("INFILL_TEST_STORE").as_deref() {
            Ok("postgres") => Self::on_postgres(config),
            _ => Self::on_sqlite(config),
        }
    }

    pub fn on_postgres(config: impl AsRef<str>) -> Self {
        let server = Postgres::start("fsync = off");
        Self {
            env: vec![("INFILL_STORE", server.url())],
            postgres: Some(server),
            ..Self::on_sqlite(config)
        }
    }

    pub fn postgres(&self) -> &Postgres {
        self.postgres.as_ref().unwrap()
    }

    /// Stops a worker at a moment when it holds the store's write lock, or when it does not.
    pub fn freeze(&self, worker: &Process, in_a_write: bool) {
        let holder = format!(
            "SELECT count(*) FROM pg_locks JOIN pg_stat_activity USING (pid)
         WHERE locktype = 'advisory' AND application_name = 'infill {}'",
            worker.pid()
        );
        until("it is frozen at the right moment", || {
            worker.signal(Signal::STOP);
            let is_writing = match &self.postgres {
                Some(server) => server.query(&holder) != "0",
                None => crate::faults::try_lock_store(self).is_none(),
            };
            if is_writing != in_a_write {
                worker.signal(Signal::CONT);
            }
            is_writing == in_a_write
        });
    }

    pub fn on_sqlite(config: impl AsRef<str>) -> Self {
        let project = Self::empty();
        project.write("infill.toml", config.as_ref());
        project.write("job.sh", include_str!("job.sh"));
        project
    }

    /// Every byte of the store, as text.
    pub fn stored(&self) -> String {
        if let Some(server) = &self.postgres {
            return output_of(Command::new("pg_dump").arg(server.url()));
        }
        let bytes = ["", "-wal"].map(|suffix| {
            fs::read(self.path(&format!(".infill/store.db{suffix}"))).unwrap_or_default()
        });
        String::from_utf8_lossy(&bytes.concat()).into_owned()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.join(name)
    }

    /// Replaces the file in one step, so that a running process never reads half of it.
    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(".draft"), contents).unwrap();
        fs::rename(self.path(".draft"), self.path(name)).unwrap();
    }

    /// Empty if it is absent.
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    #[track_caller]
    pub fn edit(&self, name: &str, from: &str, to: &str) {
        assert_says(self.read(name), from);
        self.write(name, self.read(name).replacen(from, to, 1));
    }

    pub fn set(&self, switch: &str) {
        self.write(switch, "");
    }

    pub fn unset(&self, switch: &str) {
        fs::remove_file(self.path(switch)).unwrap();
    }

    /// A program in the project's folder, with none of the developer's infill settings.
    pub fn program(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        for (name, _) in std::env::vars().filter(|(name, _)| name.starts_with("INFILL_")) {
            command.env_remove(name);
        }
        command
            .current_dir(&self.dir)
            .env("INFILL_NOW", &self.now)
            .env("INFILL_USER", "tester")
            .envs(self.env.clone())
            .stdin(Stdio::null());
        command
    }

    /// Splits `args` at spaces; a `~` stands for a space inside one.
    pub fn command(&self, args: &str) -> Command {
        let mut command = self.program(BINARY);
        command.args(args.split(' ').map(|arg| arg.replace('~', " ")));
        command
    }

    pub fn run(&self, args: &str) -> Finished {
        Finished::of(&mut self.command(args))
    }

    #[track_caller]
    pub fn exits(&self, code: i32, args: &str) -> Value {
        self.run(&format!("{args} --json")).json(code)
    }

    #[track_caller]
    pub fn json(&self, args: &str) -> Value {
        self.exits(0, args)
    }

    /// Returns the message.
    #[track_caller]
    pub fn refuses(&self, args: &str) -> String {
        let finished = self.run(args);
        assert_eq!((finished.code, &*finished.stdout), (2, ""), "{args}: {}", finished.stderr);
        finished.stderr
    }

    pub fn spawn(&self, args: &str) -> Process {
        Process::of(&mut self.command(&format!("{args} --json")))
    }

    /// Runs what has been launched, and returns how `backfill` then stands.
    #[track_caller]
    pub fn work(&self, backfill: u32) -> String {
        self.json("worker --until-idle");
        self.tally(backfill)
    }

    /// The one error that the partitions of a run fail with.
    #[track_caller]
    pub fn failure_of(&self, args: &str) -> String {
        let errors = column(&self.exits(1, args)["failures"], "error");
        assert_eq!(errors.len(), 1, "{errors:?}");
        errors.concat()
    }

    pub fn tally(&self, backfill: u32) -> String {
        tally(&self.json(&format!("backfills {backfill}")))
    }

    #[track_caller]
    pub fn until_tally(&self, backfill: u32, expected: &str) {
        until(&format!("backfill {backfill} is {expected}"), || self.tally(backfill) == expected);
    }

    /// A letter for each partition: `#` materialized, `.` missing, `F` failed, and for a stale one
    /// the first letter of its cause.
    pub fn grid(&self, asset: &str) -> String {
        let letter = |row: &Value| match row["status"].as_str().unwrap() {
            "materialized" => '#',
            "missing" => '.',
            "failed" => 'F',
            _ => row["cause"].as_str().unwrap().chars().next().unwrap(),
        };
        self.json(&format!("partitions {asset}")).as_array().unwrap().iter().map(letter).collect()
    }

    pub fn ledger(&self) -> Vec<String> {
        self.read("ledger").lines().map(str::to_owned).collect()
    }

    /// The first key of each run of `asset`, in the order that they started.
    pub fn started(&self, asset: &str) -> Vec<String> {
        let prefix = format!("start {asset} ");
        self.ledger()
            .iter()
            .filter_map(|line| line.strip_prefix(&prefix))
            .map(str::to_owned)
            .collect()
    }

    pub fn started_sorted(&self, asset: &str) -> Vec<String> {
        let mut keys = self.started(asset);
        keys.sort();
        keys
    }

    #[track_caller]
    pub fn until_started(&self, asset: &str, runs: usize) {
        until(&format!("{runs} runs of {asset} have started"), || {
            self.started(asset).len() >= runs
        });
    }

    /// The most commands that ran at once.
    pub fn peak(&self) -> i32 {
        let ledger = self.ledger();
        let running = ledger.iter().scan(0, |running, line| {
            *running += if line.starts_with("start") { 1 } else { -1 };
            Some(*running)
        });
        running.max().unwrap_or(0)
    }

    /// The live processes that runs have started here.
    pub fn run_processes(&self) -> Vec<String> {
        let here = self.dir.canonicalize().unwrap();
        let is_run = |process: &PathBuf| {
            let environment = fs::read(process.join("environ")).unwrap_or_default();
            fs::read_link(process.join("cwd")).is_ok_and(|cwd| cwd == here)
                && String::from_utf8_lossy(&environment).contains("INFILL_RUN_ID=")
        };
        let name =
            |process: PathBuf| fs::read_to_string(process.join("cmdline")).unwrap_or_default();
        processes().filter(is_run).map(name).collect()
    }
}
