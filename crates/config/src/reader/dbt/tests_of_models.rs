//! Decides after which model each of dbt's data tests runs.
//!
//! A test may read several models. It runs after the one that is built last, which is the one that
//! reads all the others. That is also what `dbt build --indirect-selection buildable` selects.

use std::collections::{BTreeSet, HashMap};

use infill_core::catalog::dbt::ModelKind;

use crate::dbt::{DbtNode, Manifest};

/// The unique ids of tests, by that of the node after which they run.
pub struct TestsOfModels(HashMap<String, Vec<String>>);

impl TestsOfModels {
    pub fn new(manifest: &Manifest) -> Self {
        let mut tests = HashMap::<String, Vec<String>>::new();
        for (test, inputs) in &manifest.test_inputs {
            let inputs = inputs.iter().filter_map(|id| manifest.nodes.get(id));
            let models: Vec<&DbtNode> =
                inputs.filter(|node| node.resource_type != "source").collect();
            let reads_the_others = |last: &&&DbtNode| {
                let ancestors =
                    if models.len() > 1 { ancestors(manifest, last) } else { BTreeSet::new() };
                let mut others = models.iter().filter(|other| other.unique_id != last.unique_id);
                others.all(|other| ancestors.contains(&*other.unique_id))
            };
            if let Some(last) = models.iter().find(reads_the_others) {
                tests.entry(last.unique_id.clone()).or_default().push(test.clone());
            }
        }
        Self(tests)
    }

    pub fn of(&self, model: &DbtNode) -> Vec<String> {
        let is_built = !matches!(model.kind(), ModelKind::Ephemeral | ModelKind::Source);
        self.0.get(&model.unique_id).filter(|_| is_built).cloned().unwrap_or_default()
    }
}

fn ancestors<'a>(manifest: &'a Manifest, node: &'a DbtNode) -> BTreeSet<&'a str> {
    let (mut found, mut to_visit) = (BTreeSet::new(), vec![node]);
    while let Some(node) = to_visit.pop() {
        to_visit.extend(manifest.inputs(node).filter(|input| found.insert(&*input.unique_id)));
    }
    found
}
