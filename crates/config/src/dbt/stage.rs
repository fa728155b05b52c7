//! Finds out where a dbt project's models would be built in a stage, and points dbt there.
//!
//! Each backfill needs a schema of its own, and dbt takes a schema only from a profile. So each call gets a copy of the
//! stage's target, with the backfill's name added to its schema.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};

use infill_core::catalog::dbt::DbtProject;
use infill_core::text::StableHasher;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::parse::run_dbt_parse;
use super::profile::find_profile_name;
use super::project::read_yaml;
use crate::Secrets;

/// Stands for a stage's name while the project is parsed, so that one parse serves every backfill.
const ANY_STAGE: &str = "infill_stage_0_000000";
/// The settings of a target that say which database it reaches.
const CONNECTION_KEYS: [&str; 8] =
    ["type", "host", "port", "dbname", "database", "path", "account", "project"];
const MANIFEST: &str = "manifest.json";

/// A project as the live target and the stage's target see it.
#[derive(Serialize, Deserialize)]
pub struct StagedProject {
    /// The models and seeds, by unique id.
    pub nodes: BTreeMap<String, StagedNode>,
    /// It has an `on-run-start` or `on-run-end`.
    pub has_hooks: bool,
    /// The folder that holds the live target's manifest, to which dbt defers.
    pub live_state: PathBuf,
}

#[derive(Serialize, Deserialize)]
pub struct StagedNode {
    pub live: Relation,
    staged: Relation,
    pub materialized: String,
    pub has_hooks: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Relation {
    pub database: Option<String>,
    pub schema: String,
    #[serde(alias = "alias")]
    pub identifier: String,
}

impl StagedNode {
    /// Where it is built in the stage of this name, or `None` if the project's macros would put it outside.
    pub fn in_stage(&self, name: &str) -> Option<Relation> {
        let schema = self
            .staged
            .schema
            .replace(ANY_STAGE, name)
            .replace(&ANY_STAGE.to_uppercase(), &name.to_uppercase());
        self.staged
            .schema
            .to_lowercase()
            .contains(ANY_STAGE)
            .then(|| Relation { schema, ..self.staged.clone() })
    }
}

impl StagedProject {
    /// This takes two parses of the project, unless they are in the cache.
    pub fn read(project: &DbtProject, secrets: &Secrets) -> Result<Self, String> {
        let key = StableHasher::default()
            .add(&project.manifest_stamp)
            .add(format!("{:?}", project.stage_target))
            .finish_hex(8);
        let (live_state, cached) = (project.cache.join(format!("stage-{key}")), "nodes.json");
        let read_cache =
            || serde_json::from_slice(&std::fs::read(live_state.join(cached)).ok()?).ok();
        if let Some(staged) = read_cache() {
            return Ok(Self { live_state, ..staged });
        }
        let cannot_write =
            |error: std::io::Error| format!("cannot write in {}: {error}", project.cache.display());
        std::fs::create_dir_all(&project.cache).map_err(cannot_write)?;
        let [live_dir, stage_dir] =
            [(); 2].map(|()| tempfile::tempdir_in(&project.cache).map_err(cannot_write));
        let (live_dir, stage_dir) = (live_dir?, stage_dir?);
        let in_stage = parse(
            &point_at_stage(project, ANY_STAGE, stage_dir.path())?,
            stage_dir.path(),
            secrets,
        )?;
        let live = parse(project, live_dir.path(), secrets)?;

        let mut staged = Self { nodes: BTreeMap::new(), has_hooks: false, live_state };
        for (id, node) in in_stage["nodes"].as_object().into_iter().flatten() {
            staged.has_hooks |= node["resource_type"] == "operation";
            let relation = |node: &Value| Relation::deserialize(node).ok();
            if let ("model" | "seed", Some(live), Some(in_stage)) = (
                node["resource_type"].as_str().unwrap_or_default(),
                relation(&live["nodes"][id]),
                relation(node),
            ) {
                let has_hooks = ["pre-hook", "post-hook"].iter().any(|key| {
                    node["config"][key].as_array().is_some_and(|hooks| !hooks.is_empty())
                });
                let materialized =
                    node["config"]["materialized"].as_str().unwrap_or_default().to_owned();
                staged.nodes.insert(
                    id.clone(),
                    StagedNode { live, staged: in_stage, materialized, has_hooks },
                );
            }
        }
        std::fs::write(live_dir.path().join(cached), json!(staged).to_string())
            .map_err(cannot_write)?;
        // This fails if another process has just cached the same.
        std::fs::rename(live_dir.path(), &staged.live_state).ok();
        Ok(staged)
    }
}

fn parse(project: &DbtProject, dir: &Path, secrets: &Secrets) -> Result<Value, String> {
    run_dbt_parse(project, dir, secrets)?;
    let bytes = std::fs::read(dir.join(MANIFEST))
        .map_err(|error| format!("`dbt parse` wrote no manifest ({error})"))?;
    serde_json::from_slice(&bytes)
        .map_err(|error| format!("dbt's manifest cannot be read ({error})"))
}

/// The project, with options that make dbt build in the stage of this name. They need a file in `dir`, which may hold
/// the profile's password, so only its owner can read it.
pub fn point_at_stage(project: &DbtProject, name: &str, dir: &Path) -> Result<DbtProject, String> {
    let (file, target) =
        (project.profiles_file.display(), project.stage_target.clone().unwrap_or_default());
    let profiles = std::fs::read(&project.profiles_file)
        .map_err(|error| error.to_string())
        .and_then(|bytes| read_yaml(&bytes));
    let mut profiles = profiles.map_err(|cause| format!("{file} cannot be read ({cause})"))?;
    let profile = find_profile_name(&project.settings).unwrap_or_default();
    let outputs = &profiles[&profile]["outputs"];
    let mut output = outputs.get(&target).filter(|output| output.is_object()).cloned().ok_or_else(|| {
        format!("the profile `{profile}` in {file} has no target `{target}`; add one that is like the live one, with another schema")
    })?;
    let live = project.target_name.as_ref().and_then(|name| outputs.get(name));
    if let Some(key) =
        live.and_then(|live| CONNECTION_KEYS.iter().find(|key| live[key] != output[key]))
    {
        return Err(format!(
            "the target `{target}` has another `{key}` than the live one; publishing needs both in one database"
        ));
    }
    let schema_key = if output.get("dataset").is_some() { "dataset" } else { "schema" };
    output[schema_key] = output[schema_key]
        .as_str()
        .map_or(name.to_owned(), |schema| format!("{schema}_{name}"))
        .into();
    let mut copy = json!({ &profile: { "target": target, "outputs": { &target: output } } });
    if let Some(config) = profiles.get_mut("config") {
        copy["config"] = config.take();
    }
    let write = || {
        let mut draft = tempfile::NamedTempFile::new_in(dir)?;
        draft.write_all(copy.to_string().as_bytes())?;
        draft.persist(dir.join("profiles.yml")).map_err(std::io::Error::from)
    };
    write().map_err(|error| format!("cannot write a profile in {}: {error}", dir.display()))?;
    let options = ["--profiles-dir", &dir.display().to_string(), "--target", &target]
        .map(str::to_owned)
        .into();
    Ok(DbtProject { options, ..project.clone() })
}
