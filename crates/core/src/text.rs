//! Text as people save and mistype it.

use std::num::NonZeroI64;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use sha2::{Digest, Sha256};

/// "did you mean `x`?" if one of `known` is close to `typed`, and otherwise a list of them.
pub fn suggest<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    const LISTED: usize = 20;
    let known: Vec<&str> = known.into_iter().collect();
    let typed: String = typed.to_lowercase().chars().take(100).collect();
    let distance = |name: &&str| strsim::osa_distance(&name.to_lowercase(), &typed);
    let closest = known.iter().copied().min_by_key(distance);
    match closest {
        Some(name) if distance(&name) <= typed.len().div_ceil(3) => {
            format!("did you mean `{name}`?")
        }
        Some(_) => {
            let more = if known.len() > LISTED { ", …" } else { "" };
            format!("the choices are {}{more}", known[..known.len().min(LISTED)].join(", "))
        }
        None => "there are none".to_owned(),
    }
}

/// A hash of a sequence of byte strings that is the same on every machine and in every release.
#[derive(Default)]
pub struct Fingerprint(Sha256);

impl Fingerprint {
    pub fn add(&mut self, part: impl AsRef<[u8]>) -> &mut Self {
        self.0.update((part.as_ref().len() as u64).to_be_bytes());
        self.0.update(part);
        self
    }

    pub fn hex(&mut self, bytes: usize) -> String {
        hex(&self.0.finalize_reset()[..bytes])
    }

    /// Never 0, which the store uses for "unknown".
    pub fn number(&mut self) -> NonZeroI64 {
        let hash = self.0.finalize_reset();
        const ONE: NonZeroI64 = NonZeroI64::new(1).expect("1 is not 0");
        ONE | hash[..8].iter().fold(0_i64, |number, byte| number << 8 | i64::from(*byte))
    }

    pub fn of(text: &str) -> NonZeroI64 {
        Self::default().add(text).number()
    }
}

pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Reads `90s`, `1h 30m` or `7d`. A day is 24 hours.
pub fn duration(text: &str) -> Option<std::time::Duration> {
    let span: jiff::Span = text.trim().to_ascii_lowercase().parse().ok()?;
    span.to_duration(jiff::SpanRelativeTo::days_are_24_hours()).ok()?.try_into().ok()
}

/// `text` on one line, without colour codes or anything else that could steer a terminal.
pub fn plain(text: &str) -> String {
    let mut pieces = text.split("\u{1B}[");
    let first = pieces.next().unwrap_or_default();
    let after_code =
        |piece| str::split_once(piece, |c| ('@'..='~').contains(&c)).map_or("", |it| it.1);
    let uncoloured = std::iter::once(first).chain(pieces.map(after_code));
    uncoloured.flat_map(str::chars).map(|c| if c.is_control() { ' ' } else { c }).collect()
}

/// `text` as one segment of a URL's path, or one value of its query.
pub fn escape_for_url(text: &str) -> String {
    const RESERVED: &AsciiSet =
        &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
    utf8_percent_encode(text, RESERVED).to_string()
}
