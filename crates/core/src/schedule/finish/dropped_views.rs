//! Keeps a view from staying green when a call of dbt may have dropped it and not made it again.

use crate::partition::{Partition, Span};
use crate::schedule::{Claim, SchedulerState, UnloadedResult};
use crate::status::{Build, PartitionOutcome, Revision};

impl SchedulerState {
    /// Records the views that the run's call drops as interrupted, which makes them stale.
    pub(super) fn doubt_dropped_views(&mut self, claim: &Claim, ended: Revision) {
        let catalog = self.graph().catalog.clone();
        let model = catalog.id_of(&claim.asset).and_then(|id| catalog.assets[id].spec.dbt_model());
        let views = model.into_iter().flat_map(|model| &model.dropped_views);
        let (whole, outcome) =
            (Span::from(Partition { lane: 0, step: 0 }), PartitionOutcome::Interrupted);
        // An interruption records nothing of the build, so that of the run will do.
        let build = Build {
            began: claim.began,
            ended,
            began_at: claim.began_at,
            definition: claim.definition,
            params: None,
            keep_downstream: false,
        };
        for view in views.filter_map(|view| catalog.id_of(view.asset.as_ref()?)) {
            if !self.statuses.is_loaded(view) {
                let asset = &catalog.assets[view];
                self.changes.unloaded_results.push(UnloadedResult {
                    asset: asset.spec.name.clone(),
                    partition: asset.space.to_stored(&whole),
                    outcome: outcome.clone(),
                    build,
                });
            } else if !self.statuses.of(view).built.is_empty() {
                let outcomes = std::slice::from_ref(&outcome);
                self.changes.facts.extend(self.statuses.record_end(view, &whole, outcomes, &build));
            }
        }
    }
}
