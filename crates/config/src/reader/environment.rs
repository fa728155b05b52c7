//! `${VAR}` in the configuration, and which variables are secret.

use infill_core::catalog::template::is_template;
use infill_wire::Result;

use super::document::Node;
use crate::secrets::{Secrets, has_url_password};

/// Secret whether or not the project says so.
const ALWAYS_SECRET: [&str; 1] = ["INFILL_TOKEN"];

#[derive(Clone, Default)]
pub struct SecretNames(Vec<glob::Pattern>);

struct Expanded {
    text: String,
    /// A secret variable that went into it.
    secret: Option<String>,
}

impl SecretNames {
    /// From here on the values of these variables are hidden, whether or not the file uses them.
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

    /// Replaces `${NAME}` and `${NAME:-default}`, each value going through `quote`. `$${` is a
    /// plain `${`. The error is the name of a variable that is not set.
    fn expand(
        &self,
        written: &str,
        secrets: &Secrets,
        quote: impl Fn(String) -> String,
    ) -> Result<Expanded, String> {
        let mut expanded = Expanded { text: String::new(), secret: None };
        let mut rest = written;
        while let Some((before, after)) = rest.split_once("${") {
            let is_escaped = before.ends_with('$');
            expanded.text += &before[..before.len() - usize::from(is_escaped)];
            let Some((name, default, after)) = reference(after).filter(|_| !is_escaped) else {
                expanded.text += "${";
                rest = after;
                continue;
            };
            let value =
                std::env::var(name).ok().filter(|value| default.is_none() || !value.is_empty());
            let value = value.or(default.map(str::to_owned)).ok_or(name)?;
            secrets.learn_url_passwords(&value);
            if self.contains(name) {
                secrets.declare(&value);
                expanded.secret = Some(name.to_owned());
            }
            expanded.text += &quote(value);
            rest = after;
        }
        expanded.text += rest;
        Ok(expanded)
    }
}

/// What follows a `${`: the name, its default, and the text after the `}`.
fn reference(text: &str) -> Option<(&str, Option<&str>, &str)> {
    let (name, rest) = text.split_at(text.find(|c: char| !c.is_ascii_alphanumeric() && c != '_')?);
    if !name.starts_with(|c: char| !c.is_ascii_digit()) {
        return None;
    }
    match rest.strip_prefix(":-") {
        Some(rest) => {
            let (default, rest) = rest.split_at(rest.find(['{', '}'])?);
            Some((name, Some(default), rest.strip_prefix('}')?))
        }
        None => Some((name, None, rest.strip_prefix('}')?)),
    }
}

impl Node<'_> {
    /// A string that may be stored or shown, with its `${VAR}`s read.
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

    /// A string that is never stored or shown, and so may hold secrets.
    pub fn private_text(&self) -> Result<String> {
        Ok(self.expanded(|value| value)?.text)
    }

    /// Private too. A variable's value is never itself read as a template.
    pub fn template(&self) -> Result<String> {
        let text = self.private_text()?;
        if !is_template(&text) {
            return Ok(text);
        }
        Ok(self.expanded(|value| value.replace('{', "{{ '{' | safe }}"))?.text)
    }

    fn expanded(&self, quote: impl Fn(String) -> String) -> Result<Expanded> {
        let none = SecretNames::default();
        let expanded = self.source.secret_names.get().unwrap_or(&none).expand(
            &self.written()?,
            &self.source.secrets,
            quote,
        );
        let expanded = expanded.map_err(|name| match name.strip_prefix("INFILL_").map(str::to_lowercase) {
            Some(own) if infill_core::catalog::template::VARIABLES.contains(&&*own) => {
                self.error(format!("reads ${{{name}}}, which only a run has; write {{{{ {own} }}}}"))
            }
            _ => self.error(format!(
                "reads ${{{name}}}, which is not set; set it, or give a default as in ${{{name}:-}}"
            )),
        })?;
        self.source.secrets.learn_url_passwords(&expanded.text);
        Ok(expanded)
    }
}
