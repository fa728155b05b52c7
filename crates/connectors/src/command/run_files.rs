//! The two files through which a command learns its partitions and reports its results.

use std::io;
use std::path::PathBuf;

use infill_core::catalog::Command;
use infill_core::partition::Span;
use infill_process::Program;
use infill_wire::Result;

use crate::Job;
use crate::context::RunContext;

/// The files of one command, which are removed when this is dropped.
pub struct RunFiles {
    /// `$INFILL_PARTITIONS_FILE`, which lists the keys to build.
    partitions: PathBuf,
    /// `$INFILL_OUTPUT`, which starts empty.
    pub output: PathBuf,
}

impl RunFiles {
    pub fn create(context: &RunContext<'_>, span: &Span) -> io::Result<Self> {
        let (job, scratch) = (context.job, context.supervisor.scratch_dir());
        let path = |extension: &str| scratch.join(format!("{}.{extension}", job.claim.id));
        let files = Self { partitions: path("partitions"), output: path("output") };
        std::fs::write(&files.partitions, job.key_lines(span))?;
        std::fs::write(&files.output, "")?;
        Ok(files)
    }

    /// The process for `command`, with its templates filled in and these files in its environment.
    pub fn process(&self, job: &Job, command: &Command, span: &Span) -> Result<Program> {
        let variables =
            job.variables(span, &self.partitions.to_string_lossy(), &self.output.to_string_lossy());
        let mut process = Program::new(&command.render(&variables)?, &job.spec.dir);
        process.set_variables(job.environment(&variables)?);
        Ok(process)
    }
}

impl Drop for RunFiles {
    fn drop(&mut self) {
        // A file that cannot be removed here is removed later, with the lease's folder.
        std::fs::remove_file(&self.partitions).ok();
        std::fs::remove_file(&self.output).ok();
    }
}
