//! Runs the manual's examples, each page in a folder of its own.
//!
//! A block whose first line is a comment naming a file is saved as that file. In a `console` block
//! each `$` line is run, and must print the lines under it, where `...` stands for anything.

use std::path::Path;

use crate::support::*;

fn matches(text: &str, pattern: &str) -> bool {
    match pattern.split_once("...") {
        None => text == pattern,
        Some((head, rest)) => text.strip_prefix(head).is_some_and(|text| {
            (0..=text.len()).filter_map(|at| text.get(at..)).any(|text| matches(text, rest))
        }),
    }
}

/// Returns how many commands it ran.
fn run_page(page: &Path) -> usize {
    let project = Project::empty();
    let path = format!(
        "{}:{}",
        Path::new(BINARY).parent().unwrap().display(),
        std::env::var("PATH").unwrap()
    );
    let mut commands = 0;
    for block in std::fs::read_to_string(page).unwrap().split("```").skip(1).step_by(2) {
        let (language, body) = block.split_once('\n').unwrap();
        let file = body
            .lines()
            .next()
            .and_then(|line| line.strip_prefix("# "))
            .filter(|it| it.contains('.') && !it.contains(' '));
        if let Some(file) = file {
            project.write(file, body);
        }
        assert!(
            language != "toml" || file.is_some(),
            "{}: a TOML example names no file",
            page.display()
        );
        for example in format!("\n{body}").split("\n$ ").skip(1).filter(|_| language == "console") {
            let (command, expected) = example.split_once('\n').unwrap_or((example, ""));
            let printed = Finished::of(
                project
                    .program("sh")
                    .args(["-c", &format!("exec 2>&1; {command}")])
                    .env("PATH", &path),
            )
            .stdout;
            assert!(
                matches(printed.trim_end(), expected.trim_end()),
                "{}: `{command}` printed:\n{printed}",
                page.display()
            );
            commands += 1;
        }
    }
    commands
}

#[test]
fn every_example_in_the_manual_does_what_it_says() {
    let pages =
        std::fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("docs")).unwrap().flatten();
    let pages =
        pages.map(|page| page.path()).filter(|page| page.extension().is_some_and(|it| it == "md"));
    assert!(pages.map(|page| run_page(&page)).sum::<usize>() > 20);
}
