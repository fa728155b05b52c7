//! What every command starts from: the project's file, the console, the user and the time.

use std::path::PathBuf;

use infill_config::{Config, FileWatch};
use infill_core::schedule::Actor;
use infill_core::time::UnixSeconds;
use infill_engine::clock;
use infill_engine::service::Service;
use infill_wire::{Error, Result, Via};

use crate::console::Console;
use crate::{CONFIG_FILE, Exit, ServeDashboard};

pub struct Context {
    /// The file or folder given with `--config`.
    pub config: Option<PathBuf>,
    pub console: Console,
    /// Who is recorded as having acted.
    pub user: Actor,
    /// The instant in `INFILL_NOW`, which decides in place of the clock which partitions exist.
    pub pinned_now: Option<UnixSeconds>,
    pub dashboard: Option<ServeDashboard>,
}

impl Context {
    pub fn new(
        config: Option<PathBuf>,
        console: Console,
        dashboard: Option<ServeDashboard>,
    ) -> Result<Self> {
        let host = rustix::system::uname().nodename().to_string_lossy().into_owned();
        let user = Actor { name: user_name().into(), via: Via::CommandLine, address: host };
        let pinned_now = variable("INFILL_NOW").as_deref().map(parse_pinned_now).transpose()?;
        Ok(Self { config, console, user, pinned_now, dashboard })
    }

    pub fn now(&self) -> UnixSeconds {
        self.pinned_now.unwrap_or(clock::now_millis().seconds())
    }

    /// Reads the configuration without opening the store.
    pub fn load_config(&self) -> Result<Config> {
        Config::load(
            &self.config_file()?,
            self.now(),
            &mut FileWatch::default(),
            &self.console.secrets,
        )
    }

    /// The file that `--config` names, or else the nearest one in this folder or above it.
    pub fn config_file(&self) -> Result<PathBuf> {
        if let Some(given) = &self.config {
            return Ok(if given.is_dir() { given.join(CONFIG_FILE) } else { given.clone() });
        }
        let here = std::env::current_dir().unwrap_or_default();
        here.ancestors().map(|dir| dir.join(CONFIG_FILE)).find(|file| file.exists()).ok_or_else(|| {
            Error::invalid(format!(
                "there is no {CONFIG_FILE} here or in a folder above; run `infill init`, or pass --config FILE"
            ))
        })
    }

    /// Opens the project, runs each `keys_from` that has no stored keys yet, runs `task`, and closes
    /// the project.
    pub async fn with_service(
        &self,
        task: impl AsyncFnOnce(&Service) -> Result<Exit>,
    ) -> Result<Exit> {
        self.with_service_and_stored_keys(async |service| {
            service.list_new_keys().await?;
            task(service).await
        })
        .await
    }

    /// Opens the project. The caller closes its store.
    pub async fn open_service(&self) -> Result<Service> {
        let store = variable("INFILL_STORE");
        Service::open(
            &self.config_file()?,
            store.as_deref(),
            self.pinned_now,
            &self.console.secrets,
        )
        .await
    }

    /// Like [`Context::with_service`], but runs no `keys_from`.
    pub async fn with_service_and_stored_keys(
        &self,
        task: impl AsyncFnOnce(&Service) -> Result<Exit>,
    ) -> Result<Exit> {
        let service = self.open_service().await?;
        // Whatever the command is, it must not be kept from running by a database that it may not need.
        if let Err(error) = Box::pin(service.finish_abandoned_switches()).await {
            self.console.warn(&[error.message]);
        }
        let exit = task(&service).await;
        service.close().await;
        exit
    }
}

/// An environment variable's value. One that is blank counts as not set.
pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.trim().is_empty())
}

fn user_name() -> String {
    let named = ["INFILL_USER", "USER", "LOGNAME"].into_iter().find_map(variable);
    named.unwrap_or_else(|| format!("uid {}", rustix::process::getuid().as_raw()))
}

fn parse_pinned_now(text: &str) -> Result<UnixSeconds> {
    text.trim().parse::<jiff::Timestamp>().map(UnixSeconds::from).map_err(|_| {
        Error::invalid(format!(
            "INFILL_NOW: `{text}` is not an instant; write one such as 2024-03-10T12:00:00Z"
        ))
    })
}
