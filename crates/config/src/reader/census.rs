//! Refuses an oversized file from its tokens alone, since parsing takes fifty times its size.

use std::collections::HashSet;

use infill_core::partition::MAX_KEYS;
use infill_wire::words;
use toml_parser::lexer::TokenKind;

use super::MAX_ASSETS;

/// Ten thousand assets with fifty settings each stay under this.
const MAX_VALUES: usize = 1_000_000;

/// The offset at which `text` passes a limit, and which.
pub fn find_excess(text: &str) -> Option<(usize, String)> {
    let limit =
        |most: usize, what: &str| format!("the limit is {} {what}", words::number(most as u64));
    let (mut header, mut key): (Vec<&str>, Vec<&str>) = Default::default();
    let (mut is_header, mut is_value) = (false, false);
    let (mut commas, mut values): (Vec<usize>, usize) = Default::default();
    let mut assets = HashSet::new();
    for token in toml_parser::Source::new(text).lex() {
        let offset = token.span().start();
        match token.kind() {
            TokenKind::Whitespace | TokenKind::Comment | TokenKind::Eof => continue,
            TokenKind::Newline if commas.is_empty() => {
                (is_header, is_value) = (false, false);
                key.clear();
                continue;
            }
            TokenKind::LeftSquareBracket | TokenKind::LeftCurlyBracket if is_value => {
                commas.push(0)
            }
            TokenKind::RightSquareBracket | TokenKind::RightCurlyBracket => drop(commas.pop()),
            TokenKind::LeftSquareBracket => {
                is_header = true;
                header.clear();
            }
            TokenKind::Equals => is_value = true,
            TokenKind::Comma => {
                // A comma may follow the last item.
                if commas
                    .last_mut()
                    .is_some_and(|count| std::mem::replace(count, *count + 1) == MAX_KEYS)
                {
                    return Some((
                        offset,
                        limit(MAX_KEYS, "keys per axis, or items in any list; split the asset"),
                    ));
                }
            }
            TokenKind::Atom | TokenKind::BasicString | TokenKind::LiteralString if !is_value => {
                let path = if is_header { &mut header } else { &mut key };
                path.push(text.get(offset..token.span().end())?.trim_matches(['"', '\'']));
                let mut path = header.iter().chain(&key);
                if let (Some(&"assets"), Some(name)) = (path.next(), path.next())
                    && assets.insert(*name)
                    && assets.len() > MAX_ASSETS
                {
                    return Some((offset, limit(MAX_ASSETS, "assets; split the project")));
                }
            }
            _ => {}
        }
        let opens_a_value = [
            TokenKind::Comma,
            TokenKind::Equals,
            TokenKind::Dot,
            TokenKind::LeftSquareBracket,
            TokenKind::LeftCurlyBracket,
        ];
        values += usize::from(opens_a_value.contains(&token.kind()));
        if values > MAX_VALUES {
            return Some((
                offset,
                limit(MAX_VALUES, "values in a file; use `keys_from` for long lists"),
            ));
        }
    }
    None
}
