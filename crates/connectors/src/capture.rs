//! Runs a command that belongs to no run, for what it prints.

use std::collections::BTreeMap;
use std::process::Stdio;
use std::time::Duration;

use infill_config::Secrets;
use infill_core::catalog::{AssetSpec, Command, render};
use infill_process::group;
use infill_wire::{Error, Result, words};
use rustix::process::Pid;
use tokio::io::{AsyncRead, AsyncReadExt};

use super::LogBuffer;

/// `limit` completes "the limit is", for output of over `most_bytes`. The command does not see the
/// environment variables in `withheld`.
pub async fn capture(
    spec: &AssetSpec,
    command: &Command,
    withheld: &[String],
    timeout: Duration,
    most_bytes: u64,
    limit: &str,
    secrets: &Secrets,
) -> Result<Vec<u8>> {
    let mut process = tokio::process::Command::from(group::command(&command.words, &spec.dir));
    // There is no run, so a template that needs one has no value.
    let env =
        spec.env.iter().filter_map(|(name, it)| Some((name, render(it, &BTreeMap::new()).ok()?)));
    process.envs(env).env("INFILL_ASSET", &spec.name).process_group(0).kill_on_drop(true);
    for name in withheld {
        process.env_remove(name);
    }
    let unstartable =
        |error| Error::invalid(format!("cannot start `{}`: {error}", command.words[0]));
    let mut child =
        process.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().map_err(unstartable)?;
    let group = child.id().and_then(|id| Pid::from_raw(id as i32));
    let (stdout, stderr) = (child.stdout.take(), child.stderr.take());
    let end_group = async || {
        if let Some(group) = group {
            group::end_group(group, Duration::ZERO).await;
        }
    };
    let exit = async {
        let status = child.wait().await;
        end_group().await;
        status
    };
    let finished = tokio::time::timeout(timeout, async {
        tokio::join!(exit, read(stdout, most_bytes), read(stderr, most_bytes))
    })
    .await;
    let Ok((status, printed, complaints)) = finished else {
        end_group().await;
        return Err(Error::invalid(format!(
            "it took over {}",
            words::duration(timeout.as_secs_f64())
        )));
    };
    let status = status.map_err(unstartable)?;
    if printed.len() as u64 > most_bytes {
        return Err(Error::invalid(format!(
            "it printed over {} MB; the limit is {limit}",
            most_bytes / 1_000_000
        )));
    }
    if !status.success() {
        let log = LogBuffer::new(secrets);
        log.push(&complaints);
        let last_words = log.last_line(0).map(|line| format!(": {line}")).unwrap_or_default();
        return Err(Error::invalid(format!("{}{last_words}", group::describe(status))));
    }
    Ok(printed)
}

async fn read(pipe: Option<impl AsyncRead + Unpin>, most_bytes: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    if let Some(pipe) = pipe {
        pipe.take(most_bytes + 1).read_to_end(&mut bytes).await.ok();
    }
    bytes
}
