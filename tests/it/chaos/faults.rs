//! Keeps four workers going, and kills and freezes them at random.
//!
//! The sleeps here wait for nothing. They spread the faults over time.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use rustix::process::Signal;

use crate::support::*;

/// This is longer than a reaper waits for a silent worker, on either store, so the worker loses its
/// lease.
const LONG_FREEZE: Duration = Duration::from_secs(12);

/// How many of each fault have been injected.
#[derive(Default)]
pub struct Faults {
    pub kills: u32,
    pub short_freezes: u32,
    pub long_freezes: u32,
    /// How many of the long freezes made a worker give up before it had reached its store.
    pub abandoned_starts: u32,
}

struct Worker {
    process: Process,
    frozen_until: Option<Instant>,
    had_long_freeze: bool,
}

impl Worker {
    /// The first of the workers is a server.
    fn start(project: &Project, index: usize) -> Self {
        let command = if index == 0 { SERVE } else { "worker" };
        let process = project.spawn(&format!("{command} --slots 3"));
        Self { process, frozen_until: None, had_long_freeze: false }
    }

    /// A process exits if it cannot reach its store as it starts, and one that is frozen while it connects wakes to a
    /// timeout. A worker that has begun its work, and so has logged a run, must outlast any freeze.
    fn abandoned_its_start(&self) -> bool {
        let said = self.process.stderr();
        let last_line = said.lines().last().unwrap_or_default();
        self.had_long_freeze
            && !said.contains(" run=")
            && last_line.starts_with("error: the store")
            && last_line.contains("cannot be reached")
    }

    fn freeze_for(&mut self, duration: Duration) {
        self.process.signal(Signal::STOP);
        self.frozen_until = Some(Instant::now() + duration);
        self.had_long_freeze |= duration >= LONG_FREEZE;
    }

    fn wake_if_due(&mut self) {
        if self.frozen_until.take_if(|until| *until <= Instant::now()).is_some() {
            self.process.signal(Signal::CONT);
        }
    }
}

/// Goes on until it has made `wanted_kills` and `a_run_was_lost` is set. On a busy machine a worker
/// is often killed before it has started any run, so the second can take more kills than the first.
pub fn kill_and_freeze_workers(
    project: &Project,
    wanted_kills: u32,
    a_run_was_lost: &AtomicBool,
) -> Faults {
    let mut random = fastrand::Rng::with_seed(wanted_kills.into());
    let mut workers: Vec<Worker> = (0..4).map(|index| Worker::start(project, index)).collect();
    let mut faults = Faults::default();
    loop {
        std::thread::sleep(Duration::from_millis(random.u64(..300)));
        for (index, worker) in workers.iter_mut().enumerate() {
            if worker.process.has_ended() {
                assert!(worker.abandoned_its_start(), "a worker ended by itself");
                *worker = Worker::start(project, index);
                faults.abandoned_starts += 1;
            }
            worker.wake_if_due();
        }
        if faults.kills >= wanted_kills && a_run_was_lost.load(Ordering::Relaxed) {
            if workers.iter().all(|worker| worker.frozen_until.is_none()) {
                return faults;
            }
            continue;
        }
        assert!(faults.kills < wanted_kills + 1_000, "no kill hit a run");

        let index = random.usize(..workers.len());
        if workers[index].frozen_until.is_some() {
            continue;
        }
        // The first long freeze comes after six kills, and another after every fifty more.
        if faults.kills > faults.long_freezes * 50 + 5 {
            workers[index].freeze_for(LONG_FREEZE);
            faults.long_freezes += 1;
        } else if random.u32(..5) == 0 {
            workers[index].freeze_for(Duration::from_millis(random.u64(..500)));
            faults.short_freezes += 1;
        } else {
            // Dropping the old worker kills it.
            workers[index] = Worker::start(project, index);
            faults.kills += 1;
        }
    }
}
