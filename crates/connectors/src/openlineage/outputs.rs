//! Finds the partitions that an output of a run is, or says which line of configuration would match it.

use infill_core::catalog::{Asset, AssetId, Catalog, Dataset, Graph, PickedSteps, Picks};
use infill_core::partition::{PartitionSet, Window};
use infill_core::text::closest_name;
use infill_core::time::{self, UnixSeconds};
use infill_wire::UnmatchedOutput;
use serde_json::json;

use super::Output;

/// What an output is of one asset.
pub struct MatchedOutput {
    pub asset: AssetId,
    pub whole: PartitionSet,
    /// These and the partitions of which the run wrote only a part.
    pub touched: PartitionSet,
    /// Why it is no whole partition that exists, and the line that would mend that.
    pub problem: Option<[String; 2]>,
}

/// There is an entry for each asset whose `dataset` the output is.
pub fn match_output(
    graph: &Graph,
    output: &Output,
    nominal_time: Option<[UnixSeconds; 2]>,
) -> Vec<MatchedOutput> {
    let matched = |(id, asset): (AssetId, &Asset)| {
        let dataset = asset.spec.dataset.as_ref()?;
        let key = dataset.key_in(&output.namespace, &output.name)?;
        let pick = Pick { graph, id, asset, dataset, output };
        Some(pick.partitions(key, nominal_time).unwrap_or_else(|problem| MatchedOutput {
            asset: id,
            whole: PartitionSet::default(),
            touched: PartitionSet::default(),
            problem: Some(problem),
        }))
    };
    graph.catalog.assets.iter().enumerate().filter_map(matched).collect()
}

/// Fills in the reason and the fix of an output that was no asset's. Returns `None` if it now is one's.
pub fn describe_unmatched(catalog: &Catalog, output: UnmatchedOutput) -> Option<UnmatchedOutput> {
    if !output.reason.is_empty() {
        return Some(output);
    }
    let mut datasets = catalog.assets.iter().filter_map(|asset| asset.spec.dataset.as_ref());
    if datasets.any(|dataset| dataset.key_in(&output.namespace, &output.name).is_some()) {
        return None;
    }
    let free = catalog.assets.iter().filter(|asset| asset.spec.dataset.is_none());
    let names: Vec<&str> = free.map(|asset| &*asset.spec.name).collect();
    let table = output
        .name
        .trim_end_matches('/')
        .rsplit(['.', '/'])
        .next()
        .unwrap_or_default()
        .to_lowercase();
    let line = format!(
        "dataset = {{ namespace = {}, name = {} }}",
        json!(output.namespace),
        json!(output.name)
    );
    // Under the wrong asset, the line would turn that one green, so a name that merely looks alike is not offered.
    let asset = closest_name(&table, &names).filter(|name| {
        name.to_lowercase().contains(&table) || table.contains(&name.to_lowercase())
    });
    let fix = under(asset.unwrap_or("NAME"), &line);
    Some(UnmatchedOutput { reason: "no asset has it as its dataset".to_owned(), fix, ..output })
}

fn under(asset: &str, line: &str) -> String {
    let is_bare = asset
        .chars()
        .all(|character| character.is_ascii_alphanumeric() || "_-".contains(character));
    format!(
        "{line}  # under [assets.{}]",
        if is_bare { asset.to_owned() } else { json!(asset).to_string() }
    )
}

/// One asset, with the output that its `dataset` has matched.
struct Pick<'a> {
    graph: &'a Graph,
    id: AssetId,
    asset: &'a Asset,
    dataset: &'a Dataset,
    output: &'a Output,
}

impl Pick<'_> {
    fn partitions(
        &self,
        key: &str,
        nominal_time: Option<[UnixSeconds; 2]>,
    ) -> Result<MatchedOutput, [String; 2]> {
        let (name, space) = (&self.asset.spec.name, &self.asset.space);
        let lane = space.lane_of(key).ok_or_else(|| match key {
            "" => [
                format!("{name} has keys, and the output's name holds none"),
                under(
                    name,
                    &format!("dataset = {}", json!(format!("{}_{{{{ key }}}}", self.output.name))),
                ),
            ],
            key => [
                format!("{name} has no key `{key}`"),
                under(name, &format!("partitions.keys = [..., {}]", json!(key))),
            ],
        })?;
        let (mut steps, mut nominal) =
            (PickedSteps { whole: 0..1, touched: 0..1 }, Window::default());
        if let Some(time) = &space.time {
            let [start, end] = nominal_time.ok_or_else(|| {
                let fix =
                    "# no line can; have the job send `nominalTime`, or wrap it in `infill track`";
                [
                    format!("the run has no `nominalTime`, so it names no partition of {name}"),
                    fix.to_owned(),
                ]
            })?;
            nominal = Window { start, end };
            steps = self.dataset.picks.steps(time, nominal);
        }
        let set_of =
            |steps| PartitionSet::from(space.span_in(lane, &space.writable(steps, self.graph.now)));
        let (whole, touched) = (set_of(&steps.whole), set_of(&steps.touched));
        let problem =
            self.graph.existing(self.id, &whole).is_empty().then(|| self.problem(&steps, nominal));
        Ok(MatchedOutput { asset: self.id, whole, touched, problem })
    }

    fn problem(&self, steps: &PickedSteps, nominal: Window) -> [String; 2] {
        let (name, from) = (&self.asset.spec.name, time::format_utc(nominal.start));
        let picking = |picks: Picks| {
            let Dataset { namespace, name: before_key, after_key, .. } = self.dataset;
            let namespace =
                namespace.as_ref().map(|namespace| format!("namespace = {}, ", json!(namespace)));
            let whole_name = after_key
                .as_ref()
                .map_or(before_key.clone(), |after| format!("{before_key}{{{{ key }}}}{after}"));
            under(
                name,
                &format!(
                    "dataset = {{ {}name = {}, picks = \"{picks}\" }}",
                    namespace.unwrap_or_default(),
                    json!(whole_name)
                ),
            )
        };
        let existing = i64::from(self.graph.step_count(self.id));
        let has_ended = self
            .asset
            .space
            .time
            .as_ref()
            .is_some_and(|time| steps.touched.start >= time.max_step_count());
        if steps.touched.end <= 0 && !steps.touched.is_empty() {
            [
                format!("its nominal time, {from}, is before the start of {name}"),
                under(name, &format!("partitions.start = {}", json!(from))),
            ]
        } else if has_ended {
            [
                format!("its nominal time, {from}, is after the end of {name}"),
                under(name, "# remove `end` from `partitions`"),
            ]
        } else if steps.whole.is_empty() && !steps.touched.is_empty() {
            let reason = format!(
                "its nominal time, from {from} to {}, covers no whole partition of {name}",
                time::format_utc(nominal.end)
            );
            [reason, picking(Picks::Start)]
        } else if steps.touched.start >= existing {
            [
                format!("its nominal time, {from}, is in a window of {name} that has not closed"),
                picking(Picks::Previous),
            ]
        } else {
            [
                format!("{name} has no partition at its nominal time, {from}"),
                under(name, "# see its `calendar`, `keep` and the lifetimes of its keys"),
            ]
        }
    }
}
