//! The current facts about partitions.

use std::num::NonZeroI64;
use std::sync::Arc;

use infill_core::catalog::Asset;
use infill_core::partition::{PartitionMap, Span, StoredSpan, Window};
use infill_core::status::{
    CodeHash, DataHash, Fact, FactChange, ParamsHash, Revision, Setbacks, Statuses,
};
use infill_core::time::UnixSeconds;
use infill_wire::Result;

use super::connection::Param;
use super::{Tx, damaged, params, to_json};

const COLUMNS: &str = "key, window_start, window_end, built, began, changed, failed, wiped,
    marked_stale, interrupted, code_version, data_version, params, blind_reads";

/// A row as one text, since the driver takes far longer over each column than the database does. No
/// key holds a tab or a line break, and a null `blind_reads` is left out.
const LINE: &str =
    "concat_ws('\t', key, window_start, window_end, built, began, changed, failed, wiped,
    marked_stale, interrupted, code_version, data_version, params, blind_reads)";
const LINES_AT_ONCE: u32 = 5000;

const BEFORE_ALL_TIME: UnixSeconds = UnixSeconds(i64::MIN);

const REPLACE: &str = "ON CONFLICT (asset, key, window_start, window_end) DO UPDATE SET
    built = excluded.built, began = excluded.began, changed = excluded.changed,
    failed = excluded.failed, wiped = excluded.wiped, marked_stale = excluded.marked_stale,
    interrupted = excluded.interrupted, code_version = excluded.code_version,
    data_version = excluded.data_version, params = excluded.params,
    blind_reads = excluded.blind_reads, revision = excluded.revision";

/// Bounds the memory that a mark of millions takes.
const ROWS_AT_ONCE: usize = 4096;

impl Tx {
    /// Rows whose window is not one of the asset's partitions stay in the store and match nothing.
    pub async fn facts_of(&mut self, asset: &Asset) -> Result<PartitionMap<Fact>> {
        let sql = format!(
            "SELECT string_agg(line, '\n') FROM (SELECT {LINE} AS line FROM facts
             WHERE asset = $1 AND (key, window_start, window_end) > ($2, $3, $4)
             ORDER BY key, window_start, window_end LIMIT {LINES_AT_ONCE}) AS page"
        );
        let (mut map, mut after) =
            (PartitionMap::default(), (String::new(), BEFORE_ALL_TIME, UnixSeconds(0)));
        loop {
            let page = self
                .fetch_first(&sql, params![&asset.spec.name, &after.0, after.1, after.2])
                .await?;
            let Some(page) = page.map_or(Ok(None), |row| row.get::<Option<String>>(0))? else {
                return Ok(map);
            };
            let (mut facts, mut last) = (Vec::new(), ("", BEFORE_ALL_TIME, UnixSeconds(0)));
            for line in page.split('\n') {
                let (key, window, fact) = read_line(line)?;
                last = last.max((key, window.start, window.end));
                push_fact(&mut facts, 0, asset.space.locate(key, window), fact);
            }
            facts.into_iter().for_each(|it| map.insert(&it.span, it.fact));
            after = (last.0.to_owned(), last.1, last.2);
        }
    }

    /// For the assets that `statuses` has loaded.
    pub async fn facts_since(
        &mut self,
        revision: Revision,
        statuses: &Statuses,
    ) -> Result<Vec<FactChange>> {
        let catalog = &statuses.graph.catalog;
        let mut changes = Vec::new();
        let sql = format!("SELECT asset, {LINE} FROM facts WHERE revision > $1");
        self.for_each(&sql, params![revision], |row| {
            if let Some(asset) =
                catalog.id_of(&row.get::<String>(0)?).filter(|asset| statuses.is_loaded(*asset))
            {
                let line: String = row.get(1)?;
                let (key, window, fact) = read_line(&line)?;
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

    pub(super) async fn fact_at(
        &mut self,
        asset: &str,
        StoredSpan { key, window }: &StoredSpan,
    ) -> Result<Fact> {
        let sql = format!(
            "SELECT {LINE} FROM facts WHERE asset = $1 AND key = $2 AND window_start = $3 AND window_end = $4"
        );
        let row = self.fetch_first(&sql, params![asset, key, window.start, window.end]).await?;
        row.map_or(Ok(Fact::default()), |row| Ok(read_line(&row.get::<String>(0)?)?.2))
    }

    /// No partition may come twice.
    pub(super) async fn put_facts<'a>(
        &mut self,
        facts: &mut (dyn Iterator<Item = (&'a str, StoredSpan, &'a Fact)> + Send),
        revision: Revision,
    ) -> Result<()> {
        loop {
            let rows: Vec<Vec<Param>> =
                facts.take(ROWS_AT_ONCE).map(|it| fact_row(it, revision)).collect();
            if rows.is_empty() {
                return Ok(());
            }
            self.insert(&format!("facts (asset, {COLUMNS}, revision)"), REPLACE, rows).await?;
        }
    }
}

/// Extends the last change instead, if this row goes on from it with the same fact.
fn push_fact(changes: &mut Vec<FactChange>, asset: usize, place: Option<Span>, fact: Fact) {
    let Some(Span { lane, steps }) = place.filter(|it| it.len() == 1) else { return };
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

fn read_line(line: &str) -> Result<(&str, Window, Fact)> {
    // The store writes 0 for an event that never happened, and for a hash that is not known.
    let revision = |number: i64| (number != 0).then(|| Revision::from(number));
    let mut fields = line.split('\t');
    let key = fields.next().unwrap_or_default();
    let mut number = || fields.next().unwrap_or_default().parse::<i64>().map_err(damaged);
    let window = Window { start: UnixSeconds(number()?), end: UnixSeconds(number()?) };
    let (built, began, changed) = (revision(number()?), revision(number()?), revision(number()?));
    let (failed, wiped, marked_stale) =
        (revision(number()?), revision(number()?), revision(number()?));
    let interrupted = number()? != 0;
    let code_version = NonZeroI64::new(number()?).map(CodeHash);
    let data_version = NonZeroI64::new(number()?).map(DataHash);
    let params = NonZeroI64::new(number()?).map(ParamsHash);
    let blind_reads =
        fields.next().map(serde_json::from_str).transpose().map_err(damaged)?.map(Arc::new);
    let setbacks = Setbacks { failed, wiped, marked_stale, interrupted, blind_reads }.into();
    let fact = Fact { built, began, changed, code_version, data_version, params, setbacks };
    Ok((key, window, fact))
}

fn fact_row(
    (asset, StoredSpan { key, window }, fact): (&str, StoredSpan, &Fact),
    revision: Revision,
) -> Vec<Param> {
    let blind_reads = fact.setbacks().blind_reads.as_ref().map(to_json);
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
        i64::from(fact.setbacks().interrupted),
        fact.code_version.map_or(0, |hash| hash.0.get()),
        fact.data_version.map_or(0, |hash| hash.0.get()),
        fact.params.map_or(0, |hash| hash.0.get()),
        blind_reads,
        revision
    ]
}
