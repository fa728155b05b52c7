//! Works out what a call of dbt that infill did not make has done to each partition, from its artifacts.

use std::collections::HashMap;

use infill_config::Secrets;
use infill_config::dbt::{CallOptions, ModelAsRun, ProjectAsRun};
use infill_core::catalog::dbt::{DbtModel, ModelKind};
use infill_core::catalog::{AssetId, AssetSets, Catalog, Graph, PickedSteps};
use infill_core::partition::{PartitionSet, Window};
use infill_core::schedule::{CodeEvidence, OutsideResult, OutsideRun};
use infill_core::status::{ClockTimes, Extent, PartitionOutcome};
use infill_core::time::{UnixMillis, UnixSeconds, parse_instant};
use infill_wire::{DbtArtifacts, Error, Result, words};
use rangemap::RangeSet;
use serde::Deserialize;
use serde_json::Value;

use super::errors::one_line;
use super::results::NodeResult;
use crate::context::SUCCESS;

/// The commands that write tables. Others, such as `compile`, report each model as a success too.
const BUILDING_COMMANDS: [&str; 5] = ["build", "run", "seed", "snapshot", "retry"];

/// One call of dbt, read and checked against the project.
pub struct OutsideCall {
    /// What messages call it.
    pub name: String,
    /// What the store knows it by.
    pub identity: String,
    pub command: String,
    pub times: ClockTimes,
    file: ResultsFile,
    project: ProjectAsRun,
    secrets: Secrets,
}

#[derive(Deserialize)]
struct ResultsFile {
    metadata: FileMetadata,
    results: Vec<NodeResult>,
    /// In seconds.
    #[serde(default)]
    elapsed_time: f64,
    #[serde(default)]
    args: Value,
}

#[derive(Deserialize)]
struct FileMetadata {
    invocation_id: String,
    generated_at: String,
}

/// What a call means for the project's assets.
#[derive(Default)]
pub struct CallResults {
    pub results: Vec<OutsideResult>,
    /// How many of dbt's results, apart from those of tests, say nothing of any partition.
    pub skipped: u64,
    pub warnings: Vec<String>,
}

impl OutsideCall {
    /// This may run `dbt parse`, and so blocks. It fails for results of another project or target.
    pub fn read(
        artifacts: DbtArtifacts,
        allowed_target: Option<&str>,
        catalog: &Catalog,
        secrets: &Secrets,
    ) -> Result<Self> {
        let DbtArtifacts { name, run_results, manifest } = artifacts;
        let name = if name.is_empty() {
            "run_results.json".to_owned()
        } else {
            words::shorten(&name, 300)
        };
        let refuse = |cause: &str| Error::invalid(cause).at(&name);
        let models = || catalog.assets.iter().filter_map(|asset| asset.spec.dbt_model());
        let project = &models()
            .next()
            .ok_or_else(|| {
                refuse("infill.toml has no [dbt] with models; `infill init --dbt DIR` shows one")
            })?
            .project;
        let file: ResultsFile = serde_path_to_error::deserialize(Value::Object(run_results))
            .map_err(|error| {
                refuse(&format!(
                    "it is no run_results.json of dbt 1.9 or later ({})",
                    words::shorten(&error.to_string(), 200)
                ))
            })?;
        let ended_at = parse_instant(&file.metadata.generated_at)
            .ok_or_else(|| refuse("`metadata.generated_at` is not a time"))?;

        // The variables that infill itself would pass to say which partition to build are no change of code.
        let mut vars = file.args["vars"].as_object().cloned().unwrap_or_default();
        vars.retain(|name, _| !models().any(|model| model.vars.contains_key(name)));
        let options = CallOptions { target: file.args["target"].as_str(), allowed_target, vars };
        let project = ProjectAsRun::read(manifest, options, project, secrets)
            .map_err(|error| error.at(&name))?;

        let identity = format!("dbt {}", words::shorten(&file.metadata.invocation_id, 200));
        let began_at = ended_at - (file.elapsed_time.clamp(0.0, 1e9) * 1000.0).ceil() as i64;
        let command = file.args["invocation_command"]
            .as_str()
            .map_or_else(|| "dbt".to_owned(), |line| one_line(line, secrets));
        let times = ClockTimes { clock: OutsideRun::number_for(&identity), began_at, ended_at };
        Ok(Self { name, identity, command, times, file, project, secrets: secrets.clone() })
    }

    /// The asset of each of dbt's results that has one.
    fn nodes<'a>(
        &'a self,
        catalog: &'a Catalog,
    ) -> impl Iterator<Item = (AssetId, &'a NodeResult)> {
        let models = catalog.assets.iter().enumerate();
        let by_id: HashMap<&str, AssetId> = models
            .filter_map(|(id, asset)| Some((&*asset.spec.dbt_model()?.unique_id, id)))
            .collect();
        self.file.results.iter().filter_map(move |node| {
            // infill never builds a snapshot, so its asset is a source.
            let snapshot = || {
                let as_run = self
                    .project
                    .models
                    .get(&node.unique_id)
                    .filter(|_| node.unique_id.starts_with("snapshot."))?;
                catalog.id_of(&as_run.asset_name).filter(|id| catalog.assets[*id].spec.is_source())
            };
            Some((by_id.get(&*node.unique_id).copied().or_else(snapshot)?, node))
        })
    }

    pub fn assets(&self, catalog: &Catalog) -> Vec<AssetId> {
        self.nodes(catalog).map(|(asset, _)| asset).collect()
    }

    /// How many results it has, apart from those of tests and hooks.
    pub fn model_count(&self) -> u64 {
        let is_model = |node: &&NodeResult| {
            ["model.", "seed.", "snapshot."].iter().any(|kind| node.unique_id.starts_with(kind))
        };
        self.file.results.iter().filter(is_model).count() as u64
    }

    /// `named` has the partitions that the job is known to be for, which only a microbatch model says by itself.
    pub fn results(&self, graph: &Graph, named: &AssetSets) -> CallResults {
        let mut found = CallResults { skipped: self.model_count(), ..CallResults::default() };
        let command = self.file.args["which"].as_str().unwrap_or("build");
        if !BUILDING_COMMANDS.contains(&command) {
            found.warnings.push(format!(
                "{}: `dbt {command}` builds nothing, so nothing is recorded of it",
                self.name
            ));
            return found;
        }
        if self.is_a_trial() {
            found.warnings.push(format!(
                "{}: --empty and --sample leave out rows, so what they wrote counts as interrupted",
                self.name
            ));
        } else if !self.has_its_own_manifest() {
            found.warnings.push(format!("{}: the manifest beside it is of another call of dbt, so it cannot show which code ran", self.name));
        }
        let nodes: HashMap<AssetId, &NodeResult> =
            self.nodes(&graph.catalog).filter(|(_, node)| !node.was_skipped()).collect();
        let mut assets: Vec<AssetId> = nodes.keys().copied().collect();
        assets.sort_unstable();
        let mut unplaced = Vec::new();
        for asset in assets {
            let results = self.results_of(graph, asset, &nodes, named.get(asset));
            if results.is_empty() {
                unplaced.push(graph.asset(asset).spec.name.clone());
            } else {
                found.skipped = found.skipped.saturating_sub(1);
            }
            found.results.extend(results);
        }
        if !unplaced.is_empty() {
            let names = words::shorten(&words::list(&unplaced), 300);
            found.warnings.push(format!(
                "{}: it names no partition that {names} has, so nothing is recorded of that",
                self.name
            ));
        }
        found
    }

    fn is_a_trial(&self) -> bool {
        self.file.args["empty"] == true || !self.file.args["sample"].is_null()
    }

    fn has_its_own_manifest(&self) -> bool {
        self.project.invocation_id.as_ref() == Some(&self.file.metadata.invocation_id)
    }

    fn result_of(&self, unique_id: &str) -> Option<&NodeResult> {
        self.file.results.iter().find(|node| node.unique_id == unique_id)
    }

    fn times_of(&self, node: &NodeResult) -> ClockTimes {
        let instants = |phase: &super::results::Phase| {
            [&phase.started_at, &phase.completed_at].map(|at| at.as_deref().and_then(parse_instant))
        };
        let instants: Vec<UnixMillis> = node.timing.iter().flat_map(instants).flatten().collect();
        let both = instants.iter().min().zip(instants.iter().max());
        both.map_or(self.times, |(began_at, ended_at)| ClockTimes {
            began_at: *began_at,
            ended_at: *ended_at,
            ..self.times
        })
    }

    fn results_of(
        &self,
        graph: &Graph,
        id: AssetId,
        nodes: &HashMap<AssetId, &NodeResult>,
        named: &PartitionSet,
    ) -> Vec<OutsideResult> {
        let (asset, node) = (graph.asset(id), nodes[&id]);
        let (model, as_run) = (asset.spec.dbt_model(), self.project.models.get(&node.unique_id));
        let is_full_refresh = model.is_some_and(|model| model.allows_full_refresh)
            && (self.file.args["full_refresh"] == true
                || as_run.is_some_and(|model| model.is_always_refreshed));
        let times = self.times_of(node);
        // dbt keeps to the order of the dependencies that it knows, and only times can vouch for others.
        let is_ahead_of_inputs = graph.catalog.staling_inputs(id).any(|edge| {
            let is_unknown = |input: &NodeResult| {
                model.is_some_and(|model| !model.input_ids.contains(&input.unique_id))
            };
            let input = nodes.get(&edge.upstream).filter(|_| edge.upstream != id);
            input.is_some_and(|input| {
                is_unknown(input) && self.times_of(input).ended_at > times.began_at
            })
        });
        let template = OutsideResult {
            code: model.map_or(CodeEvidence::Nothing, |model| {
                self.evidence_of_code(model, as_run, is_full_refresh)
            }),
            times: Some(times),
            is_ahead_of_inputs,
            metadata: node
                .row_count_line()
                .and_then(|line| line["metadata"].as_object().cloned())
                .unwrap_or_default(),
            ..OutsideResult::new(id, PartitionSet::default(), SUCCESS)
        };
        let message = one_line(node.message.as_deref().unwrap_or_default(), &self.secrets);
        let failure =
            PartitionOutcome::Failed { error: format!("dbt reported {}: {message}", node.status) };
        let success = model.map_or(SUCCESS, |model| self.outcome_of_built(model));

        let pieces = if node.has_batches() && asset.space.time.is_some() {
            let [built, touched] = covered_by(graph, id, &node.built_batches(), named);
            let [_, failed] = covered_by(graph, id, &node.failed_batches(), named);
            // A full refresh starts the table afresh, and so drops every day that it does not build.
            let dropped = if is_full_refresh && !touched.is_empty() {
                graph.all_partitions(id)
            } else {
                PartitionSet::default()
            };
            vec![
                (
                    dropped.difference(&built).difference(&failed),
                    PartitionOutcome::Interrupted,
                    Extent::Whole,
                ),
                (
                    touched.difference(&built).difference(&failed).difference(&dropped),
                    success.clone(),
                    Extent::Part,
                ),
                (built.difference(&failed), success, Extent::Whole),
                (failed, failure, Extent::Whole),
            ]
        } else {
            let is_partitioned = asset.spec.is_partitioned();
            let partitions = if is_partitioned { named.clone() } else { graph.all_partitions(id) };
            let is_incremental = model.is_some_and(|model| {
                matches!(model.kind, ModelKind::Incremental | ModelKind::Microbatch)
            });
            let extent = if is_incremental && !is_partitioned && !is_full_refresh {
                Extent::Additions
            } else {
                Extent::Whole
            };
            vec![(partitions, if node.has_succeeded() { success } else { failure }, extent)]
        };
        let pieces = pieces.into_iter().filter(|(partitions, ..)| !partitions.is_empty());
        pieces
            .map(|(partitions, outcome, extent)| OutsideResult {
                partitions,
                outcome,
                extent,
                ..template.clone()
            })
            .collect()
    }

    fn evidence_of_code(
        &self,
        model: &DbtModel,
        as_run: Option<&ModelAsRun>,
        is_full_refresh: bool,
    ) -> CodeEvidence {
        let was_made = |view: &String| self.result_of(view).is_some_and(NodeResult::has_succeeded);
        match as_run {
            _ if !self.has_its_own_manifest() => CodeEvidence::Nothing,
            Some(as_run) if as_run.has_todays_code => {
                let has_taken_effect = as_run.views.iter().all(was_made)
                    && (is_full_refresh || !model.is_only_refreshed);
                if has_taken_effect { CodeEvidence::Todays } else { CodeEvidence::TodaysInPart }
            }
            _ => CodeEvidence::Other,
        }
    }

    /// What dbt has built fails if a test that the configuration asks for does.
    fn outcome_of_built(&self, model: &DbtModel) -> PartitionOutcome {
        let mut tests = model.tests.iter().filter_map(|id| self.result_of(id));
        match tests.find(|test| ["fail", "error"].contains(&&*test.status)) {
            Some(test) => {
                let name = test.unique_id.split('.').nth(2).unwrap_or_default();
                let message = one_line(test.message.as_deref().unwrap_or_default(), &self.secrets);
                PartitionOutcome::Failed { error: format!("a dbt test failed: {name}: {message}") }
            }
            None if self.is_a_trial() => PartitionOutcome::Interrupted,
            None => SUCCESS,
        }
    }
}

/// The partitions that `batches` cover whole, and those that they touch. A batch names no key, so with keys these
/// are only among the `named`.
fn covered_by(
    graph: &Graph,
    asset: AssetId,
    batches: &RangeSet<UnixSeconds>,
    named: &PartitionSet,
) -> [PartitionSet; 2] {
    let space = &graph.asset(asset).space;
    let mut sets: [PartitionSet; 2] = Default::default();
    for (time, batch) in
        space.time.iter().flat_map(|time| batches.iter().map(move |batch| (time, batch)))
    {
        let PickedSteps { whole, touched } =
            PickedSteps::within(time, Window { start: batch.start, end: batch.end }, batch.end);
        for (set, steps) in sets.iter_mut().zip([whole, touched]) {
            let steps = space.writable(&steps, graph.now);
            set.add(&if space.keys.is_some() {
                named.in_steps(steps)
            } else {
                space.across_lanes(steps)
            });
        }
    }
    sets
}
