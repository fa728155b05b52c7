//! Access tokens, and the sessions that browsers trade them for. The store keeps only a hash of
//! each.

use std::time::Duration;

use infill_core::schedule::Actor;
use infill_core::text::{hex, suggest};
use infill_wire::{Error, Result, Role, Token, Via, words};
use sha2::{Digest, Sha256};

use super::Service;
use crate::mirror::no_assets;

/// How long a browser stays signed in.
pub const SESSION_LIFETIME: Duration = Duration::from_secs(14 * 86_400);

/// Every token starts with this, so that people and secret scanners can recognise one.
pub const TOKEN_PREFIX: &str = "infill_";

impl Service {
    /// Makes a token and returns it. It cannot be shown again, because only its hash is stored.
    pub async fn create_token(&self, name: &str, role: Role, actor: &Actor) -> Result<String> {
        let is_allowed =
            |character: char| character.is_alphanumeric() || "_-.@".contains(character);
        if name.is_empty() || name.len() > 100 || !name.chars().all(is_allowed) {
            return Err(Error::invalid(format!(
                "{:?} cannot name a token; use up to 100 letters, digits, `_`, `-`, `.` and `@`",
                words::shorten(name, 100)
            )));
        }
        let mut locked = self.project.write(&no_assets).await?;
        if locked.tx.active_tokens().await?.iter().any(|token| token.name == name) {
            return Err(Error::invalid(format!(
                "there is a token `{name}` already; revoke it first, or choose another name"
            )));
        }
        let token = format!("{TOKEN_PREFIX}{}", random_secret()?);
        locked
            .tx
            .add_token(&hash(&token), name, role, &actor.name, locked.mirror.scheduler.clock)
            .await?;
        locked.mirror.scheduler.log_event(
            actor,
            "token",
            None,
            format!("created the {role} token {name}"),
        );
        self.project.commit(locked).await?;
        Ok(token)
    }

    /// The tokens that have not been revoked.
    pub async fn tokens(&self) -> Result<Vec<Token>> {
        self.store().read().await?.active_tokens().await
    }

    pub async fn revoke_token(&self, name: &str, actor: &Actor) -> Result<Token> {
        let mut locked = self.project.write(&no_assets).await?;
        let tokens = locked.tx.active_tokens().await?;
        let token = tokens.iter().find(|token| token.name == name).cloned().ok_or_else(|| {
            if name.starts_with(TOKEN_PREFIX) {
                return Error::not_found(
                    "give the token's name, not the token; `infill token list` shows the names",
                );
            }
            Error::not_found(format!(
                "there is no token `{name}`; {}",
                suggest(name, tokens.iter().map(|token| &*token.name))
            ))
        })?;
        locked.tx.revoke_token(name, locked.mirror.scheduler.clock).await?;
        locked.mirror.scheduler.log_event(
            actor,
            "token",
            None,
            format!("revoked the {} token {name}", token.role),
        );
        self.project.commit(locked).await?;
        Ok(token)
    }

    /// Removes every token, revoked ones too, so that the project is as if access had never been
    /// set up. Returns how many tokens were still valid.
    pub async fn reset_tokens(&self, actor: &Actor) -> Result<u64> {
        let mut locked = self.project.write(&no_assets).await?;
        let count = locked.tx.active_tokens().await?.len() as u64;
        locked.tx.forget_tokens().await?;
        locked.mirror.scheduler.log_event(actor, "token", None, "removed every token".to_owned());
        self.project.commit(locked).await?;
        Ok(count)
    }

    /// The name and role of `token`, or `None` if it is unknown or revoked.
    pub async fn check_token(&self, token: &str) -> Result<Option<Token>> {
        self.store().read().await?.token_with_hash(&hash(token)).await
    }

    /// The token with which the session of `cookie` was opened, or `None` if the session is not
    /// valid.
    pub async fn check_session(&self, cookie: &str) -> Result<Option<Token>> {
        self.store().read().await?.token_of_session(&hash(cookie)).await
    }

    /// Opens a session for a browser at `address`. Returns its cookie, or `None` if the token is
    /// not valid.
    pub async fn sign_in(&self, token: &str, address: String) -> Result<Option<String>> {
        // The token is checked in a read, so that a stranger can never take the write lock.
        let Some(Token { name, role, .. }) = self.check_token(token).await? else {
            return Ok(None);
        };
        let (cookie, mut locked) = (random_secret()?, self.project.write(&no_assets).await?);
        let now = locked.mirror.scheduler.clock;
        locked
            .tx
            .add_session(
                &hash(&cookie),
                &hash(token),
                now,
                now + SESSION_LIFETIME.as_millis() as i64,
            )
            .await?;
        let actor = Actor { name: name.into(), via: Via::Dashboard, address };
        locked.mirror.scheduler.log_event(&actor, "sign-in", None, format!("signed in as {role}"));
        self.project.commit(locked).await?;
        Ok(Some(cookie))
    }

    pub async fn sign_out(&self, cookie: &str, actor: &Actor) -> Result<()> {
        let mut locked = self.project.write(&no_assets).await?;
        locked.tx.remove_session(&hash(cookie)).await?;
        locked.mirror.scheduler.log_event(actor, "sign-out", None, "signed out".to_owned());
        self.project.commit(locked).await.map(drop)
    }
}

/// 256 random bits, in hexadecimal.
fn random_secret() -> Result<String> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes)
        .map_err(|error| Error::system(format!("the system gave no random bytes: {error}")))?;
    Ok(hex(&bytes))
}

/// What is stored in place of a token or a cookie. Those are 256 random bits, which cannot be
/// guessed, so the hash needs no salt or stretching.
fn hash(secret: &str) -> String {
    hex(&Sha256::digest(secret.trim()))
}
