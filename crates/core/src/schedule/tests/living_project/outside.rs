//! Jobs outside infill write to a living project, by clocks that are a little wrong. They overlap each other and
//! backfills, and are reported late, out of order, twice, or with their ends first.

use std::collections::BTreeMap;
use std::rc::Rc;

use infill_wire::OutsideSource;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use super::LivingProject;
use super::steps::{Edit, Fate, Step, backfills};
use super::warehouse::{Origin, Rows};
use crate::catalog::testing::property::{chance, weighted};
use crate::catalog::testing::random_projects::{Project, ProjectOptions, asset_choices, projects};
use crate::catalog::testing::{Cell, sets_of};
use crate::schedule::tests::scenario::{PartitionChoice, check_scenarios, partition_choices};
use crate::schedule::{AssetEdits, OutsideResult, OutsideRun, PlacedResult};
use crate::status::{
    CLOCK_MARGIN_MILLIS, ClockTimes, PartitionOutcome, ReportedTimes, Revision, Timing,
};
use crate::time::{UnixMillis, UnixSeconds};

/// How fast each machine's clock is. Any two differ by less than the margin.
const SKEWS_MILLIS: [i64; 3] = [0, 900, -900];

#[derive(Clone, Debug)]
enum OutsideStep {
    Inside(Step),
    Begin(Job),
    /// The numbers here count round the jobs that can take the step.
    End(usize),
    Report(usize),
    /// Reports a job's end as if it were also its beginning.
    ReportEndAlone(usize),
    /// Ends every job, and reports all of them in an order that this seeds.
    HearAll(u64),
}

#[derive(Clone, Debug)]
struct Job {
    partitions: Vec<PartitionChoice>,
    fate: Fate,
    machine: usize,
    reports_versions: bool,
}

/// A job that has begun.
struct Execution {
    job: Job,
    run: OutsideRun,
    /// Each with what there was to build it from, and the count of writes at which the job took it over.
    cells: Vec<(Cell, Origin, i64)>,
    began_at: (UnixMillis, UnixSeconds),
    ended: Option<(UnixMillis, Vec<PartitionOutcome>)>,
    is_reported: bool,
}

/// One write to the store: its last revision, and when it began and ended.
struct Write {
    revision: Revision,
    during: std::ops::Range<UnixMillis>,
}

struct World {
    project: LivingProject,
    executions: Vec<Execution>,
    writes: Vec<Write>,
    edits: BTreeMap<String, AssetEdits>,
}

fn jobs() -> impl Strategy<Value = Job> {
    let fates = weighted(&[(8, Fate::Built), (2, Fate::Failed), (1, Fate::Interrupted)]);
    let job = |(partitions, fate, machine, reports_versions)| Job {
        partitions,
        fate,
        machine,
        reports_versions,
    };
    (partition_choices(), fates, 0..SKEWS_MILLIS.len(), chance(50)).prop_map(job)
}

#[test]
fn no_late_or_disordered_report_of_an_outside_run_turns_wrong_data_green() {
    let step = prop_oneof![
        2 => Just(OutsideStep::Inside(Step::CatchUp)),
        2 => backfills().prop_map(OutsideStep::Inside),
        2 => partition_choices().prop_map(|cells| OutsideStep::Inside(Step::Deliver(cells))),
        1 => partition_choices().prop_map(|cells| OutsideStep::Inside(Step::Delete(cells))),
        1 => (asset_choices(), 0..2_u32).prop_map(|(asset, version)| OutsideStep::Inside(Step::Edit(asset, Edit::SetVersion(version)))),
        1 => Just(OutsideStep::Inside(Step::PassTime { hours: 15 })),
        7 => jobs().prop_map(OutsideStep::Begin),
        8 => (0..4_usize).prop_map(OutsideStep::End),
        3 => (0..8_usize).prop_map(OutsideStep::Report),
        1 => (0..8_usize).prop_map(OutsideStep::ReportEndAlone),
        2 => (0..1000_u64).prop_map(OutsideStep::HearAll),
    ];
    let pauses = select(vec![10_000, 10_000, 2_500, 1_000, 1]);
    check_scenarios(
        150,
        projects(ProjectOptions::default()),
        chance(80),
        vec((pauses, step), 1..25),
        |scenario| {
            let mut world = World::new(&scenario.project, scenario.setup);
            for (pause, step) in scenario.steps.iter().chain([&(1, OutsideStep::HearAll(0))]) {
                world.play(*pause, step);
                if world.executions.iter().all(|execution| execution.is_reported) {
                    world.project.check();
                } else {
                    world.project.check_a_restart_changes_nothing();
                }
            }
        },
    );
}

#[test]
fn jobs_that_are_far_apart_give_the_same_statuses_however_late_they_are_reported() {
    let step = prop_oneof![
        1 => partition_choices().prop_map(|cells| OutsideStep::Inside(Step::Deliver(cells))),
        3 => jobs().prop_map(|job| OutsideStep::Begin(Job { reports_versions: false, ..job })),
    ];
    check_scenarios(
        100,
        projects(ProjectOptions::default()),
        0..1000_u64,
        vec(step, 1..12),
        |scenario| {
            let statuses = |is_prompt: bool| {
                let mut world = World::new(&scenario.project, false);
                for step in &scenario.steps {
                    world.play(10_000, step);
                    world.play(
                        10_000,
                        &if is_prompt { OutsideStep::HearAll(0) } else { OutsideStep::End(0) },
                    );
                }
                world.play(10_000, &OutsideStep::HearAll(scenario.setup));
                world.project.statuses_by_location()
            };
            let (prompt, late) = (statuses(true), statuses(false));
            let differing = prompt.iter().find(|(location, status)| late[location] != **status);
            assert_eq!(differing, differing.and_then(|(location, _)| late.get_key_value(location)));
        },
    );
}

impl World {
    fn new(project: &Project, starts_built: bool) -> Self {
        let mut world = Self {
            project: LivingProject::new(project),
            executions: Vec::new(),
            writes: Vec::new(),
            edits: BTreeMap::new(),
        };
        if starts_built {
            world.play(0, &OutsideStep::Inside(Step::CatchUp));
        }
        world
    }

    fn play(&mut self, pause_millis: i64, step: &OutsideStep) {
        let scheduler = &mut self.project.scheduler;
        scheduler.clock = scheduler.clock + pause_millis;
        let (began, revision) = (scheduler.clock, scheduler.revision);
        let pick = |world: &Self, number: usize, has_ended: bool| {
            let able = (0..world.executions.len())
                .filter(|index| world.executions[*index].ended.is_some() == has_ended);
            able.clone().nth(number.checked_rem(able.count())?)
        };
        match step {
            OutsideStep::Inside(step) => self.play_inside(step),
            OutsideStep::Begin(job) => self.begin(job),
            OutsideStep::End(number) => {
                pick(self, *number, false).into_iter().for_each(|index| self.end(index))
            }
            OutsideStep::Report(number) => {
                pick(self, *number, true).into_iter().for_each(|index| self.report(index, true))
            }
            OutsideStep::ReportEndAlone(number) => {
                pick(self, *number, true).into_iter().for_each(|index| self.report(index, false))
            }
            OutsideStep::HearAll(seed) => {
                let mut order: Vec<usize> = (0..self.executions.len()).collect();
                order.iter().for_each(|index| self.end(*index));
                fastrand::Rng::with_seed(*seed).shuffle(&mut order);
                order.into_iter().for_each(|index| self.report(index, true));
            }
        }
        self.project.save();
        let scheduler = &mut self.project.scheduler;
        if scheduler.revision > revision {
            self.writes.push(Write {
                revision: scheduler.next_revision(),
                during: began..scheduler.clock,
            });
        }
    }

    fn play_inside(&mut self, step: &Step) {
        let versions = |project: &LivingProject| {
            Vec::from_iter(project.assets.iter().map(|asset| asset.version))
        };
        let before = versions(&self.project);
        self.project.play(step);
        for (index, _) in versions(&self.project)
            .iter()
            .enumerate()
            .filter(|(index, version)| before[*index] != **version)
        {
            let code = self.project.scheduler.next_revision();
            self.edits.insert(
                self.project.assets[index].name.clone(),
                AssetEdits { code, ..AssetEdits::default() },
            );
        }
    }

    fn begin(&mut self, job: &Job) {
        let project = &mut self.project;
        let saw = project.warehouse.snapshot();
        let mut cells = Vec::new();
        for cell in project.layout.in_order_of_reading(&project.choose(&job.partitions)) {
            project.warehouse.write(project.layout.locations[&cell], Rows::HalfWritten, None);
            cells.push((
                cell,
                project.origin(cell, saw.clone()),
                project.warehouse.data[&project.layout.locations[&cell]].written_at,
            ));
        }
        let identity = self.executions.len().to_string();
        let run = project.scheduler.new_outside_run(
            OutsideSource::OpenLineage,
            identity,
            String::new(),
            "",
        );
        let began_at = (project.scheduler.clock, project.graph().now);
        self.executions.push(Execution {
            job: job.clone(),
            run,
            cells,
            began_at,
            ended: None,
            is_reported: false,
        });
    }

    fn end(&mut self, index: usize) {
        let (project, Execution { job, cells, ended, .. }) =
            (&mut self.project, &mut self.executions[index]);
        if ended.is_some() {
            return;
        }
        let (mut written, mut outcomes) = (Vec::new(), Vec::new());
        for (cell, origin, taken_at) in cells {
            let (location, is_source) =
                (project.layout.locations[cell], project.shape(*cell).is_source);
            Rc::make_mut(&mut origin.saw).extend(written.iter().copied());
            let rows = if is_source {
                project.warehouse.novel_rows()
            } else {
                origin.derive_rows(location, &project.layout)
            };
            written.push((location, rows));
            outcomes.push(match job.fate {
                Fate::Built => {
                    PartitionOutcome::with_data(job.reports_versions.then(|| match rows {
                        Rows::Whole(rows) => rows.to_string(),
                        _ => "none".to_owned(),
                    }))
                }
                Fate::Failed => PartitionOutcome::Failed { error: "no".to_owned() },
                _ => PartitionOutcome::Interrupted,
            });
            // A delivery is marked by whoever makes it, and a mark is taken to have seen the job's work.
            let was_alone = is_source
                || project
                    .warehouse
                    .data
                    .get(&location)
                    .is_some_and(|data| data.written_at == *taken_at);
            let rows = if job.fate == Fate::Built && was_alone { rows } else { Rows::HalfWritten };
            project.warehouse.write(location, rows, (!is_source).then(|| origin.clone()));
        }
        *ended = Some((project.scheduler.clock, outcomes));
    }

    /// As in the engine, a report that has been recorded is not recorded again.
    fn report(&mut self, index: usize, has_beginning: bool) {
        let execution = &self.executions[index];
        let Some((ended_at, outcomes)) =
            execution.ended.as_ref().filter(|_| !execution.is_reported)
        else {
            return;
        };
        let skew = SKEWS_MILLIS[execution.job.machine];
        let began_at = if has_beginning { execution.began_at.0 } else { *ended_at };
        let times = ClockTimes {
            clock: execution.job.machine as i64 + 1,
            began_at: began_at + skew,
            ended_at: *ended_at + skew,
        };
        let timing = self.timing_of(times);
        let placed =
            |((cell, ..), outcome): (&(Cell, Origin, i64), &PartitionOutcome)| PlacedResult {
                result: OutsideResult::new(
                    cell.asset,
                    sets_of([*cell]).get(cell.asset).clone(),
                    outcome.clone(),
                ),
                timing,
                edits: self.edits.get(&self.project.shape(*cell).name).copied().unwrap_or_default(),
            };
        let results = execution.cells.iter().zip(outcomes).map(placed).collect();
        let Execution { run, began_at, is_reported, .. } = &mut self.executions[index];
        (run.began_at, run.lacks_beginning, *is_reported) =
            (Some(began_at.1), !has_beginning, has_beginning);
        self.project.scheduler.record_outside_results(run, results);
    }

    fn timing_of(&self, times: ClockTimes) -> Timing {
        let latest_of = |is_early: &dyn Fn(&Write) -> bool| {
            self.writes
                .iter()
                .take_while(|write| is_early(write))
                .last()
                .map(|write| write.revision)
                .unwrap_or_default()
        };
        Timing {
            began: latest_of(&|write| write.during.end + CLOCK_MARGIN_MILLIS <= times.began_at),
            reported: Some(ReportedTimes {
                times,
                until: latest_of(&|write| {
                    write.during.start < times.ended_at + CLOCK_MARGIN_MILLIS
                }),
            }),
        }
    }
}
