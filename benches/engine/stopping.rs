//! How long it takes until runs are gone after a cancel, and until they are replaced after their
//! worker has died or frozen.

use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process, test_kill_process};

use crate::project::{Background, Project, until};
use crate::table::report_durations;

/// An asset whose runs note their process ids in the file `pids`, and then only sleep.
const SLEEPERS: &str = "assets.a = { partitions = { every = 'day', start = '2015' }, command = 'echo $$ >> pids; exec sleep 600' }";

/// Times from the start of `infill cancel` until the last run of another process is gone.
pub fn cancel() {
    report_durations("Cancel of 32 runs, from another process", 15, || {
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

/// Times from a signal to a worker until its runs are gone, and until another worker has started
/// them again.
pub fn recovery() {
    let stores = [
        ("SQLite", Project::new as fn(&str) -> Project, 3),
        ("PostgreSQL", Project::on_postgres, 1),
    ];
    for (store, new_project, samples) in stores {
        for (what, signal) in [("killed", Signal::KILL), ("frozen", Signal::STOP)] {
            let mut until_gone = Vec::new();
            report_durations(
                &format!("Worker {what} on {store}, until its 8 runs start on another"),
                samples,
                || {
                    let project = new_project(SLEEPERS);
                    let (worker, runs) = start_sleepers(&project, 8);
                    let _successor = project.worker("--slots 8");
                    // By then both workers are idle, so the first is not frozen in a write.
                    std::thread::sleep(Duration::from_millis(1100));
                    let started = Instant::now();
                    kill_process(Pid::from_child(&worker.child), signal)
                        .expect("the worker is there");
                    until(|| runs.iter().all(|run| is_gone(*run)));
                    until_gone.push(started.elapsed());
                    until(|| started_processes(&project).len() == 16);
                    started.elapsed()
                },
            );
            report_durations(
                &format!("Worker {what} on {store}, until they are gone"),
                samples,
                || until_gone.remove(0),
            );
        }
    }
}

/// Returns a worker and the processes of its runs, once `count` of them have started.
fn start_sleepers(project: &Project, count: usize) -> (Background, Vec<Pid>) {
    project.run(&format!("launch a --concurrency {count}"));
    let worker = project.worker(&format!("--slots {count}"));
    until(|| started_processes(project).len() == count);
    (worker, started_processes(project))
}

/// The process of each run that has started so far.
fn started_processes(project: &Project) -> Vec<Pid> {
    let text = std::fs::read_to_string(project.path("pids")).unwrap_or_default();
    text.lines().filter_map(|line| Pid::from_raw(line.parse().ok()?)).collect()
}

/// An orphan stays a zombie until the system collects it, but it has ended all the same.
fn is_gone(process: Pid) -> bool {
    let stat = std::fs::read_to_string(format!("/proc/{process}/stat"));
    test_kill_process(process).is_err() || stat.is_ok_and(|stat| stat.contains(") Z "))
}
