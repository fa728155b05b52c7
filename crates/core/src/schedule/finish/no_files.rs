//! Decides what it means that a run succeeded and left nothing at its asset's scanned path.
//!
//! | The partition | Other partitions | Verdict |
//! |---|---|---|
//! | was empty already, or the run says that it is | | empty |
//! | had files before | | failed, because its data is gone |
//! | never had any | have files | empty |
//! | never had any | have none | built, but in doubt, because the path is probably wrong |
//!
//! The doubt ends when another run of the same backfill leaves files, or at the next scan. So it does
//! not matter whether a day without data happens to be the first to end.

use crate::catalog::{AssetId, AssetSets};
use crate::partition::Span;
use crate::schedule::{Claim, FilesLeft, Phase, RunReport, SchedulerState};
use crate::status::{Content, MarkKind, Marking, PartitionOutcome};

impl SchedulerState {
    /// Amends the outcome of each partition at whose path the run left nothing.
    pub(super) fn judge_missing_files(&self, asset: AssetId, span: &Span, report: &mut RunReport) {
        for (partition, result) in span.partitions().zip(&mut report.partitions) {
            let Some(FilesLeft::Nothing { path, others_have_files, had_files }) = &result.files
            else {
                continue;
            };
            let PartitionOutcome::Materialized { content: content @ Content::Data, .. } =
                &mut result.outcome
            else {
                continue;
            };
            if self.statuses.fact(asset, partition).is_empty() || (*others_have_files && !had_files)
            {
                *content = Content::Empty;
            } else if *had_files {
                let error = format!(
                    "it succeeded, but left nothing at {path}, where there was data before, so the \
                     path of `scan` is probably wrong; if it rightly has no data, have it report \
                     \"status\": \"empty\", or mark it as empty"
                );
                result.outcome = PartitionOutcome::Failed { error };
            } else {
                *content = Content::NothingFound;
            }
        }
    }

    /// If the run left files, the earlier runs of its backfill that left none made empty partitions.
    pub(super) fn confirm_empty_partitions(&mut self, claim: &Claim, report: &RunReport) {
        let mut files_left = report.partitions.iter().map(|result| &result.files);
        if !files_left.any(|files| matches!(files, Some(FilesLeft::Files { .. }))) {
            return;
        }
        let Some(asset) = self.graph().catalog.id_of(&claim.asset) else { return };
        let work = self.backfills.get(&claim.backfill).and_then(|backfill| backfill.work_on(asset));
        let Some(work) = work else { return };
        let in_doubt = self.statuses.of(asset).left_nothing.intersection(work.at(Phase::Succeeded));
        if !in_doubt.is_empty() {
            let (empty, marking) =
                (AssetSets::one(asset, in_doubt), Marking::of(MarkKind::FoundEmpty));
            self.changes.facts.extend(self.statuses.record_mark(&empty, &marking, self.revision));
        }
    }
}
