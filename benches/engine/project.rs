//! A project in a temporary folder, and the processes that a benchmark starts in it.

use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use tempfile::TempDir;

use crate::postgres::Postgres;

/// The binary that is measured. `INFILL` names another than Cargo's, such as a wheel's or an earlier release's.
pub fn binary() -> String {
    std::env::var("INFILL").unwrap_or_else(|_| env!("CARGO_BIN_EXE_infill").to_owned())
}

/// Waits until `holds` returns true. It looks every millisecond, because the wait is being timed.
pub fn until(holds: impl Fn() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !holds() {
        assert!(Instant::now() < deadline, "gave up waiting");
        std::thread::sleep(Duration::from_millis(1));
    }
}

/// The TOML of an asset with `count` five-minute partitions. `settings` are further lines of its table.
#[cfg(feature = "ssr")]
pub fn five_minute_asset(name: &str, count: u32, settings: &str) -> String {
    let end = jiff::civil::date(1920, 1, 1).at(0, 0, 0, 0)
        + jiff::Span::new().minutes(i64::from(count) * 5);
    format!(
        "[assets.{name}]\npartitions = {{ every = '5m', start = '1920', end = '{end}' }}\n{settings}\n"
    )
}

/// The folder and the store are removed when this is dropped.
pub struct Project {
    folder: TempDir,
    /// The server of the store, unless the store is SQLite.
    postgres: Option<Postgres>,
}

impl Project {
    /// A project with this `infill.toml`, on SQLite.
    pub fn new(config: &str) -> Self {
        let project = Self { folder: TempDir::new().expect("a temporary folder"), postgres: None };
        std::fs::write(project.path("infill.toml"), config).expect("the folder is writable");
        project
    }

    /// The server has PostgreSQL's default settings, so every commit is flushed to the disk.
    pub fn on_postgres(config: &str) -> Self {
        Self { postgres: Some(Postgres::start("")), ..Self::new(config) }
    }

    /// Starts a worker with a temporary folder of its own. As on a machine of its own, no other
    /// process can then see its lease file.
    pub fn worker(&self, options: &str) -> Background {
        let temporary_folder = self.path(&fastrand::u64(..).to_string());
        Background::start(
            self.command(&format!("worker {options}")).env("TMPDIR", temporary_folder),
        )
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Prepares an infill command whose output is thrown away. `args` are split at spaces.
    pub fn command(&self, args: &str) -> Command {
        let mut command = Command::new(binary());
        command.args(args.split(' ')).current_dir(self.folder.path()).env_remove("INFILL_STORE");
        command.envs(self.postgres.as_ref().map(|server| ("INFILL_STORE", server.url())));
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        command
    }

    /// Runs a command, checks that it succeeded, and returns how long it took.
    pub fn run(&self, args: &str) -> Duration {
        let started = Instant::now();
        assert!(
            self.command(args).status().expect("infill starts").success(),
            "infill {args} failed"
        );
        started.elapsed()
    }
}

/// A process that is killed when this is dropped.
pub struct Background {
    pub child: Child,
}

impl Background {
    pub fn start(command: &mut Command) -> Self {
        Self { child: command.spawn().expect("infill starts") }
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}
