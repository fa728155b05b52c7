//! Quotes the configuration in error messages without showing a secret.

use infill_wire::words;

use crate::Secrets;

/// Whether `text` has a word that suggests a secret value. A URL counts, since it may hold one.
pub fn names_a_secret(text: &str) -> bool {
    let text = text.to_lowercase();
    ["password", "secret", "token", "authorization", "api_key", "api-key", "url"]
        .iter()
        .any(|word| text.contains(word))
}

/// Up to `limit` characters of TOML for an error message. It stops before the value of a key that
/// suggests a secret, since a file that fails to load may not have declared its secrets yet.
pub fn quote_without_secrets(toml: &str, limit: usize, secrets: &Secrets) -> String {
    let mut equals = toml.match_indices('=').map(|(at, _)| at).take_while(|at| *at < limit * 4);
    match equals.find(|at| names_a_secret(&toml[..*at])) {
        Some(at) => words::shorten(&format!("{}= …", secrets.mask(&toml[..at])), limit),
        None => words::shorten(&secrets.mask(toml), limit),
    }
}
