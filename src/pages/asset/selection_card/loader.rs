//! Words what is known of the selected partitions, and pins down which they are for the card's forms.

use infill_core::catalog::{Asset, AssetId};
use infill_core::partition::{PartitionSet, PartitionSpace};
use infill_core::text::StableHasher;
use infill_engine::Mirror;
use infill_engine::service::Service;
use infill_wire::{
    CauseLink, Error, HistoryEntry, Neighbours, PartitionExplanation, Result, Role, Status, words,
};

use super::{CardTarget, GridSelection, SelectionCardData};
use crate::address::paths;
use crate::components::launch_panel::loader::new_launch_key;
use crate::components::wording::{TimeFormatter, backfill_link, run_link, status_phrase};
use crate::components::{Table, Text, Tone, capitalised};
use crate::pages::asset::loader::selection;

/// With more partitions than this, the card only counts them.
const MOST_PARTITIONS_LISTED: u64 = 12;
/// The length at which each list on the card is cut.
const MOST_ROWS: usize = 30;
const MOST_CHARACTERS_IN_CELL: usize = 300;
const MOST_RANGES_MARKED: usize = 10_000;

/// The card for any number of partitions, from the mirror alone.
pub fn summarise(mirror: &Mirror, id: AssetId, selected: &PartitionSet) -> SelectionCardData {
    if selected.is_empty() {
        return SelectionCardData::default();
    }
    let (asset, statuses) = (mirror.scheduler.graph().asset(id), &mirror.scheduler.statuses);
    let counts = statuses.counts(id, selected);
    let mut list = Table::new("Partitions", &["Partition", "Status", "Cause"]);
    if counts.total <= MOST_PARTITIONS_LISTED {
        for partition in selected.partitions() {
            let href =
                paths::partitions(&asset.spec.name, &asset.space.selection(&partition.into()));
            let cause = statuses.cause(id, partition).map(|cause| Text::plain(cause.as_str()));
            let mut state = Text::state(statuses.status(id, partition).into());
            let is_final = statuses.graph.final_steps(id).contains(&partition.step);
            state.text.extend(flags(statuses.is_empty(id, partition), is_final));
            let cells = vec![
                Text::code(asset.space.key(partition)).linked_to(href.clone()),
                state,
                cause.unwrap_or_default(),
            ];
            list.push(href, cells);
        }
    }
    let mut about = vec![Text::plain(status_phrase(&counts))];
    let final_count = statuses.graph.final_among(id, selected).len();
    if final_count > 0 {
        about.push(Text::plain(format!(" · {} final", words::number(final_count))));
    }
    SelectionCardData {
        title: words::count(counts.total, "partition"),
        about,
        tables: vec![list],
        counts,
        acceptable: statuses.acceptable(id, selected).len(),
        version: asset.spec.version.clone(),
        ..SelectionCardData::default()
    }
}

/// What follows a partition's status, where it applies.
fn flags(is_empty: bool, is_final: bool) -> impl Iterator<Item = &'static str> {
    is_empty.then_some(" · empty").into_iter().chain(is_final.then_some(" · final"))
}

/// Turns the `summary` of exactly one partition into its card, with what `infill why` says of it.
pub async fn explain(
    service: &Service,
    asset: &Asset,
    partition: &PartitionSet,
    summary: SelectionCardData,
    role: Role,
) -> Result<SelectionCardData> {
    let why = service.why(&asset.spec.name, &asset.space.selection(partition), role).await?;
    let times = TimeFormatter::of(service).await?;
    let mut about = vec![Text::state(why.partition.status.into())];
    about.extend(flags(why.partition.empty, why.partition.is_final).map(Text::plain));
    about.extend(why.window.iter().map(|window| Text::plain(format!(" · {window}"))));
    let mut causes = vec![vec![Text::plain(capitalised(&why.explanation))]];
    // A chain of one link would only repeat the explanation.
    if why.chain.len() > 1 {
        causes.extend(why.chain.iter().take(MOST_ROWS).map(cause));
    }
    let title = if why.partition.key.is_empty() { &why.asset } else { &why.partition.key };
    Ok(SelectionCardData {
        title: title.clone(),
        about,
        // A final partition is rebuilt only through the launch panel, where it has to be reopened.
        run_again_key: (!asset.spec.is_source() && !why.partition.is_final).then(new_launch_key),
        causes,
        tables: vec![attempts(&why.history, &times), metadata(&why), neighbours(&why)],
        code_changes: why.code_change,
        ..summary
    })
}

/// Names `selected`, which is what `selection` stands for, for the card's forms to post.
pub fn target(
    space: &PartitionSpace,
    selection: &GridSelection,
    selected: &PartitionSet,
) -> CardTarget {
    let fingerprint = fingerprint(space, selected);
    if selected.len() != 1 {
        return CardTarget { selection: selection.clone(), fingerprint };
    }
    // The only partition of an unpartitioned asset has no name.
    let name = Some(space.selection(selected)).filter(|name| !name.is_empty());
    let text = name.unwrap_or_else(|| "*".to_owned());
    CardTarget { selection: GridSelection { text, status: None }, fingerprint }
}

/// Turns a posted target into a selection that the service can mark. Fails if the target no longer
/// stands for the partitions that the card counted, and then says that nothing was `done`.
pub fn confirm_target(
    mirror: &Mirror,
    asset: &str,
    target: &CardTarget,
    done: &str,
) -> Result<String> {
    let id = mirror.scheduler.graph().catalog.find(asset)?;
    let space = &mirror.scheduler.graph().asset(id).space;
    let partitions = selection::resolve(mirror, id, &target.selection)?;
    // The service would take an empty selection to mean every partition.
    if partitions.is_empty() {
        return Err(Error::invalid(match target.selection.status {
            Some(status) => format!("no partition is {status} any more, so nothing was {done}"),
            None => format!("no partition is selected, so nothing was {done}"),
        }));
    }
    if fingerprint(space, &partitions) != target.fingerprint {
        return Err(Error::invalid(format!(
            "the selection holds other partitions than it did when you saw it, so nothing was \
             {done}; look at it again"
        )));
    }
    match target.selection.status {
        Some(_) => selection::list_ranges(space, &partitions, MOST_RANGES_MARKED),
        None => Ok(target.selection.text.clone()),
    }
}

/// Fails unless `version` is still the version of the asset's code.
pub fn confirm_version(mirror: &Mirror, asset: &str, version: &str) -> Result<()> {
    let graph = mirror.scheduler.graph();
    if graph.asset(graph.catalog.find(asset)?).spec.version == version {
        return Ok(());
    }
    Err(Error::invalid(
        "the code has changed again since you saw it, so nothing was accepted; look at it again",
    ))
}

/// Hashes keys and windows, which keep their meaning when the list of keys or the start changes.
fn fingerprint(space: &PartitionSpace, partitions: &PartitionSet) -> String {
    let mut fingerprint = StableHasher::default();
    for span in partitions.spans() {
        let window = space.span_window(&span);
        fingerprint.add(space.lane_name(span.lane));
        fingerprint.add(window.start.0.to_be_bytes()).add(window.end.0.to_be_bytes());
    }
    fingerprint.finish_hex(8)
}

fn cause(link: &CauseLink) -> Vec<Text> {
    let partition = Text::code(format!("{} {}", link.asset, link.key))
        .linked_to(paths::partitions(&link.asset, &link.selection));
    let what = Text { href: link.backfill.map(paths::backfill), ..Text::plain(&link.what) };
    vec![partition, Text::plain(" "), what]
}

fn attempts(history: &[HistoryEntry], times: &TimeFormatter) -> Table {
    let mut table =
        Table::new("Attempts", &["When", "Result", "Backfill", "Version", "Took", "Log"]);
    for (index, entry) in history.iter().enumerate().take(MOST_ROWS) {
        let mut result = match (&entry.error, &entry.by) {
            (Some(error), _) => {
                format!("{}: {}", entry.what, words::shorten(error, MOST_CHARACTERS_IN_CELL))
            }
            (None, Some(by)) => format!("{} by {by}", entry.what),
            (None, None) => entry.what.clone(),
        };
        if let Some(reason) = &entry.reason {
            result = format!("{result}: {}", words::shorten(reason, MOST_CHARACTERS_IN_CELL));
        }
        let cells = vec![
            Text::plain(times.format(&entry.at)),
            Text { tone: entry.what.parse::<Status>().ok().map(Tone::from), ..Text::plain(result) },
            entry.backfill.map(backfill_link).unwrap_or_default(),
            Text::code(entry.version.clone().unwrap_or_default()),
            Text::plain(entry.seconds.map(words::duration).unwrap_or_default()),
            entry.run.map(run_link).unwrap_or_default(),
        ];
        // New entries come first, so a row keeps its id only if that counts from the oldest.
        table.push(history.len() - index, cells);
    }
    table
}

/// A value that is an `http` or `https` address becomes a link, and no other value does.
fn metadata(why: &PartitionExplanation) -> Table {
    let mut table = Table::new("Metadata", &["Metadata of the last good build", "Value"]);
    for (name, value) in why.metadata.iter().take(MOST_ROWS) {
        let value = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        let href = infill_config::parse_url(&value).map(String::from);
        let value = Text { href, ..Text::code(words::shorten(&value, MOST_CHARACTERS_IN_CELL)) };
        table.push(name, vec![Text::code(name), value]);
    }
    table
}

/// The partitions that this one reads and feeds.
fn neighbours(why: &PartitionExplanation) -> Table {
    let mut table = Table::new("Neighbours", &["Link", "Asset", "Partitions", "Statuses"]);
    for (verb, list) in [("Reads", &why.upstream), ("Feeds", &why.downstream)] {
        for (index, Neighbours { asset, selection, statuses, .. }) in
            list.iter().enumerate().take(MOST_ROWS)
        {
            let cells = vec![
                Text::plain(verb),
                Text::plain(asset).linked_to(paths::partitions(asset, selection)),
                Text::code(words::shorten(selection, 80)),
                Text::plain(status_phrase(statuses)),
            ];
            table.push(format!("{verb} {index}"), cells);
        }
    }
    table
}
