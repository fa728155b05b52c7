//! Backfills and their runs as text.

use infill_core::text::plain;
use infill_wire::words::{amount, count, duration, number, shorten};
use infill_wire::{
    AssetProgress, Backfill, BackfillDetail, BackfillId, BackfillState, Run, StageStatus, Switch,
};

use super::{arguments, section, table};

pub fn launched(backfill: &Backfill) -> String {
    let Some(id) = backfill.id else { return "Nothing to do.".to_owned() };
    let next = match backfill.state {
        BackfillState::Running => {
            format!("\nA worker will take it up, or run it here: infill run --backfill {id}")
        }
        _ => String::new(),
    };
    format!("Launched backfill {id}: {}.{next}", backfill.counts.describe())
}

pub fn backfills(all: &[Backfill]) -> String {
    let row = |backfill: &Backfill| {
        let done = format!(
            "{}/{}",
            number(backfill.counts.succeeded + backfill.counts.skipped),
            number(backfill.counts.total)
        );
        let (id, name) = (
            backfill.id.unwrap_or_default().to_string(),
            backfill.settings.name.clone().unwrap_or_default(),
        );
        [
            id,
            standing(backfill),
            done,
            number(backfill.counts.failed),
            backfill.created_at.clone(),
            name,
            shorten(&backfill.assets.join(", "), 80),
        ]
    };
    table([">ID", "STATE", ">DONE", ">FAILED", "LAUNCHED", "NAME", "ASSETS"], all.iter().map(row))
}

/// Its state, unless it was staged. "Succeeded" would not say whether its data is live.
fn standing(backfill: &Backfill) -> String {
    match &backfill.stage {
        Some(stage) if stage.undone_at.is_some() => "undone".to_owned(),
        Some(stage) if stage.published_at.is_some() => "published".to_owned(),
        _ => backfill.state.to_string(),
    }
}

pub fn backfill(detail: &BackfillDetail) -> String {
    let Backfill { state, settings, spend, .. } = &detail.backfill;
    let id = detail.backfill.id.unwrap_or_default();
    let name = settings.name.as_ref().map(|name| format!(" ({name})")).unwrap_or_default();
    let standing = standing(&detail.backfill);
    let verb = if state.has_ended() && standing == state.as_str() { "" } else { "is " };
    let mut text =
        format!("Backfill {id}{name} {verb}{standing}: {}.\n", detail.backfill.counts.describe());
    if let Some(pause) = &detail.backfill.pause {
        text += &format!("Paused because {}.\n", plain(&pause.message));
    } else if detail.backfill.counts.pending > 0 {
        text += &format!("Still to do: {}.\n", detail.estimate.summary);
    }
    if *spend > 0.0 || settings.budget.is_some() {
        let budget =
            settings.budget.map(|budget| format!(" of {}", amount(budget))).unwrap_or_default();
        text += &format!("Spent {}{budget}.\n", amount(*spend));
    }
    let progress = |asset: &AssetProgress| format!("{}: {}", asset.asset, asset.counts.describe());
    text += &section(
        "Assets",
        detail.progress.iter().filter(|_| detail.progress.len() > 1).map(progress),
    );
    let failures = detail.failures.iter().map(|failure| {
        format!(
            "{} {}: {} (infill logs {})",
            failure.asset,
            shorten(&failure.selection, 80),
            failure.error,
            failure.run
        )
    });
    let ungrouped = Some(detail.ungrouped_failures()).filter(|partitions| *partitions > 0);
    let rest = ungrouped.map(|partitions| {
        format!("and {} with other causes (infill runs {id})", count(partitions, "partition"))
    });
    text += &section("Failed", failures.chain(rest));
    text += &section("Blocked", detail.blockers.iter().map(|blocker| blocker.message.clone()));
    text += &section(
        "Running",
        detail
            .running
            .iter()
            .map(|run| format!("{} {} (infill logs {})", run.asset, keys(run), run.id)),
    );
    let waiting = detail.waiting.iter().filter(|_| *state == BackfillState::Running);
    text += &section(
        "Waiting",
        waiting.map(|wait| {
            format!(
                "{} of {}, for {}",
                count(wait.partitions, "partition"),
                wait.asset,
                wait.reason
            )
        }),
    );
    let outdated = detail.outdated.iter().map(|outdated| {
        format!("infill plan {} --downstream", arguments(&outdated.asset, &outdated.selection))
    });
    text += &section("Built with code that has changed since; to rebuild", outdated);
    let stage = detail.backfill.stage.as_ref();
    if matches!(state, BackfillState::Failed | BackfillState::Cancelled)
        && stage.is_none_or(|stage| stage.discarded_at.is_none())
    {
        text += &format!("\nTo retry what is unfinished: infill run --backfill {id}");
    }
    text + &stage.map(|stage| describe_stage(id, *state, stage)).unwrap_or_default()
}

/// Says what has become of the staged data, and what can be done next.
fn describe_stage(id: BackfillId, state: BackfillState, stage: &StageStatus) -> String {
    let refusal = stage
        .refusal
        .as_ref()
        .map(|refusal| format!("\nThe last attempt was refused: {}.", plain(refusal)))
        .unwrap_or_default();
    let standing = match (stage.switch, &stage.published_at) {
        (Some(Switch::Publishing), _) => "It is being published.".to_owned(),
        (Some(Switch::Undoing), _) => "It is being undone.".to_owned(),
        _ if stage.discarded_at.is_some() => {
            "What it staged has been discarded, and nothing live has changed.".to_owned()
        }
        _ if stage.undone_at.is_some() => {
            "It has been undone, and the data that it replaced is live again.".to_owned()
        }
        (_, Some(at)) => match &stage.undo_until {
            Some(until) => format!(
                "It was published at {at}. Until {until}, `infill undo {id}` takes that back."
            ),
            None => format!("It was published at {at}."),
        },
        _ if state == BackfillState::Staged => {
            format!(
                "Nothing live has changed. Review it with `infill diff {id}`, then `infill publish {id}` or `infill discard {id}`."
            )
        }
        _ => "It builds aside, so nothing live has changed.".to_owned(),
    };
    format!("{refusal}\n{standing}")
}

pub fn runs(all: &[Run]) -> String {
    let row = |run: &Run| {
        let (took, error) = (
            run.seconds.map(duration).unwrap_or_default(),
            run.error.as_deref().unwrap_or_default(),
        );
        [
            run.id.to_string(),
            run.asset.clone(),
            keys(run),
            run.attempt.to_string(),
            run.state.to_string(),
            took,
            shorten(&plain(error), 100),
        ]
    };
    table(
        [">RUN", "ASSET", "PARTITIONS", ">ATTEMPT", "STATE", ">TOOK", "ERROR"],
        all.iter().map(row),
    )
}

fn keys(run: &Run) -> String {
    if run.partitions == 1 { run.first.clone() } else { format!("{} to {}", run.first, run.last) }
}
