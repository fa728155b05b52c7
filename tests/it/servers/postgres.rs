//! A PostgreSQL server of one's own. The benchmarks use this too.

use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

/// PostgreSQL will not run as root.
const NOBODY: u32 = 65534;

pub struct Postgres {
    dir: TempDir,
    port: u16,
}

impl Postgres {
    /// `settings` are lines of postgresql.conf.
    pub fn start(settings: &str) -> Self {
        let server = Self { dir: TempDir::new().unwrap(), port: free_port() };
        server.own("");
        output_of(server.program("initdb").args([
            "--username=infill",
            "--auth=trust",
            "--encoding=UTF8",
            "--no-sync",
        ]));
        let listen = format!(
            "listen_addresses = '127.0.0.1'\nport = {}\nunix_socket_directories = ''",
            server.port
        );
        std::fs::write(server.path("postgresql.auto.conf"), format!("{listen}\n{settings}\n"))
            .unwrap();
        server.control("start");
        server
    }

    pub fn url(&self) -> String {
        format!("postgres://infill@127.0.0.1:{}/postgres", self.port)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    /// Hands a file in its folder over to the server's user.
    pub fn own(&self, name: &str) {
        if is_root() {
            std::os::unix::fs::chown(self.path(name), Some(NOBODY), Some(NOBODY)).unwrap();
        }
    }

    /// `start`, `restart` or `stop`. A stop is a crash.
    pub fn control(&self, action: &str) {
        output_of(self.program("pg_ctl").args([action, "--wait", "--mode=immediate", "--log=log"]));
    }

    pub fn query(&self, sql: &str) -> String {
        output_of(self.program("psql").args(["-XAtq", &self.url(), "-c", sql]))
    }

    fn program(&self, name: &str) -> Command {
        let mut command = Command::new(name);
        command
            .current_dir(self.dir.path())
            .env("PGDATA", self.dir.path())
            .env("HOME", self.dir.path());
        if is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.program("pg_ctl").args(["stop", "--wait", "--mode=immediate"]).output().ok();
    }
}

fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

/// From below the range that the system hands out, so that no client takes it in the meantime.
pub fn free_port() -> u16 {
    let mut ports = std::iter::repeat_with(|| fastrand::u16(10_000..30_000));
    ports.find(|port| std::net::TcpListener::bind(("127.0.0.1", *port)).is_ok()).unwrap()
}

#[track_caller]
pub fn output_of(command: &mut Command) -> String {
    let output = command
        .output()
        .unwrap_or_else(|error| panic!("{command:?}: {error}; `make test` installs it"));
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).trim().to_owned()
}
