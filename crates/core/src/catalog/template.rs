//! Templates, and how a value is escaped for the place where it lands.

use std::collections::BTreeMap;

use infill_wire::{Error, Result};
use minijinja::machinery::{Token, tokenize};
use minijinja::value::Serde;
use minijinja::{Environment, ErrorKind, UndefinedBehavior, Value};
use serde::Serialize;

use super::time_filters::{self, ZONE_VARIABLE};
use super::{AssetSpec, Params};
use crate::partition::{PartitionSpace, Span};
use crate::time;

/// The variables that a run's templates may use. Each is also an environment variable, named
/// `INFILL_` and its name in upper case.
pub const RUN_VARIABLES: [&str; 16] = [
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
    "root",
    "stage",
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

/// What has to be known of an asset to check its templates.
#[derive(Clone, Copy)]
pub struct TemplateScope<'a> {
    pub params: &'a Params,
    pub has_time: bool,
    pub named_axes: &'a [String],
}

impl TemplateScope<'_> {
    /// The variables for the asset's parameters and named axes.
    pub fn own_variables(&self) -> Vec<String> {
        self.params
            .keys()
            .map(|name| param_variable(name))
            .chain(axis_variables(self.named_axes))
            .collect()
    }
}

impl AssetSpec {
    pub fn template_scope(&self) -> TemplateScope<'_> {
        TemplateScope {
            params: &self.params,
            has_time: self.time.is_some(),
            named_axes: self.named_axes(),
        }
    }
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
            time_filters::add_to(&mut engine);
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

    /// Refuses a filter that does not exist, and a variable that is not among `known`.
    pub fn check(&self, known: &[&str]) -> Result<()> {
        if let Some(name) = self.unknown_filter() {
            let hint = crate::text::suggest(name, time_filters::NAMES);
            return Err(Error::invalid(format!(
                "`{name}` is not a filter of MiniJinja's, nor one of infill's; {hint}"
            )));
        }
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

    /// Looks at the text, because rendering would miss a filter in a branch that it does not take.
    fn unknown_filter(&self) -> Option<&'a str> {
        let tokens = tokenize(self.text, false, Default::default()).map_while(Result::ok);
        let tokens: Vec<Token> = tokens.map(|(token, _)| token).collect();
        let mut names = tokens.windows(2).filter_map(|pair| match pair {
            [Token::Pipe, Token::Ident(name)] if is_template(self.text) => Some(*name),
            _ => None,
        });
        names.find(|name| {
            let tried = self.engine.render_str(&format!("{{{{ 1 | {name} }}}}"), ());
            tried.is_err_and(|error| error.kind() == ErrorKind::UnknownFilter)
        })
    }

    /// Renders it with made-up `variables`, and fails only for what no other values would mend.
    fn try_out(&self, variables: &BTreeMap<&str, &str>) -> Result<()> {
        let Ok(template) = self.engine.get_template(TEMPLATE_NAME) else { return Ok(()) };
        let lasting_faults = [
            ErrorKind::UnknownFunction,
            ErrorKind::UnknownMethod,
            ErrorKind::UnknownTest,
            ErrorKind::MissingArgument,
            ErrorKind::TooManyArguments,
            time_filters::MISUSE,
        ];
        match template.render(Value::from(Serde(variables))) {
            Err(error) if lasting_faults.contains(&error.kind()) => {
                self.render(variables).map(drop)
            }
            _ => Ok(()),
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

/// The values of [`PARTITION_VARIABLES`] for `span`, and one for each named axis. Those of an axis that the
/// asset lacks are empty.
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
    let values = space.keys.iter().flat_map(|keys| keys.values(span.lane));
    variables.extend(axis_variables(space.named_axes()).zip(values.map(str::to_owned)));
    let zone = space.time.as_ref().map(|time| time.zone_name().to_owned());
    variables.extend(zone.map(|zone| (ZONE_VARIABLE.to_owned(), zone)));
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

/// The names of the template variables that hold a key's values on these axes.
pub fn axis_variables(axes: &[String]) -> impl Iterator<Item = String> {
    axes.iter().map(|axis| format!("key_{axis}"))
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

/// Whether a variable is only for infill's own filters, and is not to be given to a run.
pub fn is_hidden_variable(name: &str) -> bool {
    name == ZONE_VARIABLE
}

/// Refuses a template that is broken or uses an unknown variable. It may use those of every run,
/// the asset's own, and `extra_variables`.
pub fn check_template(text: &str, scope: TemplateScope, extra_variables: &[&str]) -> Result<()> {
    if !is_template(text) {
        return Ok(());
    }
    let own = scope.own_variables();
    let own = own.iter().map(String::as_str);
    let known: Vec<&str> =
        RUN_VARIABLES.iter().chain(extra_variables).copied().chain(own).collect();
    let template = Template::new(text, Escape::None)?;
    template.check(&known)?;
    let made_up = |name: &str| match name {
        _ if !name.starts_with("start") && !name.starts_with("end") => "1",
        _ if !scope.has_time => "",
        "start_date" | "end_date" => "2024-01-01",
        _ => "2024-01-01T00:00:00Z",
    };
    template.try_out(&known.iter().map(|name| (*name, made_up(name))).collect())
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
