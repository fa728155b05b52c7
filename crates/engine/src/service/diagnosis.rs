//! The part of `infill doctor` that looks at the store. It neither creates nor migrates one.

use std::path::{Path, PathBuf};

use infill_config::Config;
use infill_connectors::{Diagnosis, Finding};
use infill_store::Store;
use infill_wire::{Result, words};

use super::Service;
use crate::project::store_address;

impl Service {
    pub async fn diagnose_store(config: &Config, store_override: Option<&str>) -> Diagnosis {
        let (address, base) = store_address(config, store_override);
        let file = Store::file_at(address, &base);
        let finding = try_store(config, address, &base, file.as_deref()).await;
        let finding = finding.unwrap_or_else(|error| {
            Finding::of_error(&error.message, "check `store`, or INFILL_STORE if that is set")
        });
        let name = file.map_or("PostgreSQL".to_owned(), |file| {
            file.strip_prefix(&config.dir).map_or(file.clone(), PathBuf::from).display().to_string()
        });
        Diagnosis { kind: "store", name, finding, assets: Vec::new() }
    }
}

async fn try_store(
    config: &Config,
    address: &str,
    base: &Path,
    file: Option<&Path>,
) -> Result<Finding> {
    // SQLite writes its log beside the file, so it needs the folder too.
    let folder = file.and_then(|file| file.ancestors().skip(1).find(|folder| folder.exists()));
    let is_read_only = |path: &&Path| {
        path.exists() && rustix::fs::access(*path, rustix::fs::Access::WRITE_OK).is_err()
    };
    if let Some(path) = file.into_iter().chain(folder).find(is_read_only) {
        return Ok(Finding::failed(
            format!("{} cannot be written", path.display()),
            "change its owner or permissions, or put `store` elsewhere",
        ));
    }
    let Some(store) = Store::open_as_it_is(address, base).await? else {
        return Ok(Finding::ok("it is empty, and the first command that needs it sets it up"));
    };
    let pending = async {
        store.check_owner_without_claiming(config.name.as_deref()).await?;
        store.count_pending_migrations().await
    };
    let pending = pending.await;
    store.close().await;
    Ok(match pending? {
        0 => Finding::ok("it is up to date"),
        count => Finding::warning(
            format!(
                "an earlier infill wrote it, and the next command applies {}",
                words::count(count as u64, "migration")
            ),
            "back it up, and stop every process of the earlier infill first",
        ),
    })
}
