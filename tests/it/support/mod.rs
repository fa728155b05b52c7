//! What every test is written with. Start at [`Project`], a project in a temporary folder that a
//! test drives through the command line.

mod command_line;
mod configuration;
mod ledger;
mod manual;
pub mod oversized;
mod process;
mod process_table;
mod project;
mod results;
#[cfg(feature = "ssr")]
mod server;
mod store;
mod waiting;

pub use self::command_line::{BINARY, SERVE};
pub use self::configuration::{daily, daily_without_command, days};
pub use self::process::{Finished, Process};
pub use self::project::{Project, in_repository};
pub use self::results::{assert_says, column, tally};
#[cfg(feature = "ssr")]
pub use self::server::Server;
pub use self::store::{FreezeAt, try_lock_store};
pub use self::waiting::{HANG_LIMIT, until, until_some};
