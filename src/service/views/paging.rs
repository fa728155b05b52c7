//! Cuts long lists into pages, by the address's field `page`.

use std::ops::Range;

use crate::wire::views::{Link, Pager, Query};
use crate::wire::words;

/// The items to show of a list whose pages are numbered from 1.
pub fn numbered(query: &Query, total: usize, size: usize, noun: &str) -> (Range<usize>, Pager) {
    let pages = total.div_ceil(size).max(1);
    let page = query.get("page").parse().unwrap_or(1).clamp(1, pages);
    let items = (page - 1) * size..total.min(page * size);
    if pages == 1 {
        return (items, Pager::default());
    }
    let turn = |label: &str, to: usize| {
        Link::new(label, &[("page", &to.to_string())]).enabled_if((1..=pages).contains(&to))
    };
    let pager = Pager {
        summary: format!(
            "{} to {} of {}",
            words::number(items.start as u64 + 1),
            words::number(items.end as u64),
            words::count(total as u64, noun)
        ),
        links: vec![turn("Previous", page - 1), turn("Next", page + 1)],
    };
    (items, pager)
}

/// For a list that grows at its head, where a page is named by the id that its items are below.
pub fn cursor(query: &Query) -> Option<i64> {
    query.get("page").parse().ok()
}

/// `older` is the cursor of the next page, if there is one.
pub fn newest_first(query: &Query, older: Option<i64>) -> Pager {
    let is_first = cursor(query).is_none();
    if is_first && older.is_none() {
        return Pager::default();
    }
    let next = older.unwrap_or_default().to_string();
    Pager {
        summary: "Newest first".to_owned(),
        links: vec![
            Link::new("Newest", &[("page", "")]).enabled_if(!is_first),
            Link::new("Older", &[("page", &next)]).enabled_if(older.is_some()),
        ],
    }
}

/// Tells whether a text holds what was typed in the search box, in any case.
pub fn search(query: &Query) -> impl Fn(&str) -> bool + use<> {
    let wanted = query.get("q").trim().to_lowercase();
    move |text| wanted.is_empty() || text.to_lowercase().contains(&wanted)
}
