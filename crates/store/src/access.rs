//! API tokens and browser sessions. Only their hashes are stored, so the store cannot give one
//! away.

use infill_core::time;
use infill_core::time::UnixMillis;
use infill_wire::{Result, Role, Token};

use super::{Row, Transaction, params, parse_column};

const SELECT_ACTIVE_TOKENS: &str =
    "SELECT name, role, created_by, created_at FROM tokens WHERE revoked_at IS NULL";

impl Transaction {
    /// Whether a token was ever made. Revoked ones count, so that revoking the last token does not
    /// open the server to everyone.
    pub async fn has_had_tokens(&mut self) -> Result<bool> {
        Ok(self.fetch_first("SELECT 1 FROM tokens LIMIT 1", params![]).await?.is_some())
    }

    /// The tokens that have not been revoked, oldest first.
    pub async fn active_tokens(&mut self) -> Result<Vec<Token>> {
        self.fetch(&format!("{SELECT_ACTIVE_TOKENS} ORDER BY created_at, name"), params![])
            .await?
            .iter()
            .map(read_token)
            .collect()
    }

    pub async fn token_with_hash(&mut self, hash: &str) -> Result<Option<Token>> {
        self.fetch_first(&format!("{SELECT_ACTIVE_TOKENS} AND hash = $1"), params![hash])
            .await?
            .as_ref()
            .map(read_token)
            .transpose()
    }

    /// The token with which a session signed in, unless the session has expired or the token is
    /// revoked.
    pub async fn token_of_session(&mut self, hash: &str) -> Result<Option<Token>> {
        let now = self.dialect().now_millis;
        let sql = format!(
            "{SELECT_ACTIVE_TOKENS} AND hash = (SELECT token_hash FROM sessions WHERE sessions.hash = $1 AND expires_at > {now})"
        );
        self.fetch_first(&sql, params![hash]).await?.as_ref().map(read_token).transpose()
    }

    pub async fn add_token(
        &mut self,
        hash: &str,
        name: &str,
        role: Role,
        created_by: &str,
        now: UnixMillis,
    ) -> Result<()> {
        self.insert(
            "tokens",
            "",
            vec![params![hash, name, role.as_str(), created_by, now, None::<i64>]],
        )
        .await
    }

    pub async fn revoke_token(&mut self, name: &str, now: UnixMillis) -> Result<()> {
        let sql = "UPDATE tokens SET revoked_at = $2 WHERE name = $1 AND revoked_at IS NULL";
        self.execute(sql, params![name, now]).await.map(drop)
    }

    /// Deletes every token and session, revoked tokens included, as if there had never been any.
    pub async fn forget_tokens(&mut self) -> Result<()> {
        self.execute_script("DELETE FROM tokens; DELETE FROM sessions").await
    }

    /// Adds a session, and clears away those that have expired.
    pub async fn add_session(
        &mut self,
        hash: &str,
        token_hash: &str,
        now: UnixMillis,
        expires_at: UnixMillis,
    ) -> Result<()> {
        self.execute("DELETE FROM sessions WHERE expires_at <= $1", params![now]).await?;
        self.insert("sessions", "", vec![params![hash, token_hash, expires_at]]).await
    }

    pub async fn remove_session(&mut self, hash: &str) -> Result<()> {
        self.execute("DELETE FROM sessions WHERE hash = $1", params![hash]).await.map(drop)
    }
}

fn read_token(row: &Row) -> Result<Token> {
    let created_at = time::format_utc(row.get::<UnixMillis>(3)?.seconds());
    Ok(Token {
        name: row.get(0)?,
        role: parse_column(row, 1)?,
        created_by: row.get(2)?,
        created_at,
    })
}
