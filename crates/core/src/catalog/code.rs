//! An asset's code: the texts that decide its rows, and the version that follows from them.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::AssetSpec;
use crate::text::{KeptText, StableHasher};

/// How many bytes of a hash make a version.
pub const VERSION_BYTES: usize = 6;

/// What an asset's version was worked out from.
#[derive(Clone, Debug, Default)]
pub struct Code {
    pub parts: Vec<CodePart>,
    /// A hash of what the parts mean, with the names in `mentions` left out.
    pub meaning: String,
    /// The assets that the code refers to by name, in order. They are kept apart from `meaning` so
    /// that a rename can be told from an edit.
    pub mentions: Vec<String>,
    pub legacy: LegacyVersion,
}

/// The version that release 0.1.0 gives to the same code, by which its builds are recognised.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LegacyVersion {
    pub version: String,
    /// A hash of the settings that today's version covers and that one does not, such as `env`.
    pub settings: String,
}

/// One file or setting of an asset's code.
#[derive(Clone, Debug)]
pub struct CodePart {
    /// The file's path, or the key in `infill.toml`.
    pub path: String,
    /// Which part of that it is, such as a macro's name. It is empty for the whole.
    pub section: String,
    /// A hash that changes only if the part can give other rows.
    pub meaning: String,
    /// With its secrets masked. It is absent for a file that is too large to keep, or is not text.
    pub text: Option<KeptText>,
}

/// A [`CodePart`] as the store lists it, with the hash of its text in place of the text.
#[derive(Debug, Serialize, Deserialize)]
pub struct ListedPart {
    pub path: String,
    pub section: String,
    pub meaning: String,
    pub text: Option<String>,
}

impl CodePart {
    /// A part in which every character counts.
    pub fn verbatim(path: &str, text: &str) -> Self {
        let text = KeptText::new(text.into());
        let meaning = text.hash.clone();
        Self { path: path.to_owned(), section: String::new(), meaning, text: Some(text) }
    }

    pub fn in_section(self, section: &str) -> Self {
        Self { section: section.to_owned(), ..self }
    }
}

impl Code {
    /// The version that this code would have if each asset that it mentions had the name that
    /// `name_of` gives.
    pub fn version_with_names<'a>(&'a self, name_of: impl Fn(&'a str) -> &'a str) -> String {
        if self.mentions.is_empty() {
            return self.meaning.clone();
        }
        let mut hasher = StableHasher::default();
        hasher.add(&self.meaning);
        for name in &self.mentions {
            hasher.add(name_of(name));
        }
        hasher.finish_hex(VERSION_BYTES)
    }

    /// The list of the parts as JSON, which a definition refers to.
    pub fn listing(&self) -> KeptText {
        let listed = |part: &CodePart| ListedPart {
            path: part.path.clone(),
            section: part.section.clone(),
            meaning: part.meaning.clone(),
            text: part.text.as_ref().map(|text| text.hash.clone()),
        };
        let parts: Vec<ListedPart> = self.parts.iter().map(listed).collect();
        KeptText::new(Arc::from(serde_json::json!(parts).to_string()))
    }
}

impl AssetSpec {
    /// Gives the asset `code`, and the version that follows from it.
    pub fn set_code(&mut self, code: Code) {
        self.version = code.version_with_names(|name| name);
        self.code = code;
    }
}
