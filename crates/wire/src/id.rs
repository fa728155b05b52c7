//! The numbers by which things are known. Each has a type of its own, so that one cannot be passed
//! where another is meant, and each is a plain integer in JSON.

use std::borrow::Cow;
use std::fmt;
use std::num::ParseIntError;
use std::str::FromStr;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Serialize};

/// Declares an id that is a plain `i64` in JSON, in its schema and when it is printed or parsed.
macro_rules! id_type {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(Serialize, Deserialize)]
        #[serde(transparent)]
        pub struct $name(pub i64);

        impl $name {
            /// The id that is handed out after this one.
            pub fn next(self) -> Self {
                Self(self.0.saturating_add(1))
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }

        impl FromStr for $name {
            type Err = ParseIntError;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                text.parse().map(Self)
            }
        }

        impl JsonSchema for $name {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> Cow<'static, str> {
                i64::schema_name()
            }

            fn json_schema(generator: &mut SchemaGenerator) -> Schema {
                i64::json_schema(generator)
            }
        }
    };
}

id_type! {
    /// Backfills are numbered from 1, in the order of their launch.
    BackfillId
}

id_type! {
    /// Runs are numbered from 1 across all backfills, in the order in which they were claimed.
    RunId
}

id_type! {
    /// A worker gets a new id with each lease that it takes.
    WorkerId
}

id_type! {
    /// An entry of the audit trail. A higher id is a later entry, and there are gaps between them.
    EventId
}
