//! Only the result goes to stdout; everything else goes to stderr.

use std::io::{self, IsTerminal, Write};

use serde::Serialize;

pub struct Console {
    pub json: bool,
    pub colour: bool,
}

impl Console {
    pub fn new(json: bool) -> Self {
        let colour = io::stdout().is_terminal() && super::variable("NO_COLOR").is_none();
        Self { json, colour }
    }

    /// Prints `value` as JSON, or else what `text` makes of it.
    pub fn result<T: Serialize>(&self, value: &T, text: impl FnOnce(&T) -> String) {
        let text = if self.json {
            serde_json::to_string_pretty(value).unwrap_or_default()
        } else {
            text(value)
        };
        print(&format!("{}\n", text.trim_end()));
    }
}

/// A reader that has gone, as `head` does, ends the command quietly.
pub fn print(text: &str) {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Ok(()) => {}
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => std::process::exit(0),
        Err(error) => {
            tell(format!("error: cannot write the result: {error}"));
            std::process::exit(super::Exit::Fault as i32);
        }
    }
}

/// Unlike `eprintln!`, this survives a closed or full stderr.
pub fn tell(message: impl AsRef<str>) {
    writeln!(io::stderr(), "{}", message.as_ref()).ok();
}

pub fn warn(warnings: &[String]) {
    warnings.iter().for_each(|warning| tell(format!("warning: {warning}")));
}

pub fn is_interactive() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

pub fn confirm(question: &str) -> bool {
    write!(io::stderr(), "{question} [y/N] ").ok();
    let mut answer = String::new();
    io::stdin().read_line(&mut answer).is_ok()
        && matches!(&*answer.trim().to_lowercase(), "y" | "yes")
}

pub fn log_to_stderr(with_times: bool) {
    let logs = tracing_subscriber::fmt()
        .with_writer(io::stderr)
        .with_target(false)
        .log_internal_errors(false);
    let ours =
        tracing_subscriber::filter::Targets::new().with_target("infill", tracing::Level::INFO);
    use tracing_subscriber::prelude::*;
    if with_times {
        logs.finish().with(ours).init();
    } else {
        logs.without_time().finish().with(ours).init();
    }
}
