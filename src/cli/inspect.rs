//! `status`, `partitions` and `why`.

use super::args::Inspect;
use super::{Context, Exit, console, show};
use crate::service::Service;
use crate::wire::{PartitionRow, Result};

/// An asset may have millions of partitions, so they are printed as they come.
const FLUSH_BYTES: usize = 64 * 1024;

pub async fn dispatch(context: &Context, service: &Service, command: Inspect) -> Result<Exit> {
    let console = &context.console;
    match command {
        Inspect::Status { assets } => {
            console
                .result(&service.status(&assets).await?, |all| show::status(all, console.colour));
        }
        Inspect::Why { asset, key } => {
            console.result(&service.why(&asset, &key.unwrap_or_default()).await?, show::why);
        }
        Inspect::Partitions { asset, partitions, only } => {
            let (mut text, mut separator) = (String::new(), "[");
            let print = |row: PartitionRow| {
                if console.json {
                    text += &format!(
                        "{separator}\n  {}",
                        serde_json::to_string(&row).unwrap_or_default()
                    );
                    separator = ",";
                } else {
                    text += &show::partition(&row, console.colour);
                }
                if text.len() > FLUSH_BYTES {
                    console::print(&std::mem::take(&mut text));
                }
            };
            let warnings = service.partitions(&asset, &partitions.join(","), &only, print).await?;
            if console.json {
                text += if separator == "[" { "[]\n" } else { "\n]\n" };
            }
            console::print(&text);
            console::warn(&warnings);
        }
    }
    Ok(Exit::Done)
}
