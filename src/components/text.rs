//! Text that a loader has worded, in pieces that may each be a link, code or a state.

use leptos::prelude::*;
use serde::{Deserialize, Serialize};

use super::{Swatch, Tone};
use crate::live::{Each, When};

/// In a table, a text of up to this many bytes is kept on one line.
const MOST_BYTES_ON_ONE_LINE: usize = 16;
/// A longer text gets a box of its own that scrolls, so that it is neither cut nor fills the page.
const MOST_BYTES_UNBOXED: usize = 400;

/// A piece of a sentence, or the content of a table's cell.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Text {
    pub text: String,
    pub href: Option<String>,
    /// The swatch that is drawn before the text.
    pub tone: Option<Tone>,
    pub is_code: bool,
    /// The exact value of a time that `text` gives loosely. It shows on hover, and is what is copied.
    pub exact: Option<String>,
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
    let Text { text, href, tone, is_code, exact } = text;
    let is_boxed = text.len() > MOST_BYTES_UNBOXED;
    let classes = [
        (is_code, "code "),
        (href.is_some(), "link "),
        (is_boxed, "boxed"),
        (text.len() <= MOST_BYTES_ON_ONE_LINE, "short"),
    ];
    let class: String =
        classes.iter().filter(|(applies, _)| *applies).map(|(_, class)| *class).collect();
    let swatch = tone.map(|tone| view! { <Swatch tone /> " " });
    match (href, exact) {
        // The style sheet draws `data-spoken`, and hides the text itself without taking it out of a copy.
        (_, Some(exact)) => view! { <span class="spoken" data-spoken=text title=exact.clone()><span>{exact.clone()}</span></span> }.into_any(),
        (Some(href), None) => view! { {swatch} <a class=class href=href>{text}</a> }.into_any(),
        (None, None) => view! { {swatch} <span class=class tabindex=is_boxed.then_some("0")>{text}</span> }.into_any(),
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
    view! { <When holds=is_empty><p class="empty-note">{note}</p></When> }.into_any()
}
