//! Numbers, durations and text, spelled the same way for people in every part of infill.

/// Groups the digits in thousands, so that `1234567` becomes `1,234,567`.
pub fn number(value: u64) -> String {
    let digits = value.to_string();
    let mut text = String::new();
    for (index, digit) in digits.chars().enumerate() {
        if index > 0 && (digits.len() - index).is_multiple_of(3) {
            text.push(',');
        }
        text.push(digit);
    }
    text
}

/// A number with its noun, as in `1 run` and `2 runs`. The plural must be made with an `s`.
pub fn count(value: u64, noun: &str) -> String {
    format!("{} {noun}{}", number(value), if value == 1 { "" } else { "s" })
}

/// Joins items as in `a, b and c`.
pub fn list(items: &[String]) -> String {
    match items {
        [others @ .., last] if !others.is_empty() => format!("{} and {last}", others.join(", ")),
        _ => items.concat(),
    }
}

/// A length of time in the unit that suits it, as in `40 ms`, `2.5 s` or `12 min`.
pub fn duration(seconds: f64) -> String {
    match seconds {
        ..0.1 => format!("{:.0} ms", seconds * 1000.0),
        ..10.0 => format!("{seconds:.1} s"),
        ..90.0 => format!("{seconds:.0} s"),
        ..5400.0 => format!("{:.0} min", seconds / 60.0),
        ..172_800.0 => format!("{:.1} h", seconds / 3600.0),
        _ => format!("{:.1} days", seconds / 86_400.0),
    }
}

/// A cost. It has no currency: it is in whatever unit the commands report.
pub fn amount(cost: f64) -> String {
    if cost > 0.0 && cost < 0.01 { format!("{cost:.4}") } else { format!("{cost:.2}") }
}

/// At most `limit` characters of `text`, with an ellipsis if it was longer.
pub fn shorten(text: &str, limit: usize) -> String {
    match text.char_indices().nth(limit) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// Quotes `text`, if that is needed, to be one word of a POSIX shell command.
pub fn shell_word(text: &str) -> String {
    let is_literal =
        |character: char| character.is_ascii_alphanumeric() || "_-.,:/=+@".contains(character);
    if !text.is_empty() && text.chars().all(is_literal) {
        text.to_owned()
    } else {
        format!("'{}'", text.replace('\'', r"'\''"))
    }
}

/// A sum of a column, with separators and at most two decimals, such as `-1,204.5`.
pub fn figure(value: f64) -> String {
    if value.abs() >= 1e15 || (value != 0.0 && value.abs() < 0.01) {
        return format!("{value:.3e}");
    }
    let hundredths = (value.abs() * 100.0).round() as u64;
    let decimals = format!(".{:02}", hundredths % 100);
    format!(
        "{}{}{}",
        if value < 0.0 { "-" } else { "" },
        number(hundredths / 100),
        decimals.trim_end_matches('0').trim_end_matches('.')
    )
}
