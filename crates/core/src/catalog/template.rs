//! Templates, and how a value is escaped for the place where it lands.

use std::collections::BTreeMap;

use infill_wire::{Error, Result};
use minijinja::value::Serde;
use minijinja::{Environment, ErrorKind, UndefinedBehavior, Value};
use serde::Serialize;

use super::Params;
use crate::partition::{PartitionSpace, Span};
use crate::time;

/// The variables that a run's templates may use. Each is also an environment variable, named
/// `INFILL_` and its name in upper case.
pub const RUN_VARIABLES: [&str; 14] = [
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

/// The variables that a partition has even when there is no run, as in a scan's path.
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

/// minijinja keeps templates by name, and each engine here holds only one.
const TEMPLATE_NAME: &str = "template";

/// Where a template's result is used, which decides how the values in it are escaped.
#[derive(Clone, Copy)]
pub enum Escape {
    /// Values go in as they are.
    None,
    /// A URL, in which a value stays within one segment or query value.
    Url,
    /// An HTTP header, in which control characters are percent-encoded.
    Header,
    /// A file's path that may hold wildcards. Those in a value match only themselves.
    Glob,
}

/// Text that may hold `{{ variables }}`, compiled once so that it can be rendered many times.
pub struct Template<'a> {
    text: &'a str,
    /// Holds no template if `text` is not one.
    engine: Environment<'a>,
}

impl<'a> Template<'a> {
    /// Compiles `text`, and fails if its syntax is wrong.
    pub fn new(text: &'a str, escape: Escape) -> Result<Self> {
        let mut engine = Environment::new();
        if is_template(text) {
            engine.set_undefined_behavior(UndefinedBehavior::Strict);
            engine.set_formatter(move |out, _, value| {
                let text = if value.is_undefined() || value.is_none() {
                    Err("a value in it is absent".to_owned())
                } else if value.is_safe() {
                    Ok(value.to_string())
                } else {
                    escape.apply(value.to_string())
                };
                let text = text
                    .map_err(|cause| minijinja::Error::new(ErrorKind::InvalidOperation, cause))?;
                Ok(out.write_str(&text)?)
            });
            engine.add_template(TEMPLATE_NAME, text).map_err(|error| syntax_error(text, &error))?;
        }
        Ok(Self { text, engine })
    }

    /// Fills in the template. Fails if a value is absent or cannot be escaped safely.
    pub fn render(&self, variables: &impl Serialize) -> Result<String> {
        let Ok(template) = self.engine.get_template(TEMPLATE_NAME) else {
            return Ok(self.text.to_owned());
        };
        let rendered = template.render(Value::from(Serde(variables)));
        rendered.map_err(|error| {
            Error::invalid(format!(
                "`{}` cannot be filled in: {}",
                self.text,
                describe_cause(&error)
            ))
        })
    }

    /// Refuses a variable that is not among `known`.
    pub fn check(&self, known: &[&str]) -> Result<()> {
        let used = self
            .engine
            .get_template(TEMPLATE_NAME)
            .map(|template| template.undeclared_variables(false));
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
    /// Escapes one value, or says why no escaping would make it safe.
    fn apply(self, text: String) -> Result<String, String> {
        let is_dot_segment = |part: &str| matches!(part, "." | "..");
        match self {
            Self::None => Ok(text),
            // However a dot is spelled, a URL's parser takes it for a step in the path.
            Self::Url if is_dot_segment(&text) => {
                Err(format!("`{text}` would lead to another address"))
            }
            Self::Url => Ok(crate::text::escape_for_url(&text)),
            Self::Header => {
                Ok(percent_encoding::utf8_percent_encode(&text, percent_encoding::CONTROLS)
                    .to_string())
            }
            Self::Glob if text.starts_with('/') || text.split('/').any(is_dot_segment) => {
                Err(format!("`{text}` would lead to another folder"))
            }
            Self::Glob => Ok(glob::Pattern::escape(&text)),
        }
    }
}

/// The values of [`PARTITION_VARIABLES`] for `span`. Those of an axis that the asset lacks are empty.
pub fn partition_variables(
    asset: &str,
    space: &PartitionSpace,
    span: &Span,
) -> BTreeMap<String, String> {
    let identifiers = [
        ("asset", asset.to_owned()),
        ("partition", space.key(span.first())),
        ("key", space.lane_name(span.lane).to_owned()),
    ];
    let mut variables = BTreeMap::from(identifiers.map(|(name, value)| (name.to_owned(), value)));
    let window = space.span_window(span);
    for (name, instant) in [("start", window.start), ("end", window.end)] {
        let spellings = space.time.as_ref().map(|time| {
            let date = time::wall_clock(time.zone(), instant).date().to_string();
            [time::format_local(time.zone(), instant), time::format_utc(instant), date]
        });
        let names = ["", "_utc", "_date"].map(|suffix| format!("{name}{suffix}"));
        variables.extend(names.into_iter().zip(spellings.unwrap_or_default()));
    }
    variables
}

/// The name of the template variable that holds the parameter `name`.
pub fn param_variable(name: &str) -> String {
    format!("param_{}", name.to_ascii_lowercase())
}

/// Only `{{` makes a template, so that `${#x}` and `{%d}` stay as they are.
pub fn is_template(text: &str) -> bool {
    text.contains("{{")
}

/// Fills in `text` once, without escaping.
pub fn render(text: &str, variables: &BTreeMap<String, String>) -> Result<String> {
    if is_template(text) {
        Template::new(text, Escape::None)?.render(variables)
    } else {
        Ok(text.to_owned())
    }
}

/// Refuses a template that is broken or uses an unknown variable. It may use those of every run,
/// one for each of `params`, and `extra_variables`.
pub fn check_template(text: &str, params: &Params, extra_variables: &[&str]) -> Result<()> {
    if !is_template(text) {
        return Ok(());
    }
    let params: Vec<String> = params.keys().map(|name| param_variable(name)).collect();
    let known = RUN_VARIABLES
        .iter()
        .chain(extra_variables)
        .copied()
        .chain(params.iter().map(String::as_str));
    Template::new(text, Escape::None)?.check(&known.collect::<Vec<_>>())
}

fn describe_cause(error: &minijinja::Error) -> String {
    error.detail().map_or_else(|| error.kind().to_string(), str::to_owned)
}

fn syntax_error(text: &str, error: &minijinja::Error) -> Error {
    Error::invalid(format!(
        "`{text}` is not a working template ({}); for literal braces write {{{{ '{{{{' }}}}",
        describe_cause(error)
    ))
}
