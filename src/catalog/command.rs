//! Commands and the templates in them.

use std::collections::BTreeMap;

use minijinja::{Environment, UndefinedBehavior};

use super::Params;
use crate::wire::{Error, Result};

/// Each is also the environment variable `INFILL_` and its name in upper case.
pub const VARIABLES: [&str; 14] = [
    "asset",
    "partition",
    "partitions_file",
    "output",
    "key",
    "start",
    "end",
    "start_utc",
    "end_utc",
    "start_date",
    "end_date",
    "run_id",
    "attempt",
    "backfill_id",
];

#[derive(Clone, Debug, PartialEq)]
pub struct Command {
    /// The program and its arguments. A string in the configuration is `sh`, `-c` and that string.
    pub words: Vec<String>,
    /// The same before any `${VAR}` was read, so that no password is hashed into a version.
    pub written: Vec<String>,
    /// Written as a string, so that no template is expanded in it.
    pub is_shell: bool,
    /// Its file and line.
    pub place: String,
}

impl Command {
    pub fn render(&self, variables: &BTreeMap<String, String>) -> Result<Vec<String>> {
        if self.is_shell {
            return Ok(self.words.clone());
        }
        self.words.iter().map(|word| render(word, variables)).collect()
    }

    /// The program that it starts, where that can be told without running anything.
    pub fn program(&self) -> Option<&str> {
        let word =
            if self.is_shell { self.words[2].split_whitespace().next()? } else { &self.words[0] };
        let plain = |c: char| c.is_alphanumeric() || "/._-+".contains(c);
        let defines_function = self.is_shell && self.words[2].contains("()");
        let is_known = if self.is_shell { word.chars().all(plain) } else { !is_template(word) };
        (is_known && !defines_function).then_some(word)
    }

    /// The argument that a shell would read as code, as in `["bash", "-c", SCRIPT]`.
    pub(super) fn script(&self) -> Option<&str> {
        let is_shell = |word: &String| {
            matches!(word.rsplit('/').next(), Some("sh" | "bash" | "dash" | "zsh" | "ksh" | "ash"))
        };
        let is_code_flag =
            |word: &String| word.starts_with('-') && !word.starts_with("--") && word.contains('c');
        let arguments = &self.words[self.words.iter().position(is_shell)? + 1..];
        let flag =
            arguments.iter().take_while(|word| !word.contains('.')).position(is_code_flag)?;
        arguments[flag..].iter().find(|word| !word.starts_with('-')).map(String::as_str)
    }
}

pub fn param_variable(name: &str) -> String {
    format!("param_{}", name.to_ascii_lowercase())
}

/// Only `{{` makes a template, so that `${#x}` and `{%d}` stay as they are.
pub(super) fn is_template(text: &str) -> bool {
    text.contains("{{")
}

pub fn render(text: &str, variables: &BTreeMap<String, String>) -> Result<String> {
    if !is_template(text) {
        return Ok(text.to_owned());
    }
    let mut templates = Environment::new();
    templates.set_undefined_behavior(UndefinedBehavior::Strict);
    templates.render_str(text, variables).map_err(|error| template_error(text, &error))
}

pub(super) fn check_template(text: &str, params: &Params) -> Result<()> {
    if !is_template(text) {
        return Ok(());
    }
    let params: Vec<String> = params.keys().map(|name| param_variable(name)).collect();
    let known = || VARIABLES.iter().copied().chain(params.iter().map(String::as_str));
    let templates = Environment::new();
    let template =
        templates.template_from_str(text).map_err(|error| template_error(text, &error))?;
    let used = template.undeclared_variables(false);
    match used.iter().filter(|name| !known().any(|it| it == *name)).min() {
        Some(name) => {
            let hint = crate::text::suggest(name, known());
            Err(Error::invalid(format!("`{name}` is not a template variable; {hint}")))
        }
        None => Ok(()),
    }
}

fn template_error(text: &str, error: &minijinja::Error) -> Error {
    let cause = error.detail().map_or_else(|| error.kind().to_string(), str::to_owned);
    Error::invalid(format!(
        "`{text}` is not a working template ({cause}); for literal braces write {{{{ '{{{{' }}}}"
    ))
}
