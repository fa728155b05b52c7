//! Stores the fact that a mark gives to many neighbouring partitions as one row.
//!
//! A range keeps the time axis that it was written under, and stands for exactly that axis's windows. So it means what
//! a row for each of them would, whatever becomes of the asset's calendar. A partition that has a row of its own goes
//! by that, which is why a mark also rewrites the rows that lie under its range.

use std::collections::BTreeMap;

use infill_core::catalog::Asset;
use infill_core::partition::{
    Calendars, PartitionSet, PartitionSpace, Span, StoredAxis, StoredSpan, TimeAxis, Window,
};
use infill_core::status::{Doubts, Fact, Revision};
use infill_core::text::KeptText;
use infill_wire::Result;

use super::connection::SqlValue;
use super::facts::{FactLine, PartitionFact, fact_line, parse_line};
use super::{Transaction, corrupt_value, params, to_json};

/// A range takes three statements to write, so fewer partitions than this are quicker as rows.
const FEWEST_PARTITIONS_IN_A_RANGE: u64 = 32;

pub(super) struct FactRange {
    pub asset: String,
    key: String,
    window: Window,
    axis: TimeAxis,
    pub fact: Fact,
}

/// The facts of runs stay in rows, by which `gc` tells which results still explain a status.
pub(super) fn suits_a_range(span: &Span, fact: &Fact) -> bool {
    let setbacks = fact.setbacks();
    span.len() >= FEWEST_PARTITIONS_IN_A_RANGE
        && fact.began == fact.built
        && setbacks.failed.is_none()
        && setbacks.interrupted.is_none()
        && setbacks.doubts == Doubts::default()
}

impl FactRange {
    /// The partitions of `space` whose windows are among the range's.
    pub fn spans_in(&self, space: &PartitionSpace) -> Vec<Span> {
        let (Some(time), Some(lane)) = (&space.time, space.lane_of(&self.key)) else {
            return Vec::new();
        };
        if time.shares_calendar(&self.axis) {
            let steps = time.overlapping(self.window);
            let [start, end] =
                [steps.start, steps.end].map(|step| step.clamp(0, time.max_step_count()) as u32);
            return (start < end).then(|| Span::new(lane, start..end)).into_iter().collect();
        }
        let located = self
            .axis
            .windows_over(self.window)
            .filter_map(|window| space.locate(&self.key, window));
        located.filter(|span| span.len() == 1).collect::<PartitionSet>().spans().collect()
    }
}

impl Transaction {
    /// The ranges that meet `condition`, oldest first.
    pub(super) async fn fact_ranges(
        &mut self,
        condition: &str,
        params: Vec<SqlValue>,
    ) -> Result<Vec<FactRange>> {
        let sql = format!(
            "SELECT asset, axis, line FROM fact_ranges WHERE {condition} ORDER BY revision"
        );
        let (mut ranges, mut axes, mut calendars) =
            (Vec::new(), BTreeMap::new(), Calendars::default());
        for row in self.fetch(&sql, params).await? {
            let (hash, line): (String, String) = (row.get(1)?, row.get(2)?);
            if !axes.contains_key(&hash) {
                let stored: StoredAxis =
                    serde_json::from_str(&self.text(&hash).await?).map_err(corrupt_value)?;
                axes.insert(hash.clone(), stored.restore(&mut calendars)?);
            }
            let FactLine { key, window, fact } = parse_line(&line)?;
            ranges.push(FactRange {
                asset: row.get(0)?,
                key: key.to_owned(),
                window,
                axis: axes[&hash].clone(),
                fact,
            });
        }
        Ok(ranges)
    }

    /// The fact that ranges give to one partition.
    pub(super) async fn fact_in_ranges(
        &mut self,
        asset: &str,
        StoredSpan { key, window }: &StoredSpan,
    ) -> Result<Option<Fact>> {
        let condition = "asset = $1 AND key = $2 AND window_start <= $3 AND window_end >= $4";
        let ranges =
            self.fact_ranges(condition, params![asset, key, window.start, window.end]).await?;
        let has_window =
            |range: &FactRange| range.axis.windows_over(*window).next() == Some(*window);
        Ok(ranges.into_iter().rfind(has_window).map(|range| range.fact))
    }

    /// Writes each span's fact as a range. Returns the partitions under them that have rows of their own.
    pub(super) async fn save_fact_ranges(
        &mut self,
        asset: &Asset,
        ranges: &[(Span, &Fact)],
        revision: Revision,
    ) -> Result<PartitionSet> {
        let (mut rows, mut with_rows) = (Vec::new(), PartitionSet::default());
        let Some(time) = asset.space.time.as_ref().filter(|_| !ranges.is_empty()) else {
            return Ok(with_rows);
        };
        let (name, axis) = (&asset.spec.name, KeptText::new(to_json(&time.to_stored()).into()));
        self.keep_texts(vec![&axis]).await?;
        for (span, fact) in ranges {
            let stored @ StoredSpan { key, window } = &asset.space.to_stored(span);
            let beneath = "asset = $1 AND key = $2 AND window_start >= $3 AND window_start < $4 AND window_end <= $4";
            let sql = format!("DELETE FROM fact_ranges WHERE {beneath} AND axis = $5");
            self.execute(&sql, params![name, key, window.start, window.end, &axis.hash]).await?;
            let sql = format!("SELECT window_start, window_end FROM facts WHERE {beneath}");
            self.for_each(&sql, params![name, key, window.start, window.end], |row| {
                let located =
                    asset.space.locate(key, Window { start: row.get(0)?, end: row.get(1)? });
                located
                    .filter(|span| span.len() == 1)
                    .into_iter()
                    .for_each(|span| with_rows.insert(span));
                Ok(())
            })
            .await?;
            rows.push(params![
                name,
                key,
                window.start,
                window.end,
                revision,
                &axis.hash,
                fact_line(stored, fact)
            ]);
        }
        self.insert("fact_ranges", "", rows).await?;
        Ok(with_rows)
    }

    /// Turns an asset's ranges into rows, so that its history can be merged with another's.
    pub(super) async fn expand_fact_ranges(&mut self, asset: &str) -> Result<()> {
        for range in self.fact_ranges("asset = $1", params![asset]).await?.iter().rev() {
            let mut rows = range.axis.windows_over(range.window).map(|window| PartitionFact {
                asset,
                partition: StoredSpan { key: range.key.clone(), window },
                fact: &range.fact,
            });
            self.insert_facts(&mut rows, Revision::EMPTY_STORE, "ON CONFLICT DO NOTHING").await?;
        }
        self.execute("DELETE FROM fact_ranges WHERE asset = $1", params![asset]).await.map(drop)
    }
}
