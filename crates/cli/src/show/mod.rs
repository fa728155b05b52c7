//! Results as text for people. Programs should read `--json` instead.

mod access;
mod attention;
mod backfills;
mod diff;
mod doctor;
mod outside;
mod partitions;
mod plan;

pub use self::diff::diff;
pub use self::doctor::diagnoses;
pub use access::{event, tokens};
pub use attention::attention;
pub use backfills::{backfill, backfills, launched, runs};
use infill_wire::words;
pub use outside::{outside_run, outside_runs, unmatched_outputs};
pub use partitions::{partition, scanned, status, why};
pub use plan::preview;

/// Lists counts as in `3 failed, 8 blocked`, leaving out the zeros.
pub fn list_counts(counts: &[(u64, &str)]) -> String {
    let present = counts.iter().filter(|(count, _)| *count > 0);
    present
        .map(|(count, what)| format!("{} {what}", words::number(*count)))
        .collect::<Vec<_>>()
        .join(", ")
}

/// Lays rows out in columns. A heading that starts with `>` aligns its column to the right. The last column is not padded.
fn table<const N: usize>(
    headings: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> String {
    let titles = headings.map(|heading| heading.trim_start_matches('>').to_owned());
    let rows: Vec<[String; N]> = std::iter::once(titles).chain(rows).collect();
    let widths: [usize; N] = std::array::from_fn(|column| {
        rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0)
    });
    let line = |row: &[String; N]| {
        let cell = |column: usize| match (&row[column], widths[column]) {
            (text, width) if headings[column].starts_with('>') => format!("{text:>width$}"),
            (text, width) => format!("{text:<width$}"),
        };
        (0..N).map(cell).collect::<Vec<_>>().join("  ").trim_end().to_owned() + "\n"
    };
    rows.iter().map(line).collect()
}

/// A paragraph with a title, or nothing if it has no lines.
fn section(title: &str, lines: impl IntoIterator<Item = String>) -> String {
    let lines: String =
        lines.into_iter().map(|line| format!("  {}\n", infill_core::text::plain(&line))).collect();
    if lines.is_empty() { lines } else { format!("\n{title}\n{lines}") }
}

/// The command-line arguments that pick `selection` of `asset`.
fn arguments(asset: &str, selection: &str) -> String {
    if selection.is_empty() {
        asset.to_owned()
    } else {
        format!("{asset} -p {}", words::shell_word(selection))
    }
}
