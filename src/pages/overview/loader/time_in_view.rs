//! Decides which time the overview shows, and makes the links that change it.

use infill_core::partition::{TypedTime, Window};
use infill_core::time::{self, UnixSeconds};
use jiff::tz::TimeZone;

use crate::components::Link;
use crate::components::grid::TIMELINE_ZOOM_FACTOR;
use crate::components::grid::loader::{HOUR, format_instant};
use crate::pages::overview::data::OverviewParams;

/// The label and the number of days of each stretch of the latest time that has a link.
const RANGES: [(&str, i64); 3] = [("30 days", 30), ("4 months", 122), ("Year", 365)];

/// A link for each range that is shorter than all of time, and one for all of it.
pub fn range_links(zone: &TimeZone, all_time: Window, params: &OverviewParams) -> Vec<Link> {
    let link = |label: &str, from: &str| {
        Link::new(label, &[("from", from), ("to", "")])
            .current_if(params.from == from && params.to.is_empty())
    };
    let starts =
        RANGES.iter().map(|(label, days)| (label, all_time.end - days * time::SECONDS_PER_DAY));
    // The extra hour keeps a change of clocks from moving the start into the day before.
    let shorter = starts.filter(|(_, start)| *start > all_time.start);
    let mut links: Vec<Link> = shorter
        .map(|(label, start)| link(label, &format_instant(zone, start + HOUR, "%Y-%m-%d")))
        .collect();
    if !links.is_empty() {
        links.push(link("All", ""));
    }
    links
}

/// The part of `all_time` that the address asks for, or all of it if that part would be empty.
pub fn window_in_view(zone: &TimeZone, all_time: Window, params: &OverviewParams) -> Window {
    let instant = |text: &str| TypedTime::parse(text).ok().map(|when| when.instant(zone));
    let start = instant(&params.from).unwrap_or(all_time.start).max(all_time.start);
    let end = instant(&params.to).unwrap_or(all_time.end).min(all_time.end);
    if start < end { Window { start, end } } else { all_time }
}

/// Panning moves by half of what is in view. Zooming in centres on `focus` if its middle is in view.
pub fn zoom_links(
    zone: &TimeZone,
    all_time: Window,
    in_view: Window,
    focus: Option<Window>,
) -> Vec<Link> {
    let link = |label: &str, shortcut: char, centre: UnixSeconds, length: i64| {
        let start = (centre - length / 2).min(all_time.end - length).max(all_time.start);
        let field_value = |instant: UnixSeconds| {
            if instant <= all_time.start || instant >= all_time.end {
                // With no value, the view goes on following that end as time passes.
                String::new()
            } else if length > 10 * time::SECONDS_PER_DAY {
                format_instant(zone, instant, "%Y-%m-%d")
            } else {
                time::format_utc(instant)
            }
        };
        Link::new(label, &[("from", &field_value(start)), ("to", &field_value(start + length))])
            .with_shortcut(shortcut)
    };
    let middle = |window: Window| UnixSeconds(window.start.0.midpoint(window.end.0));
    let (length, factor) = (in_view.end - in_view.start, TIMELINE_ZOOM_FACTOR as i64);
    let focus = focus.map(middle).filter(|centre| (in_view.start..in_view.end).contains(centre));
    // The extra day makes up for what rounding to dates took off when zooming in.
    let wider = length * factor + time::SECONDS_PER_DAY.min(length);
    vec![
        link("Earlier", '[', in_view.start, length).enabled_if(in_view.start > all_time.start),
        link("Later", ']', in_view.end, length).enabled_if(in_view.end < all_time.end),
        link("Zoom out", '-', middle(in_view), wider).enabled_if(in_view != all_time),
        link("Zoom in", '+', focus.unwrap_or(middle(in_view)), length / factor)
            .enabled_if(length > HOUR),
    ]
}
