use serde::{Deserialize, Serialize};

use super::spelled_enum;
use crate::{BackfillId, EventId};

spelled_enum! {
    /// An operator may do all that a viewer may.
    Role { Viewer = "viewer", Operator = "operator" }
}

spelled_enum! {
    /// The door by which a change came.
    Via { CommandLine = "cli", Dashboard = "dashboard", Api = "api", Engine = "engine" }
}

/// Who is asking.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Caller {
    /// The token's name, or the user that the proxy named. Absent while no access is set up.
    pub name: Option<String>,
    pub role: Role,
    /// Signed in through the sign-in page, and so able to sign out.
    pub has_session: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Token {
    pub name: String,
    pub role: Role,
    pub created_by: String,
    pub created_at: String,
}

/// One entry of the audit trail.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Event {
    /// Higher is later.
    pub id: EventId,
    /// RFC 3339 in UTC.
    pub at: String,
    pub actor: String,
    pub via: Via,
    /// The client's IP address, or the name of the machine that a command ran on.
    pub address: String,
    pub action: String,
    pub backfill: Option<BackfillId>,
    pub detail: String,
}
