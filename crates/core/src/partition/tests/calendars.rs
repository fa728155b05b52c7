//! Where windows begin and end, and what their keys are, above all when a zone's clocks change.

use std::collections::BTreeSet;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use crate::catalog::testing::instant;
use crate::catalog::testing::property::check_property;
use crate::catalog::testing::shapes::{TimeShape, asset, calendar, every, graph};
use crate::partition::selection::{SelectionTarget, select_one};
use crate::partition::{Calendar, Partition, PartitionSpace, Period, TimeAxis};
use crate::time::{self, SECONDS_PER_DAY, UnixSeconds};

/// Periods of every kind, as the store spells them.
const PERIODS: [&str; 16] = [
    "quarter",
    "days 10 3",
    "months 3 1 1",
    "months 5 4 31",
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

/// A time axis that starts 15 windows before its zone next changes its clocks.
#[derive(Clone, Debug)]
struct AxisAroundClockChange {
    period: &'static str,
    zone: String,
    /// The change is the first after this instant. If there is none, this instant stands in for it.
    after: Timestamp,
}

impl AxisAroundClockChange {
    fn axis(&self) -> TimeAxis {
        let zone = Calendar::find_zone(&self.zone).unwrap_or(TimeZone::UTC);
        let change = zone.following(self.after).next().map_or(self.after, |next| next.timestamp());
        let calendar = calendar(&Period::from_stored(self.period).unwrap(), &zone);
        let start = calendar.boundary(calendar.floor(change.into()) - 15);
        TimeAxis::new(calendar, start, None, 0)
    }
}

fn axes_around_clock_changes() -> impl Strategy<Value = AxisAroundClockChange> {
    let zones: Vec<String> = jiff::tz::db().available().map(|name| name.to_string()).collect();
    let seconds = instant("1880-01-01T00:00:00Z").0..instant("2040-01-01T00:00:00Z").0;
    (select(PERIODS.to_vec()), select(zones), seconds).prop_map(|(period, zone, second)| {
        AxisAroundClockChange { period, zone, after: time::timestamp(UnixSeconds(second)) }
    })
}

#[test]
fn windows_tile_with_no_gap_or_overlap() {
    // The windows take turns to use these, each wrapped to its own length.
    let seconds_into_window = vec(0..366 * SECONDS_PER_DAY, 1..86);
    let cases = (axes_around_clock_changes(), seconds_into_window);
    check_property(300, cases, |(axis, seconds_into_window)| {
        let axis = axis.axis();
        for (step, seconds) in (-3..40).zip(seconds_into_window.iter().cycle()) {
            let (start, end) = (axis.boundary(step), axis.boundary(step + 1));
            assert!(start < end, "at {}", time::format_utc(start));
            for inside in [start, start + seconds % (end - start), end - 1] {
                assert_eq!(axis.step_at(inside), step, "at {}", time::format_utc(inside));
            }
        }
    });
}

#[test]
fn every_key_is_distinct_and_parses_back_to_its_partition() {
    check_property(300, axes_around_clock_changes(), |axis| {
        let space = PartitionSpace::new(Some(axis.axis()), None);
        let target = SelectionTarget { name: "a", space: &space };
        for partition in (0..40).map(|step| Partition { lane: 0, step }) {
            let key = space.key(partition);
            let found = select_one(&key, target, instant("2290-01-01T00:00:00Z"));
            assert_eq!(found, Ok(partition), "{key}");
        }
    });
}

#[test]
fn calendars_read_back_from_the_store_as_themselves() {
    for period in PERIODS {
        let zone = Calendar::find_zone("Asia/Kathmandu").unwrap();
        let original = calendar(&Period::from_stored(period).unwrap(), &zone);
        let read_back = Calendar::from_stored(&original.stored()).unwrap();
        assert_eq!((&read_back.period, &read_back.zone), (&original.period, &original.zone));
    }
}

/// The keys of the partitions that `selection` picks of an asset with this time axis.
fn keys(time: TimeShape, selection: &str) -> Vec<String> {
    let graph = graph(&[asset("a").with_time(time)], "2025-01-01T00:00:00Z");
    let (_, selected) = graph.select(&[0], selection).unwrap().sets.remove(0);
    selected.partitions().map(|partition| graph.asset(0).space.key(partition)).collect()
}

#[test]
fn berlin_has_a_day_of_25_hours_and_one_of_23() {
    let hourly = every(Period::Minutes(60), "2024-01-01").in_zone("Europe/Berlin");
    let autumn = keys(hourly.clone(), "2024-10-27");
    assert_eq!(autumn.iter().collect::<BTreeSet<_>>().len(), 25);
    assert_eq!(autumn[2..4], ["2024-10-27T02:00+02:00", "2024-10-27T02:00+01:00"]);
    assert_eq!(keys(hourly, "2024-03-31").len(), 23);
}

#[test]
fn a_skipped_time_falls_at_the_end_of_the_gap_and_a_repeated_one_counts_once() {
    let cron = |pattern| every(Period::cron(pattern), "2024-01-01").in_zone("America/New_York");
    assert_eq!(keys(cron("30 2 * * *"), "2024-03-10T12:00"), ["2024-03-10T03:00-04:00"]);
    assert_eq!(keys(cron("30 1 * * *"), "2024-11-03T12:00"), ["2024-11-03T01:30-05:00"]);
}

#[test]
fn cron_with_a_day_of_the_month_and_a_day_of_the_week_matches_either() {
    let found = keys(every(Period::cron("0 0 10 * 1"), "2024-04-01"), "2024-04-01..2024-04-15");
    assert_eq!(
        found,
        ["2024-04-01T00:00", "2024-04-08T00:00", "2024-04-10T00:00", "2024-04-15T00:00"]
    );
}

#[test]
fn each_period_has_its_own_form_of_key() {
    for (period, key) in [
        ("year", "2023"),
        ("quarter", "2023-Q1"),
        ("month", "2023-03"),
        ("week", "2023-03-06"),
        ("day", "2023-03-10"),
        ("15m", "2023-03-10T05:15"),
    ] {
        let time = every(Period::parse_every(period).unwrap(), "2020");
        assert_eq!(keys(time, "2023-03-10T05:20"), [key]);
    }
}
