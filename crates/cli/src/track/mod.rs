//! `infill track`, which runs a job in the foreground as an outside run.
//!
//! infill must never be the reason that the job did not run, so the command is two processes. This one, the front,
//! only starts the job and passes its output, signals and exit code through. It never reads the project or the store.
//! The keeper (`keeper`) does all of that, and if it fails or hangs, the front goes on without it.
//!
//! The keeper also outlives a front that is killed. The job inherits one end of a pipe whose other end the keeper
//! reads, so the keeper holds the locks for exactly as long as any process of the job is left.

mod dbt_results;
mod job;
pub mod keeper;
mod messages;
mod output_relay;

use std::io::{self, PipeWriter};
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use infill_connectors::PARENT_RUN_VARIABLE;
use infill_wire::{Error, ErrorKind, TRACK_TOKEN_PREFIX};

use self::messages::{FromFront, FromKeeper, KeeperLink};
use crate::Exit;
use crate::args::TrackArgs;
use crate::console::Console;
use crate::context::variable;

const OUTPUT_VARIABLE: &str = "INFILL_OUTPUT";
/// Tell the keeper the job's token, and the path of its `$INFILL_OUTPUT`.
const TOKEN_FOR_KEEPER: &str = "INFILL_KEEPER_TOKEN";
const OUTPUT_FOR_KEEPER: &str = "INFILL_KEEPER_OUTPUT";

/// How long the keeper may take to say anything at all, and to say anything once the job has ended.
const FIRST_PATIENCE: Duration = Duration::from_secs(60);

/// Whether the job may start.
enum Leave {
    /// The keeper follows the job.
    Tracked,
    /// The job is part of a run of infill's own, which records it.
    Joined,
    /// The job has no locks, for this reason. The keeper may still be able to record it.
    Withheld(Error),
}

/// Returns the exit code.
pub async fn track(args: &TrackArgs, console: &Console) -> u8 {
    let token = format!("{TRACK_TOKEN_PREFIX}{:032x}", fastrand::u128(..));
    let output_file = tempfile::NamedTempFile::with_prefix("infill-output-").ok();
    let output = output_file.as_ref().map_or(Path::new("/dev/null"), |file| file.path());
    let mut keeper = start_keeper(&token, output);
    let leave = match &mut keeper {
        Ok((link, _)) => wait_for_leave(link, console).await,
        Err(error) => Leave::Withheld(Error::system(format!("cannot start its keeper ({error})"))),
    };

    let own_dbt = infill_config::dbt::dbt_beside_infill().filter(|_| args.command[0] == "dbt");
    let mut command = own_dbt.map_or_else(|| Command::new(&args.command[0]), Command::new);
    command.args(&args.command[1..]);
    match &leave {
        Leave::Withheld(error) if args.strict => {
            console.fail(&Error::new(
                error.kind,
                format!("the job was not started, because of --strict: {error}"),
            ));
            if let Ok((link, _)) = &mut keeper {
                link.send(FromFront::not_started(error.message.clone()));
                wait_for_record(link, console).await;
            }
            return if error.kind == ErrorKind::System { Exit::Fault } else { Exit::BadInput }
                as u8;
        }
        Leave::Withheld(error) => {
            console.warn(&[format!("the job runs without infill's locks: {error}")])
        }
        Leave::Tracked | Leave::Joined => {}
    }
    if matches!(leave, Leave::Joined) {
        keeper = Err(io::ErrorKind::NotFound.into());
        command.envs(variable(OUTPUT_VARIABLE).is_none().then_some((OUTPUT_VARIABLE, output)));
    } else {
        command.env(OUTPUT_VARIABLE, output).env(PARENT_RUN_VARIABLE, &token);
    }

    let Ok((mut link, sign_of_life)) = keeper else {
        return job::run(command, None, console).await.code;
    };
    rustix::io::fcntl_setfd(&sign_of_life, rustix::io::FdFlags::empty()).ok();
    link.send(FromFront::Started);
    let ended = job::run(command, Some(link.log_sender()), console).await;
    link.send(FromFront::Ended { exit: ended.exit, error: ended.error });
    tokio::select! {
        () = wait_for_record(&mut link, console) => {}
        // The keeper goes on by itself, but must then find the job's report.
        () = job::until_told_to_stop() => drop(output_file.map(tempfile::NamedTempFile::keep)),
    }
    ended.code
}

/// Starts this same program with the same arguments, under the keeper's name. Returns the link to it, and the end of
/// its pipe that the job is to inherit.
fn start_keeper(token: &str, output: &Path) -> io::Result<(KeeperLink, PipeWriter)> {
    let (watched_end, sign_of_life) = io::pipe()?;
    let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
    let mut command = Command::new(std::env::current_exe()?);
    command.arg0(keeper::PROCESS_NAME).args(std::env::args_os().skip(1));
    command.env(TOKEN_FOR_KEEPER, token).env(OUTPUT_FOR_KEEPER, output);
    // In a process group of its own, it is spared a signal that is meant for the whole job.
    command.process_group(0).stdin(watched_end).stdout(OwnedFd::from(theirs)).stderr(Stdio::null());
    tokio::process::Command::from(command).spawn()?;
    Ok((KeeperLink::new(ours)?, sign_of_life))
}

async fn wait_for_leave(link: &mut KeeperLink, console: &Console) -> Leave {
    loop {
        match next_decision(link, console).await {
            Some(FromKeeper::Go) => return Leave::Tracked,
            Some(FromKeeper::Joined) => return Leave::Joined,
            Some(FromKeeper::NoLocks(error)) => return Leave::Withheld(error),
            Some(_) => {}
            None => return Leave::Withheld(Error::system("infill got no answer in time")),
        }
    }
}

async fn wait_for_record(link: &mut KeeperLink, console: &Console) {
    loop {
        match next_decision(link, console).await {
            Some(FromKeeper::Done) => return,
            Some(_) => {}
            None => {
                return console.warn(&[
                    "infill got no answer in time, so the job may not be recorded".to_owned(),
                ]);
            }
        }
    }
}

/// Prints what the keeper has to say, up to its next decision. Returns `None` if it has died or hangs.
async fn next_decision(link: &mut KeeperLink, console: &Console) -> Option<FromKeeper> {
    let mut patience = FIRST_PATIENCE;
    loop {
        match tokio::time::timeout(patience, link.receive()).await.ok()?? {
            FromKeeper::Tell(message) => console.tell(message),
            FromKeeper::Working { seconds } => patience = Duration::from_secs(seconds),
            decision => return Some(decision),
        }
    }
}
