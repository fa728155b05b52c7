//! Compares the manifest of a call of dbt that infill did not make with the project as it is today.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::Path;

use infill_core::catalog::dbt::{DbtProject, ModelKind};
use infill_core::decode::decode;
use infill_wire::{DbtArtifacts, Error, Metadata, Result, words};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::profile::find_target_name;
use super::project::read_yaml;
use super::{DbtNode, Manifest, MeaningReader, load_manifest};
use crate::Secrets;

const MAX_ARTIFACT_BYTES: u64 = 500_000_000;

/// What a call was given on its command line, as far as that decides what it built and where.
pub struct CallOptions<'a> {
    pub target: Option<&'a str>,
    /// A name that the user has said is the project's own target too.
    pub allowed_target: Option<&'a str>,
    pub vars: Metadata,
}

/// A project as one call of dbt had it.
pub struct ProjectAsRun {
    /// The call that wrote the manifest.
    pub invocation_id: Option<String>,
    /// By unique id. It has only the nodes that today's project has too.
    pub models: BTreeMap<String, ModelAsRun>,
}

pub struct ModelAsRun {
    /// The name that its asset has unless the configuration gives it another.
    pub asset_name: String,
    pub has_todays_code: bool,
    /// The unique ids of the views that it reads through, whose code counts as its own.
    pub views: Vec<String>,
    /// Its own configuration makes every run a full refresh.
    pub is_always_refreshed: bool,
}

/// Reads a `run_results.json`, or the one in a folder, and the manifest beside it. Both are cut down to what
/// infill uses, so that they can be sent to a server.
pub fn read_artifacts(path: &Path) -> Result<DbtArtifacts> {
    let path = if path.is_dir() { path.join("run_results.json") } else { path.to_owned() };
    let mut run_results: Metadata =
        read_json(&path, "name the run_results.json that dbt leaves in its target folder")?;
    let results = run_results.get_mut("results").and_then(Value::as_array_mut);
    let results = results.ok_or_else(|| {
        Error::invalid(format!(
            "{} has no `results`; name a run_results.json of dbt",
            path.display()
        ))
    })?;
    results
        .iter_mut()
        .filter_map(Value::as_object_mut)
        .for_each(|result| drop(result.remove("compiled_code")));
    let manifest: Manifest = read_json(
        &path.with_file_name("manifest.json"),
        "put the manifest.json of the same call beside its results",
    )?;
    let manifest = serde_json::json!(manifest.trimmed()).as_object().cloned().unwrap_or_default();
    Ok(DbtArtifacts { name: path.display().to_string(), run_results, manifest })
}

fn read_json<T: DeserializeOwned>(path: &Path, fix: &str) -> Result<T> {
    let refuse = |cause: String| {
        Error::invalid(format!(
            "{} cannot be read ({}); {fix}",
            path.display(),
            words::shorten(&cause, 200)
        ))
    };
    let file = std::fs::File::open(path).map_err(|error| refuse(error.to_string()))?;
    if file.metadata().is_ok_and(|file| file.len() > MAX_ARTIFACT_BYTES) {
        return Err(refuse("the limit is 500 MB".to_owned()));
    }
    let mut bytes = Vec::new();
    file.take(MAX_ARTIFACT_BYTES)
        .read_to_end(&mut bytes)
        .map_err(|error| refuse(error.to_string()))?;
    serde_json::from_str(&decode(&bytes).text).map_err(|error| refuse(error.to_string()))
}

impl ProjectAsRun {
    /// Fails if the call was of another project, or built into another target.
    pub fn read(
        manifest: Metadata,
        options: CallOptions,
        project: &DbtProject,
        secrets: &Secrets,
    ) -> Result<Self> {
        let theirs = Manifest::deserialize(Value::Object(manifest)).map_err(|error| {
            let cause = words::shorten(&error.to_string(), 200);
            Error::invalid(format!("its manifest is in a shape that infill does not know ({cause}); use dbt 1.9 or later"))
        })?;
        let (theirs, ours) =
            (theirs.trimmed(), load_manifest(project, secrets).map_err(Error::invalid)?);
        let [their_name, our_name] = [&theirs, &ours]
            .map(|manifest| manifest.metadata.project_name.as_deref().unwrap_or_default());
        if their_name != our_name {
            return Err(Error::invalid(format!(
                "it is of the dbt project `{their_name}`, and this one is `{our_name}`; import it where that project's infill.toml is"
            )));
        }
        let shared =
            || theirs.nodes.iter().filter_map(|(id, model)| Some((id, model, ours.nodes.get(id)?)));
        check_target(shared().map(|(_, theirs, ours)| (theirs, ours)), &options, project)?;

        let as_called = DbtProject { vars: options.vars, ..project.clone() };
        let [their_meanings, our_meanings] =
            [(&theirs, &as_called), (&ours, project)].map(|(manifest, project)| {
                let names =
                    manifest.nodes.iter().map(|(id, node)| (id.as_str(), node.asset_name()));
                MeaningReader::new(manifest, project, names.collect())
            });
        let mut models = BTreeMap::new();
        for (id, model, ours) in shared().filter(|(id, model, _)| model.unique_id == **id) {
            let [their_code, our_code] =
                [their_meanings.code_of(model), our_meanings.code_of(ours)];
            let views = theirs
                .inputs_through_views(model)
                .into_iter()
                .filter(|input| input.kind() == ModelKind::View);
            let as_run = ModelAsRun {
                asset_name: model.asset_name(),
                has_todays_code: (their_code.meaning, their_code.mentions)
                    == (our_code.meaning, our_code.mentions),
                views: views.map(|view| view.unique_id.clone()).collect(),
                is_always_refreshed: model.config.full_refresh == true,
            };
            models.insert(id.clone(), as_run);
        }
        Ok(Self { invocation_id: theirs.metadata.invocation_id.clone(), models })
    }
}

/// A target is known by its name, and by where it puts the models. One model may have been moved by an edit since,
/// so only a call that puts every model elsewhere is refused for that.
fn check_target<'a>(
    models: impl Iterator<Item = (&'a DbtNode, &'a DbtNode)>,
    options: &CallOptions,
    project: &DbtProject,
) -> Result<()> {
    let profiles =
        std::fs::read(&project.profiles_file).ok().and_then(|bytes| read_yaml(&bytes).ok());
    let default_target = || find_target_name(&[], &project.settings, &profiles.unwrap_or_default());
    let their_target = options.target.map(str::to_owned).or_else(default_target);
    let [theirs, ours] =
        [&their_target, &project.target_name].map(|name| name.as_deref().unwrap_or("default"));

    let place = |model: &DbtNode| {
        [&model.database, &model.schema].map(|part| part.as_deref().unwrap_or_default()).join(".")
    };
    let built = models.filter(|(_, ours)| ours.kind() != ModelKind::Source);
    let places: Vec<[String; 2]> =
        built.map(|(theirs, ours)| [place(theirs), place(ours)]).collect();
    match places.first() {
        Some([there, here])
            if places.iter().all(|[there, here]| !there.eq_ignore_ascii_case(here)) =>
        {
            Err(Error::invalid(format!(
                "its target `{theirs}` builds into {there}, and this project's target `{ours}` into {here}; import only the results of that"
            )))
        }
        _ if project.target_name.is_some()
            && theirs != ours
            && options.allowed_target != Some(theirs) =>
        {
            Err(Error::invalid(format!(
                "it was built with the target `{theirs}`, and this project's is `{ours}`; if both are the same tables, pass --allow-target {}",
                words::shell_word(theirs)
            )))
        }
        _ => Ok(()),
    }
}
