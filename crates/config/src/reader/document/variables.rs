//! Expands `${VAR}` in the configuration, and keeps secret variables out of settings that are
//! shown.
//!
//! `${NAME}` is replaced by the environment variable, and `${NAME:-default}` falls back when it is
//! unset or empty. `$${` is a plain `${`. A variable is secret if `secrets` under `[project]`
//! matches its name.
//!
//! Each setting is read in one of three ways. [`Setting::text`] is for values that are stored or
//! shown, and refuses a secret. [`Setting::private_text`] and [`Setting::template`] are for values
//! that only a run sees, and accept one. Every secret that is met is added to [`Secrets`].

use infill_core::catalog::template::is_template;
use infill_wire::Result;

use super::Setting;
use crate::secrets::{Secrets, has_url_password};

/// The variables that are secret whether or not the project says so.
const ALWAYS_SECRET: [&str; 1] = ["INFILL_TOKEN"];

/// Globs of the names of secret environment variables.
#[derive(Clone, Default)]
pub struct SecretNames(Vec<glob::Pattern>);

/// A setting's text with its variables replaced.
struct Expanded {
    text: String,
    /// The name of a secret variable whose value is in the text.
    secret: Option<String>,
}

/// One `${NAME}` or `${NAME:-default}`.
struct Reference<'a> {
    name: &'a str,
    default: Option<&'a str>,
    /// The text that follows the `}`.
    after: &'a str,
}

/// The name of a variable that is not set and has no default.
struct UnsetVariable(String);

impl SecretNames {
    /// Adds the value of each matching variable to `secrets`, even if the configuration never uses
    /// it, since a run inherits the environment and may print it. The store's password is learned
    /// too.
    pub fn declare(patterns: Vec<glob::Pattern>, secrets: &Secrets) -> Self {
        let names = Self(patterns);
        for (name, value) in std::env::vars_os() {
            let (name, value) = (name.to_string_lossy(), value.to_string_lossy());
            if names.contains(&name) {
                secrets.declare(&value);
            } else if name == "INFILL_STORE" {
                secrets.learn_url_passwords(&value);
            } else if name == "PGPASSWORD" {
                secrets.learn_password(&value);
            }
        }
        names
    }

    pub fn contains(&self, name: &str) -> bool {
        ALWAYS_SECRET.contains(&name) || self.0.iter().any(|pattern| pattern.matches(name))
    }

    /// Replaces each reference in `written` with its value, passed through `escape`.
    fn expand(
        &self,
        written: &str,
        secrets: &Secrets,
        escape: impl Fn(String) -> String,
    ) -> Result<Expanded, UnsetVariable> {
        let mut expanded = Expanded { text: String::new(), secret: None };
        let mut rest = written;
        while let Some((before, after)) = rest.split_once("${") {
            let is_escaped = before.ends_with('$');
            expanded.text += &before[..before.len() - usize::from(is_escaped)];
            let Some(Reference { name, default, after }) =
                parse_reference(after).filter(|_| !is_escaped)
            else {
                expanded.text += "${";
                rest = after;
                continue;
            };
            let value =
                std::env::var(name).ok().filter(|value| default.is_none() || !value.is_empty());
            let value = value
                .or(default.map(str::to_owned))
                .ok_or_else(|| UnsetVariable(name.to_owned()))?;
            secrets.learn_url_passwords(&value);
            if self.contains(name) {
                secrets.declare(&value);
                expanded.secret = Some(name.to_owned());
            }
            expanded.text += &escape(value);
            rest = after;
        }
        expanded.text += rest;
        Ok(expanded)
    }
}

/// Reads the text after a `${`. It is `None` if that is not a reference, and is to be left as it
/// is.
fn parse_reference(text: &str) -> Option<Reference<'_>> {
    let (name, rest) = text.split_at(
        text.find(|character: char| !character.is_ascii_alphanumeric() && character != '_')?,
    );
    if !name.starts_with(|character: char| !character.is_ascii_digit()) {
        return None;
    }
    match rest.strip_prefix(":-") {
        Some(rest) => {
            let (default, rest) = rest.split_at(rest.find(['{', '}'])?);
            Some(Reference { name, default: Some(default), after: rest.strip_prefix('}')? })
        }
        None => Some(Reference { name, default: None, after: rest.strip_prefix('}')? }),
    }
}

impl Setting<'_> {
    /// The expanded text of a setting that may be stored or shown. It fails if that holds a secret.
    pub fn text(&self) -> Result<String> {
        let Expanded { text, secret } = self.expanded(|value| value)?;
        let secret = secret.map(|name| format!("the secret {name}"));
        match secret.or(has_url_password(&text).then(|| "a URL's password".to_owned())) {
            None => Ok(text),
            Some(secret) => Err(self.error(format!(
                "would store or show {secret}; pass it to the command in `env` instead"
            ))),
        }
    }

    /// The expanded text of a setting that is never stored or shown, and so may hold secrets.
    pub fn private_text(&self) -> Result<String> {
        Ok(self.expanded(|value| value)?.text)
    }

    /// Like [`Self::private_text`], for a setting in which each run expands `{{ templates }}`.
    /// Braces in a variable's value are escaped, so that the value is never itself read as a
    /// template.
    pub fn template(&self) -> Result<String> {
        let text = self.private_text()?;
        if !is_template(&text) {
            return Ok(text);
        }
        Ok(self.expanded(|value| value.replace('{', "{{ '{' | safe }}"))?.text)
    }

    fn expanded(&self, escape: impl Fn(String) -> String) -> Result<Expanded> {
        let no_names = SecretNames::default();
        let expanded = self.file.secret_names.get().unwrap_or(&no_names).expand(
            &self.as_written()?,
            &self.file.secrets,
            escape,
        );
        let expanded = expanded.map_err(|UnsetVariable(name)| match name.strip_prefix("INFILL_").map(str::to_lowercase) {
            Some(variable) if infill_core::catalog::template::RUN_VARIABLES.contains(&&*variable) => {
                self.error(format!("reads ${{{name}}}, which only a run has; write {{{{ {variable} }}}}"))
            }
            _ => self.error(format!(
                "reads ${{{name}}}, which is not set; set it, or give a default as in ${{{name}:-}}"
            )),
        })?;
        self.file.secrets.learn_url_passwords(&expanded.text);
        Ok(expanded)
    }
}
