//! The `token` commands, which give and take away access to the server.

use infill_engine::service::Service;
use infill_wire::{Result, words};
use serde_json::json;

use super::args::TokenCommand;
use super::{Context, Exit, show};

pub async fn dispatch(context: &Context, service: &Service, command: TokenCommand) -> Result<Exit> {
    let (console, user) = (&context.console, &context.user);
    match command {
        TokenCommand::Create { name, role } => {
            let token = service.create_token(&name, role, user).await?;
            console
                .result(&json!({ "token": token, "name": name, "role": role }), |_| token.clone());
            console.tell(format!(
                "That is the {role} token {name}. Keep it now: it is not shown again."
            ));
        }
        TokenCommand::List => console.result(&service.tokens().await?, |all| show::tokens(all)),
        TokenCommand::Revoke { name } => {
            let token = service.revoke_token(&name, user).await?;
            console.result(&token, |token| format!("Revoked the {} token {name}.", token.role));
            if service.tokens().await?.is_empty() {
                console.tell(
                    "That was the last, and the server stays locked. `infill token reset` opens it on loopback.",
                );
            }
        }
        TokenCommand::Reset => {
            let removed = service.reset_tokens(user).await?;
            console.result(&json!({ "removed": removed }), |_| {
                format!("Removed {}.", words::count(removed, "token"))
            });
        }
    }
    Ok(Exit::Done)
}
