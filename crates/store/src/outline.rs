//! The outline of the project under which the store's facts were last written.

use std::collections::HashSet;

use infill_core::catalog::{Catalog, Outline};
use infill_core::status::Revision;
use infill_wire::Result;

use super::{Transaction, corrupt_value, params};

impl Transaction {
    /// The outline with this hash, which [`Transaction::counters`] gives.
    pub async fn outline(&mut self, hash: &str) -> Result<Outline> {
        serde_json::from_str(&self.text(hash).await?).map_err(corrupt_value)
    }

    /// Replaces the outline. The lists of keys that it refers to must be stored already, or be those
    /// of `catalog`.
    pub async fn put_outline(
        &mut self,
        outline: &Outline,
        catalog: &Catalog,
        revision: Revision,
    ) -> Result<()> {
        let sql = "DELETE FROM texts WHERE hash = (SELECT outline FROM counters)";
        self.execute(sql, params![]).await?;
        let text = outline.as_text();
        let axes = catalog.assets.iter().filter_map(|asset| asset.space.keys.as_ref());
        self.keep_texts(axes.map(|keys| keys.as_text()).chain([&text]).collect()).await?;
        let sql = "UPDATE counters SET earlier_outline = outline, outline = $1, outline_since = $2";
        self.execute(sql, params![text.hash, revision]).await.map(drop)
    }

    /// If going to `outline` undoes the last edit, returns the assets whose facts have been written
    /// since that edit.
    pub async fn assets_written_before_undo(
        &mut self,
        outline: &Outline,
    ) -> Result<Option<HashSet<String>>> {
        let sql = "SELECT outline_since FROM counters WHERE earlier_outline = $1";
        let Some(row) = self.fetch_first(sql, params![outline.as_text().hash]).await? else {
            return Ok(None);
        };
        let sql = "SELECT asset FROM facts WHERE revision > $1 UNION SELECT asset FROM fact_ranges WHERE revision > $1";
        let rows = self.fetch(sql, params![row.get::<i64>(0)?]).await?;
        rows.iter().map(|row| row.get(0)).collect::<Result<_>>().map(Some)
    }

    /// The assets that have a partition with a note of a lost input.
    pub async fn assets_with_lost_inputs(&mut self) -> Result<HashSet<String>> {
        let sql = "SELECT DISTINCT asset FROM facts
            WHERE doubts IS NOT NULL AND doubts LIKE '%lost_inputs%'";
        self.fetch(sql, params![]).await?.iter().map(|row| row.get(0)).collect()
    }

    /// Tells every process that is behind `revision` to read the store afresh, because rows have been
    /// moved or rewritten without revisions of their own.
    pub async fn note_rewrite(&mut self, revision: Revision) -> Result<()> {
        self.execute("DELETE FROM snapshots", params![]).await?;
        self.execute("UPDATE counters SET rewritten = $1", params![revision]).await.map(drop)
    }
}
