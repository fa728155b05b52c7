//! Reads a request's parameters and body. A field that is not known is refused: a misspelt
//! `partitions` would otherwise mean all of them.

use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::wire::{Error, Result, words};

/// For an endpoint without parameters, or without a body.
#[derive(Deserialize, JsonSchema)]
pub struct Nothing {}

/// Those in the path come first, and the query may not repeat them.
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
    read_naming_the_culprit(&pairs, |pairs| {
        let text = form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish();
        serde_urlencoded::from_str(&text).map_err(|error| error.to_string())
    })
}

/// No body is the same as `{}`.
pub fn body<T: DeserializeOwned>(bytes: &[u8], known: &[String]) -> Result<T> {
    let fields: Map<String, Value> = match bytes {
        [] => Map::new(),
        _ => serde_json::from_slice(bytes).map_err(|error| {
            Error::invalid(format!("the body is not a JSON object ({})", brief(&error.to_string())))
        })?,
    };
    fields.keys().try_for_each(|name| check_name("field", name, known))?;
    read_naming_the_culprit(&Vec::from_iter(fields), |fields| {
        serde_json::from_value(fields.iter().cloned().collect()).map_err(|error| error.to_string())
    })
}

/// The items of a parameter that has commas between them.
pub fn list(text: &str) -> impl Iterator<Item = &str> {
    text.split(',').filter(|item| !item.trim().is_empty())
}

fn check_name(noun: &str, name: &str, known: &[String]) -> Result<()> {
    if known.iter().any(|it| it == name) {
        return Ok(());
    }
    let hint = crate::text::suggest(name, known.iter().map(String::as_str));
    Err(Error::invalid(format!("`{}` is not a {noun} here; {hint}", words::shorten(name, 80))))
}

/// serde does not say which field is wrong, but it is the one that gives the same error alone.
fn read_naming_the_culprit<V, T>(
    fields: &[(String, V)],
    read: impl Fn(&[(String, V)]) -> Result<T, String>,
) -> Result<T> {
    read(fields).map_err(|error| {
        let is_culprit = |field: &&[(String, V)]| read(field).err().as_ref() == Some(&error);
        match fields.chunks(1).find(is_culprit).filter(|_| !error.starts_with("missing field")) {
            Some(field) => Error::invalid(format!("`{}`: {}", field[0].0, brief(&error))),
            None => Error::invalid(brief(&error)),
        }
    })
}

fn brief(error: &str) -> String {
    words::shorten(error, 300)
}
