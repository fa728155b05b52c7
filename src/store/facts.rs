//! The current facts about partitions.

use std::sync::Arc;

use super::connection::Param;
use super::{Row, Tx, damaged, params, to_json};
use crate::catalog::Asset;
use crate::partition::{PartitionMap, Space, Span, StoredSpan, Window};
use crate::status::{Fact, FactChange, Revision, Statuses};
use crate::wire::Result;

const COLUMNS: &str = "key, window_start, window_end, built, began, changed, failed, wiped,
    marked_stale, interrupted, code_version, data_version, params, blind_reads";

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
        let mut facts = Vec::new();
        let mut map = PartitionMap::default();
        let sql =
            format!("SELECT {COLUMNS} FROM facts WHERE asset = $1 ORDER BY key, window_start");
        self.for_each(&sql, params![&asset.name], |row| {
            push_fact(&mut facts, 0, &asset.space, &row)?;
            facts
                .drain(..facts.len().saturating_sub(1))
                .for_each(|it| map.insert(&it.span, it.fact));
            Ok(())
        })
        .await?;
        facts.into_iter().for_each(|it| map.insert(&it.span, it.fact));
        Ok(map)
    }

    /// For the assets that `statuses` has loaded.
    pub async fn facts_since(
        &mut self,
        revision: Revision,
        statuses: &Statuses,
    ) -> Result<Vec<FactChange>> {
        let catalog = &statuses.graph.catalog;
        let mut changes = Vec::new();
        let sql = format!("SELECT {COLUMNS}, asset FROM facts WHERE revision > $1");
        self.for_each(&sql, params![revision], |row| {
            match catalog.id_of(&row.get::<String>(14)?).filter(|asset| statuses.is_loaded(*asset))
            {
                Some(asset) => push_fact(&mut changes, asset, &catalog.assets[asset].space, &row),
                None => Ok(()),
            }
        })
        .await?;
        Ok(changes)
    }

    pub(super) async fn fact_at(
        &mut self,
        asset: &str,
        StoredSpan(key, start, end): &StoredSpan,
    ) -> Result<Fact> {
        let sql = format!(
            "SELECT {COLUMNS} FROM facts WHERE asset = $1 AND key = $2 AND window_start = $3 AND window_end = $4"
        );
        let row = self.fetch_first(&sql, params![asset, key, *start, *end]).await?;
        row.as_ref().map_or(Ok(Fact::default()), read_fact)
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
fn push_fact(changes: &mut Vec<FactChange>, asset: usize, space: &Space, row: &Row) -> Result<()> {
    let window = Window { start: row.get(1)?, end: row.get(2)? };
    let Some(Span { lane, steps }) =
        space.locate(&row.get::<String>(0)?, window).filter(|it| it.len() == 1)
    else {
        return Ok(());
    };
    let fact = read_fact(row)?;
    match changes.last_mut() {
        Some(last)
            if (last.asset, last.span.lane, last.span.steps.end) == (asset, lane, steps.start)
                && last.fact == fact =>
        {
            last.span.steps.end = steps.end;
        }
        _ => changes.push(FactChange { asset, span: Span::new(lane, steps), fact }),
    }
    Ok(())
}

fn read_fact(row: &Row) -> Result<Fact> {
    let blind_reads = row.get::<Option<String>>(13)?.map(|json| serde_json::from_str(&json));
    Ok(Fact {
        built: row.get(3)?,
        began: row.get(4)?,
        changed: row.get(5)?,
        failed: row.get(6)?,
        wiped: row.get(7)?,
        marked_stale: row.get(8)?,
        interrupted: row.get::<i64>(9)? != 0,
        code_version: row.get(10)?,
        data_version: row.get(11)?,
        params: row.get(12)?,
        blind_reads: blind_reads.transpose().map_err(damaged)?.map(Arc::new),
    })
}

fn fact_row(
    (asset, StoredSpan(key, start, end), fact): (&str, StoredSpan, &Fact),
    revision: Revision,
) -> Vec<Param> {
    let blind_reads = fact.blind_reads.as_ref().map(to_json);
    params![
        asset,
        key,
        start,
        end,
        fact.built,
        fact.began,
        fact.changed,
        fact.failed,
        fact.wiped,
        fact.marked_stale,
        i64::from(fact.interrupted),
        fact.code_version,
        fact.data_version,
        fact.params,
        blind_reads,
        revision
    ]
}
