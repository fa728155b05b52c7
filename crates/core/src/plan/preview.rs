//! Describes a plan to the person who is about to launch it: its counts, estimate and warnings.

use std::collections::{BTreeMap, HashMap};

use infill_wire::{
    BackfillId, Blocker, Estimate, Fix, InputProblem, Notice, PlannedAsset, Preview, Reason,
    Request, words,
};

use super::blocked::left_stale_by;
use super::trial::MAX_INPUT_RUNS;
use super::{Plan, RestatementRefusal, Usage, Workload, describe_blockers, estimate};
use crate::catalog::{AssetId, AssetSets, Graph};
use crate::partition::PartitionSet;
use crate::status::Statuses;

/// The warning about overlap names no more backfills than this.
const MAX_OVERLAPS_NAMED: usize = 5;

impl Plan {
    /// `usage` is what each asset's earlier runs took, for the estimate. `in_flight` is the
    /// unfinished work of each open backfill, for the warning about overlap.
    pub fn preview(
        &self,
        statuses: &Statuses,
        usage: &HashMap<AssetId, Usage>,
        in_flight: &[(BackfillId, &AssetSets)],
    ) -> Preview {
        let graph = &statuses.graph;
        let usage_of = |id: &AssetId| usage.get(id).copied().unwrap_or_default();
        let assets: Vec<PlannedAsset> =
            self.batching.keys().map(|id| self.planned_asset(graph, *id, usage_of(id))).collect();
        let workload = |(id, asset): (&AssetId, &PlannedAsset)| Workload {
            asset: *id,
            partitions: asset.partitions,
            runs: asset.runs,
            usage: usage_of(id),
        };
        let workloads: Vec<Workload> = self.batching.keys().zip(&assets).map(workload).collect();
        let estimate = estimate(graph, &workloads, &self.settings);
        let Request { keep_downstream, full_refresh, .. } = self.request;
        let blockers =
            describe_blockers(statuses, &self.blocked, &self.work, keep_downstream, full_refresh);
        let left_stale = self.left_stale(statuses);

        let notices = self.notices(statuses, &blockers, &left_stale, in_flight, &estimate);

        let selected = statuses.total_counts(&self.scope.selected);
        let declaring = self.batching.keys().copied().chain(self.scope.selected.assets());
        Preview {
            digest: self.digest.clone(),
            selected,
            partitions: self.work.len(),
            runs: assets.iter().map(|asset| asset.runs).sum(),
            blocked: self.blocked.len(),
            leaves_stale: left_stale.len(),
            left_final: self.scope.left_final.len(),
            refused: self.refused.clone(),
            cannot_stage: super::staging::staging_refusal(graph, &self.scope.planned),
            assets,
            blockers,
            estimate,
            params: declaring.flat_map(|asset| self.params(graph, asset)).collect(),
            warnings: notices.iter().map(|notice| notice.message.clone()).collect(),
            notices,
        }
    }

    /// Every warning, in the order shown, each with the option that would fix it if there is one.
    fn notices(
        &self,
        statuses: &Statuses,
        blockers: &[Blocker],
        left_stale: &AssetSets,
        in_flight: &[(BackfillId, &AssetSets)],
        estimate: &Estimate,
    ) -> Vec<Notice> {
        let graph = &statuses.graph;
        let mut notices: Vec<Notice> =
            self.scope.warnings.iter().cloned().map(Notice::plain).collect();
        notices
            .extend(blockers.iter().filter_map(|blocker| self.blocked_notice(statuses, blocker)));
        notices.extend(self.past_range_notice(graph));
        notices.extend(self.final_notice(graph));
        notices.extend(self.left_stale_notice(graph, left_stale));
        let asset_warnings = self.batching.keys().filter_map(|asset| graph.warning_about(*asset));
        notices.extend(self.refused.iter().cloned().chain(asset_warnings).map(Notice::plain));
        notices.extend(self.dbt_warnings(statuses).into_iter().map(Notice::plain));
        notices.extend(self.source_warnings(graph).map(Notice::plain));
        notices.extend(self.staging_warnings(graph).into_iter().map(Notice::plain));
        notices.extend(self.no_input_notices(graph));
        notices.extend(self.overlap_warning(in_flight).map(Notice::plain));
        notices.extend(self.guard_warnings(graph, estimate).into_iter().map(Notice::plain));
        notices
    }

    /// One asset's row of the preview.
    fn planned_asset(&self, graph: &Graph, id: AssetId, usage: Usage) -> PlannedAsset {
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
            seconds: usage.seconds_for(work.len()),
            cost: usage.cost_for(work.len(), asset.spec.cost_per_hour),
        }
    }

    /// What will be stale after the plan has run. With `--ignore-upstream` that can include some of
    /// the work itself, where it builds on a partition that the plan leaves stale.
    fn left_stale(&self, statuses: &Statuses) -> AssetSets {
        let outside = left_stale_by(statuses, &self.work, self.request.keep_downstream);
        let mut left_stale = statuses.spread_staleness(outside, |asset, set| {
            set.intersection(self.work.get(asset)).difference(statuses.sealed(asset))
        });
        let mut outdating = left_stale.clone();
        if !self.request.keep_downstream {
            outdating.add_all(&self.work);
        }
        left_stale.add_all(&statuses.sealed_readers_of(&outdating).difference(&self.work));
        self.scope.stale_beyond_range.iter().for_each(|stale| left_stale.add_all(stale));
        left_stale
    }

    /// Returns `None` where the input is itself blocked, since that input has a notice of its own.
    fn blocked_notice(&self, statuses: &Statuses, blocker: &Blocker) -> Option<Notice> {
        let input = statuses.graph.catalog.id_of(&blocker.input)?;
        let source = Some(statuses.graph.asset(input)).filter(|input| input.spec.is_source());
        let (remedy, fix) = match blocker.problem {
            InputProblem::Blocked => return None,
            InputProblem::NotYet => (String::new(), None),
            InputProblem::NotRestatable => {
                let refusal = RestatementRefusal::of(statuses, input, self.request.full_refresh);
                return refusal.map(|refusal| refusal.notice);
            }
            _ if self.chosen.excluded.contains(&input) => (", which is excluded".to_owned(), None),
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
            _ if blocker.is_final && !self.request.reopen => {
                let remedy = format!(
                    "; mark them with `infill mark {}`, or build them with --reopen --upstream",
                    blocker.input
                );
                (remedy, Some(Fix::Reopen))
            }
            _ => ("; --upstream includes them".to_owned(), Some(Fix::Upstream)),
        };
        let spoken = blocker.spoken.clone() + if fix.is_some() { "" } else { &remedy };
        Some(Notice { message: format!("{}{remedy}", blocker.message), spoken, fix })
    }

    /// Warns of work outside the selection's range, which a `+` can add to any amount.
    fn past_range_notice(&self, graph: &Graph) -> Option<Notice> {
        let text = &self.request.partitions;
        let may_go_past = self.chosen.upstream || self.chosen.downstream;
        if !may_go_past || !graph.is_by_time(&self.chosen.assets, text) {
            return None;
        }
        let assets = [self.work.assets(), self.scope.selected.assets()].concat();
        let in_range: AssetSets = graph.select(&assets, text).ok()?.sets.into_iter().collect();
        let beyond = self.work.difference(&in_range);
        let what =
            format!("{} of {}", words::count(beyond.len(), "partition"), graph.list_names(&beyond));
        (!beyond.is_empty()).then(|| Notice {
            message: format!("this goes past -p, to {what}"),
            spoken: format!("this goes past the selection, to {what}"),
            fix: None,
        })
    }

    fn final_notice(&self, graph: &Graph) -> Option<Notice> {
        let left_final = &self.scope.left_final;
        let count = words::count(left_final.len(), "final partition");
        (!left_final.is_empty()).then(|| {
            let problem = format!("this leaves out {count} of {}", graph.list_names(left_final));
            Notice::with_fix(problem, "--reopen includes them", Fix::Reopen)
        })
    }

    fn left_stale_notice(&self, graph: &Graph, left_stale: &AssetSets) -> Option<Notice> {
        let unplanned = left_stale.difference(&self.scope.planned);
        let is_fixable = unplanned.iter().any(|(asset, set)| {
            let is_rebuildable = self.request.reopen || graph.final_among(asset, set) != *set;
            let is_excluded = self.chosen.excluded.contains(&asset);
            is_rebuildable && !is_excluded && !graph.asset(asset).spec.is_source()
        });
        let (count, names) =
            (words::count(left_stale.len(), "partition"), graph.list_names(left_stale));
        let problem = format!("this leaves {count} of {names} stale");
        (!left_stale.is_empty()).then(|| {
            if is_fixable && self.scope.stale_beyond_range.is_some() {
                let spoken = format!("{problem}, since the range bounds it");
                let message = format!("{spoken}; without -p it rebuilds them too");
                Notice { message, spoken, fix: None }
            } else if is_fixable && !self.chosen.downstream {
                Notice::with_fix(problem, "--downstream rebuilds them", Fix::Downstream)
            } else {
                Notice::plain(problem)
            }
        })
    }

    /// Warns of sources that were asked for by name. A pattern such as `*` is expected to match
    /// some, and gets no warning.
    fn source_warnings(&self, graph: &Graph) -> impl Iterator<Item = String> {
        let named = self
            .request
            .assets
            .iter()
            .filter_map(|name| graph.catalog.id_of(name.trim_matches('+')));
        // A source is also named in order to rebuild its dependants, and then that is no mistake.
        let named = named.filter(|_| !self.chosen.downstream);
        named.map(|id| graph.asset(id)).filter(|asset| asset.spec.is_source()).map(|asset| {
            format!(
                "{} is a source, which is never run; mark it, or choose the assets that read it",
                asset.spec.name
            )
        })
    }

    /// Warns of work for which an input has no partition at all, as when that input starts later.
    fn no_input_notices(&self, graph: &Graph) -> Vec<Notice> {
        let mut notices = Vec::new();
        for (asset, work) in self.work.iter() {
            // An asset that reads its own past has no input for its first partition, by design.
            let in_same_loop = |other: AssetId| {
                graph
                    .catalog
                    .project
                    .loops
                    .iter()
                    .any(|cycle| cycle.assets.contains(&asset) && cycle.assets.contains(&other))
            };
            for edge in graph.catalog.inputs(asset).filter(|edge| !in_same_loop(edge.upstream)) {
                let with_input: PartitionSet =
                    graph.downstream_of(edge, &graph.upstream_of(edge, work));
                let without_input = work.difference(&with_input);
                if !without_input.is_empty() {
                    let space = &graph.asset(asset).space;
                    let selection = words::shorten(&space.selection(&without_input), 80);
                    let [message, spoken] =
                        [selection, space.spoken(&without_input)].map(|which| {
                            format!(
                                "{} has nothing for {} of {} ({which}), which would run without it",
                                graph.asset(edge.upstream).spec.name,
                                words::count(without_input.len(), "partition"),
                                graph.asset(asset).spec.name,
                            )
                        });
                    notices.push(Notice { message, spoken, fix: None });
                }
            }
        }
        notices
    }

    /// One warning, however many backfills the work overlaps.
    fn overlap_warning(&self, in_flight: &[(BackfillId, &AssetSets)]) -> Option<String> {
        let (mut ids, mut shared) = (Vec::new(), AssetSets::default());
        for (id, theirs) in in_flight {
            let overlap = self.work.intersection(theirs);
            if !overlap.is_empty() {
                ids.push(id.to_string());
                shared.add_all(&overlap);
            }
        }
        let count = words::count(shared.len(), "partition");
        match &ids[..] {
            [] => None,
            [id] => Some(format!(
                "this overlaps backfill {id}, which has yet to build {count} of it; the two will take turns"
            )),
            _ => Some(format!(
                "this overlaps {} ({}{}), which have yet to build {count} of it; they will take turns",
                words::count(ids.len() as u64, "backfill"),
                ids[..ids.len().min(MAX_OVERLAPS_NAMED)].join(", "),
                if ids.len() > MAX_OVERLAPS_NAMED { ", …" } else { "" }
            )),
        }
    }

    /// Warns of assets that the trial leaves out, and of an estimate that is over the budget.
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
