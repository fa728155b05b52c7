//! Warns of the ways in which dbt may do less, or more, than a plan seems to say.

use infill_wire::words;

use super::Plan;
use crate::catalog::dbt::{DbtModel, ModelKind};
use crate::catalog::{AssetId, AssetSpec};
use crate::partition::PartitionSet;
use crate::status::Statuses;

/// The work on one dbt model.
struct ModelWork<'a> {
    asset: AssetId,
    spec: &'a AssetSpec,
    model: &'a DbtModel,
    partitions: &'a PartitionSet,
}

impl Plan {
    pub(super) fn dbt_warnings(&self, statuses: &Statuses) -> Vec<String> {
        let model_work = |(asset, partitions)| {
            let spec = &*statuses.graph.asset(asset).spec;
            Some(ModelWork { asset, spec, model: spec.dbt_model()?, partitions })
        };
        let models: Vec<ModelWork> = self.work.iter().filter_map(model_work).collect();
        let names_where = |applies: &dyn Fn(&ModelWork) -> bool| {
            let names: Vec<&str> =
                models.iter().filter(|work| applies(work)).map(|work| &*work.spec.name).collect();
            (!names.is_empty()).then(|| words::shorten(&names.join(", "), 200))
        };

        let mut warnings = self.full_refresh_warnings(&models);
        warnings.extend(models.iter().flat_map(|work| work.model.unbounded_reads.clone()));
        let may_lack_columns = |work: &ModelWork| {
            work.model.ignores_new_columns
                && work.spec.is_partitioned()
                && !statuses.built_by_other_code(work.asset).is_empty()
                && !statuses.has_build_by_current_code(work.asset)
        };
        warnings.extend(names_where(&may_lack_columns).map(|names| {
            format!(
                "if the edit to {names} adds a column, dbt will leave it out and the run will fail; \
                 set on_schema_change='append_new_columns' first"
            )
        }));
        let leaves_open_batch = |work: &ModelWork| {
            let (graph, time) = (&statuses.graph, &statuses.graph.asset(work.asset).space.time);
            let next = graph.existing_steps(work.asset).end;
            let restated = work.partitions.intersection(statuses.built_by_other_code(work.asset));
            let is_next_open = time.as_ref().is_some_and(|time| {
                i64::from(next) < time.max_step_count() && time.boundary(next.into()) <= graph.now
            });
            work.model.kind == ModelKind::Microbatch
                && is_next_open
                && restated.newest().is_some_and(|newest| newest.step + 1 == next)
        };
        warnings.extend(names_where(&leaves_open_batch).map(|names| {
            format!(
                "the current batch of {names} is no partition until its time is over, so any rows that the old \
                 code wrote there stay until dbt next builds it, and tables over the whole model include them; \
                 set `end_offset = 1` to restate it too"
            )
        }));
        let may_keep_rows = |work: &ModelWork| {
            work.model.keeps_deleted_rows
                && work.partitions.intersects(&statuses.of(work.asset).built)
        };
        warnings.extend(names_where(&may_keep_rows).map(|names| {
            format!(
                "dbt-postgres merges each batch of {names}, so a row that the query no longer gives \
                 stays in the table; override postgres__get_incremental_microbatch_sql to delete the \
                 batch first"
            )
        }));
        warnings
    }

    fn full_refresh_warnings(&self, models: &[ModelWork]) -> Vec<String> {
        let incremental = models.iter().filter(|work| work.spec.needs_full_refresh().is_some());
        let warning = |ModelWork { spec, .. }: &ModelWork| {
            let name = &spec.name;
            if self.request.full_refresh {
                format!(
                    "the full refresh drops {name}, and builds it from what its inputs hold now"
                )
            } else {
                format!(
                    "{name} is incremental, so if its table is there already this only adds what is new"
                )
            }
        };
        let mut warnings: Vec<String> = incremental.map(warning).collect();
        let has_seed = models.iter().any(|work| work.model.kind == ModelKind::Seed);
        if self.request.full_refresh && warnings.is_empty() && !has_seed && !self.work.is_empty() {
            warnings.push(
                "--full-refresh applies to nothing here: only to dbt's seeds, and to its incremental \
                 models without partitions"
                    .to_owned(),
            );
        }
        warnings
    }
}
