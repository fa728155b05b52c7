//! Counts and names the selected partitions, and has the tab on show filled in.

use infill_core::catalog::AssetSets;
use infill_engine::Mirror;
use infill_engine::service::Service;
use infill_wire::{Error, ErrorKind, Result, Role, Status, StatusCounts, words};

use super::data::{InspectorData, Tab};
use super::launch::{LastLaunch, LaunchForm};
use super::{details, launch};
use crate::components::selection::loader::{Resolved, resolve};
use crate::components::selection::{NO_STATUS, Selection};
use crate::components::wording::{by_status, in_page_words};
use crate::components::{Link, capitalised};

pub(super) async fn load(
    service: &Service,
    form: &LaunchForm,
    last_launch: LastLaunch,
    tab: Tab,
    role: Role,
) -> Result<InspectorData> {
    if form.chosen_assets().is_empty() {
        return Ok(InspectorData::default());
    }
    let selection = form.selection();
    let described = service.with_mirror(|mirror| -> Result<_> {
        let graph = mirror.scheduler.graph();
        let chosen = graph.catalog.choose(&[form.chosen_assets().to_owned()])?;
        let assets = infill_core::plan::assets_selected_from(graph, &chosen, &selection.text);
        let resolved = resolve(mirror, &assets, &selection)?;
        let can_mark = role == Role::Operator && assets.len() == 1;
        let tab = if tab == Tab::Mark && !can_mark { Tab::Details } else { tab };
        let mut inspector = InspectorData {
            tab,
            tabs: tabs(tab, can_mark),
            ..describe(mirror, &selection, &resolved)?
        };
        if tab != Tab::Backfill {
            inspector.details = details::loader::summarise(mirror, &selection, &resolved.selected);
        }
        Ok((inspector, resolved.selected.len()))
    });
    // A half-typed selection is an everyday state of the form, and not a failure of the page.
    let (mut inspector, count) = match described.await? {
        Ok(described) => described,
        Err(error) => (unreadable(service, &error), 0),
    };
    match inspector.tab {
        Tab::Backfill => match launch::loader::preview(service, form, count, last_launch).await {
            Ok(plan) => inspector.plan = plan,
            Err(error) if error.kind == ErrorKind::System => return Err(error),
            Err(error) => {
                inspector.plan = launch::loader::refusal(&error);
                inspector.error = unreadable(service, &error).error;
            }
        },
        Tab::Details => details::loader::explain(service, &mut inspector.details, role).await?,
        Tab::Mark => {}
    }
    launch::loader::add_form_fields(service, form, last_launch, &mut inspector.plan).await?;
    Ok(inspector)
}

fn unreadable(service: &Service, error: &Error) -> InspectorData {
    let error = capitalised(&in_page_words(&service.secrets().mask(&error.message)));
    InspectorData {
        title: "Nothing selected".to_owned(),
        error: Some(error),
        ..InspectorData::default()
    }
}

fn describe(mirror: &Mirror, selection: &Selection, resolved: &Resolved) -> Result<InspectorData> {
    let counts = mirror.scheduler.statuses.total_counts(&resolved.named);
    let (count, assets) = (resolved.selected.len(), resolved.selected.assets().len() as u64);
    let all = if selection.is_blank() && count > 1 { "All " } else { "" };
    let within =
        if assets > 1 { format!(" in {}", words::count(assets, "asset")) } else { String::new() };
    Ok(InspectorData {
        title: title(mirror, &resolved.selected),
        selected: format!("{all}{} selected{within}", words::count(count, "partition")),
        statuses: status_toggles(&counts, &selection.statuses()?),
        ..InspectorData::default()
    })
}

/// Names the partitions of the asset that has the most, since it has the finest ones.
fn title(mirror: &Mirror, selected: &AssetSets) -> String {
    let Some((id, set)) = selected.iter().max_by_key(|(_, set)| set.len()) else {
        return "Nothing selected".to_owned();
    };
    let asset = mirror.scheduler.graph().asset(id);
    match asset.space.spoken(set) {
        spoken if spoken.is_empty() => mirror.scheduler.graph().list_names(selected),
        spoken if asset.space.time.is_some() => capitalised(&spoken),
        keys => keys,
    }
}

/// A button for each status that is present, whose change is the value that `only` has once that
/// status is toggled. With a single status and no filter there is nothing to choose.
fn status_toggles(counts: &StatusCounts, chosen: &[Status]) -> Vec<Link> {
    let present = by_status(counts).into_iter().filter(|(_, count)| *count > 0);
    let toggle = |(toggled, count): (Status, u64)| {
        let is_on_after = |status: &Status| chosen.contains(status) != (*status == toggled);
        // A status without a button is left out, or it could come to be selected unseen.
        let after = present.clone().map(|(status, _)| status).filter(is_on_after);
        let after: Vec<&str> = after.map(Status::as_str).collect();
        let only = match after.len() {
            0 => NO_STATUS.to_owned(),
            on if on == present.clone().count() => String::new(),
            _ => after.join(","),
        };
        Link::counting(toggled.into(), count, &[("only", &only)])
            .current_if(chosen.contains(&toggled))
    };
    let has_choice = present.clone().count() > 1 || chosen.len() < Status::ALL.len();
    present.clone().filter(|_| has_choice).map(toggle).collect()
}

fn tabs(current: Tab, can_mark: bool) -> Vec<Link> {
    let tabs = [
        (Tab::Backfill, "Backfill", ""),
        (Tab::Details, "Details", "details"),
        (Tab::Mark, "Mark", "mark"),
    ];
    let offered = tabs.into_iter().filter(|(tab, ..)| can_mark || *tab != Tab::Mark);
    offered
        .map(|(tab, label, value)| Link::new(label, &[("tab", value)]).current_if(tab == current))
        .collect()
}
