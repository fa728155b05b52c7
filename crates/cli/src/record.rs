//! `mark`, `scan` and `keys`, which record what is true elsewhere.

use infill_wire::{Error, KeyList, MarkRequest, Result, ScanRequest, words};

use super::args::Record;
use super::target::Target;
use super::{Context, Exit, console, show};

pub async fn dispatch(context: &Context, target: Target<'_>, command: Record) -> Result<Exit> {
    let console = &context.console;
    match command {
        Record::Mark { assets, partitions, mark, keep_downstream } => {
            let request =
                MarkRequest { assets, partitions: partitions.join(","), mark, keep_downstream };
            let marked = target.mark(&request).await?;
            context.console.warn(&marked.warnings);
            console.result(&marked, |it| {
                let (count, stale) = (
                    words::count(it.partitions, "partition"),
                    words::count(it.leaves_stale, "dependant"),
                );
                format!("Marked {count} as {mark}, which leaves {stale} stale.")
            });
        }
        Record::Scan { assets, dry_run, expect, yes } => {
            let asks = !(dry_run || yes || expect.is_some()) && console::is_interactive();
            let mut request = ScanRequest { assets, dry_run: dry_run || asks, expect };
            let mut scanned = target.scan(&request).await?;
            if asks {
                if scanned.has_news() {
                    context.console.tell(show::scanned(&scanned));
                    if !console::confirm("Record this?") {
                        return Err(Error::invalid("nothing was recorded"));
                    }
                }
                (request.dry_run, request.expect) = (false, Some(scanned.digest));
                scanned = target.scan(&request).await?;
            }
            context.console.warn(&scanned.warnings);
            console.result(&scanned, show::scanned);
        }
        Record::Keys { assets, refresh } => {
            let lists = target.keys(&assets, refresh).await?;
            let lines = |list: &KeyList| {
                list.keys.iter().map(|key| format!("{}\t{key}\n", list.asset)).collect::<String>()
            };
            console.result(&lists, |lists| lists.iter().map(lines).collect());
            let errors: Vec<String> = lists.into_iter().filter_map(|list| list.error).collect();
            if refresh && !errors.is_empty() {
                return Err(Error::system(errors.join("\n")));
            }
            context.console.warn(&errors);
        }
    }
    Ok(Exit::Done)
}
