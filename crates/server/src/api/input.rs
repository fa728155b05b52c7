//! Reads a request's parameters and body. A field that is not known is refused: a misspelt
//! `partitions` would otherwise mean all of them.

use axum::body::Bytes;
use infill_wire::{Error, Result, words};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value};

/// Stands for the parameters or the body of an endpoint that has none.
#[derive(Deserialize, JsonSchema)]
pub struct Nothing {}

/// Reads the parameters in the path together with those in the query, which may not repeat any.
pub fn parameters<T: DeserializeOwned>(
    in_path: &[(String, String)],
    query: &str,
    known: &[String],
) -> Result<T> {
    let mut pairs = in_path.to_vec();
    for (name, value) in form_urlencoded::parse(query.as_bytes()) {
        check_name("parameter", &name, known)?;
        if pairs.iter().any(|(earlier, _)| *earlier == name) {
            return Err(Error::invalid(format!(
                "the parameter `{name}` is given twice; put commas between the items of a list"
            )));
        }
        pairs.push((name.into_owned(), value.into_owned()));
    }
    let encoded = form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish();
    deserialize(serde_urlencoded::Deserializer::new(form_urlencoded::parse(encoded.as_bytes())))
}

/// A body in another system's format, which its handler reads.
#[derive(JsonSchema)]
#[schemars(with = "Nothing")]
pub struct Unparsed(pub Bytes);

/// What a handler can be given as its body.
pub trait FromBody: Sized {
    /// `known` has the names of the fields that the body may have.
    fn from_body(bytes: Bytes, known: &[String]) -> Result<Self>;
}

impl FromBody for Unparsed {
    fn from_body(bytes: Bytes, _: &[String]) -> Result<Self> {
        Ok(Self(bytes))
    }
}

impl<T: DeserializeOwned> FromBody for T {
    fn from_body(bytes: Bytes, known: &[String]) -> Result<Self> {
        json_body(&bytes, known)
    }
}

/// A request without a body is read as `{}`.
fn json_body<T: DeserializeOwned>(bytes: &[u8], known: &[String]) -> Result<T> {
    let fields: Map<String, Value> = match bytes {
        [] => Map::new(),
        _ => serde_json::from_slice(bytes).map_err(|error| {
            Error::invalid(format!("the body is not a JSON object ({})", brief(&error.to_string())))
        })?,
    };
    fields.keys().try_for_each(|name| check_name("field", name, known))?;
    deserialize(Value::Object(fields))
}

/// The items of a parameter that has commas between them.
pub fn comma_separated(text: &str) -> impl Iterator<Item = &str> {
    text.split(',').filter(|item| !item.trim().is_empty())
}

fn check_name(noun: &str, name: &str, known: &[String]) -> Result<()> {
    if known.iter().any(|known_name| known_name == name) {
        return Ok(());
    }
    let hint = infill_core::text::suggest(name, known.iter().map(String::as_str));
    Err(Error::invalid(format!("`{}` is not a {noun} here; {hint}", words::shorten(name, 80))))
}

/// An error names the field whose value is wrong.
fn deserialize<'de, T: Deserialize<'de>>(source: impl Deserializer<'de>) -> Result<T> {
    serde_path_to_error::deserialize(source).map_err(|error| {
        let cause = brief(&error.inner().to_string());
        match error.path().iter().next() {
            Some(field) => Error::invalid(format!("`{field}`: {cause}")),
            None => Error::invalid(cause),
        }
    })
}

/// serde's errors quote the wrong value, which may be very long.
fn brief(error: &str) -> String {
    words::shorten(error, 300)
}
