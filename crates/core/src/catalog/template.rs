//! Templates, and how a value is escaped for the place where it lands.

use std::collections::BTreeMap;

use infill_wire::{Error, Result};
use minijinja::value::Serde;
use minijinja::{Environment, ErrorKind, UndefinedBehavior, Value};
use serde::Serialize;

use super::Params;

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

/// Those that a partition has without a run.
pub const PARTITION_VARIABLES: &[&str] = &[
    "asset",
    "partition",
    "key",
    "start",
    "end",
    "start_utc",
    "end_utc",
    "start_date",
    "end_date",
];

const NAME: &str = "template";

#[derive(Clone, Copy)]
pub enum Escape {
    None,
    Url,
    Header,
    /// A file's path that may hold wildcards.
    Glob,
}

/// Compiled once, for rendering many times.
pub struct Template<'a> {
    text: &'a str,
    engine: Environment<'a>,
}

impl<'a> Template<'a> {
    pub fn new(text: &'a str, escape: Escape) -> Result<Self> {
        let mut engine = Environment::new();
        if is_template(text) {
            engine.set_undefined_behavior(UndefinedBehavior::Strict);
            engine.set_formatter(move |out, _, value| {
                let text = match value.is_undefined() || value.is_none() {
                    true => Err("a value in it is absent".to_owned()),
                    false if value.is_safe() => Ok(value.to_string()),
                    false => escape.apply(value.to_string()),
                };
                let text = text
                    .map_err(|cause| minijinja::Error::new(ErrorKind::InvalidOperation, cause))?;
                Ok(out.write_str(&text)?)
            });
            engine.add_template(NAME, text).map_err(|error| broken(text, &error))?;
        }
        Ok(Self { text, engine })
    }

    pub fn render(&self, variables: &impl Serialize) -> Result<String> {
        let Ok(template) = self.engine.get_template(NAME) else { return Ok(self.text.to_owned()) };
        let rendered = template.render(Value::from(Serde(variables)));
        rendered.map_err(|error| {
            Error::invalid(format!("`{}` cannot be filled in: {}", self.text, cause(&error)))
        })
    }

    /// Refuses a variable that is not among `known`.
    pub fn check(&self, known: &[&str]) -> Result<()> {
        let used = self.engine.get_template(NAME).map(|it| it.undeclared_variables(false));
        match used.iter().flatten().filter(|name| !known.contains(&name.as_str())).min() {
            Some(name) => {
                let hint = crate::text::suggest(name, known.iter().copied());
                Err(Error::invalid(format!("`{name}` is not a template variable; {hint}")))
            }
            None => Ok(()),
        }
    }
}

impl Escape {
    fn apply(self, text: String) -> Result<String, String> {
        let climbs = |part: &str| matches!(part, "." | "..");
        match self {
            Self::None => Ok(text),
            // However a dot is spelled, a URL's parser takes it for a step in the path.
            Self::Url if climbs(&text) => Err(format!("`{text}` would lead to another address")),
            Self::Url => Ok(crate::text::escape_for_url(&text)),
            Self::Header => {
                Ok(percent_encoding::utf8_percent_encode(&text, percent_encoding::CONTROLS)
                    .to_string())
            }
            Self::Glob if text.starts_with('/') || text.split('/').any(climbs) => {
                Err(format!("`{text}` would lead to another folder"))
            }
            Self::Glob => Ok(glob::Pattern::escape(&text)),
        }
    }
}

pub fn param_variable(name: &str) -> String {
    format!("param_{}", name.to_ascii_lowercase())
}

/// Only `{{` makes a template, so that `${#x}` and `{%d}` stay as they are.
pub fn is_template(text: &str) -> bool {
    text.contains("{{")
}

pub fn render(text: &str, variables: &BTreeMap<String, String>) -> Result<String> {
    if is_template(text) {
        Template::new(text, Escape::None)?.render(variables)
    } else {
        Ok(text.to_owned())
    }
}

/// `further` are variables beyond those of every run.
pub fn check_template(text: &str, params: &Params, further: &[&str]) -> Result<()> {
    if !is_template(text) {
        return Ok(());
    }
    let params: Vec<String> = params.keys().map(|name| param_variable(name)).collect();
    let known = VARIABLES.iter().chain(further).copied().chain(params.iter().map(String::as_str));
    Template::new(text, Escape::None)?.check(&known.collect::<Vec<_>>())
}

fn cause(error: &minijinja::Error) -> String {
    error.detail().map_or_else(|| error.kind().to_string(), str::to_owned)
}

fn broken(text: &str, error: &minijinja::Error) -> Error {
    Error::invalid(format!(
        "`{text}` is not a working template ({}); for literal braces write {{{{ '{{{{' }}}}",
        cause(error)
    ))
}
