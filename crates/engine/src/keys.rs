//! Runs the `keys_from` commands of assets, and stores the keys that they print.

use std::collections::HashSet;
use std::convert::Infallible;
use std::sync::Arc;

use infill_config::Secrets;
use infill_connectors::list_keys;
use infill_core::catalog::{AssetSpec, KeysFrom};
use infill_core::schedule::{Actor, ENGINE};
use infill_core::text::StableHasher;
use infill_store::StoredKeys;
use infill_wire::{Result, words};

use crate::mirror::no_assets;
use crate::project::Project;

/// The commands that have been run already, each as its asset's name and its [`command_hash`].
type TriedCommands = HashSet<(String, String)>;

impl Project {
    /// Runs the asset's `keys_from`, if it has one, and stores the keys.
    ///
    /// If the command fails, the keys stay as they were, and its error is stored and returned as
    /// `Ok(Some(error))`. An `Err` means that the store failed.
    pub async fn refresh_keys(
        self: &Arc<Self>,
        spec: &AssetSpec,
        actor: &Actor,
    ) -> Result<Option<String>> {
        let Some(keys_from) = &spec.keys_from else { return Ok(None) };
        let listed = list_keys(spec, keys_from, self.now(), &self.secrets).await;
        let mut locked = self.write(&no_assets).await?;
        let before = locked.mirror.key_lists.get(&spec.name).cloned().unwrap_or_default();
        let list = match listed {
            Ok(keys) => StoredKeys {
                command_hash: command_hash(keys_from, &self.secrets),
                lines: keys.stored_lines(),
                refreshed_at: Some(locked.mirror.scheduler.clock),
                error: None,
            },
            Err(cause) => {
                let kept = words::count(before.count(), "stored key");
                let error = format!(
                    "{}: `keys_from` of {} failed ({cause}); keeping its {kept}",
                    keys_from.command.place, spec.name
                );
                StoredKeys { error: Some(self.secrets.mask(&error).into_owned()), ..before.clone() }
            }
        };
        let error = list.error.clone();
        if list != before {
            let listed =
                || format!("listed {} of {}", words::count(list.count(), "key"), spec.name);
            locked.mirror.scheduler.log_event(
                actor,
                "keys",
                None,
                error.clone().unwrap_or_else(listed),
            );
            locked.tx.put_key_list(&spec.name, &list, locked.mirror.scheduler.revision).await?;
            locked.mirror.put_key_list(&spec.name, list);
        }
        self.commit(locked).await?;
        Ok(error)
    }

    /// Runs each `keys_from` that has never succeeded in its present wording. A command in `tried`
    /// is skipped, and the others are added to it, so that a broken one is not run at every reload.
    pub async fn list_new_keys(self: &Arc<Self>, tried: &mut TriedCommands) -> Result<()> {
        let locked = self.read(&no_assets).await?;
        let is_new = |spec: &&Arc<AssetSpec>| {
            let Some(command) =
                spec.keys_from.as_ref().map(|command| command_hash(command, &self.secrets))
            else {
                return false;
            };
            let is_stored = locked
                .mirror
                .key_lists
                .get(&spec.name)
                .is_some_and(|list| list.command_hash == command);
            !is_stored && tried.insert((spec.name.clone(), command))
        };
        let project = &locked.mirror.scheduler.graph().catalog.project;
        let specs: Vec<Arc<AssetSpec>> = project.specs.iter().filter(is_new).cloned().collect();
        drop(locked);
        for spec in specs {
            if let Some(error) = self.refresh_keys(&spec, ENGINE).await? {
                tracing::warn!("{error}");
            }
        }
        Ok(())
    }

    /// After each reload of the configuration, lists the keys of the assets whose `keys_from` is
    /// new.
    pub async fn follow_key_commands(self: &Arc<Self>) -> Infallible {
        let (mut reloads, mut tried) = (self.reloads(), HashSet::new());
        while reloads.changed().await.is_ok() {
            // If the store is failing, `follow_store` reports it, and the next reload tries again.
            if self.list_new_keys(&mut tried).await.is_err() {
                tried.clear();
            }
        }
        std::future::pending().await
    }
}

/// Identifies the wording of a command and its columns. Secrets are masked first, so the stored hash reveals
/// nothing of them and does not change when they do.
fn command_hash(keys_from: &KeysFrom, secrets: &Secrets) -> String {
    let mut hash = StableHasher::default();
    for word in keys_from.command.words.iter().chain(&keys_from.columns) {
        hash.add(secrets.mask(word).as_bytes());
    }
    hash.finish_hex(16)
}
