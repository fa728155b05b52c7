//! Reads and writes the current facts about partitions, from which their statuses are derived.
//!
//! The table has a row for each partition that `fact_ranges` does not cover, and an asset may have millions. The driver takes far
//! longer over each row and column than the database does, so the database joins each row into one
//! line of text, and thousands of lines into one value. Each such page starts after the greatest
//! primary key of the one before. Neighbouring partitions with equal facts are merged into one span
//! as they are read.

use std::num::NonZeroI64;
use std::sync::Arc;

use infill_core::catalog::{Asset, AssetId, Catalog};
use infill_core::partition::{Span, StoredSpan, Window};
use infill_core::status::{
    DataHash, DefinitionId, Doubts, Fact, FactChange, FactMap, ParamsHash, Revision, Setbacks,
};
use infill_core::time::UnixSeconds;
use infill_wire::Result;

use super::connection::SqlValue;
use super::{Transaction, corrupt_value, params, to_json};

const COLUMNS: &str = "key, window_start, window_end, built, began, changed, failed, wiped,
    marked_stale, interrupted, code_version, data_version, params, blind_reads, doubts";

/// A row as one line of tab-separated text. No key holds a tab or a line break, so nothing needs
/// escaping. A null is left out, so `doubts` starts with a mark that tells it from `blind_reads`.
const ROW_AS_LINE: &str =
    "concat_ws('\t', key, window_start, window_end, built, began, changed, failed, wiped,
    marked_stale, interrupted, code_version, data_version, params, blind_reads, '?' || doubts)";
const LINES_PER_PAGE: u32 = 5000;

const BEFORE_ALL_TIME: UnixSeconds = UnixSeconds(i64::MIN);

const ON_CONFLICT_REPLACE: &str = "ON CONFLICT (asset, key, window_start, window_end) DO UPDATE SET
    built = excluded.built, began = excluded.began, changed = excluded.changed,
    failed = excluded.failed, wiped = excluded.wiped, marked_stale = excluded.marked_stale,
    interrupted = excluded.interrupted, code_version = excluded.code_version,
    data_version = excluded.data_version, params = excluded.params,
    blind_reads = excluded.blind_reads, doubts = excluded.doubts, revision = excluded.revision";

/// Bounds the memory that it takes to mark millions of partitions at once.
const ROWS_PER_BATCH: usize = 4096;

/// A fact to write, with the partition that it is about.
pub(super) struct PartitionFact<'a> {
    pub asset: &'a str,
    pub partition: StoredSpan,
    pub fact: &'a Fact,
}

impl Transaction {
    /// All the facts of one asset. A row whose window is no longer one of the asset's partitions is
    /// skipped, and stays in the store.
    pub async fn facts_of(&mut self, asset: &Asset) -> Result<FactMap> {
        let sql = format!(
            "SELECT string_agg(line, '\n') FROM (SELECT {ROW_AS_LINE} AS line FROM facts
             WHERE asset = $1 AND (key, window_start, window_end) > ($2, $3, $4)
             ORDER BY key, window_start, window_end LIMIT {LINES_PER_PAGE}) AS page"
        );
        let mut facts = FactMap::default();
        for range in self.fact_ranges("asset = $1", params![&asset.spec.name]).await? {
            range
                .spans_in(&asset.space)
                .iter()
                .for_each(|span| facts.insert(span, range.fact.clone()));
        }
        let window = Window { start: BEFORE_ALL_TIME, end: UnixSeconds(0) };
        let mut after = StoredSpan { key: String::new(), window };
        loop {
            let params = params![&asset.spec.name, after.key, after.window.start, after.window.end];
            let row = self.fetch_first(&sql, params).await?;
            let Some(page) = row.map_or(Ok(None), |row| row.get::<Option<String>>(0))? else {
                return Ok(facts);
            };
            after = read_page(&page, asset, &mut facts)?;
            if page.lines().count() < LINES_PER_PAGE as usize {
                return Ok(facts);
            }
        }
    }

    /// The facts of the wanted assets that were written after `revision`, in the order in which to apply them.
    pub async fn facts_since(
        &mut self,
        revision: Revision,
        catalog: &Catalog,
        is_wanted: impl Fn(AssetId) -> bool + Sync,
    ) -> Result<Vec<FactChange>> {
        let wanted_id = |name: &str| catalog.id_of(name).filter(|asset| is_wanted(*asset));
        let mut changes = Vec::new();
        for range in self.fact_ranges("revision > $1", params![revision]).await? {
            let Some(asset) = wanted_id(&range.asset) else { continue };
            let spans = range.spans_in(&catalog.assets[asset].space).into_iter();
            changes.extend(spans.map(|span| FactChange { asset, span, fact: range.fact.clone() }));
        }
        let sql = format!("SELECT asset, {ROW_AS_LINE} FROM facts WHERE revision > $1");
        self.for_each(&sql, params![revision], |row| {
            if let Some(asset) = wanted_id(&row.get::<String>(0)?) {
                let line: String = row.get(1)?;
                let FactLine { key, window, fact } = parse_line(&line)?;
                push_fact(
                    &mut changes,
                    asset,
                    catalog.assets[asset].space.locate(key, window),
                    fact,
                );
            }
            Ok(())
        })
        .await?;
        Ok(changes)
    }

    /// The fact of one partition, which is the default one if nothing is stored of it.
    pub(super) async fn fact_at(
        &mut self,
        asset: &str,
        partition @ StoredSpan { key, window }: &StoredSpan,
    ) -> Result<Fact> {
        let sql = format!(
            "SELECT {ROW_AS_LINE} FROM facts WHERE asset = $1 AND key = $2 AND window_start = $3 AND window_end = $4"
        );
        let row = self.fetch_first(&sql, params![asset, key, window.start, window.end]).await?;
        match row {
            Some(row) => Ok(parse_line(&row.get::<String>(0)?)?.fact),
            None => Ok(self.fact_in_ranges(asset, partition).await?.unwrap_or_default()),
        }
    }

    /// Inserts or replaces each fact. No partition may come twice, because PostgreSQL refuses to
    /// update a row twice in one statement.
    pub(super) async fn upsert_facts<'a>(
        &mut self,
        facts: &mut (dyn Iterator<Item = PartitionFact<'a>> + Send),
        revision: Revision,
    ) -> Result<()> {
        self.insert_facts(facts, revision, ON_CONFLICT_REPLACE).await
    }

    pub(super) async fn insert_facts<'a>(
        &mut self,
        facts: &mut (dyn Iterator<Item = PartitionFact<'a>> + Send),
        revision: Revision,
        on_conflict: &str,
    ) -> Result<()> {
        loop {
            let rows: Vec<Vec<SqlValue>> =
                facts.take(ROWS_PER_BATCH).map(|fact| fact_row(fact, revision)).collect();
            if rows.is_empty() {
                return Ok(());
            }
            self.insert(&format!("facts (asset, {COLUMNS}, revision)"), on_conflict, rows).await?;
        }
    }
}

/// Adds a row's fact to `changes`, or extends the last change if the row follows on from it with
/// the same fact. A row that is not exactly one of the asset's partitions is skipped.
fn push_fact(changes: &mut Vec<FactChange>, asset: usize, span: Option<Span>, fact: Fact) {
    let Some(Span { lane, steps }) = span.filter(|span| span.len() == 1) else { return };
    match changes.last_mut() {
        Some(last)
            if (last.asset, last.span.lane, last.span.steps.end) == (asset, lane, steps.start)
                && last.fact == fact =>
        {
            last.span.steps.end = steps.end;
        }
        _ => changes.push(FactChange { asset, span: Span::new(lane, steps), fact }),
    }
}

/// Adds a page's facts to `facts`, and returns its greatest key and window. `string_agg` promises
/// no order, so that need not be the last line's.
fn read_page(page: &str, asset: &Asset, facts: &mut FactMap) -> Result<StoredSpan> {
    let mut merged = Vec::new();
    let mut greatest = ("", BEFORE_ALL_TIME, UnixSeconds(0));
    for line in page.split('\n') {
        let FactLine { key, window, fact } = parse_line(line)?;
        greatest = greatest.max((key, window.start, window.end));
        // Every line is of the same asset, so any id serves for merging.
        push_fact(&mut merged, 0, asset.space.locate(key, window), fact);
    }
    for change in merged {
        facts.insert(&change.span, change.fact);
    }
    let (key, start, end) = greatest;
    Ok(StoredSpan { key: key.to_owned(), window: Window { start, end } })
}

/// One row, as read from [`ROW_AS_LINE`].
pub(super) struct FactLine<'a> {
    pub key: &'a str,
    pub window: Window,
    pub fact: Fact,
}

/// The line that [`ROW_AS_LINE`] would make of this fact's row.
pub(super) fn fact_line(StoredSpan { key, window }: &StoredSpan, fact: &Fact) -> String {
    let Setbacks { failed, wiped, marked_stale, interrupted, blind_reads, doubts } =
        fact.setbacks();
    let revisions =
        [fact.built, fact.began, fact.changed, *failed, *wiped, *marked_stale, *interrupted];
    let hashes = [
        fact.definition.map(|id| id.0),
        fact.data_version.map(|hash| hash.0),
        fact.params.map(|hash| hash.0),
    ];
    let numbers = ([window.start.0, window.end.0].into_iter())
        .chain(revisions.map(|revision| revision.map_or(0, Revision::number)))
        .chain(hashes.map(|hash| hash.map_or(0, NonZeroI64::get)));
    let json = blind_reads.iter().map(to_json).chain([format!("?{}", to_json(doubts))]);
    [key.clone()]
        .into_iter()
        .chain(numbers.map(|number| number.to_string()))
        .chain(json)
        .collect::<Vec<_>>()
        .join("\t")
}

pub(super) fn parse_line(line: &str) -> Result<FactLine<'_>> {
    // The store writes 0 for an event that never happened, and for a hash that is not known.
    let revision = |number: i64| (number != 0).then(|| Revision::from(number));
    let mut fields = line.split('\t');
    let key = fields.next().unwrap_or_default();
    let mut number = || fields.next().unwrap_or_default().parse::<i64>().map_err(corrupt_value);
    let window = Window { start: UnixSeconds(number()?), end: UnixSeconds(number()?) };
    let (built, began, changed) = (revision(number()?), revision(number()?), revision(number()?));
    let (failed, wiped, marked_stale) =
        (revision(number()?), revision(number()?), revision(number()?));
    let interrupted = revision(number()?);
    let definition = NonZeroI64::new(number()?).map(DefinitionId);
    let data_version = NonZeroI64::new(number()?).map(DataHash);
    let params = NonZeroI64::new(number()?).map(ParamsHash);
    let (mut blind_reads, mut doubts) = (None, Doubts::default());
    for json in fields {
        match json.strip_prefix('?') {
            Some(json) => doubts = serde_json::from_str(json).map_err(corrupt_value)?,
            None => {
                blind_reads = Some(Arc::new(serde_json::from_str(json).map_err(corrupt_value)?))
            }
        }
    }
    let setbacks =
        Setbacks { failed, wiped, marked_stale, interrupted, blind_reads, doubts }.into();
    let fact = Fact { built, began, changed, definition, data_version, params, setbacks };
    Ok(FactLine { key, window, fact })
}

fn fact_row(
    PartitionFact { asset, partition: StoredSpan { key, window }, fact }: PartitionFact,
    revision: Revision,
) -> Vec<SqlValue> {
    let blind_reads = fact.setbacks().blind_reads.as_ref().map(to_json);
    let doubts = Some(&fact.setbacks().doubts).filter(|doubts| **doubts != Doubts::default());
    params![
        asset,
        key,
        window.start,
        window.end,
        fact.built.unwrap_or(Revision::EMPTY_STORE),
        fact.began.unwrap_or(Revision::EMPTY_STORE),
        fact.changed.unwrap_or(Revision::EMPTY_STORE),
        fact.setbacks().failed.unwrap_or(Revision::EMPTY_STORE),
        fact.setbacks().wiped.unwrap_or(Revision::EMPTY_STORE),
        fact.setbacks().marked_stale.unwrap_or(Revision::EMPTY_STORE),
        fact.setbacks().interrupted.unwrap_or(Revision::EMPTY_STORE),
        fact.definition.map_or(0, |id| id.0.get()),
        fact.data_version.map_or(0, |hash| hash.0.get()),
        fact.params.map_or(0, |hash| hash.0.get()),
        blind_reads,
        doubts.map(to_json),
        revision
    ]
}
