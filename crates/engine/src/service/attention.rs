//! Lists the root causes of what is wrong, each in words and with how much it holds up.

use infill_core::catalog::{AssetSets, Graph};
use infill_core::partition::{PartitionSet, PartitionSpace};
use infill_core::schedule::SchedulerState;
use infill_core::status::Root;
use infill_wire::{
    Attention, BackfillState, CodeChange, Problem, ProblemKind, Result, Role, ScanFailure, words,
};

use super::Service;
use super::why::describe_writer;

/// A selection of more ranges than this is too long for a link or a command.
const MOST_RANGES_SELECTED: usize = 100;

impl Service {
    /// The first `limit` root causes in the assets that match `patterns`. No pattern means every
    /// asset. Only an operator is told which files changed.
    pub async fn attention(
        &self,
        patterns: &[String],
        limit: usize,
        role: Role,
    ) -> Result<Attention> {
        let mut scan_failures = self.scan_failures().await?;
        let found = self.with_mirror(|mirror| -> Result<_> {
            let (scheduler, catalog) = (&mirror.scheduler, &mirror.scheduler.graph().catalog);
            let chosen = catalog.choose_whole_assets(patterns)?;
            let is_chosen = |asset| chosen.binary_search(&asset).is_ok();
            scan_failures.retain(|failure| catalog.id_of(&failure.asset).is_some_and(is_chosen));
            let mut roots = scheduler.statuses.roots(&being_built(scheduler));
            roots.retain(|root| is_chosen(root.asset));
            let shown = roots.iter().take(limit.saturating_sub(scan_failures.len()));
            let shown =
                shown.map(|root| (describe(scheduler, root), newest_of(scheduler.graph(), root)));
            Ok((roots.len(), shown.collect::<Vec<_>>()))
        });
        let (root_count, shown) = found.await??;
        let total = (root_count + scan_failures.len()) as u64;
        let mut problems: Vec<Problem> =
            scan_failures.into_iter().take(limit).map(broken_scan).collect();
        for (mut problem, newest) in shown {
            self.add_detail(&mut problem, &newest, role).await;
            problems.push(problem);
        }
        Ok(Attention { total, problems })
    }

    /// Adds what the history of the partition `key` says. The problem stands without that, so a
    /// partition that has gone in the meantime is no error.
    async fn add_detail(&self, problem: &mut Problem, key: &str, role: Role) {
        let Ok(why) = self.why(&problem.asset, key, role).await else { return };
        let latest = why.history.first().cloned().unwrap_or_default();
        let is_by_an_edit = matches!(problem.kind, ProblemKind::Code | ProblemKind::Inputs);
        problem.at = Some(latest.at.clone()).filter(|at| !at.is_empty() && !is_by_an_edit);
        problem.detail = match problem.kind {
            ProblemKind::Failed => {
                let failure =
                    why.history.into_iter().find(|entry| entry.error.is_some()).unwrap_or_default();
                problem.run = failure.run;
                failure.error.unwrap_or_default()
            }
            ProblemKind::Code => {
                why.code_change.iter().map(count_lines).collect::<Vec<_>>().join(", ")
            }
            ProblemKind::Inputs => why.explanation,
            _ => match (latest.by.clone(), latest.run) {
                (Some(by), _) => {
                    let reason =
                        latest.reason.map(|reason| format!(": {reason}")).unwrap_or_default();
                    let what =
                        if latest.what == "changed" { "found changed" } else { &latest.what };
                    format!("{what} by {by}{reason}")
                }
                (None, Some(_)) if latest.what == "interrupted" => {
                    format!("in {}", describe_writer(&latest))
                }
                (None, Some(_)) => format!("built by {}", describe_writer(&latest)),
                (None, None) => String::new(),
            },
        };
    }
}

/// The unfinished work of the backfills that are running. A paused one repairs nothing for now.
fn being_built(scheduler: &SchedulerState) -> AssetSets {
    let mut all = AssetSets::default();
    let running = scheduler
        .backfills
        .values()
        .filter(|backfill| backfill.state == BackfillState::Running && !backfill.is_staged());
    running.for_each(|backfill| all.add_all(backfill.unfinished()));
    all
}

fn describe(scheduler: &SchedulerState, root: &Root) -> Problem {
    let asset = scheduler.graph().asset(root.asset);
    let held_up = scheduler.statuses.held_up_by(root);
    Problem {
        kind: root.kind,
        asset: asset.spec.name.clone(),
        summary: summary(root, &asset.space.spoken(&root.partitions)),
        detail: String::new(),
        at: None,
        run: None,
        partitions: root.partitions.len(),
        selection: selection_holding(&asset.space, &root.partitions),
        holds_up: held_up.len(),
        holds_up_assets: held_up.assets().len() as u64,
        repairable: !asset.spec.is_source() || root.kind == ProblemKind::Changed,
    }
}

/// `spoken` names the partitions, and is empty for an unpartitioned asset.
fn summary(root: &Root, spoken: &str) -> String {
    let (alone, before_partitions) = match root.kind {
        ProblemKind::Scan => ("cannot be scanned", ""),
        ProblemKind::Failed => ("failed", "failed on"),
        ProblemKind::Interrupted => ("was interrupted", "was interrupted on"),
        ProblemKind::Code => {
            let partitions = words::count(root.partitions.len(), "partition");
            return format!("was edited after {partitions} had been built");
        }
        ProblemKind::Inputs => {
            ("no longer has the inputs that it read", "no longer has the inputs that it read for")
        }
        ProblemKind::Changed => ("changed after it was read", "has newer data for"),
        ProblemKind::Marked => ("was marked stale", "was marked stale for"),
        ProblemKind::Partial => ("was built too early", "was built before the end of"),
        ProblemKind::Missing => ("has no data", "has nothing for"),
    };
    if spoken.is_empty() { alone.to_owned() } else { format!("{before_partitions} {spoken}") }
}

fn selection_holding(space: &PartitionSpace, set: &PartitionSet) -> String {
    match set.oldest().zip(set.newest()).filter(|_| set.span_count() > MOST_RANGES_SELECTED) {
        Some(_) if space.time.is_none() => "*".to_owned(),
        Some((oldest, newest)) => {
            space.selection(&space.across_lanes(oldest.step..newest.step + 1))
        }
        None => space.selection(set),
    }
}

/// The selection of the root's newest partition, whose history stands for them all.
fn newest_of(graph: &Graph, root: &Root) -> String {
    let newest = root.partitions.newest().map(PartitionSet::from).unwrap_or_default();
    graph.asset(root.asset).space.selection(&newest)
}

/// Such as "orders.sql +3 −1".
fn count_lines(CodeChange { path, diff }: &CodeChange) -> String {
    let lines = diff.lines().skip_while(|line| !line.starts_with("@@"));
    match ['+', '-'].map(|sign| lines.clone().filter(|line| line.starts_with(sign)).count()) {
        [0, 0] => path.clone(),
        [added, removed] => format!("{path} +{added} −{removed}"),
    }
}

fn broken_scan(ScanFailure { asset, error, since }: ScanFailure) -> Problem {
    Problem {
        kind: ProblemKind::Scan,
        asset,
        summary: "cannot be scanned, so its statuses may be out of date".to_owned(),
        detail: error,
        at: since,
        run: None,
        partitions: 0,
        selection: String::new(),
        holds_up: 0,
        holds_up_assets: 0,
        repairable: false,
    }
}
