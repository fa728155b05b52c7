//! One file of the configuration, and the line at which each of its bytes lies.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use infill_wire::{Error, Result};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::limits::{LimitExceeded, check_limits};
use super::quote::quote_without_secrets;
use super::{SecretNames, Setting};
use crate::Secrets;

/// The text of `infill.toml`, or of a file that it includes.
pub struct ConfigFile {
    path: PathBuf,
    /// The absolute path of its folder, from which relative paths in it start.
    pub dir: PathBuf,
    /// The file's name in messages.
    name: String,
    pub(super) text: String,
    /// The byte offset at which each line starts.
    line_starts: Vec<usize>,
    /// Which environment variables are secret. It is set once `[project]` has been read.
    pub secret_names: OnceCell<SecretNames>,
    /// Learns each secret value that the file turns out to hold.
    pub secrets: Secrets,
}

impl ConfigFile {
    pub fn new(path: &Path, text: String, secrets: &Secrets) -> Self {
        let absolute = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
        let here = std::env::current_dir().unwrap_or_default();
        let line_ends = text.match_indices('\n').map(|(index, _)| index + 1);
        Self {
            dir: absolute.parent().unwrap_or(&absolute).to_owned(),
            name: path.strip_prefix(here).unwrap_or(path).display().to_string(),
            line_starts: std::iter::once(0).chain(line_ends).collect(),
            secret_names: OnceCell::new(),
            secrets: secrets.clone(),
            path: absolute,
            text,
        }
    }

    /// Takes the secret names of `main`, and names this file in messages by its path from there.
    pub fn included_by(mut self, main: &Self) -> Self {
        self.secret_names = main.secret_names.clone();
        if let Ok(relative) = self.path.strip_prefix(&main.dir) {
            self.name = Path::new(&main.name).with_file_name(relative).display().to_string();
        }
        self
    }

    pub fn has_path(&self, path: &Path) -> bool {
        self.path == path
    }

    /// Parses the text into a tree, which borrows from it.
    pub fn parse(&self) -> Result<Spanned<DeValue<'_>>> {
        if let Err(LimitExceeded { offset, message }) = check_limits(&self.text) {
            return Err(Error::invalid(format!("{}: {message}", self.place(offset))));
        }
        let table = DeTable::parse(&self.text).map_err(|error| {
            let offset = error.span().map_or(0, |span| span.start);
            let line = self.text[self.line_starts[self.line(offset) - 1]..].lines().next();
            Error::invalid(format!(
                "{}: this is not valid TOML ({}); fix the line `{}`",
                self.place(offset),
                error.message().trim(),
                quote_without_secrets(line.unwrap_or_default().trim(), 120, &self.secrets)
            ))
        })?;
        Ok(Spanned::new(0..0, DeValue::Table(table.into_inner())))
    }

    /// The whole file as a setting. `value` is what [`Self::parse`] returned.
    pub fn root<'a>(&'a self, value: &'a Spanned<DeValue<'a>>) -> Setting<'a> {
        Setting::root(self, value)
    }

    /// The line that holds a byte offset, counted from 1.
    fn line(&self, offset: usize) -> usize {
        self.line_starts.partition_point(|start| *start <= offset)
    }

    /// The `file:line` of a byte offset.
    pub(super) fn place(&self, offset: usize) -> String {
        format!("{}:{}", self.name, self.line(offset))
    }
}
