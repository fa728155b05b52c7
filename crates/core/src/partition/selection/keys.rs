//! The key half of a selection's term: a key or a glob, or one for each of several named axes.

use crate::partition::{KeyAxis, PartitionSpace};

/// What a term says about keys. It has a part for each piece between bars.
pub struct KeyFilter<'a> {
    pub parts: Vec<&'a str>,
}

/// A key, a value of a named axis, or a glob over either.
struct Pattern {
    /// Without any quotes around it.
    text: String,
    /// It was in double quotes, so it is never a glob.
    is_quoted: bool,
}

/// Spells `key` for a selection: in double quotes if any of it could be taken for syntax.
pub fn quote_key(key: &str) -> String {
    let has_syntax = key.contains([',', '|', '*', '"', '[', '?']) || key.contains("..");
    if has_syntax || key.trim() != key { in_quotes(key) } else { key.to_owned() }
}

/// Like [`quote_key`], for a value of a named axis, where an equals sign is syntax too.
pub fn quote_value(value: &str) -> String {
    if value.contains('=') { in_quotes(value) } else { quote_key(value) }
}

fn in_quotes(text: &str) -> String {
    format!("\"{}\"", text.replace('"', "\"\""))
}

/// The axis and the pattern of a part such as `product=tea`.
fn split_axis(part: &str) -> Option<(String, &str)> {
    let (axis, pattern) = part.split_once('=').filter(|(axis, _)| !axis.contains('"'))?;
    Some((axis.trim().to_ascii_lowercase(), pattern.trim()))
}

impl KeyFilter<'_> {
    /// The filter as a key is shown, for a message.
    pub fn text(&self) -> String {
        self.parts.iter().map(|part| Pattern::new(part).text).collect::<Vec<_>>().join("|")
    }

    /// The axes that it names.
    pub fn named_axes(&self) -> impl Iterator<Item = String> {
        self.parts.iter().filter_map(|part| Some(split_axis(part)?.0))
    }

    /// Whether `space` has an axis for each part, so that none of them is ignored.
    pub fn fits(&self, space: &PartitionSpace) -> bool {
        let axes = space.named_axes();
        space.keys.is_some()
            && self.parts.len() <= axes.len().max(1)
            && (axes.is_empty() || self.named_axes().all(|axis| axes.contains(&axis)))
    }

    /// The lanes of `space` whose keys match. With named axes, a part is for the axis that it names, or
    /// else for the one in its place, and is ignored if there is no such axis.
    pub fn lanes(&self, space: &PartitionSpace) -> Vec<u32> {
        let Some(keys) = &space.keys else { return Vec::new() };
        let has_whole_key =
            self.parts.len() == keys.axes().len().max(1) || self.parts[0].contains('|');
        let is_literal = |part: &&str| {
            Pattern::new(part).is_quoted
                || !(part.contains('*') || (part.contains('=') && !keys.axes().is_empty()))
        };
        if has_whole_key
            && self.parts.iter().all(is_literal)
            && let Some(lane) = space.lane_of(&self.text())
        {
            return vec![lane];
        }
        let mut lanes: Vec<u32> = (0..space.lane_count()).collect();
        match (keys.axes(), &self.parts[..]) {
            _ if self.parts.iter().all(|part| *part == "*") => {}
            ([], [only]) => Pattern::new(only).keep_matches(&mut lanes, keys, 0),
            ([], _) => lanes.clear(),
            (axes, parts) => {
                for (place, part) in parts.iter().enumerate() {
                    let (axis, pattern) = match split_axis(part) {
                        Some((name, pattern)) => {
                            (axes.iter().position(|axis| *axis == name), pattern)
                        }
                        None => ((place < axes.len()).then_some(place), *part),
                    };
                    axis.inspect(|axis| {
                        Pattern::new(pattern).keep_matches(&mut lanes, keys, *axis)
                    });
                }
            }
        }
        lanes
    }
}

impl Pattern {
    fn new(text: &str) -> Self {
        match text.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
            Some(inner) => Self { text: inner.replace("\"\"", "\""), is_quoted: true },
            None => Self { text: text.to_owned(), is_quoted: false },
        }
    }

    /// Keeps the lanes whose value on `axis` matches. A star always makes a glob, but `?` and `[` do so
    /// only if no value is spelled exactly that way.
    fn keep_matches(&self, lanes: &mut Vec<u32>, keys: &KeyAxis, axis: usize) {
        let is_exact = |lane: &u32| keys.value(*lane, axis) == self.text;
        let is_glob = self.text.contains('*')
            || (self.text.contains(['?', '[']) && !lanes.iter().any(is_exact));
        if self.is_quoted || !is_glob {
            return lanes.retain(is_exact);
        }
        let glob = glob::Pattern::new(&self.text);
        lanes.retain(|lane| glob.as_ref().is_ok_and(|glob| glob.matches(keys.value(*lane, axis))));
    }
}
