//! What the reader accepts, what its errors say, and what a code version depends on.

use infill_core::time::UnixSeconds;
use proptest::prelude::*;

use super::{instant, parse_graph, repository_file, seeded_cases};
use crate::{Config, FileWatch, Secrets, json_schema};

/// A valid configuration, which the tests edit.
const CLEAN: &str = r#"[project]
timezone = "America/New_York"

[assets.a]
partitions = { every = "day", start = "2013-01-01", end = "2013-02-01T00:00", keys = ["1", "EWR"] }
command = """
echo one
echo two"""
timeout = "90s"
batch = 2

[assets.b]
depends_on = ["a"]
"#;

fn now() -> UnixSeconds {
    instant("2024-01-01T00:00:00Z")
}

/// Writes the files into a new folder, and loads its `infill.toml`.
fn load(files: &[(&str, &[u8])]) -> infill_wire::Result<Config> {
    let dir = tempfile::tempdir().unwrap();
    for (name, bytes) in files {
        let path = dir.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, bytes).unwrap();
    }
    Config::load(
        &dir.path().join("infill.toml"),
        now(),
        &mut FileWatch::default(),
        &Secrets::default(),
    )
}

#[test]
fn files_as_people_save_them_read_like_a_clean_one() {
    let meaning = |bytes: &[u8]| {
        let specs = load(&[("infill.toml", bytes)]).unwrap().project.specs.clone();
        let (a, b) = (&specs[0], &specs[1]);
        (
            a.time.clone(),
            a.keys.clone(),
            a.version.clone(),
            a.timeout,
            a.batch,
            b.depends_on[0].asset.clone(),
        )
    };
    let utf16 =
        format!("\u{FEFF}{CLEAN}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    assert_eq!(meaning(&utf16), meaning(CLEAN.as_bytes()));
    let edits = [
        ("[project]", "\u{FEFF}[project]"),
        ("\n", "\r\n"),
        ("\"2013-01-01\"", "2013-01-01"),
        ("\"2013-01-01\"", "20130101"),
        ("\"2013-01-01\"", "\"2013/1/1\""),
        ("\"2013-02-01T00:00\"", "2013-02-01 00:00:00"),
        ("\"2013-02-01T00:00\"", "2013-02-01T05:00:00Z"),
        ("\"day\"", "\"Daily\""),
        ("\"day\"", "\" 1d \""),
        ("America/New_York", "america/new york"),
        ("\"1\"", "1"),
        ("\"90s\"", "\"1m 30s\""),
        ("batch = 2", "batch = \"2\""),
        ("[\"a\"]", "\"a\""),
    ];
    for (clean, typed) in edits {
        assert_eq!(
            meaning(CLEAN.replace(clean, typed).as_bytes()),
            meaning(CLEAN.as_bytes()),
            "{typed}"
        );
    }
}

#[test]
fn holidays_as_spreadsheets_save_them_read_like_a_clean_list() {
    let config = "calendars.x.except_from = 'days.csv'\nassets.a.partitions = { every = 'day', start = 2013, calendar = 'x' }";
    let axis = |text: &str| {
        let loaded = load(&[("infill.toml", config.as_bytes()), ("days.csv", text.as_bytes())]);
        loaded.map(|config| config.project.specs[0].time.clone()).map_err(|error| error.message)
    };
    let clean = axis("2013-03-29\n2013-12-25\n").unwrap();
    assert_ne!(axis("2013-03-29\n").unwrap(), clean);
    for saved in [
        "\u{FEFF}Date\r\n\r\n2013/12/25\r\n20130329\r\n2013-03-29\r\n",
        "Holidays 2013-2014;\n;\nDay;Name\n29.03.2013;Good Friday, in spring\n25.12.2013;Christmas\n",
        "name,date\n\"Friday, Good\",\"3/29/2013\"\nChristmas,2013-12-25 00:00:00",
        "# From the exchange\n2013-03-29 Good Friday\n  2013-12-25\n",
        "29 March 2013,Good Friday\n\"Dec 25, 2013\",Christmas\n",
        "1\t2013-03-29\n2\t2013-12-25\t\n",
    ] {
        assert_eq!(axis(saved).as_ref(), Ok(&clean), "{saved}");
    }
    for (saved, expected) in [
        ("Date\n\n2013-03-29\n01/04/2013\n", "days.csv:4: `01/04/2013` is ambiguous"),
        ("2013-02-30\n2013-03-29\n", "days.csv:1: `2013-02-30` is not on the calendar"),
        ("29 März 2013\n2013-12-25\n", "days.csv:1: `29 März 2013` is not a date"),
        ("2013-03-29\nChristmas\n", "days.csv:2: `Christmas` is not a date"),
        ("2013-03-29,2013-12-25\n", "days.csv:1: it has both"),
        ("2013-03-29,\"Good Friday\n2013-12-25\n", "line 1 has a quote that it does not close"),
        ("Date\n", "has no dates"),
    ] {
        let message = axis(saved).unwrap_err();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn errors_name_the_line_the_cause_and_the_fix() {
    let edits = [
        ("batch = 2", "batch = ", "infill.toml:10: this is not valid TOML"),
        (
            "batch = 2",
            "bacth = 2",
            "infill.toml:10: `bacth` is not a key that belongs here; did you mean `batch`?",
        ),
        (
            "batch = 2",
            "batch = 0",
            "infill.toml:10: `batch` must be a whole number, 1 or more, not 0",
        ),
        (
            "batch = 2",
            "pool = 'big'",
            "infill.toml:10: `pool` names `big`, which is not declared under [pools]",
        ),
        (
            "batch = 2",
            "code_files = ['gone.sh']",
            "infill.toml:10: the code file `gone.sh` cannot be read",
        ),
        ("batch = 2", "check = ['echo', '{{ start_dat }}']", "did you mean `start_date`?"),
        (
            "batch = 2",
            "check = ['bash', '-ec', 'echo {{ key }}']",
            "infill.toml:10: `check` would expand a template into shell code",
        ),
        ("batch = 2", "params = { a = 1, A = 2 }", "would be one variable"),
        (
            "[assets.b]",
            "[asset.b]",
            "infill.toml:12: `asset` is not a key that belongs here; did you mean `assets`?",
        ),
        ("[assets.b]", "[assets.'../b']", "infill.toml:12: `../b` cannot name an asset"),
        ("[\"a\"]", "[\"aa\"]", "infill.toml:13: there is no asset `aa`; did you mean `a`?"),
        (
            "[\"a\"]",
            "[{ asset = 'a', offsets = [0, -6] }]",
            "infill.toml:13: `offsets` must be [first, last] with the earlier first",
        ),
        (
            "[\"a\"]",
            "[{ asset = 'a', offsets = [-1, 0] }]",
            "infill.toml:13: `offsets` need a time axis at both ends, and b has none",
        ),
        (
            "New_York",
            "New_Yrok",
            "infill.toml:2: in `timezone`: `America/New_Yrok` is not a time zone; did you mean \"America/New_York\"?",
        ),
        ("\"day\"", "\"7m\"", "infill.toml:5: in `every`: `7m` does not divide a day evenly"),
        ("every = \"day\"", "cron = '0 0 30 2 *'", "never comes"),
        ("every = \"day\"", "cron = '0 0 * *'", "write five fields"),
        ("every = \"day\", ", "", "infill.toml:5: `start` needs a period"),
        ("2013-01-01", "01/02/2013", "infill.toml:5: in `start`: `01/02/2013` is ambiguous"),
        ("2013-02-01T00:00", "2012-01-01", "`end` leaves no whole partition"),
        ("\"EWR\"", "\"1\"", "`keys` lists `1` twice"),
        (
            "keys =",
            "calendar = 'x', keys =",
            "infill.toml:5: `calendar` names `x`, which is not declared",
        ),
        (
            "\"day\"",
            "'month', calendar = 'x'",
            "infill.toml:5: `calendar` leaves out days, and these",
        ),
        (
            "[project]",
            "calendars.x.days = ['mon', 'fry']\n[project]",
            "infill.toml:1: in `days`: `fry` is not a day",
        ),
        ("[project]", "calendars.x.days = []\n[project]", "infill.toml:1: `days` is empty"),
        ("[project]", "calendars.x.except = ['2013-03']\n[project]", "`2013-03` is not one day"),
        (
            "[project]",
            "calendars.x = { except = 2013-03-01, also = 2013-03-01 }\n[project]",
            "and so has `except`",
        ),
        (
            "[project]",
            "calendars.x.except_from = 'gone.txt'\n[project]",
            "names gone.txt, which cannot be read",
        ),
        ("keys =", "keep = '0d', keys =", "infill.toml:5: `keep` must be above zero"),
        (
            "\"EWR\"",
            "{ key = 'a', start = 2013-02-01, end = 2013-01-01 }",
            "ends on 2013-01-01, before it starts",
        ),
        ("\"EWR\"", "{ start = 2013-02-01 }", "infill.toml:5: `keys` has a table without `key`"),
        ("[\"1\", \"EWR\"]", "{ a = ['x|y'] }", "a bar separates the values of named axes"),
        ("[\"1\", \"EWR\"]", "{ 'a b' = ['x'] }", "cannot have the axis `a b`"),
        ("[\"1\", \"EWR\"]", "{ a = [1], A = [1] }", "`keys` has `a` twice"),
        (
            "[\"1\", \"EWR\"]",
            "{ a = [1], b = [1], c = [1], d = [1], e = [1] }",
            "has 5 named axes, and may have 1 to 4",
        ),
        (
            "keys = [\"1\", \"EWR\"]",
            "keys_from = { command = 'x', columns = ['key', 'region'] }",
            "either `key` or",
        ),
        ("batch = 2", "check = ['echo', '{{ key_region }}']", "key_region"),
        (
            "[\"a\"]",
            "[{ asset = 'a', last = 0 }]",
            "infill.toml:13: `last` must be a whole number, 1 or more",
        ),
        (
            "batch = 2",
            "depends_on = [{ asset = 'a', last = 3 }]",
            "infill.toml:10: `last` is for an asset without time",
        ),
        ("\"90s\"", "90", "infill.toml:9: `timeout` must be a duration"),
    ];
    for (clean, typed, expected) in edits {
        let message = parse_graph(&CLEAN.replace(clean, typed), now()).unwrap_err().message;
        assert!(message.contains(expected), "{typed}: {message}");
    }
    // An asset that is too large is refused by itself, so that the others can still be used.
    let oversized =
        CLEAN.replace("\"day\", start = \"2013-01-01\"", "\"1m\", start = \"2001-01-01\"");
    let graph = parse_graph(&oversized, now()).unwrap();
    let message = graph.check_size(graph.catalog.find("a").unwrap()).unwrap_err().message;
    assert!(message.contains("the limit is 10,000,000 per asset"), "{message}");
}

#[test]
fn defaults_fill_gaps_and_included_files_run_in_their_own_folder() {
    let main = b"include = ['teams/*.toml']\n[defaults]\nbatch = 7\nenv = { A = 'a', B = 'b' }\n[assets.top]\nbatch = 2";
    let team = b"pools.theirs = 1\n[assets.low]\ndepends_on = ['top']\nenv = { B = 'own' }\npool = 'theirs'\ncode_files = ['x.sh']";
    let config =
        load(&[("infill.toml", main), ("teams/one.toml", team), ("teams/x.sh", b"")]).unwrap();
    let (top, low) = (&config.project.specs[0], &config.project.specs[1]);
    assert_eq!((top.batch, low.batch), (2, 7));
    assert_eq!(low.env.values().collect::<Vec<_>>(), ["a", "own"]);
    assert_eq!(low.dir, config.dir.join("teams"));

    let twice =
        load(&[("infill.toml", main), ("teams/one.toml", b"\n[assets.top]")]).unwrap_err().message;
    assert!(
        twice.contains("teams/one.toml:2: `top` is also declared at")
            && twice.contains("infill.toml:5"),
        "{twice}"
    );
}

#[test]
fn the_version_follows_the_command_and_code_files_alone_unless_it_is_stated() {
    let version = |keys: &str, script: &[u8], other: &str| {
        let toml = format!("[assets.a]\ncode_files = ['src']\n{keys}");
        load(&[("infill.toml", toml.as_bytes()), ("src/a.py", script), (other, b"")])
            .unwrap()
            .project
            .specs[0]
            .version
            .clone()
    };
    let first = version("command = 'x'", b"1", "notes.txt");
    assert_eq!(
        first,
        version("command = 'x'\nbatch = 9\nparams.a = 1", b"1", "src/__pycache__/a.pyc")
    );
    assert_ne!(first, version("command = 'y'", b"1", "notes.txt"));
    assert_ne!(first, version("command = 'x'", b"2", "notes.txt"));
    assert_ne!(first, version("command = 'x'", b"1", "src/deep/b.py"));
    assert_eq!(version("command = 'x'\nversion = 2", b"1", "notes.txt"), "2");
}

#[test]
fn the_manual_explains_every_key_in_the_schema() {
    fn keys(schema: &serde_json::Value, found: &mut Vec<String>) {
        found.extend(
            schema["properties"].as_object().into_iter().flatten().map(|(key, _)| key.clone()),
        );
        let children = schema
            .as_object()
            .into_iter()
            .flat_map(|object| object.values())
            .chain(schema.as_array().into_iter().flatten());
        children.for_each(|child| keys(child, found));
    }
    let mut found = Vec::new();
    keys(&json_schema(), &mut found);
    assert!(found.contains(&"offsets".to_owned()));
    let manual = repository_file("docs/configuration.md");
    found.retain(|key| !manual.contains(&format!("| `{key}` |")));
    assert_eq!(found, [""; 0]);
}

/// Pieces of text that are likely to upset a reader of TOML.
const JUNK: &[&str] = &[
    "",
    "é",
    "[",
    "]",
    "{",
    "\"",
    "\n",
    "-1",
    "99999999999999999999",
    "=",
    "[]",
    "{}",
    "{{",
    "\0",
    ".",
];

proptest! {
    #![proptest_config(seeded_cases(2000))]

    #[test]
    fn no_damage_to_a_file_makes_the_reader_panic(
        start in 0..CLEAN.len(),
        length in 0..12_usize,
        junk in prop::sample::select(JUNK),
    ) {
        let mut text = CLEAN.to_owned();
        text.replace_range(start..CLEAN.len().min(start + length), junk);
        if let Err(error) = parse_graph(&text, now()) {
            prop_assert!(error.message.starts_with("infill.toml:"), "{}", error);
        }
    }
}
