//! Stores what each `keys_from` prints.

use std::collections::HashSet;
use std::sync::Arc;

use infill_config::Secrets;
use infill_connectors::list_keys;
use infill_core::catalog::{AssetSpec, Command};
use infill_core::schedule::{Actor, ENGINE};
use infill_core::text::Fingerprint;
use infill_store::StoredKeys;
use infill_wire::{Result, words};

use super::Project;

impl Project {
    /// If the command fails, the keys stay as they were, and the error is stored and returned.
    pub async fn refresh_keys(
        self: &Arc<Self>,
        spec: &AssetSpec,
        by: &Actor,
    ) -> Result<Option<String>> {
        let Some(command) = &spec.keys_from else { return Ok(None) };
        let listed = list_keys(spec, command, self.now(), &self.secrets).await;
        let mut session = self.write(&|_| Ok(Vec::new())).await?;
        let before = session.mirror.key_lists.get(&spec.name).cloned().unwrap_or_default();
        let list = match listed {
            Ok(keys) => StoredKeys {
                command: identity(command, &self.secrets),
                keys: keys.names().to_vec(),
                refreshed_at: Some(session.mirror.board.clock),
                error: None,
            },
            Err(cause) => {
                let kept = words::count(before.keys.len() as u64, "stored key");
                let error = format!(
                    "{}: `keys_from` of {} failed ({cause}); keeping its {kept}",
                    command.place, spec.name
                );
                StoredKeys { error: Some(self.secrets.hide(&error).into_owned()), ..before.clone() }
            }
        };
        let error = list.error.clone();
        if list != before {
            let listed = || {
                format!("listed {} of {}", words::count(list.keys.len() as u64, "key"), spec.name)
            };
            session.mirror.board.log_event(by, "keys", None, error.clone().unwrap_or_else(listed));
            session.tx.put_key_list(&spec.name, &list, session.mirror.board.revision).await?;
            session.mirror.put_key_list(&spec.name, list);
        }
        self.commit(session).await?;
        Ok(error)
    }

    /// Runs each `keys_from` that has never succeeded as it is now written, unless it was `tried`.
    pub async fn list_new_keys(
        self: &Arc<Self>,
        tried: &mut HashSet<(String, String)>,
    ) -> Result<()> {
        let session = self.read(&|_| Ok(Vec::new())).await?;
        let is_new = |spec: &&Arc<AssetSpec>| {
            let Some(command) =
                spec.keys_from.as_ref().map(|command| identity(command, &self.secrets))
            else {
                return false;
            };
            let is_stored = session
                .mirror
                .key_lists
                .get(&spec.name)
                .is_some_and(|list| list.command == command);
            !is_stored && tried.insert((spec.name.clone(), command))
        };
        let specs: Vec<Arc<AssetSpec>> = session
            .mirror
            .board
            .graph()
            .catalog
            .project
            .specs
            .iter()
            .filter(is_new)
            .cloned()
            .collect();
        drop(session);
        for spec in specs {
            if let Some(error) = self.refresh_keys(&spec, ENGINE).await? {
                tracing::warn!("{error}");
            }
        }
        Ok(())
    }

    /// Lists the keys of assets that an edit adds or changes.
    pub(super) async fn follow_key_commands(self: &Arc<Self>) -> std::convert::Infallible {
        let (mut reloads, mut tried) = (self.reloads(), HashSet::new());
        while reloads.changed().await.is_ok() {
            // A store that fails is reported by the polling beside this.
            if self.list_new_keys(&mut tried).await.is_err() {
                tried.clear();
            }
        }
        std::future::pending().await
    }
}

fn identity(command: &Command, secrets: &Secrets) -> String {
    let mut hash = Fingerprint::default();
    command.words.iter().for_each(|word| _ = hash.add(secrets.hide(word).as_bytes()));
    hash.hex(16)
}
