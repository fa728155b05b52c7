//! The commands that change no store: `init`, `check`, `schema` and `completions`.

use std::io::Write;
use std::path::{Path, PathBuf};

use infill_config::{Config, FileWatch, json_schema};
use infill_connectors::check_programs;
use infill_core::time;
use infill_engine::service::Service;
use infill_wire::{Error, Result, words};
use serde_json::json;

use super::{CONFIG_FILE, Context, Exit, console};

const STARTER: &str = include_str!("starter.toml");
const DBT_STARTER: &str = include_str!("starter-dbt.toml");
/// The starter project's partitions begin this many days ago.
const STARTER_DAYS: i64 = 30;

pub fn init(context: &Context, dbt: Option<&Path>) -> Result<Exit> {
    let file = context
        .config
        .as_ref()
        .map_or(Ok(PathBuf::from(CONFIG_FILE)), |_| context.config_file())?;
    let name = file.display().to_string();
    let start = time::wall_clock(
        &jiff::tz::TimeZone::UTC,
        context.now() - STARTER_DAYS * time::SECONDS_PER_DAY,
    )
    .date();
    let text = match dbt {
        Some(dir) => DBT_STARTER.replace("DIR", &json!(relative_to_config(&file, dir)).to_string()),
        None => STARTER.replace("START_DATE", &start.to_string()),
    };
    std::fs::File::create_new(&file).and_then(|mut file| file.write_all(text.as_bytes())).map_err(
        |error| match error.kind() {
            std::io::ErrorKind::AlreadyExists => {
                Error::invalid(format!("{name} exists already; edit it, or move it away"))
            }
            _ => Error::invalid(format!(
                "cannot write {name}: {error}; check the folder and its permissions"
            )),
        },
    )?;
    // A file that does not load, as when dbt cannot parse its project, is not left behind.
    let loaded =
        Config::load(&file, context.now(), &mut FileWatch::default(), &context.console.secrets);
    let assets =
        loaded.inspect_err(|_| drop(std::fs::remove_file(&file)))?.project.specs.len() as u64;
    context.console.result(&json!({ "file": name, "assets": assets }), |_| match dbt {
        None => format!("Wrote {name}. Try `infill run '*'`, then `infill serve`."),
        Some(_) => format!(
            "Wrote {name}, with {}. Find what the warehouse has with `infill scan`, then try `infill serve`.",
            words::count(assets, "asset")
        ),
    });
    Ok(Exit::Done)
}

/// The path by which the configuration `file` has to name `dir`: relative to the file's folder if it is
/// inside that, and otherwise absolute.
fn relative_to_config(file: &Path, dir: &Path) -> String {
    let [file, absolute_dir] =
        [file, dir].map(|path| std::path::absolute(path).unwrap_or(path.to_owned()));
    match absolute_dir
        .strip_prefix(file.parent().unwrap_or(&file))
        .unwrap_or(&absolute_dir)
        .to_string_lossy()
    {
        same if same.is_empty() => ".".to_owned(),
        path => path.into_owned(),
    }
}

pub async fn check(context: &Context) -> Result<Exit> {
    let mut config = context.load_config()?;
    let store = crate::context::variable("INFILL_STORE");
    let store_warnings =
        Service::check_against_store(&config, store.as_deref(), context.now()).await?;
    let store_warnings = store_warnings.iter().map(|warning| context.console.secrets.mask(warning));
    config.warnings.extend(store_warnings.map(String::from));
    config.project.specs.iter().try_for_each(|spec| check_programs(spec))?;
    context.console.warn(&config.warnings);
    let assets = config.project.specs.iter().map(
        |spec| json!({ "asset": spec.name, "version": spec.version, "source": spec.is_source() }),
    );
    let result = json!({ "project": config.project.title, "assets": assets.collect::<Vec<_>>(), "warnings": config.warnings });
    context.console.result(&result, |_| {
        format!(
            "The configuration of {} is valid: {}.",
            config.project.title,
            words::count(config.project.specs.len() as u64, "asset")
        )
    });
    Ok(Exit::Done)
}

pub fn schema() -> Result<Exit> {
    console::print(&format!("{:#}\n", json_schema()));
    Ok(Exit::Done)
}

pub fn completions(shell: clap_complete::Shell) -> Result<Exit> {
    let mut script = Vec::new();
    clap_complete::generate(
        shell,
        &mut <super::args::Cli as clap::CommandFactory>::command(),
        "infill",
        &mut script,
    );
    console::print(&String::from_utf8_lossy(&script));
    Ok(Exit::Done)
}
