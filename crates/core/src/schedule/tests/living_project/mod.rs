//! Plays generated histories of a project that is edited, scanned and left to age. After each step,
//! whatever is called materialized must hold what its command would make of today's data.
//!
//! `histories` compares every status with a second statement of the rules. This test knows no rules
//! of staleness, and asks only the data in `warehouse`.

mod backfill;
mod checks;
mod files;
mod layout;
mod outside;
mod snapshots;
mod staging;
mod steps;
mod store;
mod warehouse;

use std::collections::BTreeMap;
use std::rc::Rc;

use infill_wire::{Mark, Status};
use proptest::collection::vec;
use proptest::strategy::Just;

use self::layout::{Layout, Table};
use self::steps::{Edit, Step, edits_of_masks, steps};
use self::store::Store;
use self::warehouse::{Origin, Rows, Snapshot, Warehouse};
use super::scenario::{PartitionChoice, check_scenarios, chosen_cells};
use super::{empty_scheduler, mark_cells};
use crate::catalog::Graph;
use crate::catalog::testing::property::chance;
use crate::catalog::testing::random_projects::{Project, ProjectOptions, asset_choices, projects};
use crate::catalog::testing::shapes::{AssetShape, try_graph};
use crate::catalog::testing::{Cell, cells_of, sets_of};
use crate::schedule::{ENGINE, SchedulerState};
use crate::status::{MarkKind, Marking};

#[test]
fn no_edit_scan_or_passing_of_time_turns_wrong_data_green_and_plans_settle() {
    let projects = projects(ProjectOptions { lifecycles: true, ..ProjectOptions::default() });
    check_scenarios(100, projects, chance(90), vec(steps(), 1..30), |scenario| {
        let mut project = LivingProject::new(&scenario.project);
        let starts_built = scenario.setup;
        for step in starts_built.then_some(&Step::CatchUp).into_iter().chain(&scenario.steps) {
            project.play(step);
            project.save();
            project.check();
        }
    });
}

#[test]
fn an_edit_of_days_or_lifetimes_makes_stale_the_readers_whose_inputs_it_changes() {
    let edits = vec((asset_choices(), edits_of_masks()), 1..4);
    check_scenarios(150, projects(ProjectOptions::default()), Just(()), edits, |scenario| {
        let mut project = LivingProject::new(&scenario.project);
        for (asset, edit) in &scenario.steps {
            project.catch_up();
            project.save();
            let (statuses, reads) = (project.statuses_by_location(), project.reads_by_location());
            project.edit(asset.index_in(&project.assets), edit);
            project.check_staleness_follows_reads(&statuses, &reads);
        }
    });
}

/// The real rules and the data, which go through the same steps.
struct LivingProject {
    assets: Vec<AssetShape>,
    scheduler: SchedulerState,
    store: Store,
    /// The table of every name that an asset has had.
    tables: BTreeMap<String, Table>,
    layout: Rc<Layout>,
    warehouse: Warehouse,
}

impl LivingProject {
    fn new(Project { assets, graph }: &Project) -> Self {
        let mut project = Self {
            assets: assets.clone(),
            scheduler: empty_scheduler(graph.clone()),
            store: Store::default(),
            tables: BTreeMap::new(),
            layout: Rc::default(),
            warehouse: Warehouse::default(),
        };
        project.store.record_edit(graph, &[]);
        project.load(graph.clone());
        project
    }

    fn play(&mut self, step: &Step) {
        match step {
            Step::CatchUp => self.catch_up(),
            Step::Backfill { request, fates } => {
                self.backfill(request.request(&self.assets), fates)
            }
            Step::Deliver(choices) => self.deliver(self.choose(choices)),
            Step::Delete(choices) => self.delete(self.choose(choices)),
            Step::Accept(choices) => self.accept(self.choose(choices)),
            Step::Files(event, choices) => self.change_files(*event, self.choose(choices)),
            Step::Edit(asset, edit) => self.edit(asset.index_in(&self.assets), edit),
            Step::EditAndUndo(asset, edit) => {
                self.edit_and_undo(asset.index_in(&self.assets), edit)
            }
            Step::PassTime { hours } => self.pass_time(*hours),
        }
    }

    fn graph(&self) -> &Graph {
        self.scheduler.graph()
    }

    fn choose(&self, choices: &[PartitionChoice]) -> Vec<Cell> {
        chosen_cells(choices, &self.assets, self.graph())
    }

    fn status(&self, cell: Cell) -> Status {
        self.scheduler.statuses.status(cell.asset, cell.partition)
    }

    fn shape(&self, cell: Cell) -> &AssetShape {
        let name = &self.graph().asset(cell.asset).spec.name;
        self.assets.iter().find(|asset| asset.name == *name).unwrap()
    }

    fn save(&mut self) {
        self.store.staged_builds.save(&mut self.scheduler);
        let changes = std::mem::take(&mut self.scheduler.changes);
        self.store.definitions.extend(changes.definitions);
        self.store.save_facts(self.scheduler.graph(), changes.facts);
    }

    /// What a command that builds `cell` now, and can see `saw`, makes its rows from.
    fn origin(&self, cell: Cell, saw: Snapshot) -> Origin {
        let location = self.layout.locations[&cell];
        Origin {
            code: self.graph().asset(cell.asset).spec.version.clone(),
            window_was_open: self.graph().now.0 < location.end,
            days: self.shape(cell).time.as_ref().and_then(|time| time.days),
            saw,
            declared_inputs: self.layout.possible_inputs[&location].clone(),
            input_shapes: self.layout.input_shapes[&location.table].clone(),
            debts: Default::default(),
        }
    }

    fn deliver(&mut self, mut cells: Vec<Cell>) {
        cells.retain(|cell| self.shape(*cell).is_source);
        for cell in &cells {
            self.warehouse.write(self.layout.locations[cell], self.warehouse.novel_rows(), None);
        }
        mark_cells(&mut self.scheduler, cells, Mark::Materialized, false);
        self.scan();
    }

    fn delete(&mut self, cells: Vec<Cell>) {
        for cell in &cells {
            self.warehouse.delete(self.layout.locations[cell]);
        }
        mark_cells(&mut self.scheduler, cells, Mark::Missing, false);
    }

    /// Whoever accepts is taken to be right about the code and about which inputs there are. They say
    /// nothing of the rows in those inputs.
    fn accept(&mut self, cells: Vec<Cell>) {
        let accepted =
            sets_of(cells).map(|asset, set| self.scheduler.statuses.acceptable(asset, set));
        for cell in cells_of(&accepted) {
            let (location, today) =
                (self.layout.locations[&cell], self.origin(cell, Snapshot::default()));
            let data = self.warehouse.data.get_mut(&location);
            if let Some(origin) = data.and_then(|data| data.origin.as_mut()) {
                *origin = Origin {
                    window_was_open: origin.window_was_open,
                    saw: origin.saw.clone(),
                    declared_inputs: origin.declared_inputs.clone(),
                    ..today
                };
            }
        }
        let marking = Marking::of(MarkKind::Accepted);
        self.scheduler.mark(accepted, marking, ENGINE, "accept", String::new());
    }

    fn edit(&mut self, index: usize, edit: &Edit) {
        let mut edited = self.assets.clone();
        edit.apply(&mut edited, index);
        let (old_name, new_name) = (self.assets[index].name.clone(), edited[index].name.clone());
        if !matches!(edit, Edit::RenameWithHistory) {
            return self.replace_assets(edited);
        }
        if !self.tables.contains_key(&new_name) {
            let before = self.statuses_by_location();
            let table = std::mem::replace(self.tables.get_mut(&old_name).unwrap(), Table::MAX);
            self.tables.insert(new_name.clone(), table);
            self.tables.insert(old_name.clone(), self.tables.len() - 1);
            self.store.rename(&old_name, &new_name);
            self.replace_assets(edited);
            assert_eq!(self.statuses_by_location(), before, "a rename with `was` changed a status");
        }
    }

    fn edit_and_undo(&mut self, index: usize, edit: &Edit) {
        let (original, before) = (self.assets.clone(), self.statuses_by_location());
        let mut edited = original.clone();
        edit.apply(&mut edited, index);
        self.replace_assets(edited);
        self.check();
        self.replace_assets(original);
        self.check_statuses_are_as(&before);
    }

    /// A project that is refused never reaches the store, so such an edit does nothing.
    fn replace_assets(&mut self, assets: Vec<AssetShape>) {
        let Ok(graph) = try_graph(&assets, self.graph().now) else { return };
        let is_undo = self.store.record_edit(&graph, &[]);
        if !is_undo {
            self.settle_debts();
        }
        self.assets = assets;
        self.load(graph);
    }

    /// Notes on all data the inputs against which it is out of date, before an edit can take them away.
    fn settle_debts(&mut self) {
        let mut settled = Vec::new();
        for (stage, reader, origin) in self.warehouse.origins() {
            let mut debts = origin.debts.clone();
            for input in self.layout.possible_inputs.get(reader).into_iter().flatten() {
                // On other days its offsets reach inputs that the data was never meant to read.
                let days =
                    self.shape(self.layout.cells[reader]).time.as_ref().and_then(|time| time.days);
                let is_stepped_over =
                    days != origin.days && !origin.declared_inputs.contains(input);
                // What lies in a stage will be live together with the inputs that lie there too.
                let is_switched_with_it =
                    stage.is_some_and(|stage| stage.compared.contains_key(input));
                if self.is_behind(origin, *input) && !is_stepped_over && !is_switched_with_it {
                    debts.insert(*input);
                } else {
                    debts.remove(input);
                }
            }
            settled.push(debts);
        }
        for ((_, origin), debts) in self.warehouse.origins_mut().zip(settled) {
            origin.debts = debts;
        }
    }

    fn load(&mut self, graph: Graph) {
        for asset in &self.assets {
            let unused = self.tables.len();
            self.tables.entry(asset.name.clone()).or_insert(unused);
        }
        self.scheduler.statuses = self.store.load(&graph);
        self.layout = Rc::new(Layout::new(&self.assets, &graph, &self.tables));
        // Declaring a dependency says that the code has read it all along, with the keys that it has.
        for (location, origin) in self.warehouse.origins_mut() {
            for (input, shape) in
                self.layout.input_shapes.get(&location.table).into_iter().flatten()
            {
                origin.input_shapes.entry(*input).or_insert_with(|| shape.clone());
            }
        }
    }

    fn pass_time(&mut self, hours: i64) {
        let (catalog, slid_at) = (self.graph().catalog.clone(), self.graph().slid_at);
        let later = Graph::new(catalog.clone(), self.graph().now + hours * 3600);
        self.save();
        if later.slid_at != slid_at {
            // What counts is what is stale now, in the project as it would be had nothing slid.
            let unslid = Graph::with_slides_until(catalog, later.now, slid_at);
            let statuses =
                std::mem::replace(&mut self.scheduler.statuses, self.store.load(&unslid));
            self.settle_debts();
            self.scheduler.statuses = statuses;
            let runs: Vec<_> = self.scheduler.runs.values().cloned().collect();
            self.store.record_edit(&later, &runs);
        }
        self.scheduler.set_now(later.now);
        // As in the engine, the statuses are read afresh only if the slide has left notes.
        if self.store.has_been_rewritten() {
            self.scheduler.statuses = self.store.load(&later);
        }
        self.layout = Rc::new(Layout::new(&self.assets, self.scheduler.graph(), &self.tables));
    }

    /// The file of a partition, if its asset is scanned and it has one.
    fn file_time(&self, cell: Cell) -> Option<i64> {
        let data = self.warehouse.data.get(self.layout.locations.get(&cell)?)?;
        (self.shape(cell).is_scanned && data.rows != Rows::Nothing).then_some(data.written_at)
    }
}
