//! Commands on the worker's own machine: as a way to build, as a `check`, as a scan and as `keys_from`.

mod capture;
mod keys;
mod process;
mod program;
mod run_files;
pub mod stage;

use std::io;

use infill_config::Secrets;
use infill_core::catalog::{Asset, Command, Scan};
use infill_core::partition::Span;
use infill_core::time::UnixSeconds;

pub use self::capture::Capture;
pub use self::keys::list_keys;
pub use self::process::{ProcessEnd, run_process};
pub use self::program::{check_programs, diagnose_program, local_commands};
pub use self::run_files::RunFiles;
use crate::FoundPartitions;
use crate::connector::{BuildResult, Connector};
use crate::context::RunContext;
use crate::scan::RowReader;

impl Connector for Command {
    fn build(
        &self,
        context: &RunContext<'_>,
    ) -> impl Future<Output = io::Result<BuildResult>> + Send {
        run_command(context, self, &context.job.span)
    }
}

/// Runs `command` for the partitions in `span`, and reads what it wrote to `$INFILL_OUTPUT`. An error
/// means that nothing ran.
pub async fn run_command(
    context: &RunContext<'_>,
    command: &Command,
    span: &Span,
) -> io::Result<BuildResult> {
    let files = RunFiles::create(context, span)?;
    let ended = run_process(context, command, files.process(context.job, command, span)).await?;
    let output = context.output_reader(span).read_file(&files.output, ended.was_cut_short);
    Ok(context.result_from_output(output, &ended.outcome))
}

/// Scans `asset` with a command that prints a line for each partition that exists.
pub async fn scan_with_command(
    asset: &Asset,
    command: &Command,
    scan: &Scan,
    now: UnixSeconds,
    secrets: &Secrets,
) -> Result<FoundPartitions, String> {
    let capture = Capture::for_scan(&asset.spec, command, scan.timeout);
    let printed = capture.run(secrets).await.map_err(|error| error.message)?;
    let mut rows = RowReader::new(&asset.space, now);
    rows.add_lines(&printed)?;
    rows.finish()
}
