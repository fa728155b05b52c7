//! Runs the manual's examples, each page in a folder of its own.

use crate::support::*;

#[test]
fn every_example_in_the_manual_does_what_it_says() {
    let files = std::fs::read_dir(in_repository("docs")).unwrap().flatten().map(|file| file.path());
    let pages = files.filter(|file| file.extension().is_some_and(|extension| extension == "md"));
    let mut commands = 0;
    // The page on dbt needs a warehouse, and is run by `dbt/week.rs`.
    for page in pages.filter(|page| !page.ends_with("dbt.md")) {
        Project::empty().check_page(&page, |_| commands += 1);
    }
    assert!(commands > 20, "the manual's examples were not found");
}
