//! Times the real binary. Name some of its parts to run only those.

mod harness;
#[cfg(feature = "ssr")]
mod overhead;
#[expect(dead_code, reason = "the tests use the rest")]
#[path = "../../tests/it/servers/postgres.rs"]
mod postgres;
#[cfg(feature = "ssr")]
mod server;

use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

use self::harness::*;

fn main() {
    let wanted: Vec<String> =
        std::env::args().skip(1).filter(|arg| !arg.starts_with('-')).collect();
    let parts = [
        ("planning", planning as fn()),
        ("cancel", cancel),
        ("recovery", recovery),
        ("fleet", fleet),
        #[cfg(feature = "ssr")]
        ("streams", server::streams),
        #[cfg(feature = "ssr")]
        ("limits", server::limits),
        #[cfg(feature = "ssr")]
        ("throughput", overhead::throughput),
        #[cfg(feature = "ssr")]
        ("dagster", overhead::beside_dagster),
        #[cfg(feature = "ssr")]
        ("growth", overhead::growth),
    ];
    println!("| Measure | Median | Range |\n|---|---|---|");
    for (_, part) in
        parts.iter().filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|it| it == name))
    {
        part();
    }
}

/// Five-minute partitions that feed hours, days and months, on an empty store and a built one.
fn planning() {
    for (size, end) in [("1,000", "2015-01-04T11:20"), ("1,000,000", "2024-07-04T06:20")] {
        let asset = |name: &str, every: &str, end: &str, rest: &str| {
            format!(
                "{name} = {{ partitions = {{ every = '{every}', start = '2015', end = '{end}' }}, command = 'true', {rest} }}\n"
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
            report(&format!("`plan` of {size}, {store} store"), 9, || {
                project.run(&format!("plan {everything}"))
            });
            report(&format!("`launch` of {size}, {store} store"), 9, || {
                let took = project.run(&format!("launch {everything}"));
                launches += 1;
                project.run(&format!("cancel {launches}"));
                took
            });
        }
    }
}

/// From starting `infill cancel` until the last of another process's runs is gone.
fn cancel() {
    report("Cancel of 32 runs, from another process", 15, || {
        let project = Project::new(SLEEPERS);
        let (_worker, runs) = start_sleepers(&project, 32);
        let started = Instant::now();
        let mut cancel = project.command("cancel 1").spawn().expect("infill starts");
        until(|| runs.iter().all(|run| is_gone(*run)));
        let took = started.elapsed();
        cancel.wait().ok();
        took
    });
}

fn recovery() {
    let stores = [
        ("SQLite", Project::new as fn(&str) -> Project, 3),
        ("PostgreSQL", Project::on_postgres, 1),
    ];
    for (store, new_project, samples) in stores {
        for (what, signal) in [("killed", Signal::KILL), ("frozen", Signal::STOP)] {
            let mut until_gone = Vec::new();
            report(
                &format!("Worker {what} on {store}, until its 8 runs start on another"),
                samples,
                || {
                    let project = new_project(SLEEPERS);
                    let (worker, runs) = start_sleepers(&project, 8);
                    let _successor = project.worker("--slots 8");
                    // Long enough for both to be idle, so that the first is not frozen in a write.
                    std::thread::sleep(Duration::from_millis(1100));
                    let started = Instant::now();
                    kill_process(Pid::from_child(&worker.0), signal).expect("the worker is there");
                    until(|| runs.iter().all(|run| is_gone(*run)));
                    until_gone.push(started.elapsed());
                    until(|| project.pids().len() == 16);
                    started.elapsed()
                },
            );
            report(&format!("Worker {what} on {store}, until they are gone"), samples, || {
                until_gone.remove(0)
            });
        }
    }
}

const SLEEPERS: &str = "assets.a = { partitions = { every = 'day', start = '2015' }, command = 'echo $$ >> pids; exec sleep 600' }";

fn start_sleepers(project: &Project, count: usize) -> (Worker, Vec<Pid>) {
    project.run(&format!("launch a --concurrency {count}"));
    let worker = project.worker(&format!("--slots {count}"));
    until(|| project.pids().len() == count);
    (worker, project.pids())
}

/// Four workers of 50 slots on PostgreSQL, from the launch until `wait` returns.
fn fleet() {
    let time = |command: &str, runs: u32, slots: u32| {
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
    report_values("Slots kept busy by `sleep 1`, 200 on 4 workers", "%", 3, || {
        100.0 * 20.0 / time("['sleep', '1']", 4_000, 50)
    });
    for slots in [1, 50] {
        let measure = format!("Runs of `true` a second, 4 workers of {slots} slots");
        let runs = if slots == 1 { 2_000 } else { 8_000 };
        report_values(&measure, "runs", 3, || f64::from(runs) / time("['true']", runs, slots));
    }
}
