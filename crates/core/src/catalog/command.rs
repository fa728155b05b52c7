//! A program and its arguments.

use std::collections::BTreeMap;

use infill_wire::Result;

use super::template::{is_template, render};

/// A command from the configuration, which gives it as an array of words or as a string for `sh`.
#[derive(Clone, Debug, PartialEq)]
pub struct Command {
    /// The program and its arguments. A string in the configuration is `sh`, `-c` and that string.
    pub words: Vec<String>,
    /// The words before any `${VAR}` was read, so that no password is hashed into a version.
    pub words_as_written: Vec<String>,
    /// It was written as a string. No template is expanded in it, since the shell would read the
    /// values as code.
    pub is_shell: bool,
    /// The file and line that configure it, for messages.
    pub place: String,
}

impl Command {
    /// The words to run, with their templates filled in from `variables`.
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
        let is_literal =
            |character: char| character.is_alphanumeric() || "/._-+".contains(character);
        // The first word of a script that defines a function may name that, and not a program.
        let defines_function = self.is_shell && self.words[2].contains("()");
        let is_known =
            if self.is_shell { word.chars().all(is_literal) } else { !is_template(word) };
        (is_known && !defines_function).then_some(word)
    }

    /// The argument that a shell would read as code, as in `["bash", "-c", SCRIPT]`.
    pub fn shell_script(&self) -> Option<&str> {
        let is_shell = |word: &String| {
            matches!(word.rsplit('/').next(), Some("sh" | "bash" | "dash" | "zsh" | "ksh" | "ash"))
        };
        let is_code_flag =
            |word: &String| word.starts_with('-') && !word.starts_with("--") && word.contains('c');
        let arguments = &self.words[self.words.iter().position(is_shell)? + 1..];
        // A word with a dot is taken for a script's file, and any flags after it are the script's.
        let flag =
            arguments.iter().take_while(|word| !word.contains('.')).position(is_code_flag)?;
        arguments[flag..].iter().find(|word| !word.starts_with('-')).map(String::as_str)
    }
}
