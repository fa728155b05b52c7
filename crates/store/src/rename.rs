//! Moves all that is stored of one asset to another name, and finds the names that have a history.
//!
//! The new name may have rows of its own, as when it was built before `was` was added. Where both
//! names have a fact for one partition, the later one stays.

use infill_core::schedule::LaunchRecord;
use infill_wire::Result;

use super::{Transaction, json_column, params, to_json};

const SAME_PARTITION: &[&str] = &["key", "window_start", "window_end"];

/// Each table that is keyed by an asset's name, with the rest of its primary key.
const KEYED_TABLES: [(&str, &[&str]); 11] = [
    ("fact_ranges", &["key", "window_start", "revision"]),
    ("facts", SAME_PARTITION),
    ("sightings", SAME_PARTITION),
    ("results", &["key", "window_start", "window_end", "revision"]),
    ("marks", &["key", "window_start", "revision"]),
    ("outside_results", &["key", "window_start", "revision"]),
    ("asset_edits", &[]),
    ("key_lists", &[]),
    ("scans", &[]),
    ("scan_failures", &[]),
    ("awaiting_baseline", &[]),
];

/// The backfills that have work on the asset `$1` and none on `$2`. One that has both keeps both.
const BACKFILLS_TO_MOVE: &str = "SELECT backfill_id FROM backfill_assets WHERE asset = $1
    EXCEPT SELECT backfill_id FROM backfill_assets WHERE asset = $2";

impl Transaction {
    /// The names of the assets that have any facts. It works on the tables of every release.
    pub async fn assets_with_facts(&mut self) -> Result<Vec<String>> {
        // Each step looks up the next name in the primary key, so this does not read every fact.
        let sql = "WITH RECURSIVE names (asset) AS (
                SELECT min(asset) FROM facts
                UNION ALL
                SELECT (SELECT min(asset) FROM facts WHERE facts.asset > names.asset)
                FROM names WHERE names.asset IS NOT NULL
            ) SELECT asset FROM names WHERE asset IS NOT NULL UNION SELECT asset FROM fact_ranges ORDER BY asset";
        self.fetch(sql, params![]).await?.iter().map(|row| row.get(0)).collect()
    }

    /// Whether [`Transaction::rename_asset`] would move anything.
    pub async fn has_history_to_move(&mut self, old: &str, new: &str) -> Result<bool> {
        let lookups = ["facts", "fact_ranges", "definitions", "key_lists", "scans"]
            .map(|table| format!("EXISTS (SELECT 1 FROM {table} WHERE asset = $1)"));
        let sql =
            format!("SELECT 1 WHERE {} OR EXISTS ({BACKFILLS_TO_MOVE})", lookups.join(" OR "));
        Ok(self.fetch_first(&sql, params![old, new]).await?.is_some())
    }

    pub async fn rename_asset(&mut self, old: &str, new: &str) -> Result<()> {
        if self.assets_with_facts().await?.iter().any(|name| name == new) {
            self.expand_fact_ranges(old).await?;
            self.expand_fact_ranges(new).await?;
        }
        self.drop_superseded_facts(old, new).await?;
        for (table, key_columns) in KEYED_TABLES {
            let same_key = same_values(table, key_columns);
            let drop_clashes = format!(
                "DELETE FROM {table} WHERE asset = $1
                 AND EXISTS (SELECT 1 FROM {table} AS other WHERE other.asset = $2{same_key})"
            );
            self.execute(&drop_clashes, params![old, new]).await?;
            let rename = format!("UPDATE {table} SET asset = $2 WHERE asset = $1");
            self.execute(&rename, params![old, new]).await?;
        }
        self.execute("UPDATE definitions SET asset = $2 WHERE asset = $1", params![old, new])
            .await?;
        self.rename_in_backfills(old, new).await?;
        self.rename_as_input(old, new).await
    }

    /// Removes each fact under the `new` name that has a later counterpart under the `old` one.
    async fn drop_superseded_facts(&mut self, old: &str, new: &str) -> Result<()> {
        let events = ["built", "failed", "wiped"];
        let is_latest =
            |event: &str| events.map(|own| format!("other.{event} > facts.{own}")).join(" AND ");
        let sql = format!(
            "DELETE FROM facts WHERE asset = $2 AND EXISTS (
                SELECT 1 FROM facts AS other WHERE other.asset = $1{} AND (({})))",
            same_values("facts", SAME_PARTITION),
            events.map(is_latest).join(") OR (")
        );
        self.execute(&sql, params![old, new]).await.map(drop)
    }

    async fn rename_in_backfills(&mut self, old: &str, new: &str) -> Result<()> {
        let sql = format!("SELECT id, origin FROM backfills WHERE id IN ({BACKFILLS_TO_MOVE})");
        for row in self.fetch(&sql, params![old, new]).await? {
            let mut launch: LaunchRecord = json_column(&row, 1)?;
            for name in launch.assets.iter_mut().filter(|name| *name == old) {
                new.clone_into(name);
            }
            let sql = "UPDATE backfills SET origin = $1 WHERE id = $2";
            self.execute(sql, params![to_json(&launch), row.get::<i64>(0)?]).await?;
        }
        // Other systems know a run in flight by a name that is made from its asset's.
        let sql = "UPDATE runs SET claimed_as = COALESCE(claimed_as, asset)
            WHERE state = 'running' AND asset = $1";
        self.execute(sql, params![old]).await?;
        // The backfills are found through `backfill_assets`, so that table has to come last.
        for table in [
            "runs",
            "progress",
            "staged_builds",
            "replaced_facts",
            "planned_work",
            "backfill_assets",
        ] {
            let sql = format!(
                "UPDATE {table} SET asset = $2 WHERE asset = $1 AND backfill_id IN ({BACKFILLS_TO_MOVE})"
            );
            self.execute(&sql, params![old, new]).await?;
        }
        Ok(())
    }

    /// Renames the asset where definitions, notes and outside runs name it. No name has a character
    /// that JSON would escape, so it can be replaced as text.
    async fn rename_as_input(&mut self, old: &str, new: &str) -> Result<()> {
        let [old, new] = [old, new].map(|name| format!("\"asset\":\"{name}\""));
        for (table, column) in [
            ("definitions", "definition"),
            ("facts", "doubts"),
            ("replaced_facts", "line"),
            ("outside_runs", "record"),
        ] {
            let sql = format!(
                "UPDATE {table} SET {column} = replace({column}, $1, $2)
                 WHERE {column} IS NOT NULL AND {column} <> replace({column}, $1, $2)"
            );
            self.execute(&sql, params![&old, &new]).await?;
        }
        Ok(())
    }
}

/// The conditions that a row called `other` has the same `columns` as the row of `table`.
fn same_values(table: &str, columns: &[&str]) -> String {
    columns.iter().map(|column| format!(" AND other.{column} = {table}.{column}")).collect()
}
