//! Sets up infill's own log, which goes to stderr as text or as JSON lines, with secrets masked.

use std::io::{
    Write, {self},
};
use std::sync::atomic::{AtomicBool, Ordering};

use infill_config::Secrets;
use infill_engine::ACTIVITY_LOG_TARGET;
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

use super::args::{Cli, Command, LogFormat};

static IS_JSON: AtomicBool = AtomicBool::new(false);

/// Whether everything on stderr has to be a line of JSON.
pub fn is_json() -> bool {
    IS_JSON.load(Ordering::Relaxed)
}

pub fn start(cli: &Cli, secrets: Secrets) {
    let is_daemon =
        matches!(cli.command, Command::Serve(_) | Command::Worker(_) | Command::Demo(_));
    IS_JSON.store(cli.log_format == LogFormat::Json, Ordering::Relaxed);
    // A line for each event would clutter a command that a person is watching.
    let has_journal = is_json() || matches!(cli.command, Command::Serve(_) | Command::Worker(_));
    let journal = if has_journal { cli.log_level.into() } else { LevelFilter::OFF };
    // The prefix covers every crate of infill, and leaves out the libraries.
    let filter = Targets::new()
        .with_target("infill", cli.log_level)
        .with_target(ACTIVITY_LOG_TARGET, journal);
    let logs = tracing_subscriber::fmt()
        .with_writer(move || WithoutSecrets(secrets.clone()))
        .with_max_level(cli.log_level)
        .with_target(false)
        .log_internal_errors(false);
    match (cli.log_format, is_daemon) {
        (LogFormat::Json, _) => logs.json().flatten_event(true).finish().with(filter).init(),
        (LogFormat::Text, true) => logs.finish().with(filter).init(),
        (LogFormat::Text, false) => logs.without_time().finish().with(filter).init(),
    }
}

struct WithoutSecrets(Secrets);

impl Write for WithoutSecrets {
    /// The logger writes each line in one call, so a secret is never cut in two.
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let text = String::from_utf8_lossy(line);
        io::stderr().write_all(self.0.mask(&text).as_bytes()).map(|()| line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
