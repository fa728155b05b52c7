//! Works out each asset's code, and the version whose change makes its built partitions stale.
//!
//! An asset that states a `version` has exactly that one. Otherwise the version is a hash of what
//! its builder means, then of the name and meaning of each code file in order of name, and then of
//! settings such as `env`. Names are relative to the file that lists them, so moving the project
//! changes nothing. For SQL and dbt the meaning leaves out comments and layout (see `meaning`).
//!
//! Versions are stored with each build. Any change to what is hashed, or to its order, would make
//! every partition of every user stale. That is also why the version that release 0.1.0 gives is
//! worked out beside today's: its builds are recognised by it.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::Arc;

use infill_core::catalog::{
    AssetSpec, Builder, Code, CodeFile, CodePart, Command, LegacyVersion, ProjectSpec,
    VERSION_BYTES,
};
use infill_core::decode::decode;
use infill_core::text::{KeptText, StableHasher};
use infill_wire::{Error, Result};
use serde_json::{Value, json};

use super::{Config, FileWatch, Secrets};
use crate::meaning::{SqlDialect, hash_sql, hash_sql_file};

const MAX_CODE_FILE_BYTES: u64 = 1 << 30;
/// A larger text counts towards the version like any other, but is not kept for diffs.
const MAX_KEPT_BYTES: usize = 256_000;
/// Once this much of the project's code files is kept, further ones are only hashed.
const MAX_KEPT_BYTES_IN_ALL: usize = 32_000_000;

/// Works out assets' code, and reads each file only once however many assets list it.
pub struct CodeReader<'a> {
    watch: &'a mut FileWatch,
    secrets: &'a Secrets,
    files: HashMap<PathBuf, ReadFile>,
    kept_bytes: usize,
    /// The masked form of each text, by the hash of the text as it is written.
    masked_texts: HashMap<String, KeptText>,
}

#[derive(Clone)]
struct ReadFile {
    hash_of_bytes: String,
    meaning: String,
    text: Option<KeptText>,
}

impl<'a> CodeReader<'a> {
    /// `secrets` should have learned all of the configuration's by now.
    pub fn new(watch: &'a mut FileWatch, secrets: &'a Secrets) -> Self {
        Self { watch, secrets, files: HashMap::new(), kept_bytes: 0, masked_texts: HashMap::new() }
    }

    /// Fails if one of the asset's code files is missing or unreadable.
    pub fn code_of(&mut self, spec: &AssetSpec) -> Result<Code> {
        let Some(code_files) = &spec.code_files else { return Ok(stated_code(&spec.version)) };
        let mut code = spec.builder.as_ref().map(code_of_builder).unwrap_or_default();
        let (mut meaning, mut legacy_version) = <(StableHasher, StableHasher)>::default();
        let written_code = spec.builder.as_ref().map(Builder::written_code).unwrap_or_default();
        for text in &written_code {
            legacy_version.add(text);
        }
        let builder_meanings = if code.meaning.is_empty() {
            &written_code
        } else {
            std::slice::from_ref(&code.meaning)
        };
        for text in builder_meanings {
            meaning.add(text);
        }
        for (path, file) in self.read_code_files(code_files)? {
            legacy_version.add(&path).add(file.hash_of_bytes);
            meaning.add(&path).add(&file.meaning);
            let section = String::new();
            code.parts.push(CodePart { path, section, meaning: file.meaning, text: file.text });
        }
        let mut settings = StableHasher::default();
        if !code.legacy.settings.is_empty() {
            settings.add(&code.legacy.settings);
        }
        for setting in &spec.code_settings {
            meaning.add(&setting.path).add(&setting.meaning);
            settings.add(&setting.path).add(&setting.meaning);
            code.parts.push(setting.clone());
        }
        for part in &mut code.parts {
            let text = part.text.take().filter(|kept| kept.text.len() <= MAX_KEPT_BYTES);
            part.text = text.map(|text| self.masked(text));
        }
        code.meaning = meaning.finish_hex(VERSION_BYTES);
        code.legacy = LegacyVersion {
            version: legacy_version.finish_hex(VERSION_BYTES),
            settings: settings.finish_hex(VERSION_BYTES),
        };
        Ok(code)
    }

    fn masked(&mut self, kept: KeptText) -> KeptText {
        let mask = || match self.secrets.mask(&kept.text) {
            Cow::Owned(masked) => KeptText::new(masked.into()),
            Cow::Borrowed(_) => kept.clone(),
        };
        self.masked_texts.entry(kept.hash.clone()).or_insert_with(mask).clone()
    }

    /// Each file that the patterns match, by its relative name.
    fn read_code_files(&mut self, code_files: &[CodeFile]) -> Result<BTreeMap<String, ReadFile>> {
        let mut files = BTreeMap::new();
        for CodeFile { dir, pattern, place } in code_files {
            let problem = |cause: String| {
                Error::invalid(format!(
                    "{place}: the code file `{pattern}` {cause}; paths are relative to this file"
                ))
            };
            let paths = self.watch.expand(dir, pattern);
            if paths.is_empty() {
                return Err(problem("matches no file".to_owned()));
            }
            for path in paths {
                let name = path.strip_prefix(dir).unwrap_or(&path).to_string_lossy().into_owned();
                let file = self
                    .read_file(path)
                    .map_err(|error| problem(format!("cannot be read: {error}")))?;
                files.insert(name, file);
            }
        }
        Ok(files)
    }

    fn read_file(&mut self, path: PathBuf) -> std::io::Result<ReadFile> {
        if let Some(file) = self.files.get(&path) {
            return Ok(file.clone());
        }
        let bytes = self.watch.read(&path, MAX_CODE_FILE_BYTES)?;
        if bytes.len() as u64 > MAX_CODE_FILE_BYTES {
            return Err(std::io::Error::other("it is over 1 GiB, so state a `version` instead"));
        }
        let hash_of_bytes = StableHasher::default().add(&bytes).finish_hex(32);
        let decoded = (bytes.len() <= MAX_KEPT_BYTES).then(|| decode(&bytes).checked().ok());
        let text =
            decoded.flatten().map(|decoded| decoded.text).filter(|text| !text.contains('\0'));
        let is_sql =
            path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("sql"));
        let meaning = match text.as_ref().filter(|_| is_sql) {
            Some(text) => hash_sql_file(text),
            None => hash_of_bytes.clone(),
        };
        self.kept_bytes += text.as_ref().map_or(0, String::len);
        let text = text.filter(|_| self.kept_bytes <= MAX_KEPT_BYTES_IN_ALL);
        let file =
            ReadFile { hash_of_bytes, meaning, text: text.map(|text| KeptText::new(text.into())) };
        self.files.insert(path, file.clone());
        Ok(file)
    }
}

fn stated_code(version: &str) -> Code {
    Code {
        parts: vec![CodePart::verbatim("version", version)],
        meaning: version.to_owned(),
        mentions: Vec::new(),
        legacy: LegacyVersion { version: version.to_owned(), settings: String::new() },
    }
}

/// The parts of a builder's code. The `meaning` is left empty if every character of it counts.
fn code_of_builder(builder: &Builder) -> Code {
    let command_part = |Command { words_as_written: words, is_shell, .. }: &Command| {
        let text = if *is_shell { words[2].clone() } else { json!(words).to_string() };
        CodePart::verbatim("command", &text)
    };
    // With a value on each line, a diff shows just the ones that have changed.
    let json_part = |key: &str, json: &Value| CodePart::verbatim(key, &format!("{json:#}"));
    let written_json_part =
        |key: &str, text: &str| json_part(key, &serde_json::from_str(text).unwrap_or_default());
    let parts = match builder {
        Builder::Dbt(model) => return model.code.clone(),
        Builder::Sql(sql) => {
            let meaning = hash_sql(&sql.text, &SqlDialect::postgres());
            let part =
                CodePart { meaning: meaning.clone(), ..CodePart::verbatim(&sql.file, &sql.text) };
            return Code { parts: vec![part], meaning, ..Code::default() };
        }
        Builder::Command(command) => vec![command_part(command)],
        Builder::Pipes(pipes) => vec![command_part(&pipes.command)],
        Builder::Kubernetes(job) => {
            let template = json_part("kubernetes", &job.template);
            job.command.iter().map(command_part).chain([template]).collect()
        }
        Builder::Airflow(airflow) => vec![written_json_part("airflow", &airflow.code_as_written)],
        Builder::Http(http) => vec![written_json_part("http", &http.code_as_written)],
    };
    Code { parts, ..Code::default() }
}

impl Config {
    /// Returns this configuration with the versions of the code as it is on disk now.
    ///
    /// While `infill.toml` is broken, the last good configuration stays in force. Without this, it
    /// would run edited code and record it under the old version.
    pub fn with_current_code(&self, watch: &mut FileWatch, secrets: &Secrets) -> Self {
        let is_dbt_outdated = self.project.specs.iter().find_map(|spec| match &spec.builder {
            Some(Builder::Dbt(model)) => {
                Some(crate::dbt::has_project_changed(&model.project, watch))
            }
            _ => None,
        });
        let mut code_reader = CodeReader::new(watch, secrets);
        let current = |spec: &Arc<AssetSpec>| {
            let mut spec = AssetSpec::clone(spec);
            spec.set_code(code_reader.code_of(&spec).unwrap_or_else(|_| stated_code("unreadable")));
            // Only dbt could say which models an edit touches, so none runs until it has.
            if let Some(Builder::Dbt(model)) = &mut spec.builder {
                model.is_outdated = is_dbt_outdated == Some(true);
            }
            Arc::new(spec)
        };
        let specs = self.project.specs.iter().map(current).collect();
        let project = Arc::new(ProjectSpec { specs, ..ProjectSpec::clone(&self.project) });
        Self { project, ..self.clone() }
    }
}
