//! Child processes whose output is kept in files, so that a test can read it while they run.

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::TempDir;

use super::{until, until_some};

/// What a process left behind.
pub struct Finished {
    /// The exit code, or -1 if a signal ended the process.
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

/// A process in the background. Dropping this kills it with SIGKILL, so `drop(worker)` is how a
/// test crashes a worker.
pub struct Process {
    child: Child,
    output_folder: TempDir,
}

impl Finished {
    /// Runs a command to its end.
    #[track_caller]
    pub fn of(command: &mut Command) -> Self {
        Process::of(command).wait()
    }

    /// Checks the exit code, and parses the standard output.
    #[track_caller]
    pub fn json(&self, code: i32) -> Value {
        assert_eq!(self.code, code, "{}\n{}", self.stdout, self.stderr);
        serde_json::from_str(&self.stdout).unwrap()
    }
}

impl Process {
    /// Starts a command in a process group of its own, which a test can signal as Ctrl-C does.
    pub fn of(command: &mut Command) -> Self {
        let output_folder = TempDir::new().unwrap();
        let file = |name: &str| File::create(output_folder.path().join(name)).unwrap();
        let child =
            command.process_group(0).stdout(file("stdout")).stderr(file("stderr")).spawn().unwrap();
        Self { child, output_folder }
    }

    pub fn pid(&self) -> Pid {
        Pid::from_child(&self.child)
    }

    /// Sends a signal, and returns without waiting for it to take effect.
    pub fn signal(&self, signal: Signal) {
        kill_process(self.pid(), signal).unwrap();
    }

    /// All that it has printed so far.
    pub fn stdout(&self) -> String {
        self.output("stdout")
    }

    /// All that it has logged so far.
    pub fn stderr(&self) -> String {
        self.output("stderr")
    }

    /// Waits until `expected` is in its standard error.
    #[track_caller]
    pub fn until_it_says(&self, expected: &str) {
        until(&format!("it says {expected:?}"), || self.stderr().contains(expected));
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    #[track_caller]
    pub fn wait(mut self) -> Finished {
        let status = until_some("the process ends", || self.child.try_wait().unwrap());
        Finished { code: status.code().unwrap_or(-1), stdout: self.stdout(), stderr: self.stderr() }
    }

    fn output(&self, name: &str) -> String {
        let bytes = fs::read(self.output_folder.path().join(name)).unwrap_or_default();
        String::from_utf8_lossy(&bytes).into_owned()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // The log of a background process usually explains why a test failed.
        if std::thread::panicking() {
            eprintln!("process {} said:\n{}", self.pid(), self.stderr());
        }
        self.child.kill().ok();
        self.child.wait().ok();
    }
}
