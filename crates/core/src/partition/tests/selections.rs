use infill_wire::Result;

use crate::catalog::Graph;
use crate::catalog::testing::{chance, for_each_seed, graph, pick};
use crate::partition::{PartitionSet, Span};

fn assets() -> Graph {
    let toml = r#"
        project.timezone = "America/New_York"
        [assets]
        hourly.partitions = { every = "hour", start = "2013-01-01" }
        daily.partitions = { every = "day", start = "2013-01-01", keys = ["EWR", "JFK", "a,b", 'x|"y"*'] }
        tokyo.partitions = { every = "day", start = "2013-01-01", timezone = "Asia/Tokyo" }
        tenants.partitions = { keys = ["EWR", "2013", "eu-1", "eu-2", "a..b"] }
        single = {}
        later.partitions = { every = "day", start = "2020-01-01" }
    "#;
    graph(toml, "2013-12-31T17:00:00Z")
}

/// What each asset gets, as a selection, then the warnings.
fn select(names: &str, text: &str) -> Result<(Vec<String>, Vec<String>)> {
    let graph = assets();
    let ids: Vec<usize> = names.split(' ').map(|name| graph.catalog.find(name).unwrap()).collect();
    let selected = graph.select(&ids, text)?;
    let shown = |(id, set): &(usize, PartitionSet)| {
        format!("{} {}", set.len(), graph.asset(*id).space.selection(set))
    };
    Ok((selected.sets.iter().map(shown).collect(), selected.warnings))
}

#[track_caller]
fn check(names: &str, text: &str, expected: &[&str]) {
    assert_eq!(
        select(names, text),
        Ok((expected.iter().map(|it| it.to_string()).collect(), vec![])),
        "{text}"
    );
}

#[track_caller]
fn refuse(names: &str, text: &str, expected: &str) {
    let message = select(names, text).unwrap_err().message;
    assert!(message.contains(expected), "{text}: {message}");
}

#[test]
fn terms_pick_what_they_overlap() {
    check("hourly", "2013-03", &["743 2013-03-01T00:00-05:00..2013-03-31T23:00-04:00"]);
    check("daily", "2013-05-11..2013-05-13|EWR", &["3 2013-05-11..2013-05-13|EWR"]);
    check("daily", "[2013-05-11...2013-05-13]|EWR", &["3 2013-05-11..2013-05-13|EWR"]);
    check(
        "daily",
        "2013-12-29..|JFK, ..2013-01-02|EWR",
        &["4 2013-01-01..2013-01-02|EWR,2013-12-29..2013-12-30|JFK"],
    );
    check("daily", "|J*", &["364 2013-01-01..2013-12-30|JFK"]);
    check("daily", "2013-03-10T05:00|*", &["4 2013-03-10"]);
    check("daily", "last 7d|EWR", &["7 2013-12-24..2013-12-30|EWR"]);
    check("hourly", "Last 2 hours", &["2 2013-12-31T10:00-05:00..2013-12-31T11:00-05:00"]);
    check("daily", r#"2013-01-01|"a,b""#, &[r#"1 2013-01-01|"a,b""#]);
    check("tenants", r#"eu-*, 2013, "a..b""#, &[r#"4 2013,eu-1,eu-2,"a..b""#]);
    check("single", "", &["1 "]);
    check("single", "\"\"", &["1 "]);
    check("later", "", &["0 "]);
}

#[test]
fn each_asset_reads_a_term_in_its_own_zone_unless_it_has_an_offset() {
    check("daily tokyo", "2013-03-10T20:00|EWR", &["1 2013-03-10|EWR", "1 2013-03-10"]);
    check("daily tokyo", "2013-03-10T20:00-04:00|EWR", &["1 2013-03-10|EWR", "1 2013-03-11"]);
}

#[test]
fn an_asset_ignores_an_axis_that_it_lacks() {
    check(
        "daily tokyo tenants single",
        "2013-03-10|EWR",
        &["1 2013-03-10|EWR", "1 2013-03-10", "1 EWR", "1 "],
    );
    check("daily tenants", "2013-03-10|JFK", &["1 2013-03-10|JFK", "0 "]);
}

#[test]
fn dates_as_people_type_them_read_like_clean_ones() {
    let spellings: [(&str, &[&str]); 4] = [
        (
            "2013-03-10",
            &[
                "2013/03/10",
                "20130310",
                "2013-3-10",
                " 2013-03-10\t",
                "2013.03.10",
                "2013-03-10T*",
                "2013-03-10 .. 2013/3/10",
            ],
        ),
        ("2013-03", &["2013-03-*", "2013/3", "201303", "2013-03*", "2013-3-*"]),
        ("2013-03-25", &["25/03/2013", "03/25/2013", "25.3.2013"]),
        (
            "2013-03-10T05:00-04:00",
            &[
                "2013-03-10 05:00",
                "2013-03-10t5:00",
                "2013/03/10  05:00:00",
                "2013-03-10T09:00:00.000Z",
                "2013-03-10-05:00",
                "20130310T0500",
                "2013031005",
                "2013-03-10T05",
                "2013-03-10 05:00 -0400",
            ],
        ),
    ];
    for (clean, typed) in spellings {
        for text in typed {
            assert_eq!(select("hourly", text), Ok(select("hourly", clean).unwrap()), "{text}");
        }
    }
}

#[test]
fn a_range_is_cut_to_what_exists_with_a_warning() {
    let (sets, warnings) = select("tokyo", "2012-12-25..2013-01-02").unwrap();
    assert_eq!(sets, ["2 2013-01-01..2013-01-02"]);
    assert_eq!(
        warnings,
        [
            "`2012-12-25..2013-01-02` was cut to the partitions that exist: tokyo has 2013-01-01..2013-12-31"
        ]
    );
}

#[test]
fn bad_selections_say_why() {
    refuse(
        "daily",
        "03/04/2013",
        "ambiguous: it could be month/day or day/month; write 2013-03-04 or 2013-04-03",
    );
    refuse("hourly", "2013-11-03T01:00", "write 2013-11-03T01:00-04:00 or 2013-11-03T01:00-05:00");
    refuse("hourly", "2013-03-10T02:30", "never happened in America/New_York");
    refuse("daily", "2013-05-13..2013-05-11", "reversed");
    refuse("daily", "2013-05-11T12:00..2013-05-11T03:00", "reversed");
    refuse("daily single", "2011", "matches no partition: daily has 2013-01-01..2013-12-30");
    refuse("later", "2020-01", "later has none yet");
    refuse("daily", "2013-02-30", "not on the calendar");
    refuse("daily", "13-03-10", "does not start with a year");
    refuse("daily", "2013-03-1*", "not a date");
    refuse("daily", "EWR", "write `|EWR`");
    refuse("daily", "2013|JKF", "did you mean `JFK`?");
    refuse("hourly", "2013|EWR", "none of them has keys");
    refuse("tenants", "2014", "no chosen asset has the key `2014`");
    refuse("single", "2013", "no chosen asset has a time axis");
    refuse("daily", "2013|EWR..2013|JFK", "more than one bar");
    refuse("daily", "2013|\"EWR", "never closed");
    refuse("daily", "last week", "write last 7d");
    refuse("daily single", "\"\"", "the selection is empty");
    refuse("daily", " , ", "selects nothing");
}

#[test]
fn any_set_survives_being_written_as_a_selection() {
    let graph = assets();
    for_each_seed(200, |rng| {
        let id = rng.usize(..4);
        let (space, len) = (&graph.asset(id).space, graph.len(id));
        let span = |_| {
            let start = rng.u32(..len);
            Span::new(rng.u32(..space.lanes()), start..len.min(start + rng.u32(1..40)))
        };
        let set: PartitionSet = (0..6).map(span).collect();
        assert_eq!(graph.select(&[id], &space.selection(&set)).unwrap().sets[0].1, set);
        let one = set.oldest().unwrap();
        assert_eq!(graph.select_one(id, &space.key(one)), Ok(one));
    });
}

#[test]
fn no_text_makes_the_parser_panic_or_reach_past_the_asset() {
    let graph = assets();
    let pieces = [
        "2013",
        "-",
        "03",
        "9999999999",
        "T",
        ":",
        "..",
        ".",
        "|",
        ",",
        "\"",
        "*",
        "[",
        "]",
        " ",
        "last",
        "7",
        "y",
        "é",
        "+",
        "Z",
        "/",
        "EWR",
    ];
    for_each_seed(5000, |rng| {
        let text: String = (0..rng.usize(1..9)).map(|_| pick(rng, &pieces)).collect();
        let ids: Vec<usize> = (0..6).filter(|_| chance(rng, 50)).collect();
        for (id, set) in graph.select(&ids, &text).map(|it| it.sets).unwrap_or_default() {
            assert!(set.difference(&graph.all(id)).is_empty(), "{text}");
        }
    });
}
