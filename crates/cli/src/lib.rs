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
use infill_config::{Config, Secrets, Watch};
use infill_core::schedule::Actor;
use infill_core::time::UnixSeconds;
use infill_engine::service::Service;
use infill_process::reaper;
use infill_wire::{Error, ErrorKind, Result, Via};

use self::args::{Anywhere, Cli, Command};
use self::client::Client;
use self::console::Console;
use self::target::Target;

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
    pinned_now: Option<UnixSeconds>,
}

pub fn main() -> ExitCode {
    if std::env::args_os().next().is_some_and(|name| name == reaper::NAME) {
        return ExitCode::from(u8::from(reaper::main().is_err()));
    }
    infill_process::restore_child_signal();
    let cli = Cli::parse();
    let console = Console::new(cli.json, Secrets::default());
    logging::start(&cli, console.secrets.clone());
    let runtime = tokio::runtime::Runtime::new()
        .map_err(|error| Error::system(format!("cannot start: {error}")));
    let exit = runtime
        .and_then(|runtime| runtime.block_on(dispatch(cli, console.clone())))
        .unwrap_or_else(|error| {
            console.fail(&error);
            if error.kind == ErrorKind::System { Exit::Fault } else { Exit::BadInput }
        });
    ExitCode::from(exit as u8)
}

async fn dispatch(cli: Cli, console: Console) -> Result<Exit> {
    let host = rustix::system::uname().nodename().to_string_lossy().into_owned();
    let context = &Context {
        config: cli.config,
        console,
        user: Actor { name: user().into(), via: Via::CommandLine, address: host },
        pinned_now: pinned_now()?,
    };
    if let Some(url) = cli.server {
        let Command::Anywhere(command) = cli.command else {
            return Err(Error::invalid(
                "--server: this command needs the project's own files or store; run it where they are",
            ));
        };
        let client = Client::new(&url, variable("INFILL_TOKEN"), &context.console.secrets)?;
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
    fn now(&self) -> UnixSeconds {
        self.pinned_now.unwrap_or(infill_engine::clock::now_millis().seconds())
    }

    fn load_config(&self) -> Result<Config> {
        Config::load(&self.config_file()?, self.now(), &mut Watch::default(), &self.console.secrets)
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
        let service = Service::open(
            &self.config_file()?,
            store.as_deref(),
            self.pinned_now,
            &self.console.secrets,
        )
        .await?;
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

fn pinned_now() -> Result<Option<UnixSeconds>> {
    let parse = |text: String| {
        let now = text.trim().parse::<jiff::Timestamp>().map_err(|_| {
            Error::invalid(format!(
                "INFILL_NOW: `{text}` is not an instant; write one such as 2024-03-10T12:00:00Z"
            ))
        })?;
        Ok(now.into())
    };
    variable("INFILL_NOW").map(parse).transpose()
}
