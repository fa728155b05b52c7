//! A plan as people see it before they launch.

use std::collections::{BTreeMap, HashMap};

use infill_wire::{
    BackfillId, Blocker, Estimate, Fix, InputProblem, Notice, PlannedAsset, Preview, Reason,
    StatusCounts, words,
};

use super::holes::left_stale_by;
use super::trial::MAX_INPUT_RUNS;
use super::{Load, Plan, Usage, describe_blockers, estimate};
use crate::catalog::{AssetId, AssetSets, Graph};
use crate::partition::PartitionSet;
use crate::status::Statuses;

impl Plan {
    /// `in_flight` is the unfinished work of each open backfill.
    pub fn preview(
        &self,
        statuses: &Statuses,
        usage: &HashMap<AssetId, Usage>,
        in_flight: &[(BackfillId, &AssetSets)],
    ) -> Preview {
        let graph = &statuses.graph;
        let assets: Vec<PlannedAsset> =
            self.batching.keys().map(|id| self.planned_asset(graph, *id)).collect();
        let load = |(id, asset): (&AssetId, &PlannedAsset)| Load {
            asset: *id,
            partitions: asset.partitions,
            runs: asset.runs,
            usage: usage.get(id).copied().unwrap_or_default(),
        };
        let loads: Vec<Load> = self.batching.keys().zip(&assets).map(load).collect();
        let estimate = estimate(graph, &loads, &self.settings);
        let blockers =
            describe_blockers(statuses, &self.blocked, &self.work, self.request.keep_downstream);
        let left_stale = self.left_stale(statuses);

        let plain = |message: String| Notice { message, fix: None };
        let mut notices: Vec<Notice> = self.scope.warnings.iter().cloned().map(plain).collect();
        notices.extend(blockers.iter().filter_map(|blocker| self.blocked_notice(graph, blocker)));
        notices.extend(self.left_stale_notice(graph, &left_stale));
        notices.extend(self.full_refresh_warnings(graph).map(plain));
        notices.extend(self.source_warnings(graph).map(plain));
        notices.extend(self.no_input_warnings(graph).into_iter().map(plain));
        notices.extend(self.overlap_warnings(in_flight).map(plain));
        notices.extend(self.guard_warnings(graph, &estimate).into_iter().map(plain));

        let mut selected = StatusCounts::default();
        self.scope.selected.iter().for_each(|(asset, set)| selected += statuses.counts(asset, set));
        let declaring = self.batching.keys().copied().chain(self.scope.selected.assets());
        Preview {
            digest: self.digest.clone(),
            selected,
            partitions: self.work.len(),
            runs: assets.iter().map(|asset| asset.runs).sum(),
            blocked: self.blocked.len(),
            leaves_stale: left_stale.len(),
            assets,
            blockers,
            estimate,
            params: declaring.flat_map(|asset| self.params(graph, asset)).collect(),
            warnings: notices.iter().map(|notice| notice.message.clone()).collect(),
            notices,
        }
    }

    fn planned_asset(&self, graph: &Graph, id: AssetId) -> PlannedAsset {
        let (asset, work) = (graph.asset(id), self.work.get(id));
        let downstream = work.intersection(self.scope.downstream.get(id));
        let selected = work.difference(&downstream).count_shared(self.scope.selected.get(id));
        let reasons = [
            (Reason::Selected, selected),
            (Reason::Downstream, downstream.len()),
            (Reason::Upstream, work.len() - selected - downstream.len()),
        ];
        PlannedAsset {
            asset: asset.spec.name.clone(),
            partitions: work.len(),
            runs: self.batching[&id].count_runs(work),
            blocked: self.blocked.get(id).len(),
            selection: asset.space.selection(work),
            window: asset.space.describe_window(work),
            reasons: reasons
                .into_iter()
                .filter(|(_, count)| *count > 0)
                .collect::<BTreeMap<_, _>>(),
            version: asset.spec.version.clone(),
            batch: self.batching[&id].size,
        }
    }

    /// With ignore-upstream this reaches back into the work, where it builds on what it left stale.
    fn left_stale(&self, statuses: &Statuses) -> AssetSets {
        let outside = left_stale_by(statuses, &self.work, self.request.keep_downstream);
        statuses.spread_staleness(outside, |asset, set| set.intersection(self.work.get(asset)))
    }

    fn blocked_notice(&self, graph: &Graph, blocker: &Blocker) -> Option<Notice> {
        let source = graph
            .catalog
            .id_of(&blocker.input)
            .map(|id| graph.asset(id))
            .filter(|it| it.spec.is_source());
        let (remedy, fix) = match blocker.problem {
            InputProblem::Blocked => return None,
            InputProblem::NotYet => (String::new(), None),
            _ if let Some(source) = source => {
                let verb = if source.spec.scan.is_some() { "scan" } else { "mark" };
                (
                    format!(
                        "; {} is a source, so {verb} it once its data is there",
                        source.spec.name
                    ),
                    None,
                )
            }
            _ => ("; --upstream includes them".to_owned(), Some(Fix::Upstream)),
        };
        Some(Notice { message: format!("{}{remedy}", blocker.message), fix })
    }

    fn left_stale_notice(&self, graph: &Graph, left_stale: &AssetSets) -> Option<Notice> {
        let names: Vec<&str> =
            left_stale.iter().map(|(asset, _)| &*graph.asset(asset).spec.name).collect();
        let unplanned = left_stale.difference(&self.scope.planned);
        let is_fixable = unplanned.iter().any(|(asset, _)| !graph.asset(asset).spec.is_source());
        let remedy = if is_fixable { "; --downstream rebuilds them" } else { "" };
        let (count, names) =
            (words::count(left_stale.len(), "partition"), words::shorten(&names.join(", "), 120));
        (!left_stale.is_empty()).then(|| Notice {
            message: format!("this leaves {count} of {names} stale{remedy}"),
            fix: is_fixable.then_some(Fix::Downstream),
        })
    }

    fn full_refresh_warnings(&self, graph: &Graph) -> impl Iterator<Item = String> {
        let assets = self.work.iter().map(|(id, _)| graph.asset(id));
        assets.filter(|it| it.spec.needs_full_refresh().is_some()).map(|asset| match self.request.full_refresh {
            true => format!("the full refresh drops {}, and builds it from what its inputs hold now", asset.spec.name),
            false => format!("{} is incremental, so if its table is there already this only adds what is new", asset.spec.name),
        })
    }

    /// Only for sources that were asked for by name: `*` is expected to match some.
    fn source_warnings(&self, graph: &Graph) -> impl Iterator<Item = String> {
        let named =
            self.request.assets.iter().filter_map(|it| graph.catalog.id_of(it.trim_matches('+')));
        named.map(|id| graph.asset(id)).filter(|asset| asset.spec.is_source()).map(|asset| {
            format!(
                "{} is a source, which is never run; mark it, or choose the assets that read it",
                asset.spec.name
            )
        })
    }

    fn no_input_warnings(&self, graph: &Graph) -> Vec<String> {
        let mut warnings = Vec::new();
        for (asset, work) in self.work.iter() {
            // The first link of a chain has no past by design.
            let in_same_loop = |other: AssetId| {
                graph
                    .catalog
                    .project
                    .loops
                    .iter()
                    .any(|it| it.assets.contains(&asset) && it.assets.contains(&other))
            };
            for edge in graph.catalog.inputs(asset).filter(|edge| !in_same_loop(edge.upstream)) {
                let fed: PartitionSet = graph.downstream_of(edge, &graph.upstream_of(edge, work));
                let unfed = work.difference(&fed);
                if !unfed.is_empty() {
                    warnings.push(format!(
                        "{} has nothing for {} of {} ({}), which would run without it",
                        graph.asset(edge.upstream).spec.name,
                        words::count(unfed.len(), "partition"),
                        graph.asset(asset).spec.name,
                        words::shorten(&graph.asset(asset).space.selection(&unfed), 80),
                    ));
                }
            }
        }
        warnings
    }

    fn overlap_warnings(
        &self,
        in_flight: &[(BackfillId, &AssetSets)],
    ) -> impl Iterator<Item = String> {
        let shared =
            in_flight.iter().map(|(id, theirs)| (id, self.work.intersection(theirs).len()));
        shared.filter(|(_, count)| *count > 0).map(|(id, count)| {
            let count = words::count(count, "partition");
            format!("this overlaps backfill {id}, which has yet to build {count} of it; the two will take turns")
        })
    }

    fn guard_warnings(&self, graph: &Graph, estimate: &Estimate) -> Vec<String> {
        let left_out = self.trial.iter().flat_map(|trial| &trial.left_out).map(|asset| {
            let name = &graph.asset(*asset).spec.name;
            format!("the trial leaves out {name}, which would need over {MAX_INPUT_RUNS} runs of its inputs")
        });
        let over_budget =
            self.settings.budget.zip(estimate.cost).filter(|(budget, cost)| cost > budget);
        let over_budget = over_budget.map(|(budget, cost)| {
            let (budget, cost) = (words::amount(budget), words::amount(cost));
            format!("the estimated cost of {cost} is over the budget of {budget}, so this would pause midway")
        });
        left_out.chain(over_budget).collect()
    }
}
