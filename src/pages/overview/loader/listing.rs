//! Decides which assets the overview lists, in which groups, and makes the links that filter them.

use std::collections::BTreeSet;

use infill_core::catalog::{AssetId, AssetSpec, Builder, Catalog};
use infill_engine::Mirror;
use infill_wire::{Status, StatusCounts};

use crate::components::Link;
use crate::components::selection::Selection;
use crate::components::wording::by_status;
use crate::pages::overview::data::OverviewParams;

const MOST_TAGS: usize = 8;
/// A project with no more assets than this is read at a glance, and is not grouped.
const MOST_ASSETS_UNGROUPED: usize = 5;

/// An asset that the search and the tag let through.
pub struct ListedAsset<'a> {
    pub id: AssetId,
    pub counts: StatusCounts,
    /// It is empty if the list is not grouped.
    pub group: &'a str,
}

/// The groups come in the order of their first assets, and within a group the order is by dependency.
pub fn matching_assets<'a>(mirror: &'a Mirror, params: &OverviewParams) -> Vec<ListedAsset<'a>> {
    let graph = mirror.scheduler.graph();
    let mut groups: Vec<&str> = Vec::new();
    for group in graph.catalog.assets.iter().map(|asset| group_of(&asset.spec)) {
        if !groups.contains(&group) {
            groups.push(group);
        }
    }
    let is_grouped = groups.len() > 1 && graph.catalog.assets.len() > MOST_ASSETS_UNGROUPED;
    let has_tag =
        |id: &AssetId| params.tag.is_empty() || graph.asset(*id).spec.tags.contains(&params.tag);
    let listed =
        params.search.assets(&graph.catalog).into_iter().filter(has_tag).map(|id| ListedAsset {
            id,
            counts: mirror.scheduler.statuses.counts(id, &graph.all_partitions(id)),
            group: if is_grouped { group_of(&graph.asset(id).spec) } else { "" },
        });
    let mut listed: Vec<ListedAsset> = listed.collect();
    listed.sort_by_cached_key(|asset| groups.iter().position(|group| *group == asset.group));
    listed
}

/// A dbt model's folder, or else the asset's first tag.
fn group_of(spec: &AssetSpec) -> &str {
    match (&spec.builder, spec.tags.first()) {
        (Some(Builder::Dbt(model)), _) if !model.folder.is_empty() => &model.folder,
        (_, Some(tag)) => tag,
        (None, None) => "sources",
        (Some(_), None) => "other",
    }
}

/// A link for each status, with its total over `assets`. That of the current one lifts the filter.
pub fn status_links(assets: &[ListedAsset], current: Option<Status>) -> Vec<Link> {
    let mut totals = StatusCounts::default();
    for asset in assets {
        totals += asset.counts;
    }
    let link = |(status, count): (Status, u64)| {
        let is_current = current == Some(status);
        let value = if is_current { "" } else { status.as_str() };
        Link::counting(status.into(), count, &[("status", value), ("page", "")])
            .current_if(is_current)
    };
    by_status(&totals).map(link).into()
}

/// A link for each of the first few tags, and for the current one, whose link lifts the filter.
pub fn tag_links(catalog: &Catalog, current: &str) -> Vec<Link> {
    let tags: BTreeSet<&String> =
        catalog.assets.iter().flat_map(|asset| &asset.spec.tags).collect();
    let listed =
        tags.into_iter().enumerate().filter(|(index, tag)| *index < MOST_TAGS || *tag == current);
    let link = |(_, tag): (usize, &String)| {
        let value = if tag == current { "" } else { tag };
        Link::new(format!("#{tag}"), &[("tag", value), ("page", "")]).current_if(tag == current)
    };
    listed.map(link).collect()
}

/// Selects all of time in exactly the `listed` assets, by a pattern if one names just those.
pub fn repair_link(catalog: &Catalog, listed: &[ListedAsset], params: &OverviewParams) -> Link {
    let only = params.status.filter(|status| *status != Status::Materialized);

    let mut ids: Vec<AssetId> = listed.iter().map(|asset| asset.id).collect();
    ids.sort_unstable();
    // In a plan a `+` adds partitions that the filter does not list.
    let typed = params.search.as_str().trim().replace('+', "");
    let patterns =
        ["*".to_owned(), typed.clone(), format!("*{typed}*"), format!("tag:{}", params.tag)];
    let names_them = |pattern: &String| {
        let chosen = catalog.choose(std::slice::from_ref(pattern));
        chosen.is_ok_and(|chosen| chosen.without_excluded() == ids)
    };
    let assets = patterns.into_iter().find(names_them).unwrap_or_else(|| {
        ids.iter().map(|id| catalog.assets[*id].spec.name.as_str()).collect::<Vec<_>>().join(",")
    });
    let label = if assets == "*" && only.is_none() { "Repair all…" } else { "Repair these…" };
    let fields =
        vec![("assets", assets.as_str()), ("only", only.map_or("", Status::as_str)), ("tab", "")];
    Link::new(label, &[Selection::replacing(""), fields].concat()).enabled_if(!ids.is_empty())
}
