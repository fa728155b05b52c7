//! Views of the small pieces in the page model.

use leptos::prelude::*;
use leptos_meta::Title;

use crate::web::address::Address;
use crate::web::live::{by_place, each, when};
use crate::web::problem::Problem;
use crate::wire::views::{Count, Link, Pager, Table, TableRow, Text, Tone};
use crate::wire::{ErrorKind, words};

/// In a table, a text up to this many bytes is kept on one line.
const SHORT_TEXT: usize = 26;

pub fn swatch(tone: Tone) -> AnyView {
    view! { <span class=format!("swatch {}", tone.name()) aria-hidden="true"></span> }.into_any()
}

pub fn state_badge(state: Memo<Tone>) -> AnyView {
    view! {
        <span class="chip capitalize" data-testid="state">
            {move || swatch(state.get())}
            {move || state.get().name()}
        </span>
    }
    .into_any()
}

pub fn legend(tones: &[Tone]) -> AnyView {
    let entry = |&tone: &Tone| {
        view! { <span class="inline-flex items-center gap-1">{swatch(tone)} {tone.name()}</span> }
    };
    tones.iter().map(entry).collect_view().into_any()
}

pub fn text(text: Text) -> AnyView {
    let font = if text.is_code { "code" } else { "" };
    let class = format!("{font} {}", if text.text.len() <= SHORT_TEXT { "short" } else { "" });
    let swatch = text.tone.map(|tone| (swatch(tone), " "));
    match text.href {
        Some(href) => {
            view! { {swatch} <a class=format!("link {class}") href=href>{text.text}</a> }.into_any()
        }
        None => view! { {swatch} <span class=class>{text.text}</span> }.into_any(),
    }
}

pub fn sentence(pieces: Memo<Vec<Text>>) -> AnyView {
    each(pieces, by_place, |piece| (move || text(piece.get())).into_any())
}

/// A link that keeps the rest of the address. One that leads nowhere still holds its focus.
pub fn link(link: Memo<Link>, class: &'static str) -> AnyView {
    let address = Address::current();
    let symbol = link.read_untracked().symbol;
    let content = move || {
        let link = link.read();
        match symbol {
            Some('[') => "‹".to_owned(),
            Some(']') => "›".to_owned(),
            Some('-') => "−".to_owned(),
            Some(symbol) => symbol.to_string(),
            None => link.label.clone(),
        }
    };
    let name = move || symbol.map(|_| link.read().label.clone());
    view! {
        <a
            class=class
            href=move || address.href(&link.read().changes)
            data-noscroll=""
            aria-current=move || link.read().is_current.then_some("true")
            aria-disabled=move || link.read().changes.is_empty().then_some("true")
            aria-label=name
            title=name
            aria-keyshortcuts=symbol.map(String::from)
        >
            {counted_label(link, Signal::derive(content))}
        </a>
    }
    .into_any()
}

/// A link's label, between its swatch and its number if it has them.
pub fn counted_label(link: Memo<Link>, label: Signal<String>) -> AnyView {
    let Some(Count { tone, .. }) = link.read_untracked().count else {
        return label.into_any();
    };
    let count = move || link.read().count.as_ref().map(|each| words::number(each.count));
    view! { {swatch(tone)} {label} " " <b>{count}</b> }.into_any()
}

pub fn link_group(label: &'static str, links: Memo<Vec<Link>>) -> AnyView {
    let group = move || {
        view! {
            <div role="group" aria-label=label class="flex flex-wrap items-center gap-1.5">
                {each(links, |_, each| each.label.clone(), |each| link(each, "chip"))}
            </div>
        }
        .into_any()
    };
    when(move || !links.read().is_empty(), group)
}

pub fn pager(pager: Memo<Pager>) -> AnyView {
    let bar = move || {
        view! {
            <div class="flex flex-wrap items-center justify-between gap-2 pt-3 text-muted">
                <span>{field!(pager.summary)}</span>
                {link_group("Pages", field!(pager.links))}
            </div>
        }
        .into_any()
    };
    when(move || !pager.read().summary.is_empty(), bar)
}

/// A table, or nothing while it has no rows.
pub fn table(table: Memo<Table>) -> AnyView {
    let heading = |heading: Memo<String>| view! { <th scope="col">{heading}</th> }.into_any();
    let filled = move || {
        let rows = each(
            field!(table.rows),
            |_, row| row.id.clone(),
            move |row| view! { <tr>{cells(&table.read_untracked().headings, row)}</tr> }.into_any(),
        );
        view! {
            <table class="data" aria-label=field!(table.title)>
                <thead>
                    <tr>{each(field!(table.headings), by_place, heading)}</tr>
                </thead>
                <tbody>{rows}</tbody>
            </table>
        }
        .into_any()
    };
    when(move || !table.read().rows.is_empty(), filled)
}

/// Each carries its heading, which a phone shows beside it.
fn cells(headings: &[String], row: Memo<TableRow>) -> AnyView {
    let cell = |(place, heading): (usize, &String)| {
        let content = Memo::new(move |_| row.read().cells.get(place).cloned().unwrap_or_default());
        let heading = heading.clone();
        let label = move || (!content.read().text.is_empty()).then(|| heading.clone());
        view! { <td data-heading=label>{move || text(content.get())}</td> }
    };
    headings.iter().enumerate().map(cell).collect_view().into_any()
}

/// A table under its title, with words for when it is empty.
pub fn table_card(rows: Memo<Table>, if_empty: &'static str, footer: AnyView) -> AnyView {
    view! {
        <section class="card">
            <h2>{field!(rows.title)}</h2>
            {table(rows)}
            {empty_note(move || rows.read().rows.is_empty(), if_empty)}
            {footer}
        </section>
    }
    .into_any()
}

pub fn empty_note(
    is_empty: impl Fn() -> bool + Send + Sync + 'static,
    note: &'static str,
) -> AnyView {
    when(is_empty, move || view! { <p class="py-2 text-muted">{note}</p> }.into_any())
}

pub fn progress_bar(counts: Memo<Vec<Count>>) -> AnyView {
    let present = move || counts.get().into_iter().filter(|each| each.count > 0);
    let describe = |each: Count| format!("{} {}", words::number(each.count), each.tone.name());
    let label = move || {
        let parts: Vec<String> = present().map(describe).collect();
        if parts.is_empty() { "no partitions".to_owned() } else { parts.join(", ") }
    };
    let part = |each: Count| {
        view! { <span class=each.tone.name() style=format!("flex-grow:{}", each.count)></span> }
    };
    view! {
        <div class="bar" role="img" aria-label=label title=label>
            {move || present().map(part).collect_view()}
        </div>
    }
    .into_any()
}

#[component]
pub fn ProblemCard(problem: Problem) -> impl IntoView {
    #[cfg(feature = "ssr")]
    crate::host::set_status(&problem);
    let title = match problem.kind() {
        ErrorKind::NotFound => "Not found",
        ErrorKind::Invalid | ErrorKind::Conflict => "This address needs correcting",
        ErrorKind::SignedOut | ErrorKind::Forbidden => "You may not see this",
        ErrorKind::System => "This could not be loaded",
    };
    view! {
        <Title text=title />
        <div class="card flex flex-col items-start gap-3">
            <h1>{title}</h1>
            <p class="whitespace-pre-wrap">{problem.to_string()}</p>
            <a class="button" href="/">"See all assets"</a>
        </div>
    }
    .into_any()
}
