//! Who may do what, and the audit trail of who did what.

use serde::{Deserialize, Serialize};

use super::spelled_enum;
use crate::{BackfillId, EventId};

spelled_enum! {
    /// What a caller may do. A viewer may read, and an operator may also make changes.
    Role { Viewer = "viewer", Operator = "operator" }
}

spelled_enum! {
    /// How a change was made: from the command line, the dashboard or the API, or by infill itself.
    Via { CommandLine = "cli", Dashboard = "dashboard", Api = "api", Engine = "engine" }
}

/// Who is making the request.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Caller {
    /// The token's name, or the user that the proxy named. Absent while no access is set up.
    pub name: Option<String>,
    pub role: Role,
    /// True if the caller signed in through the sign-in page, and so is able to sign out.
    pub has_session: bool,
}

/// An access token, without its secret.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Token {
    pub name: String,
    pub role: Role,
    pub created_by: String,
    /// RFC 3339 in UTC.
    pub created_at: String,
}

/// One entry of the audit trail.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Event {
    /// A higher id is a later entry.
    pub id: EventId,
    /// RFC 3339 in UTC.
    pub at: String,
    /// Who made the change.
    pub actor: String,
    pub via: Via,
    /// The client's IP address, or the name of the machine that a command ran on.
    pub address: String,
    /// The kind of change, such as `mark`.
    pub action: String,
    /// The backfill that it concerns, if any.
    pub backfill: Option<BackfillId>,
    /// What was changed, in words.
    pub detail: String,
}
