//! What a scan of a dbt project has to point out, because the statuses alone would mislead.

use infill_wire::Status;

use super::{AssetScan, Statuses};
use crate::catalog::dbt::ModelKind;
use crate::catalog::{AssetId, AssetSets, ScanMethod};
use crate::partition::{PartitionSet, Span};

/// A changed table without time, and the assets with time whose history it leaves as it is.
pub struct UnheededChange {
    pub source: AssetId,
    pub reader: AssetId,
    /// What the reader reads: the source itself, or a table made from it.
    pub input: AssetId,
}

impl AssetScan<'_> {
    fn found_set(&self) -> PartitionSet {
        self.found.fingerprints.keys().map(|partition| Span::from(*partition)).collect()
    }
}

impl Statuses {
    /// The missing partitions that have no rows, between others that have, and whose inputs have none
    /// either. They are most likely days on which nothing happened. `scans` is in dependency order.
    pub fn gaps_without_rows(&self, scans: &[AssetScan]) -> AssetSets {
        let (graph, mut gaps) = (&self.graph, AssetSets::default());
        for scan in scans.iter().filter(|scan| scan.found.omits_empty_partitions) {
            if graph.asset(scan.asset).spec.is_source() {
                continue;
            }
            let found = scan.found_set();
            let (Some(first), Some(last)) = (found.oldest(), found.newest()) else { continue };
            let mut absent = PartitionSet::from(Span::new(0, 0..last.step)).difference(&found);
            let mut has_evidence = false;
            let timed =
                |input: AssetId| graph.asset(input).spec.time.is_some() && input != scan.asset;
            for edge in graph.catalog.inputs(scan.asset).filter(|edge| timed(edge.upstream)) {
                let input = edge.upstream;
                let may_have_rows = match scans.iter().find(|other| other.asset == input) {
                    Some(source) if graph.asset(input).spec.is_source() => source.found_set(),
                    _ => graph
                        .all_partitions(input)
                        .difference(gaps.get(input))
                        .difference(&self.of(input).empty),
                };
                absent.remove(&graph.downstream_of(edge, &may_have_rows));
                has_evidence = true;
            }
            // With no input to go by, the days before the first row may just never have been built.
            let absent = absent.in_steps(if has_evidence { 0 } else { first.step }..last.step);
            // An input that has expired is no evidence that there were no rows.
            let absent = graph.existing(scan.asset, &absent);
            let absent = graph.catalog.inputs(scan.asset).fold(absent, |absent, edge| {
                absent.difference(&graph.reading_the_expired(edge, &absent))
            });
            let missing = self.with_status(scan.asset, Status::Missing, &absent);
            let is_settled = |partition: &_| {
                !scan.found.was_looked_at(*partition) || scan.findings.vanished.contains(*partition)
            };
            gaps.add(
                scan.asset,
                &missing.partitions().filter(|it| !is_settled(it)).map(Span::from).collect(),
            );
        }
        gaps
    }

    /// Where a source without time that dbt scans has changed, and a reader with time does not count
    /// that as a change to itself.
    pub fn unheeded_changes(&self, scans: &[AssetScan]) -> Vec<UnheededChange> {
        let (graph, mut found) = (&self.graph, Vec::<UnheededChange>::new());
        for scan in scans.iter().filter(|scan| !scan.findings.changed.is_empty()) {
            let (source, spec) = (scan.asset, &graph.asset(scan.asset).spec);
            let is_through_dbt =
                matches!(spec.scan.as_ref().map(|scan| &scan.method), Some(ScanMethod::Dbt(_)));
            if !is_through_dbt || spec.time.is_some() {
                continue;
            }
            let changed = AssetSets::one(source, scan.findings.changed.clone());
            let staled = self.spread_staleness(changed, |_, set| set.clone());
            let is_view = |asset: AssetId| {
                graph
                    .asset(asset)
                    .spec
                    .dbt_model()
                    .is_some_and(|model| model.kind == ModelKind::View)
            };
            for input in staled.assets().into_iter().filter(|input| !is_view(*input)) {
                for reader in graph.catalog.outputs(input).map(|edge| edge.downstream) {
                    let is_known =
                        found.iter().any(|it| (it.source, it.reader) == (source, reader));
                    if graph.asset(reader).spec.time.is_some()
                        && staled.get(reader).is_empty()
                        && !self.of(reader).built.is_empty()
                        && !is_known
                    {
                        found.push(UnheededChange { source, reader, input });
                    }
                }
            }
        }
        found
    }
}
