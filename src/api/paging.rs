//! Lists are arrays. One that goes on has a `Link` header to its next page.

use schemars::JsonSchema;
use serde::Deserialize;

use super::routes::Reply;
use crate::wire::MOST_PAGE_ITEMS;

/// How many items a page holds at most.
#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(try_from = "u32")]
#[schemars(inline, extend("minimum" = 1, "maximum" = MOST_PAGE_ITEMS))]
pub struct Limit(pub u32);

impl Default for Limit {
    fn default() -> Self {
        Self(100)
    }
}

impl TryFrom<u32> for Limit {
    type Error = String;

    fn try_from(limit: u32) -> Result<Self, String> {
        match limit {
            1..=MOST_PAGE_ITEMS => Ok(Self(limit)),
            _ => Err(format!("it must be from 1 to {MOST_PAGE_ITEMS}")),
        }
    }
}

impl Limit {
    /// How many to fetch, so as to know whether there is a next page.
    pub fn and_one(self) -> u32 {
        self.0 + 1
    }

    /// For a list that is newest first, and whose cursor is an id.
    pub fn page_by_id<T>(self, mut items: Vec<T>, id: fn(&T) -> Option<i64>) -> Reply<Vec<T>> {
        let goes_on = items.len() > self.0 as usize;
        items.truncate(self.0 as usize);
        let next = items.last().filter(|_| goes_on).and_then(id).map(i64::unsigned_abs);
        Reply { next, ..items.into() }
    }
}

/// For a list that is all in memory, and so whole unless a limit is given.
pub fn page_by_place<T>(items: Vec<T>, cursor: Option<u32>, limit: Option<Limit>) -> Reply<Vec<T>> {
    let start = cursor.unwrap_or(0) as usize;
    let end = start + limit.map_or(MOST_PAGE_ITEMS, |it| it.0) as usize;
    let next = (end < items.len()).then_some(end as u64);
    Reply { next, ..items.into_iter().take(end).skip(start).collect::<Vec<T>>().into() }
}
