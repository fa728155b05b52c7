//! Runs the examples of a page of the manual.
//!
//! A block whose first line is a comment naming a file is saved as that file. In a `console` block
//! each `$` line is run, and must print the lines under it, where `...` stands for anything.

use std::path::Path;

use super::{BINARY, Finished, Project};

/// Whether `text` is `pattern`, with any text in place of each `...`.
fn matches(text: &str, pattern: &str) -> bool {
    let Some((head, rest_of_pattern)) = pattern.split_once("...") else { return text == pattern };
    let Some(rest) = text.strip_prefix(head) else { return false };
    let mut tails = (0..=rest.len()).filter_map(|skipped| rest.get(skipped..));
    tails.any(|tail| matches(tail, rest_of_pattern))
}

/// The file that a block's first line names, as in `# infill.toml`.
fn file_named_by(block: &str) -> Option<&str> {
    let comment = block.lines().next()?.strip_prefix("# ")?;
    (comment.contains('.') && !comment.contains(' ')).then_some(comment)
}

impl Project {
    /// Runs a shell command in which `infill` is the binary under test, and returns all that it prints.
    pub fn shell(&self, command: &str) -> String {
        let binary_folder = Path::new(BINARY).parent().unwrap().display();
        let script = format!("exec 2>&1; PATH=\"{binary_folder}:$PATH\"; {command}");
        Finished::of(self.program("sh").args(["-c", &script])).stdout
    }

    /// Checks every example of a page, and calls `after` with each command once it has run.
    pub fn check_page(&self, page: &Path, mut after: impl FnMut(&str)) {
        let name = page.display();
        for block in std::fs::read_to_string(page).unwrap().split("```").skip(1).step_by(2) {
            let (language, body) = block.split_once('\n').unwrap();
            match file_named_by(body) {
                Some(file) => self.write(file, body),
                None => assert_ne!(language, "toml", "{name}: a TOML example names no file"),
            }
            if language != "console" {
                continue;
            }
            for example in format!("\n{body}").split("\n$ ").skip(1) {
                let (command, expected) = example.split_once('\n').unwrap_or((example, ""));
                let printed = self.shell(command);
                assert!(
                    matches(printed.trim_end(), expected.trim_end()),
                    "{name}: `{command}` printed:\n{printed}"
                );
                after(command);
            }
        }
    }
}
