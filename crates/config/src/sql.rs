//! Splits the file of a `sql` builder into statements, and finds the `:name` placeholders to bind.
//!
//! This is not a SQL parser. It reads tokens, so that a `;` or `:name` inside a comment or quoted
//! text is left alone, and it counts `BEGIN` and `END`, so that a trigger's body stays whole.

use std::sync::LazyLock;

use infill_core::catalog::{Statement, StatementPiece};
use regex::Regex;

/// Matches the next token. The alternatives are, in order: a line comment, quoted text, the start
/// of a block comment or dollar quote, a cast, a placeholder, a word, a template's `{{`, and any
/// other character.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?s)\A(?:--[^\n]*|[eE]'(?:[^'\\]|\\.|'')*'|'[^']*'|"[^"]*"|`[^`]*`|/\*|\$(?:[A-Za-z_][A-Za-z0-9_]*)?\$|::|:[A-Za-z_][A-Za-z0-9_]*|[A-Za-z_][A-Za-z0-9_$]*|\{\{|.)"#;
    Regex::new(pattern).expect("the pattern is a constant")
});

/// The statement that is being read.
#[derive(Default)]
struct StatementDraft {
    statement: Statement,
    /// Whether it creates a trigger, function or procedure, whose body holds semicolons of its own.
    has_body: bool,
    /// How many `BEGIN`s and `CASE`s of that body still wait for their `END`.
    open_blocks: u32,
    open_brackets: u32,
    open_parentheses: u32,
}

/// What is wrong with a file of SQL, and where.
pub struct SqlError {
    /// Counted from 1.
    pub line: usize,
    pub cause: String,
}

impl SqlError {
    fn new(line: usize, cause: impl Into<String>) -> Self {
        Self { line, cause: cause.into() }
    }
}

/// Splits `text` into statements. `bindable` lists the names that a placeholder may have.
pub fn parse(text: &str, bindable: &[&str]) -> Result<Vec<Statement>, SqlError> {
    // SQLite stops reading at a NUL, and its driver then loops for ever on the rest.
    if let Some((before, _)) = text.split_once('\0') {
        return Err(SqlError::new(before.split('\n').count(), "it holds a NUL; remove it"));
    }
    let mut statements = Vec::new();
    let mut draft = StatementDraft::default();
    let (mut line, mut rest) = (1, text);
    while !rest.is_empty() {
        let token = next_token(rest)
            .ok_or_else(|| SqlError::new(line, "a quote or comment that starts here never ends"))?;
        if token == ";" && draft.open_blocks == 0 {
            statements.push(std::mem::take(&mut draft).statement);
        } else {
            draft.add(token, line, bindable).map_err(|cause| SqlError::new(line, cause))?;
        }
        line += token.matches('\n').count();
        rest = &rest[token.len()..];
    }
    statements.push(draft.statement);
    statements.retain(|statement| !statement.verb.is_empty());
    if statements.is_empty() {
        return Err(SqlError::new(1, "it holds no statement"));
    }
    statements.iter().try_for_each(refuse_transaction_control)?;
    Ok(statements)
}

/// Cuts SQL into words, quoted texts, comments and single characters, which together are all of it up to any quote
/// that never ends.
pub fn tokens(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let token = next_token(text)?;
        text = &text[token.len()..];
        Some(token)
    })
}

/// The token that `text` starts with, or `None` if it is a quote or comment that never ends.
fn next_token(text: &str) -> Option<&str> {
    let token = TOKEN.find(text)?.as_str();
    let length = match token {
        "'" | "\"" => return None,
        "/*" => comment_length(text)?,
        tag if tag.len() > 1 && tag.starts_with('$') => {
            text[tag.len()..].find(tag)? + 2 * tag.len()
        }
        _ => token.len(),
    };
    Some(&text[..length])
}

/// The length of the block comment that `text` starts with. Comments nest, as in PostgreSQL.
fn comment_length(text: &str) -> Option<usize> {
    let (mut depth, mut at) = (0, 0);
    loop {
        match text.as_bytes().get(at..at + 2)? {
            b"/*" => (depth, at) = (depth + 1, at + 2),
            b"*/" if depth == 1 => return Some(at + 2),
            b"*/" => (depth, at) = (depth - 1, at + 2),
            _ => at += 1,
        }
    }
}

impl StatementDraft {
    fn add(&mut self, token: &str, line: usize, bindable: &[&str]) -> Result<(), String> {
        let pieces = &mut self.statement.pieces;
        if is_template(token, bindable) {
            return Err(
                "templates are not expanded in SQL; bind a value by its name, as in :start_date"
                    .to_owned(),
            );
        }
        match token.strip_prefix(':').filter(|name| !name.is_empty() && *name != ":") {
            Some(name) if bindable.contains(&name) => {
                pieces.push(StatementPiece::Bound(name.to_owned()));
                return Ok(());
            }
            // Inside brackets, an unknown `:name` is the end of an array slice such as `a[1:n]`.
            Some(name) if self.open_brackets == 0 => {
                return Err(format!(
                    "`{token}` is not a value that can be bound; {}",
                    infill_core::text::suggest(name, bindable.iter().copied())
                ));
            }
            _ => {}
        }
        match pieces.last_mut() {
            Some(StatementPiece::Sql(sql)) => sql.push_str(token),
            _ => pieces.push(StatementPiece::Sql(token.to_owned())),
        }
        self.track_structure(token, line);
        Ok(())
    }

    /// Notes the statement's verb, and how deeply the next token is nested.
    fn track_structure(&mut self, token: &str, line: usize) {
        let verb = &mut self.statement.verb;
        match token.to_ascii_uppercase().as_str() {
            word if verb.is_empty() && word.starts_with(char::is_alphabetic) => {
                (*verb, self.statement.line) = (word.to_owned(), line)
            }
            // The verb of a `WITH` statement is the first one outside its parentheses.
            word @ ("INSERT" | "UPDATE" | "DELETE" | "MERGE" | "SELECT")
                if verb == "WITH" && self.open_parentheses == 0 =>
            {
                *verb = word.to_owned()
            }
            "(" => self.open_parentheses += 1,
            ")" => self.open_parentheses = self.open_parentheses.saturating_sub(1),
            "TRIGGER" | "FUNCTION" | "PROCEDURE" => self.has_body = verb == "CREATE",
            "BEGIN" | "CASE" if self.has_body => self.open_blocks += 1,
            "END" => self.open_blocks = self.open_blocks.saturating_sub(1),
            "[" => self.open_brackets += 1,
            "]" => self.open_brackets = self.open_brackets.saturating_sub(1),
            _ => {}
        }
    }
}

/// Whether `token` is a bare `{{`, or a string with a template such as `{{ start }}` in it. Other
/// braces in a string are fine, since PostgreSQL writes arrays as `'{{1,2}}'`.
fn is_template(token: &str, bindable: &[&str]) -> bool {
    let names_a_value =
        |rest: &str| rest.split_once("}}").is_some_and(|(name, _)| bindable.contains(&name.trim()));
    token == "{{" || (token.starts_with('\'') && token.split("{{").skip(1).any(names_a_value))
}

/// The whole file runs in one transaction, which no statement may end. Savepoints are allowed.
fn refuse_transaction_control(
    Statement { line, verb, pieces }: &Statement,
) -> Result<(), SqlError> {
    let is_to_savepoint = matches!(&pieces[..], [StatementPiece::Sql(sql)] if sql.split_whitespace().any(|word| word.eq_ignore_ascii_case("to")));
    match verb.as_str() {
        "ROLLBACK" if is_to_savepoint => Ok(()),
        "BEGIN" | "START" | "COMMIT" | "END" | "ROLLBACK" | "ABORT" => Err(SqlError::new(
            *line,
            format!("the file runs in one transaction already; remove its {verb}"),
        )),
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each statement's line and the names that it binds.
    fn outline(sql: &str) -> String {
        let bound_names = |statement: &Statement| {
            statement
                .pieces
                .iter()
                .filter_map(|piece| {
                    if let StatementPiece::Bound(name) = piece {
                        Some(format!(" {name}"))
                    } else {
                        None
                    }
                })
                .collect::<String>()
        };
        match parse(sql, &["start", "key"]) {
            Ok(all) => all
                .iter()
                .map(|statement| {
                    format!("{} {}{}", statement.line, statement.verb, bound_names(statement))
                })
                .collect::<Vec<_>>()
                .join(", "),
            Err(SqlError { line, cause }) => format!("{line}: {cause}"),
        }
    }

    #[test]
    fn only_semicolons_and_names_outside_quotes_comments_and_bodies_count() {
        let cases = [
            (
                "-- :key;\ndelete from t where d = :start::date;;\n\n(select 'é;'':key', \":key;\", :key)",
                "2 DELETE start, 4 SELECT key",
            ),
            (
                "select E'\\';:key', /* ; /* :key */ ; */ a[1:n], '{{1,2}}'; do $b$ ; $$ :key $b$",
                "1 SELECT, 1 DO",
            ),
            (
                "create trigger t after insert on a begin select case when 1 then 2 end; select 1; end; select :key",
                "1 CREATE, 1 SELECT key",
            ),
            ("with a as (select 1) insert into t select * from a", "1 INSERT"),
            ("savepoint s; rollback to s", "1 SAVEPOINT, 1 ROLLBACK"),
            ("select 1;\ncommit", "2: the file runs in one transaction already; remove its COMMIT"),
            (
                "select\n:strat",
                "2: `:strat` is not a value that can be bound; did you mean `start`?",
            ),
            (
                "select '{{ start }}'",
                "1: templates are not expanded in SQL; bind a value by its name, as in :start_date",
            ),
            ("select\n'open", "2: a quote or comment that starts here never ends"),
            ("select 1;\n-- \0", "2: it holds a NUL; remove it"),
            ("-- nothing", "1: it holds no statement"),
        ];
        for (sql, expected) in cases {
            assert_eq!(outline(sql), expected, "{sql}");
        }
    }
}
