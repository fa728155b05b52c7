//! The command line: a thin door onto the service.

mod args;
mod backfills;
mod client;
mod console;
mod demo;
mod inspect;
mod logging;
mod options;
mod record;
mod run;
mod serve;
mod setup;
mod show;
mod signals;
mod target;
mod tokens;
mod upkeep;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;

use self::args::{Anywhere, Cli, Command};
use self::client::Client;
use self::console::Console;
pub use self::serve::{ServeDashboard, Serving, Shutdown};
use self::target::Target;
use crate::catalog::{Config, Watch};
use crate::executor::reaper;
use crate::schedule::Actor;
use crate::service::Service;
use crate::wire::{Error, ErrorKind, Result, Via};

const CONFIG_FILE: &str = "infill.toml";

#[derive(Clone, Copy, PartialEq)]
enum Exit {
    Done = 0,
    /// The backfill failed or was cancelled.
    Unsuccessful = 1,
    BadInput = 2,
    Paused = 3,
    Fault = 4,
}

/// What every command starts from.
struct Context {
    config: Option<PathBuf>,
    console: Console,
    /// Who is recorded as having acted.
    user: Actor,
    pinned_now: Option<i64>,
    dashboard: Option<ServeDashboard>,
}

/// Runs the command line. Without `dashboard`, `infill serve` only executes runs.
pub fn main(dashboard: Option<ServeDashboard>) -> ExitCode {
    if std::env::args_os().next().is_some_and(|name| name == reaper::NAME) {
        return ExitCode::from(u8::from(reaper::main().is_err()));
    }
    let cli = Cli::parse();
    logging::start(&cli);
    let runtime = tokio::runtime::Runtime::new()
        .map_err(|error| Error::system(format!("cannot start: {error}")));
    let exit = runtime
        .and_then(|runtime| runtime.block_on(dispatch(cli, dashboard)))
        .unwrap_or_else(|error| {
            console::fail(&error);
            if error.kind == ErrorKind::System { Exit::Fault } else { Exit::BadInput }
        });
    ExitCode::from(exit as u8)
}

async fn dispatch(cli: Cli, dashboard: Option<ServeDashboard>) -> Result<Exit> {
    let host = rustix::system::uname().nodename().to_string_lossy().into_owned();
    let context = &Context {
        config: cli.config,
        console: Console::new(cli.json),
        user: Actor { name: user().into(), via: Via::CommandLine, address: host },
        pinned_now: pinned_now()?,
        dashboard,
    };
    if let Some(url) = cli.server {
        let Command::Anywhere(command) = cli.command else {
            return Err(Error::invalid(
                "--server: this command needs the project's own files or store; run it where they are",
            ));
        };
        let client = Client::new(&url, variable("INFILL_TOKEN"))?;
        return anywhere(context, Target::Server(&client), command).await;
    }
    match cli.command {
        Command::Init { dbt } => setup::init(context, dbt.as_deref()),
        Command::Check => setup::check(context),
        Command::Store(command) => upkeep::store(context, command).await,
        Command::Schema => setup::schema(),
        Command::Completions { shell } => setup::completions(shell),
        Command::Demo(args) => demo::demo(context, args).await,
        Command::Serve(args) => serve::serve(context, args).await,
        Command::Worker(args) => {
            context.using(async |it| serve::worker(context, it, args).await).await
        }
        Command::Upkeep(command) => {
            context.using(async |it| upkeep::dispatch(context, it, command).await).await
        }
        Command::Token(command) => {
            context.using_stored_keys(async |it| tokens::dispatch(context, it, command).await).await
        }
        Command::Anywhere(command) => {
            let needs_keys = !matches!(command, Anywhere::Backfill(_));
            let task = async |service: &Service| {
                anywhere(context, Target::Store(service, &context.user), command).await
            };
            if needs_keys {
                context.using(task).await
            } else {
                context.using_stored_keys(task).await
            }
        }
    }
}

async fn anywhere(context: &Context, target: Target<'_>, command: Anywhere) -> Result<Exit> {
    match command {
        Anywhere::Inspect(command) => inspect::dispatch(context, target, command).await,
        Anywhere::Launching(command) => run::dispatch(context, target, *command).await,
        Anywhere::Backfill(command) => backfills::dispatch(context, target, command).await,
        Anywhere::Record(command) => record::dispatch(context, target, command).await,
    }
}

impl Context {
    fn now(&self) -> i64 {
        self.pinned_now.unwrap_or(crate::partition::clock::now_millis() / 1000)
    }

    fn load_config(&self) -> Result<Config> {
        Config::load(&self.config_file()?, self.now(), &mut Watch::default())
    }

    fn config_file(&self) -> Result<PathBuf> {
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

    /// Opens the project for `task`, and closes it after.
    async fn using(&self, task: impl AsyncFnOnce(&Service) -> Result<Exit>) -> Result<Exit> {
        self.using_stored_keys(async |service| {
            service.list_new_keys().await?;
            task(service).await
        })
        .await
    }

    /// For a command such as `cancel`, which must not wait for a `keys_from` that hangs.
    async fn using_stored_keys(
        &self,
        task: impl AsyncFnOnce(&Service) -> Result<Exit>,
    ) -> Result<Exit> {
        let store = variable("INFILL_STORE");
        let service =
            Service::open(&self.config_file()?, store.as_deref(), self.pinned_now).await?;
        let exit = task(&service).await;
        service.store().close().await;
        exit
    }
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.trim().is_empty())
}

fn user() -> String {
    let named = ["INFILL_USER", "USER", "LOGNAME"].into_iter().find_map(variable);
    named.unwrap_or_else(|| format!("uid {}", rustix::process::getuid().as_raw()))
}

fn pinned_now() -> Result<Option<i64>> {
    let parse = |text: String| {
        let now = text.trim().parse::<jiff::Timestamp>().map_err(|_| {
            Error::invalid(format!(
                "INFILL_NOW: `{text}` is not an instant; write one such as 2024-03-10T12:00:00Z"
            ))
        })?;
        Ok(now.as_second())
    };
    variable("INFILL_NOW").map(parse).transpose()
}
