//! Holds what is loaded through snapshots of all ages, some of them damaged, to a derivation from all the facts.

use proptest::collection::vec;

use super::LivingProject;
use super::steps::{Step, steps};
use crate::catalog::AssetId;
use crate::catalog::testing::property::{chance, weighted};
use crate::catalog::testing::random_projects::{ProjectOptions, projects};
use crate::schedule::tests::scenario::check_scenarios;

/// What happens to one asset's snapshot after a step.
#[derive(Clone, Copy, Debug)]
enum Upkeep {
    Keep,
    Renew,
    Delete,
    FlipBit { position: usize },
    CutShort,
}

#[test]
fn a_snapshot_gives_the_statuses_of_a_full_derivation_after_any_history() {
    let upkeep = weighted(&[
        (20, Upkeep::Keep),
        (12, Upkeep::Renew),
        (1, Upkeep::Delete),
        (1, Upkeep::FlipBit { position: 40 }),
        (1, Upkeep::FlipBit { position: 1_000 }),
        (1, Upkeep::CutShort),
    ]);
    let projects = projects(ProjectOptions { lifecycles: true, ..ProjectOptions::default() });
    check_scenarios(50, projects, chance(90), vec((steps(), vec(upkeep, 3)), 1..30), |scenario| {
        let mut project = LivingProject::new(&scenario.project);
        let start = (Step::CatchUp, vec![Upkeep::Renew]);
        for (step, upkeep) in scenario.setup.then_some(&start).into_iter().chain(&scenario.steps) {
            project.play(step);
            project.save();
            project.check_snapshots(upkeep);
            // The later steps then work on facts that have been packed.
            project.scheduler.statuses.pack_facts();
            project.check_a_restart_changes_nothing();
        }
    });
}

impl LivingProject {
    fn check_snapshots(&mut self, upkeep: &[Upkeep]) {
        let (graph, store) = (self.scheduler.graph(), &mut self.store);
        let assets: Vec<AssetId> = (0..graph.catalog.assets.len()).collect();
        let mut in_full = store.load(graph);
        let mut resumed = store.load_with(graph, &assets, |asset| store.snapshot_of(graph, asset));
        for (asset, upkeep) in assets.into_iter().zip(upkeep.iter().cycle()) {
            let name = &graph.asset(asset).spec.name;
            assert_eq!(
                resumed.derived_sets(asset),
                in_full.derived_sets(asset),
                "the sets of {name}"
            );
            for partition in graph.all_partitions(asset).partitions() {
                assert_eq!(
                    resumed.fact(asset, partition),
                    in_full.fact(asset, partition),
                    "a fact of {name}"
                );
            }
            match (*upkeep, store.snapshots.get_mut(name)) {
                (Upkeep::Renew, _) => {
                    store
                        .snapshots
                        .insert(name.clone(), resumed.take_snapshot(asset, store.last_save));
                    assert!(
                        store.snapshot_of(graph, asset).is_some(),
                        "a new snapshot does not fit"
                    );
                }
                (Upkeep::Delete, _) => _ = store.snapshots.remove(name),
                (Upkeep::FlipBit { position }, Some(bytes)) if !bytes.is_empty() => {
                    let position = position % bytes.len();
                    bytes[position] ^= 1;
                }
                (Upkeep::CutShort, Some(bytes)) => bytes.truncate(bytes.len() / 2),
                _ => {}
            }
        }
    }
}
