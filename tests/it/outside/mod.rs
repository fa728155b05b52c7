//! Outside runs: the jobs that infill does not start.

mod airflow;
mod dbt;
#[cfg(feature = "ssr")]
mod lineage;
mod locks;
mod track;

use std::time::{Duration, Instant};

use crate::support::*;

/// Waits until whatever has happened so far is certainly before what another machine's clock reports next.
fn until_clocks_can_tell() {
    let began = Instant::now();
    until("the margin between clocks has passed", || began.elapsed() > Duration::from_millis(2100));
}

/// Starts `infill track` with these options round a shell script. Nothing is printed as JSON.
fn track(project: &Project, options: &str, script: &str) -> Process {
    Process::of(project.command(&format!("track {options} -- sh -c")).arg(script))
}

/// The state of each outside run, oldest first.
fn states(project: &Project) -> String {
    column(&project.json("outside"), "state").into_iter().rev().collect::<Vec<_>>().join(" ")
}
