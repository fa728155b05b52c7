//! Puts assets in dependency order, in which each comes after its inputs.
//!
//! Assets that depend on each other have no such order. They are placed side by side as a [`Loop`],
//! once `cycles` has proved that loop safe.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};

use infill_wire::{Error, Result};
use petgraph::graph::{DiGraph, NodeIndex};

use super::cycles::{Link, prove_flow};
use super::{AssetLoop, AssetSpec, TimeMapping, unknown_asset};

/// The assets of one loop, or a single asset that is in none. A group is placed as a whole.
#[derive(Default)]
struct Group<'a> {
    /// Positions in the configuration, ascending.
    members: Vec<usize>,
    /// The links between members. A group that has any is a loop.
    inner_links: Vec<&'a Link<'a>>,
    /// The other groups that read this one, once for each link.
    readers: Vec<usize>,
    /// How many links come from other groups.
    input_count: usize,
}

/// Returns `specs` in dependency order, and the loops among them. Where dependencies leave a
/// choice, the configuration's order is kept.
///
/// Fails if a dependency names an unknown asset, has offsets without time, or lets a partition
/// depend on itself.
pub fn dependency_order(specs: Vec<AssetSpec>) -> Result<(Vec<AssetSpec>, Vec<AssetLoop>)> {
    let links = resolve_links(&specs)?;
    let groups = group_assets(specs.len(), &links);
    let (mut sorted, mut loops) = (Vec::new(), Vec::new());
    for Group { members, inner_links, .. } in sort_groups(&groups) {
        if !inner_links.is_empty() {
            let flow = prove_flow(&specs, members, inner_links)?;
            loops.push(AssetLoop { assets: sorted.len()..sorted.len() + members.len(), flow });
        }
        sorted.extend(members.iter().map(|member| specs[*member].clone()));
    }
    Ok((sorted, loops))
}

/// Finds the asset that each dependency names, and checks that any offsets make sense for it.
fn resolve_links(specs: &[AssetSpec]) -> Result<Vec<Link<'_>>> {
    let positions: HashMap<&str, usize> =
        specs.iter().enumerate().map(|(position, spec)| (&*spec.name, position)).collect();
    let mut links = Vec::new();
    for (reader, spec) in specs.iter().enumerate() {
        for dependency in &spec.depends_on {
            let input = *positions.get(&*dependency.asset).ok_or_else(|| {
                let error = unknown_asset(&dependency.asset, specs.iter().map(|spec| &*spec.name));
                Error::invalid(error.message).at(&dependency.place)
            })?;
            let untimed = [spec, &specs[input]].into_iter().find(|spec| spec.time.is_none());
            let has_last = dependency.time.last.is_some();
            if has_last && (spec.time.is_some() || specs[input].time.is_none()) {
                return Err(Error::invalid(format!(
                    "{}: `last` is for an asset without time that reads one with time; remove it, and \
                     between two with time write offsets such as [-29, 0]",
                    dependency.place
                )));
            }
            if let Some(untimed) =
                untimed.filter(|_| !has_last && dependency.time != TimeMapping::default())
            {
                return Err(Error::invalid(format!(
                    "{}: `offsets` need a time axis at both ends, and {} has none; remove them, and any `unit` or `to_date`",
                    dependency.place, untimed.name
                )));
            }
            let keyless = [spec, &specs[input]].into_iter().find(|spec| !spec.has_keys());
            if let Some(keyless) = keyless.filter(|_| !dependency.key_mapping.is_empty()) {
                return Err(Error::invalid(format!(
                    "{}: a mapping of `keys` needs keys at both ends, and {} has none; remove it",
                    dependency.place, keyless.name
                )));
            }
            links.push(Link { reader, input, dependency });
        }
    }
    Ok(links)
}

/// Groups the assets that can all reach each other, which are the graph's strongly connected
/// components. The groups are in the order of their first members.
fn group_assets<'a>(asset_count: usize, links: &'a [Link<'a>]) -> Vec<Group<'a>> {
    let mut graph = DiGraph::<(), ()>::new();
    let nodes: Vec<NodeIndex> = (0..asset_count).map(|_| graph.add_node(())).collect();
    graph.extend_with_edges(links.iter().map(|link| (nodes[link.input], nodes[link.reader])));
    let mut groups = Vec::new();
    for component in petgraph::algo::kosaraju_scc(&graph) {
        let mut members: Vec<usize> = component.into_iter().map(NodeIndex::index).collect();
        members.sort_unstable();
        groups.push(Group { members, ..Group::default() });
    }
    groups.sort_by_key(|group| group.members[0]);

    let mut group_of = vec![0; asset_count];
    for (index, group) in groups.iter().enumerate() {
        group.members.iter().for_each(|member| group_of[*member] = index);
    }
    for link in links {
        let (reader, input) = (group_of[link.reader], group_of[link.input]);
        if reader == input {
            groups[reader].inner_links.push(link);
        } else {
            groups[input].readers.push(reader);
            groups[reader].input_count += 1;
        }
    }
    groups
}

/// Sorts the groups by always placing next the earliest one whose inputs have all been placed.
fn sort_groups<'a>(groups: &'a [Group<'a>]) -> Vec<&'a Group<'a>> {
    let mut unplaced_inputs: Vec<usize> = groups.iter().map(|group| group.input_count).collect();
    let mut ready: BinaryHeap<Reverse<usize>> =
        (0..groups.len()).filter(|index| unplaced_inputs[*index] == 0).map(Reverse).collect();
    let mut sorted = Vec::new();
    while let Some(Reverse(index)) = ready.pop() {
        sorted.push(&groups[index]);
        for reader in &groups[index].readers {
            unplaced_inputs[*reader] -= 1;
            if unplaced_inputs[*reader] == 0 {
                ready.push(Reverse(*reader));
            }
        }
    }
    sorted
}
