//! Publishes and undoes the staged backfills of a simulation. Other steps go on while a switch is open.

use infill_wire::{BackfillId, Switch};

use super::Simulation;
use crate::catalog::AssetSets;
use crate::schedule::{ENGINE, Phase};

impl Simulation {
    /// Does nothing where the engine would refuse, or would wait for a run.
    pub(super) fn begin_switch(&mut self, id: BackfillId, direction: Switch) {
        let (scheduler, backfill) = (&self.scheduler, &self.scheduler.backfills[&id]);
        let outdated =
            scheduler.outdated_in_stage(backfill, &self.store.staged_builds.of(backfill));
        if backfill.check_ready_to_switch(direction, scheduler.clock).is_ok()
            && (direction == Switch::Undoing || outdated.overwritten.is_empty())
            && scheduler.run_in_the_way_of(&backfill.at(Phase::Succeeded)).is_none()
        {
            self.scheduler.begin_switch(id, direction, "lease", ENGINE).unwrap();
        }
        // The switch of a backfill that built nothing ends in the write in which it begins.
        if self.scheduler.backfills[&id].at(Phase::Succeeded).is_empty() {
            let run = self.scheduler.changes.outside_runs.values().find_map(|run| run.as_switch());
            run.into_iter().for_each(|switch| self.end_switch(&switch, true));
        }
    }

    pub(super) fn end_switches(&mut self, succeeds: bool) {
        for switch in self.scheduler.open_switches().collect::<Vec<_>>() {
            self.end_switch(&switch, succeeds);
        }
    }

    fn end_switch(&mut self, switch: &crate::schedule::OpenSwitch, succeeds: bool) {
        let (id, scheduler) = (switch.backfill, &mut self.scheduler);
        if !succeeds {
            scheduler.abandon_switch(switch, "no", &AssetSets::default(), ENGINE).unwrap();
        } else if switch.direction == Switch::Publishing {
            let staged = self.store.staged_builds.of(&scheduler.backfills[&id]);
            assert_eq!(staged.len() as u64, scheduler.backfills[&id].counts().succeeded);
            self.replaced
                .insert(id, scheduler.finish_publishing(switch, &staged, &[], ENGINE).unwrap().0);
        } else {
            scheduler.finish_undoing(switch, &self.replaced[&id], &[], ENGINE).unwrap();
        }
    }

    /// The partitions that open switches hold.
    pub(super) fn being_switched(&self) -> AssetSets {
        let mut held = AssetSets::default();
        for switch in self.scheduler.open_switches() {
            held.add_all(&self.scheduler.backfills[&switch.backfill].at(Phase::Succeeded));
        }
        held
    }
}
