//! Words what a scan found, and keeps that until someone records it.

use std::collections::VecDeque;
use std::sync::{Mutex, PoisonError};

use infill_wire::{ScanResult, ScannedAsset, words};

use super::ScanPreview;
use crate::address::paths;
use crate::components::wording::full_sentence;
use crate::components::{Table, Text};

const MOST_PREVIEWS_KEPT: usize = 16;
const MOST_ASSETS_LISTED: usize = 100;

/// The latest previews, newest first. A scan can take minutes, so a page cannot repeat it to show it.
static PREVIEWS: Mutex<VecDeque<ScanPreview>> = Mutex::new(VecDeque::new());

pub(super) fn keep_preview(assets: String, scanned: &ScanResult) {
    let mut changes = Table::new("Changes found", &["Asset", "Change", "Partitions"]);
    for ScannedAsset { asset, new, changed, vanished, returned, selection, .. } in &scanned.assets {
        let counts =
            [(new, "new"), (changed, "changed"), (vanished, "vanished"), (returned, "back")];
        let present = counts.iter().filter(|(count, _)| **count > 0);
        let phrases: Vec<String> =
            present.map(|(count, what)| format!("{} {what}", words::number(**count))).collect();
        if !phrases.is_empty() {
            let link = Text::plain(asset).linked_to(paths::asset(asset));
            changes.push(asset, vec![link, Text::plain(phrases.join(", ")), Text::code(selection)]);
        }
    }
    let preview = ScanPreview {
        summary: scanned.summary(),
        changes: changes.cut_to(MOST_ASSETS_LISTED),
        notes: notes(scanned),
        assets,
        digest: scanned.digest.clone(),
    };
    let mut previews = PREVIEWS.lock().unwrap_or_else(PoisonError::into_inner);
    previews.push_front(preview);
    previews.truncate(MOST_PREVIEWS_KEPT);
}

/// The errors of the scans that failed, and then the warnings. Models that were scanned together
/// share one error.
pub(super) fn notes(scanned: &ScanResult) -> Vec<String> {
    let errors = scanned.failures.iter().map(|failure| &failure.error);
    let mut notes: Vec<String> =
        errors.chain(&scanned.warnings).map(|note| full_sentence(note)).collect();
    notes.dedup();
    notes
}

/// The preview that has this digest. A blank digest has a blank preview.
pub fn preview(digest: &str) -> ScanPreview {
    if digest.is_empty() {
        return ScanPreview::default();
    }
    let previews = PREVIEWS.lock().unwrap_or_else(PoisonError::into_inner);
    previews.iter().find(|preview| preview.digest == digest).cloned().unwrap_or_else(|| {
        ScanPreview {
            summary: "This server no longer has what that scan found. Scan again.".to_owned(),
            ..ScanPreview::default()
        }
    })
}
