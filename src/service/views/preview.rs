//! The launch panel.

use std::collections::BTreeSet;

use super::wording::{by_status, status_tone};
use super::{backfills, form};
use crate::catalog::{AssetId, Builder, Catalog};
use crate::service::Service;
use crate::wire::views::{Link, Preview, Query, Table, Text, Warning};
use crate::wire::{self, ErrorKind, Fix, Notice, Parameter, Result, Status, words};

/// An asset larger than this is not planned whole just because its page is open.
const MOST_UNASKED_PARTITIONS: u64 = 50_000;
const MOST_ROWS: usize = 30;
const MOST_WARNINGS: usize = 6;

pub async fn preview(service: &Service, query: &Query) -> Result<Preview> {
    let mut view = Preview::default();
    if form::assets(query).is_empty() {
        return Ok(view);
    }
    let mut params: BTreeSet<String> =
        form::params(query).map(|(name, _)| name.to_owned()).collect();
    let mut declaring = vec![form::assets(query).to_owned()];
    if query.has("asset") {
        let size = service.read(|mirror| {
            let id = mirror.graph().catalog.id_of(query.get("asset"))?;
            params.extend(mirror.graph().asset(id).params.keys().cloned());
            Some(mirror.graph().all(id).len())
        });
        let Some(size) = size.await? else { return Ok(view) };
        if size > MOST_UNASKED_PARTITIONS && !query.has("p") {
            view.selected = "Nothing is selected.".to_owned();
            let fixes =
                vec![Link::new(format!("Select all {}", words::number(size)), &[("p", "*")])];
            view.warnings
                .push(Warning { text: "Drag across the grid or type a range.".to_owned(), fixes });
        }
    }
    if view.selected.is_empty() {
        match async { service.preview(&form::request(query)?).await }.await {
            Ok(plan) => {
                params.extend(plan.params.keys().cloned());
                declaring.extend(plan.assets.iter().map(|it| it.asset.clone()));
                view = describe(&plan, query)?;
            }
            // A half-typed selection is an everyday state of the form, not a failure of the page.
            Err(error) if error.kind != ErrorKind::System => {
                if error.message.contains("pass --full-refresh") {
                    let fixes =
                        vec![Link::new("Rebuild it from scratch", &[("full_refresh", "on")])];
                    view.warnings.push(Warning { text: String::new(), fixes });
                }
                view.error = Some(crate::secrets::hide(&error.message).into_owned());
            }
            Err(error) => return Err(error),
        }
    }
    let catalog = service.catalog().await?;
    let assets = catalog.choose_whole(&declaring).unwrap_or_default();
    view.params = parameters(&catalog, &assets, params);
    view.can_refresh_fully =
        assets.iter().any(|id| matches!(catalog.assets[*id].builder, Some(Builder::Dbt(_))));
    if let Ok(id) = query.get("launched").parse()
        && let Ok(detail) = service.backfill(id).await
    {
        view.launched.push(backfills::summary(service, &detail.backfill).await?);
        if !detail.backfill.state.has_ended() {
            // The overlap that it would warn of is this very plan, which must not launch twice.
            (view.digest, view.warnings, view.confirmation) = (String::new(), Vec::new(), None);
        }
    }
    Ok(view)
}

/// Each as the first asset that has it declares it. One that none has keeps its field, to be cleared.
fn parameters(catalog: &Catalog, assets: &[AssetId], names: BTreeSet<String>) -> Vec<Parameter> {
    let describe = |name: String| {
        let declared = assets.iter().find_map(|id| catalog.assets[*id].params.get(&name));
        declared.cloned().unwrap_or_default().describe(&name)
    };
    names.into_iter().map(describe).collect()
}

fn describe(plan: &wire::Preview, query: &Query) -> Result<Preview> {
    let mut work = Table::new("Will run", &["Will run", "Partitions", "Runs"]);
    let mut partitions = Table::new("Exact partitions", &["Asset", "Partitions"]);
    let number = |count: u64| Text::plain(words::number(count));
    for asset in
        plan.assets.iter().filter(|asset| asset.partitions + asset.blocked > 0).take(MOST_ROWS)
    {
        let mut count = number(asset.partitions);
        if asset.blocked > 0 {
            count.text += &format!(" + {} blocked", words::number(asset.blocked));
        }
        work.push(&asset.asset, vec![Text::plain(&asset.asset), count, number(asset.runs)]);
        let selection = words::shorten(&asset.selection, 2000);
        partitions.push(&asset.asset, vec![Text::plain(&asset.asset), Text::code(selection)]);
    }
    if work.rows.len() > 1 {
        let total = format!("Total of {}", words::count(plan.assets.len() as u64, "asset"));
        work.push("", vec![Text::plain(total), number(plan.partitions), number(plan.runs)]);
    }

    let changed = query.has("changed").then(|| Warning {
        text: "The plan changed after you saw it, so nothing was launched. This is the new plan."
            .to_owned(),
        fixes: Vec::new(),
    });
    let first =
        plan.assets.iter().find(|asset| asset.asset == query.get("asset")).or(plan.assets.first());
    let window = first.and_then(|asset| {
        let window = asset.window.as_ref()?.replace(
            " up to ", "
up to ",
        );
        Some(format!(
            "{} will be built
from {window}",
            asset.asset
        ))
    });
    let all = if query.has("p") { "" } else { "All " };
    let estimate = &plan.estimate;
    Ok(Preview {
        selected: format!("{all}{} selected", words::count(plan.selected.total, "partition")),
        window: window.unwrap_or_default(),
        statuses: status_toggles(plan, &form::statuses(query)?),
        work,
        partitions,
        warnings: changed
            .into_iter()
            .chain(plan.notices.iter().take(MOST_WARNINGS).map(warning))
            .collect(),
        estimate: if plan.runs > 0 { estimate.summary.clone() } else { String::new() },
        runs: plan.runs,
        // Its second half makes a form that is posted twice launch once.
        digest: format!("{}.{}", plan.digest, form::new_launch_key()),
        confirmation: plan.is_large().then(|| {
            format!(
                "This is a large backfill: {}. A trial run or a budget would limit the risk.",
                words::count(plan.partitions, "partition")
            )
        }),
        command: form::command(query)?,
        ..Preview::default()
    })
}

fn warning(notice: &Notice) -> Warning {
    let fix = notice.fix.map(|fix| match fix {
        Fix::Upstream => Link::new("Include them", &[("upstream", "on")]),
        Fix::Downstream => Link::new("Rebuild them too", &[("downstream", "on")]),
    });
    // The link takes the place of the advice to pass a flag.
    let without_flag = notice.message.rsplit_once("; --").filter(|_| fix.is_some());
    let text = without_flag.map_or(notice.message.as_str(), |(text, _)| text);
    Warning { text: format!("{text}."), fixes: fix.into_iter().collect() }
}

/// Materialized partitions are rebuilt only along with all the others.
fn status_toggles(plan: &wire::Preview, chosen: &[Status]) -> Vec<Link> {
    let toggle = |(status, count): (Status, u64)| {
        let is_chosen = chosen.contains(&status);
        let unsound = [Status::Stale, Status::Failed, Status::Missing].into_iter();
        let next: Vec<&str> = unsound
            .filter(|each| chosen.contains(each) != (*each == status))
            .map(Status::as_str)
            .collect();
        let only = match (status, next.len()) {
            (Status::Materialized, _) if !is_chosen => "all".to_owned(),
            (_, 3) => String::new(),
            _ => next.join(","),
        };
        Link::counting(status_tone(status), count, &[("only", &only)]).current_if(is_chosen)
    };
    by_status(&plan.selected).map(toggle).into()
}
