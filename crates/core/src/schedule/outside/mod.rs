//! Outside runs: jobs that infill did not start, and is told of.
//!
//! One that is open holds its partitions like a run of infill's own (`locks`). Its results (`results`) may come
//! at any time afterwards. It has no worker and no lease, so it is given up when it has been silent for too long.

mod locks;
mod results;

use infill_wire::{self as wire, BackfillId, OutsideSource, OutsideState, RunId};
use serde::{Deserialize, Serialize};

pub(super) use self::locks::Footprint;
pub use self::locks::Obstacles;
pub use self::results::{
    AssetEdits, CodeEvidence, OutsideResult, PlacedResult, RecordedOutsideResult,
};
use super::SchedulerState;
use super::limits::written_by;
use crate::catalog::{AssetId, AssetSets, Graph};
use crate::partition::{PartitionSet, StoredSpan};
use crate::status::{DefinitionId, RunAtEdit, Timing};
use crate::text::StableHasher;
use crate::time::{self, UnixMillis, UnixSeconds};

/// All that is known of one outside run, apart from its results and its log. It is stored as JSON.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OutsideRun {
    /// From the same count as the ids of infill's own runs.
    pub id: RunId,
    /// What its reporter knows it by, so that hearing of it twice changes nothing.
    pub identity: String,
    /// What else it may be reported as, as when a tracked call of dbt is imported too.
    pub alias: Option<String>,
    /// Runs with the same number are parts of one job, or reports of it, and so do not overlap each other.
    pub family: i64,
    pub source: OutsideSource,
    /// Its command, or the name of its job or DAG.
    pub job: String,
    pub link: Option<String>,
    /// Who reported it.
    pub by: String,
    pub state: OutsideState,
    pub error: Option<String>,
    pub started_at: UnixMillis,
    pub ended_at: Option<UnixMillis>,
    /// When infill last heard of it.
    pub heard_at: UnixMillis,
    /// It is given up if it is still open by then.
    pub expires_at: UnixMillis,
    /// When it began and, as far as is known, how long it lasted.
    pub timing: Timing,
    /// The instant that decided which windows were open when it was seen to begin.
    pub began_at: Option<UnixSeconds>,
    /// Whether infill has heard of it while it was running. If not, it is a past run that is adopted.
    pub was_seen_running: bool,
    /// Only its end has been reported so far.
    pub lacks_beginning: bool,
    pub holds: Vec<Hold>,
    /// How many partitions of each asset it has results for.
    pub written: Vec<Written>,
    /// The runs that it is inside, and so does not wait for.
    pub inside: Vec<RunId>,
    /// The backfills that were launched inside it, and so do not wait for it.
    pub guests: Vec<BackfillId>,
    /// The runs that are to stop and go back in the queue, because it has waited long enough.
    pub preempts: Vec<RunId>,
    /// How much of its log has been received, and how long that is with its secrets masked.
    pub log_received: u64,
    pub log_stored: u64,
    /// What the events about it have said so far, for the code that reads them.
    pub events: serde_json::Value,
}

/// An asset that an outside run is writing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hold {
    pub asset: String,
    /// The partitions that the run has named. Without any it holds them all, and vouches for none.
    pub spans: Option<Vec<StoredSpan>>,
    /// The asset's definition when the run was seen to begin.
    pub definition: Option<DefinitionId>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Written {
    pub asset: String,
    pub partitions: u64,
}

impl Hold {
    pub fn new(graph: &Graph, asset: AssetId, named: Option<&PartitionSet>) -> Self {
        let asset = graph.asset(asset);
        Self {
            asset: asset.spec.name.clone(),
            spans: named.map(|set| asset.space.to_stored_spans(set)),
            definition: None,
        }
    }
}

impl OutsideRun {
    /// The number for a family or a clock that is known by `name`.
    pub fn number_for(name: &str) -> i64 {
        StableHasher::number_of(name).get()
    }

    /// The family of all that one run of an Airflow DAG does, however it is reported.
    pub fn family_of_dag_run(dag: &str, dag_run: &str) -> i64 {
        Self::number_for(&format!("airflow {dag} {dag_run}"))
    }

    pub fn is_open(&self) -> bool {
        matches!(self.state, OutsideState::Waiting | OutsideState::Running)
    }

    /// The partitions that it holds.
    pub fn held(&self, graph: &Graph) -> AssetSets {
        let mut held = self.named(graph);
        let unnamed = self.holds.iter().filter(|hold| hold.spans.is_none());
        for asset in unnamed.filter_map(|hold| graph.catalog.id_of(&hold.asset)) {
            held.add(asset, &graph.all_partitions(asset));
        }
        held
    }

    /// The partitions that it has said it writes.
    pub fn named(&self, graph: &Graph) -> AssetSets {
        let mut named = AssetSets::default();
        for hold in &self.holds {
            let Some(asset) = graph.catalog.id_of(&hold.asset) else { continue };
            hold.spans
                .iter()
                .flatten()
                .for_each(|span| named.add(asset, &written_by(graph, asset, span)));
        }
        named
    }

    pub fn held_assets(&self, graph: &Graph) -> Vec<AssetId> {
        self.holds.iter().filter_map(|hold| graph.catalog.id_of(&hold.asset)).collect()
    }

    /// Leaves `taken` to another run, where this one has named them.
    pub fn hand_over(&mut self, graph: &Graph, taken: &AssetSets) {
        let kept = self.named(graph).difference(taken);
        self.holds.retain_mut(|hold| {
            let Some((asset, spans)) = graph.catalog.id_of(&hold.asset).zip(hold.spans.as_mut())
            else {
                return true;
            };
            *spans = graph.asset(asset).space.to_stored_spans(kept.get(asset));
            !spans.is_empty()
        });
    }

    /// Where the run lies in the project as it was `before` an edit.
    pub fn at_edit(&self, before: &Graph) -> Vec<RunAtEdit> {
        let (named, began) = (self.named(before), self.timing.began);
        named
            .iter()
            .flat_map(|(asset, set)| set.spans().map(move |span| RunAtEdit { asset, span, began }))
            .collect()
    }

    /// The assets that it holds or has written, each once.
    pub fn asset_names(&self) -> Vec<String> {
        let held = self.holds.iter().map(|hold| &hold.asset);
        let mut names: Vec<String> =
            held.chain(self.written.iter().map(|written| &written.asset)).cloned().collect();
        names.sort();
        names.dedup();
        names
    }
}

impl From<&OutsideRun> for wire::OutsideRun {
    fn from(run: &OutsideRun) -> Self {
        Self {
            id: run.id,
            source: run.source,
            job: run.job.clone(),
            state: run.state,
            assets: run.asset_names(),
            partitions: run.written.iter().map(|written| written.partitions).sum(),
            by: run.by.clone(),
            started_at: time::format_utc(run.started_at.seconds()),
            seconds: run.ended_at.map(|ended_at| (ended_at - run.started_at) as f64 / 1000.0),
            error: run.error.clone(),
            link: run.link.clone(),
        }
    }
}

impl SchedulerState {
    /// A run that is waiting and holds nothing. It is not kept until [`Self::put_outside_run`] is called.
    pub fn new_outside_run(
        &mut self,
        source: OutsideSource,
        identity: String,
        job: String,
        by: &str,
    ) -> OutsideRun {
        self.last_run = self.last_run.next();
        OutsideRun {
            id: self.last_run,
            family: OutsideRun::number_for(&identity),
            identity,
            alias: None,
            source,
            job,
            link: None,
            by: by.to_owned(),
            state: OutsideState::Waiting,
            error: None,
            started_at: self.clock,
            ended_at: None,
            heard_at: self.clock,
            expires_at: self.clock,
            timing: Timing::default(),
            began_at: None,
            was_seen_running: false,
            lacks_beginning: false,
            holds: Vec::new(),
            written: Vec::new(),
            inside: Vec::new(),
            guests: Vec::new(),
            preempts: Vec::new(),
            log_received: 0,
            log_stored: 0,
            events: serde_json::Value::Null,
        }
    }

    pub fn put_outside_run(&mut self, mut run: OutsideRun) {
        self.next_revision();
        run.heard_at = self.clock;
        if run.is_open() && !run.holds.is_empty() {
            self.outside_runs.insert(run.id, run.clone());
        } else {
            self.outside_runs.remove(&run.id);
        }
        self.changes.outside_runs.insert(run.id, run);
    }

    /// Records that `run` begins at this very revision, with today's code. The facts of its assets must be loaded.
    pub fn begin_outside_run(&mut self, run: &mut OutsideRun) {
        for hold in &mut run.holds {
            let asset = self.graph().catalog.id_of(&hold.asset);
            hold.definition = asset.map(|asset| self.store_definition(asset));
        }
        run.timing = Timing { began: self.next_revision(), reported: None };
        (run.state, run.started_at, run.began_at) =
            (OutsideState::Running, self.clock, Some(self.graph().now));
        run.was_seen_running = true;
        run.preempts.clear();
    }

    /// The open runs that have been silent for too long.
    pub fn silent_outside_runs(&self) -> impl Iterator<Item = &OutsideRun> {
        self.outside_runs.values().filter(|run| run.expires_at <= self.clock)
    }
}
