//! The vocabulary that every layer shares and that crosses the wire as JSON.
//!
//! It also compiles for the browser, where it depends on serde alone. Field names are released
//! interface: add to them, never rename.

mod access;
mod asset;
mod backfill;
mod error;
mod lenient;
mod partition;
pub mod paths;
mod plan;
mod request;
mod run;
pub mod words;

pub use access::*;
pub use asset::*;
pub use backfill::*;
pub use error::*;
pub use partition::*;
pub use plan::*;
pub use request::*;
pub use run::*;

/// Declares an enum whose variants have one spelling in JSON, the store and messages.
macro_rules! spelled_enum {
    ($(#[$meta:meta])* $name:ident { $($(#[$doc:meta])* $variant:ident = $text:literal),+ $(,)? }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(serde::Serialize, serde::Deserialize)]
        #[cfg_attr(feature = "ssr", derive(schemars::JsonSchema))]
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
            type Err = $crate::wire::Error;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                let found = Self::ALL.iter().find(|it| it.as_str().eq_ignore_ascii_case(text.trim()));
                found.copied().ok_or_else(|| {
                    let choices = [$($text),+].join(", ");
                    $crate::wire::Error::invalid(format!("`{text}` is not one of {choices}"))
                })
            }
        }
    };
}
pub(crate) use spelled_enum;
