//! The lists of keys that assets' `keys_from` commands have printed.

use infill_core::status::Revision;
use infill_core::time::UnixMillis;
use infill_wire::Result;

use super::{Row, Transaction, json_column, params, to_json};

/// The last good output of one asset's `keys_from`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct StoredKeys {
    /// A hash of the command, by which a list from an earlier command is recognised.
    pub command_hash: String,
    /// The keys, as `KeyAxis::stored_lines` spells them.
    pub lines: Vec<String>,
    /// When the command last succeeded.
    pub refreshed_at: Option<UnixMillis>,
    /// Why the latest attempt failed, if it did.
    pub error: Option<String>,
}

impl StoredKeys {
    pub fn count(&self) -> u64 {
        self.lines.iter().filter(|line| !line.starts_with('\t')).count() as u64
    }
}

impl Transaction {
    /// The lists that were written after `revision`, each with its asset's name.
    pub async fn key_lists_since(
        &mut self,
        revision: Revision,
    ) -> Result<Vec<(String, StoredKeys)>> {
        let sql =
            "SELECT asset, command, keys, refreshed_at, error FROM key_lists WHERE revision > $1";
        let list = |row: &Row| {
            let (command, lines) = (row.get(1)?, json_column(row, 2)?);
            Ok((
                row.get(0)?,
                StoredKeys {
                    command_hash: command,
                    lines,
                    refreshed_at: row.get(3)?,
                    error: row.get(4)?,
                },
            ))
        };
        self.fetch(sql, params![revision]).await?.iter().map(list).collect()
    }

    /// Replaces the asset's list.
    pub async fn put_key_list(
        &mut self,
        asset: &str,
        list: &StoredKeys,
        revision: Revision,
    ) -> Result<()> {
        self.execute("DELETE FROM key_lists WHERE asset = $1", params![asset]).await?;
        let row = params![
            asset,
            &list.command_hash,
            to_json(&list.lines),
            list.refreshed_at,
            list.error.clone(),
            revision
        ];
        self.insert("key_lists", "", vec![row]).await
    }
}
