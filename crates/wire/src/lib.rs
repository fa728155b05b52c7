//! The types that every layer of infill shares, and that cross the wire as JSON.
//!
//! This crate also compiles for the browser, so it does no I/O and knows no other part of infill.
//! JSON names are released interface: add to them, and never rename one. The doc comment of a type
//! or field that derives `JsonSchema` becomes its description in the OpenAPI document, so write it
//! for a user of the API.

mod access;
mod asset;
mod attention;
mod backfill;
mod error;
mod id;
mod lenient;
mod outside;
mod partition;
pub mod paths;
mod plan;
mod request;
mod run;
mod settings;
mod stage;

pub mod words;

pub use access::*;
pub use asset::*;
pub use attention::*;
pub use backfill::*;
pub use error::*;
pub use id::*;
pub use outside::*;
pub use partition::*;
pub use plan::*;
pub use request::*;
pub use run::*;
// `spelled_enum!` expands to paths under `::infill_wire::schemars`. These two items make that path
// resolve in every crate that calls the macro, including this one.
#[doc(hidden)]
pub use schemars;
pub use settings::*;
pub use stage::*;
extern crate self as infill_wire;

/// Declares an enum whose variants have one spelling in JSON, the store and messages.
///
/// A doc comment on a variant changes the enum's schema from a list of strings to a `oneOf`. To
/// leave a released schema as it is, explain the variants in the comment on the enum.
#[macro_export]
macro_rules! spelled_enum {
    ($(#[$meta:meta])* $name:ident { $($(#[$doc:meta])* $variant:ident = $text:literal),+ $(,)? }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(serde::Serialize, serde::Deserialize, $crate::schemars::JsonSchema)]
        #[schemars(crate = "::infill_wire::schemars")]
        pub enum $name {
            $($(#[$doc])* #[serde(rename = $text)] $variant),+
        }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $text),+
                }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.as_str())
            }
        }

        impl std::str::FromStr for $name {
            type Err = $crate::Error;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                let found = Self::ALL.iter().find(|variant| variant.as_str().eq_ignore_ascii_case(text.trim()));
                found.copied().ok_or_else(|| {
                    let choices = [$($text),+].join(", ");
                    $crate::Error::invalid(format!("`{text}` is not one of {choices}"))
                })
            }
        }
    };
}
