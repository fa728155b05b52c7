//! A dbt project: its manifest, and what infill needs to run one of its models.

mod code;
mod environment;
mod manifest;
mod overwrite;
mod project;

pub(crate) use self::code::Code;
pub use self::environment::withheld_variables;
pub(crate) use self::manifest::{Manifest, Node};
pub(crate) use self::overwrite::find_overwriting_setting;
pub use self::project::*;
