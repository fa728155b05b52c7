//! Lets dbt's tests decide whether what was built may stand.

use infill_core::status::PartitionOutcome;
use infill_wire::words;

use super::call::{EndedCall, ModelRun, test_models};
use super::errors::one_line;
use super::results::NodeResult;
use super::{ModelResult, outcome_of_failed_call};

/// The key under which a partition's metadata keeps the tests that warned.
const WARNINGS_KEY: &str = "dbt_warnings";

/// Applies the tests that the call `built` ran. dbt skips a model's tests if one of its batches
/// failed, so for the sake of the other batches they are then run by themselves.
pub async fn apply_tests(runs: &[ModelRun<'_>], built: &EndedCall, results: &mut [ModelResult]) {
    let mut untested = Vec::new();
    for (run, result) in runs.iter().zip(results).filter(|(_, result)| result.has_built_any()) {
        if built.process.was_cut_short && run.model.tests.iter().any(|id| !has_passed(built, id)) {
            result.overrule(&built.process.outcome);
        } else if !apply(run, built, result) {
            untested.push((*run, result));
        }
    }
    if untested.is_empty() {
        return;
    }
    let tested = test_models(&untested.iter().map(|(run, _)| *run).collect::<Vec<_>>()).await;
    for (run, result) in untested {
        match &tested {
            Ok(call) if !call.process.was_cut_short && apply(&run, call, result) => {}
            Ok(call) => result.overrule(&outcome_of_failed_call(call, "did not run all its tests")),
            Err(_) => result.overrule(&PartitionOutcome::Interrupted),
        }
    }
}

fn has_passed(call: &EndedCall, test: &str) -> bool {
    call.results.iter().filter_map(|results| results.of(test)).any(|test| test.status == "pass")
}

/// Returns false, and changes nothing, if `call` leaves it open whether the tests pass.
fn apply(run: &ModelRun, call: &EndedCall, result: &mut ModelResult) -> bool {
    let result_of =
        |id: &String| call.results.as_ref().ok()?.of(id).filter(|test| !test.was_skipped());
    let tests: Vec<&NodeResult> = run.model.tests.iter().filter_map(result_of).collect();
    let describe = |is_wanted: &dyn Fn(&str) -> bool| {
        let described = tests.iter().filter(|test| is_wanted(&test.status)).map(|test| {
            let name = test.unique_id.split('.').nth(2).unwrap_or_default();
            format!(
                "{name}: {}",
                one_line(test.message.as_deref().unwrap_or_default(), run.context.secrets)
            )
        });
        words::shorten(&described.collect::<Vec<_>>().join("; "), 1000)
    };
    let failures = describe(&|status| !["pass", "warn"].contains(&status));
    if !failures.is_empty() {
        result.overrule(&run.context.log_failure(format!("a dbt test failed: {failures}")));
        return true;
    }
    if tests.len() < run.model.tests.len() {
        return false;
    }
    let warnings = describe(&|status| status == "warn");
    for partition in result.build.partitions.iter_mut().filter(|_| !warnings.is_empty()) {
        partition.metadata.insert(WARNINGS_KEY.to_owned(), warnings.clone().into());
    }
    true
}
