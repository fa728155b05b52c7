//! The pieces that pages are made of.

use serde::{Deserialize, Serialize};

/// A state with its own colour and glyph: that of a partition, a run or a backfill.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Tone {
    Materialized,
    Stale,
    Failed,
    #[default]
    Missing,
    Queued,
    Running,
    Succeeded,
    Skipped,
    Blocked,
    Cancelled,
    Cancelling,
    Paused,
    Pending,
    Lost,
}

impl Tone {
    pub fn name(self) -> &'static str {
        match self {
            Self::Materialized => "materialized",
            Self::Stale => "stale",
            Self::Failed => "failed",
            Self::Missing => "missing",
            Self::Queued => "queued",
            Self::Running => "running",
            Self::Succeeded => "succeeded",
            Self::Skipped => "skipped",
            Self::Blocked => "blocked",
            Self::Cancelled => "cancelled",
            Self::Cancelling => "cancelling",
            Self::Paused => "paused",
            Self::Pending => "pending",
            Self::Lost => "lost",
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Count {
    pub tone: Tone,
    pub count: u64,
}

/// A link that changes some fields of the page's address and keeps the others.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Link {
    pub label: String,
    /// Shown in place of the label, and the key that follows the link.
    pub symbol: Option<char>,
    pub count: Option<Count>,
    /// Empty when the link leads nowhere, such as back from the first page.
    pub changes: Vec<(String, String)>,
    pub is_current: bool,
}

impl Link {
    pub fn new(label: impl Into<String>, changes: &[(&str, &str)]) -> Self {
        let owned = |&(name, value): &(&str, &str)| (name.to_owned(), value.to_owned());
        Self {
            label: label.into(),
            changes: changes.iter().map(owned).collect(),
            ..Self::default()
        }
    }

    pub fn counting(tone: Tone, count: u64, changes: &[(&str, &str)]) -> Self {
        Self { count: Some(Count { tone, count }), ..Self::new(capitalised(tone.name()), changes) }
    }

    pub fn current_if(self, is_current: bool) -> Self {
        Self { is_current, ..self }
    }

    pub fn enabled_if(mut self, is_enabled: bool) -> Self {
        self.changes.retain(|_| is_enabled);
        self
    }

    pub fn with_symbol(mut self, symbol: char) -> Self {
        self.symbol = Some(symbol);
        self
    }
}

/// One page of a long list.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Pager {
    pub summary: String,
    pub links: Vec<Link>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Text {
    pub text: String,
    pub href: Option<String>,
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

    pub fn state(tone: Tone) -> Self {
        Self::plain(tone.name()).toned(tone)
    }

    pub fn toned(mut self, tone: Tone) -> Self {
        self.tone = Some(tone);
        self
    }

    pub fn to(mut self, href: String) -> Self {
        self.href = Some(href);
        self
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Table {
    pub title: String,
    pub headings: Vec<String>,
    pub rows: Vec<TableRow>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TableRow {
    /// Tells a row from its neighbours across updates, so that it keeps its focus.
    pub id: String,
    pub cells: Vec<Text>,
}

impl Table {
    pub fn new(title: &str, headings: &[&str]) -> Self {
        Self {
            title: title.to_owned(),
            headings: headings.iter().map(|&heading| heading.to_owned()).collect(),
            rows: Vec::new(),
        }
    }

    pub fn push(&mut self, id: impl ToString, cells: Vec<Text>) {
        let id = id.to_string();
        self.rows.push(TableRow { id, cells });
    }
}

pub fn capitalised(text: &str) -> String {
    let mut characters = text.chars();
    characters.next().into_iter().flat_map(char::to_uppercase).chain(characters).collect()
}
