//! Says which program to start, with which arguments, folder and environment.
//!
//! It stands in for `std::process::Command`, which has options that `spawn` could not honour and
//! would have to pass over in silence.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use crate::group::StopRequest;

/// A program to start with an empty standard input.
pub struct Program {
    /// A path, or a name to look for on the `PATH`.
    pub(crate) executable: OsString,
    pub(crate) arguments: Vec<String>,
    pub(crate) dir: PathBuf,
    /// How its environment differs from this process's. `None` removes a variable.
    pub(crate) variables: BTreeMap<OsString, Option<OsString>>,
    /// How it is asked to end.
    pub stop_request: StopRequest,
}

impl Program {
    /// `words` is the program and its arguments. A program with a `/` in its name is relative to
    /// `dir`.
    pub fn new(words: &[String], dir: &Path) -> Self {
        // A worker that was itself started by a run must not pass that run's parameters on.
        static INHERITED_PARAMS: LazyLock<Vec<OsString>> = LazyLock::new(|| {
            std::env::vars_os()
                .map(|(name, _)| name)
                .filter(|name| name.to_string_lossy().starts_with("INFILL_PARAM_"))
                .collect()
        });
        let name = words.first().map_or("", String::as_str);
        Self {
            executable: if name.contains('/') { dir.join(name).into() } else { name.into() },
            arguments: words.iter().skip(1).cloned().collect(),
            dir: dir.to_owned(),
            variables: INHERITED_PARAMS.iter().map(|name| (name.clone(), None)).collect(),
            stop_request: StopRequest::Terminate,
        }
    }

    pub fn set_variables(
        &mut self,
        variables: impl IntoIterator<Item = (impl Into<OsString>, impl Into<OsString>)>,
    ) {
        let entries = variables.into_iter().map(|(name, value)| (name.into(), Some(value.into())));
        self.variables.extend(entries);
    }

    pub fn remove_variables(&mut self, names: impl IntoIterator<Item = impl Into<OsString>>) {
        self.variables.extend(names.into_iter().map(|name| (name.into(), None)));
    }
}

impl From<Program> for Command {
    fn from(Program { executable, arguments, dir, variables, .. }: Program) -> Self {
        let mut command = Self::new(executable);
        command.args(arguments).current_dir(dir).stdin(Stdio::null());
        for (name, value) in variables {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        command
    }
}
