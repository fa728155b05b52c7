//! Finds where a statement names a table, and whether it reads or writes it there.
//!
//! This is not a parser: it goes by the words before a name. A write that it fails to recognise is taken for a read, and
//! so reaches a view that cannot be written, or a live table that the guard watches. Either way the run fails.

use std::ops::Range;

/// A word, a quoted name or any other token that is not blank or a comment.
struct Token {
    place: Range<usize>,
    /// A name as the database reads it, or else the token itself.
    text: String,
    is_name: bool,
    is_quoted: bool,
}

/// One statement, cut into tokens.
pub struct Tokens<'a> {
    sql: &'a str,
    tokens: Vec<Token>,
    is_sqlite: bool,
}

/// What a statement does with a table that it names.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Use {
    Read,
    Insert,
    /// It updates or deletes rows.
    Change,
    /// It does something that no row is affected by, such as creating the table unless it exists.
    Define,
    /// The table of a `CREATE INDEX`, which on SQLite cannot have a schema before it.
    Index,
    /// Anything else, such as a `MERGE` or a `DROP`, whose effect on other rows shows only if they are there.
    Rewrite,
}

pub struct Mention {
    /// It includes the schema.
    pub place: Range<usize>,
    pub schema: Option<String>,
    pub usage: Use,
    /// The index of the token after it.
    next: usize,
}

impl<'a> Tokens<'a> {
    pub fn new(sql: &'a str, is_sqlite: bool) -> Self {
        let (mut places, mut start): (Vec<Range<usize>>, usize) = (Vec::new(), 0);
        let is_word = |text: &str| {
            !text.ends_with('\'')
                && text.starts_with(|first: char| first.is_alphanumeric() || first == '_')
        };
        for token in infill_config::sql_tokens(sql) {
            let place = start..start + token.len();
            start = place.end;
            // Letters beyond ASCII come one at a time, and a doubled quote cuts a quoted name in two.
            let goes_on = |last: &&mut Range<usize>| {
                let before = &sql[(**last).clone()];
                last.end == place.start
                    && ((is_word(before) && is_word(token))
                        || (before.starts_with('"') && token.starts_with('"')))
            };
            match places.last_mut().filter(goes_on) {
                Some(last) => last.end = place.end,
                None if token.trim().is_empty()
                    || token.starts_with("--")
                    || token.starts_with("/*") => {}
                None => places.push(place),
            }
        }
        let token = |place: Range<usize>| {
            let written = &sql[place.clone()];
            let is_quoted = written.len() > 1 && written.starts_with(['"', '`']);
            let text = if is_quoted {
                written[1..written.len() - 1].replace("\"\"", "\"")
            } else {
                written.to_owned()
            };
            let text = if is_quoted && !is_sqlite { text } else { text.to_ascii_lowercase() };
            Token { place, text, is_name: is_quoted || is_word(written), is_quoted }
        };
        Self { sql, tokens: places.into_iter().map(token).collect(), is_sqlite }
    }

    /// The keyword or punctuation at `index`, in lower case. It is empty for a quoted name, and beyond either end.
    fn word(&self, index: usize) -> &str {
        self.tokens.get(index).filter(|token| !token.is_quoted).map_or("", |token| &token.text)
    }

    pub fn has_word(&self, words: &[&str]) -> bool {
        (0..self.tokens.len()).any(|index| words.contains(&self.word(index)))
    }

    /// The statement without its comments.
    pub fn without_comments(&self) -> String {
        self.tokens.iter().map(|token| &self.sql[token.place.clone()]).collect::<Vec<_>>().join(" ")
    }

    fn is_name(&self, index: usize, name: &str) -> bool {
        let is_same = |text: &str| {
            if self.is_sqlite { text.eq_ignore_ascii_case(name) } else { text == name }
        };
        self.tokens.get(index).is_some_and(|token| token.is_name && is_same(&token.text))
    }

    /// Each place where `name` may stand for a table.
    pub fn mentions(&self, name: &str) -> Vec<Mention> {
        let mention = |index: usize| {
            let has_schema = index >= 2 && self.word(index - 1) == ".";
            let first = if has_schema { index - 2 } else { index };
            Mention {
                place: self.tokens[first].place.start..self.tokens[index].place.end,
                schema: has_schema.then(|| self.tokens[first].text.clone()),
                usage: if self.word(index + 1) == "." { Use::Read } else { self.usage_at(first) },
                next: index + 1,
            }
        };
        (0..self.tokens.len()).filter(|index| self.is_name(*index, name)).map(mention).collect()
    }

    fn usage_at(&self, index: usize) -> Use {
        let before: Vec<&str> = (0..index)
            .rev()
            .map(|index| self.word(index))
            .filter(|word| *word != "only")
            .take(5)
            .collect();
        let only_adds = || {
            self.has_word(&["add"])
                && !(1..self.tokens.len())
                    .any(|index| matches!(self.word(index), "drop" | "rename" | "alter"))
        };
        match before[..] {
            ["into", "insert" | "replace", ..] | ["into", _, "or", "insert", ..] => Use::Insert,
            ["from", "delete", ..] | ["update", ..] | [_, "or", "update", ..] => Use::Change,
            ["table", "temp" | "temporary", ..]
            | ["exists", "not", "if", "table", "temp" | "temporary"] => Use::Read,
            ["exists", "not", "if", "table", ..]
            | ["table", "lock" | "on", ..]
            | ["lock" | "analyze", ..] => Use::Define,
            ["table", "alter"] | ["exists", "if", "table", "alter"] if only_adds() => Use::Define,
            ["on", ..]
                if self.word(0) == "create" && [self.word(1), self.word(2)].contains(&"index") =>
            {
                Use::Index
            }
            ["on", ..] if matches!(self.word(0), "grant" | "revoke") => Use::Define,
            ["table", "create" | "unlogged" | "drop" | "alter" | "truncate", ..]
            | ["exists", "if", "table", ..]
            | ["truncate" | "into", ..] => Use::Rewrite,
            _ if matches!(self.word(0), "drop" | "truncate") => Use::Rewrite,
            _ => Use::Read,
        }
    }

    /// Whether nothing after the table of an update or a delete gives it another name.
    pub fn lacks_alias(&self, mention: &Mention) -> bool {
        mention.next >= self.tokens.len()
            || matches!(self.word(mention.next), "where" | "set" | "using" | "returning" | ")")
    }

    /// For an update or a delete of SQLite's, a statement that inserts a row into `hits` if it would reach any row of `view`.
    /// SQLite cannot try the statement itself on a view, since it gives a view no alias there.
    pub fn as_search(&self, mention: &Mention, view: &str, hits: &str) -> String {
        let mut depth = 0;
        let mut is_outermost = |index: &usize| {
            depth += i32::from(self.word(*index) == "(") - i32::from(self.word(*index) == ")");
            depth == 0
        };
        let outermost: Vec<usize> = (0..self.tokens.len()).filter(&mut is_outermost).collect();
        let find = |words: &[&str], from: usize| {
            let is_it = |index: &&usize| {
                **index >= from
                    && words.contains(&self.word(**index))
                    && self.word(index.wrapping_sub(1)) != "distinct"
            };
            outermost.iter().find(is_it).map_or(self.tokens.len(), |index| *index)
        };
        let (verb, end) = (find(&["update", "delete"], 0), find(&["returning"], mention.next));
        let (condition, joined) =
            (find(&["where"], mention.next).min(end), find(&["from"], mention.next));
        let alias =
            if self.word(mention.next) == "as" { mention.next + 1 } else { mention.next - 1 };
        let others = if joined < condition {
            format!(", {}", self.between(joined + 1, condition))
        } else {
            String::new()
        };
        format!(
            "{} INSERT INTO {hits} SELECT 1 FROM {view} AS {} {others} {}\nLIMIT 1",
            self.between(0, verb),
            self.between(alias, alias + 1),
            self.between(condition, end)
        )
    }

    /// The text from the token `start` up to, but not including, the token `end`.
    fn between(&self, start: usize, end: usize) -> &str {
        if start < end {
            &self.sql[self.tokens[start].place.start..self.tokens[end - 1].place.end]
        } else {
            ""
        }
    }

    /// Whether this insert lists its columns, and leaves `column` out.
    pub fn insert_omits(&self, mention: &Mention, column: &str) -> bool {
        let start = mention.next + if self.word(mention.next) == "as" { 2 } else { 0 };
        let mut listed =
            (start + 1..self.tokens.len()).take_while(|index| self.word(*index) != ")");
        self.word(start) == "("
            && !matches!(self.word(start + 1), "select" | "with" | "values")
            && !listed.any(|index| self.is_name(index, column))
    }

    /// Whether it may set `column`, as an update or an upsert does.
    pub fn may_assign(&self, column: &str) -> bool {
        let first_set =
            (0..self.tokens.len()).find(|index| self.word(*index) == "set").unwrap_or(usize::MAX);
        (first_set.saturating_add(1)..self.tokens.len()).any(|index| {
            self.is_name(index, column) && matches!(self.word(index - 1), "set" | "," | "(")
        })
    }

    /// The name in `CREATE TABLE IF NOT EXISTS name`, as it is written.
    pub fn created_unless_it_exists(&self) -> Option<&str> {
        let start = (0..5)
            .map(|index| self.word(index))
            .eq(["create", "table", "if", "not", "exists"])
            .then_some(5)?;
        let last = if self.word(start + 1) == "." { start + 2 } else { start };
        Some(&self.sql[self.tokens.get(start)?.place.start..self.tokens.get(last)?.place.end])
    }

    /// Whether it only makes a table, an index or a grant, and so can be run again to make the live table.
    pub fn only_defines(&self) -> bool {
        matches!(self.word(0), "create" | "grant" | "comment")
            && !self.has_word(&["select", "temp", "temporary"])
    }

    /// The places of `main.` before a name, by which SQLite would mean the scratch database of a staged run.
    pub fn main_prefixes(&self) -> impl Iterator<Item = Range<usize>> {
        let is_prefix = |index: &usize| self.is_name(*index, "main") && self.word(index + 1) == ".";
        (0..self.tokens.len())
            .filter(is_prefix)
            .map(|index| self.tokens[index].place.start..self.tokens[index + 1].place.end)
    }

    /// From the start of the statement to the end of the first mention of `name`, as in `CREATE VIEW name`.
    pub fn through_name(&self, name: &str) -> Range<usize> {
        0..self.mentions(name).first().map_or(0, |mention| mention.place.end)
    }

    /// The statement with other text at each place. Of two places that start together, the first given wins.
    pub fn rewritten(&self, mut replacements: Vec<(Range<usize>, String)>) -> String {
        replacements.sort_by_key(|(place, _)| place.start);
        let (mut text, mut end) = (String::new(), 0);
        for (place, replacement) in replacements {
            if place.start >= end {
                text = text + &self.sql[end..place.start] + &replacement;
                end = place.end;
            }
        }
        text + &self.sql[end..]
    }
}

#[cfg(test)]
mod tests {
    use super::{Tokens, Use};

    #[test]
    fn a_table_is_written_only_where_the_words_before_it_say_so() {
        for (sql, expected) in [
            (
                "DELETE FROM ONLY Orders WHERE orders.id IN (SELECT id FROM orders)",
                &[Use::Change, Use::Read, Use::Read][..],
            ),
            (
                "insert /* into orders */ or replace into \"orders\" select 'orders' from my_orders",
                &[Use::Insert],
            ),
            (
                "WITH gone AS (UPDATE shop.orders SET n = 1) SELECT 1 FROM \"Orders\", ordersé",
                &[Use::Change],
            ),
            ("CREATE TABLE IF NOT EXISTS orders (id int)", &[Use::Define]),
            ("CREATE TEMP TABLE orders AS SELECT 1", &[Use::Read]),
            ("ALTER TABLE orders ADD COLUMN IF NOT EXISTS note text", &[Use::Define]),
            ("ALTER TABLE orders ADD note text, DROP COLUMN n", &[Use::Rewrite]),
            ("CREATE UNIQUE INDEX by_id ON orders (id)", &[Use::Index]),
            ("MERGE INTO orders USING a JOIN b ON orders.id = 1", &[Use::Rewrite, Use::Read]),
            ("TRUNCATE lines, orders", &[Use::Rewrite]),
        ] {
            let uses: Vec<Use> = Tokens::new(sql, false)
                .mentions("orders")
                .iter()
                .map(|mention| mention.usage)
                .collect();
            assert_eq!(uses, expected, "{sql}");
        }
    }
}
