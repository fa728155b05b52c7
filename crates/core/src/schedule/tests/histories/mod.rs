//! Plays generated histories of backfills, marks and edits. After each step, the statuses must agree
//! with the naive model, and whatever is called materialized must hold the right data.

mod backfill;
mod checks;
mod steps;

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use infill_wire::Mark;
use proptest::collection::vec;

use self::steps::{Allowed, Edit, MarkStep, POSSIBLE_CONTENTS, Step, allowances, steps};
use super::model::Model;
use super::scenario::{check_scenarios, chosen_cells};
use super::{empty_scheduler, mark_cells};
use crate::catalog::testing::Cell;
use crate::catalog::testing::random_projects::{Project, ProjectOptions, projects};
use crate::catalog::testing::shapes::{AssetShape, try_graph};
use crate::schedule::SchedulerState;
use crate::status::{NewDefinition, Statuses, StoredDefinitions};

#[test]
fn statuses_and_plans_agree_with_a_naive_model_and_with_the_data() {
    let projects = projects(ProjectOptions::default());
    check_scenarios(120, projects, allowances(), vec(steps(), 1..28), |scenario| {
        let mut history = History::new(&scenario.project, scenario.setup);
        for step in &scenario.steps {
            history.play(step);
            history.check();
        }
    });
}

/// What each partition really holds, with a number standing for its rows.
type Data = BTreeMap<Cell, u64>;

/// The real rules, the model and the data, which all go through the same steps.
struct History {
    /// The project as it is after the edits so far.
    assets: Vec<AssetShape>,
    allowed: Allowed,
    scheduler: SchedulerState,
    /// The definitions that the store would have by the time of the last edit.
    definitions: Vec<NewDefinition>,
    model: Model,
    data: Data,
}

impl History {
    fn new(project: &Project, allowed: Allowed) -> Self {
        let mut model = Model::default();
        model.follow_graph(&project.graph);
        let scheduler = empty_scheduler(project.graph.clone());
        let assets = project.assets.clone();
        Self { assets, allowed, scheduler, definitions: Vec::new(), model, data: Data::new() }
    }

    fn play(&mut self, step: &Step) {
        match step {
            Step::Backfill { request, run_ends } => self.backfill(request, run_ends),
            Step::Mark(mark) => self.mark(mark),
            Step::Edit(edit) => self.edit(edit),
            Step::PassTime { hours } => self.pass_time(*hours),
        }
    }

    fn mark(&mut self, step: &MarkStep) {
        let graph = self.scheduler.graph();
        let mut marked = chosen_cells(&step.partitions, &self.assets, graph);
        if step.mark == Mark::Materialized && !self.allowed.overrides {
            marked.retain(|cell| graph.asset(cell.asset).spec.is_source());
        }
        for (cell, content) in marked.iter().zip(step.contents.iter().cycle()) {
            match step.mark {
                Mark::Materialized => _ = self.data.insert(*cell, *content),
                Mark::Missing => _ = self.data.remove(cell),
                Mark::Stale | Mark::Empty => {}
            }
        }
        let keep_downstream = step.keep_downstream && self.allowed.overrides;
        self.model.mark(&marked, step.mark, keep_downstream);
        mark_cells(&mut self.scheduler, marked, step.mark, keep_downstream);
    }

    /// Loads the edited project and derives every status afresh from the facts. So the check that
    /// follows also shows that fresh statuses match those that were kept up step by step.
    ///
    /// Edits that change the graph are played by `living_project`.
    fn edit(&mut self, edit: &Edit) {
        edit.apply(&mut self.assets);
        let graph = try_graph(&self.assets, self.scheduler.graph().now).unwrap();
        self.definitions.append(&mut self.scheduler.changes.definitions);
        let mut stored = StoredDefinitions::default();
        for NewDefinition { id, asset, definition, .. } in &self.definitions {
            stored.definitions.push((graph.catalog.find(asset).unwrap(), *id, definition.clone()));
        }
        let before = std::mem::replace(&mut self.scheduler.statuses, Statuses::new(graph));
        self.scheduler.statuses.add_definitions(stored);
        self.scheduler.statuses.load(before.into_facts().collect());
        self.model.follow_graph(self.scheduler.graph());
    }

    fn pass_time(&mut self, hours: i64) {
        self.scheduler.set_now(self.scheduler.graph().now + hours * 3600);
        self.model.follow_graph(self.scheduler.graph());
    }

    /// What the current code of an asset makes of these inputs, of which `None` is a missing one.
    fn compute(&self, cell: Cell, inputs: &[Option<u64>]) -> u64 {
        // Unlike the asset's id, its name stays the same when shrinking removes another asset.
        let spec = &self.scheduler.graph().asset(cell.asset).spec;
        let mut hasher = DefaultHasher::new();
        (&spec.name, cell.partition, &spec.version, inputs).hash(&mut hasher);
        hasher.finish() % POSSIBLE_CONTENTS
    }
}
