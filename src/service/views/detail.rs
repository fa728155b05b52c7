//! What there is to say about the selected partitions.

use super::form;
use super::wording::{Times, backfill_link, run_link, status_phrase, status_tone};
use crate::catalog::{Asset, AssetId};
use crate::engine::Mirror;
use crate::partition::{PartitionSet, Space};
use crate::service::Service;
use crate::text::Fingerprint;
use crate::wire::views::{CardTarget, Detail, Query, Table, Text, capitalised, paths};
use crate::wire::{CauseLink, HistoryEntry, Neighbours, Result, Why, words};

const MOST_LISTED: u64 = 12;
const MOST_ROWS: usize = 30;
const MOST_CHARACTERS: usize = 300;

pub fn summarise(mirror: &Mirror, asset: AssetId, selected: &PartitionSet) -> Detail {
    if selected.is_empty() {
        return Detail::default();
    }
    let (name, space) = (&mirror.graph().asset(asset).name, &mirror.graph().asset(asset).space);
    let counts = mirror.statuses.counts(asset, selected);
    let mut list = Table::new("Partitions", &["Partition", "Status", "Cause"]);
    for partition in selected.partitions().take_while(|_| counts.total <= MOST_LISTED) {
        let href = paths::partitions(name, &space.selection(&partition.into()));
        let cause =
            mirror.statuses.cause(asset, partition).map(|cause| Text::plain(cause.as_str()));
        let status = Text::state(status_tone(mirror.statuses.status(asset, partition)));
        list.push(
            &href,
            vec![
                Text::code(space.key(partition)).to(href.clone()),
                status,
                cause.unwrap_or_default(),
            ],
        );
    }
    Detail {
        title: words::count(counts.total, "partition"),
        about: vec![Text::plain(status_phrase(&counts))],
        tables: vec![list],
        ..Detail::default()
    }
}

pub async fn explain(service: &Service, asset: &Asset, selection: &str) -> Result<Detail> {
    let why = service.why(&asset.name, selection).await?;
    let times = Times::of(service).await?;
    let window = why.window.iter().map(|window| Text::plain(format!(" · {window}")));
    let mut causes = vec![vec![Text::plain(capitalised(&why.explanation))]];
    causes.extend(why.chain.iter().filter(|_| why.chain.len() > 1).take(MOST_ROWS).map(cause));
    Ok(Detail {
        title: if why.partition.key.is_empty() {
            why.asset.clone()
        } else {
            why.partition.key.clone()
        },
        about: [Text::state(status_tone(why.partition.status))].into_iter().chain(window).collect(),
        run_again_key: (!asset.is_source()).then(form::new_launch_key),
        causes,
        tables: vec![history(&why.history, &times), metadata(&why), neighbours(&why)],
        ..Detail::default()
    })
}

/// Names `selected`, which is what `query` selects, for the card's forms.
pub fn target(space: &Space, query: &Query, selected: &PartitionSet) -> CardTarget {
    let fingerprint = fingerprint(space, selected);
    if selected.len() != 1 {
        let selection = query.get("p").to_owned();
        return CardTarget { selection, status: query.selected_status(), fingerprint };
    }
    // The only partition of an unpartitioned asset has no name.
    let name = Some(space.selection(selected)).filter(|name| !name.is_empty());
    CardTarget { selection: name.unwrap_or_else(|| "*".to_owned()), status: None, fingerprint }
}

/// Hashes keys and windows, which keep their meaning when the list of keys or the start changes.
pub fn fingerprint(space: &Space, partitions: &PartitionSet) -> String {
    let mut fingerprint = Fingerprint::default();
    for span in partitions.spans() {
        let window = space.span_window(&span);
        fingerprint.add(space.lane_name(span.lane));
        fingerprint.add(window.start.to_be_bytes()).add(window.end.to_be_bytes());
    }
    fingerprint.hex(8)
}

fn cause(link: &CauseLink) -> Vec<Text> {
    let name = Text::code(format!("{} {}", link.asset, link.key));
    let name = name.to(paths::partitions(&link.asset, &link.selection));
    let what = Text { href: link.backfill.map(paths::backfill), ..Text::plain(&link.what) };
    vec![name, Text::plain(" "), what]
}

fn history(entries: &[HistoryEntry], times: &Times) -> Table {
    let mut table =
        Table::new("Attempts", &["When", "Result", "Backfill", "Version", "Took", "Log"]);
    for (place, entry) in entries.iter().enumerate().take(MOST_ROWS) {
        let result = match (&entry.error, &entry.by) {
            (Some(error), _) => {
                format!("{}: {}", entry.what, words::shorten(error, MOST_CHARACTERS))
            }
            (None, Some(by)) => format!("{} by {by}", entry.what),
            (None, None) => entry.what.clone(),
        };
        let cells = vec![
            Text::plain(times.rfc3339(&entry.at)),
            Text { tone: entry.what.parse().ok().map(status_tone), ..Text::plain(result) },
            backfill_link(entry.backfill),
            Text::code(entry.version.clone().unwrap_or_default()),
            Text::plain(entry.seconds.map(words::duration).unwrap_or_default()),
            entry.run.map(run_link).unwrap_or_default(),
        ];
        table.push(entries.len() - place, cells);
    }
    table
}

fn metadata(why: &Why) -> Table {
    let mut table = Table::new("Metadata", &["Metadata of the last good build", "Value"]);
    for (name, value) in why.metadata.iter().take(MOST_ROWS) {
        let value = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        let href = crate::net::parse_url(&value).map(String::from);
        table.push(
            name,
            vec![
                Text::code(name),
                Text { href, ..Text::code(words::shorten(&value, MOST_CHARACTERS)) },
            ],
        );
    }
    table
}

fn neighbours(why: &Why) -> Table {
    let mut table = Table::new("Neighbours", &["Link", "Asset", "Partitions", "Statuses"]);
    for (verb, list) in [("Reads", &why.upstream), ("Feeds", &why.downstream)] {
        for (place, Neighbours { asset, selection, statuses, .. }) in
            list.iter().enumerate().take(MOST_ROWS)
        {
            let cells = vec![
                Text::plain(verb),
                Text::plain(asset).to(paths::partitions(asset, selection)),
                Text::code(words::shorten(selection, 80)),
                Text::plain(status_phrase(statuses)),
            ];
            table.push(format!("{verb} {place}"), cells);
        }
    }
    table
}
