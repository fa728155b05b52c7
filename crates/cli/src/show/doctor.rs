//! The report of `infill doctor`.

use infill_connectors::{Diagnosis, Health};
use infill_core::text::plain;
use infill_wire::words;

use super::list_counts;

const MAX_ASSETS_NAMED: usize = 5;

/// A line for each thing that was tried. Under one that is not healthy go its users and its fix.
pub fn diagnoses(diagnoses: &[Diagnosis]) -> String {
    let mut report = String::new();
    for Diagnosis { kind, name, finding, assets } in diagnoses {
        let detail: Vec<String> = finding.detail.lines().map(plain).collect();
        let (state, detail) = (finding.state.to_string(), detail.join("\n         "));
        report += &format!("{state:<8} {kind} {}: {detail}\n", plain(name));
        let Some(fix) = &finding.fix else { continue };
        if !assets.is_empty() {
            report += &format!("         used by: {}\n", name_some(assets));
        }
        report += &format!("         fix: {}\n", plain(fix));
    }
    let count = |state: Health| {
        diagnoses.iter().filter(|diagnosis| diagnosis.finding.state == state).count() as u64
    };
    let counts = [
        (count(Health::Ok), "ok"),
        (count(Health::Warning), "with a warning"),
        (count(Health::Failed), "failed"),
    ];
    format!("{report}\n{}.", list_counts(&counts))
}

fn name_some(assets: &[String]) -> String {
    let (named, others) = assets.split_at(assets.len().min(MAX_ASSETS_NAMED));
    let rest = (!others.is_empty()).then(|| format!("{} more", words::number(others.len() as u64)));
    words::list(&Vec::from_iter(named.iter().cloned().chain(rest)))
}
