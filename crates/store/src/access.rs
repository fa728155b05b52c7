//! Tokens and sessions, each known only by its hash.

use infill_core::time;
use infill_core::time::UnixMillis;
use infill_wire::{Result, Role, Token};

use super::{Row, Tx, params, parsed};

const TOKEN: &str =
    "SELECT name, role, created_by, created_at FROM tokens WHERE revoked_at IS NULL";

impl Tx {
    /// Revoked ones count.
    pub async fn has_had_tokens(&mut self) -> Result<bool> {
        Ok(self.fetch_first("SELECT 1 FROM tokens LIMIT 1", params![]).await?.is_some())
    }

    /// Those that have not been revoked.
    pub async fn tokens(&mut self) -> Result<Vec<Token>> {
        self.fetch(&format!("{TOKEN} ORDER BY created_at, name"), params![])
            .await?
            .iter()
            .map(token)
            .collect()
    }

    pub async fn token_with(&mut self, hash: &str) -> Result<Option<Token>> {
        self.fetch_first(&format!("{TOKEN} AND hash = $1"), params![hash])
            .await?
            .as_ref()
            .map(token)
            .transpose()
    }

    pub async fn token_of_session(&mut self, hash: &str) -> Result<Option<Token>> {
        let now = self.dialect().now_millis;
        let sql = format!(
            "{TOKEN} AND hash = (SELECT token_hash FROM sessions WHERE sessions.hash = $1 AND expires_at > {now})"
        );
        self.fetch_first(&sql, params![hash]).await?.as_ref().map(token).transpose()
    }

    pub async fn add_token(
        &mut self,
        hash: &str,
        name: &str,
        role: Role,
        by: &str,
        at: UnixMillis,
    ) -> Result<()> {
        self.insert("tokens", "", vec![params![hash, name, role.as_str(), by, at, None::<i64>]])
            .await
    }

    pub async fn revoke_token(&mut self, name: &str, at: UnixMillis) -> Result<()> {
        let sql = "UPDATE tokens SET revoked_at = $2 WHERE name = $1 AND revoked_at IS NULL";
        self.execute(sql, params![name, at]).await.map(drop)
    }

    pub async fn forget_tokens(&mut self) -> Result<()> {
        self.script("DELETE FROM tokens; DELETE FROM sessions").await
    }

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

fn token(row: &Row) -> Result<Token> {
    let created_at = time::utc(row.get::<UnixMillis>(3)?.seconds());
    Ok(Token { name: row.get(0)?, role: parsed(row, 1)?, created_by: row.get(2)?, created_at })
}
