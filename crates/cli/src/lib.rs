//! The command line. Each command calls the service, or a server's API with `--server`, and prints the
//! answer for people or as JSON.
//!
//! It knows no page: `main` is handed the function that serves the dashboard. The crate is internal to
//! infill, and its interface may change in any release.

mod args;
mod backfills;
mod client;
mod console;
mod context;
mod demo;
mod doctor;
mod init;
mod inspect;
mod logging;
mod options;
mod outside;
mod progress;
mod record;
mod run;
mod serve;
mod setup;
mod show;
mod signals;
mod stage;
mod target;
mod tokens;
mod track;
mod upkeep;

use std::process::ExitCode;

use clap::Parser;
use infill_config::Secrets;
use infill_engine::service::Service;
use infill_process::reaper;
use infill_wire::{Error, ErrorKind, Result};

use self::args::{Cli, Command, StoreOrServerCommand};
use self::client::Client;
use self::console::Console;
use self::context::Context;
pub use self::serve::{ServeDashboard, Serving, Shutdown};
use self::target::Target;

const CONFIG_FILE: &str = "infill.toml";

/// The exit codes, which are part of the released interface.
#[derive(Clone, Copy, PartialEq)]
enum Exit {
    Done = 0,
    /// The backfill failed or was cancelled.
    Unsuccessful = 1,
    BadInput = 2,
    /// The backfill is paused, and needs someone to resume it.
    Paused = 3,
    /// The store or the system failed, and the same command may work later.
    Fault = 4,
}

/// Runs the command line. Without `dashboard`, `infill serve` only executes runs.
pub fn main(dashboard: Option<ServeDashboard>) -> ExitCode {
    // A worker starts its reaper as this same program, under the reaper's name.
    if std::env::args_os().next().is_some_and(|name| name == reaper::PROCESS_NAME) {
        return ExitCode::from(u8::from(
            reaper::main(infill_engine::end_lease_of_dead_worker).is_err(),
        ));
    }
    infill_process::restore_child_signal();
    let cli = Cli::parse();
    let console = Console::new(cli.json, Secrets::default());
    logging::start(&cli, console.secrets.clone());
    let runtime = tokio::runtime::Runtime::new()
        .map_err(|error| Error::system(format!("cannot start: {error}")));
    let exit = runtime
        .and_then(|runtime| runtime.block_on(dispatch(cli, console.clone(), dashboard)))
        .unwrap_or_else(|error| {
            console.fail(&error);
            if error.kind == ErrorKind::System { Exit::Fault } else { Exit::BadInput }
        });
    ExitCode::from(exit as u8)
}

async fn dispatch(cli: Cli, console: Console, dashboard: Option<ServeDashboard>) -> Result<Exit> {
    let context = Context::new(cli.config, console.clone(), dashboard);
    // A tracked job has to run whatever is wrong with infill's own settings, and its exit code is passed on.
    if let Command::Track(args) = &cli.command {
        let code = if std::env::args_os()
            .next()
            .is_some_and(|name| name == track::keeper::PROCESS_NAME)
        {
            u8::from(
                Box::pin(track::keeper::keep(context, cli.server.as_deref(), args)).await.is_err(),
            )
        } else {
            track::track(args, &console).await
        };
        std::process::exit(code.into());
    }
    let context = &context?;
    if let Some(url) = cli.server {
        let Command::StoreOrServer(command) = cli.command else {
            return Err(Error::invalid(
                "--server: this command needs the project's own files or store; run it where they are",
            ));
        };
        let client =
            Client::new(&url, context::variable("INFILL_TOKEN"), &context.console.secrets)?;
        return Box::pin(dispatch_to(context, Target::Server(&client), command)).await;
    }
    match cli.command {
        Command::Init { dbt, starter } => init::init(context, dbt.as_deref(), starter),
        Command::Doctor => Box::pin(doctor::doctor(context)).await,
        Command::Track(_) => unreachable!("it has been dealt with above"),
        Command::Check => setup::check(context).await,
        Command::Store(command) => upkeep::store(context, command).await,
        Command::Schema => setup::schema(),
        Command::Completions { shell } => setup::completions(shell),
        Command::Demo(args) => demo::demo(context, args).await,
        Command::Serve(args) => serve::serve(context, args).await,
        Command::Worker(args) => {
            context.with_service(async |service| serve::worker(context, service, args).await).await
        }
        Command::Upkeep(command) => {
            context
                .with_service(async |service| upkeep::dispatch(context, service, command).await)
                .await
        }
        Command::Token(command) => {
            context
                .with_service_and_stored_keys(async |service| {
                    tokens::dispatch(context, service, command).await
                })
                .await
        }
        Command::StoreOrServer(command) => {
            // Commands such as `cancel` must work even while a `keys_from` hangs.
            let needs_keys = !matches!(command, StoreOrServerCommand::Backfill(_));
            let task = async |service: &Service| {
                // Unless it is boxed, a debug build keeps enough copies of this future to overflow the stack.
                Box::pin(dispatch_to(context, Target::Store(service, &context.user), command)).await
            };
            if needs_keys {
                context.with_service(task).await
            } else {
                context.with_service_and_stored_keys(task).await
            }
        }
    }
}

/// Runs one of the commands that work both on the store and through a server.
async fn dispatch_to(
    context: &Context,
    target: Target<'_>,
    command: StoreOrServerCommand,
) -> Result<Exit> {
    match command {
        StoreOrServerCommand::Inspect(command) => inspect::dispatch(context, target, command).await,
        StoreOrServerCommand::Launch(command) => run::dispatch(context, target, *command).await,
        StoreOrServerCommand::Backfill(command) => {
            backfills::dispatch(context, target, command).await
        }
        StoreOrServerCommand::Outside(command) => outside::dispatch(context, target, command).await,
        StoreOrServerCommand::Stage(command) => stage::dispatch(context, target, command).await,
        StoreOrServerCommand::Record(command) => record::dispatch(context, target, command).await,
    }
}
