//! Texts that are kept once each, by their hash: code, lists of keys, and the project's outline.

use std::collections::BTreeSet;
use std::sync::Arc;

use infill_core::text::{KeptText, KeptTexts};
use infill_wire::Result;

use super::connection::SqlValue;
use super::{Transaction, corrupt_value, params};

/// Keeps the parameters of one statement well under each database's limit.
pub(super) const VALUES_PER_LIST: usize = 500;

/// The placeholders for `count` values, as in `$1, $2`.
pub(super) fn placeholders(count: usize) -> String {
    (1..=count).map(|number| format!("${number}")).collect::<Vec<_>>().join(", ")
}

impl Transaction {
    /// The texts with these hashes. It fails if one is missing, since none is removed while anything
    /// refers to it.
    pub async fn texts(&mut self, hashes: BTreeSet<&str>) -> Result<KeptTexts> {
        let (hashes, mut texts) = (Vec::from_iter(hashes), KeptTexts::new());
        for batch in hashes.chunks(VALUES_PER_LIST) {
            let sql = format!(
                "SELECT hash, content FROM texts WHERE hash IN ({})",
                placeholders(batch.len())
            );
            let params = batch.iter().map(|hash| SqlValue::from(*hash)).collect();
            self.for_each(&sql, params, |row| {
                texts.insert(row.get(0)?, Arc::from(row.get::<String>(1)?));
                Ok(())
            })
            .await?;
        }
        match hashes.iter().find(|hash| !texts.contains_key(**hash)) {
            Some(missing) => Err(corrupt_value(format!("the text {missing} is missing"))),
            None => Ok(texts),
        }
    }

    pub async fn text(&mut self, hash: &str) -> Result<Arc<str>> {
        Ok(self.texts([hash].into()).await?.remove(hash).unwrap_or_default())
    }

    /// Adds those of `texts` that the store does not have yet.
    pub(super) async fn keep_texts(&mut self, texts: Vec<&KeptText>) -> Result<()> {
        let mut seen = BTreeSet::new();
        let distinct = texts.into_iter().filter(|text| seen.insert(&text.hash));
        let rows = distinct.map(|KeptText { hash, text }| params![hash, &**text]).collect();
        self.insert("texts (hash, content)", "ON CONFLICT (hash) DO NOTHING", rows).await
    }
}
