//! Reduces an error to its cause, so that failures which differ only in their details group together.

use std::sync::LazyLock;

use regex::{Captures, Regex};

/// Stands for each detail that was taken out.
const GAP: &str = "…";

/// A detail of one failure. A number that names the kind of error, as in `HTTP 429` or `exit code 137`,
/// is matched as `kept`, because it tells causes apart.
static DETAIL: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?x)
        (?<kept> \b (?i: HTTP | status | code | signal | errno | SQLSTATE ) [\ :=]* \d{1,5} \b )
        | \b [[:xdigit:]]{8} (?: - [[:xdigit:]]{4} ){3} - [[:xdigit:]]{12} \b
        | \b (?: Mon | Tue | Wed | Thu | Fri | Sat | Sun ) (?: day | sday | nesday | rsday | urday )? \b
        | \b (?: Jan(?:uary)? | Feb(?:ruary)? | Mar(?:ch)? | Apr(?:il)? | May | June? | July?
               | Aug(?:ust)? | Sep(?:tember)? | Oct(?:ober)? | Nov(?:ember)? | Dec(?:ember)? ) \b
        | [[:alnum:]]* \d [[:alnum:]]*";
    Regex::new(pattern).expect("the pattern is valid")
});

/// Gaps with only punctuation between them, as a date or an address leaves.
static ADJACENT_GAPS: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"-?…(?:[-+:.,/|_ ]+…)*").expect("the pattern is valid"));

/// `error` without the partition's `key`, and without dates, ids and numbers.
pub fn failure_cause(error: &str, key: &str) -> String {
    let without_key = without_word(error, key);
    let without_details = DETAIL.replace_all(&without_key, |found: &Captures| {
        let text = &found[0];
        // A word with one digit after its letters is a name, such as `s3` or `utf8`.
        let is_name = text.starts_with(char::is_alphabetic)
            && text.len() < 6
            && text.matches(|character: char| character.is_ascii_digit()).count() == 1;
        if found.name("kept").is_some() || is_name { text } else { GAP }.to_owned()
    });
    ADJACENT_GAPS.replace_all(&without_details, GAP).into_owned()
}

/// Puts a gap wherever `word` stands in `text` with no letter or digit beside it.
fn without_word(text: &str, word: &str) -> String {
    let (mut result, mut copied) = (String::new(), 0);
    for (start, _) in text.match_indices(word).filter(|_| !word.is_empty()) {
        let end = start + word.len();
        if !text[..start].ends_with(char::is_alphanumeric)
            && !text[end..].starts_with(char::is_alphanumeric)
        {
            result.extend([&text[copied..start], GAP]);
            copied = end;
        }
    }
    result + &text[copied..]
}

#[cfg(test)]
mod tests {
    use super::failure_cause;

    #[test]
    fn keys_dates_ids_and_numbers_are_taken_out() {
        for (error, key, cause) in [
            ("no file for 2024-05-01T03:00-04:00|us", "us", "no file for …"),
            ("status is unknown for us", "us", "status is unknown for …"),
            ("Tue, 13 Feb 2024: wind of -1048.4 mph", "", "…: wind of … mph"),
            ("job 0b1e2c3d-aaaa-4bbb-8ccc-deadbeefcafe died", "", "job … died"),
            ("s3://lake/orders_20240501/f9a3bcde is gone", "", "s3://lake/orders_… is gone"),
            ("HTTP 429 after 3 tries", "", "HTTP 429 after … tries"),
            ("exit code 137", "", "exit code 137"),
        ] {
            assert_eq!(failure_cause(error, key), cause);
        }
    }
}
