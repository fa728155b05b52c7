//! Finds the results that a tracked call of dbt has left.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::SystemTime;

use infill_config::dbt::read_artifacts;
use infill_wire::{DbtArtifacts, Error, Result};

use crate::context::variable;

/// Where the results may turn up, each with the time of the file that was there before the job.
pub struct ResultsWatch(Vec<(PathBuf, Option<SystemTime>)>);

impl ResultsWatch {
    /// `project_dir` is the dbt project's folder, if the configuration is at hand. The job may be a script that changes
    /// folder first, so each dbt project just below the current folder is watched too.
    pub fn before(command: &[OsString], project_dir: Option<PathBuf>) -> Self {
        let words: Vec<String> = command
            .iter()
            .flat_map(|word| {
                Vec::from_iter(word.to_string_lossy().split([' ', '=']).map(str::to_owned))
            })
            .collect();
        let setting = |flag: &str, name: &str| {
            words.iter().skip_while(|word| *word != flag).nth(1).cloned().or_else(|| variable(name))
        };
        let below =
            std::fs::read_dir(".").into_iter().flatten().flatten().map(|entry| entry.path());
        let projects = below.filter(|folder| folder.join("dbt_project.yml").exists());
        let projects = projects
            .chain([PathBuf::from(".")])
            .chain(project_dir)
            .chain(setting("--project-dir", "DBT_PROJECT_DIR").map(PathBuf::from));
        let target =
            setting("--target-path", "DBT_TARGET_PATH").unwrap_or_else(|| "target".to_owned());
        let files = projects.map(|project| project.join(&target).join("run_results.json"));
        Self(files.map(|file| (file.clone(), modified(&file))).collect())
    }

    /// The newest results that have been written since.
    pub fn read(&self) -> Result<DbtArtifacts> {
        let written = self
            .0
            .iter()
            .filter(|(file, before)| modified(file).is_some_and(|now| Some(now) != *before));
        let (file, _) = written.max_by_key(|(file, _)| modified(file)).ok_or_else(|| {
            Error::invalid("dbt wrote no run_results.json that infill could find; if it writes that elsewhere, set DBT_TARGET_PATH to that folder")
        })?;
        read_artifacts(file)
    }
}

fn modified(file: &std::path::Path) -> Option<SystemTime> {
    file.metadata().and_then(|file| file.modified()).ok()
}
