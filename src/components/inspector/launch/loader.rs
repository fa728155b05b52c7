//! Plans what the launch form asks for, and words the plan.

use std::collections::BTreeSet;

use infill_core::catalog::Builder;
use infill_engine::service::Service;
use infill_wire::{Error, Fix, Notice, PlannedAsset, Preview, Result, Status, words};

use super::data::{LastLaunch, PlanData, PlanWarning};
use super::form::LaunchForm;
use crate::components::wording::{full_sentence, in_page_words};
use crate::components::{Link, Table, Text, backfill_list};

/// An asset with more partitions than this is not planned whole just because its page is open.
const MOST_PARTITIONS_PLANNED_UNASKED: u64 = 50_000;
const MOST_ASSET_ROWS: usize = 100;
const MOST_RANGES_LISTED: usize = 12;
const MOST_WARNINGS: usize = 6;

/// The plan for the form, whose selection holds `selected` partitions. Fails if it cannot be planned.
pub async fn preview(
    service: &Service,
    form: &LaunchForm,
    selected: u64,
    last_launch: LastLaunch,
) -> Result<PlanData> {
    if selected == 0 {
        return Ok(PlanData::default());
    }
    if selected > MOST_PARTITIONS_PLANNED_UNASKED
        && !form.asset.is_empty()
        && form.selection().is_blank()
    {
        let plan_all = Link::new(format!("Preview all {}", words::number(selected)), &[("p", "*")]);
        let text = "Drag across the grid, or type a range.".to_owned();
        return Ok(PlanData {
            warnings: vec![PlanWarning { text, fixes: vec![plan_all] }],
            ..PlanData::default()
        });
    }
    describe_plan(&service.preview(&form.to_request()?).await?, form, last_launch)
}

/// What the tab shows of a form that could not be planned: the link that mends it, if there is one.
pub fn refusal(error: &Error) -> PlanData {
    let fix = error.message.contains("pass --full-refresh").then(|| PlanWarning {
        text: String::new(),
        fixes: vec![Link::new("Rebuild it from scratch", &[("full_refresh", "on")])],
    });
    PlanData { warnings: fix.into_iter().collect(), ..PlanData::default() }
}

/// Adds what the form needs even without a plan: its parameters, and the backfill that it launched.
pub async fn add_form_fields(
    service: &Service,
    form: &LaunchForm,
    last_launch: LastLaunch,
    plan: &mut PlanData,
) -> Result<()> {
    let catalog = service.catalog().await?;
    plan.assets.push(form.chosen_assets().to_owned());
    let assets = catalog.choose(&plan.assets).map(|chosen| chosen.assets).unwrap_or_default();
    let specs = || assets.iter().map(|id| &catalog.assets[*id].spec);
    // A parameter that none of the assets has still gets a field, so that it can be cleared.
    let declared = specs().flat_map(|spec| spec.params.keys().map(String::as_str));
    let names: BTreeSet<&str> = declared.chain(form.params().map(|(name, _)| name)).collect();
    let describe = |name: &str| {
        specs().find_map(|spec| spec.params.get(name)).cloned().unwrap_or_default().describe(name)
    };
    plan.params = names.into_iter().map(describe).collect();
    plan.can_refresh_fully = specs().any(|spec| matches!(spec.builder, Some(Builder::Dbt(_))));

    // An id that names no backfill is ignored.
    let Some(id) = last_launch.backfill else { return Ok(()) };
    let Ok(backfill) = service.backfill_summary(id).await else { return Ok(()) };
    plan.launched =
        backfill_list::loader::summaries(service, std::slice::from_ref(&backfill)).await?;
    if !backfill.state.has_ended() {
        // The plan on show is the one that is running. It must not be launched again, and a warning
        // that it overlaps a running backfill would be about itself.
        (plan.digest, plan.warnings, plan.confirmation) = (String::new(), Vec::new(), None);
    }
    Ok(())
}

fn describe_plan(plan: &Preview, form: &LaunchForm, last_launch: LastLaunch) -> Result<PlanData> {
    let (work, partitions) = work_and_partition_tables(plan);
    let plain_warning = |text: String| PlanWarning { text, fixes: Vec::new() };
    let changed =
        "The plan changed after you saw it, so nothing was launched. This is the new plan.";
    let mut warnings: Vec<PlanWarning> = last_launch
        .plan_had_changed
        .then(|| plain_warning(changed.to_owned()))
        .into_iter()
        .collect();
    let alike: Vec<&[Notice]> =
        plan.notices.chunk_by(|one, next| one.fix.is_some() && one.fix == next.fix).collect();
    warnings.extend(alike.iter().copied().take(MOST_WARNINGS).map(warning));
    if alike.len() > MOST_WARNINGS {
        let rest = words::count((alike.len() - MOST_WARNINGS) as u64, "more warning");
        warnings.push(plain_warning(format!("And {rest}. Select fewer assets to see them.")));
    }
    let size = format!(
        "{} in {}",
        words::count(plan.partitions, "partition"),
        words::count(plan.runs, "run")
    );
    let has_work = plan.runs > 0;
    let has_materialized = plan.selected.materialized > 0
        && form.selection().statuses()?.contains(&Status::Materialized);
    Ok(PlanData {
        window: describe_window(plan, &form.asset).unwrap_or_default(),
        offers_rebuild: has_materialized && !form.implies_rebuild(),
        assets: plan.assets.iter().map(|planned| planned.asset.clone()).collect(),
        work,
        partitions,
        warnings,
        estimate: if has_work { plan.estimate.summary.clone() } else { String::new() },
        cannot_stage: plan
            .cannot_stage
            .as_ref()
            .map(|cause| format!("{cause}."))
            .unwrap_or_default(),
        count: plan.partitions,
        // The random key makes a form that is posted twice launch one backfill.
        digest: format!("{}.{:032x}", plan.digest, fastrand::u128(..)),
        confirmation: plan.is_large().then(|| {
            format!(
                "This is a large backfill: {size}. A trial run or a budget would limit the risk."
            )
        }),
        size: if has_work { size } else { String::new() },
        command: form.to_command()?,
        ..PlanData::default()
    })
}

fn work_and_partition_tables(plan: &Preview) -> (Table, Table) {
    let with_work: Vec<&PlannedAsset> =
        plan.assets.iter().filter(|planned| planned.partitions + planned.blocked > 0).collect();
    // The footer has the runs in all, so their column gives way once there are costs to show.
    let has_time = with_work.iter().any(|planned| planned.seconds.is_some());
    let has_cost = with_work.iter().any(|planned| planned.cost.is_some());
    let columns = [("Runs", !has_cost), ("Run time", has_time), ("Cost", has_cost)];
    let headings = columns.iter().filter(|(_, is_shown)| *is_shown).map(|(heading, _)| *heading);
    let headings: Vec<&str> = ["Will run", "Partitions"].into_iter().chain(headings).collect();
    let row = |label: &str, assets: &[&PlannedAsset]| -> Vec<Text> {
        let sum = |count: fn(&PlannedAsset) -> u64| assets.iter().copied().map(count).sum::<u64>();
        let estimated = |figure: fn(&PlannedAsset) -> Option<f64>, write: fn(f64) -> String| {
            let total = assets.iter().copied().map(figure).sum::<Option<f64>>();
            total.filter(|_| sum(|planned| planned.runs) > 0).map_or("–".to_owned(), write)
        };
        let partitions = match (sum(|planned| planned.partitions), sum(|planned| planned.blocked)) {
            (count, 0) => words::number(count),
            (0, blocked) => format!("{} blocked", words::number(blocked)),
            (count, blocked) => {
                format!("{} + {} blocked", words::number(count), words::number(blocked))
            }
        };
        let figures = [
            words::number(sum(|planned| planned.runs)),
            estimated(|planned| planned.seconds, words::duration),
            estimated(|planned| planned.cost, words::amount),
        ];
        let shown = figures.into_iter().zip(columns).filter(|(_, (_, is_shown))| *is_shown);
        let cells =
            [label.to_owned(), partitions].into_iter().chain(shown.map(|(figure, _)| figure));
        cells.map(Text::plain).collect()
    };

    let mut work = Table::new("Will run", &headings);
    let mut partitions = Table::new("Exact partitions", &["Asset", "Partitions"]);
    let (listed, rest) = with_work.split_at(with_work.len().min(MOST_ASSET_ROWS));
    for planned in listed {
        let name = &planned.asset;
        work.push(name, row(name, &[planned]));
        partitions.push(name, vec![Text::plain(name), exact_partitions(&planned.selection)]);
    }
    if !rest.is_empty() {
        let label = format!("And {}", words::count(rest.len() as u64, "more asset"));
        work.push("", row(&label, rest));
        partitions.push("", vec![Text::plain(label), Text::plain("The command below lists them.")]);
    }
    (work, partitions)
}

/// A scattered plan has thousands of ranges, which would be most of the page and which nobody reads.
fn exact_partitions(selection: &str) -> Text {
    let ranges: Vec<&str> = selection.split(',').collect();
    match ranges.split_at_checked(MOST_RANGES_LISTED).filter(|(_, rest)| !rest.is_empty()) {
        Some((listed, rest)) => Text::code(format!(
            "{}, and {}; infill plan --json lists them all",
            listed.join(","),
            words::count(rest.len() as u64, "more range")
        )),
        None => Text::code(selection),
    }
}

/// The time that will be built of the page's asset, or else of the plan's first, on three lines.
fn describe_window(plan: &Preview, page_asset: &str) -> Option<String> {
    let own = plan.assets.iter().find(|planned| planned.asset == page_asset);
    let planned = own.or(plan.assets.first())?;
    let window = planned.window.as_ref()?.replace(" up to ", "\nup to ");
    Some(format!("{} will be built\nfrom {window}", planned.asset))
}

/// One warning for some notices that the same option answers.
fn warning(alike: &[Notice]) -> PlanWarning {
    let notice = &alike[0];
    let fix = notice.fix.map(|fix| match fix {
        Fix::Upstream => Link::new("Include them", &[("upstream", "on")]),
        Fix::Downstream => Link::new("Rebuild them too", &[("downstream", "on")]),
        Fix::Reopen => Link::new("Reopen them", &[("reopen", "on")]),
        Fix::FullRefresh => Link::new("Rebuild it from scratch", &[("full_refresh", "on")]),
    });
    let mut text = full_sentence(&in_page_words(&notice.spoken));
    if let others @ 1.. = alike.len() as u64 - 1 {
        text += &format!(" And {} like it.", words::count(others, "more case"));
    }
    PlanWarning { text, fixes: fix.into_iter().collect() }
}
