//! Checks a request's parameters against what the assets allow.

use std::collections::BTreeSet;

use infill_wire::{Error, Request, Result, words};

use crate::catalog::{AssetId, AssetSets, Chosen, Direction, Graph};

const MAX_VALUE_BYTES: usize = 100_000;

pub fn check(graph: &Graph, chosen: &Chosen, planned: &AssetSets, request: &Request) -> Result<()> {
    // With nothing planned, a request that has done its work must stay valid.
    let assets = if planned.is_empty() { reachable(graph, chosen) } else { planned.assets() };
    let refuse = |problem: String| Err(Error::invalid(format!("--param: {problem}")));
    for (name, value) in &request.params {
        if value.contains('\0') || value.len() > MAX_VALUE_BYTES {
            return refuse(
                "a value must be at most 100,000 bytes and hold no NUL; pass a path instead"
                    .to_owned(),
            );
        }
        let shown = words::shorten(name, 80);
        let declaring = assets
            .iter()
            .map(|id| graph.asset(*id))
            .filter_map(|it| Some((&it.spec.name, it.spec.params.get(name)?)));
        let declaring: Vec<_> = declaring.collect();
        if declaring.is_empty() {
            return refuse(format!(
                "no planned asset declares `{shown}` in its `params`; {}",
                hint(graph, chosen, name)
            ));
        }
        if let Some((asset, param)) = declaring.iter().find(|(_, param)| !param.allows(value)) {
            let (rule, value) = (param.rule().unwrap_or_default(), words::shorten(value, 80));
            return refuse(format!("`{name}` of {asset} must be {rule}, not {value:?}"));
        }
    }
    Ok(())
}

fn hint(graph: &Graph, chosen: &Chosen, name: &str) -> String {
    let assets: Vec<_> = reachable(graph, chosen).into_iter().map(|id| graph.asset(id)).collect();
    match assets.iter().find(|asset| asset.spec.params.contains_key(name)) {
        Some(idle) => {
            format!("{} does, but has nothing to build, so drop it or add --all", idle.spec.name)
        }
        None => {
            let declared: BTreeSet<&str> =
                assets.iter().flat_map(|it| it.spec.params.keys()).map(String::as_str).collect();
            crate::text::suggest(name, declared)
        }
    }
}

/// Every asset that the request could plan.
fn reachable(graph: &Graph, chosen: &Chosen) -> Vec<AssetId> {
    let mut assets = chosen.assets.clone();
    for (wanted, direction) in
        [(chosen.downstream, Direction::Down), (chosen.upstream, Direction::Up)]
    {
        if wanted {
            assets = graph.catalog.lineage(&assets, direction);
        }
    }
    assets
}
