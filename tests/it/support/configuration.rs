//! Short ways to write the assets of a test's `infill.toml`, and their partition keys.

/// The TOML of an asset with `days` daily partitions from 2024-01-01. `settings` are further lines
/// of its table. The asset runs `job.sh` unless they contain the word `command`.
pub fn daily(name: &str, days: u32, settings: &str) -> String {
    let command = if settings.contains("command") { "" } else { "command = 'sh job.sh'" };
    daily_table(name, days, command, settings)
}

/// Like [`daily`], for a source or for an asset that `settings` give another way to build.
pub fn daily_without_command(name: &str, days: u32, settings: &str) -> String {
    daily_table(name, days, "", settings)
}

/// The command's line is there even when it is empty, so `settings` always begin on line 4. Tests
/// check the line numbers in error messages.
fn daily_table(name: &str, days: u32, command: &str, settings: &str) -> String {
    let end = jiff::civil::date(2024, 1, 1) + jiff::Span::new().days(days);
    let partitions =
        format!("partitions = {{ every = 'day', start = '2024-01-01', end = '{end}' }}");
    format!("[assets.{name}]\n{partitions}\n{command}\n{settings}\n")
}

/// The partition keys of the given days of January 2024.
pub fn days(days: impl IntoIterator<Item = u32>) -> Vec<String> {
    days.into_iter().map(|day| format!("2024-01-{day:02}")).collect()
}
