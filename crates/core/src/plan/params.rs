//! Checks a request's parameters against what the assets allow.

use std::collections::BTreeSet;

use infill_wire::{Error, Request, Result, words};

use crate::catalog::{AssetId, AssetSets, ChosenAssets, Direction, Graph};

const MAX_VALUE_BYTES: usize = 100_000;

/// Refuses a parameter that no planned asset declares, or a value that one of them does not allow.
pub fn check(
    graph: &Graph,
    chosen: &ChosenAssets,
    planned: &AssetSets,
    request: &Request,
) -> Result<()> {
    // A request must stay valid when it is repeated after its work is done. So if nothing is planned,
    // every asset that it could have planned counts.
    let assets =
        if planned.is_empty() { plannable_assets(graph, chosen) } else { planned.assets() };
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
            .filter_map(|asset| Some((&asset.spec.name, asset.spec.params.get(name)?)));
        let declaring: Vec<_> = declaring.collect();
        if declaring.is_empty() {
            return refuse(format!(
                "no planned asset declares `{shown}` in its `params`; {}",
                hint_for_undeclared(graph, chosen, name)
            ));
        }
        if let Some((asset, param)) = declaring.iter().find(|(_, param)| !param.allows(value)) {
            let (rule, value) = (param.rule().unwrap_or_default(), words::shorten(value, 80));
            return refuse(format!("`{name}` of {asset} must be {rule}, not {value:?}"));
        }
    }
    Ok(())
}

/// Names an asset that declares the parameter but has no work, or else suggests a similar name.
fn hint_for_undeclared(graph: &Graph, chosen: &ChosenAssets, name: &str) -> String {
    let assets: Vec<_> =
        plannable_assets(graph, chosen).into_iter().map(|id| graph.asset(id)).collect();
    match assets.iter().find(|asset| asset.spec.params.contains_key(name)) {
        Some(idle) => {
            format!("{} does, but has nothing to build, so drop it or add --all", idle.spec.name)
        }
        None => {
            let declared: BTreeSet<&str> = assets
                .iter()
                .flat_map(|asset| asset.spec.params.keys())
                .map(String::as_str)
                .collect();
            crate::text::suggest(name, declared)
        }
    }
}

/// Every asset that the request could plan.
fn plannable_assets(graph: &Graph, chosen: &ChosenAssets) -> Vec<AssetId> {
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
