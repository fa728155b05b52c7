//! `infill init`, which writes a configuration that fits what is in the project's folder.

mod dated_files;
mod folder;

use std::io::Write;
use std::path::{Path, PathBuf};

use infill_config::{Config, FileWatch};
use infill_core::time;
use infill_wire::{Error, Result, words};
use serde_json::json;

use self::folder::FolderContents;
use crate::{CONFIG_FILE, Context, Exit, console};

const STARTER: &str = include_str!("starter.toml");
const DBT_STARTER: &str = include_str!("starter-dbt.toml");
/// The starter project's partitions begin this many days ago.
const STARTER_DAYS: i64 = 30;

/// A configuration that could be written.
struct Offer {
    /// What it was made from, as `--json` gives it: `dbt`, `files` or `starter`.
    kind: &'static str,
    /// The same for people, in words that follow "Found". The starter is made from nothing.
    found: Option<String>,
    text: String,
    next_command: &'static str,
    /// What to do now, as a sentence that names that command.
    advice: &'static str,
}

pub fn init(context: &Context, dbt: Option<&Path>, wants_starter: bool) -> Result<Exit> {
    let file = context
        .config
        .as_ref()
        .map_or(Ok(PathBuf::from(CONFIG_FILE)), |_| context.config_file())?;
    if file.exists() {
        return Err(exists_already(&file));
    }
    let offer = match dbt {
        Some(dir) => Offer { found: None, ..Offer::for_dbt(&relative_to_config(&file, dir)) },
        None if wants_starter => Offer::starter(context),
        None => Offer::for_folder(context, &file).unwrap_or_else(|| Offer::starter(context)),
    };
    let Some(found) = &offer.found else { return write(context, &file, &offer) };
    if console::is_interactive() && !context.console.json {
        context.console.tell(format!("Found {found}. This configuration fits:\n\n{}", offer.text));
        if !console::confirm(&format!("Write it to {}?", file.display())) {
            context
                .console
                .tell("Nothing was written. `infill init --starter` writes a plain example.");
            return Ok(Exit::Done);
        }
        return write(context, &file, &offer);
    }
    // A script that runs a plain `infill init` must get a project, even where dbt is not installed.
    write(context, &file, &offer).or_else(|error| {
        context.console.warn(&[format!(
            "found {found}, but wrote the starter instead, because {error}; once that is put right, \
             delete {} and run `infill init` again",
            file.display()
        )]);
        write(context, &file, &Offer::starter(context))
    })
}

impl Offer {
    fn starter(context: &Context) -> Self {
        let start = context.now() - STARTER_DAYS * time::SECONDS_PER_DAY;
        let start = time::wall_clock(&jiff::tz::TimeZone::UTC, start).date();
        Self {
            kind: "starter",
            found: None,
            text: STARTER.replace("START_DATE", &start.to_string()),
            next_command: "infill run '*'",
            advice: "Try `infill run '*'`, then `infill serve`.",
        }
    }

    fn for_dbt(dir: &str) -> Self {
        let place = if dir == "." { "this folder" } else { dir };
        Self {
            kind: "dbt",
            found: Some(format!("a dbt project in {place}")),
            text: DBT_STARTER.replace("DIR", &json!(dir).to_string()),
            next_command: "infill scan",
            advice: "Find what the warehouse has with `infill scan`, then try `infill serve`.",
        }
    }

    /// A dbt project comes before dated files, which may well be that project's own input.
    fn for_folder(context: &Context, file: &Path) -> Option<Self> {
        let file = std::path::absolute(file).ok()?;
        let FolderContents { dbt_projects, files, is_partial } =
            folder::look_through(file.parent()?);
        if let [first, others @ ..] = &dbt_projects[..] {
            if !others.is_empty() {
                context.console.warn(&[format!(
                    "there is also a dbt project in {}; `infill init --dbt DIR` chooses another",
                    words::list(others)
                )]);
            }
            return Some(Self::for_dbt(first));
        }
        let layouts = dated_files::find_layouts(&files);
        if layouts.is_empty() {
            return None;
        }
        if is_partial {
            context.console.warn(&[format!(
                "only the first {} files were looked at; check each `start` and list of keys",
                words::number(files.len() as u64)
            )]);
        }
        Some(Self {
            kind: "files",
            found: Some(format!(
                "{} of files laid out by date",
                words::count(layouts.len() as u64, "set")
            )),
            text: dated_files::configuration(&layouts),
            next_command: "infill scan",
            advice: "Record which dates are there with `infill scan`, then try `infill serve`.",
        })
    }
}

fn write(context: &Context, file: &Path, offer: &Offer) -> Result<Exit> {
    let name = file.display().to_string();
    let written =
        std::fs::File::create_new(file).and_then(|mut file| file.write_all(offer.text.as_bytes()));
    written.map_err(|error| match error.kind() {
        std::io::ErrorKind::AlreadyExists => exists_already(file),
        _ => Error::invalid(format!(
            "cannot write {name}: {error}; check the folder and its permissions"
        )),
    })?;
    // A file that does not load, as when dbt cannot parse its project, is not left behind.
    let loaded =
        Config::load(file, context.now(), &mut FileWatch::default(), &context.console.secrets);
    let assets =
        loaded.inspect_err(|_| drop(std::fs::remove_file(file)))?.project.specs.len() as u64;
    let result =
        json!({ "file": name, "assets": assets, "kind": offer.kind, "next": offer.next_command });
    context.console.result(&result, |_| {
        let found =
            offer.found.as_ref().map(|found| format!("Found {found}.\n")).unwrap_or_default();
        format!("{found}Wrote {name}, with {}. {}", words::count(assets, "asset"), offer.advice)
    });
    Ok(Exit::Done)
}

fn exists_already(file: &Path) -> Error {
    Error::invalid(format!("{} exists already; edit it, or move it away", file.display()))
}

/// The path by which the configuration `file` has to name `dir`: relative to the file's folder if it is
/// inside that, and otherwise absolute.
fn relative_to_config(file: &Path, dir: &Path) -> String {
    let [file, absolute_dir] =
        [file, dir].map(|path| std::path::absolute(path).unwrap_or(path.to_owned()));
    let inside = absolute_dir.strip_prefix(file.parent().unwrap_or(&file));
    match inside.unwrap_or(&absolute_dir).to_string_lossy() {
        same if same.is_empty() => ".".to_owned(),
        path => path.into_owned(),
    }
}
