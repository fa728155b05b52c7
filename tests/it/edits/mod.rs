//! Statuses stay true while the project is edited, and nothing is rebuilt for nothing.

mod accepting;
mod code;
mod inputs;
mod renames;

use crate::support::*;

/// A project in which `raw` feeds `clean`, which feeds `report`, for three days each. All was built,
/// and then the first day of `raw` was built again.
fn with_a_rebuilt_input() -> Project {
    let project = Project::new(
        daily("raw", 3, "")
            + &daily("clean", 3, "depends_on = ['raw']")
            + &daily("report", 3, "depends_on = ['clean']"),
    );
    project.json("run *");
    project.json("run raw -p 2024-01-01 --all");
    assert_eq!(project.grids("raw clean report"), "### u## u##");
    project
}

/// Replaces every `from` in `infill.toml`.
fn replace_all(project: &Project, from: &str, to: &str) {
    project.write("infill.toml", project.read("infill.toml").replace(from, to));
}
