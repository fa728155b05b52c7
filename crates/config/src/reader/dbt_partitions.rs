//! Which partitions a dbt model can have, and how many of them go into one call.

use infill_core::catalog::dbt::Kind;
use infill_core::catalog::{AssetSpec, Builder};
use infill_core::partition::{Period, TimeAxis};
use infill_core::time;
use infill_wire::Result;

use super::document::Node;

/// Enough hours to meet both of a year's clock changes.
const BOUNDARIES_TRIED: i64 = 9000;

/// A call takes seconds to start, so it should cover a good stretch.
pub fn usual_batch(batches: &TimeAxis) -> u32 {
    match batches.period() {
        Period::Minutes(_) => 24,
        Period::Day => 31,
        Period::Month => 12,
        _ => 1,
    }
}

/// Refuses partitions whose run would rewrite others, or none at all.
pub fn check_partitions(node: Node, spec: &AssetSpec, batches: Option<&TimeAxis>) -> Result<()> {
    let Some(Builder::Dbt(model)) = spec.builder.as_ref().filter(|_| spec.is_partitioned()) else {
        return Ok(());
    };
    let has_keys = spec.keys.is_some() || spec.keys_from.is_some();
    let passes = |names: &[&str]| {
        model.vars.values().any(|template| {
            template.split(|c: char| !c.is_alphanumeric()).any(|word| names.contains(&word))
        })
    };
    match (model.kind, batches, &spec.time) {
        (Kind::Microbatch, ..) if has_keys => Err(node.error("cannot have keys, since a dbt batch replaces its whole window; remove them")),
        (Kind::Microbatch, Some(batches), Some(time)) => {
            let mut boundaries = (0..=time.limit().min(BOUNDARIES_TRIED)).map(|step| time.boundary(step));
            let Some(stray) = boundaries.find(|at| batches.boundary(batches.step_at(*at)) != *at) else { return Ok(()) };
            Err(node.error(format!(
                "has a boundary at {}, but this model's dbt batches are {} in UTC, and dbt widens a window to whole \
                 batches, so a run would rewrite its neighbours; use UTC, or give the model a finer `batch_size`",
                time::local(time.zone(), stray),
                batches.period().describe()
            )))
        }
        (Kind::Incremental, _, time) if (time.is_none() || passes(&["start", "end", "partition"])) && (!has_keys || passes(&["key", "partition"])) => Ok(()),
        (Kind::Incremental, ..) => Err(node.error(
            "would restate nothing, because the model does not read them; filter it by var('start_date'), \
             var('end_date') and var('key'), or pass your own with dbt.vars",
        )),
        _ => Err(node.error("cannot apply, since each run replaces this model whole; make it incremental or microbatch")),
    }
}
