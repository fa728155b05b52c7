//! Says whether the configuration lets a plan be built aside, and what its publishing cannot promise.

use infill_wire::words;

use super::Plan;
use crate::catalog::{AssetSets, AssetSpec, Database, Graph, Target};

/// Why `planned` cannot be staged, with the fix. What only the databases and files can tell is asked of them later.
pub(super) fn staging_refusal(graph: &Graph, planned: &AssetSets) -> Option<String> {
    let spec_of = |asset| &*graph.asset(asset).spec;
    let refuse = |spec: &AssetSpec, cause: String| {
        format!("{} cannot be staged, because {cause}", spec.name)
    };
    let mut specs = planned.iter().map(|(asset, _)| spec_of(asset));
    if let Some(refusal) = specs.find_map(|spec| Some(refuse(spec, spec.staging_refusal()?))) {
        return Some(refusal);
    }
    for (asset, set) in planned.iter() {
        let spec = spec_of(asset);
        for edge in
            graph.catalog.inputs(asset).filter(|edge| !spec.can_read_staged(spec_of(edge.upstream)))
        {
            if graph.upstream_of(edge, set).intersects(planned.get(edge.upstream)) {
                let input = &spec_of(edge.upstream).name;
                let cause = format!(
                    "it would read the live {input}, which is staged in another system; stage and publish {input} first, \
                     with --exclude {}",
                    spec.name
                );
                return Some(refuse(spec, cause));
            }
        }
    }
    None
}

impl Plan {
    pub(super) fn staging_warnings(&self, graph: &Graph) -> Vec<String> {
        let planned = self.scope.planned.iter().filter(|_| self.request.stage);
        let (mut steps, mut warnings): (Vec<&AssetSpec>, Vec<String>) = Default::default();
        for spec in planned.map(|(asset, _)| &*graph.asset(asset).spec) {
            if !steps.iter().any(|first| first.is_published_with(spec)) {
                steps.push(spec);
            }
            let place = match (spec.target(), spec.database()) {
                (Some(Target::Table { .. }), Some(Database::Sqlite(_))) => {
                    "$INFILL_STAGED_TABLE in $INFILL_STAGED_DATABASE"
                }
                (Some(Target::Table { .. }), _) => "$INFILL_STAGED_TABLE",
                (Some(Target::Dbt(_)), _) => "the schema that ends in $INFILL_STAGE",
                _ => continue,
            };
            if spec
                .check
                .as_ref()
                .is_some_and(|check| !check.words.iter().any(|word| word.contains("INFILL_STAGE")))
            {
                warnings.push(format!(
                    "the `check` of {} sees the live rows, unless it reads {place}",
                    spec.name
                ));
            }
        }
        if steps.len() > 1 {
            let names: Vec<String> = steps.iter().map(|spec| spec.name.clone()).collect();
            warnings.push(format!(
                "{} are in different systems, so publishing takes {} steps, and between two a reader can see old and new data",
                words::list(&names),
                steps.len()
            ));
        }
        if self.scope.planned.len() > 1
            && steps.iter().any(|spec| matches!(spec.target(), Some(Target::Path(_))))
        {
            warnings.push("files are published by one rename each, so for a moment a reader can see old and new ones".to_owned());
        }
        warnings
    }
}
