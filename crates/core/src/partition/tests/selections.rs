//! Which partitions a typed selection picks, and how a bad one is refused.

use infill_wire::Result;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{self, subsequence};

use crate::catalog::testing::property::check_property;
use crate::catalog::testing::shapes::{asset, every, graph};
use crate::catalog::{AssetId, Graph};
use crate::partition::{PartitionSet, Period, Span};

/// An asset for each combination of axes, with keys that look like dates or like a selection's syntax.
fn example_graph() -> Graph {
    let in_new_york = |period, start| every(period, start).in_zone("America/New_York");
    let assets = [
        asset("hourly").with_time(in_new_york(Period::Minutes(60), "2013-01-01")),
        asset("daily").with_time(in_new_york(Period::Day, "2013-01-01")).with_keys(&[
            "EWR",
            "JFK",
            "a,b",
            r#"x|"y"*"#,
        ]),
        asset("tokyo").with_time(every(Period::Day, "2013-01-01").in_zone("Asia/Tokyo")),
        asset("tenants").with_keys(&["EWR", "2013", "eu-1", "eu-2", "a..b"]),
        asset("single"),
        asset("later").with_time(in_new_york(Period::Day, "2020-01-01")),
    ];
    graph(&assets, "2013-12-31T17:00:00Z")
}

/// What a selection picked.
#[derive(Debug, PartialEq)]
struct Picked {
    /// For each asset, the number of partitions and then the selection that spells them.
    sets: Vec<String>,
    warnings: Vec<String>,
}

/// Applies the selection `text` to the assets in `names`, which are separated by spaces.
fn select(names: &str, text: &str) -> Result<Picked> {
    let graph = example_graph();
    let ids: Vec<AssetId> =
        names.split(' ').map(|name| graph.catalog.find(name).unwrap()).collect();
    let selected = graph.select(&ids, text)?;
    let describe = |(id, set): &(AssetId, PartitionSet)| {
        format!("{} {}", set.len(), graph.asset(*id).space.selection(set))
    };
    Ok(Picked { sets: selected.sets.iter().map(describe).collect(), warnings: selected.warnings })
}

/// Asserts that `text` picks the `expected` sets, with no warning.
#[track_caller]
fn assert_picks(names: &str, text: &str, expected: &[&str]) {
    let sets = expected.iter().map(ToString::to_string).collect();
    assert_eq!(select(names, text), Ok(Picked { sets, warnings: Vec::new() }), "{text}");
}

/// Asserts that `text` is refused with a message that contains `expected`.
#[track_caller]
fn assert_refused(names: &str, text: &str, expected: &str) {
    let message = select(names, text).unwrap_err().message;
    assert!(message.contains(expected), "{text}: {message}");
}

#[test]
fn terms_pick_what_they_overlap() {
    assert_picks("hourly", "2013-03", &["743 2013-03-01T00:00-05:00..2013-03-31T23:00-04:00"]);
    assert_picks("daily", "2013-05-11..2013-05-13|EWR", &["3 2013-05-11..2013-05-13|EWR"]);
    assert_picks("daily", "[2013-05-11...2013-05-13]|EWR", &["3 2013-05-11..2013-05-13|EWR"]);
    assert_picks(
        "daily",
        "2013-12-29..|JFK, ..2013-01-02|EWR",
        &["4 2013-01-01..2013-01-02|EWR,2013-12-29..2013-12-30|JFK"],
    );
    assert_picks("daily", "|J*", &["364 2013-01-01..2013-12-30|JFK"]);
    assert_picks("daily", "2013-03-10T05:00|*", &["4 2013-03-10"]);
    assert_picks("daily", "last 7d|EWR", &["7 2013-12-24..2013-12-30|EWR"]);
    assert_picks("daily", "Yesterday|EWR", &["1 2013-12-30|EWR"]);
    assert_picks("tokyo", "yesterday", &["1 2013-12-31"]);
    assert_picks("hourly", "yesterday", &["24 2013-12-30T00:00-05:00..2013-12-30T23:00-05:00"]);
    assert_picks("hourly", "Last 2 hours", &["2 2013-12-31T10:00-05:00..2013-12-31T11:00-05:00"]);
    assert_picks("daily", r#"2013-01-01|"a,b""#, &[r#"1 2013-01-01|"a,b""#]);
    assert_picks("tenants", r#"eu-*, 2013, "a..b""#, &[r#"4 2013,eu-1,eu-2,"a..b""#]);
    assert_picks("single", "", &["1 "]);
    assert_picks("single", "\"\"", &["1 "]);
    assert_picks("later", "", &["0 "]);
}

#[test]
fn each_asset_reads_a_term_in_its_own_zone_unless_it_has_an_offset() {
    assert_picks("daily tokyo", "2013-03-10T20:00|EWR", &["1 2013-03-10|EWR", "1 2013-03-10"]);
    assert_picks(
        "daily tokyo",
        "2013-03-10T20:00-04:00|EWR",
        &["1 2013-03-10|EWR", "1 2013-03-11"],
    );
}

#[test]
fn an_asset_ignores_an_axis_that_it_lacks() {
    assert_picks(
        "daily tokyo tenants single",
        "2013-03-10|EWR",
        &["1 2013-03-10|EWR", "1 2013-03-10", "1 EWR", "1 "],
    );
    assert_picks("daily tenants", "2013-03-10|JFK", &["1 2013-03-10|JFK", "0 "]);
}

#[test]
fn dates_as_people_type_them_read_like_clean_ones() {
    let spellings: [(&str, &[&str]); 4] = [
        (
            "2013-03-10",
            &[
                "2013/03/10",
                "10 Mar 2013",
                "10-MAR-2013",
                "march 10 2013",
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
    let Picked { sets, warnings } = select("tokyo", "2012-12-25..2013-01-02").unwrap();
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
    assert_refused(
        "daily",
        "03/04/2013",
        "ambiguous: it could be month/day or day/month; write 2013-03-04 or 2013-04-03",
    );
    assert_refused(
        "hourly",
        "2013-11-03T01:00",
        "write 2013-11-03T01:00-04:00 or 2013-11-03T01:00-05:00",
    );
    assert_refused("hourly", "2013-03-10T02:30", "never happened in America/New_York");
    assert_refused("daily", "2013-05-13..2013-05-11", "reversed");
    assert_refused("daily", "2013-05-11T12:00..2013-05-11T03:00", "reversed");
    assert_refused(
        "daily single",
        "2011",
        "matches no partition: daily has 2013-01-01..2013-12-30",
    );
    assert_refused("later", "2020-01", "later has none yet");
    assert_refused("daily", "2013-02-30", "not on the calendar");
    assert_refused("daily", "13-03-10", "does not start with a year");
    assert_refused("daily", "2013-03-1*", "not a date");
    assert_refused("daily", "EWR", "write `|EWR`");
    assert_refused("daily", "2013|JKF", "did you mean `JFK`?");
    assert_refused("hourly", "2013|EWR", "none of them has keys");
    assert_refused("tenants", "2014", "no chosen asset has the key `2014`");
    assert_refused("single", "2013", "no chosen asset has a time axis");
    assert_refused("daily", "2013|EWR..2013|JFK", "more than one bar");
    assert_refused("daily", "2013|\"EWR", "never closed");
    assert_refused("daily", "last week", "write last 7d");
    assert_refused("daily single", "\"\"", "the selection is empty");
    assert_refused("daily", " , ", "selects nothing");
}

/// One of the four partitioned assets that have begun, and some spans of its partitions.
fn spans_of_one_asset(graph: Graph) -> impl Strategy<Value = (&'static str, Vec<Span>)> {
    sample::select(vec!["hourly", "daily", "tokyo", "tenants"]).prop_flat_map(move |name| {
        let id = graph.catalog.find(name).unwrap();
        let (lanes, steps) = (graph.asset(id).space.lane_count(), graph.step_count(id));
        let span = (0..lanes, 0..steps, 1..40_u32).prop_map(move |(lane, start, length)| {
            Span::new(lane, start..steps.min(start + length))
        });
        (Just(name), vec(span, 1..12))
    })
}

#[test]
fn any_set_survives_being_written_as_a_selection() {
    let graph = example_graph();
    check_property(200, spans_of_one_asset(graph.clone()), |(name, spans)| {
        let id = graph.catalog.find(name).unwrap();
        let space = &graph.asset(id).space;
        let set: PartitionSet = spans.iter().cloned().collect();
        assert_eq!(graph.select(&[id], &space.selection(&set)).unwrap().sets[0].1, set);
        let oldest = set.oldest().unwrap();
        assert_eq!(graph.select_one(id, &space.key(oldest)), Ok(oldest));
    });
}

#[test]
fn no_text_makes_the_parser_panic_or_reach_past_the_asset() {
    let graph = example_graph();
    let pieces = vec![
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
    let texts = vec(sample::select(pieces), 1..9).prop_map(|pieces| pieces.concat());
    let ids: Vec<AssetId> = (0..graph.catalog.assets.len()).collect();
    let chosen_assets = subsequence(ids.clone(), 0..=ids.len());
    check_property(5000, (texts, chosen_assets), |(text, ids)| {
        let Ok(selected) = graph.select(ids, text) else { return };
        for (id, set) in selected.sets {
            assert!(set.difference(&graph.all_partitions(id)).is_empty());
        }
    });
}
