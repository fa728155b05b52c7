//! What a command prints. Only its result goes to stdout, so that it can be piped, and everything else
//! goes to stderr.

use std::io::{
    IsTerminal, Write, {self},
};

use infill_config::Secrets;
use serde::Serialize;

#[derive(Clone)]
pub struct Console {
    /// Masked in all that goes to stderr.
    pub secrets: Secrets,
    /// The result is printed as JSON.
    pub json: bool,
    pub colour: bool,
}

impl Console {
    pub fn new(json: bool, secrets: Secrets) -> Self {
        let colour = io::stdout().is_terminal() && crate::context::variable("NO_COLOR").is_none();
        Self { secrets, json, colour }
    }

    /// Prints a line to stderr. Unlike `eprintln!`, it does not panic when stderr is closed or full.
    pub fn tell(&self, message: impl AsRef<str>) {
        let message = self.secrets.mask(message.as_ref());
        if super::logging::is_json() {
            tracing::info!("{message}");
        } else {
            writeln!(io::stderr(), "{message}").ok();
        }
    }

    pub fn fail(&self, error: &infill_wire::Error) {
        if super::logging::is_json() {
            tracing::error!("{error}")
        } else {
            self.tell(format!("error: {error}"))
        }
    }

    pub fn warn(&self, warnings: &[String]) {
        warnings.iter().for_each(|warning| self.tell(format!("warning: {warning}")));
    }

    /// Prints `value` as JSON, or else what `text` makes of it. If the reader has gone, the command
    /// goes on all the same, since its exit code may say that a backfill has failed.
    pub fn result<T: Serialize>(&self, value: &T, text: impl FnOnce(&T) -> String) {
        let text = if self.json {
            serde_json::to_string_pretty(value).unwrap_or_default()
        } else {
            text(value)
        };
        try_to_print(&format!("{}\n", text.trim_end()));
    }
}

/// Prints a list that may have millions of items, a page at a time.
#[derive(Default)]
pub struct JsonList {
    has_items: bool,
}

impl JsonList {
    pub fn print(&mut self, items: &[impl Serialize]) {
        let line = |item| {
            let separator = if std::mem::replace(&mut self.has_items, true) { ',' } else { '[' };
            format!("{separator}\n  {}", serde_json::to_string(item).unwrap_or_default())
        };
        print(&items.iter().map(line).collect::<String>());
    }

    pub fn end(self) {
        print(if self.has_items { "\n]\n" } else { "[]\n" });
    }
}

/// Prints a part of a long listing to stdout. If the reader has gone, as `head` does once it has enough,
/// the command ends quietly.
pub fn print(text: &str) {
    if !try_to_print(text) {
        std::process::exit(0);
    }
}

/// Returns whether stdout still has a reader.
fn try_to_print(text: &str) -> bool {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Ok(()) => true,
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => false,
        Err(error) => {
            // The error is the system's own, so it holds no secret.
            Console::new(false, Secrets::default())
                .tell(format!("error: cannot write the result: {error}"));
            std::process::exit(super::Exit::Fault as i32);
        }
    }
}

/// Whether there is a person who can be asked a question.
pub fn is_interactive() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

pub fn confirm(question: &str) -> bool {
    write!(io::stderr(), "{question} [y/N] ").ok();
    let mut answer = String::new();
    io::stdin().read_line(&mut answer).is_ok()
        && matches!(&*answer.trim().to_lowercase(), "y" | "yes")
}
