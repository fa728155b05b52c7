//! Gives dbt's sources a scan, and partitions if they say which column holds their time.

use std::collections::BTreeMap;

use infill_core::catalog::AssetSpec;
use infill_core::catalog::dbt::DbtTable;
use infill_core::partition::TimeAxis;
use infill_core::time::SECONDS_PER_DAY;

use super::ModelReader;
use super::partitions::MAX_BOUNDARIES_CHECKED;

impl ModelReader<'_> {
    /// Changes the sources among `specs`, which are by unique id, if `[dbt] scan` includes sources.
    /// One with a `scan` of its own is left as it is. None of them comes to block its readers,
    /// since a day without rows is no reason to wait.
    pub(super) fn scan_sources(&self, specs: &mut BTreeMap<&str, AssetSpec>) {
        let Some(scan) = self.scan.as_ref().filter(|scan| scan.includes_sources) else { return };
        let mut axes_of_readers = BTreeMap::<&str, Vec<TimeAxis>>::new();
        for (id, spec) in specs.iter().filter(|(_, spec)| !spec.is_source()) {
            let Some(time) = &spec.time else { continue };
            for input in self.manifest.inputs_through_views(&self.manifest.nodes[*id]) {
                axes_of_readers.entry(&input.unique_id).or_default().push(time.clone());
            }
        }
        for (id, spec) in specs.iter_mut().filter(|(_, spec)| spec.never_blocks) {
            let source = &self.manifest.nodes[*id];
            let event_time = source.config.event_time.as_str();
            if event_time.is_some() && !spec.is_partitioned() {
                spec.time = axes_of_readers.get(id).and_then(|axes| finest_covering(axes));
            }
            if spec.has_keys() || (spec.time.is_some() && event_time.is_none()) {
                continue;
            }
            let table = |relation: &String| DbtTable {
                project: self.project.clone(),
                unique_id: source.unique_id.clone(),
                source_relation: Some(relation.clone()),
                loaded_at_field: source.loaded_at_field.clone(),
                time_column: spec.time.as_ref().and(event_time).map(str::to_owned),
                time_unit: spec.time.as_ref().map(unit_within).unwrap_or_default().to_owned(),
            };
            spec.scan = source.relation_name.as_ref().map(table).map(|table| scan.of_table(table));
        }
    }
}

/// An axis with the shortest period of `axes`, from the earliest of their starts.
fn finest_covering(axes: &[TimeAxis]) -> Option<TimeAxis> {
    let calendar = axes.iter().min_by_key(|axis| axis.typical_seconds())?.calendar.on_every_day();
    let earliest = axes.iter().map(|axis| axis.boundary(0)).min()?;
    Some(TimeAxis::new(calendar.clone(), calendar.boundary(calendar.floor(earliest)), None, 0))
}

/// The longest unit of UTC that no boundary of `time` cuts in two.
fn unit_within(time: &TimeAxis) -> &'static str {
    let divides_all = |seconds: i64| {
        (0..=time.max_step_count().min(MAX_BOUNDARIES_CHECKED))
            .all(|step| time.boundary(step).0 % seconds == 0)
    };
    let mut units = [("day", SECONDS_PER_DAY), ("hour", 3600)].into_iter();
    units.find(|(_, seconds)| divides_all(*seconds)).map_or("minute", |(unit, _)| unit)
}
