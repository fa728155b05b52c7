//! A page's view and selection, which live in its address.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::wire::Status;

/// Fields that report on the last action, and lapse at the next change.
const TRANSIENT: [&str; 6] = ["launched", "changed", "scanned", "scan_digest", "__err", "__path"];

/// The fields of a query string or a form. An empty field is the same as an absent one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Query(BTreeMap<String, String>);

impl Query {
    /// Of a repeated field, the last value counts.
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

    pub fn has(&self, name: &str) -> bool {
        !self.get(name).is_empty()
    }

    /// A status too scattered to list is selected as all of time, filtered by that one status.
    pub fn selected_status(&self) -> Option<Status> {
        let time = self.get("p").split('|').next().unwrap_or_default();
        self.get("only").parse().ok().filter(|_| time == "*")
    }

    pub fn fields(&self) -> impl Iterator<Item = (&str, &str)> {
        let fields = self.0.iter().filter(|(_, value)| !value.is_empty());
        fields.map(|(name, value)| (name.as_str(), value.as_str()))
    }

    pub fn with<N: AsRef<str>, V: AsRef<str>>(&self, changes: &[(N, V)]) -> Self {
        let mut query = self.settled();
        for (name, value) in changes {
            query.set(name.as_ref(), value.as_ref());
        }
        query
    }

    /// The same view, without the report of the last action.
    pub fn settled(&self) -> Self {
        let mut query = self.clone();
        query.0.retain(|name, _| !TRANSIENT.contains(&name.as_str()));
        query
    }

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
