//! The commands that record what is known without a run: `mark`, `accept`, `scan` and `keys`.

use infill_wire::{
    AcceptRequest, AcceptResult, Error, KeyLifetime, KeyList, MarkRequest, Result, ScanRequest,
    ScanResult,
};

use super::args::RecordCommand;
use super::console::Console;
use super::options::ExcludeArgs;
use super::target::Target;
use super::{Context, Exit, console, show};

pub async fn dispatch(
    context: &Context,
    target: Target<'_>,
    command: RecordCommand,
) -> Result<Exit> {
    let console = &context.console;
    match command {
        RecordCommand::Mark {
            assets,
            excluded: ExcludeArgs { exclude },
            partitions,
            mark,
            keep_downstream,
            only,
            reason,
            dry_run,
        } => {
            let partitions = partitions.join(",");
            let request = MarkRequest {
                assets,
                exclude,
                partitions,
                mark,
                keep_downstream,
                only,
                reason,
                dry_run,
            };
            let marked = target.mark(&request).await?;
            console.warn(&marked.warnings);
            console.result(&marked, |marked| marked.summary(mark));
        }
        RecordCommand::Accept {
            assets,
            excluded: ExcludeArgs { exclude },
            partitions,
            reason,
            dry_run,
        } => {
            let request = AcceptRequest {
                assets,
                exclude,
                partitions: partitions.join(","),
                reason,
                dry_run,
            };
            let accepted = target.accept(&request).await?;
            console.warn(&accepted.warnings);
            console.result(&accepted, AcceptResult::summary);
        }
        RecordCommand::Scan { assets, excluded, partitions, dry_run, expect, keep_going, yes } => {
            let should_ask = !(dry_run || yes || expect.is_some()) && console::is_interactive();
            let (exclude, partitions) = (excluded.exclude, partitions.join(","));
            let request = ScanRequest { assets, exclude, partitions, dry_run, expect, keep_going };
            let scanned = if should_ask {
                scan_after_asking(console, target, request).await?
            } else {
                target.scan(&request).await?
            };
            console.warn(&scanned.warnings);
            console.result(&scanned, show::scanned);
            if !scanned.failures.is_empty() {
                let errors = scanned.failures.into_iter().map(|failure| failure.error);
                console.warn(&errors.collect::<Vec<_>>());
                return Ok(Exit::Fault);
            }
        }
        RecordCommand::Keys { assets, excluded, refresh } => {
            let lists = target.keys(&excluded.taken_from(&assets), refresh).await?;
            let lines = |list: &KeyList| {
                let line = |key: &String| match list.lifetimes.get(key).cloned() {
                    Some(KeyLifetime { start, end }) => {
                        let [start, end] = [start, end].map(Option::unwrap_or_default);
                        format!("{}\t{key}\t{start}\t{end}", list.asset).trim_end().to_owned()
                            + "\n"
                    }
                    None => format!("{}\t{key}\n", list.asset),
                };
                list.keys.iter().map(line).collect::<String>()
            };
            console.result(&lists, |lists| lists.iter().map(lines).collect());
            let errors: Vec<String> = lists.into_iter().filter_map(|list| list.error).collect();
            if refresh && !errors.is_empty() {
                return Err(Error::system(errors.join("\n")));
            }
            console.warn(&errors);
        }
    }
    Ok(Exit::Done)
}

/// Shows what a scan would record, and then records exactly that if the user agrees.
async fn scan_after_asking(
    console: &Console,
    target: Target<'_>,
    request: ScanRequest,
) -> Result<ScanResult> {
    let dry_run = ScanRequest { dry_run: true, ..request };
    let preview = target.scan(&dry_run).await?;
    if preview.has_changes() {
        console.tell(show::scanned(&preview));
        if !console::confirm("Record this?") {
            return Err(Error::invalid("nothing was recorded"));
        }
    }
    target.scan(&ScanRequest { dry_run: false, expect: Some(preview.digest), ..dry_run }).await
}
