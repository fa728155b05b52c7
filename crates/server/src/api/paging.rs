//! Lists are arrays. One that goes on has a `Link` header to its next page.

use infill_wire::MAX_PAGE_ITEMS;
use schemars::JsonSchema;
use serde::Deserialize;

use super::routes::Reply;

/// How many items a page holds at most.
#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(try_from = "u32")]
#[schemars(inline, extend("minimum" = 1, "maximum" = MAX_PAGE_ITEMS))]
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
            1..=MAX_PAGE_ITEMS => Ok(Self(limit)),
            _ => Err(format!("it must be from 1 to {MAX_PAGE_ITEMS}")),
        }
    }
}

impl Limit {
    /// How many items to fetch: one more than a page holds, which shows whether there is a next page.
    pub fn with_lookahead(self) -> u32 {
        self.0 + 1
    }

    /// Makes a page of a list that is newest first. The next page's cursor is the id of this one's last item.
    pub fn page_by_id<T>(self, mut items: Vec<T>, id_of: fn(&T) -> Option<i64>) -> Reply<Vec<T>> {
        let has_next_page = items.len() > self.0 as usize;
        items.truncate(self.0 as usize);
        let next_cursor =
            items.last().filter(|_| has_next_page).and_then(id_of).map(i64::unsigned_abs);
        Reply { next_cursor, ..items.into() }
    }
}

/// Makes a page of a list that is all in memory, with a position in it as the cursor. Without a limit the
/// page is as large as a page can be.
pub fn page_by_position<T>(
    items: Vec<T>,
    cursor: Option<u32>,
    limit: Option<Limit>,
) -> Reply<Vec<T>> {
    let start = cursor.unwrap_or(0) as usize;
    let end = start + limit.map_or(MAX_PAGE_ITEMS, |limit| limit.0) as usize;
    let next_cursor = (end < items.len()).then_some(end as u64);
    Reply { next_cursor, ..items.into_iter().take(end).skip(start).collect::<Vec<T>>().into() }
}
