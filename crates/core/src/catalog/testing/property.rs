//! Runs property tests with `proptest`, so that every run tries the same cases and a failure comes out
//! as small as it can be made.
//!
//! Each case has a seed of its own. `INFILL_TEST_FIRST_SEED` is the first one, 0 by default, and
//! `INFILL_TEST_SEEDS` is how many cases each test tries.

use std::cell::Cell;
use std::fmt::Debug;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{
    Config, RngAlgorithm, TestError, TestRng, TestRunner, basic_result_cache,
};

/// Asserts that `test` does not panic on any of `cases` values from `strategy`.
pub fn check_property<S: Strategy>(cases: u64, strategy: S, test: impl Fn(&S::Value)) {
    check_property_and_prune(cases, strategy, |_| Vec::new(), test);
}

/// Like [`check_property`], but goes on shrinking a failure for as long as one of the values that
/// `pruned` makes of it fails too.
///
/// `proptest` visits each part of a value once. That leaves behind, for example, a step that was only
/// needed until the project had been simplified.
pub fn check_property_and_prune<S: Strategy>(
    cases: u64,
    strategy: S,
    pruned: impl Fn(&S::Value) -> Vec<S::Value>,
    test: impl Fn(&S::Value),
) {
    let first_seed = number_from_environment("INFILL_TEST_FIRST_SEED").unwrap_or(0);
    let cases = number_from_environment("INFILL_TEST_SEEDS").unwrap_or(cases);
    let fails = |value: &S::Value| panics_silently(|| test(value));
    for seed in first_seed..first_seed + cases {
        let result = runner_for_one_case(seed).run(&strategy, |value| {
            prop_assert!(!fails(&value));
            Ok(())
        });
        let mut smallest = match result {
            Ok(()) => continue,
            Err(TestError::Fail(_, value)) => value,
            Err(TestError::Abort(reason)) => panic!("seed {seed} generated no case: {reason}"),
        };
        while let Some(smaller) = pruned(&smallest).into_iter().find(fails) {
            smallest = smaller;
        }
        eprintln!(
            "Seed {seed} failed. Repeat it with INFILL_TEST_FIRST_SEED={seed} INFILL_TEST_SEEDS=1. \
             The smallest failing input is:\n{smallest:?}"
        );
        // This time the failed assertion prints its own message and line.
        test(&smallest);
        panic!("seed {seed} failed and then passed, so the test is not deterministic");
    }
}

/// True `percent` times in a hundred. It shrinks to false.
pub fn chance(percent: u32) -> impl Strategy<Value = bool> {
    proptest::bool::weighted(f64::from(percent) / 100.0)
}

/// A value `percent` times in a hundred. Shrinking tries `None` before it tries simpler values.
pub fn sometimes<S: Strategy>(percent: u32, value: S) -> impl Strategy<Value = Option<S::Value>> {
    (chance(percent), value).prop_map(|(is_present, value)| is_present.then_some(value))
}

/// One of `choices`, each as often as its weight says. It shrinks towards the first.
pub fn weighted<T: Clone + Debug + 'static>(choices: &[(usize, T)]) -> BoxedStrategy<T> {
    let repeated = choices.iter().flat_map(|(weight, choice)| vec![choice.clone(); *weight]);
    select(repeated.collect::<Vec<T>>()).boxed()
}

#[expect(clippy::disallowed_methods, reason = "the variables choose test cases, not rules")]
fn number_from_environment(name: &str) -> Option<u64> {
    let text = std::env::var(name).ok()?;
    Some(text.parse().unwrap_or_else(|_| panic!("{name} must be a whole number, not `{text}`")))
}

fn runner_for_one_case(seed: u64) -> TestRunner {
    let config = Config {
        cases: 1,
        // The seed repeats a failure, so no regression file is written into the source tree.
        failure_persistence: None,
        max_shrink_iters: 100_000,
        // Shrinking often arrives at a value that it has tried. The cache knows values by their
        // `Debug` text, so a hand-written `Debug` has to show everything that can differ.
        result_cache: basic_result_cache,
        ..Config::default()
    };
    // XorShift is quick without optimisation, but neighbouring seeds have to be scrambled for it.
    let mut state = [0; 16];
    fastrand::Rng::with_seed(seed).fill(&mut state);
    TestRunner::new_with_rng(config, TestRng::from_seed(RngAlgorithm::XorShift, &state))
}

/// Returns whether `action` panics, and prints nothing if it does. Shrinking provokes hundreds of
/// panics, whose messages would bury the one that matters.
fn panics_silently(action: impl FnOnce()) -> bool {
    thread_local!(static IS_SILENT: Cell<bool> = const { Cell::new(false) });
    static INSTALL_HOOK: Once = Once::new();
    INSTALL_HOOK.call_once(|| {
        let print_panic = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if !IS_SILENT.get() {
                print_panic(info);
            }
        }));
    });
    IS_SILENT.set(true);
    let result = panic::catch_unwind(AssertUnwindSafe(action));
    IS_SILENT.set(false);
    result.is_err()
}
