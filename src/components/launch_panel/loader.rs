//! Plans what the launch form asks for, and words the plan for the panel.

use std::collections::BTreeSet;

use infill_config::Secrets;
use infill_core::catalog::{AssetId, Builder, Catalog};
use infill_engine::service::Service;
use infill_wire::{
    BackfillId, Error, ErrorKind, Fix, Notice, Parameter, Preview, Result, Status, words,
};

use super::data::{LastLaunch, LaunchPanelData, PlanWarning};
use super::form::{DEFAULT_STATUSES, LaunchForm};
use crate::components::wording::by_status;
use crate::components::{Link, Table, Text, backfill_list};

/// An asset with more partitions than this is not planned whole just because its page is open.
const MOST_PARTITIONS_PLANNED_UNASKED: u64 = 50_000;
const MOST_ASSET_ROWS: usize = 30;
const MOST_WARNINGS: usize = 6;
const LONGEST_SELECTION_SHOWN: usize = 2000;

/// A value for a form to carry, so that posting that form twice launches one backfill.
pub fn new_launch_key() -> String {
    format!("{:032x}", fastrand::u128(..))
}

pub(super) async fn load(
    service: &Service,
    form: &LaunchForm,
    last_launch: LastLaunch,
) -> Result<LaunchPanelData> {
    if form.chosen_assets().is_empty() {
        return Ok(LaunchPanelData::default());
    }
    // The fields of the parameters must stay on show while the form cannot be planned.
    let mut param_names: BTreeSet<String> = form.params().map(|(name, _)| name.into()).collect();
    let mut involved_assets = vec![form.chosen_assets().to_owned()];
    let mut asset_size = 0;
    if !form.asset.is_empty() {
        let size = service.with_mirror(|mirror| {
            let id = mirror.scheduler.graph().catalog.id_of(&form.asset)?;
            param_names.extend(mirror.scheduler.graph().asset(id).spec.params.keys().cloned());
            Some(mirror.scheduler.graph().all_partitions(id).len())
        });
        // The page itself says that there is no such asset.
        let Some(size) = size.await? else { return Ok(LaunchPanelData::default()) };
        asset_size = size;
    }

    let mut panel = if asset_size > MOST_PARTITIONS_PLANNED_UNASKED && form.selection.is_empty() {
        ask_for_a_selection(asset_size)
    } else {
        match async { service.preview(&form.to_request()?).await }.await {
            Ok(plan) => {
                param_names.extend(plan.params.keys().cloned());
                involved_assets.extend(plan.assets.iter().map(|planned| planned.asset.clone()));
                describe_plan(&plan, form, last_launch)?
            }
            // A half-typed selection is an everyday state of the form, and not a failure of the page.
            Err(error) if error.kind != ErrorKind::System => {
                describe_refusal(&error, service.secrets())
            }
            Err(error) => return Err(error),
        }
    };

    let catalog = service.catalog().await?;
    let assets = catalog.choose_whole_assets(&involved_assets).unwrap_or_default();
    panel.params = parameters(&catalog, &assets, param_names);
    panel.can_refresh_fully =
        assets.iter().any(|id| matches!(catalog.assets[*id].spec.builder, Some(Builder::Dbt(_))));
    if let Some(id) = last_launch.backfill {
        show_launched(service, id, &mut panel).await?;
    }
    Ok(panel)
}

fn ask_for_a_selection(asset_size: u64) -> LaunchPanelData {
    let select_all = Link::new(format!("Select all {}", words::number(asset_size)), &[("p", "*")]);
    let text = "Drag across the grid or type a range.".to_owned();
    LaunchPanelData {
        selected: "Nothing is selected.".to_owned(),
        warnings: vec![PlanWarning { text, fixes: vec![select_all] }],
        ..LaunchPanelData::default()
    }
}

fn describe_refusal(error: &Error, secrets: &Secrets) -> LaunchPanelData {
    let mut panel = LaunchPanelData::default();
    if error.message.contains("pass --full-refresh") {
        let fix = Link::new("Rebuild it from scratch", &[("full_refresh", "on")]);
        panel.warnings.push(PlanWarning { text: String::new(), fixes: vec![fix] });
    }
    panel.error = Some(secrets.mask(&error.message).into_owned());
    panel
}

/// Adds the backfill that was just launched. An id that names no backfill is ignored.
async fn show_launched(
    service: &Service,
    id: BackfillId,
    panel: &mut LaunchPanelData,
) -> Result<()> {
    let Ok(detail) = service.backfill_detail(id).await else { return Ok(()) };
    panel.launched.push(backfill_list::loader::summary(service, &detail.backfill).await?);
    if !detail.backfill.state.has_ended() {
        // The plan on show is the one that is running. It must not be launched again, and a warning
        // that it overlaps a running backfill would be about itself.
        (panel.digest, panel.warnings, panel.confirmation) = (String::new(), Vec::new(), None);
    }
    Ok(())
}

/// Describes each parameter as the first of `assets` that has it does. A parameter that none of them
/// has still gets a field, so that the user can clear it.
fn parameters(catalog: &Catalog, assets: &[AssetId], names: BTreeSet<String>) -> Vec<Parameter> {
    let describe = |name: String| {
        let declared = assets.iter().find_map(|id| catalog.assets[*id].spec.params.get(&name));
        declared.cloned().unwrap_or_default().describe(&name)
    };
    names.into_iter().map(describe).collect()
}

fn describe_plan(
    plan: &Preview,
    form: &LaunchForm,
    last_launch: LastLaunch,
) -> Result<LaunchPanelData> {
    let (work, partitions) = work_and_partition_tables(plan);
    let changed = last_launch.plan_had_changed.then(|| PlanWarning {
        text: "The plan changed after you saw it, so nothing was launched. This is the new plan."
            .to_owned(),
        fixes: Vec::new(),
    });
    let notices = plan.notices.iter().take(MOST_WARNINGS).map(warning);
    let all = if form.selection.is_empty() { "All " } else { "" };
    Ok(LaunchPanelData {
        selected: format!("{all}{} selected", words::count(plan.selected.total, "partition")),
        window: describe_window(plan, &form.asset).unwrap_or_default(),
        statuses: status_toggles(plan, &form.statuses_to_rebuild()?),
        work,
        partitions,
        warnings: changed.into_iter().chain(notices).collect(),
        estimate: if plan.runs > 0 { plan.estimate.summary.clone() } else { String::new() },
        runs: plan.runs,
        digest: format!("{}.{}", plan.digest, new_launch_key()),
        confirmation: plan.is_large().then(|| {
            format!(
                "This is a large backfill: {}. A trial run or a budget would limit the risk.",
                words::count(plan.partitions, "partition")
            )
        }),
        command: form.to_command()?,
        ..LaunchPanelData::default()
    })
}

fn work_and_partition_tables(plan: &Preview) -> (Table, Table) {
    let mut work = Table::new("Will run", &["Will run", "Partitions", "Runs"]);
    let mut partitions = Table::new("Exact partitions", &["Asset", "Partitions"]);
    let number = |count: u64| Text::plain(words::number(count));
    let with_work = plan.assets.iter().filter(|planned| planned.partitions + planned.blocked > 0);
    for planned in with_work.take(MOST_ASSET_ROWS) {
        let name = &planned.asset;
        let mut count = number(planned.partitions);
        if planned.blocked > 0 {
            count.text += &format!(" + {} blocked", words::number(planned.blocked));
        }
        work.push(name, vec![Text::plain(name), count, number(planned.runs)]);
        let selection = words::shorten(&planned.selection, LONGEST_SELECTION_SHOWN);
        partitions.push(name, vec![Text::plain(name), Text::code(selection)]);
    }
    if work.rows.len() > 1 {
        let total = format!("Total of {}", words::count(plan.assets.len() as u64, "asset"));
        work.push("", vec![Text::plain(total), number(plan.partitions), number(plan.runs)]);
    }
    (work, partitions)
}

/// The time that will be built of the page's asset, or else of the plan's first, on three lines.
fn describe_window(plan: &Preview, page_asset: &str) -> Option<String> {
    let own = plan.assets.iter().find(|planned| planned.asset == page_asset);
    let planned = own.or(plan.assets.first())?;
    let window = planned.window.as_ref()?.replace(" up to ", "\nup to ");
    Some(format!("{} will be built\nfrom {window}", planned.asset))
}

fn warning(notice: &Notice) -> PlanWarning {
    let fix = notice.fix.map(|fix| match fix {
        Fix::Upstream => Link::new("Include them", &[("upstream", "on")]),
        Fix::Downstream => Link::new("Rebuild them too", &[("downstream", "on")]),
        Fix::Reopen => Link::new("Reopen them", &[("reopen", "on")]),
    });
    // The message ends with advice to pass a command-line flag, and the link takes its place.
    let without_flag = notice.message.rsplit_once("; --").filter(|_| fix.is_some());
    let text = without_flag.map_or(notice.message.as_str(), |(text, _)| text);
    PlanWarning { text: format!("{text}."), fixes: fix.into_iter().collect() }
}

/// A button for each status, whose change is the value that `only` has once that status is toggled.
/// Materialized partitions are rebuilt only along with all the others.
fn status_toggles(plan: &Preview, chosen: &[Status]) -> Vec<Link> {
    let toggle = |(toggled, count): (Status, u64)| {
        let is_chosen = chosen.contains(&toggled);
        let is_chosen_after = |status: &Status| chosen.contains(status) != (*status == toggled);
        let after: Vec<&str> =
            DEFAULT_STATUSES.into_iter().filter(is_chosen_after).map(Status::as_str).collect();
        let only = if toggled == Status::Materialized && !is_chosen {
            "all".to_owned()
        } else if after.len() == DEFAULT_STATUSES.len() {
            String::new()
        } else {
            after.join(",")
        };
        Link::counting(toggled.into(), count, &[("only", &only)]).current_if(is_chosen)
    };
    by_status(&plan.selected).map(toggle).into()
}
