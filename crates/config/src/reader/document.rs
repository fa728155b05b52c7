//! TOML values that know their file and line, so that every error can name them.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::time::Duration;

use infill_wire::{Error, Result, words};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::census;
use super::environment::SecretNames;
use super::reference::Key;
use crate::Secrets;

const MAX_DURATION: Duration = Duration::from_secs(365 * 86_400);

pub struct Source {
    path: PathBuf,
    pub dir: PathBuf,
    /// How messages name it.
    name: String,
    text: String,
    line_starts: Vec<usize>,
    /// Set once `[project]` has been read.
    pub secret_names: OnceCell<SecretNames>,
    /// Learns each secret value that the file turns out to hold.
    pub secrets: Secrets,
}

impl Source {
    pub fn new(path: &Path, text: String, secrets: &Secrets) -> Self {
        let absolute = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
        let here = std::env::current_dir().unwrap_or_default();
        let line_ends = text.match_indices('\n').map(|(index, _)| index + 1);
        Self {
            dir: absolute.parent().unwrap_or(&absolute).to_owned(),
            name: path.strip_prefix(here).unwrap_or(path).display().to_string(),
            line_starts: std::iter::once(0).chain(line_ends).collect(),
            secret_names: OnceCell::new(),
            secrets: secrets.clone(),
            path: absolute,
            text,
        }
    }

    /// Names this file relative to the one that includes it.
    pub fn beside(mut self, main: &Self) -> Self {
        self.secret_names = main.secret_names.clone();
        if let Ok(relative) = self.path.strip_prefix(&main.dir) {
            self.name = Path::new(&main.name).with_file_name(relative).display().to_string();
        }
        self
    }

    pub fn is_file(&self, path: &Path) -> bool {
        self.path == path
    }

    pub fn parse(&self) -> Result<Spanned<DeValue<'_>>> {
        if let Some((offset, limit)) = census::find_excess(&self.text) {
            return Err(Error::invalid(format!("{}: {limit}", self.place(offset))));
        }
        let table = DeTable::parse(&self.text).map_err(|error| {
            let offset = error.span().map_or(0, |span| span.start);
            let line = self.text[self.line_starts[self.line(offset) - 1]..].lines().next();
            Error::invalid(format!(
                "{}: this is not valid TOML ({}); fix the line `{}`",
                self.place(offset),
                error.message().trim(),
                quote(line.unwrap_or_default().trim(), 120, &self.secrets)
            ))
        })?;
        Ok(Spanned::new(0..0, DeValue::Table(table.into_inner())))
    }

    pub fn root<'a>(&'a self, value: &'a Spanned<DeValue<'a>>) -> Node<'a> {
        Node { source: self, name: "", value }
    }

    fn line(&self, offset: usize) -> usize {
        self.line_starts.partition_point(|start| *start <= offset)
    }

    fn place(&self, offset: usize) -> String {
        format!("{}:{}", self.name, self.line(offset))
    }
}

#[derive(Clone, Copy)]
pub struct Node<'a> {
    pub source: &'a Source,
    /// The key that it is the value of.
    name: &'a str,
    value: &'a Spanned<DeValue<'a>>,
}

impl<'a> Node<'a> {
    pub fn place(&self) -> String {
        self.source.place(self.value.span().start)
    }

    /// `problem` completes a sentence that starts with the key.
    pub fn error(&self, problem: impl Display) -> Error {
        Error::invalid(format!("{}: `{}` {problem}", self.place(), self.name))
    }

    pub fn expected(&self, what: &str) -> Error {
        let found = self.source.text.get(self.value.span()).and_then(|text| text.lines().next());
        match names_a_secret(self.name) {
            true => self.error(format!("must be {what}")),
            false => self.error(format!(
                "must be {what}, not {}",
                quote(found.unwrap_or_default(), 60, &self.source.secrets)
            )),
        }
    }

    pub fn is_table(&self) -> bool {
        self.value.get_ref().is_table()
    }

    pub fn is_array(&self) -> bool {
        self.value.get_ref().is_array()
    }

    /// A string as it is in the file. A number, date or boolean without quotes reads as it was typed.
    pub fn written(&self) -> Result<String> {
        match self.value.get_ref() {
            DeValue::String(text) if text.contains('\0') => {
                Err(self.error("holds a NUL; remove it"))
            }
            DeValue::String(text) => Ok(text.to_string()),
            DeValue::Array(_) | DeValue::Table(_) => Err(self.expected("a string")),
            _ => Ok(self.source.text[self.value.span()].to_owned()),
        }
    }

    pub fn parsed<T>(&self, parse: impl FnOnce(&str) -> Result<T>) -> Result<T> {
        self.located(parse(&self.text()?))
    }

    pub fn located<T>(&self, result: Result<T>) -> Result<T> {
        result.map_err(|error| error.at(format!("{}: in `{}`", self.place(), self.name)))
    }

    fn number<T: std::str::FromStr>(&self) -> Option<T> {
        self.text().ok()?.trim().replace('_', "").parse().ok()
    }

    pub fn count(&self, least: u32) -> Result<u32> {
        let count = self.number().filter(|count| (least..=1_000_000_000).contains(count));
        count.ok_or_else(|| self.expected(&format!("a whole number, {least} or more")))
    }

    pub fn offset(&self) -> Result<i64> {
        let offset = self.number().filter(|offset| (-10_000_000..=10_000_000).contains(offset));
        offset.ok_or_else(|| self.expected("a whole number of partitions"))
    }

    pub fn amount(&self) -> Result<f64> {
        let amount = self.number().filter(|amount| (0.0..1e15).contains(amount));
        amount.ok_or_else(|| self.expected("a number, 0 or more"))
    }

    pub fn flag(&self) -> Result<bool> {
        let flag = self.text().ok().and_then(|text| text.trim().to_ascii_lowercase().parse().ok());
        flag.ok_or_else(|| self.expected("true or false"))
    }

    pub fn duration(&self) -> Result<Duration> {
        let duration = self.text().ok().and_then(|text| infill_core::text::duration(&text));
        let duration = duration.filter(|duration| *duration <= MAX_DURATION);
        duration.ok_or_else(|| {
            self.expected("a duration of up to a year, such as \"90s\" or \"1h 30m\"")
        })
    }

    /// The same value as JSON, with each string as `read` gives it.
    pub fn json(&self, read: &dyn Fn(Self) -> Result<String>) -> Result<serde_json::Value> {
        match self.value.get_ref() {
            DeValue::String(_) => Ok(read(*self)?.into()),
            DeValue::Array(_) => self.items().iter().map(|it| it.json(read)).collect(),
            DeValue::Table(_) => {
                self.entries()?.into_iter().map(|(name, it)| Ok((name, it.json(read)?))).collect()
            }
            _ => {
                let text = self.written()?;
                Ok(serde_json::from_str(&text.replace('_', "")).unwrap_or(text.into()))
            }
        }
    }

    pub fn positive_duration(&self) -> Result<Duration> {
        Some(self.duration()?)
            .filter(|it| !it.is_zero())
            .ok_or_else(|| self.error("must be above zero"))
    }

    /// A table that may hold only `keys`, or a single value that stands for the key `short`.
    pub fn table_or(&self, short: &'a str, keys: &[Key]) -> Result<Table<'a>> {
        if self.is_table() { self.table(keys) } else { Ok(Table([(short, *self)].into())) }
    }

    /// The items of an array. A single value counts as an array of one.
    pub fn items(&self) -> Vec<Self> {
        match self.value.get_ref() {
            DeValue::Array(items) => items.iter().map(|value| Self { value, ..*self }).collect(),
            _ => vec![*self],
        }
    }

    /// A table whose keys the user chooses, in the file's order.
    pub fn entries(&self) -> Result<Vec<(&'a str, Self)>> {
        let table = self.value.get_ref().as_table().ok_or_else(|| self.expected("a table"))?;
        let entries = table.iter().map(|(key, value)| {
            let name: &str = key.get_ref();
            (name, Self { source: self.source, name, value })
        });
        Ok(entries.collect())
    }

    /// A table that may hold only `keys`.
    pub fn table(&self, keys: &[Key]) -> Result<Table<'a>> {
        let entries = self.entries()?;
        let unknown = entries.iter().find(|(name, _)| !keys.iter().any(|key| key.name == *name));
        if let Some((name, node)) = unknown {
            let hint = infill_core::text::suggest(name, keys.iter().map(|key| key.name));
            return Err(node.error(format!("is not a key that belongs here; {hint}")));
        }
        Ok(Table(entries.into_iter().collect()))
    }
}

fn names_a_secret(text: &str) -> bool {
    let text = text.to_lowercase();
    ["password", "secret", "token", "authorization", "api_key", "api-key", "url"]
        .iter()
        .any(|word| text.contains(word))
}

/// The start of some TOML for an error, without a value that may be a secret.
fn quote(toml: &str, limit: usize, secrets: &Secrets) -> String {
    let mut equals = toml.match_indices('=').map(|(at, _)| at).take_while(|at| *at < limit * 4);
    match equals.find(|at| names_a_secret(&toml[..*at])) {
        Some(at) => words::shorten(&format!("{}= …", secrets.hide(&toml[..at])), limit),
        None => words::shorten(&secrets.hide(toml), limit),
    }
}

#[derive(Clone, Default)]
pub struct Table<'a>(BTreeMap<&'a str, Node<'a>>);

impl<'a> Table<'a> {
    pub fn get(&self, key: &str) -> Option<Node<'a>> {
        self.0.get(key).copied()
    }

    pub fn read<T>(
        &self,
        key: &str,
        read: impl FnOnce(Node<'a>) -> Result<T>,
    ) -> Result<Option<T>> {
        self.get(key).map(read).transpose()
    }

    pub fn list<T>(&self, key: &str, read: impl Fn(Node<'a>) -> Result<T>) -> Result<Vec<T>> {
        self.get(key).into_iter().flat_map(|node| node.items()).map(read).collect()
    }

    /// Empty if it is absent.
    pub fn subtable(&self, key: &str, keys: &[Key]) -> Result<Self> {
        Ok(self.read(key, |node| node.table(keys))?.unwrap_or_default())
    }

    pub fn without(&self, keys: &[&str]) -> Self {
        Self(
            self.0
                .iter()
                .filter(|(key, _)| !keys.contains(key))
                .map(|(key, node)| (*key, *node))
                .collect(),
        )
    }

    /// Those of `keys` that it has, in that order.
    pub fn present<'k>(&self, keys: &[&'k str]) -> Vec<(&'k str, Node<'a>)> {
        keys.iter().filter_map(|key| Some((*key, self.get(key)?))).collect()
    }

    /// Some of its values as they are written, for a hash.
    pub fn written(&self, keys: &[&str]) -> Result<String> {
        let values = self
            .present(keys)
            .into_iter()
            .map(|(key, node)| Ok((key, node.json(&|it| it.written())?)));
        values.collect::<Result<_>>().map(infill_core::catalog::canonical)
    }

    /// This table with the keys that it lacks taken from `defaults`.
    pub fn over(&self, defaults: &Self) -> Self {
        Self(defaults.0.iter().chain(&self.0).map(|(key, node)| (*key, *node)).collect())
    }
}
