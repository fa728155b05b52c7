//! How long `plan` and `launch` take, for a thousand partitions and for a million.

use crate::project::Project;
use crate::table::report_durations;

/// The graph is five-minute partitions that feed hours, days and months. It is measured on an empty
/// store, and again with everything built.
pub fn plan_and_launch() {
    for (size, end) in [("1,000", "2015-01-04T11:20"), ("1,000,000", "2024-07-04T06:20")] {
        let asset = |name: &str, every: &str, end: &str, settings: &str| {
            format!(
                "{name} = {{ partitions = {{ every = '{every}', start = '2015', end = '{end}' }}, command = 'true', {settings} }}\n"
            )
        };
        let config = "project.timezone = 'America/New_York'\n[assets]\n".to_owned()
            + &asset("minutes", "5m", end, "batch = 288")
            + &asset("hours", "hour", end, "batch = 24, depends_on = ['minutes']")
            + &asset("days", "day", end, "depends_on = ['hours']")
            + &asset("months", "month", end.max("2015-02"), "depends_on = ['days']");
        let (project, mut launches) = (Project::new(&config), 0);
        for (store, everything) in [("empty", "*"), ("built", "* --all")] {
            if store == "built" {
                project.run("run * --concurrency 8");
                launches += 1;
            }
            report_durations(&format!("`plan` of {size}, {store} store"), 9, || {
                project.run(&format!("plan {everything}"))
            });
            report_durations(&format!("`launch` of {size}, {store} store"), 9, || {
                let took = project.run(&format!("launch {everything}"));
                launches += 1;
                project.run(&format!("cancel {launches}"));
                took
            });
        }
    }
}
