//! Refuses a secret in the parts of a request that are stored and shown as they were typed, where
//! masking it would change what the request means.

use infill_config::Secrets;
use infill_wire::{Error, Request, Result, Tuning, words};

/// Fails if a launch has a secret in its selection, its name or a parameter.
pub(super) fn refuse_in_request(request: &Request, secrets: &Secrets) -> Result<()> {
    if secrets.appear_in(&request.partitions) {
        return Err(Error::invalid(
            "--partitions holds a secret, and would be stored; select without it",
        ));
    }
    refuse_in_tuning(&request.tuning, secrets)?;
    match request.params.iter().find(|(_, value)| secrets.appear_in(value)) {
        None => Ok(()),
        Some((name, _)) => Err(Error::invalid(format!(
            "--param: `{}` holds a secret, and parameters are stored and shown; pass it in `env` instead",
            words::shorten(name, 80)
        ))),
    }
}

/// Fails if a backfill's name holds a secret.
pub(super) fn refuse_in_tuning(tuning: &Tuning, secrets: &Secrets) -> Result<()> {
    if tuning.name.as_deref().is_some_and(|name| secrets.appear_in(name)) {
        return Err(Error::invalid(
            "--name holds a secret, and names are stored and shown; choose another",
        ));
    }
    Ok(())
}
