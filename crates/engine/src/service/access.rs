//! Tokens, and the sessions that browsers trade them for.

use std::time::Duration;

use infill_core::schedule::Actor;
use infill_core::text::{hex, suggest};
use infill_wire::{Error, Result, Role, Token, Via, words};
use sha2::{Digest, Sha256};

use super::{Service, no_assets};

pub const SESSION_LIFE: Duration = Duration::from_secs(14 * 86_400);

/// Lets secret scanners and people recognise one.
pub const TOKEN_PREFIX: &str = "infill_";

impl Service {
    /// Returns the token, which is not kept.
    pub async fn create_token(&self, name: &str, role: Role, by: &Actor) -> Result<String> {
        let allowed = |c: char| c.is_alphanumeric() || "_-.@".contains(c);
        if name.is_empty() || name.len() > 100 || !name.chars().all(allowed) {
            return Err(Error::invalid(format!(
                "{:?} cannot name a token; use up to 100 letters, digits, `_`, `-`, `.` and `@`",
                words::shorten(name, 100)
            )));
        }
        let mut session = self.project.write(&no_assets).await?;
        if session.tx.tokens().await?.iter().any(|token| token.name == name) {
            return Err(Error::invalid(format!(
                "there is a token `{name}` already; revoke it first, or choose another name"
            )));
        }
        let token = format!("{TOKEN_PREFIX}{}", random()?);
        session
            .tx
            .add_token(&hash(&token), name, role, &by.name, session.mirror.board.clock)
            .await?;
        session.mirror.board.log_event(
            by,
            "token",
            None,
            format!("created the {role} token {name}"),
        );
        self.project.commit(session).await?;
        Ok(token)
    }

    pub async fn tokens(&self) -> Result<Vec<Token>> {
        self.store().read().await?.tokens().await
    }

    pub async fn revoke_token(&self, name: &str, by: &Actor) -> Result<Token> {
        let mut session = self.project.write(&no_assets).await?;
        let tokens = session.tx.tokens().await?;
        let token = tokens.iter().find(|token| token.name == name).cloned().ok_or_else(|| {
            if name.starts_with(TOKEN_PREFIX) {
                return Error::not_found(
                    "give the token's name, not the token; `infill token list` shows the names",
                );
            }
            Error::not_found(format!(
                "there is no token `{name}`; {}",
                suggest(name, tokens.iter().map(|it| &*it.name))
            ))
        })?;
        session.tx.revoke_token(name, session.mirror.board.clock).await?;
        session.mirror.board.log_event(
            by,
            "token",
            None,
            format!("revoked the {} token {name}", token.role),
        );
        self.project.commit(session).await?;
        Ok(token)
    }

    /// Goes back to having no access set up. Returns how many tokens were still good.
    pub async fn reset_tokens(&self, by: &Actor) -> Result<u64> {
        let mut session = self.project.write(&no_assets).await?;
        let count = session.tx.tokens().await?.len() as u64;
        session.tx.forget_tokens().await?;
        session.mirror.board.log_event(by, "token", None, "removed every token".to_owned());
        self.project.commit(session).await?;
        Ok(count)
    }

    pub async fn check_token(&self, token: &str) -> Result<Option<Token>> {
        self.store().read().await?.token_with(&hash(token)).await
    }

    pub async fn check_session(&self, cookie: &str) -> Result<Option<Token>> {
        self.store().read().await?.token_of_session(&hash(cookie)).await
    }

    /// Returns the session's cookie, or `None` for a token that is no good.
    pub async fn sign_in(&self, token: &str, address: String) -> Result<Option<String>> {
        // A stranger never gets as far as the write lock.
        let Some(Token { name, role, .. }) = self.check_token(token).await? else {
            return Ok(None);
        };
        let (cookie, mut session) = (random()?, self.project.write(&no_assets).await?);
        let now = session.mirror.board.clock;
        session
            .tx
            .add_session(&hash(&cookie), &hash(token), now, now + SESSION_LIFE.as_millis() as i64)
            .await?;
        let by = Actor { name: name.into(), via: Via::Dashboard, address };
        session.mirror.board.log_event(&by, "sign-in", None, format!("signed in as {role}"));
        self.project.commit(session).await?;
        Ok(Some(cookie))
    }

    pub async fn sign_out(&self, cookie: &str, by: &Actor) -> Result<()> {
        let mut session = self.project.write(&no_assets).await?;
        session.tx.remove_session(&hash(cookie)).await?;
        session.mirror.board.log_event(by, "sign-out", None, "signed out".to_owned());
        self.project.commit(session).await.map(drop)
    }
}

fn random() -> Result<String> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes)
        .map_err(|error| Error::system(format!("the system gave no random bytes: {error}")))?;
    Ok(hex(&bytes))
}

/// 256 random bits need no salt or stretching.
fn hash(secret: &str) -> String {
    hex(&Sha256::digest(secret.trim()))
}
