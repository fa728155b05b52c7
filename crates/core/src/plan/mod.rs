//! A request and the statuses give an immutable plan. Pure.

mod batches;
mod blockers;
mod estimate;
mod holes;
mod params;
mod preview;
mod scope;
mod trial;

use std::collections::BTreeMap;

pub use batches::{Batching, waits};
pub use blockers::describe_blockers;
pub use estimate::{Load, Usage, estimate};
pub use holes::{blocked_in, reading_holes};
use infill_wire::{Error, Request, Result, Settings};

use self::scope::Scope;
use self::trial::Trial;
use crate::catalog::{AssetId, AssetSets, Catalog, Direction, Flow, Graph, Param};
use crate::partition::StoredSpan;
use crate::status::Statuses;
use crate::text::Fingerprint;

pub struct Plan {
    pub request: Request,
    pub settings: Settings,
    pub scope: Scope,
    /// What will run.
    pub work: AssetSets,
    pub blocked: AssetSets,
    pub batching: BTreeMap<AssetId, Batching>,
    pub trial: Option<Trial>,
    pub digest: String,
}

/// The assets whose facts a plan for `request` needs.
pub fn assets_involved(catalog: &Catalog, request: &Request) -> Result<Vec<AssetId>> {
    Ok(catalog.lineage(&catalog.choose(&request.assets)?.assets, Direction::Down))
}

impl Plan {
    pub fn new(statuses: &Statuses, request: &Request) -> Result<Self> {
        let graph = &statuses.graph;
        let mut chosen = graph.catalog.choose(&request.assets)?;
        chosen.upstream |= request.upstream;
        chosen.downstream |= request.downstream;
        check_options(request)?;
        let settings = Settings::default().tuned(&request.tuning)?;

        let scope = Scope::new(statuses, &chosen, request)?;
        params::check(graph, &chosen, &scope.planned, request)?;
        let blocked = if request.ignore_upstream {
            AssetSets::default()
        } else {
            blocked_in(statuses, &scope.planned, request.keep_downstream)
        };
        let work = scope.planned.difference(&blocked);
        check_overwrites(graph, &scope.planned)?;
        check_restatements(statuses, &scope.planned, request)?;
        if settings.newest_first {
            check_newest_first(graph, &work)?;
        }
        let size = |asset: AssetId| graph.asset(asset).spec.batch_size(request.batch);
        let batching = Batching::for_plan(graph, &scope.planned, size);
        let trial = request
            .trial
            .map(|runs| Trial::new(graph, &work, &batching, runs, settings.newest_first));
        let request = request.clone();
        let mut plan = Self {
            request,
            settings,
            scope,
            work,
            blocked,
            batching,
            trial,
            digest: String::new(),
        };
        plan.digest = plan.digest(graph);
        Ok(plan)
    }

    pub fn is_empty(&self) -> bool {
        self.scope.planned.is_empty()
    }

    /// The asset's parameters with this plan's values.
    pub fn params(&self, graph: &Graph, asset: AssetId) -> BTreeMap<String, String> {
        let value = |(name, param): (&String, &Param)| {
            (name.clone(), self.request.params.get(name).unwrap_or(&param.default).clone())
        };
        graph.asset(asset).spec.params.iter().map(value).collect()
    }

    /// Covers what would be built and how, but not how fast.
    fn digest(&self, graph: &Graph) -> String {
        let mut digest = Fingerprint::default();
        let Request { ignore_upstream, keep_downstream, full_refresh, .. } = self.request;
        digest.add([ignore_upstream, keep_downstream, full_refresh].map(u8::from));
        for (id, batching) in &self.batching {
            let asset = graph.asset(*id);
            digest.add(&asset.spec.name).add(&asset.spec.version).add(batching.size.to_be_bytes());
            digest.add(
                asset.spec.time.as_ref().map(|time| time.calendar.stored()).unwrap_or_default(),
            );
            for (name, value) in self.params(graph, *id) {
                digest.add(name).add(value);
            }
            for sets in [&self.work, &self.blocked, &self.scope.forced] {
                digest.add([]);
                for span in sets.get(*id).spans() {
                    let StoredSpan { key, window } = asset.space.store(&span);
                    digest
                        .add(key)
                        .add(window.start.0.to_be_bytes())
                        .add(window.end.0.to_be_bytes());
                }
            }
        }
        digest.hex(8)
    }
}

fn check_options(request: &Request) -> Result<()> {
    let problem = if request.all && request.only.is_some() {
        "--all and --only contradict each other; keep one"
    } else if request.only.as_ref().is_some_and(Vec::is_empty) {
        "--only names no status; choose from missing, failed and stale"
    } else if request.batch == Some(0) {
        "--batch must be at least 1"
    } else if request.trial == Some(0) {
        "--trial must be at least 1; leave it out for no trial"
    } else {
        return Ok(());
    };
    Err(Error::invalid(problem))
}

/// Refuses a dbt model whose run for some partitions would drop all the others.
fn check_overwrites(graph: &Graph, planned: &AssetSets) -> Result<()> {
    let refusal = planned.iter().find_map(|(asset, _)| graph.asset(asset).spec.overwrite_refusal());
    refusal.map_or(Ok(()), |refusal| Err(Error::invalid(refusal)))
}

/// Refuses to build again what dbt would leave as it is, while exiting 0.
fn check_restatements(statuses: &Statuses, planned: &AssetSets, request: &Request) -> Result<()> {
    for (id, set) in planned.iter() {
        let asset = statuses.graph.asset(id);
        let Some(model) = asset.spec.needs_full_refresh() else { continue };
        let was_built =
            set.partitions().any(|partition| statuses.fact(id, partition).built.is_some());
        let remedy = match (request.full_refresh, model.allows_full_refresh) {
            (true, true) => continue,
            (false, _) if !was_built => continue,
            (_, true) => "pass --full-refresh to rebuild it from scratch",
            (_, false) => "drop the full_refresh=false that makes dbt ignore a full refresh",
        };
        return Err(Error::invalid(format!(
            "{} is an ordinary incremental dbt model, so a run would restate nothing; {remedy}, give it \
             `partitions`, or leave it out",
            asset.spec.name
        )));
    }
    Ok(())
}

/// Refuses newest-first where the work builds on its own past.
pub fn check_newest_first(graph: &Graph, work: &AssetSets) -> Result<()> {
    for cycle in graph.catalog.project.loops.iter().filter(|it| it.flow == Flow::Past) {
        let edges = cycle.assets.clone().flat_map(|asset| graph.catalog.inputs(asset));
        for edge in
            edges.filter(|edge| cycle.assets.contains(&edge.upstream) && edge.offsets.first < 0)
        {
            if !graph.reading(edge, work.get(edge.downstream), work.get(edge.upstream)).is_empty() {
                let name = &graph.asset(edge.downstream).spec.name;
                return Err(Error::invalid(format!(
                    "--newest-first cannot apply: {name} builds on its own past, so it has to run \
                     oldest first; drop the option, or leave {name} out"
                )));
            }
        }
    }
    Ok(())
}
