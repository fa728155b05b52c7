//! Talks to a dbt project: gets its manifest, finds each model's code, and writes command lines.
//!
//! `reader::dbt` turns what is found here into assets. In this module a node and a source are what
//! dbt means by them: any entry of the manifest, and a table that dbt reads and does not build.

mod as_run;
mod code;
mod code_meaning;
mod columns;
mod command_line;
mod environment;
mod manifest;
mod overwrite;
mod parse;
mod profile;
mod project;
mod stage;
mod stamp;
mod surroundings;

pub use self::as_run::{CallOptions, ModelAsRun, ProjectAsRun, read_artifacts};
pub(crate) use self::code::ModelCode;
pub(crate) use self::code_meaning::MeaningReader;
pub use self::columns::inserts_every_column;
pub use self::command_line::{dbt_beside_infill, prepare_command_line};
pub use self::environment::env_vars_to_remove;
pub(crate) use self::manifest::{DbtNode, Manifest};
pub(crate) use self::overwrite::find_overwriting_setting;
pub(crate) use self::parse::load_manifest;
pub use self::profile::missing_database_file;
pub(crate) use self::project::open_project;
pub use self::stage::{Relation, StagedNode, StagedProject, point_at_stage};
pub(crate) use self::stamp::has_project_changed;
