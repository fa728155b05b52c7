//! Cuts long lists into pages.

use std::ops::Range;

use infill_wire::words;

use super::Pager;
use crate::components::Link;

/// Pages a list of `total` items by page numbers that start at 1. Returns the indices of the items
/// to show, and the pager, in which the items are called by `noun`.
pub fn numbered(
    page: Option<usize>,
    total: usize,
    page_size: usize,
    noun: &str,
) -> (Range<usize>, Pager) {
    let pages = total.div_ceil(page_size).max(1);
    let page = page.unwrap_or(1).clamp(1, pages);
    let shown = (page - 1) * page_size..total.min(page * page_size);
    if pages == 1 {
        return (shown, Pager::default());
    }
    let link = |label: &str, target: usize| {
        Link::new(label, &[("page", &target.to_string())]).enabled_if((1..=pages).contains(&target))
    };
    let pager = Pager {
        summary: format!(
            "{} to {} of {}",
            words::number(shown.start as u64 + 1),
            words::number(shown.end as u64),
            words::count(total as u64, noun)
        ),
        links: vec![link("Previous", page - 1), link("Next", page + 1)],
    };
    (shown, pager)
}

/// Pages a list that grows at its head, where page numbers would shift. A page is named by the id
/// that all its items are below: `before` names this page, and `older` the next if there is one.
pub fn newest_first<Id: Default + ToString + Copy>(before: Option<Id>, older: Option<Id>) -> Pager {
    if before.is_none() && older.is_none() {
        return Pager::default();
    }
    let next = older.unwrap_or_default().to_string();
    Pager {
        summary: "Newest first".to_owned(),
        links: vec![
            Link::new("Newest", &[("page", "")]).enabled_if(before.is_some()),
            Link::new("Older", &[("page", &next)]).enabled_if(older.is_some()),
        ],
    }
}
