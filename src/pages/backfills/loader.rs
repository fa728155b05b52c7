//! Finds one page of backfills.

use infill_engine::service::Service;
use infill_wire::{BackfillFilter, BackfillId, BackfillState, Result};

use super::data::{BackfillsData, BackfillsParams};
use crate::components::wording::TimeFormatter;
use crate::components::{Link, backfill_list, capitalised, pager};

const BACKFILLS_PER_PAGE: usize = 25;
/// The store cannot search, so one page of a search looks through this many backfills.
const BACKFILLS_SEARCHED_PER_PAGE: usize = 1000;

pub async fn load(service: &Service, params: &BackfillsParams) -> Result<BackfillsData> {
    let examined =
        if params.search.is_empty() { BACKFILLS_PER_PAGE } else { BACKFILLS_SEARCHED_PER_PAGE };
    // One more is fetched than is examined. If it is there, the next page starts with it.
    let number =
        params.search.as_str().trim().strip_prefix('#').and_then(|number| number.parse().ok());
    let filter = BackfillFilter {
        states: params.state.into_iter().collect(),
        before: number
            .filter(|id: &BackfillId| id.0 < i64::MAX)
            .map(BackfillId::next)
            .or(params.before),
        limit: Some(examined as u32 + 1),
        ..BackfillFilter::default()
    };
    let mut found = service.backfills(&filter).await?;
    let mut older =
        found.get(examined).filter(|_| number.is_none()).and_then(|next| Some(next.id?.next()));
    found.truncate(examined);

    let times = TimeFormatter::of(service);
    found.retain(|backfill| backfill_list::loader::matches(backfill, &params.search, &times));
    if found.len() > BACKFILLS_PER_PAGE {
        found.truncate(BACKFILLS_PER_PAGE);
        older = found[BACKFILLS_PER_PAGE - 1].id;
    }

    Ok(BackfillsData {
        states: state_links(params.state),
        backfills: backfill_list::loader::summaries(service, &found).await?,
        pager: pager::loader::newest_first(params.before, older),
    })
}

fn state_links(current: Option<BackfillState>) -> Vec<Link> {
    let link =
        |label: &str, value: &str| Link::new(capitalised(label), &[("state", value), ("page", "")]);
    let by_state = BackfillState::ALL
        .iter()
        .map(|&state| link(state.as_str(), state.as_str()).current_if(current == Some(state)));
    [link("all", "").current_if(current.is_none())].into_iter().chain(by_state).collect()
}
