//! Which stretch of an asset's time is in view, and how it divides into cells.

use std::ops::Range;

use super::grain::Grain::{Months, Years};
use super::grain::spell;
use super::unit::Unit;
use crate::partition::{PartitionSet, TimeAxis, When};
use crate::wire::views::{Link, Query, Span};

pub struct Calendar<'a> {
    pub axis: &'a TimeAxis,
    len: u32,
    pub unit: &'static Unit,
    pub in_view: Range<u32>,
    /// The step that zooming keeps in view.
    focus: u32,
    /// The start of a selection that is wholly out of view.
    hidden_selection: Option<u32>,
}

impl<'a> Calendar<'a> {
    /// `len` is how many steps exist, and at least 1.
    pub fn new(
        axis: &'a TimeAxis,
        len: u32,
        query: &Query,
        by_key: bool,
        selected: &PartitionSet,
    ) -> Self {
        let offered = Unit::offered(axis);
        let asked = offered.iter().find(|unit| unit.name.eq_ignore_ascii_case(query.get("cells")));
        let unit = asked.unwrap_or(&offered[offered.len() - 1]);
        let mut calendar =
            Self { axis, len, unit, in_view: 0..len, focus: 0, hidden_selection: None };

        let (zone, page) = (axis.zone(), unit.pages[usize::from(by_key)]);
        let at = query.get("at").split("..").next().and_then(|text| When::parse(text).ok());
        let at = at.map(|when| calendar.step_from(when.instant(zone)).min(len - 1));
        let first_selected = |steps: &Range<u32>| {
            let spans = selected
                .spans()
                .filter(|span| span.steps.start < steps.end && steps.start < span.steps.end);
            spans.map(|span| span.steps.start.max(steps.start)).min()
        };
        let page_of = |step: u32| {
            let instant = axis.boundary(step.into());
            calendar.step_from(page.floor(zone, instant))
                ..calendar.step_from(page.ceil(zone, instant))
        };
        let last_start = axis.boundary(i64::from(len) - 1);
        let edge = if by_key { unit.cell } else { unit.row };
        let latest = calendar
            .step_from(edge.ceil(zone, last_start - page.typical_seconds()))
            .min(len - 1)..len;
        let fits_whole = last_start - axis.boundary(0) <= page.typical_seconds() * 3 / 2;
        let selection = first_selected(&(0..len));

        calendar.in_view = match (at, selection) {
            _ if fits_whole => 0..len,
            (Some(step), _) => page_of(step),
            (None, Some(step)) if first_selected(&latest).is_none() => page_of(step),
            (None, _) => latest,
        };
        let visible_selection = first_selected(&calendar.in_view);
        calendar.focus = visible_selection.or(at).unwrap_or(calendar.in_view.end - 1);
        calendar.hidden_selection = selection.filter(|_| visible_selection.is_none());
        calendar
    }

    /// The steps of each cell in view. A partition belongs to the cell that it starts in.
    pub fn cells(&self) -> Vec<Range<u32>> {
        let cell = |start: u32| {
            let end = self.unit.cell.ceil(self.axis.zone(), self.start_of(start));
            start..self.step_from(end).clamp(start + 1, self.in_view.end)
        };
        let next = |last: &Range<u32>| (last.end < self.in_view.end).then(|| cell(last.end));
        std::iter::successors(Some(cell(self.in_view.start)), next).collect()
    }

    pub fn start_of(&self, step: u32) -> i64 {
        self.axis.boundary(step.into())
    }

    /// The cell's own name where that selects just its partitions, or else their keys.
    pub fn span(&self, steps: &Range<u32>) -> Span {
        let (zone, grain) = (self.axis.zone(), self.unit.cell);
        let (start, end) = (self.start_of(steps.start), self.start_of(steps.end));
        let is_whole =
            steps.len() > 1 && grain.floor(zone, start) == start && grain.ceil(zone, start) == end;
        match grain.term(zone, start).filter(|_| is_whole) {
            Some(term) => Span(term.clone(), term),
            None => {
                Span(self.axis.label(steps.start.into()), self.axis.label(i64::from(steps.end) - 1))
            }
        }
    }

    pub fn title(&self) -> String {
        let format = match self.unit.row {
            Years(_) => "%Y",
            Months(_) => "%B %Y",
            _ => "%B %-d, %Y",
        };
        let name = |step: u32| spell(self.axis.zone(), self.start_of(step), format);
        let (first, last) = (name(self.in_view.start), name(self.in_view.end - 1));
        if first == last { first } else { format!("{first} to {last}") }
    }

    pub fn unit_links(&self) -> Vec<Link> {
        let offered = Unit::offered(self.axis);
        let link = |unit: &Unit| self.zoom_to(unit.name, unit).current_if(unit == self.unit);
        offered.iter().filter(|_| offered.len() > 1).map(link).collect()
    }

    pub fn zoom_links(&self) -> Vec<Link> {
        let offered = Unit::offered(self.axis);
        let level = offered.iter().position(|unit| unit == self.unit).unwrap_or(0);
        let zoom = |label: &str, level: usize| {
            offered
                .get(level)
                .map_or_else(|| Link::new(label, &[]), |unit| self.zoom_to(label, unit))
        };
        let pan = |label: &str, step: i64| {
            Link::new(label, &[("at", &self.axis.label(step))])
                .enabled_if((0..self.len.into()).contains(&step))
        };
        let to_selection =
            self.hidden_selection.map(|step| pan("Go to the selection", step.into()));
        let buttons = [
            pan("Earlier", i64::from(self.in_view.start) - 1).with_symbol('['),
            pan("Later", self.in_view.end.into()).with_symbol(']'),
            zoom("Zoom out", level.wrapping_sub(1)).with_symbol('-'),
            zoom("Zoom in", level + 1).with_symbol('+'),
        ];
        to_selection.into_iter().chain(buttons).collect()
    }

    fn zoom_to(&self, label: &str, unit: &Unit) -> Link {
        Link::new(
            label,
            &[("cells", &unit.name.to_lowercase()), ("at", &self.axis.label(self.focus.into()))],
        )
    }

    /// The first step that starts at or after `instant`, or `len`.
    fn step_from(&self, instant: i64) -> u32 {
        let instant = instant.clamp(self.start_of(0), self.start_of(self.len));
        (self.axis.step_at(instant - 1) + 1).clamp(0, self.len.into()) as u32
    }
}
