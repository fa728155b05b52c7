//! Tables whose headings and cells a loader has worded.

use leptos::prelude::*;
use serde::{Deserialize, Serialize};

use super::{EmptyNote, Text, TextView};
use crate::live::{Each, When, field};

/// A table with one heading for each of its columns.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Table {
    pub title: String,
    pub headings: Vec<String>,
    pub rows: Vec<TableRow>,
}

/// One row of a [`Table`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TableRow {
    /// Tells a row from its neighbours across updates, so that it keeps the keyboard's focus.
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

    /// Keeps the first `most` rows, and then says in one more how many were left out.
    pub fn cut_to(mut self, most: usize) -> Self {
        if self.rows.len() > most {
            let note = Text::plain(format!("And {} more", self.rows.len() - most));
            self.rows.truncate(most);
            self.push("the rest", vec![note]);
        }
        self
    }

    /// Adds a row, whose `id` must differ from that of every other row.
    pub fn push(&mut self, id: impl ToString, cells: Vec<Text>) {
        self.rows.push(TableRow { id: id.to_string(), cells });
    }
}

/// A table, or nothing while it has no rows.
#[component]
pub fn TableView(table: Memo<Table>) -> AnyView {
    let headings = field!(table.headings);
    view! {
        <When holds=move || !table.read().rows.is_empty()>
            <table class="data" aria-label=field!(table.title)>
                <thead>
                    <tr>
                        <Each items=headings let:heading>
                            <th scope="col">{heading}</th>
                        </Each>
                    </tr>
                </thead>
                <tbody>
                    <Each items=field!(table.rows) key=|_, row| row.id.clone() let:row>
                        <Row row headings />
                    </Each>
                </tbody>
            </table>
        </When>
    }
    .into_any()
}

/// Each cell carries its column's heading, which a phone shows beside it.
#[component]
fn Row(row: Memo<TableRow>, headings: Memo<Vec<String>>) -> AnyView {
    let cell = move |(column, heading): (usize, String)| {
        let content = Memo::new(move |_| row.read().cells.get(column).cloned().unwrap_or_default());
        let label = move || (!content.read().text.is_empty()).then(|| heading.clone());
        view! { <td data-heading=label>{move || view! { <TextView text=content.get() /> }}</td> }
    };
    view! { <tr>{move || headings.get().into_iter().enumerate().map(cell).collect_view()}</tr> }
        .into_any()
}

/// A card that holds a table under its title. Any children go below the table.
#[component]
pub fn TableCard(
    table: Memo<Table>,
    /// What to say while the table has no rows.
    #[prop(optional)]
    if_empty: &'static str,
    #[prop(optional)] children: Option<Children>,
) -> AnyView {
    view! {
        <section class="card">
            <h2>{field!(table.title)}</h2>
            <TableView table />
            <EmptyNote is_empty=move || table.read().rows.is_empty() && !if_empty.is_empty() note=if_empty />
            {children.map(|children| children())}
        </section>
    }
    .into_any()
}
