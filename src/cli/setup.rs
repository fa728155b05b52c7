//! `init`, `check` and `schema`, none of which opens a store.

use std::io::Write;
use std::path::PathBuf;

use serde_json::json;

use super::{CONFIG_FILE, Context, Exit, console};
use crate::catalog::json_schema;
use crate::executor::check_programs;
use crate::partition::clock;
use crate::wire::{Error, Result, words};

const STARTER: &str = include_str!("starter.toml");
const STARTER_DAYS: i64 = 30;

pub fn init(context: &Context) -> Result<Exit> {
    let file = context
        .config
        .as_ref()
        .map_or(Ok(PathBuf::from(CONFIG_FILE)), |_| context.config_file())?;
    let name = file.display().to_string();
    let start =
        clock::wall(&jiff::tz::TimeZone::UTC, context.now() - STARTER_DAYS * clock::DAY).date();
    let text = STARTER.replace("START_DATE", &start.to_string());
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
    context.console.result(&json!({ "file": name }), |_| {
        format!("Wrote {name}. Try `infill run '*'`, then `infill serve`.")
    });
    Ok(Exit::Done)
}

pub fn check(context: &Context) -> Result<Exit> {
    let config = context.load_config()?;
    config.specs.iter().try_for_each(|spec| check_programs(spec))?;
    console::warn(&config.warnings);
    let assets = config
        .specs
        .iter()
        .map(|it| json!({ "asset": it.name, "version": it.version, "source": it.is_source() }));
    let result = json!({ "project": config.project, "assets": assets.collect::<Vec<_>>(), "warnings": config.warnings });
    context.console.result(&result, |_| {
        format!(
            "The configuration of {} is valid: {}.",
            config.project,
            words::count(config.specs.len() as u64, "asset")
        )
    });
    Ok(Exit::Done)
}

pub fn schema() -> Result<Exit> {
    console::print(&format!("{:#}\n", json_schema()));
    Ok(Exit::Done)
}
