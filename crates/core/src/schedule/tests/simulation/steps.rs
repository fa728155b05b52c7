//! The steps of a simulation, and how often each is generated.
//!
//! A number that chooses a backfill, a worker or a run counts from 0, and wraps round those that there
//! are. If there is none, the step does nothing.

use infill_wire::{Mark, Switch, Tuning};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use crate::catalog::testing::property::{chance, sometimes, weighted};
use crate::schedule::tests::scenario::{
    PartitionChoice, RequestChoice, for_each_partition_of_a_run, partition_choices, request_choices,
};

/// The one rate limit that is generated, and the time that it leaves between two starts.
const RATE: &str = "60/min";
pub const MILLIS_BETWEEN_RATED_STARTS: i64 = 1000;

/// What happens before the first step and after the last.
#[derive(Clone, Debug)]
pub struct Setup {
    pub first_worker_slots: u32,
    /// After the last step, every backfill is run to its end in rounds. Once these have been used up,
    /// nothing more goes wrong.
    pub closing_rounds: Vec<ClosingRound>,
}

/// The workers start what they can, and then up to three runs end.
#[derive(Clone, Debug, Default)]
pub struct ClosingRound {
    pub first_workers: Vec<usize>,
    pub run_ends: [RunEnd; 3],
}

/// One thing that a person, a worker or the clock does.
#[derive(Clone, Debug)]
pub enum Step {
    Launch(Box<RequestChoice>),
    /// Every worker starts what it can. The chosen ones look first, and then the rest.
    FillSlots {
        first_workers: Vec<usize>,
    },
    EndRun(RunEnd),
    Control {
        backfill: usize,
        control: Control,
    },
    AddWorker {
        slots: u32,
        only_backfill: usize,
    },
    /// A worker dies, another takes its place, and every backfill is read back from the store.
    Crash {
        worker: usize,
        new_worker_slots: u32,
    },
    Mark {
        mark: Mark,
        partitions: Vec<PartitionChoice>,
    },
    MoveClock {
        millis: i64,
    },
}

/// What a person can do to a backfill.
#[derive(Clone, Debug)]
pub enum Control {
    Cancel,
    Pause,
    Resume,
    Retry {
        partitions: &'static str,
    },
    Tune(Tuning),
    /// Records the intent to publish it, or to undo that. The switch stays open until [`Control::EndSwitch`].
    BeginSwitch(Switch),
    EndSwitch {
        succeeds: bool,
    },
    Discard,
}

/// A worker reports the end of a run.
#[derive(Clone, Debug, Default)]
pub struct RunEnd {
    pub run: usize,
    /// What becomes of its partitions. Those past the end of the list get the default.
    pub fates: Vec<Fate>,
    /// A run that does report its cost costs 1.
    pub omits_cost: bool,
}

/// What becomes of one partition in a run.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fate {
    Built {
        data_version: u32,
    },
    /// It is interrupted if its backfill is being cancelled.
    BuiltUnlessCancelled {
        data_version: u32,
    },
    Failed,
    Interrupted,
}

impl Default for Fate {
    fn default() -> Self {
        Self::Built { data_version: 0 }
    }
}

pub fn setups() -> impl Strategy<Value = Setup> {
    let round = (worker_orders(), [run_ends(5), run_ends(5), run_ends(5)])
        .prop_map(|(first_workers, run_ends)| ClosingRound { first_workers, run_ends });
    (vec(round, 0..60), slots()).prop_map(|(closing_rounds, first_worker_slots)| Setup {
        first_worker_slots,
        closing_rounds,
    })
}

pub fn steps() -> impl Strategy<Value = Step> {
    // The clock is sometimes set back by an hour.
    let clock_moves = select(vec![400, 3_000, 3_000, -3_600_000]);
    prop_oneof![
        4 => clock_moves.prop_map(|millis| Step::MoveClock { millis }),
        32 => worker_orders().prop_map(|first_workers| Step::FillSlots { first_workers }),
        35 => run_ends(25).prop_map(Step::EndRun),
        22 => (positions(), controls())
            .prop_map(|(backfill, control)| Step::Control { backfill, control }),
        2 => (slots(), positions())
            .prop_map(|(slots, only_backfill)| Step::AddWorker { slots, only_backfill }),
        3 => (positions(), slots())
            .prop_map(|(worker, new_worker_slots)| Step::Crash { worker, new_worker_slots }),
        2 => (select(Mark::ALL), partition_choices())
            .prop_map(|(mark, partitions)| Step::Mark { mark, partitions }),
        8 => launches(),
    ]
}

/// Chooses a backfill, a worker or a run. There are hardly ever more of them than this range holds.
fn positions() -> impl Strategy<Value = usize> {
    0..24_usize
}

fn slots() -> impl Strategy<Value = u32> {
    1..5_u32
}

fn worker_orders() -> impl Strategy<Value = Vec<usize>> {
    vec(positions(), 0..6)
}

fn launches() -> BoxedStrategy<Step> {
    (request_choices(), tunings(), chance(15), sometimes(15, Just(1)), chance(30))
        .prop_map(|(mut request, tuning, ignore_upstream, trial, stage)| {
            request.options.stage = stage;
            request.options.tuning = tuning;
            request.options.ignore_upstream = ignore_upstream;
            request.options.trial = trial;
            Step::Launch(Box::new(request))
        })
        .boxed()
}

fn controls() -> BoxedStrategy<Control> {
    prop_oneof![
        1 => Just(Control::Cancel),
        1 => Just(Control::Pause),
        2 => Just(Control::Resume),
        2 => select(vec!["", "", "2024-03-09"]).prop_map(|partitions| Control::Retry { partitions }),
        1 => tunings().prop_map(Control::Tune),
        3 => select(Switch::ALL).prop_map(Control::BeginSwitch),
        1 => chance(80).prop_map(|succeeds| Control::EndSwitch { succeeds }),
        1 => Just(Control::Discard),
    ]
    .boxed()
}

fn tunings() -> impl Strategy<Value = Tuning> {
    let (priority, max_failures) = (select(vec![0, 0, 1]), select(vec![0, 2, 25]));
    (1..5_u32, chance(20), priority, chance(15), max_failures, sometimes(15, 1..8_u32)).prop_map(
        |(concurrency, newest_first, priority, has_rate, max_failures, budget)| Tuning {
            concurrency: Some(concurrency),
            newest_first: Some(newest_first),
            priority: Some(priority),
            rate: has_rate.then(|| RATE.to_owned()),
            max_failures: Some(max_failures),
            hours: None,
            budget: budget.map(|amount| amount.to_string()),
            name: None,
        },
    )
}

fn run_ends(failure_percent: u32) -> BoxedStrategy<RunEnd> {
    let failures = failure_percent as usize;
    let built = (45 - failures) / 2;
    let fate = weighted(&[
        (built, Fate::Built { data_version: 0 }),
        (built, Fate::Built { data_version: 1 }),
        (25, Fate::BuiltUnlessCancelled { data_version: 0 }),
        (25, Fate::BuiltUnlessCancelled { data_version: 1 }),
        (failures, Fate::Failed),
        (5, Fate::Interrupted),
    ]);
    (positions(), for_each_partition_of_a_run(fate), chance(failure_percent / 5))
        .prop_map(|(run, fates, omits_cost)| RunEnd { run, fates, omits_cost })
        .boxed()
}
