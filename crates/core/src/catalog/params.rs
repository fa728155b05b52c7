//! Parameters, and the values that each may take.

use std::collections::BTreeMap;

use infill_wire::{Parameter, spelled_enum};
use regex::Regex;

/// The parameters that an asset declares, by name.
pub type Params = BTreeMap<String, ParamSpec>;

spelled_enum! {
    /// The `type` of a parameter. Values are always text, and the type says which text is allowed.
    ParamType { Text = "string", Integer = "integer", Number = "number", Flag = "boolean", Date = "date" }
}

/// The declaration of a parameter, whose value a backfill may set.
#[derive(Clone, Debug, Default)]
pub struct ParamSpec {
    pub default: String,
    pub description: Option<String>,
    /// Its `type`. Without one, it is a string.
    pub kind: Option<ParamType>,
    /// The values that it may take. If this is empty, it restricts nothing.
    pub choices: Vec<String>,
    /// The regular expression as it was written, for messages, and compiled to match a whole value.
    pub pattern: Option<(String, Regex)>,
    pub min: Option<f64>,
    pub max: Option<f64>,
}

impl ParamSpec {
    /// Whether `value` meets every rule. Nothing is trimmed or respelled first, because a command
    /// gets the very text that passed.
    pub fn allows(&self, value: &str) -> bool {
        let number = value.parse::<f64>().ok().filter(|number| number.is_finite());
        let has_type = match self.kind {
            None | Some(ParamType::Text) => true,
            Some(ParamType::Integer) => value.parse::<i64>().is_ok(),
            Some(ParamType::Number) => number.is_some(),
            Some(ParamType::Flag) => matches!(value, "true" | "false"),
            Some(ParamType::Date) => {
                value.parse::<jiff::civil::Date>().is_ok_and(|date| date.to_string() == value)
            }
        };
        has_type
            && (self.choices.is_empty() || self.choices.iter().any(|choice| choice == value))
            && self.pattern.as_ref().is_none_or(|(_, whole)| whole.is_match(value))
            && self.min.is_none_or(|min| number.is_some_and(|number| number >= min))
            && self.max.is_none_or(|max| number.is_some_and(|number| number <= max))
    }

    /// The rules in words that follow "must be", such as "a whole number, at least 1". Returns
    /// `None` if any value is allowed.
    pub fn rule(&self) -> Option<String> {
        if !self.choices.is_empty() {
            return Some(format!("one of {}", self.choices.join(", ")));
        }
        let kind = match self.kind {
            None | Some(ParamType::Text) => None,
            Some(ParamType::Integer) => Some("a whole number"),
            Some(ParamType::Number) => Some("a number"),
            Some(ParamType::Flag) => Some("true or false"),
            Some(ParamType::Date) => Some("a date such as 2024-03-10"),
        };
        let parts = [
            kind.map(str::to_owned),
            self.min.map(|min| format!("at least {min}")),
            self.max.map(|max| format!("at most {max}")),
            self.pattern.as_ref().map(|(written, _)| format!("a match for {written}")),
        ];
        parts.into_iter().flatten().reduce(|all, part| format!("{all}, {part}"))
    }

    /// The parameter as the API and the launch form show it.
    pub fn describe(&self, name: &str) -> Parameter {
        let choices = match self.kind {
            Some(ParamType::Flag) if self.choices.is_empty() => {
                vec!["true".to_owned(), "false".to_owned()]
            }
            _ => self.choices.clone(),
        };
        Parameter {
            name: name.to_owned(),
            default: self.default.clone(),
            description: self.description.clone(),
            choices,
            rule: self.rule(),
        }
    }
}
