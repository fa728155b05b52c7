//! Finds the views that a call of dbt drops as a side effect.
//!
//! On PostgreSQL and Redshift, dbt replaces a view with `drop ... cascade`, which takes every view on
//! top of it too. So a call that replaces a view has to make those again, and no other call may use
//! any of them meanwhile.

use std::collections::{BTreeMap, HashMap};

use infill_core::catalog::dbt::{DbtModel, DroppedView, ModelKind};

use crate::dbt::{DbtNode, Manifest};

const CASCADING_ADAPTERS: [&str; 2] = ["postgres", "redshift"];

/// The project's graph, to be followed from a node to its readers.
pub struct ViewGraph<'a> {
    /// By unique id. It is empty on a database that drops no view with another.
    readers: HashMap<&'a str, Vec<&'a DbtNode>>,
    /// The name of each node's asset, by unique id. A folded node has none.
    asset_names: BTreeMap<&'a str, &'a str>,
}

impl<'a> ViewGraph<'a> {
    pub fn new(manifest: &'a Manifest, asset_names: BTreeMap<&'a str, &'a str>) -> Self {
        let mut readers = HashMap::<&str, Vec<&DbtNode>>::new();
        for node in
            manifest.nodes.values().filter(|_| CASCADING_ADAPTERS.contains(&manifest.adapter()))
        {
            for input in &node.depends_on.nodes {
                readers.entry(input).or_default().push(node);
            }
        }
        Self { readers, asset_names }
    }

    /// Fills in the `locks` and `dropped_views` of a model whose call makes the nodes in `written`.
    pub fn note_side_effects(&self, model: &mut DbtModel, written: &[&'a DbtNode]) {
        if self.readers.is_empty() {
            return;
        }
        let replaced = written.iter().filter(|node| node.holds_no_data());
        model.locks.extend(replaced.clone().map(|node| node.unique_id.clone()));
        let views: Vec<&DbtNode> =
            replaced.filter(|node| node.kind() == ModelKind::View).copied().collect();
        let goes_with_its_input = |node: &DbtNode| {
            matches!(node.kind(), ModelKind::View | ModelKind::Ephemeral)
                || node.is_only_refreshed()
        };
        for view in self.readers_through(views, goes_with_its_input) {
            let is_written = written.iter().any(|node| node.unique_id == view.unique_id);
            if goes_with_its_input(view) && view.kind() != ModelKind::Ephemeral && !is_written {
                model.locks.insert(view.unique_id.clone());
                model.dropped_views.push(self.describe(view));
            }
        }
    }

    fn describe(&self, view: &'a DbtNode) -> DroppedView {
        let name_of =
            |node: &DbtNode| self.asset_names.get(&*node.unique_id).map(|name| (*name).to_owned());
        let made_by = match name_of(view) {
            Some(own) => vec![own],
            None => self
                .readers_through(vec![view], DbtNode::holds_no_data)
                .filter_map(name_of)
                .collect(),
        };
        DroppedView {
            unique_id: view.unique_id.clone(),
            selector: view.selector(),
            asset: name_of(view),
            made_by,
        }
    }

    /// The nodes that read `starts`, directly or through nodes that `is_passed` lets by.
    fn readers_through(
        &self,
        starts: Vec<&'a DbtNode>,
        is_passed: impl Fn(&DbtNode) -> bool,
    ) -> impl Iterator<Item = &'a DbtNode> {
        let (mut found, mut to_visit) = (BTreeMap::new(), starts);
        while let Some(node) = to_visit.pop() {
            for reader in self.readers.get(&*node.unique_id).into_iter().flatten().copied() {
                if found.insert(&reader.unique_id, reader).is_none() && is_passed(reader) {
                    to_visit.push(reader);
                }
            }
        }
        found.into_values()
    }
}
