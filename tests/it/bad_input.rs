//! Bad requests and bad projects are refused with a clear message, and leave nothing behind.

use serde_json::json;

use crate::support::*;

#[test]
fn a_bad_request_gets_a_clear_error_and_stores_nothing() {
    let project = Project::new(daily("a", 5, "params = { mode = 'fast' }"));
    let cases = [
        ("launch a -p 2024-01-04..2024-01-02", "the range is reversed"),
        ("launch a -p ~", "the selection is empty"),
        ("launch a -p 2023", "`2023` matches no partition: a has 2024-01-01..2024-01-05"),
        ("launch a -p 03/04/2024", "ambiguous"),
        ("launch aa", "there is no asset `aa`; did you mean `a`?"),
        ("launch tag:raw", "no asset has the tag `raw`"),
        ("launch a --param mdoe=slow", "did you mean `mode`?"),
        ("launch a --param mode", "NAME=VALUE"),
        ("launch a --concurrency 0", "--concurrency must be at least 1"),
        ("launch a --rate fast", "--rate: `fast` is not a rate"),
        ("launch a --budget -3", "--budget: `-3` is not an amount"),
        ("launch a --only broken", "not one of materialized, stale, failed, missing"),
        ("run", "<ASSETS>"),
        ("run a --backfill 1", "cannot be used with"),
        ("mark a -p 2023 --as missing", "matches no partition"),
        ("why a 2024-01", "matches 5 partitions of a; name one"),
        ("cancel 7", "there is no backfill 7"),
        ("wait 7", "there is no backfill 7"),
        ("logs 7", "there is no run 7"),
        ("status --config elsewhere.toml", "cannot read elsewhere.toml"),
        ("serve --listen 0.0.0.0:0", "is not a loopback address"),
    ];
    for (args, expected) in cases {
        assert_says(project.refuses(args), expected);
    }
    assert_eq!((project.json("backfills"), &*project.grid("a")), (json!([]), "....."));
    assert_eq!(project.json("run a")["id"], 1);
}

#[test]
fn a_broken_configuration_is_refused_by_file_and_line_before_a_store_is_made() {
    let cases = [
        ("[assets.a\n", "infill.toml:1: this is not valid TOML"),
        (
            "[assets.a]\ncomand = 'true'",
            "infill.toml:2: `comand` is not a key that belongs here; did you mean `command`?",
        ),
        (
            "[assets.a]\ndepends_on = ['b']\n[assets.b]\ndepends_on = ['a']",
            "infill.toml:4: this makes a cycle, a -> b -> a",
        ),
    ];
    for (config, expected) in cases {
        let project = Project::new(config);
        for args in ["check", "run a", SERVE] {
            assert_says(project.refuses(args), expected);
        }
        assert!(!project.path(".infill").exists());
    }
    assert_says(Project::empty().refuses("status"), "run `infill init`");
}

#[test]
fn a_missing_program_is_refused_before_the_launch() {
    let cases = [
        (
            "['no-such-program']",
            "infill.toml:2: the program `no-such-program` of a is not on the PATH",
        ),
        ("'no-such-program --flag'", "is not on the PATH"),
        ("['./gone.sh']", "does not exist"),
        ("['./job.sh']", "run chmod +x"),
    ];
    for (command, expected) in cases {
        let project = Project::new(format!("[assets.a]\ncommand = {command}"));
        assert_says(project.refuses("check"), expected);
        assert_says(project.refuses("run a"), expected);
        assert_eq!(project.json("backfills"), json!([]));
    }
    Project::new("assets.a.command = 'if true; then cd .; fi'").json("run a");
}

#[test]
fn a_port_in_use_is_named() {
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let (project, address) = (Project::new(daily("a", 1, "")), taken.local_addr().unwrap());
    assert_says(
        project.refuses(&format!("serve --listen {address}")),
        &format!("--listen: {address} is in use"),
    );
    assert!(!project.path(".infill").exists());
}
