//! How well several workers on one PostgreSQL store keep their slots busy.

use crate::project::Project;
use crate::table::report_samples;

/// Each figure is timed from the launch until `wait` returns.
pub fn four_workers() {
    let seconds_for = |command: &str, runs: u32, slots: u32| {
        let project = Project::on_postgres(&format!(
            "assets.a = {{ partitions = {{ every = 'hour', start = '2015', end = '{}' }}, command = {command} }}",
            jiff::civil::date(2015, 1, 1).at(0, 0, 0, 0) + jiff::Span::new().hours(runs)
        ));
        project.run("status");
        let _workers = [(); 4].map(|()| project.worker(&format!("--slots {slots}")));
        (project.run(&format!("launch a --concurrency {}", 4 * slots)) + project.run("wait 1"))
            .as_secs_f64()
    };
    // 4,000 seconds of sleep take 20 if every one of 200 slots is always busy.
    report_samples("Slots kept busy by `sleep 1`, 200 on 4 workers", "%", 3, || {
        100.0 * 20.0 / seconds_for("['sleep', '1']", 4_000, 50)
    });
    for slots in [1, 50] {
        let measure = format!("Runs of `true` a second, 4 workers of {slots} slots");
        let runs = if slots == 1 { 2_000 } else { 8_000 };
        report_samples(&measure, "runs", 3, || {
            f64::from(runs) / seconds_for("['true']", runs, slots)
        });
    }
}
