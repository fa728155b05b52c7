//! Fields that are text inside infill, and that a JSON client would rather send as numbers.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer};

/// A string, a number or a boolean, all of which are read as text.
#[derive(Deserialize, schemars::JsonSchema)]
#[serde(untagged, expecting = "expected a string, a number or a boolean")]
pub enum Scalar {
    Text(String),
    Number(serde_json::Number),
    Flag(bool),
}

impl Scalar {
    fn into_text(self) -> String {
        match self {
            Self::Text(text) => text,
            Self::Number(number) => number.to_string(),
            Self::Flag(flag) => flag.to_string(),
        }
    }
}

/// Reads an optional scalar as text. It is for `#[serde(deserialize_with)]`.
pub fn text<'de, D: Deserializer<'de>>(from: D) -> Result<Option<String>, D::Error> {
    Ok(Option::<Scalar>::deserialize(from)?.map(Scalar::into_text))
}

/// Reads an object of scalars as text. It is for `#[serde(deserialize_with)]`.
pub fn texts<'de, D: Deserializer<'de>>(from: D) -> Result<BTreeMap<String, String>, D::Error> {
    let scalars = BTreeMap::<String, Scalar>::deserialize(from)?;
    Ok(scalars.into_iter().map(|(name, value)| (name, value.into_text())).collect())
}
