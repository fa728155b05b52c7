//! Backfills are staged, published, undone and discarded, while the project is built, edited and scanned around them.
//!
//! The steps of a switch are those of `service/stage/switch.rs` in the engine.

use std::collections::BTreeMap;

use infill_wire::{BackfillId, RetryRequest, Switch};
use proptest::collection::vec;
use proptest::prelude::*;

use super::LivingProject;
use super::layout::Location;
use super::steps::{Edit, Step, backfills, steps};
use super::warehouse::Rows;
use crate::catalog::testing::property::{chance, weighted};
use crate::catalog::testing::random_projects::{ProjectOptions, asset_choices, projects};
use crate::catalog::testing::{Cell, cells_of, sets_of};
use crate::catalog::{AssetId, AssetSets};
use crate::schedule::tests::scenario::check_scenarios;
use crate::schedule::{ENGINE, OpenSwitch, Phase, Verdict};
use crate::status::{ReplacedFact, Revision, ScanFingerprint, ScanRecord};

#[derive(Clone, Debug)]
enum StagingStep {
    Live(Step),
    /// Plays a [`Step::Backfill`] with `--stage`.
    Stage(Step),
    StageAndPublish(Step),
    /// The numbers here count back from the latest staged backfill, and wrap round.
    Retry(usize),
    Discard(usize),
    Switch {
        backfill: usize,
        direction: Switch,
        allows_stale: bool,
        fate: SwitchFate,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum SwitchFate {
    Done,
    /// It fails before it has changed any data, as when a lock does not come.
    Refused,
    /// Its process dies with the data half switched, and somebody gives it up.
    GivenUp,
}

/// What the store keeps of a publish, for its undo.
#[derive(Default)]
struct Published {
    replaced: Vec<ReplacedFact>,
    /// The assets that have been edited since.
    edited: Vec<AssetId>,
}

struct World {
    project: LivingProject,
    published: BTreeMap<BackfillId, Published>,
    edits: Vec<(AssetId, Revision)>,
}

#[test]
fn no_publish_or_undo_turns_wrong_data_green() {
    let projects = projects(ProjectOptions { lifecycles: true, ..ProjectOptions::default() });
    check_scenarios(80, projects, chance(90), vec(staging_steps(), 1..30), |scenario| {
        let project = LivingProject::new(&scenario.project);
        let mut world = World { project, published: BTreeMap::new(), edits: Vec::new() };
        let catch_up = StagingStep::Live(Step::CatchUp);
        for step in scenario.setup.then_some(&catch_up).into_iter().chain(&scenario.steps) {
            world.play(step);
            world.project.save();
            world.project.check();
        }
    });
}

fn staging_steps() -> impl Strategy<Value = StagingStep> {
    // A publish is refused after any edit that changes which partitions there are.
    let keeps_partitions = |step: &Step| match step {
        Step::Edit(_, edit) => matches!(
            edit,
            Edit::SetVersion(_) | Edit::AddDependency { .. } | Edit::DropDependency { .. }
        ),
        step => !matches!(step, Step::EditAndUndo(..)),
    };
    let backfill = || weighted(&[(6, 0), (2, 1), (1, 2)]);
    let direction = weighted(&[(1, Switch::Publishing), (1, Switch::Undoing)]);
    let fate =
        weighted(&[(8, SwitchFate::Done), (1, SwitchFate::Refused), (1, SwitchFate::GivenUp)]);
    prop_oneof![
        9 => steps().prop_filter("it changes the partitions", keeps_partitions).prop_map(StagingStep::Live),
        2 => (asset_choices(), 0..3_u32)
            .prop_map(|(asset, version)| StagingStep::Live(Step::Edit(asset, Edit::SetVersion(version)))),
        3 => backfills().prop_map(StagingStep::Stage),
        4 => backfills().prop_map(StagingStep::StageAndPublish),
        2 => backfill().prop_map(StagingStep::Retry),
        1 => backfill().prop_map(StagingStep::Discard),
        7 => (backfill(), direction, chance(50), fate).prop_map(|(backfill, direction, allows_stale, fate)| {
            StagingStep::Switch { backfill, direction, allows_stale, fate }
        }),
    ]
}

impl World {
    fn play(&mut self, step: &StagingStep) {
        match *step {
            StagingStep::Live(Step::Edit(ref asset, ref edit)) => {
                self.edit(asset.index_in(&self.project.assets), edit);
            }
            StagingStep::Live(ref step) => self.project.play(step),
            StagingStep::Stage(Step::Backfill { ref request, ref fates }) => {
                let mut request = request.request(&self.project.assets);
                request.stage = true;
                let (before, now) = (self.project.statuses_by_location(), self.project.graph().now);
                self.project.backfill(request, fates);
                if self.project.graph().now == now {
                    self.project.check_statuses_are_as(&before);
                }
            }
            StagingStep::StageAndPublish(ref step) => {
                self.play(&StagingStep::Stage(step.clone()));
                self.project.save();
                let (direction, fate) = (Switch::Publishing, SwitchFate::Done);
                self.play(&StagingStep::Switch {
                    backfill: 0,
                    direction,
                    allows_stale: false,
                    fate,
                });
            }
            StagingStep::Stage(_) => unreachable!("only backfills are staged"),
            StagingStep::Retry(position) => {
                self.choose(position).into_iter().for_each(|id| self.retry(id))
            }
            StagingStep::Discard(position) => {
                if let Some(id) = self.choose(position)
                    && self.project.scheduler.discard(id, ENGINE).is_ok()
                {
                    self.project.store.staged_builds.forget(id);
                    self.project.warehouse.stages.remove(&id);
                }
            }
            StagingStep::Switch { backfill, direction, allows_stale, fate } => {
                if let Some(id) = self.choose(backfill)
                    && self.may_switch(id, direction, allows_stale)
                {
                    self.switch(id, direction, fate);
                }
            }
        }
    }

    fn choose(&self, position: usize) -> Option<BackfillId> {
        let backfills = &self.project.scheduler.backfills;
        backfills.keys().rev().nth(position.checked_rem(backfills.len())?).copied()
    }

    fn edit(&mut self, index: usize, edit: &Edit) {
        let (original, before) = (self.project.assets.clone(), self.project.graph().clone());
        let mut edited = original.clone();
        edit.apply(&mut edited, index);
        // The backfills here are never read afresh, so the numbers by which they know assets have to stay.
        let Ok(after) = crate::catalog::testing::shapes::try_graph(&edited, before.now) else {
            return;
        };
        if original
            .iter()
            .all(|asset| before.catalog.id_of(&asset.name) == after.catalog.id_of(&asset.name))
        {
            self.project.replace_assets(edited);
            let asset = after.catalog.id_of(&original[index].name);
            self.edits.extend(asset.zip(Some(self.project.scheduler.next_revision())));
            self.published.values_mut().for_each(|published| published.edited.extend(asset));
        }
    }

    fn retry(&mut self, id: BackfillId) {
        let LivingProject { scheduler, store, .. } = &mut self.project;
        let backfill = &scheduler.backfills[&id];
        let outdated =
            scheduler.outdated_in_stage(backfill, &store.staged_builds.of(backfill)).all();
        if scheduler.retry_with_outdated(id, &RetryRequest::default(), &outdated, ENGINE).is_ok() {
            let may_reopen = scheduler.backfills[&id].launch_record.options.reopen;
            self.project.run_to_the_end(id, &[], may_reopen);
        }
    }

    /// Whether what the store knows allows the switch.
    fn may_switch(&self, id: BackfillId, direction: Switch, allows_stale: bool) -> bool {
        let LivingProject { scheduler, store, .. } = &self.project;
        let backfill = &scheduler.backfills[&id];
        let outdated = scheduler.outdated_in_stage(backfill, &store.staged_builds.of(backfill));
        let is_current =
            outdated.overwritten.is_empty() && (allows_stale || outdated.readers.is_empty());
        backfill.check_ready_to_switch(direction, scheduler.clock).is_ok()
            && (direction == Switch::Undoing || is_current)
    }

    fn switch(&mut self, id: BackfillId, direction: Switch, fate: SwitchFate) {
        let before = self.project.statuses_by_location();
        let switch = self.project.scheduler.begin_switch(id, direction, "lease", ENGINE).unwrap();
        let backfill = &self.project.scheduler.backfills[&id];
        let (built, differing) = (backfill.at(Phase::Succeeded), backfill.judged(Verdict::Differs));
        let overwritten = self.overwritten(id, direction);
        let scheduler = &mut self.project.scheduler;
        if !overwritten.is_empty() || fate == SwitchFate::Refused {
            if direction == Switch::Publishing {
                scheduler.spoil(id, &overwritten, true).unwrap();
            }
            scheduler.abandon_switch(&switch, "no", &AssetSets::default(), ENGINE).unwrap();
            self.project.save();
            return self.project.check_statuses_are_as(&before);
        }
        if fate == SwitchFate::GivenUp {
            scheduler.abandon_switch(&switch, "no", &differing, ENGINE).unwrap();
            for location in self.locations(&differing) {
                self.project.warehouse.write(location, Rows::HalfWritten, None);
            }
            return;
        }
        for location in self.locations(&built) {
            self.exchange(id, location, direction);
        }
        // Nothing may be green on the new data until the facts have been recorded.
        self.project.save();
        for cell in cells_of(&differing) {
            assert_ne!(self.project.status(cell), infill_wire::Status::Materialized);
        }
        self.record(&switch);
        self.take_fingerprints(if direction == Switch::Publishing { &built } else { &differing });
    }

    fn take_fingerprints(&mut self, switched: &AssetSets) {
        let (recorded_at, project) = (self.project.scheduler.revision, &mut self.project);
        for cell in cells_of(switched) {
            if let Some(time) = project.file_time(cell) {
                let seen = Some(ScanRecord { fingerprint: ScanFingerprint(time), recorded_at });
                project.store.set_sighting(
                    project.scheduler.graph().asset(cell.asset),
                    cell.partition,
                    seen,
                );
            }
        }
    }

    /// The locations of those of `sets` that have not expired.
    fn locations(&self, sets: &AssetSets) -> Vec<Location> {
        let locations = &self.project.layout.locations;
        cells_of(sets).iter().filter_map(|cell| locations.get(cell).copied()).collect()
    }

    /// The partitions whose live rows are not those that the switch has to find.
    fn overwritten(&self, id: BackfillId, direction: Switch) -> AssetSets {
        let LivingProject { warehouse, layout, scheduler, .. } = &self.project;
        let is_overwritten = |cell: &Cell| {
            let Some(location) = layout.locations.get(cell) else { return false };
            let [live, staged] = warehouse.stages[&id].compared[location];
            match direction {
                Switch::Publishing => warehouse.rows(*location) != live,
                Switch::Undoing => live != staged && warehouse.rows(*location) != staged,
            }
        };
        let built = cells_of(&scheduler.backfills[&id].at(Phase::Succeeded));
        sets_of(built.into_iter().filter(is_overwritten).collect::<Vec<_>>())
    }

    /// Where the rows are the same no file is touched, but the live one is known to be what the other code gives too.
    fn exchange(&mut self, id: BackfillId, location: Location, direction: Switch) {
        let warehouse = &mut self.project.warehouse;
        let stage = warehouse.stages.get_mut(&id).unwrap();
        let [live_rows, staged_rows] = stage.compared[&location];
        let (mut kept, live) = (stage.data.remove(&location), warehouse.data.get(&location));
        if live_rows == staged_rows {
            let written_at = live.map(|live| live.written_at);
            if direction == Switch::Undoing && live.is_none_or(|live| live.staged_by != Some(id)) {
                return;
            }
            kept.iter_mut()
                .for_each(|kept| kept.written_at = written_at.unwrap_or(kept.written_at));
        }
        stage.data.extend(warehouse.data.remove_entry(&location));
        if kept.is_some() {
            warehouse.set_aside.remove(&location);
        }
        warehouse.data.extend(kept.map(|kept| (location, kept)));
    }

    fn record(&mut self, switch: &OpenSwitch) {
        let (id, LivingProject { scheduler, store, .. }) = (switch.backfill, &mut self.project);
        if switch.direction == Switch::Publishing {
            let staged = store.staged_builds.of(&scheduler.backfills[&id]);
            let (replaced, _) =
                scheduler.finish_publishing(switch, &staged, &self.edits, ENGINE).unwrap();
            store.staged_builds.forget(id);
            self.published.insert(id, Published { replaced, edited: Vec::new() });
        } else {
            let Published { replaced, edited } = self.published.remove(&id).unwrap();
            scheduler.finish_undoing(switch, &replaced, &edited, ENGINE).unwrap();
        }
    }
}
