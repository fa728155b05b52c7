//! A PgBouncer in front of one test's PostgreSQL, with its default settings, and so in session mode.

use std::process::Child;

use super::ports::ReservedPort;
use super::postgres::Postgres;
use crate::support::until;

/// It is stopped when this is dropped.
pub struct PgBouncer {
    process: Child,
    port: ReservedPort,
}

impl PgBouncer {
    /// Returns once it accepts connections.
    pub fn start(server: &Postgres) -> Self {
        let (port, server_port) = (ReservedPort::new(), server.address().port());
        let settings = format!(
            "[databases]\npostgres = host=127.0.0.1 port={server_port}\n[pgbouncer]\nlisten_addr = 127.0.0.1\n\
             listen_port = {port}\nunix_socket_dir =\nauth_type = trust\nauth_file = pgbouncer.users\n"
        );
        std::fs::write(server.path("pgbouncer.ini"), settings).unwrap();
        std::fs::write(server.path("pgbouncer.users"), "\"infill\" \"\"\n").unwrap();
        let process = server.program("pgbouncer").args(["--quiet", "pgbouncer.ini"]).spawn();
        let pooler = Self { process: process.expect("`make test` installs PgBouncer"), port };
        until("PgBouncer listens", || pooler.port.has_listener());
        pooler
    }

    pub fn url(&self) -> String {
        format!("postgres://infill@{}/postgres", self.port.address())
    }
}

impl Drop for PgBouncer {
    fn drop(&mut self) {
        self.process.kill().ok();
        self.process.wait().ok();
    }
}
