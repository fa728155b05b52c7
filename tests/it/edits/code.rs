//! Which edits change an asset's code version, and how `why` shows them.

use serde_json::json;

use crate::support::*;

#[test]
fn env_counts_as_it_is_written_and_a_secret_does_not() {
    let env = "env = { RATE = '1', PLACE = '${PLACE}', API_TOKEN = 'first-secret' }";
    let mut project =
        Project::new(format!("project.secrets = ['*_TOKEN']\n{}", daily("a", 1, env)));
    project.env.push(("PLACE", "here".to_owned()));
    project.json("run a");
    project.env.push(("PLACE", "there".to_owned()));
    project.edit("infill.toml", "first-secret", "second-secret");
    assert_eq!(project.grid("a"), "#");

    project.edit("infill.toml", "RATE = '1'", "RATE = '2'");
    assert_eq!(project.grid("a"), "c");
    let change = &project.json("why a 2024-01-01")["code_change"][0];
    assert_eq!(change["path"], "env");
    assert_says(change["diff"].as_str().unwrap(), "-RATE = \"1\"\n+RATE = \"2\"\n");
    assert!(!project.stored().contains("-secret"));
}

#[test]
fn comments_and_layout_in_sql_change_nothing_but_strings_hints_and_the_database_do() {
    let project = Project::new(daily_without_command("a", 1, "database = 'one.db'\nsql = 'a.sql'"));
    project.write("a.sql", "SELECT 1 + 2, 'a  b';");
    project.json("run a");
    for (sql, expected) in [
        ("-- Adds.\r\nSELECT\r\n\t1+2, /* two */ 'a  b';\r\n", "#"),
        ("SELECT 1 + 2, 'a b';", "c"),
        ("SELECT /*+ FULL(a) */ 1 + 2, 'a  b';", "c"),
        ("SELECT 1 + 2, 'a  b';", "#"),
    ] {
        project.write("a.sql", sql);
        assert_eq!(project.grid("a"), expected, "{sql}");
    }
    project.edit("infill.toml", "one.db", "two.db");
    assert_eq!(column(&project.json("why a 2024-01-01")["code_change"], "path"), ["database"]);
}

/// `b` reads `a`, whose code is the folder `code`. Both are built.
fn with_code_in_a_folder() -> Project {
    let project = Project::new(format!(
        "project.secrets = ['VENDOR_KEY']\n{}{}",
        daily("a", 1, "code_files = ['code']"),
        daily("b", 1, "depends_on = ['a']")
    ));
    project.write("code/rate.py", "rate = 1\nkey = 'hunter2-hunter2'\n");
    project.write("code/model.bin", b"\x00\xff");
    project.write("code/same.py", "pass\n");
    project.json("run *");
    project
}

#[test]
fn why_shows_a_masked_diff_from_downstream_and_only_names_a_binary_file() {
    let mut project = with_code_in_a_folder();
    project.env.push(("VENDOR_KEY", "hunter2-hunter2".to_owned()));
    project.edit("code/rate.py", "rate = 1", "rate = 2");
    project.write("code/model.bin", b"\x00\xfe");
    let diff =
        "--- code/rate.py\n+++ code/rate.py\n@@ -1,2 +1,2 @@\n-rate = 1\n+rate = 2\n key = '***'\n";
    assert_eq!(
        project.json("why b 2024-01-01")["code_change"],
        json!([
            { "path": "code/model.bin", "diff": "It has changed, and is too large to show or is not text.\n" },
            { "path": "code/rate.py", "diff": diff },
        ])
    );
    assert_says(project.run("why b 2024-01-01").stdout, "  -rate = 1\n  +rate = 2\n");
}

#[cfg(feature = "ssr")]
#[test]
fn only_an_operator_is_shown_code() {
    let project = with_code_in_a_folder();
    project.edit("code/rate.py", "rate = 1", "rate = 2");
    let tokens = [project.token("ada", "operator"), project.token("bo", "viewer")];
    let server = Server::start(&project, 0);
    for request in
        ["GET /api/v1/assets/b/why?key=2024-01-01", "GET /assets/b?p=2024-01-01&tab=details"]
    {
        let shows_code = |token: &String| {
            let answer = server.ask(request, &[&format!("Authorization: Bearer {token}")], "");
            assert_says(&answer.body, "was built with code");
            answer.body.contains("rate = 2")
        };
        assert_eq!(tokens.each_ref().map(shows_code), [true, false], "{request}");
    }
}
