//! `mark`, `keys`, `gc`, `backup` and `store`.

use serde_json::json;

use super::args::{StoreCommand, Upkeep};
use super::{Context, Exit, console};
use crate::service::Service;
use crate::wire::{Error, KeyList, MarkRequest, Result, words};

pub async fn dispatch(context: &Context, service: &Service, command: Upkeep) -> Result<Exit> {
    let (console, user) = (&context.console, &context.user);
    match command {
        Upkeep::Mark { assets, partitions, mark, keep_downstream } => {
            let request =
                MarkRequest { assets, partitions: partitions.join(","), mark, keep_downstream };
            let marked = service.mark(&request, user).await?;
            console::warn(&marked.warnings);
            console.result(&marked, |it| {
                let (count, stale) = (
                    words::count(it.partitions, "partition"),
                    words::count(it.leaves_stale, "dependant"),
                );
                format!("Marked {count} as {mark}, which leaves {stale} stale.")
            });
        }
        Upkeep::Keys { assets, refresh } => {
            let lists = service.keys(&assets, refresh, user).await?;
            let lines = |list: &KeyList| {
                list.keys.iter().map(|key| format!("{}\t{key}\n", list.asset)).collect::<String>()
            };
            console.result(&lists, |lists| lists.iter().map(lines).collect());
            let errors: Vec<String> = lists.into_iter().filter_map(|list| list.error).collect();
            if refresh && !errors.is_empty() {
                return Err(Error::system(errors.join("\n")));
            }
            console::warn(&errors);
        }
        Upkeep::Gc { older_than } => {
            let age = crate::text::duration(&older_than).ok_or_else(|| {
                Error::invalid(format!(
                    "--older-than: `{older_than}` is not a duration; write one such as 30d or 12h"
                ))
            })?;
            console.result(&service.prune(age, user).await?, |it| {
                format!(
                    "Pruned {} and {}.",
                    words::count(it.runs, "run"),
                    words::count(it.logs, "log")
                )
            });
        }
        Upkeep::Backup { file } => {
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
                Service::adopt_store(&config, super::variable("INFILL_STORE").as_deref()).await?;
            context.console.result(&json!({ "store": store, "project": config.name }), |_| {
                format!("The store {store} now belongs to {}.", config.project)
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
            context.using_stored_keys(copy).await
        }
    }
}
