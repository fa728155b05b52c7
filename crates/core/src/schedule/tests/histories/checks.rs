//! What must hold between the steps of a history.

use std::collections::BTreeMap;

use infill_wire::Status;

use super::History;
use crate::catalog::testing::Cell;
use crate::schedule::tests::model::ModelStatuses;

impl History {
    pub(super) fn check(&self) {
        let expected = self.model.statuses();
        self.check_statuses(&expected);
        if !self.allowed.overrides {
            self.check_data(&expected);
        }
    }

    /// Each status and cause is the model's, and exactly the stale partitions can be explained.
    fn check_statuses(&self, expected: &ModelStatuses) {
        let statuses = &self.scheduler.statuses;
        for (cell, expected) in expected {
            let Cell { asset, partition } = *cell;
            let status = statuses.status(asset, partition);
            assert_eq!(
                (status, statuses.cause(asset, partition)),
                (expected.status, expected.cause),
                "the rules (left) and the model (right) disagree on {}",
                cell.describe(&statuses.graph)
            );
            assert_eq!(statuses.trace(asset, partition).is_some(), status == Status::Stale);
        }
    }

    /// Each materialized partition holds what rebuilding everything from the sources would give it.
    fn check_data(&self, statuses: &ModelStatuses) {
        let graph = self.scheduler.graph();
        let mut rebuilt = BTreeMap::new();
        for cell in statuses.keys().filter(|cell| statuses[cell].status == Status::Materialized) {
            match self.content_after_full_rebuild(*cell, statuses, &mut rebuilt) {
                Some(content) => assert_eq!(
                    self.data.get(cell),
                    Some(&content),
                    "{} is materialized, but holds the wrong data",
                    cell.describe(graph)
                ),
                // A partition that was knowingly built without an input is only promised to be right
                // once that input is there.
                None => assert!(
                    self.allowed.ignore_upstream || self.has_gained_an_input(*cell),
                    "{} is materialized, but something upstream of it is not",
                    cell.describe(graph)
                ),
            }
        }
    }

    /// Whether `cell`, or a partition upstream of it, belongs to an asset without time and lacks an
    /// input. Such an asset also reads the windows that closed after it was built.
    fn has_gained_an_input(&self, cell: Cell) -> bool {
        let is_untimed = self.scheduler.graph().asset(cell.asset).spec.time.is_none();
        self.model.staling_inputs(cell).any(|input| {
            (is_untimed && !self.data.contains_key(&input)) || self.has_gained_an_input(input)
        })
    }

    /// `None` if `cell` or something upstream of it is not materialized. `known` holds earlier answers.
    fn content_after_full_rebuild(
        &self,
        cell: Cell,
        statuses: &ModelStatuses,
        known: &mut BTreeMap<Cell, Option<u64>>,
    ) -> Option<u64> {
        if statuses[&cell].status != Status::Materialized {
            return None;
        }
        if self.scheduler.graph().asset(cell.asset).spec.is_source() {
            return self.data.get(&cell).copied();
        }
        if !known.contains_key(&cell) {
            let inputs: Option<Vec<_>> = self
                .model
                .staling_inputs(cell)
                .map(|input| self.content_after_full_rebuild(input, statuses, known).map(Some))
                .collect();
            known.insert(cell, inputs.map(|inputs| self.compute(cell, &inputs)));
        }
        known[&cell]
    }
}
