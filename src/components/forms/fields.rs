//! The types that a form's fields are read into. A browser posts every field as text, so each type
//! converts from text and words its own error.

use std::fmt::Display;
use std::str::FromStr;

use infill_wire::{BackfillId, Error, Result, Tuning, words};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::address::{Query, paths};

/// A required field that is read by `T`'s `FromStr`, and refused with that error's message.
#[derive(Clone, Debug)]
pub struct Parsed<T>(pub T);

impl<'de, T: FromStr<Err = Error>> Deserialize<'de> for Parsed<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map(Self).map_err(serde::de::Error::custom)
    }
}

impl<T: Display> Serialize for Parsed<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&self.0)
    }
}

/// The id of the backfill that a form acts on.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct BackfillIdField(pub BackfillId);

impl TryFrom<String> for BackfillIdField {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        paths::parse_id("backfill", &text).map(Self)
    }
}

/// A browser posts a checkbox only if it is ticked, so its field needs a default.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "String", into = "&'static str")]
pub struct Checkbox {
    pub is_ticked: bool,
}

impl Checkbox {
    pub fn from_query(query: &Query, name: &str) -> Self {
        Self { is_ticked: query.has(name) }
    }
}

impl From<String> for Checkbox {
    fn from(value: String) -> Self {
        Self { is_ticked: !value.is_empty() }
    }
}

impl From<Checkbox> for &'static str {
    fn from(checkbox: Checkbox) -> Self {
        if checkbox.is_ticked { "on" } else { "" }
    }
}

/// A box for a whole number, which may be left empty. It keeps the text as typed, because the launch
/// panel previews a form that is only half filled in, and must still load to say what is wrong.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct NumberField(pub String);

impl NumberField {
    /// Gives `None` for an empty box. `label` names the box in the error.
    pub fn parse<T: FromStr>(&self, label: &str) -> Result<Option<T>> {
        let text = self.0.trim();
        let unreadable = |_| {
            let text = words::shorten(text, 40);
            Error::invalid(format!(
                "{label}: `{text}` cannot be used; write a whole number such as 4, or leave it empty"
            ))
        };
        (!text.is_empty()).then(|| text.parse().map_err(unreadable)).transpose()
    }
}

/// The limits and the order of a backfill, which are set at its launch and can change as it runs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct LimitsForm {
    pub concurrency: NumberField,
    /// Such as `30/min`. An empty rate lifts the limit.
    pub rate: String,
    /// An amount. An empty budget lifts the limit.
    pub budget: String,
    /// Such as `22:00-06:00`. Empty hours lift the limit.
    pub hours: String,
    pub priority: NumberField,
    pub max_failures: NumberField,
    pub newest_first: Checkbox,
}

impl LimitsForm {
    pub fn from_query(query: &Query) -> Self {
        Self {
            concurrency: NumberField(query.text("concurrency")),
            rate: query.text("rate"),
            budget: query.text("budget"),
            hours: query.text("hours"),
            priority: NumberField(query.text("priority")),
            max_failures: NumberField(query.text("max_failures")),
            newest_first: Checkbox::from_query(query, "newest_first"),
        }
    }

    /// Fails if a number cannot be read. The service checks the rate, the budget and the hours.
    pub fn to_tuning(&self) -> Result<Tuning> {
        Ok(Tuning {
            concurrency: self.concurrency.parse("Runs at once")?,
            newest_first: Some(self.newest_first.is_ticked),
            priority: self.priority.parse("Priority")?,
            rate: Some(self.rate.clone()),
            max_failures: self.max_failures.parse("Pause after failures in a row")?,
            budget: Some(self.budget.clone()),
            hours: Some(self.hours.clone()),
            name: None,
        })
    }
}
