//! Words the root causes, and chooses the next step for each.

use infill_engine::service::Service;
use infill_wire::{Problem, ProblemKind, Result, Role, words};

use super::{AttentionData, CauseLine};
use crate::address::{Query, paths};
use crate::components::wording::TimeFormatter;
use crate::components::{Link, Text, Tone, capitalised};

const CAUSES_AT_FIRST: usize = 4;
const MOST_CAUSES: usize = 100;
/// The whole of a longer error is one click away, behind the line's evidence.
const MOST_DETAIL_CHARACTERS: usize = 140;

pub async fn load(service: &Service, shows_all: bool, role: Role) -> Result<AttentionData> {
    let limit = if shows_all { MOST_CAUSES } else { CAUSES_AT_FIRST };
    let attention = service.attention(&[], limit, role).await?;
    let (catalog, times) = (service.catalog().await?, TimeFormatter::of(service));
    let (shown, total) = (attention.problems.len() as u64, words::count(attention.total, "cause"));
    let more = match attention.total as usize {
        ..=CAUSES_AT_FIRST => None,
        _ if shows_all => Some(Link::new("Show fewer", &[("causes", "")])),
        _ => Some(Link::new("Show all", &[("causes", "all")])),
    };
    let line = |problem: Problem| {
        let can_scan =
            catalog.id_of(&problem.asset).is_some_and(|id| catalog.assets[id].spec.scan.is_some());
        cause_line(problem, can_scan, &times)
    };
    Ok(AttentionData {
        note: match shown {
            0 => String::new(),
            _ if shown < attention.total => format!("{shown} of {total}"),
            _ => total,
        },
        more: more.into_iter().collect(),
        causes: attention.problems.into_iter().map(line).collect(),
    })
}

fn cause_line(problem: Problem, can_scan: bool, times: &TimeFormatter) -> CauseLine {
    let (icon, tone) = match problem.kind {
        ProblemKind::Scan => ("unplug", Tone::Failed),
        ProblemKind::Failed => ("x", Tone::Failed),
        ProblemKind::Interrupted => ("pause", Tone::Stale),
        ProblemKind::Code => ("file-diff", Tone::Stale),
        ProblemKind::Inputs => ("workflow", Tone::Stale),
        ProblemKind::Changed => ("refresh-cw", Tone::Stale),
        ProblemKind::Marked => ("flag", Tone::Stale),
        ProblemKind::Partial => ("clock", Tone::Stale),
        ProblemKind::Missing => ("inbox", Tone::Blocked),
    };
    let (asset, selection) = (&problem.asset, &problem.selection);
    let evidence = match (problem.run, problem.kind) {
        (Some(run), _) => Text::plain("Log").linked_to(paths::run(run)),
        (_, ProblemKind::Code) => {
            Text::plain("See the change").linked_to(paths::details(asset, selection))
        }
        _ => Text::plain("Details").linked_to(paths::details(asset, selection)),
    };
    let next_step = if problem.repairable {
        Text::plain("Repair…").linked_to(paths::repair(asset, selection))
    } else if can_scan {
        Text::default()
    } else {
        let mark = Query::default().with(&[("p", selection.as_str()), ("tab", "mark")]);
        Text::plain("Mark…").linked_to(mark.href(&paths::asset(asset)))
    };
    CauseLine {
        id: format!("{} {asset}", problem.kind),
        icon: icon.to_owned(),
        tone,
        detail: detail(&problem, times),
        evidence,
        next_step,
        asset: problem.asset,
        summary: problem.summary,
    }
}

/// What happened, when, and how much it holds up, with dots between.
fn detail(problem: &Problem, times: &TimeFormatter) -> Vec<Text> {
    let what = words::shorten(&problem.detail, MOST_DETAIL_CHARACTERS);
    let is_quoted =
        matches!(problem.kind, ProblemKind::Failed | ProblemKind::Scan | ProblemKind::Code);
    let facts = [
        Some(if is_quoted { Text::code(what) } else { Text::plain(capitalised(&what)) }),
        problem.at.as_deref().map(|at| times.instant(at)),
        problem.consequence().map(Text::plain),
    ];
    let present = facts.into_iter().flatten().filter(|fact| !fact.text.is_empty());
    present.flat_map(|fact| [Text::plain(" · "), fact]).skip(1).collect()
}
