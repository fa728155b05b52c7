//! The query string of an address, as named fields. Each page reads the fields that it understands
//! into a typed struct of its own, and its links keep all the others.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// The fields that report on the last action. They are dropped at the next change of address.
/// Leptos adds the last two when it sends a refused form back to its page.
const REPORT_FIELDS: [&str; 5] = ["launched", "changed", "scan_digest", "__err", "__path"];

/// New values for some fields of a query, as pairs of a name and a value. An empty value removes
/// its field.
pub type QueryChanges = Vec<(String, String)>;

/// The fields of a query string. An empty field is the same as an absent one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Query(BTreeMap<String, String>);

impl Query {
    /// If a field is repeated, its last value counts.
    pub fn parse(text: &str) -> Self {
        let mut query = Self::default();
        for (name, value) in form_urlencoded::parse(text.as_bytes()) {
            query.set(&name, &value);
        }
        query
    }

    pub fn get(&self, name: &str) -> &str {
        self.0.get(name).map_or("", String::as_str)
    }

    /// An owned copy of a field.
    pub fn text(&self, name: &str) -> String {
        self.get(name).to_owned()
    }

    /// A field that cannot be parsed counts as absent, so that no address can break a page.
    pub fn parsed<T: FromStr>(&self, name: &str) -> Option<T> {
        Some(self.get(name)).filter(|value| !value.is_empty())?.parse().ok()
    }

    pub fn has(&self, name: &str) -> bool {
        !self.get(name).is_empty()
    }

    /// The name and value of every field that is not empty.
    pub fn fields(&self) -> impl Iterator<Item = (&str, &str)> {
        let fields = self.0.iter().filter(|(_, value)| !value.is_empty());
        fields.map(|(name, value)| (name.as_str(), value.as_str()))
    }

    /// A copy with some fields changed, and without the report of the last action.
    pub fn with<N: AsRef<str>, V: AsRef<str>>(&self, changes: &[(N, V)]) -> Self {
        let mut query = self.without_report();
        for (name, value) in changes {
            query.set(name.as_ref(), value.as_ref());
        }
        query
    }

    /// A copy without the fields that report on the last action.
    pub fn without_report(&self) -> Self {
        self.without(|name| REPORT_FIELDS.contains(&name))
    }

    /// A copy without the fields whose names `is_dropped` accepts.
    pub fn without(&self, is_dropped: fn(&str) -> bool) -> Self {
        let mut query = self.clone();
        query.0.retain(|name, _| !is_dropped(name));
        query
    }

    /// The address of `path` with this query.
    pub fn href(&self, path: &str) -> String {
        match self.to_string().as_str() {
            "" => path.to_owned(),
            query => format!("{path}?{query}"),
        }
    }

    fn set(&mut self, name: &str, value: &str) {
        if value.is_empty() {
            self.0.remove(name);
        } else {
            self.0.insert(name.to_owned(), value.to_owned());
        }
    }
}

impl fmt::Display for Query {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = form_urlencoded::Serializer::new(String::new());
        formatter.write_str(&text.extend_pairs(self.fields()).finish())
    }
}

#[cfg(test)]
mod tests {
    use super::Query;

    #[test]
    fn awkward_text_survives_the_address() {
        let text = "2013-11-03T01:00+04:00|\"a&b=c %41\"";
        let query = Query::default().with(&[("p", text)]);
        assert_eq!(Query::parse(&query.to_string()).get("p"), text);
    }

    #[test]
    fn a_change_drops_emptied_fields_and_the_last_report() {
        let query = Query::parse("p=2013&only=stale&only=failed&launched=4");
        assert_eq!(query.with(&[("p", "")]).href("/"), "/?only=failed");
    }
}
