//! One value of the configuration, and its conversions to numbers, durations, lists and tables. Its
//! conversions to text are in `variables`, since they expand `${VAR}`.

use std::fmt::Display;
use std::time::Duration;

use infill_wire::{Error, Result};
use toml::Spanned;
use toml::de::DeValue;

use super::quote::{names_a_secret, quote_without_secrets};
use super::{ConfigFile, Table};
use crate::reader::schema::Key;

const MAX_DURATION: Duration = Duration::from_secs(365 * 86_400);

/// One value in a configuration file, with what an error about it needs to say.
#[derive(Clone, Copy)]
pub struct Setting<'a> {
    pub file: &'a ConfigFile,
    /// The key that it is the value of. The items of an array share the array's key.
    name: &'a str,
    value: &'a Spanned<DeValue<'a>>,
}

impl<'a> Setting<'a> {
    pub(super) fn root(file: &'a ConfigFile, value: &'a Spanned<DeValue<'a>>) -> Self {
        Self { file, name: "", value }
    }

    /// The `file:line` at which the value starts.
    pub fn place(&self) -> String {
        self.file.place(self.value.span().start)
    }

    /// An error at this value. `problem` completes a sentence that starts with the key.
    pub fn error(&self, problem: impl Display) -> Error {
        Error::invalid(format!("{}: `{}` {problem}", self.place(), self.name))
    }

    /// An error which says that the value must be `what`. It quotes the value, unless the key
    /// suggests a secret.
    pub fn expected(&self, what: &str) -> Error {
        if names_a_secret(self.name) {
            return self.error(format!("must be {what}"));
        }
        let found = self.file.text.get(self.value.span()).and_then(|text| text.lines().next());
        let found = quote_without_secrets(found.unwrap_or_default(), 60, &self.file.secrets);
        self.error(format!("must be {what}, not {found}"))
    }

    pub fn is_table(&self) -> bool {
        self.value.get_ref().is_table()
    }

    pub fn is_array(&self) -> bool {
        self.value.get_ref().is_array()
    }

    /// The string with no `${VAR}` expanded. A number, date or boolean without quotes reads as it
    /// was typed. Most settings should use [`Self::text`] instead.
    pub fn as_written(&self) -> Result<String> {
        match self.value.get_ref() {
            DeValue::String(text) if text.contains('\0') => {
                Err(self.error("holds a NUL; remove it"))
            }
            DeValue::String(text) => Ok(text.to_string()),
            DeValue::Array(_) | DeValue::Table(_) => Err(self.expected("a string")),
            _ => Ok(self.file.text[self.value.span()].to_owned()),
        }
    }

    /// Passes the value's text to `parse`, and gives any error this setting's place.
    pub fn parsed<T>(&self, parse: impl FnOnce(&str) -> Result<T>) -> Result<T> {
        self.locate_error(parse(&self.text()?))
    }

    /// Puts this setting's file, line and key in front of an error from elsewhere.
    pub fn locate_error<T>(&self, result: Result<T>) -> Result<T> {
        result.map_err(|error| error.at(format!("{}: in `{}`", self.place(), self.name)))
    }

    fn number<T: std::str::FromStr>(&self) -> Option<T> {
        self.text().ok()?.trim().replace('_', "").parse().ok()
    }

    /// A whole number from `minimum` to a billion.
    pub fn count(&self, minimum: u32) -> Result<u32> {
        let count = self.number().filter(|count| (minimum..=1_000_000_000).contains(count));
        count.ok_or_else(|| self.expected(&format!("a whole number, {minimum} or more")))
    }

    /// A number of partitions, which may be negative.
    pub fn offset(&self) -> Result<i64> {
        let offset = self.number().filter(|offset| (-10_000_000..=10_000_000).contains(offset));
        offset.ok_or_else(|| self.expected("a whole number of partitions"))
    }

    /// A number that is not negative, and may have a fraction.
    pub fn amount(&self) -> Result<f64> {
        let amount = self.number().filter(|amount| (0.0..1e15).contains(amount));
        amount.ok_or_else(|| self.expected("a number, 0 or more"))
    }

    pub fn flag(&self) -> Result<bool> {
        let flag = self.text().ok().and_then(|text| text.trim().to_ascii_lowercase().parse().ok());
        flag.ok_or_else(|| self.expected("true or false"))
    }

    /// A duration such as `"1h 30m"`, from zero to a year.
    pub fn duration(&self) -> Result<Duration> {
        let duration = self.text().ok().and_then(|text| infill_core::text::parse_duration(&text));
        let duration = duration.filter(|duration| *duration <= MAX_DURATION);
        duration.ok_or_else(|| {
            self.expected("a duration of up to a year, such as \"90s\" or \"1h 30m\"")
        })
    }

    /// A duration such as `"3d"`, from zero to a hundred years.
    pub fn long_duration(&self) -> Result<Duration> {
        let duration = self.text().ok().and_then(|text| infill_core::text::parse_duration(&text));
        let duration = duration.filter(|duration| *duration <= 100 * MAX_DURATION);
        duration.ok_or_else(|| self.expected("a duration in hours, days or weeks, such as \"3d\""))
    }

    /// Converts the value to JSON, passing each string in it through `read`.
    pub fn json(&self, read: &dyn Fn(Self) -> Result<String>) -> Result<serde_json::Value> {
        match self.value.get_ref() {
            DeValue::String(_) => Ok(read(*self)?.into()),
            DeValue::Array(_) => self.items().iter().map(|item| item.json(read)).collect(),
            DeValue::Table(_) => self
                .entries()?
                .into_iter()
                .map(|(name, entry)| Ok((name, entry.json(read)?)))
                .collect(),
            _ => {
                let text = self.as_written()?;
                Ok(serde_json::from_str(&text.replace('_', "")).unwrap_or(text.into()))
            }
        }
    }

    pub fn positive_duration(&self) -> Result<Duration> {
        Some(self.duration()?)
            .filter(|duration| !duration.is_zero())
            .ok_or_else(|| self.error("must be above zero"))
    }

    /// Reads a table that may hold only `keys`. Any other value is short for a table with only
    /// `shorthand_key`, as `scan = "x"` is for `scan = { path = "x" }`.
    pub fn table_or_shorthand(&self, shorthand_key: &'a str, keys: &[Key]) -> Result<Table<'a>> {
        if self.is_table() {
            self.table(keys)
        } else {
            Ok(Table::from_iter([(shorthand_key, *self)]))
        }
    }

    /// The items of an array. A single value counts as an array of one.
    pub fn items(&self) -> Vec<Self> {
        match self.value.get_ref() {
            DeValue::Array(items) => items.iter().map(|value| Self { value, ..*self }).collect(),
            _ => vec![*self],
        }
    }

    /// Reads a table whose keys the user chooses, in the file's order.
    pub fn entries(&self) -> Result<Vec<(&'a str, Self)>> {
        let table = self.value.get_ref().as_table().ok_or_else(|| self.expected("a table"))?;
        let entries = table.iter().map(|(key, value)| {
            let name: &str = key.get_ref();
            (name, Self { file: self.file, name, value })
        });
        Ok(entries.collect())
    }

    /// Reads a table that may hold only `keys`. Any other key is an error that suggests the
    /// nearest.
    pub fn table(&self, keys: &[Key]) -> Result<Table<'a>> {
        let entries = self.entries()?;
        let unknown = entries.iter().find(|(name, _)| !keys.iter().any(|key| key.name == *name));
        if let Some((name, setting)) = unknown {
            let hint = infill_core::text::suggest(name, keys.iter().map(|key| key.name));
            return Err(setting.error(format!("is not a key that belongs here; {hint}")));
        }
        Ok(entries.into_iter().collect())
    }
}
