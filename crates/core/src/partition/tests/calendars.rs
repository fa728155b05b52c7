use std::collections::BTreeSet;

use jiff::tz::TimeZone;

use crate::catalog::testing::{for_each_seed, graph, instant, pick};
use crate::partition::selection::{Target, select_one};
use crate::partition::{Calendar, Partition, Period, Space, TimeAxis};
use crate::time;

const PERIODS: [&str; 12] = [
    "5m",
    "60m",
    "90m",
    "360m",
    "day",
    "week sunday",
    "month",
    "year",
    "cron 30 2 * * *",
    "cron 30 * * * *",
    "cron */7 1-3 * * 0,6",
    "cron 0 0 13 * 5",
];

/// An axis that starts shortly before one of a random zone's clock changes.
fn random_axis(rng: &mut fastrand::Rng) -> TimeAxis {
    let zones: Vec<String> = jiff::tz::db().available().map(|name| name.to_string()).collect();
    let zone = Calendar::find_zone(&pick(rng, &zones)).unwrap_or(TimeZone::UTC);
    let around = rng.i64(instant("1880-01-01T00:00:00Z")..instant("2040-01-01T00:00:00Z"));
    let change = zone
        .following(time::timestamp(around))
        .next()
        .map_or(around, |it| it.timestamp().as_second());
    let calendar =
        Calendar::get(&Period::from_stored(pick(rng, &PERIODS)).unwrap(), &zone).unwrap();
    let start = calendar.boundary(calendar.floor(change) - 15);
    TimeAxis::new(calendar, start, None, 0)
}

#[test]
fn windows_tile_with_no_gap_or_overlap() {
    for_each_seed(300, |rng| {
        let axis = random_axis(rng);
        for step in -3..40 {
            let (start, end) = (axis.boundary(step), axis.boundary(step + 1));
            assert!(start < end, "{} at {}", axis.calendar.stored(), time::utc(start));
            for inside in [start, rng.i64(start..end), end - 1] {
                assert_eq!(
                    axis.step_at(inside),
                    step,
                    "{} at {}",
                    axis.calendar.stored(),
                    time::utc(inside)
                );
            }
        }
    });
}

#[test]
fn every_key_is_distinct_and_parses_back_to_its_partition() {
    for_each_seed(300, |rng| {
        let space = Space { time: Some(random_axis(rng)), keys: None };
        let target = Target { name: "a", space: &space };
        for partition in (0..40).map(|step| Partition { lane: 0, step }) {
            let key = space.key(partition);
            let found = select_one(&key, target, instant("2290-01-01T00:00:00Z"));
            assert_eq!(
                found,
                Ok(partition),
                "{key} of {}",
                space.time.as_ref().unwrap().calendar.stored()
            );
        }
    });
}

#[test]
fn calendars_read_back_from_the_store_as_themselves() {
    for period in PERIODS {
        let zone = Calendar::find_zone("Asia/Kathmandu").unwrap();
        let calendar = Calendar::get(&Period::from_stored(period).unwrap(), &zone).unwrap();
        assert!(std::sync::Arc::ptr_eq(
            &Calendar::from_stored(&calendar.stored()).unwrap(),
            &calendar
        ));
    }
}

fn keys(partitions: &str, selection: &str) -> Vec<String> {
    let graph = graph(&format!("assets.a.partitions = {{ {partitions} }}"), "2025-01-01T00:00:00Z");
    let set = graph.select(&[0], selection).unwrap().sets.remove(0).1;
    set.partitions().map(|it| graph.asset(0).space.key(it)).collect()
}

#[test]
fn berlin_has_a_day_of_25_hours_and_one_of_23() {
    let hourly = "every = 'hour', start = '2024-01-01', timezone = 'Europe/Berlin'";
    let autumn = keys(hourly, "2024-10-27");
    assert_eq!(autumn.iter().collect::<BTreeSet<_>>().len(), 25);
    assert_eq!(autumn[2..4], ["2024-10-27T02:00+02:00", "2024-10-27T02:00+01:00"]);
    assert_eq!(keys(hourly, "2024-03-31").len(), 23);
}

#[test]
fn a_skipped_time_falls_at_the_end_of_the_gap_and_a_repeated_one_counts_once() {
    let at = |time: &str| {
        format!("cron = '{time} * * *', start = '2024-01-01', timezone = 'America/New_York'")
    };
    assert_eq!(keys(&at("30 2"), "2024-03-10T12:00"), ["2024-03-10T03:00-04:00"]);
    assert_eq!(keys(&at("30 1"), "2024-11-03T12:00"), ["2024-11-03T01:30-05:00"]);
}

#[test]
fn cron_with_both_kinds_of_day_matches_either() {
    let found = keys("cron = '0 0 10 * 1', start = '2024-04-01'", "2024-04-01..2024-04-15");
    assert_eq!(
        found,
        ["2024-04-01T00:00", "2024-04-08T00:00", "2024-04-10T00:00", "2024-04-15T00:00"]
    );
}

#[test]
fn each_period_has_its_own_form_of_key() {
    for (every, key) in [
        ("year", "2023"),
        ("month", "2023-03"),
        ("week", "2023-03-06"),
        ("day", "2023-03-10"),
        ("15m", "2023-03-10T05:15"),
    ] {
        assert_eq!(keys(&format!("every = '{every}', start = '2020'"), "2023-03-10T05:20"), [key]);
    }
}
