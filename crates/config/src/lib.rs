//! Reads `infill.toml`, the files that it includes and a dbt project's manifest into the asset graph.
//!
//! It knows nothing of the store. The crate is internal to infill, and its interface may change in any
//! release.

mod code;
pub mod dbt;
mod reader;
pub mod secrets;
mod server;
mod sql;
mod watch;

use std::path::PathBuf;
use std::sync::Arc;

use infill_core::catalog::ProjectSpec;
pub use reader::json_schema;
pub use secrets::Secrets;
pub use server::{Server, Sso, Webhook, WebhookFormat, is_loopback, parse_url};
pub use watch::Watch;

/// All that the configuration says, once it has been checked.
#[derive(Clone, Debug)]
pub struct Config {
    /// The folder of `infill.toml`.
    pub dir: PathBuf,
    /// The project's `name`, by which a store knows whose it is.
    pub name: Option<String>,
    /// The store's address, unless it is the default one.
    pub store: Option<String>,
    pub server: Server,
    pub webhooks: Vec<Webhook>,
    pub project: Arc<ProjectSpec>,
    pub warnings: Vec<String>,
}

/// `.infill/` beside `infill.toml`, which keeps itself out of git. Its first use reports any fault.
pub fn make_state_dir(project: &std::path::Path) -> std::path::PathBuf {
    let dir = project.join(".infill");
    if std::fs::create_dir(&dir).is_ok() {
        std::fs::write(dir.join(".gitignore"), "*\n").ok();
    }
    dir
}

#[cfg(test)]
mod tests;
