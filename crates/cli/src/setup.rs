//! The commands that only read the project: `check`, `schema` and `completions`.

use infill_config::json_schema;
use infill_connectors::check_programs;
use infill_engine::service::Service;
use infill_wire::{Result, words};
use serde_json::json;

use super::{Context, Exit, console};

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
