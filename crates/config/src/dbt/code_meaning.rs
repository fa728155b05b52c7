//! Reduces the code of a dbt model to what it means, from which its version is hashed.
//!
//! Names are kept out of that hash, so that a rename can be told from an edit. A view that the model
//! reads through is known by its place in the order of reading, since its code is part of the
//! model's. Any other model is known by the name of its asset, and so is the model's own table.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::rc::Rc;

use infill_core::catalog::dbt::{DbtProject, ModelKind};
use infill_core::catalog::{Code, CodePart};
use infill_core::text::StableHasher;
use serde_json::Value;

use super::code::{COSMETIC_SETTINGS, own_text, reachable_macros};
use super::manifest::macro_name;
use super::surroundings::Reads;
use super::{DbtNode, Manifest};
use crate::meaning::{Mention, SqlDialect, TemplateMeaning};

/// Reads each model and macro of one project only once, however many models depend on it.
pub struct MeaningReader<'a> {
    manifest: &'a Manifest,
    project: &'a DbtProject,
    /// The name of each node's asset, by its unique id.
    asset_names: BTreeMap<&'a str, String>,
    dialect: SqlDialect,
    /// By unique id.
    templates: RefCell<HashMap<String, Rc<ReadTemplate>>>,
}

struct ReadTemplate {
    /// Its `meaning` covers the names that it mentions too.
    part: CodePart,
    meaning: TemplateMeaning,
}

/// One model's code while it is being collected.
#[derive(Default)]
struct Draft {
    code: Code,
    hasher: StableHasher,
    reads: Reads,
    names_in_strings: BTreeSet<String>,
}

impl<'a> MeaningReader<'a> {
    pub fn new(
        manifest: &'a Manifest,
        project: &'a DbtProject,
        asset_names: BTreeMap<&'a str, String>,
    ) -> Self {
        let dialect = SqlDialect::of_adapter(manifest.adapter());
        Self { manifest, project, asset_names, dialect, templates: RefCell::default() }
    }

    pub fn code_of(&self, model: &'a DbtNode) -> Code {
        let mut draft = Draft::default();
        let alias = model.unrendered_config.get("alias").and_then(Value::as_str);
        draft.code.mentions.push(alias.unwrap_or(&self.asset_names[&*model.unique_id]).to_owned());

        // Reading a node appends the views that it mentions. Those that only a macro names come last.
        let mut views = self.manifest.inputs_through_views(model);
        views.retain(|input| input.holds_no_data());
        let (mut nodes, mut read_count) = (vec![model], 0);
        while read_count < nodes.len() {
            self.add_node(nodes[read_count], &mut nodes, &mut draft);
            read_count += 1;
            if read_count == nodes.len() {
                nodes.extend(views.iter().find(|view| position_of(view, &nodes).is_none()));
            }
        }
        self.add_macros(&nodes, &mut draft);
        // The version of release 0.1.0 misses most of these, so they are noted beside it.
        let mut surroundings = StableHasher::default();
        for part in std::mem::take(&mut draft.reads).into_parts(&nodes, self.manifest, self.project)
        {
            surroundings.add(&part.section).add(&part.meaning);
            draft.add_verbatim(part);
        }
        for function in nodes.iter().filter(|node| node.kind() == ModelKind::Function) {
            surroundings.add(own_text(function, self.project));
        }
        draft.code.legacy.settings = surroundings.finish_hex(16);
        Code { meaning: draft.hasher.finish_hex(16), ..draft.code }
    }

    /// Adds the SQL and the settings of the model, or of a view that it reads through.
    fn add_node(&self, node: &'a DbtNode, nodes: &mut Vec<&'a DbtNode>, draft: &mut Draft) {
        let path = self.path_of(&node.package_name, &node.original_file_path);
        let template = self.template(&node.unique_id, || {
            let text = own_text(node, self.project);
            let is_sql = node.kind() != ModelKind::Seed && !path.ends_with(".py");
            let mut template = self.read(&path, &text, is_sql);
            // For a seed, that text is only a checksum.
            template.part.text.take_if(|_| node.kind() == ModelKind::Seed);
            template
        });
        draft.add_template(&template);
        for mention in &template.meaning.mentions {
            match self.resolve(node, mention) {
                Some(view) if view.holds_no_data() => {
                    let position = position_of(view, nodes).unwrap_or(nodes.len());
                    nodes.extend((position == nodes.len()).then_some(view));
                    draft.hasher.add(position.to_string());
                }
                Some(input) => {
                    draft.hasher.add("asset");
                    draft.code.mentions.push(self.asset_names[&*input.unique_id].clone());
                }
                None => draft.add_mention_by_name(mention),
            }
        }
        let mut settings = node.unrendered_config.clone();
        settings.retain(|name, _| name != "alias" && !COSMETIC_SETTINGS.contains(&name.as_str()));
        let mut settings = Value::from(settings);
        settings.sort_all_objects();
        let settings = format!("{settings:#}");
        draft.reads.note(&settings);
        draft.add_verbatim(CodePart::verbatim(&path, &settings).in_section("settings"));
    }

    fn add_macros(&self, nodes: &[&DbtNode], draft: &mut Draft) {
        let read = |(id, definition): (&'a str, &super::manifest::Macro)| {
            let template = self.template(id, || {
                let path = self.path_of(&definition.package_name, &definition.original_file_path);
                let mut template =
                    self.read(&path, &definition.macro_sql.replace("\r\n", "\n"), true);
                template.part.section = format!("macro {}", macro_name(id));
                template
            });
            (id, template)
        };
        let macros: Vec<_> = reachable_macros(nodes, self.manifest).into_iter().map(read).collect();
        for (_, template) in &macros {
            draft.names_in_strings.extend(template.meaning.names_in_strings.iter().cloned());
        }
        for (id, template) in &macros {
            // What a macro writes inside a string is no SQL, and so its layout counts.
            if draft.names_in_strings.contains(macro_name(id)) {
                let hash = template.part.text.as_ref().map(|text| text.hash.clone());
                draft.reads.note(&template.meaning.jinja);
                draft.add_verbatim(CodePart {
                    meaning: hash.unwrap_or_default(),
                    ..template.part.clone()
                });
            } else {
                draft.add_template(template);
                template
                    .meaning
                    .mentions
                    .iter()
                    .for_each(|mention| draft.add_mention_by_name(mention));
            }
        }
    }

    fn template(&self, id: &str, read: impl FnOnce() -> ReadTemplate) -> Rc<ReadTemplate> {
        self.templates.borrow_mut().entry(id.to_owned()).or_insert_with(|| Rc::new(read())).clone()
    }

    fn read(&self, path: &str, text: &str, is_sql: bool) -> ReadTemplate {
        let meaning = if is_sql {
            let ignored_settings = [&COSMETIC_SETTINGS[..], &["alias"]].concat();
            TemplateMeaning::of(text, &self.dialect, &ignored_settings)
        } else {
            TemplateMeaning::verbatim(text)
        };
        let mut with_names = StableHasher::default();
        with_names.add(&meaning.hash);
        for mention in &meaning.mentions {
            with_names.add(mention.to_string());
        }
        let part =
            CodePart { meaning: with_names.finish_hex(16), ..CodePart::verbatim(path, text) };
        ReadTemplate { part, meaning }
    }

    /// The one input of `node` that `mention` can mean. There are several if it reads two versions of
    /// a model, or namesakes from two packages.
    fn resolve(&self, node: &'a DbtNode, mention: &Mention) -> Option<&'a DbtNode> {
        let mut candidates = (self.manifest.inputs(node))
            .filter(|input| input.name == mention.name && input.source_name == mention.source);
        let first = candidates.next()?;
        candidates.all(|other| other.unique_id == first.unique_id).then_some(first)
    }

    /// Where a file is, from the folder of `infill.toml` if it is the project's own.
    fn path_of(&self, package: &str, file: &str) -> String {
        if self.manifest.metadata.project_name.as_deref() != Some(package) {
            return format!("{package}/{file}");
        }
        let folder = self.project.dir.strip_prefix(&self.project.base).unwrap_or("".as_ref());
        folder.join(file).to_string_lossy().into_owned()
    }
}

impl Draft {
    fn add_template(&mut self, ReadTemplate { part, meaning }: &ReadTemplate) {
        self.hasher.add(&meaning.hash);
        self.reads.note(&meaning.jinja);
        self.names_in_strings.extend(meaning.names_in_strings.iter().cloned());
        self.code.parts.push(part.clone());
    }

    fn add_verbatim(&mut self, part: CodePart) {
        self.hasher.add(&part.section).add(&part.meaning);
        self.code.parts.push(part);
    }

    fn add_mention_by_name(&mut self, mention: &Mention) {
        self.hasher.add("asset");
        self.code.mentions.push(mention.to_string());
    }
}

fn position_of(node: &DbtNode, nodes: &[&DbtNode]) -> Option<usize> {
    nodes.iter().position(|other| other.unique_id == node.unique_id)
}
