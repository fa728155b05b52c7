//! Reads `infill.toml`, the files that it includes and a dbt project's manifest into the asset
//! graph.
//!
//! Start at [`Config::load`], in `reader`. Each algorithm is explained at the top of its module:
//! `reader::document` for TOML that knows its lines, `secrets` for masking, `code_version` and
//! `meaning` for the hash that makes partitions stale, and `reader::dbt` for how models become assets.
//!
//! The crate knows nothing of the store. It is internal to infill, and its interface may change in
//! any release.

mod code_version;
pub mod dbt;
mod meaning;
mod reader;
pub mod secrets;
mod server;
mod sql;
mod watch;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use infill_core::catalog::ProjectSpec;
pub use reader::json_schema;
pub use secrets::Secrets;
pub use server::{ServerSettings, SsoSettings, Webhook, WebhookFormat, is_loopback, parse_url};
pub use sql::tokens as sql_tokens;
pub use watch::{FILE_TIME_RESOLUTION, FileWatch};

/// A project's whole configuration, once it has been read and checked.
#[derive(Clone, Debug)]
pub struct Config {
    /// The folder of `infill.toml`.
    pub dir: PathBuf,
    /// The project's `name`. A store records it, so that it can refuse any other project.
    pub name: Option<String>,
    /// The store's address, unless it is the default one.
    pub store: Option<String>,
    pub server: ServerSettings,
    pub webhooks: Vec<Webhook>,
    /// The assets and pools, which are all that the core's rules need.
    pub project: Arc<ProjectSpec>,
    /// Messages about settings that are valid but are probably mistakes.
    pub warnings: Vec<String>,
}

/// The folder beside `infill.toml` that holds the default store and dbt's cached manifest.
pub const STATE_DIR: &str = ".infill";

/// Returns the path of `.infill/` in the project's folder, creating it with a `.gitignore` if it is
/// absent. A failure is ignored here, because whatever first writes there reports it better.
pub fn make_state_dir(project: &Path) -> PathBuf {
    let dir = project.join(STATE_DIR);
    if std::fs::create_dir(&dir).is_ok() {
        std::fs::write(dir.join(".gitignore"), "*\n").ok();
    }
    dir
}

#[cfg(test)]
mod tests;
