//! Tokens and the audit trail as text.

use infill_core::text::plain;
use infill_wire::{Event, Token, Via};

use super::table;

pub fn tokens(all: &[Token]) -> String {
    if all.is_empty() {
        return "There is no token. Make one with: infill token create NAME --role operator"
            .to_owned();
    }
    let row = |token: &Token| {
        [
            token.name.clone(),
            token.role.to_string(),
            token.created_at.clone(),
            plain(&token.created_by),
        ]
    };
    table(["TOKEN", "ROLE", "CREATED", "BY"], all.iter().map(row))
}

pub fn event(Event { at, actor, via, address, backfill, detail, .. }: &Event) -> String {
    let from = if *via == Via::Engine { String::new() } else { format!(" ({via}, {address})") };
    let backfill = backfill.map(|id| format!("backfill {id}: ")).unwrap_or_default();
    plain(&format!("{at}  {actor}{from}  {backfill}{detail}")) + "\n"
}
