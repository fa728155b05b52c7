//! A program and its arguments.

use std::collections::BTreeMap;

use infill_wire::Result;

use super::template::{is_template, render};

#[derive(Clone, Debug, PartialEq)]
pub struct Command {
    /// The program and its arguments. A string in the configuration is `sh`, `-c` and that string.
    pub words: Vec<String>,
    /// The same before any `${VAR}` was read, so that no password is hashed into a version.
    pub written: Vec<String>,
    /// Written as a string, so that no template is expanded in it.
    pub is_shell: bool,
    /// Its file and line.
    pub place: String,
}

impl Command {
    pub fn render(&self, variables: &BTreeMap<String, String>) -> Result<Vec<String>> {
        if self.is_shell {
            return Ok(self.words.clone());
        }
        self.words.iter().map(|word| render(word, variables)).collect()
    }

    /// The program that it starts, where that can be told without running anything.
    pub fn program(&self) -> Option<&str> {
        let word =
            if self.is_shell { self.words[2].split_whitespace().next()? } else { &self.words[0] };
        let plain = |c: char| c.is_alphanumeric() || "/._-+".contains(c);
        let defines_function = self.is_shell && self.words[2].contains("()");
        let is_known = if self.is_shell { word.chars().all(plain) } else { !is_template(word) };
        (is_known && !defines_function).then_some(word)
    }

    /// The argument that a shell would read as code, as in `["bash", "-c", SCRIPT]`.
    pub fn script(&self) -> Option<&str> {
        let is_shell = |word: &String| {
            matches!(word.rsplit('/').next(), Some("sh" | "bash" | "dash" | "zsh" | "ksh" | "ash"))
        };
        let is_code_flag =
            |word: &String| word.starts_with('-') && !word.starts_with("--") && word.contains('c');
        let arguments = &self.words[self.words.iter().position(is_shell)? + 1..];
        let flag =
            arguments.iter().take_while(|word| !word.contains('.')).position(is_code_flag)?;
        arguments[flag..].iter().find(|word| !word.starts_with('-')).map(String::as_str)
    }
}
