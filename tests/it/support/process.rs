//! Child processes whose output is kept.

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::TempDir;

use super::until;

pub struct Finished {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

/// Killed when dropped.
pub struct Process {
    child: Child,
    output: TempDir,
}

pub fn processes() -> impl Iterator<Item = PathBuf> {
    fs::read_dir("/proc").expect("these tests need Linux").flatten().map(|entry| entry.path())
}

impl Finished {
    pub fn of(command: &mut Command) -> Self {
        Process::of(command).wait()
    }

    #[track_caller]
    pub fn json(&self, code: i32) -> Value {
        assert_eq!(self.code, code, "{}\n{}", self.stdout, self.stderr);
        serde_json::from_str(&self.stdout).unwrap()
    }
}

impl Process {
    pub fn of(command: &mut Command) -> Self {
        let output = TempDir::new().unwrap();
        let file = |name: &str| File::create(output.path().join(name)).unwrap();
        let child =
            command.process_group(0).stdout(file("stdout")).stderr(file("stderr")).spawn().unwrap();
        Self { child, output }
    }

    pub fn pid(&self) -> Pid {
        Pid::from_child(&self.child)
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(self.pid(), signal).unwrap();
    }

    pub fn stdout(&self) -> String {
        lossy(&self.output.path().join("stdout"))
    }

    pub fn stderr(&self) -> String {
        lossy(&self.output.path().join("stderr"))
    }

    #[track_caller]
    pub fn until_it_says(&self, expected: &str) {
        until(&format!("it says {expected:?}"), || self.stderr().contains(expected));
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    /// Its child that ends its runs if it dies.
    pub fn reaper(&self) -> Pid {
        let mine = format!("(run-reaper) S {} ", self.pid());
        let stat = processes()
            .map(|process| lossy(&process.join("stat")))
            .find(|stat| stat.contains(&mine))
            .unwrap();
        Pid::from_raw(stat.split(' ').next().unwrap().parse().unwrap()).unwrap()
    }

    #[track_caller]
    pub fn wait(mut self) -> Finished {
        until("the process ends", || self.has_ended());
        Finished {
            code: self.child.wait().unwrap().code().unwrap_or(-1),
            stdout: self.stdout(),
            stderr: self.stderr(),
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("process {} said:\n{}", self.pid(), self.stderr());
        }
        self.child.kill().ok();
        self.child.wait().ok();
    }
}

fn lossy(path: &Path) -> String {
    String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned()
}
