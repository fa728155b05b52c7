//! Root causes as text, each with the command that comes next.

use infill_core::text::plain;
use infill_wire::{Attention, Problem, ProblemKind, words};

use super::arguments;

pub fn attention(Attention { total, problems }: &Attention) -> String {
    if *total == 0 {
        return "Nothing needs attention.".to_owned();
    }
    let mut paragraphs: Vec<String> = problems.iter().map(paragraph).collect();
    let left_out = total - problems.len() as u64;
    if left_out > 0 {
        paragraphs.push(format!("And {} more; --limit lists them.\n", words::number(left_out)));
    }
    paragraphs.join("\n")
}

fn paragraph(problem: &Problem) -> String {
    let Problem { asset, summary, selection, .. } = problem;
    let consequence =
        problem.consequence().map(|text| format!(", which {text}")).unwrap_or_default();
    let next_step = match problem.kind {
        ProblemKind::Scan => format!("infill scan {asset}"),
        _ if problem.repairable => {
            format!("infill plan {} --upstream --downstream", arguments(asset, selection))
        }
        _ => format!(
            "once its data is there, scan it or: infill mark {} --as materialized",
            arguments(asset, selection)
        ),
    };
    let details = [&problem.detail, &next_step].into_iter().filter(|line| !line.is_empty());
    let details: String = details.map(|line| format!("  {}\n", plain(line))).collect();
    format!("{asset} {}{consequence}\n{details}", plain(summary))
}
