//! Reads the whole of a run's `$INFILL_OUTPUT`, within limits on its size.

use std::collections::HashMap;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use infill_config::Secrets;
use infill_core::decode::decode;
use infill_core::partition::selection::{SelectionTarget, select};
use infill_core::partition::{PartitionSpace, Span};
use infill_core::time::UnixSeconds;
use infill_wire::words;

use super::RunOutput;
use super::line::{Line, parse_line};

/// A run may report this much, and [`MAX_BYTES_PER_PARTITION`] more for each of its partitions.
const MAX_BYTES_PER_RUN: u64 = 1_000_000;
const MAX_BYTES_PER_PARTITION: u64 = 2_000;
/// What is said of the whole run is copied to each partition, and this limits the sum of the copies.
const MAX_COPIED_BYTES: u64 = 50_000_000;

/// A time far enough ahead for every partition of a run to exist.
const END_OF_TIME: UnixSeconds = UnixSeconds(10_000_000_000);

/// Reads output about the partitions in `span`. It never fails: whatever is wrong with the output
/// becomes its problem, which fails those partitions.
pub struct OutputReader<'a> {
    pub space: &'a PartitionSpace,
    pub span: &'a Span,
    pub secrets: &'a Secrets,
}

impl OutputReader<'_> {
    /// The most that the run may report.
    pub fn max_bytes(&self) -> u64 {
        MAX_BYTES_PER_RUN + MAX_BYTES_PER_PARTITION * self.span.len()
    }

    /// Reads and parses the file at `path`. If there is none, the run reported nothing.
    pub fn read_file(&self, path: &Path, was_cut_short: bool) -> RunOutput {
        let mut bytes = Vec::new();
        // Reading anything but a regular file, such as a FIFO, could block for ever.
        if path.is_file()
            && let Err(error) = File::open(path)
                .and_then(|file| file.take(self.max_bytes() + 1).read_to_end(&mut bytes))
        {
            let problem = format!("cannot read $INFILL_OUTPUT: {error}");
            return RunOutput::empty(self.span).with_problem(problem);
        }
        self.parse_within_limit(&bytes, was_cut_short)
    }

    /// Parses `bytes`, unless there are more of them than the run may report.
    pub fn parse_within_limit(&self, bytes: &[u8], was_cut_short: bool) -> RunOutput {
        if bytes.len() as u64 <= self.max_bytes() {
            return self.parse(bytes, was_cut_short);
        }
        let limit = words::number(self.max_bytes());
        RunOutput::empty(self.span).with_problem(format!(
            "$INFILL_OUTPUT is over this run's limit of {limit} bytes; report less"
        ))
    }

    /// Adds up the lines in `bytes`. The first that cannot be understood is the output's problem,
    /// except that a run which `was_cut_short` is forgiven half a last line.
    pub fn parse(&self, bytes: &[u8], was_cut_short: bool) -> RunOutput {
        let mut output = RunOutput::empty(self.span);
        let decoded = decode(bytes);
        if decoded.text.is_empty() {
            return output;
        }
        let index_by_key: HashMap<String, usize> =
            self.span.partitions().map(|partition| self.space.key(partition)).zip(0..).collect();
        let find_partition = |key: &str| match index_by_key.get(key.trim()) {
            Some(index) => Ok(*index),
            None => self.find_by_other_spelling(key),
        };
        for (number, line_with_ending) in decoded.numbered_lines() {
            let line = line_with_ending.trim();
            if line.is_empty() {
                continue;
            }
            let parsed = if decoded.has_bad_bytes_in(line) {
                // Two data versions could differ in just those bytes, and pass for the same.
                Err("is not UTF-8; make the command write UTF-8".to_owned())
            } else {
                parse_line(line, find_partition, self.secrets)
            };
            match parsed {
                Ok(Line { partition: Some(index), fields }) => {
                    output.partitions[index].merge(fields)
                }
                Ok(Line { partition: None, fields }) => output.whole_run.merge(fields),
                Err(_) if was_cut_short && !line_with_ending.ends_with('\n') => {}
                Err(cause) => {
                    output.problem.get_or_insert_with(|| {
                        let quoted = words::shorten(&self.secrets.mask(line), 200);
                        format!("line {number} of $INFILL_OUTPUT, `{quoted}`, {cause}")
                    });
                }
            }
        }
        self.limit_copies(output)
    }

    /// Refuses what is said of the whole run if a copy for each partition would take too much memory.
    fn limit_copies(&self, mut output: RunOutput) -> RunOutput {
        let whole_run = &mut output.whole_run;
        let one_copy = serde_json::json!([whole_run.metadata, whole_run.data_version]).to_string();
        let copies = self.span.len();
        if one_copy.len() as u64 * copies <= MAX_COPIED_BYTES + MAX_BYTES_PER_PARTITION * copies {
            return output;
        }
        whole_run.metadata.clear();
        whole_run.data_version = None;
        let problem = "$INFILL_OUTPUT says too much about the whole run to copy it to each partition; report less";
        output.with_problem(problem.to_owned())
    }

    /// The index of the partition that `key` names, in any spelling that a selection accepts. It may
    /// leave out the value on the key axis, which all of a run's partitions share.
    fn find_by_other_spelling(&self, key: &str) -> Result<usize, String> {
        let Self { space, span, .. } = *self;
        // By the end of time, `keep` would have taken every partition away.
        let space = &space.without_expiry();
        let selected = select(key, &[SelectionTarget { name: "the asset", space }], END_OF_TIME);
        let selected =
            selected.map_err(|error| format!("names no partition: {error}"))?.0.remove(0);
        match selected.within(&Span::whole_lane(span.lane)).collect::<Vec<_>>()[..] {
            [ref only] if only.len() == 1 && span.steps.contains(&only.steps.start) => {
                Ok((only.steps.start - span.steps.start) as usize)
            }
            _ => Err(
                "does not name one partition of this run; use a key from $INFILL_PARTITIONS_FILE"
                    .to_owned(),
            ),
        }
    }
}
