//! Works out who is asking: from a token, from the headers of a single sign-on proxy, or from a
//! session's cookie, in that order.
//!
//! Each request asks the store, so a token that is revoked stops working on every server at once.

use infill_config::ServerSettings;
use infill_core::text::plain;
use infill_engine::service::TOKEN_PREFIX;
use infill_wire::{Caller, Error, ErrorKind, Result, Role, Token, words};

use crate::Site;
use crate::client::Client;

impl Site {
    /// Whether everyone is an operator, which is so only on a machine of one's own where access has
    /// never been set up.
    pub(crate) async fn is_open(&self, server: &ServerSettings) -> Result<bool> {
        Ok(self.is_on_loopback
            && !server.is_shared()
            && !self.service.store().read().await?.has_had_tokens().await?)
    }

    /// Returns `None` for a client that shows no credentials, or wrong ones.
    pub(crate) async fn identify(&self, client: &Client, is_open: bool) -> Result<Option<Caller>> {
        if is_open {
            return Ok(Some(Caller { name: None, role: Role::Operator, has_session: false }));
        }
        let server = &self.service.config().server;
        let holder_of =
            |token: Token| Caller { name: Some(token.name), role: token.role, has_session: false };
        if let Some(token) = client.infill_token(server) {
            return Ok(self.service.check_token(token).await?.map(holder_of));
        }
        if let Some(caller) = client.caller_named_by_proxy(server)? {
            return Ok(Some(caller));
        }
        let session = self.session_of(client).await?;
        Ok(session.map(|(_, token)| Caller { has_session: true, ..holder_of(token) }))
    }

    /// The first of the client's cookies that is a valid session, with the token that opened it.
    pub(crate) async fn session_of<'a>(
        &self,
        client: &'a Client,
    ) -> Result<Option<(&'a str, Token)>> {
        for cookie in client.session_cookies() {
            if let Some(token) = self.service.check_session(cookie).await? {
                return Ok(Some((cookie, token)));
            }
        }
        Ok(None)
    }
}

impl Client {
    /// The bearer token, unless it is one that a single sign-on proxy has passed on from its own provider.
    pub(crate) fn infill_token(&self, server: &ServerSettings) -> Option<&str> {
        let is_named_by_proxy = server
            .sso
            .as_ref()
            .is_some_and(|sso| self.proxy_header(server, &sso.user_header).is_some());
        self.bearer_token().filter(|token| !is_named_by_proxy || token.starts_with(TOKEN_PREFIX))
    }

    /// Fails if a trusted proxy names a user who has been given no role.
    fn caller_named_by_proxy(&self, server: &ServerSettings) -> Result<Option<Caller>> {
        let Some(sso) = &server.sso else { return Ok(None) };
        let Some(user) = self.proxy_header(server, &sso.user_header) else { return Ok(None) };
        let groups = sso.groups_header.as_ref().and_then(|name| self.proxy_header(server, name));
        let groups: Vec<&str> =
            groups.into_iter().flat_map(|list| list.split(',')).map(str::trim).collect();
        let name = words::shorten(&plain(user), 200);
        match sso.role_of(user, &groups) {
            Some(role) => Ok(Some(Caller { name: Some(name), role, has_session: false })),
            None => Err(Error::new(
                ErrorKind::Forbidden,
                format!(
                    "{name} is in neither `operators` nor `viewers` of [server.sso]; ask to be added"
                ),
            )),
        }
    }
}
