//! Cuts a file of SQL into statements, and finds the `:name`s in them that are to be bound.

use std::sync::LazyLock;

use infill_core::catalog::{Piece, Statement};
use regex::Regex;

/// In order: comments, quoted text, the start of a block comment or dollar quote, a cast, a
/// placeholder, a word, and any other character.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?s)\A(?:--[^\n]*|[eE]'(?:[^'\\]|\\.|'')*'|'[^']*'|"[^"]*"|`[^`]*`|/\*|\$(?:[A-Za-z_][A-Za-z0-9_]*)?\$|::|:[A-Za-z_][A-Za-z0-9_]*|[A-Za-z_][A-Za-z0-9_$]*|\{\{|.)"#;
    Regex::new(pattern).expect("the pattern is a constant")
});

/// The statement that is being read.
#[derive(Default)]
struct Draft {
    statement: Statement,
    /// It makes a trigger or a function, whose body holds semicolons of its own.
    has_body: bool,
    open_blocks: u32,
    open_brackets: u32,
    open_parentheses: u32,
}

/// The error is a line and what is wrong on it.
pub fn parse(text: &str, names: &[&str]) -> Result<Vec<Statement>, (usize, String)> {
    // SQLite stops reading at one, and its driver then never gets past it.
    if let Some((before, _)) = text.split_once('\0') {
        return Err((before.split('\n').count(), "it holds a NUL; remove it".to_owned()));
    }
    let (mut statements, mut draft, mut line, mut rest) = (Vec::new(), Draft::default(), 1, text);
    while !rest.is_empty() {
        let token = next_token(rest)
            .ok_or((line, "a quote or comment that starts here never ends".to_owned()))?;
        if token == ";" && draft.open_blocks == 0 {
            statements.push(std::mem::take(&mut draft).statement);
        } else {
            draft.add(token, line, names).map_err(|cause| (line, cause))?;
        }
        line += token.matches('\n').count();
        rest = &rest[token.len()..];
    }
    statements.push(draft.statement);
    statements.retain(|statement| !statement.verb.is_empty());
    if statements.is_empty() {
        return Err((1, "it holds no statement".to_owned()));
    }
    statements.iter().try_for_each(check_control).map(|()| statements)
}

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

/// PostgreSQL's comments nest.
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

impl Draft {
    fn add(&mut self, token: &str, line: usize, names: &[&str]) -> Result<(), String> {
        let Statement { verb, pieces, .. } = &mut self.statement;
        let mut quoted_templates = token.split("{{").skip(1).filter(|_| token.starts_with('\''));
        if token == "{{"
            || quoted_templates
                .any(|rest| rest.split_once("}}").is_some_and(|it| names.contains(&it.0.trim())))
        {
            return Err(
                "templates are not expanded in SQL; bind a value by its name, as in :start_date"
                    .to_owned(),
            );
        }
        match token.strip_prefix(':').filter(|name| !name.is_empty() && *name != ":") {
            Some(name) if names.contains(&name) => {
                pieces.push(Piece::Bound(name.to_owned()));
                return Ok(());
            }
            // In brackets it is the end of an array's slice.
            Some(name) if self.open_brackets == 0 => {
                return Err(format!(
                    "`{token}` is not a value that can be bound; {}",
                    infill_core::text::suggest(name, names.iter().copied())
                ));
            }
            _ => {}
        }
        match pieces.last_mut() {
            Some(Piece::Sql(sql)) => sql.push_str(token),
            _ => pieces.push(Piece::Sql(token.to_owned())),
        }
        match token.to_ascii_uppercase().as_str() {
            word if verb.is_empty() && word.starts_with(char::is_alphabetic) => {
                (*verb, self.statement.line) = (word.to_owned(), line)
            }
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
        Ok(())
    }
}

fn check_control(Statement { line, verb, pieces }: &Statement) -> Result<(), (usize, String)> {
    let is_to_savepoint = matches!(&pieces[..], [Piece::Sql(sql)] if sql.split_whitespace().any(|word| word.eq_ignore_ascii_case("to")));
    match verb.as_str() {
        "ROLLBACK" if is_to_savepoint => Ok(()),
        "BEGIN" | "START" | "COMMIT" | "END" | "ROLLBACK" | "ABORT" => {
            Err((*line, format!("the file runs in one transaction already; remove its {verb}")))
        }
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each statement's line and the names that it binds.
    fn outline(sql: &str) -> String {
        let names = |it: &Statement| {
            it.pieces
                .iter()
                .filter_map(|it| {
                    if let Piece::Bound(name) = it { Some(format!(" {name}")) } else { None }
                })
                .collect::<String>()
        };
        match parse(sql, &["start", "key"]) {
            Ok(all) => all
                .iter()
                .map(|it| format!("{} {}{}", it.line, it.verb, names(it)))
                .collect::<Vec<_>>()
                .join(", "),
            Err((line, cause)) => format!("{line}: {cause}"),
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
