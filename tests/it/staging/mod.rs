//! Backfills that build aside, and are then reviewed, published, discarded or undone.

mod commands;
mod crashes;
mod dbt;
mod diff;
mod files;
mod lifecycle;
mod refusals;
mod table_guards;
mod tables;
mod warehouse;

use crate::support::Project;

impl Project {
    /// Runs a backfill with `--stage`, checks that it waits for its review, and returns its id.
    #[track_caller]
    fn stage(&self, args: &str) -> String {
        let backfill = self.json(&format!("run {args} --stage"));
        assert_eq!(backfill["state"], "staged", "{backfill}");
        backfill["id"].to_string()
    }

    /// The names, kinds and bytes of all that is under `path`.
    fn files_under(&self, path: &str) -> String {
        self.shell(&format!("find {path} 2>/dev/null | sort; find {path} -type f 2>/dev/null | sort | xargs -r tail -n +1"))
    }

    /// Checks that no stage has left a file behind.
    #[track_caller]
    fn assert_no_stage_is_left(&self) {
        assert_eq!(self.shell("ls -A .infill/stages 2>/dev/null || true"), "");
    }
}
