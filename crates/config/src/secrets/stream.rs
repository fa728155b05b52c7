//! Masks secrets in output that arrives in chunks, such as a run's log.
//!
//! A chunk can end in the middle of a secret, and bytes that have been passed on cannot be taken
//! back. So the masker holds back the longest ending that more bytes could turn into a secret: a
//! prefix of a known value, or an unfinished URL. If that cut would fall inside a secret that is
//! already whole, it moves back to that secret's start. The result is the same as masking all of
//! the output at once.

use super::{Secrets, mask_ranges};

/// Bounds how far back an unfinished URL is looked for, and so how much output can be held back.
const MAX_URL_BYTES: usize = 2048;

/// Masks one stream of output, wherever its chunks are cut.
pub struct StreamMasker {
    secrets: Secrets,
    /// The bytes that have arrived and have not been passed on.
    held: Vec<u8>,
}

impl StreamMasker {
    pub fn new(secrets: Secrets) -> Self {
        Self { secrets, held: Vec::new() }
    }

    /// Takes the next chunk, and returns the masked output that is safe to pass on so far.
    pub fn push(&mut self, bytes: &[u8]) -> Vec<u8> {
        self.held.extend(bytes);
        let mut found = self.secrets.find_secrets(&self.held);
        let mut end = self.start_of_unfinished_secret();
        while let Some(cut_through) = found.pop_if(|range| range.end > end) {
            end = end.min(cut_through.start);
        }
        let passed = mask_ranges(&self.held[..end], &found);
        self.held.drain(..end);
        passed
    }

    /// Returns whatever was held back, masked. Call it when the stream has ended.
    pub fn finish(&mut self) -> Vec<u8> {
        let held = std::mem::take(&mut self.held);
        mask_ranges(&held, &self.secrets.find_secrets(&held))
    }

    /// The earliest offset from which the held bytes could be the start of a secret, or their
    /// length if there is none.
    fn start_of_unfinished_secret(&self) -> usize {
        let bytes = &self.held[..];
        let last_word_length = bytes
            .iter()
            .rev()
            .take(MAX_URL_BYTES)
            .take_while(|byte| !byte.is_ascii_whitespace())
            .count();
        // Zipping stops at the shorter side, so an ending of `:` or `:/` counts as a URL too.
        let url = (bytes.len() - last_word_length..bytes.len())
            .find(|at| bytes[*at..].iter().zip(b"://").all(|(byte, expected)| byte == expected));
        let list = self.secrets.list();
        let values = list.spellings.iter().filter_map(|value| {
            let earliest = (bytes.len() + 1).saturating_sub(value.len());
            (earliest..bytes.len()).find(|at| value.as_bytes().starts_with(&bytes[*at..]))
        });
        values.chain(url).min().unwrap_or(bytes.len())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::tests::seeded_cases;

    const PRINTED: &str = "zq\"first\nline zq\\\"first\\nline zq-short-and-longer zq-short-and \
        db://me:p@ss@host/x?password=q&a=1 http://host:80/a@b at 12:00 zq-sho";
    const MASKED: &str = "*** *** *** ***-and db://me:***@host/x?password=***&a=1 http://host:80/a@b at 12:00 zq-sho";

    proptest! {
        #![proptest_config(seeded_cases(200))]

        #[test]
        fn output_is_masked_the_same_wherever_it_is_cut(
            chunk_sizes in prop::collection::vec(1..=12_usize, 1..PRINTED.len()),
        ) {
            let secrets = Secrets::default();
            secrets.declare("zq\"first\nline");
            secrets.declare("zq-short");
            secrets.declare("zq-short-and-longer");
            prop_assert_eq!(secrets.mask(PRINTED), MASKED);

            let mut masker = StreamMasker::new(secrets);
            let mut sizes = chunk_sizes.into_iter().cycle();
            let (mut passed, mut rest) = (Vec::new(), PRINTED.as_bytes());
            while !rest.is_empty() {
                let (chunk, after) = rest.split_at(sizes.next().unwrap().min(rest.len()));
                passed.extend(masker.push(chunk));
                rest = after;
            }
            passed.extend(masker.finish());
            prop_assert_eq!(String::from_utf8(passed).unwrap(), MASKED);
        }
    }
}
