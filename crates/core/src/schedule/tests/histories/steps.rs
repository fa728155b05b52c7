//! The steps that a history is made of, and how often each is generated.
//!
//! A new kind of step needs a variant of [`Step`], a line in [`steps`] and an arm in `History::play`.
//! A new way to edit the project needs a variant of [`Edit`], a line in [`edits`] and an arm in
//! [`Edit::apply`].

use infill_wire::Mark;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use crate::catalog::testing::property::{chance, weighted};
use crate::catalog::testing::random_projects::{AssetChoice, asset_choices};
use crate::catalog::testing::shapes::AssetShape;
use crate::schedule::tests::scenario::{
    PartitionChoice, RequestChoice, for_each_partition_of_a_run, partition_choices, request_choices,
};

/// How many runs go on at once.
pub const WORKER_SLOTS: u32 = 3;

/// How many different contents a partition can have. They are few, so that different inputs or code
/// often give the same one, and a rebuild leaves the data as it was.
pub const POSSIBLE_CONTENTS: u64 = 3;

/// Which of the options that weaken infill's promises people use in a history. Where one is not
/// allowed, the steps that ask for it go without.
#[derive(Clone, Copy, Debug)]
pub struct Allowed {
    /// Marking a built asset as materialized, and `--keep-downstream`. With either, a status no
    /// longer says anything about the data.
    pub overrides: bool,
    pub ignore_upstream: bool,
}

/// One thing that happens to a project.
#[derive(Clone, Debug)]
pub enum Step {
    /// Plans a backfill and runs it to its end. The runs take turns to end as `run_ends` says, going
    /// round the list. If it is empty, each run succeeds in the order that it started.
    Backfill {
        request: Box<RequestChoice>,
        run_ends: Vec<RunEnd>,
    },
    Mark(MarkStep),
    Edit(Edit),
    PassTime {
        hours: i64,
    },
}

/// Somebody marks partitions.
#[derive(Clone, Debug)]
pub struct MarkStep {
    pub mark: Mark,
    pub partitions: Vec<PartitionChoice>,
    pub keep_downstream: bool,
    /// What the partitions hold if they are marked as materialized, going round the list.
    pub contents: Vec<u64>,
}

/// Somebody changes the project's configuration.
#[derive(Clone, Debug)]
pub enum Edit {
    SetVersion { asset: AssetChoice, version: u32 },
}

/// The end of one run of a backfill.
#[derive(Clone, Debug, Default)]
pub struct RunEnd {
    /// What somebody does just before.
    pub interference: Option<Interference>,
    /// Which of the running runs ends.
    pub run: usize,
    /// What becomes of its partitions. Those past the end of the list are built.
    pub fates: Vec<Fate>,
    /// Whether the statuses are checked straight afterwards, if no other run is going on.
    pub check: bool,
}

/// What somebody does while runs are going on.
#[derive(Clone, Debug)]
pub enum Interference {
    Cancel,
    Mark(MarkStep),
}

/// What becomes of one partition in a run.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Fate {
    #[default]
    Built,
    Failed,
    Interrupted,
}

impl Edit {
    pub fn apply(&self, assets: &mut [AssetShape]) {
        match *self {
            Self::SetVersion { asset, version } => assets[asset.index_in(assets)].version = version,
        }
    }
}

impl RunEnd {
    /// Whether nothing fails and nobody interferes.
    pub fn is_calm(&self) -> bool {
        self.interference.is_none() && self.fates.iter().all(|fate| *fate == Fate::Built)
    }
}

pub fn allowances() -> impl Strategy<Value = Allowed> {
    (chance(35), chance(50))
        .prop_map(|(overrides, ignore_upstream)| Allowed { overrides, ignore_upstream })
}

pub fn steps() -> impl Strategy<Value = Step> {
    prop_oneof![
        1 => Just(Step::PassTime { hours: 15 }),
        1 => edits().prop_map(Step::Edit),
        2 => marks().prop_map(Step::Mark),
        6 => backfills(),
    ]
}

fn edits() -> impl Strategy<Value = Edit> {
    prop_oneof![
        (asset_choices(), 0..3_u32)
            .prop_map(|(asset, version)| Edit::SetVersion { asset, version }),
    ]
}

fn marks() -> BoxedStrategy<MarkStep> {
    let marks = select(vec![Mark::Materialized, Mark::Stale, Mark::Missing]);
    (marks, partition_choices(), chance(30), vec(0..POSSIBLE_CONTENTS, 1..12))
        .prop_map(|(mark, partitions, keep_downstream, contents)| MarkStep {
            mark,
            partitions,
            keep_downstream,
            contents,
        })
        .boxed()
}

fn backfills() -> BoxedStrategy<Step> {
    (chance(45), vec(run_ends(), 0..40), request_choices(), chance(40), chance(30))
        .prop_map(|(has_trouble, mut run_ends, mut request, ignore_upstream, keep_downstream)| {
            // Only a calm backfill can be held to its preview, and chance alone would give few.
            if !has_trouble {
                for run_end in &mut run_ends {
                    run_end.interference = None;
                    run_end.fates.clear();
                }
            }
            request.options.ignore_upstream = ignore_upstream;
            request.options.keep_downstream = keep_downstream;
            Step::Backfill { request: Box::new(request), run_ends }
        })
        .boxed()
}

fn run_ends() -> impl Strategy<Value = RunEnd> {
    let interference = prop_oneof![
        89 => Just(None),
        3 => Just(Some(Interference::Cancel)),
        8 => marks().prop_map(|mark| Some(Interference::Mark(mark))),
    ];
    let fate = weighted(&[(20, Fate::Built), (3, Fate::Failed), (2, Fate::Interrupted)]);
    (interference, 0..WORKER_SLOTS as usize, for_each_partition_of_a_run(fate), chance(20))
        .prop_map(|(interference, run, fates, check)| RunEnd { interference, run, fates, check })
}
