//! Runs an asset's `keys_from`.

use std::collections::BTreeMap;
use std::process::Stdio;
use std::time::Duration;

use rustix::process::Pid;
use tokio::io::{AsyncRead, AsyncReadExt};

use super::{LogBuffer, process};
use crate::catalog::{AssetSpec, Command, check_size, render};
use crate::partition::KeyAxis;
use crate::wire::{Error, Result, words};

const TIMEOUT: Duration = Duration::from_secs(60);
const MAX_BYTES: u64 = 20_000_000;

pub async fn list_keys(spec: &AssetSpec, command: &Command, now: i64) -> Result<KeyAxis> {
    let keys = parse(&capture(spec, command).await?)?;
    check_size(spec.time.as_ref(), keys.names().len(), now)?;
    Ok(keys)
}

async fn capture(spec: &AssetSpec, command: &Command) -> Result<Vec<u8>> {
    let mut process = process::command(&command.words, &spec.dir);
    // There is no run, so a template that needs one has no value.
    let env =
        spec.env.iter().filter_map(|(name, it)| Some((name, render(it, &BTreeMap::new()).ok()?)));
    process.envs(env).env("INFILL_ASSET", &spec.name).process_group(0).kill_on_drop(true);
    let unstartable =
        |error| Error::invalid(format!("cannot start `{}`: {error}", command.words[0]));
    let mut child =
        process.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().map_err(unstartable)?;
    let group = child.id().and_then(|id| Pid::from_raw(id as i32));
    let (stdout, stderr) = (child.stdout.take(), child.stderr.take());
    let end_group = async || {
        if let Some(group) = group {
            process::end_group(group, Duration::ZERO).await;
        }
    };
    let exit = async {
        let status = child.wait().await;
        end_group().await;
        status
    };
    let finished =
        tokio::time::timeout(TIMEOUT, async { tokio::join!(exit, read(stdout), read(stderr)) })
            .await;
    let Ok((status, keys, complaints)) = finished else {
        end_group().await;
        return Err(Error::invalid(format!(
            "it took over {}",
            words::duration(TIMEOUT.as_secs_f64())
        )));
    };
    let status = status.map_err(unstartable)?;
    if keys.len() as u64 > MAX_BYTES {
        return Err(Error::invalid("it printed over 20 MB; the limit is 100,000 keys per axis"));
    }
    if !status.success() {
        let log = LogBuffer::default();
        log.push(&complaints);
        let last_words = log.last_line(0).map(|line| format!(": {line}")).unwrap_or_default();
        return Err(Error::invalid(format!("{}{last_words}", process::describe(status))));
    }
    Ok(keys)
}

async fn read(pipe: Option<impl AsyncRead + Unpin>) -> Vec<u8> {
    let mut bytes = Vec::new();
    if let Some(pipe) = pipe {
        pipe.take(MAX_BYTES + 1).read_to_end(&mut bytes).await.ok();
    }
    bytes
}

fn parse(bytes: &[u8]) -> Result<KeyAxis> {
    let text = crate::text::decode(bytes)
        .map_err(|line| Error::invalid(format!("line {line} is not UTF-8; make it print UTF-8")))?;
    let mut keys = KeyAxis::default();
    for (number, line) in (1..).zip(text.lines()) {
        let key = line.trim_start_matches('\u{FEFF}').trim();
        if crate::secrets::is_in(key) {
            return Err(Error::invalid(format!(
                "line {number} holds a secret, and keys are stored and shown"
            )));
        }
        if !key.is_empty() {
            keys.push(key).map_err(|error| error.at(format!("line {number}")))?;
        }
    }
    // A query that fails quietly prints nothing, and must not make every partition vanish.
    if keys.names().is_empty() {
        return Err(Error::invalid("it printed no keys"));
    }
    Ok(keys)
}
