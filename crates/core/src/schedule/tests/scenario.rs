//! A generated project with a list of steps to play on it, and the choices that both tests' steps use.
//!
//! A step is generated without knowing the project or the steps before it. Whatever it chooses is
//! wrapped round what is there when it is played. So any step can be removed or simplified and the
//! rest still make sense, which is what lets a failure shrink.

use std::collections::BTreeSet;
use std::fmt::{self, Debug};

use infill_wire::{Request, Status};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use crate::catalog::Graph;
use crate::catalog::testing::Cell;
use crate::catalog::testing::property::{chance, check_property_and_prune, sometimes};
use crate::catalog::testing::random_projects::{
    AssetChoice, MAX_ASSETS, MAX_BATCH, Project, asset_choices,
};
use crate::catalog::testing::shapes::{AssetShape, PARAM_NAME};
use crate::partition::Partition;

/// One case of a test. `Setup` holds the choices that belong to no single step.
#[derive(Clone)]
pub struct Scenario<Setup, Step> {
    pub project: Project,
    pub setup: Setup,
    pub steps: Vec<Step>,
}

/// Asserts that `play` does not panic on any of `cases` scenarios.
pub fn check_scenarios<Setup: Clone + Debug, Step: Clone + Debug>(
    cases: u64,
    projects: impl Strategy<Value = Project>,
    setups: impl Strategy<Value = Setup>,
    step_lists: impl Strategy<Value = Vec<Step>>,
    play: impl Fn(&Scenario<Setup, Step>),
) {
    // A tuple shrinks from left to right. Removing steps first makes every later attempt quick.
    let scenarios = (step_lists, setups, projects).prop_map(|(steps, setup, project)| Scenario {
        project,
        setup,
        steps,
    });
    check_property_and_prune(cases, scenarios, Scenario::pruned, play);
}

impl<Setup: Clone, Step: Clone> Scenario<Setup, Step> {
    /// Every scenario that has one step, one asset or one dependency less than this one.
    fn pruned(&self) -> Vec<Self> {
        let without_step = |index| {
            let mut shorter = self.clone();
            shorter.steps.remove(index);
            shorter
        };
        let smaller_projects = self.project.pruned().into_iter();
        (0..self.steps.len())
            .map(without_step)
            .chain(smaller_projects.map(|project| Self { project, ..self.clone() }))
            .collect()
    }
}

impl<Setup: Debug, Step: Debug> Debug for Scenario<Setup, Step> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{:?}{:?}", self.project, self.setup)?;
        self.steps.iter().zip(1..).try_for_each(|(step, number)| writeln!(f, "{number}. {step:?}"))
    }
}

/// Some partitions of one asset.
#[derive(Clone, Debug)]
pub enum PartitionChoice {
    All(AssetChoice),
    /// Lanes and steps wrap round those that the asset has.
    Some(AssetChoice, Vec<Partition>),
}

/// Chooses all, about half or just a few of the partitions of each of a few assets.
pub fn partition_choices() -> impl Strategy<Value = Vec<PartitionChoice>> {
    let some = |most: usize| {
        let partition = (0..2_u32, 0..32_u32).prop_map(|(lane, step)| Partition { lane, step });
        (asset_choices(), vec(partition, 0..=most))
            .prop_map(|(asset, partitions)| PartitionChoice::Some(asset, partitions))
    };
    let all = asset_choices().prop_map(PartitionChoice::All);
    vec(prop_oneof![all, some(2), some(16)], 1..=MAX_ASSETS)
}

/// The partitions that `choices` pick in `graph`, which is the graph of `assets`.
pub fn chosen_cells(
    choices: &[PartitionChoice],
    assets: &[AssetShape],
    graph: &Graph,
) -> Vec<Cell> {
    let mut cells = BTreeSet::new();
    for choice in choices {
        let (PartitionChoice::All(asset) | PartitionChoice::Some(asset, _)) = choice;
        let asset = graph.catalog.find(asset.name_in(assets)).unwrap();
        let (lanes, steps) = (graph.asset(asset).space.lane_count(), graph.step_count(asset));
        let partitions: Vec<Partition> = match choice {
            PartitionChoice::Some(_, chosen) if lanes > 0 && steps > 0 => chosen
                .iter()
                .map(|chosen| Partition { lane: chosen.lane % lanes, step: chosen.step % steps })
                .collect(),
            _ => graph.all_partitions(asset).partitions().collect(),
        };
        let exists = |partition: &Partition| graph.asset(asset).space.exists(*partition, graph.now);
        cells.extend(
            partitions.into_iter().filter(exists).map(|partition| Cell { asset, partition }),
        );
    }
    cells.into_iter().collect()
}

/// A request for a backfill. It prints as the arguments of the command line.
#[derive(Clone)]
pub struct RequestChoice {
    /// Empty for every asset.
    assets: Vec<AssetChoice>,
    /// The request, but for its assets.
    pub options: Request,
}

impl RequestChoice {
    pub fn request(&self, assets: &[AssetShape]) -> Request {
        let mut names: Vec<String> =
            self.assets.iter().map(|choice| choice.name_in(assets).to_owned()).collect();
        if names.is_empty() {
            names.push("*".to_owned());
        }
        Request { assets: names, ..self.options.clone() }
    }
}

impl Debug for RequestChoice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut words: Vec<String> = self.assets.iter().map(|asset| format!("{asset:?}")).collect();
        if words.is_empty() {
            words.push("*".to_owned());
        }
        words.extend(self.options.command_line_options());
        write!(f, "`{}`", words.join(" "))
    }
}

/// Requests with the options that decide which partitions are planned, and in which batches.
pub fn request_choices() -> BoxedStrategy<RequestChoice> {
    let assets =
        sometimes(60, (asset_choices(), sometimes(100, asset_choices()))).prop_map(|chosen| {
            match chosen {
                Some((first, second)) => [first].into_iter().chain(second).collect(),
                None => Vec::new(),
            }
        });
    let status_filters = select(vec![
        vec![Status::Missing],
        vec![Status::Stale],
        vec![Status::Failed, Status::Stale],
    ]);
    let options = (
        sometimes(75, selections()),
        chance(25),
        sometimes(25, status_filters),
        chance(40),
        chance(40),
        sometimes(15, 1..MAX_BATCH as u32),
        sometimes(15, Just((PARAM_NAME.to_owned(), "b".to_owned()))),
    )
        .prop_map(|(partitions, all, only, upstream, downstream, batch, param)| Request {
            partitions: partitions.unwrap_or_default(),
            all,
            only: only.filter(|_| !all),
            upstream,
            downstream,
            batch,
            params: param.into_iter().collect(),
            ..Request::default()
        });
    (assets, options).prop_map(|(assets, options)| RequestChoice { assets, options }).boxed()
}

/// A range of the days that generated assets have, sometimes for the key `y` alone.
fn selections() -> impl Strategy<Value = String> {
    (6..=12_u32, 0..8_u32, chance(33)).prop_map(|(first, more_days, for_one_key)| {
        let last = first + more_days % (14 - first);
        format!("2024-03-{first}..2024-03-{last}{}", if for_one_key { "|y" } else { "" })
    })
}

/// A value for each partition of a run, in order. The list leaves out the defaults at its end, so that
/// it is empty once it has shrunk.
pub fn for_each_partition_of_a_run<T: Debug + Default + PartialEq>(
    values: impl Strategy<Value = T>,
) -> impl Strategy<Value = Vec<T>> {
    vec(values, MAX_BATCH).prop_map(|mut values| {
        while values.pop_if(|last| *last == T::default()).is_some() {}
        values
    })
}
