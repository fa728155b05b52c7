//! What must hold between the steps of a living project.

use std::collections::BTreeMap;

use infill_wire::{Cause, Status};

use super::LivingProject;
use super::layout::Location;
use super::warehouse::{Origin, Rows};
use crate::catalog::testing::{Cell, reads_the_expired};
use crate::catalog::{Edge, Offsets};
use crate::status::Statuses;

pub type StatusesByLocation = BTreeMap<Location, (Status, Option<Cause>)>;

impl LivingProject {
    pub(super) fn check(&self) {
        self.check_a_restart_changes_nothing();
        for (cell, location) in &self.layout.locations {
            if self.status(*cell) == Status::Materialized
                && let Some(fault) = self.fault_in_data(*cell, *location)
            {
                panic!("{} is materialized, but {fault}", cell.describe(self.graph()));
            }
        }
    }

    pub(super) fn check_a_restart_changes_nothing(&self) {
        let (statuses, restarted) = (&self.scheduler.statuses, self.store.load(self.graph()));
        for cell in self.layout.locations.keys() {
            let Cell { asset, partition } = *cell;
            let name = || cell.describe(self.graph());
            let shown = |statuses: &Statuses| {
                (statuses.status(asset, partition), statuses.cause(asset, partition))
            };
            assert_eq!(shown(statuses), shown(&restarted), "a restart changes {}", name());
            let is_explained = statuses.trace(asset, partition).is_some();
            assert_eq!(is_explained, self.status(*cell) == Status::Stale, "{}", name());
        }
    }

    /// Why building the partition today would start from something else than its data did.
    fn fault_in_data(&self, cell: Cell, location: Location) -> Option<String> {
        let data = self.warehouse.data.get(&location);
        let Some(data) = data.filter(|data| data.rows != Rows::HalfWritten) else {
            return Some("it is gone or half written".to_owned());
        };
        let origin = data.origin.as_ref()?;
        let inputs = &self.layout.possible_inputs[&location];
        if origin.code != self.graph().asset(cell.asset).spec.version {
            Some("other code built it".to_owned())
        } else if origin.window_was_open && location.end <= self.graph().now.0 {
            Some("it holds only the start of its window".to_owned())
        } else if let Some(input) = inputs.iter().find(|input| self.is_behind(origin, **input)) {
            Some(format!("it is out of date against {input:?}"))
        } else {
            let muted = self.shape(cell).depends_on.iter().filter(|input| !input.stales);
            let muted: Vec<_> = muted.map(|input| self.tables[&input.asset]).collect();
            let lost = origin
                .debts
                .iter()
                .find(|input| !inputs.contains(input) && !muted.contains(&input.table))?;
            Some(format!("it was out of date against {lost:?} when an edit took that away"))
        }
    }

    /// Whether `input` has other rows than were read, or is stale and so is going to be rebuilt.
    pub(super) fn is_behind(&self, origin: &Origin, input: Location) -> bool {
        let will_be_rebuilt =
            |cell: &Cell| self.status(*cell) == Status::Stale && !self.is_final(*cell);
        self.warehouse.has_moved_on(origin, input, &self.layout)
            || self.layout.cells.get(&input).is_some_and(will_be_rebuilt)
    }

    pub(super) fn is_final(&self, cell: Cell) -> bool {
        let (shape, end) = (self.shape(cell), self.layout.locations[&cell].end);
        let final_at = shape.final_after_hours.map(|hours| end + hours as i64 * 3600);
        (shape.time.is_some() && final_at.is_some_and(|final_at| final_at <= self.graph().now.0))
            || reads_the_expired(self.graph(), cell)
    }

    pub(super) fn statuses_by_location(&self) -> StatusesByLocation {
        let entry = |(location, cell): (&Location, &Cell)| {
            let cause = self.scheduler.statuses.cause(cell.asset, cell.partition);
            (*location, (self.status(*cell), cause))
        };
        self.layout.cells.iter().map(entry).collect()
    }

    pub(super) fn reads_by_location(&self) -> BTreeMap<Location, Vec<Location>> {
        self.layout
            .cells
            .keys()
            .map(|reader| (*reader, self.layout.inputs(*reader).collect()))
            .collect()
    }

    /// Compares today's reads with those from before an edit. What has lost or gained rows must be stale,
    /// and what reads just what it did must not be stale as `inputs`, unless its offsets count over a gap.
    pub(super) fn check_staleness_follows_reads(
        &self,
        statuses: &StatusesByLocation,
        reads: &BTreeMap<Location, Vec<Location>>,
    ) {
        let today = self.statuses_by_location();
        for (reader, inputs) in self.reads_by_location() {
            let Some(old_inputs) =
                reads.get(&reader).filter(|_| statuses[&reader].0 == Status::Materialized)
            else {
                continue;
            };
            let cell = self.layout.cells[&reader];
            let with_rows = |inputs: &[Location]| {
                Vec::from_iter(
                    inputs
                        .iter()
                        .copied()
                        .filter(|input| self.warehouse.rows(*input) != Rows::Nothing),
                )
            };
            if with_rows(old_inputs) != with_rows(&inputs) {
                assert_eq!(
                    today[&reader].0,
                    Status::Stale,
                    "{} reads other rows",
                    cell.describe(self.graph())
                );
            }
            let is_plain = |edge: &Edge| {
                edge.time.offsets == Offsets::default()
                    && self.graph().asset(edge.upstream).space.keys.is_none()
            };
            // A reader without time cannot tell whether it was built before the input's next day was due.
            if *old_inputs == inputs
                && self.shape(cell).time.is_some()
                && !inputs.is_empty()
                && self.graph().catalog.inputs(cell.asset).all(is_plain)
            {
                assert_ne!(
                    today[&reader].1,
                    Some(Cause::Inputs),
                    "{} reads the same",
                    cell.describe(self.graph())
                );
            }
        }
    }

    pub(super) fn check_statuses_are_as(&self, before: &StatusesByLocation) {
        for (location, (status, _)) in self.statuses_by_location() {
            let name = self.layout.cells[&location].describe(self.graph());
            assert_eq!(status, before[&location].0, "{name} is not as it was before");
        }
    }
}
