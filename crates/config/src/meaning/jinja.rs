//! Reduces a dbt model or macro, which is SQL with Jinja in it, to what it means.
//!
//! Each Jinja tag is reduced to its tokens, and replaced by one word that holds a hash of them. What
//! is left is read as SQL. So a tag inside a string or a name stays part of it, and the layout around
//! it counts there and nowhere else.

use std::collections::BTreeSet;

use minijinja::machinery::{Token, tokenize};

use super::sql::TAG_PREFIX;
use super::{SqlDialect, hash_tokens};

/// What one model or macro means.
#[derive(Clone, Default)]
pub struct TemplateMeaning {
    /// A hash of it, with the names in `mentions` left out.
    pub hash: String,
    /// What each `ref()` and `source()` names, in order.
    pub mentions: Vec<Mention>,
    /// The Jinja that counts, in which to look for calls of `var()`.
    pub jinja: String,
    /// The names that are used inside a SQL string. If one is a macro's, its layout matters.
    pub names_in_strings: BTreeSet<String>,
}

/// A model, or a table of a source.
#[derive(Clone)]
pub struct Mention {
    pub source: Option<String>,
    pub name: String,
}

/// It is spelled like the default name of its asset.
impl std::fmt::Display for Mention {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.source {
            Some(source) => write!(formatter, "{source}.{}", self.name),
            None => formatter.write_str(&self.name),
        }
    }
}

/// A stretch of a template. A tag is its tokens, in which a string has single quotes however it was
/// written.
enum Piece {
    Sql(String),
    Expression(Vec<String>),
    Statement(Vec<String>),
}

impl TemplateMeaning {
    /// `ignored_settings` are the arguments of `config()` that change no row.
    pub fn of(text: &str, dialect: &SqlDialect, ignored_settings: &[&str]) -> Self {
        Self::try_reading(text, dialect, ignored_settings).unwrap_or_else(|| Self::verbatim(text))
    }

    /// The meaning of a text in which every character counts.
    pub fn verbatim(text: &str) -> Self {
        Self { hash: hash_tokens([text]), jinja: text.to_owned(), ..Self::default() }
    }

    fn try_reading(text: &str, dialect: &SqlDialect, ignored_settings: &[&str]) -> Option<Self> {
        let mut meaning = Self::default();
        let mut pieces = split(text)?;
        // Where a setting stands, and in which order, changes nothing.
        let mut settings = BTreeSet::new();
        pieces.retain(|piece| {
            let Some(arguments) = config_arguments(piece) else { return true };
            let counts = |argument: &&[String]| match argument {
                [name, equals, ..] if equals == "=" => !ignored_settings.contains(&name.as_str()),
                _ => true,
            };
            settings.extend(arguments.into_iter().filter(counts).map(|tokens| tokens.join(" ")));
            false
        });

        let statement_gap = if has_statement_inside_a_word(&pieces) { "" } else { " " };
        let (mut sql, mut tags) = (String::new(), Vec::new());
        for piece in &mut pieces {
            let (tokens, gap) = match piece {
                Piece::Sql(text) => {
                    sql += text;
                    continue;
                }
                Piece::Expression(tokens) => (tokens, ""),
                Piece::Statement(tokens) => (tokens, statement_gap),
            };
            meaning.mentions.extend(take_mentions(tokens));
            let word = format!("{TAG_PREFIX}{}", hash_tokens([tokens.join(" "), gap.to_owned()]));
            sql += &format!("{gap}{word}{gap}");
            tags.push((word, &*tokens));
        }

        let sql_tokens = dialect.significant_tokens(&sql)?;
        let is_string =
            |token: &&&str| token.contains(['\'', '"', '`']) && token.contains(TAG_PREFIX);
        for string in sql_tokens.iter().filter(is_string) {
            let inside = tags.iter().filter(|(word, _)| string.contains(word));
            meaning.names_in_strings.extend(inside.flat_map(|(_, tokens)| tokens.iter().cloned()));
        }
        // The text between `{% set name %}` and `{% endset %}` is no SQL if it ends up in a string.
        let captures_a_string = |(_, tokens): &(String, &Vec<String>)| matches!(&tokens[..], [set, name] if set == "set" && meaning.names_in_strings.contains(name));
        if tags.iter().any(captures_a_string) {
            return None;
        }
        let tag_texts = tags.iter().map(|(_, tokens)| tokens.join(" "));
        meaning.jinja = tag_texts.chain(settings.iter().cloned()).collect::<Vec<_>>().join("\n");
        meaning.hash = hash_tokens([hash_tokens(sql_tokens), hash_tokens(settings)]);
        Some(meaning)
    }
}

/// Cuts a template into pieces, without its Jinja comments. Returns `None` if it cannot be read.
fn split(text: &str) -> Option<Vec<Piece>> {
    let (mut pieces, mut tokens) = (Vec::new(), Vec::<String>::new());
    for token in tokenize(text, false, Default::default()) {
        let (token, span) = token.ok()?;
        match token {
            Token::TemplateData(sql) => pieces.push(Piece::Sql(sql.to_owned())),
            Token::VariableStart | Token::BlockStart => {}
            Token::VariableEnd => pieces.push(Piece::Expression(std::mem::take(&mut tokens))),
            Token::BlockEnd => pieces.push(Piece::Statement(std::mem::take(&mut tokens))),
            Token::Str(string) => tokens.push(quoted(string)),
            Token::String(string) => tokens.push(quoted(&string)),
            other => {
                let written = text.get(span.start_offset as usize..span.end_offset as usize)?;
                let closes_list = matches!(other, Token::BracketClose | Token::BraceClose)
                    || (matches!(other, Token::ParenClose) && is_inside_a_call(&tokens));
                tokens.pop_if(|last| closes_list && last == ",");
                tokens.push(written.to_owned());
            }
        }
    }
    tokens.is_empty().then_some(pieces)
}

fn quoted(string: &str) -> String {
    format!("'{}'", string.replace('\\', "\\\\").replace('\'', "\\'"))
}

/// How a token changes the depth of brackets of any kind.
fn depth_change(token: &str) -> i32 {
    match token {
        "(" | "[" | "{" => 1,
        ")" | "]" | "}" => -1,
        _ => 0,
    }
}

/// Whether the innermost open parenthesis of `tokens` follows a function's name. Anywhere else a
/// trailing comma makes a tuple.
fn is_inside_a_call(tokens: &[String]) -> bool {
    const KEYWORDS: [&str; 8] = ["in", "if", "elif", "else", "not", "and", "or", "is"];
    let mut depth = 0;
    let opening = tokens.iter().rposition(|token| {
        depth += depth_change(token);
        depth > 0
    });
    let before = opening.and_then(|opening| tokens[..opening].last());
    before.is_some_and(|name| name.starts_with(is_part_of_a_word) && !KEYWORDS.contains(&&**name))
}

fn is_part_of_a_word(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

/// The tokens of each argument, if the piece is `{{ config(...) }}` and nothing more.
fn config_arguments(piece: &Piece) -> Option<Vec<&[String]>> {
    let Piece::Expression(tokens) = piece else { return None };
    let [name, open, inside @ .., close] = &tokens[..] else { return None };
    let mut depth = 0;
    let closes_early = inside.iter().any(|token| {
        depth += depth_change(token);
        depth < 0
    });
    if [name, open, close] != ["config", "(", ")"] || closes_early {
        return None;
    }
    let arguments = inside.split(move |token| {
        depth += depth_change(token);
        depth == 0 && token == ","
    });
    Some(arguments.filter(|argument| !argument.is_empty()).collect())
}

/// Whether a statement joins two halves of a word, as in `total{% if net %}_net{% endif %}`. Only
/// then does it matter whether there is white space around statements.
fn has_statement_inside_a_word(pieces: &[Piece]) -> bool {
    let (mut follows_a_word, mut follows_a_statement) = (false, false);
    for piece in pieces {
        let (starts_a_word, ends_a_word) = match piece {
            Piece::Statement(tokens) => {
                // What stands before `else` is never written next to what stands after it.
                follows_a_word &=
                    !matches!(tokens.first().map(|first| &**first), Some("else" | "elif"));
                follows_a_statement = true;
                continue;
            }
            Piece::Sql(text) if text.is_empty() => continue,
            Piece::Sql(text) => {
                (text.starts_with(is_part_of_a_word), text.ends_with(is_part_of_a_word))
            }
            Piece::Expression(_) => (true, true),
        };
        if follows_a_word && follows_a_statement && starts_a_word {
            return true;
        }
        (follows_a_word, follows_a_statement) = (ends_a_word, false);
    }
    false
}

/// Blanks the names in each `ref('name')` and `source('source', 'table')`, and returns them.
fn take_mentions(tokens: &mut [String]) -> Vec<Mention> {
    let is_string = |token: &String| token.starts_with('\'');
    let take = |token: &mut String| std::mem::replace(token, "''".to_owned()).replace('\'', "");
    let mut mentions = Vec::new();
    for start in 0..tokens.len() {
        match &mut tokens[start..] {
            [function, open, first, comma, second, after, ..]
                if open == "(" && comma == "," && is_string(first) && is_string(second) =>
            {
                if function == "source" && after == ")" {
                    mentions.push(Mention { source: Some(take(first)), name: take(second) });
                } else if function == "ref" && (after == ")" || after == ",") {
                    mentions.push(Mention { source: None, name: take(second) });
                }
            }
            [function, open, name, after, ..]
                if function == "ref"
                    && open == "("
                    && is_string(name)
                    && (after == ")" || after == ",") =>
            {
                mentions.push(Mention { source: None, name: take(name) });
            }
            _ => {}
        }
    }
    mentions
}
