//! Runs the manual's examples, each page in a folder of its own.
//!
//! A block whose first line is a comment naming a file is saved as that file. In a `console` block
//! each `$` line is run, and must print the lines under it, where `...` stands for anything.

use std::path::Path;

use crate::support::*;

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

/// Runs a shell command in which `infill` is the binary under test, and returns all that it prints.
fn run_in_shell(project: &Project, command: &str) -> String {
    let binary_folder = Path::new(BINARY).parent().unwrap();
    let path = format!("{}:{}", binary_folder.display(), std::env::var("PATH").unwrap());
    let script = format!("exec 2>&1; {command}");
    Finished::of(project.program("sh").args(["-c", &script]).env("PATH", path)).stdout
}

/// Checks every example of a page, and returns how many commands that took.
fn check_page(page: &Path) -> usize {
    let (project, name, mut commands) = (Project::empty(), page.display(), 0);
    for block in std::fs::read_to_string(page).unwrap().split("```").skip(1).step_by(2) {
        let (language, body) = block.split_once('\n').unwrap();
        match file_named_by(body) {
            Some(file) => project.write(file, body),
            None => assert_ne!(language, "toml", "{name}: a TOML example names no file"),
        }
        if language != "console" {
            continue;
        }
        for example in format!("\n{body}").split("\n$ ").skip(1) {
            let (command, expected) = example.split_once('\n').unwrap_or((example, ""));
            let printed = run_in_shell(&project, command);
            assert!(
                matches(printed.trim_end(), expected.trim_end()),
                "{name}: `{command}` printed:\n{printed}"
            );
            commands += 1;
        }
    }
    commands
}

#[test]
fn every_example_in_the_manual_does_what_it_says() {
    let files = std::fs::read_dir(in_repository("docs")).unwrap().flatten().map(|file| file.path());
    let pages = files.filter(|file| file.extension().is_some_and(|extension| extension == "md"));
    let commands: usize = pages.map(|page| check_page(&page)).sum();
    assert!(commands > 20, "the manual's examples were not found");
}
