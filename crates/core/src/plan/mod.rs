//! Turns a request and the present statuses into a plan: which partitions to build, in which runs.
//!
//! `reach` reads the selection, `scope` decides what the request covers, `blocked` which of that
//! lacks an input, `batches` how it is cut into runs, and `trial` which runs go first on trial.
//! `preview` describes the result. Planning changes nothing; the scheduler launches a plan.

mod batches;
mod blocked;
mod blockers;
mod checks;
mod dbt_warnings;
mod estimate;
mod params;
mod preview;
mod reach;
mod restatement;
mod scope;
mod staging;
mod trial;

use std::collections::BTreeMap;

pub use batches::{Batching, waits_for_inputs};
pub use blocked::{blocked_in, reading_holes};
pub use blockers::describe_blockers;
pub use checks::{check_newest_first, leave_out_unusable};
pub use estimate::{Usage, Workload, estimate};
use infill_wire::{Error, Request, Result, Settings};

pub use self::reach::assets_selected_from;
pub use self::restatement::RestatementRefusal;
use self::scope::Scope;
use self::trial::Trial;
use crate::catalog::{AssetId, AssetSets, Catalog, ChosenAssets, Direction, Graph, ParamSpec};
use crate::partition::StoredSpan;
use crate::status::Statuses;
use crate::text::StableHasher;

/// What a backfill would build, and how. It holds for the statuses that it was made from.
pub struct Plan {
    pub request: Request,
    /// The usable assets that the request names, and whether it asks for their inputs and dependants.
    pub chosen: ChosenAssets,
    /// The default settings, with the request's changes applied.
    pub settings: Settings,
    pub scope: Scope,
    /// The planned partitions that will run.
    pub work: AssetSets,
    /// The planned partitions that cannot run, for want of an input.
    pub blocked: AssetSets,
    /// How each planned asset is cut into runs.
    pub batching: BTreeMap<AssetId, Batching>,
    pub trial: Option<Trial>,
    /// For each asset that a pattern matched but that is left out as unusable, the reason.
    pub refused: Vec<String>,
    /// A hash of the work, by which a launch can tell that it is what was previewed.
    pub digest: String,
}

/// The assets whose facts a plan for `request` needs.
pub fn assets_involved(catalog: &Catalog, request: &Request) -> Result<Vec<AssetId>> {
    Ok(catalog.lineage(&catalog.choose(&request.patterns())?.assets, Direction::Down))
}

impl Plan {
    /// Plans `request`, or fails with what is wrong with it. The facts of [`assets_involved`], and
    /// of their inputs, must be loaded.
    pub fn new(statuses: &Statuses, request: &Request) -> Result<Self> {
        let graph = &statuses.graph;
        let mut chosen = choose_assets(&graph.catalog, request)?;
        let refused = checks::leave_out_unusable(graph, &mut chosen.assets, &request.assets)?;
        checks::check_options(request)?;
        let settings = Settings::default().tuned(&request.tuning)?;
        crate::schedule::Hours::of(&settings)?;

        let scope = Scope::new(statuses, &chosen, request)?;
        scope.planned.iter().try_for_each(|(asset, _)| graph.check_usable(asset))?;
        params::check(graph, &chosen, &scope.planned, request)?;
        if request.stage
            && let Some(refusal) = staging::staging_refusal(graph, &scope.planned)
        {
            return Err(Error::invalid(refusal));
        }
        let unrestatable =
            checks::find_unrestatable(statuses, &chosen.assets, &scope.planned, request)?;
        let blocked = find_blocked(statuses, &scope.planned, unrestatable, request);
        let work = scope.planned.difference(&blocked);
        if settings.newest_first {
            check_newest_first(graph, &work)?;
        }

        let batch_size = |asset: AssetId| graph.asset(asset).spec.batch_size(request.batch);
        let batching = Batching::for_plan(graph, &scope.planned, batch_size);
        let trial = request
            .trial
            .map(|runs| Trial::new(graph, &work, &batching, runs, settings.newest_first));
        let request = request.clone();
        let mut plan = Self {
            request,
            chosen,
            settings,
            scope,
            work,
            blocked,
            batching,
            trial,
            refused,
            digest: String::new(),
        };
        plan.digest = plan.compute_digest(graph);
        Ok(plan)
    }

    /// Whether nothing is planned, not even a blocked partition.
    pub fn is_empty(&self) -> bool {
        self.scope.planned.is_empty()
    }

    /// The asset's parameters, with the request's values in place of their defaults.
    pub fn params(&self, graph: &Graph, asset: AssetId) -> BTreeMap<String, String> {
        let value = |(name, param): (&String, &ParamSpec)| {
            (name.clone(), self.request.params.get(name).unwrap_or(&param.default).clone())
        };
        graph.asset(asset).spec.params.iter().map(value).collect()
    }

    /// Hashes what would be built and how. Settings that only decide how fast are left out.
    fn compute_digest(&self, graph: &Graph) -> String {
        let mut digest = StableHasher::default();
        let Request { ignore_upstream, keep_downstream, full_refresh, .. } = self.request;
        digest.add([ignore_upstream, keep_downstream, full_refresh].map(u8::from));
        if self.request.stage {
            digest.add(if self.request.publish { "stage and publish" } else { "stage" });
        }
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
                // The empty item separates the sets, so that moving a span between them shows.
                digest.add([]);
                for span in sets.get(*id).spans() {
                    let StoredSpan { key, window } = asset.space.to_stored(&span);
                    digest
                        .add(key)
                        .add(window.start.0.to_be_bytes())
                        .add(window.end.0.to_be_bytes());
                }
            }
        }
        digest.finish_hex(8)
    }
}

/// The assets that the request names. `+name` and `name+` mean the same as the two options.
fn choose_assets(catalog: &Catalog, request: &Request) -> Result<ChosenAssets> {
    let mut chosen = catalog.choose(&request.patterns())?;
    chosen.upstream |= request.upstream;
    chosen.downstream |= request.downstream;
    // An excluded asset matters only as the place from which its dependants or inputs are reached.
    if !chosen.downstream && !chosen.upstream {
        chosen.assets = chosen.without_excluded();
    }
    if chosen.assets.is_empty() {
        return Err(Error::invalid("--exclude leaves no asset; choose more, or exclude less"));
    }
    Ok(chosen)
}

/// `unrestatable`, and the rest of `planned` that cannot be built.
fn find_blocked(
    statuses: &Statuses,
    planned: &AssetSets,
    unrestatable: AssetSets,
    request: &Request,
) -> AssetSets {
    if request.ignore_upstream {
        return unrestatable;
    }
    let mut blocked = statuses.graph.spread(unrestatable, Direction::Down, |edge, set| {
        set.intersection(planned.get(edge.downstream))
    });
    blocked.add_all(&blocked_in(statuses, planned, request.keep_downstream));
    blocked
}
