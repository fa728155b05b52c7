//! Finds the assets, backfills and actions that match what was typed in the header's box.

use infill_engine::service::Service;
use infill_wire::{BackfillFilter, Result};

use super::Destination;
use crate::address::{Query, paths};
use crate::components::Search;
use crate::components::backfill_list::loader::{matches, title};
use crate::components::wording::TimeFormatter;

const MOST_OF_A_KIND: usize = 6;
/// Older backfills than these are found by their number, or in the list of backfills.
const BACKFILLS_SEARCHED: u32 = 200;

/// The icon, label and address of each place that is always there.
const PLACES: [(&str, &str, &str); 8] = [
    ("wrench", "Repair all…", "/?assets=*"),
    ("triangle-alert", "Show all that needs attention", "/?causes=all"),
    ("layout-grid", "Assets", "/"),
    ("history", "Backfills", "/backfills"),
    ("history", "Failed backfills", "/backfills?state=failed"),
    ("workflow", "Lineage", "/lineage"),
    ("scroll-text", "Activity and workers", "/activity"),
    ("scroll-text", "Outside runs", "/outside"),
];

pub async fn destinations(service: &Service, text: &str) -> Result<Vec<Destination>> {
    let query = Query::default().with(&[("q", text.trim())]);
    let search = Search::from_query(&query);
    let (catalog, is_match) = (service.catalog().await?, search.matcher());
    let places = PLACES.iter().filter(|(_, label, _)| is_match(label));
    let places =
        places.map(|(icon, label, href)| Destination::new(icon, *label, "", (*href).to_owned()));
    if search.is_empty() {
        return Ok(places.collect());
    }
    let mut assets: Vec<_> =
        search.assets(&catalog).into_iter().map(|id| &catalog.assets[id]).collect();
    // The shortest name that matches is the nearest to what was typed.
    assets.sort_by_key(|asset| asset.spec.name.len());
    let mut found: Vec<Destination> = (assets.iter().take(MOST_OF_A_KIND))
        .map(|asset| {
            Destination::new(
                "layout-grid",
                &asset.spec.name,
                &asset.space.describe(),
                paths::asset(&asset.spec.name),
            )
        })
        .collect();

    let filter = BackfillFilter { limit: Some(BACKFILLS_SEARCHED), ..BackfillFilter::default() };
    let (mut backfills, times) = (service.backfills(&filter).await?, TimeFormatter::of(service));
    backfills.retain(|backfill| matches(backfill, &search, &times));
    if let Ok(id) = text.trim().trim_start_matches('#').parse() {
        backfills.retain(|backfill| backfill.id != Some(id));
        backfills.splice(0..0, service.backfill_summary(id).await.ok());
    }
    found.extend(backfills.iter().take(MOST_OF_A_KIND).map(|backfill| {
        Destination::new(
            "history",
            title(backfill),
            backfill.state.as_str(),
            paths::backfill(backfill.id.unwrap_or_default()),
        )
    }));

    if let Some(name) = assets.first().map(|asset| asset.spec.name.as_str()) {
        found.push(Destination::new(
            "wrench",
            format!("Repair {name}…"),
            "",
            paths::repair(name, "*"),
        ));
        found.push(Destination::new(
            "workflow",
            format!("Lineage of {name}"),
            "",
            paths::lineage(name),
        ));
    }
    found.extend(places);
    let label = format!("Filter the assets by “{}”", search.as_str());
    found.push(Destination::new("list-filter", label, "", query.href("/")));
    Ok(found)
}

impl Destination {
    fn new(icon: &str, label: impl Into<String>, note: &str, href: String) -> Self {
        Self { icon: icon.to_owned(), label: label.into(), note: note.to_owned(), href }
    }
}
