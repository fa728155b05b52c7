//! Prints the results, as the rows of a Markdown table.

use std::time::Duration;

pub fn print_heading() {
    println!("| Measure | Median | Range |\n|---|---|---|");
}

/// Prints a row with the median and the range of the values, and returns the median.
pub fn report_row(measure: &str, unit: &str, mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    let (median, lowest, highest) = (values[values.len() / 2], values[0], values[values.len() - 1]);
    println!("| {measure} | {median:.1} {unit} | {lowest:.1} to {highest:.1} |");
    median
}

/// Takes a number of samples, and prints their row.
pub fn report_samples(measure: &str, unit: &str, samples: usize, sample: impl FnMut() -> f64) {
    report_row(measure, unit, std::iter::repeat_with(sample).take(samples).collect());
}

/// Like [`report_samples`] for durations, which it prints in milliseconds.
pub fn report_durations(measure: &str, samples: usize, mut sample: impl FnMut() -> Duration) {
    report_samples(measure, "ms", samples, || sample().as_secs_f64() * 1e3);
}
