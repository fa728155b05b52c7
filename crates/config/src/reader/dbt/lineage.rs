//! Turns the edges of dbt's graph into dependencies between assets.
//!
//! A model depends on what it reads directly, and also on what it reads through views, since those
//! are where its rows come from.
//!
//! Some models are folded into their readers, and are not assets. An ephemeral model always is,
//! because dbt inlines it, and so is a function. A view is folded if some model reads it and it
//! reads a table that infill builds in partitions. As an asset it could be built only when all of
//! those partitions were there, and would hold up its readers until then. Instead, each call for a
//! reader creates the view too.

use std::collections::{BTreeMap, HashSet};

use infill_core::catalog::dbt::ModelKind;
use infill_core::catalog::{AssetSpec, Builder, Dependency};

use super::dropped_views::ViewGraph;
use crate::dbt::{DbtNode, Manifest};

/// A project's models as assets that have yet to be connected. Every id is dbt's unique id.
pub struct Lineage<'a> {
    manifest: &'a Manifest,
    specs: BTreeMap<&'a str, AssetSpec>,
    folded: HashSet<&'a str>,
    /// The `file:line` at which an error about one of these dependencies points.
    place: String,
}

impl<'a> Lineage<'a> {
    pub fn new(manifest: &'a Manifest, specs: BTreeMap<&'a str, AssetSpec>, place: String) -> Self {
        let has_reader: HashSet<&String> =
            manifest.nodes.values().flat_map(|model| &model.depends_on.nodes).collect();
        let is_built_in_partitions = |input: &&DbtNode| {
            let spec = &specs[&*input.unique_id];
            spec.is_partitioned() && !spec.is_source()
        };
        let is_folded = |model: &&DbtNode| match model.kind() {
            ModelKind::Ephemeral | ModelKind::Function => true,
            ModelKind::View => {
                has_reader.contains(&model.unique_id)
                    && manifest.inputs_through_views(model).iter().any(is_built_in_partitions)
            }
            _ => false,
        };
        let folded =
            manifest.nodes.values().filter(is_folded).map(|model| &*model.unique_id).collect();
        Self { manifest, specs, folded, place }
    }

    pub fn is_folded(&self, id: &str) -> bool {
        self.folded.contains(id)
    }

    /// The assets of the models that are not folded, each with its dependencies.
    /// `tests_of_view` gives the tests that run after a folded view is made.
    pub fn connected_assets(
        &self,
        tests_of_view: impl Fn(&DbtNode) -> Vec<String>,
    ) -> Vec<AssetSpec> {
        let assets = || self.specs.iter().filter(|(id, _)| !self.is_folded(id));
        let names = assets().map(|(id, spec)| (*id, &*spec.name));
        let views = ViewGraph::new(self.manifest, names.collect());
        let connected = |(id, spec): (&&str, &AssetSpec)| {
            let model = &self.manifest.nodes[*id];
            let mut spec = self.connect(model, spec.clone());
            if let Some(Builder::Dbt(builder)) = &mut spec.builder {
                let mut written = vec![model];
                let inputs = self.manifest.inputs_through_views(model);
                for input in inputs.into_iter().filter(|input| self.is_folded(&input.unique_id)) {
                    builder.folded_names.push(self.specs[&*input.unique_id].name.clone());
                    if input.kind() != ModelKind::Ephemeral {
                        builder.selectors.push(input.selector());
                        builder.tests.extend(tests_of_view(input));
                        written.push(input);
                    }
                }
                views.note_side_effects(builder, &written);
            }
            spec
        };
        assets().map(connected).collect()
    }

    fn connect(&self, model: &DbtNode, mut spec: AssetSpec) -> AssetSpec {
        // A snapshot has inputs in the manifest, but infill treats it as a source.
        if model.kind() == ModelKind::Source {
            return spec;
        }
        for input in self.manifest.inputs_through_views(model) {
            if self.is_folded(&input.unique_id) {
                continue;
            }
            let input_spec = &self.specs[&*input.unique_id];
            let stales = match (model.kind(), input.kind()) {
                // A view can be created before any partition of a source has arrived.
                (ModelKind::View, ModelKind::Source) if input_spec.is_partitioned() => continue,
                // A view always shows current rows, but some databases drop it when the table under
                // it is replaced.
                (ModelKind::View, _) => !input_spec.is_partitioned() && !input_spec.is_source(),
                // Creating a view again changes no rows, and its SQL is part of its reader's code.
                (_, ModelKind::View) => false,
                // Rebuilding an unpartitioned input does not make a whole history stale.
                _ => input_spec.is_partitioned() || !spec.is_partitioned(),
            };
            // An entry in the asset's own `depends_on` replaces the one from the manifest.
            if !spec.depends_on.iter().any(|dependency| dependency.asset == input_spec.name) {
                spec.depends_on.push(Dependency {
                    asset: input_spec.name.clone(),
                    stales,
                    place: self.place.clone(),
                    ..Dependency::default()
                });
            }
        }
        spec
    }
}
