//! Which partitions a dbt model can have, and how many of them go into one call of dbt.

use infill_core::catalog::dbt::ModelKind;
use infill_core::catalog::template::axis_variables;
use infill_core::catalog::{AssetSpec, Builder};
use infill_core::partition::{Period, TimeAxis};
use infill_core::time;
use infill_wire::Result;

use crate::reader::document::Setting;

/// This many hours are more than a year, and so include both changes of the clocks.
pub(super) const MAX_BOUNDARIES_CHECKED: i64 = 9000;

/// How many partitions go into one call. dbt takes seconds to start, so a call should cover a good
/// stretch: a day of hours, a month of days, or a year of months.
pub fn default_batch_size(microbatches: &TimeAxis) -> u32 {
    match microbatches.period() {
        Period::Minutes(_) => 24,
        Period::Day => 31,
        Period::Month => 12,
        _ => 1,
    }
}

/// Refuses `partitions` if a run for one of them would rewrite others too, or would rewrite
/// nothing. `microbatches` is the model's own time axis, if it is a microbatch model.
pub fn check_partitions(
    setting: Setting,
    spec: &AssetSpec,
    microbatches: Option<&TimeAxis>,
) -> Result<()> {
    let Some(Builder::Dbt(model)) = spec.builder.as_ref().filter(|_| spec.is_partitioned()) else {
        return Ok(());
    };
    let has_keys = spec.has_keys();
    let is_given = |names: &[&str]| {
        model.vars.values().any(|template| {
            template
                .split(|character: char| !character.is_alphanumeric())
                .any(|word| names.contains(&word))
        })
    };
    match (model.kind, microbatches, &spec.time) {
        (ModelKind::Microbatch, ..) if has_keys => Err(setting
            .error("cannot have keys, since a dbt batch replaces its whole window; remove them")),
        (ModelKind::Microbatch, Some(microbatches), Some(time)) => {
            check_alignment(setting, time, microbatches)
        }
        (ModelKind::Incremental, _, time) => {
            let reads_time = time.is_none() || is_given(&["start", "end", "partition"]);
            // A model that read only its region would rewrite every product of that region.
            let lacks = |variable: String| {
                !model.vars.values().any(|template| template.contains(&variable))
            };
            let reads_key = match axis_variables(spec.named_axes()).collect::<Vec<_>>() {
                _ if !has_keys => true,
                axes if axes.is_empty() => is_given(&["key", "partition"]),
                axes => {
                    model.vars.values().any(|template| names_whole_key(template))
                        || !axes.into_iter().any(lacks)
                }
            };
            if reads_time && reads_key {
                return Ok(());
            }
            Err(setting.error(
                "would restate nothing, because the model does not read them; filter it by \
                 var('start_date'), var('end_date') and var('key') or each var('key_AXIS'), or pass your own \
                 with dbt.vars",
            ))
        }
        _ => Err(setting.error(
            "cannot apply, since each run replaces this model whole; make it incremental or \
             microbatch",
        )),
    }
}

fn names_whole_key(template: &str) -> bool {
    let mut names =
        template.split(|character: char| !character.is_alphanumeric() && character != '_');
    names.any(|name| matches!(name, "key" | "partition"))
}

/// Refuses a time axis with a boundary that falls inside one of dbt's batches.
fn check_alignment(setting: Setting, time: &TimeAxis, microbatches: &TimeAxis) -> Result<()> {
    let misaligned = (0..=time.max_step_count().min(MAX_BOUNDARIES_CHECKED))
        .flat_map(|step| [time.end_of(step - 1), time.boundary(step)])
        .find(|at| microbatches.boundary(microbatches.step_at(*at)) != *at);
    let Some(boundary) = misaligned else { return Ok(()) };
    Err(setting.error(format!(
        "has a boundary at {}, but this model's dbt batches are {} in UTC, and dbt widens a \
         window to whole batches, so a run would rewrite its neighbours; use UTC, or give the \
         model a finer `batch_size`",
        time::format_local(time.zone(), boundary),
        microbatches.period().describe()
    )))
}
