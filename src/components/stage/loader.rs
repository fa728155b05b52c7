//! Words where a staged backfill stands.

use infill_engine::service::Service;
use infill_wire::{BackfillDetail, BackfillState, Switch, words};

use super::{Milestone, StageSummary};
use crate::components::wording::{TimeFormatter, in_page_words};

pub fn summary(service: &Service, detail: &BackfillDetail) -> StageSummary {
    let backfill = &detail.backfill;
    let Some(stage) = &backfill.stage else { return StageSummary::default() };
    let (is_waiting, is_published) = (
        backfill.state == BackfillState::Staged && stage.switch.is_none(),
        stage.published_at.is_some(),
    );

    let (labels, reached): (&[&str], usize) = match stage.switch {
        Some(Switch::Publishing) => (&["Built", "Reviewed", "Publishing"], 2),
        Some(Switch::Undoing) => (&["Built", "Reviewed", "Published", "Undoing"], 3),
        None if stage.undone_at.is_some() => (&["Built", "Reviewed", "Published", "Undone"], 4),
        None if is_published => (&["Built", "Reviewed", "Published"], 3),
        None if stage.discarded_at.is_some() => (&["Discarded"], 1),
        None if is_waiting => (&["Built", "Review", "Publish"], 1),
        None => (&["Build", "Review", "Publish"], 0),
    };
    let milestone = |(index, label): (usize, &&str)| {
        let standing = if index < reached {
            "done"
        } else if index == reached {
            "current"
        } else {
            ""
        };
        Milestone { label: (*label).to_owned(), standing: standing.to_owned() }
    };
    let assurance = match &stage.undo_until {
        _ if stage.switch.is_some() => "The live data is being switched.".to_owned(),
        Some(until) => format!(
            "It is live, and can be undone until {}.",
            TimeFormatter::of(service).day_and_time(until).text.trim_start_matches("on ")
        ),
        None if stage.undone_at.is_some() => "The data that it replaced is live again.".to_owned(),
        None if is_published => {
            "It is live, and the data that it replaced is no longer kept.".to_owned()
        }
        None if stage.discarded_at.is_some() => "Nothing live was changed.".to_owned(),
        None => format!(
            "Nothing live has changed. Publishing can be undone for {}.",
            keeping_time(service)
        ),
    };
    StageSummary {
        id: backfill.id.unwrap_or_default(),
        milestones: labels.iter().enumerate().map(milestone).collect(),
        assurance,
        // What is out of date is among the backfill's warnings already.
        refusal: (stage.refusal.as_ref().filter(|refusal| !detail.warnings.contains(refusal)))
            .map(|refusal| format!("The last attempt was refused: {}.", in_page_words(refusal))),
        can_publish: is_waiting,
        can_discard: is_waiting
            || (!is_published && stage.discarded_at.is_none() && backfill.state.has_ended()),
        can_undo: stage.undo_until.is_some() && stage.switch.is_none(),
        outdated: detail.outdated_in_stage,
    }
}

fn keeping_time(service: &Service) -> String {
    let seconds = service.config().project.keep_undo.as_secs();
    if seconds > 0 && seconds.is_multiple_of(86_400) {
        words::count(seconds / 86_400, "day")
    } else {
        words::duration(seconds as f64)
    }
}
