//! What each asset's `keys_from` printed.

use infill_core::status::Revision;
use infill_core::time::UnixMillis;
use infill_wire::Result;

use super::{Row, Tx, from_json, params, to_json};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct StoredKeys {
    /// A hash of the command that printed them.
    pub command: String,
    pub keys: Vec<String>,
    pub refreshed_at: Option<UnixMillis>,
    pub error: Option<String>,
}

impl Tx {
    pub async fn key_lists_since(
        &mut self,
        revision: Revision,
    ) -> Result<Vec<(String, StoredKeys)>> {
        let sql =
            "SELECT asset, command, keys, refreshed_at, error FROM key_lists WHERE revision > $1";
        let list = |row: &Row| {
            let (command, keys) = (row.get(1)?, from_json(row, 2)?);
            Ok((
                row.get(0)?,
                StoredKeys { command, keys, refreshed_at: row.get(3)?, error: row.get(4)? },
            ))
        };
        self.fetch(sql, params![revision]).await?.iter().map(list).collect()
    }

    pub async fn put_key_list(
        &mut self,
        asset: &str,
        list: &StoredKeys,
        revision: Revision,
    ) -> Result<()> {
        self.execute("DELETE FROM key_lists WHERE asset = $1", params![asset]).await?;
        let row = params![
            asset,
            &list.command,
            to_json(&list.keys),
            list.refreshed_at,
            list.error.clone(),
            revision
        ];
        self.insert("key_lists", "", vec![row]).await
    }
}
