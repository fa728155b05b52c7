//! The commands that look after the store: `gc`, `backup` and `store`.

use infill_engine::service::Service;
use infill_wire::{Error, Result, words};
use serde_json::json;

use super::args::{StoreCommand, UpkeepCommand};
use super::{Context, Exit};

pub async fn dispatch(
    context: &Context,
    service: &Service,
    command: UpkeepCommand,
) -> Result<Exit> {
    let (console, user) = (&context.console, &context.user);
    match command {
        UpkeepCommand::Gc { older_than } => {
            let age = infill_core::text::parse_duration(&older_than).ok_or_else(|| {
                Error::invalid(format!(
                    "--older-than: `{older_than}` is not a duration; write one such as 30d or 12h"
                ))
            })?;
            console.result(&service.prune(age, user).await?, |pruned| {
                let stages = Some(pruned.stages).filter(|stages| *stages > 0);
                let stages = stages
                    .map(|stages| {
                        format!(" Dropped the data of {}.", words::count(stages, "stage"))
                    })
                    .unwrap_or_default();
                format!(
                    "Pruned {} and {}.{stages}",
                    words::count(pruned.runs, "run"),
                    words::count(pruned.logs, "log")
                )
            });
        }
        UpkeepCommand::Backup { file } => {
            let (bytes, name) = (service.back_up(&file).await?, file.display().to_string());
            console.result(&json!({ "file": name, "bytes": bytes }), |_| {
                format!("Copied the store to {name} ({}).", words::count(bytes, "byte"))
            });
        }
    }
    Ok(Exit::Done)
}

pub async fn store(context: &Context, command: StoreCommand) -> Result<Exit> {
    match command {
        StoreCommand::Adopt => {
            let config = context.load_config()?;
            let store =
                Service::adopt_store(&config, crate::context::variable("INFILL_STORE").as_deref())
                    .await?;
            context.console.result(&json!({ "store": store, "project": config.name }), |_| {
                format!("The store {store} now belongs to {}.", config.project.title)
            });
            Ok(Exit::Done)
        }
        StoreCommand::Copy { to } => {
            let copy = async |service: &Service| {
                let tables = service.copy_store(&to).await?;
                let rows: u64 = tables.values().sum();
                context.console.result(&json!({ "rows": rows, "tables": tables }), |_| {
                    format!("Copied and verified {}. Set `store` or INFILL_STORE to that URL to use it.", words::count(rows, "row"))
                });
                Ok(Exit::Done)
            };
            context.with_service_and_stored_keys(copy).await
        }
    }
}
