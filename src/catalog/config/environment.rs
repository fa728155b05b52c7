//! `${VAR}` in the configuration, and which variables are secret.

use crate::secrets;

/// Secret whether or not the project says so.
const ALWAYS_SECRET: [&str; 1] = ["INFILL_TOKEN"];

#[derive(Clone, Default)]
pub struct SecretNames(Vec<glob::Pattern>);

pub struct Expanded {
    pub text: String,
    /// A secret variable that went into it.
    pub secret: Option<String>,
}

impl SecretNames {
    /// From here on the values of these variables are hidden, whether or not the file uses them.
    pub fn declare(patterns: Vec<glob::Pattern>) -> Self {
        let names = Self(patterns);
        for (name, value) in std::env::vars_os() {
            let (name, value) = (name.to_string_lossy(), value.to_string_lossy());
            if names.contains(&name) {
                secrets::declare(&value);
            } else if name == "INFILL_STORE" {
                secrets::learn_url_passwords(&value);
            } else if name == "PGPASSWORD" {
                secrets::learn_password(&value);
            }
        }
        names
    }

    pub fn contains(&self, name: &str) -> bool {
        ALWAYS_SECRET.contains(&name) || self.0.iter().any(|pattern| pattern.matches(name))
    }

    /// Replaces `${NAME}` and `${NAME:-default}`, each value going through `quote`. `$${` is a
    /// plain `${`. The error is the name of a variable that is not set.
    pub fn expand(
        &self,
        written: &str,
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
            secrets::learn_url_passwords(&value);
            if self.contains(name) {
                secrets::declare(&value);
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
