//! Reads the `$INFILL_OUTPUT` of a tracked job, which may write several assets and need not name its partitions
//! beforehand.

use std::collections::BTreeMap;

use infill_config::Secrets;
use infill_core::catalog::{AssetId, AssetSets, Graph};
use infill_core::partition::{Partition, PartitionSet};
use infill_core::schedule::OutsideResult;
use infill_core::status::PartitionOutcome;
use infill_wire::words;
use serde_json::Value;

use super::as_written::fields_as_written;
use super::line::{ParsedOutput, parse_line};
use super::outcome_of;

/// The assets that a tracked job holds, and the partitions of them that it has named.
pub struct TrackedOutput<'a> {
    pub graph: &'a Graph,
    pub assets: &'a [AssetId],
    pub named: &'a AssetSets,
    pub secrets: &'a Secrets,
}

/// What the lines add up to, for each whole asset and for each partition that they name.
#[derive(Default)]
struct Reported {
    of_assets: BTreeMap<AssetId, ParsedOutput>,
    of_partitions: BTreeMap<(AssetId, Partition), ParsedOutput>,
}

impl TrackedOutput<'_> {
    /// `exit` is what the job's exit alone would mean. A line that cannot be understood fails every partition, as
    /// in a run of infill's own, and its problem is returned too.
    pub fn results(
        &self,
        text: &str,
        exit: &PartitionOutcome,
    ) -> (Vec<OutsideResult>, Option<String>) {
        let (mut reported, mut problem) = (Reported::default(), None);
        for (number, line) in
            (1..).zip(text.split_inclusive('\n')).filter(|(_, line)| !line.trim().is_empty())
        {
            let was_cut_short = *exit == PartitionOutcome::Interrupted && !line.ends_with('\n');
            if let Some(cause) =
                self.add_line(line.trim(), &mut reported).err().filter(|_| !was_cut_short)
            {
                let quoted = words::shorten(&self.secrets.mask(line.trim()), 200);
                problem
                    .get_or_insert(format!("line {number} of $INFILL_OUTPUT, `{quoted}`, {cause}"));
            }
        }
        let nothing = ParsedOutput::default();
        let result = |asset: AssetId, partitions: PartitionSet, own: &ParsedOutput| {
            let whole = reported.of_assets.get(&asset).unwrap_or(&nothing);
            let outcome = problem.clone().map_or_else(
                || outcome_of(own, whole, exit),
                |error| PartitionOutcome::Failed { error },
            );
            let mut metadata =
                whole.metadata.clone().into_iter().chain(own.metadata.clone()).collect();
            self.secrets.mask_json_object(&mut metadata);
            OutsideResult { metadata, ..OutsideResult::new(asset, partitions, outcome) }
        };
        let (mut results, mut rest) = (Vec::new(), self.named.clone());
        for ((asset, partition), own) in &reported.of_partitions {
            rest.remove(*asset, &(*partition).into());
            results.push(result(*asset, (*partition).into(), own));
        }
        results.extend(rest.iter().map(|(asset, set)| result(asset, set.clone(), &nothing)));
        (results, problem)
    }

    /// A line without an `asset` is about each of the job's assets that has its partition.
    fn add_line(&self, line: &str, reported: &mut Reported) -> Result<(), String> {
        let mut fields = fields_as_written(line).unwrap_or_default();
        let mut take = |wanted: &str| {
            let name = fields.keys().find(|name| name.trim().eq_ignore_ascii_case(wanted))?.clone();
            let value: Value = serde_json::from_str(fields.remove(&name)?.get()).ok()?;
            (!value.is_null())
                .then(|| value.as_str().map_or_else(|| value.to_string(), str::to_owned))
        };
        let (name, key) = (take("asset"), take("partition"));
        let has_taken_any = name.is_some() || key.is_some();
        let rest = serde_json::to_string(&fields).ok().filter(|_| has_taken_any);
        let parsed = parse_line(rest.as_deref().unwrap_or(line), |_| Ok(0), self.secrets)?.fields;

        let is_meant = |asset: &&AssetId| {
            name.as_ref().is_none_or(|name| self.graph.asset(**asset).spec.name == name.trim())
        };
        let assets: Vec<AssetId> = self.assets.iter().filter(is_meant).copied().collect();
        if assets.is_empty() {
            return Err(
                "names an asset that the job does not track; add it to `infill track`".to_owned()
            );
        }
        let Some(key) = key else {
            assets.into_iter().for_each(|asset| {
                reported.of_assets.entry(asset).or_default().merge(parsed.clone())
            });
            return Ok(());
        };
        let found: Vec<_> = assets
            .iter()
            .map(|asset| self.graph.select_one(*asset, &key).map(|partition| (*asset, partition)))
            .collect();
        for place in found.iter().flatten() {
            reported.of_partitions.entry(*place).or_default().merge(parsed.clone());
        }
        match &found[0] {
            Err(error) if found.iter().all(Result::is_err) => {
                Err(format!("names no partition: {error}"))
            }
            _ => Ok(()),
        }
    }
}
