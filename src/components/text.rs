//! Text that a loader has worded, in pieces that may each be a link, code or a state.

use leptos::prelude::*;
use serde::{Deserialize, Serialize};

use super::{Swatch, Tone};
use crate::live::{Each, When};

/// In a table, a text of up to this many bytes is kept on one line.
const MOST_BYTES_ON_ONE_LINE: usize = 26;

/// A piece of a sentence, or the content of a table's cell.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Text {
    pub text: String,
    pub href: Option<String>,
    /// The swatch that is drawn before the text.
    pub tone: Option<Tone>,
    pub is_code: bool,
}

impl Text {
    pub fn plain(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    pub fn code(text: impl Into<String>) -> Self {
        Self { is_code: true, ..Self::plain(text) }
    }

    /// A state's name, after its swatch.
    pub fn state(tone: Tone) -> Self {
        Self::plain(tone.name()).with_swatch(tone)
    }

    pub fn with_swatch(self, tone: Tone) -> Self {
        Self { tone: Some(tone), ..self }
    }

    pub fn linked_to(self, href: String) -> Self {
        Self { href: Some(href), ..self }
    }
}

pub fn capitalised(text: &str) -> String {
    let mut characters = text.chars();
    characters.next().into_iter().flat_map(char::to_uppercase).chain(characters).collect()
}

#[component]
pub fn TextView(text: Text) -> AnyView {
    let Text { text, href, tone, is_code } = text;
    let font = if is_code { "code" } else { "" };
    let wrapping = if text.len() <= MOST_BYTES_ON_ONE_LINE { "short" } else { "" };
    let class = format!("{font} {wrapping}");
    let swatch = tone.map(|tone| view! { <Swatch tone /> " " });
    match href {
        Some(href) => {
            view! { {swatch} <a class=format!("link {class}") href=href>{text}</a> }.into_any()
        }
        None => view! { {swatch} <span class=class>{text}</span> }.into_any(),
    }
}

#[component]
pub fn Sentence(pieces: Memo<Vec<Text>>) -> AnyView {
    view! { <Each items=pieces let:piece>{move || view! { <TextView text=piece.get() /> }}</Each> }
        .into_any()
}

/// A line that stands in for a list or a grid while that is empty.
#[component]
pub fn EmptyNote(
    is_empty: impl Fn() -> bool + Send + Sync + 'static,
    note: &'static str,
) -> AnyView {
    view! { <When holds=is_empty><p class="py-2 text-muted">{note}</p></When> }.into_any()
}
