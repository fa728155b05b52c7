//! A PostgreSQL server for one test. The benchmarks use this file too.

use std::io::Write;
use std::net::SocketAddr;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::OnceLock;

use tempfile::TempDir;

use super::ports::ReservedPort;
use super::programs::output_of;

/// PostgreSQL will not run as root, so root runs it as the user with this id.
const NOBODY: u32 = 65534;

/// A running server with an empty database. It is stopped and its data removed when this is dropped.
pub struct Postgres {
    data_folder: TempDir,
    port: ReservedPort,
}

impl Postgres {
    /// Returns once it accepts connections. `settings` are lines of postgresql.conf.
    pub fn start(settings: &str) -> Self {
        let server = Self { data_folder: TempDir::new().unwrap(), port: ReservedPort::new() };
        server.own("");
        server.fill_data_folder();
        let listen = format!(
            "listen_addresses = '127.0.0.1'\nport = {}\nunix_socket_directories = ''",
            server.port
        );
        std::fs::write(server.path("postgresql.auto.conf"), format!("{listen}\n{settings}\n"))
            .unwrap();
        server.control("start");
        server
    }

    /// `initdb` takes most of a second, and hundreds of tests need a server. So only the first runs it, and the others
    /// unpack a copy of what it made.
    fn fill_data_folder(&self) {
        static ARCHIVE: OnceLock<Vec<u8>> = OnceLock::new();
        let archive = ARCHIVE.get_or_init(|| {
            let options = ["--username=infill", "--auth=trust", "--encoding=UTF8", "--no-sync"];
            output_of(self.program("initdb").args(options));
            self.program("tar").args(["-cf", "-", "."]).output().unwrap().stdout
        });
        let mut tar = self.program("tar").args(["-xf", "-"]).stdin(Stdio::piped()).spawn().unwrap();
        tar.stdin.take().unwrap().write_all(archive).unwrap();
        assert!(tar.wait().unwrap().success());
    }

    pub fn url(&self) -> String {
        format!("postgres://infill@{}/postgres", self.address())
    }

    pub fn address(&self) -> SocketAddr {
        self.port.address()
    }

    /// The path of a file in the server's data folder.
    pub fn path(&self, name: &str) -> PathBuf {
        self.data_folder.path().join(name)
    }

    /// Makes the server's user the owner of a file in the data folder.
    pub fn own(&self, name: &str) {
        if is_root() {
            std::os::unix::fs::chown(self.path(name), Some(NOBODY), Some(NOBODY)).unwrap();
        }
    }

    /// Does `start`, `restart` or `stop`, and waits until that is done. The server stops as it
    /// would in a crash, with no checkpoint and no wait for its clients.
    pub fn control(&self, action: &str) {
        let options = ["--wait", "--timeout=300", "--mode=immediate", "--log=log"];
        output_of(self.program("pg_ctl").arg(action).args(options));
    }

    /// Runs SQL, and returns a line for each row, with `|` between the columns.
    pub fn query(&self, sql: &str) -> String {
        output_of(self.program("psql").args(["-XAtq", &self.url(), "-c", sql]))
    }

    /// Prepares a program to run in the data folder, as the server's user.
    pub fn program(&self, name: &str) -> Command {
        let folder = self.data_folder.path();
        let mut command = Command::new(name);
        command.current_dir(folder).env("PGDATA", folder).env("HOME", folder);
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
