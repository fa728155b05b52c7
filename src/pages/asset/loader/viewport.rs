//! Decides which part of an asset's time is in view, and how that divides into cells.

use std::ops::Range;

use infill_core::partition::{PartitionSet, TimeAxis, TypedTime};
use infill_core::time::UnixSeconds;

use super::zoom_level::ZoomLevel;
use crate::components::Link;
use crate::components::grid::CellTerms;
use crate::components::grid::loader::TimeUnit::{
    Months, Years, {self},
};
use crate::components::grid::loader::format_instant;
use crate::pages::asset::data::{AssetParams, KeyLayout};

/// The part of an asset's time axis that its grid shows.
pub struct Viewport<'a> {
    pub axis: &'a TimeAxis,
    /// The steps that the keys in view have, of which there is at least one.
    pub existing: Range<u32>,
    pub level: &'static ZoomLevel,
    /// The steps in view.
    pub in_view: Range<u32>,
    /// The step that zooming keeps in view.
    focus: u32,
    /// The first selected step, if the whole selection is out of view.
    hidden_selection: Option<u32>,
}

impl<'a> Viewport<'a> {
    /// A short asset is shown whole. Of a longer one it shows the page that the address asks for, or
    /// else the latest page, unless that would hide the whole selection.
    pub fn new(
        axis: &'a TimeAxis,
        existing: Range<u32>,
        params: &AssetParams,
        key_layout: KeyLayout,
        selected: &PartitionSet,
    ) -> Self {
        let offered = ZoomLevel::offered(axis);
        let asked =
            offered.iter().find(|level| level.name.eq_ignore_ascii_case(&params.zoom_level));
        let level = asked.unwrap_or(&offered[offered.len() - 1]);
        let all = existing.clone();
        let mut viewport =
            Self { axis, existing, level, in_view: all.clone(), focus: 0, hidden_selection: None };

        let (page, alignment) = match key_layout {
            KeyLayout::Together => (level.calendar_page, level.row),
            KeyLayout::RowPerKey => (level.row_per_key_page, level.cell),
        };
        let asked_step = viewport.step_named(&params.at);
        let first_selected = first_selected_among(selected, &all);
        if !viewport.fits_on(page) {
            let latest = viewport.latest_page(page, alignment);
            let selected_earlier =
                first_selected.filter(|_| first_selected_among(selected, &latest).is_none());
            viewport.in_view = match asked_step.or(selected_earlier) {
                Some(step) => viewport.page_holding(page, step),
                None => latest,
            };
        }

        let selected_in_view = first_selected_among(selected, &viewport.in_view);
        viewport.focus = selected_in_view.or(asked_step).unwrap_or(viewport.in_view.end - 1);
        viewport.hidden_selection = first_selected.filter(|_| selected_in_view.is_none());
        viewport
    }

    /// The step at a date or time. A drag on the minimap gives a range, of which the start counts.
    fn step_named(&self, text: &str) -> Option<u32> {
        let when = TypedTime::parse(text.split("..").next()?).ok()?;
        Some(self.first_step_from(when.instant(self.axis.zone())).min(self.existing.end - 1))
    }

    /// A page may be overfilled by half, since that is better than a second one that is nearly empty.
    fn fits_on(&self, page: TimeUnit) -> bool {
        self.start_of(self.existing.end - 1) - self.start_of(self.existing.start)
            <= page.typical_seconds() * 3 / 2
    }

    /// About a page of steps that ends with the latest, and starts where an `alignment` does.
    fn latest_page(&self, page: TimeUnit, alignment: TimeUnit) -> Range<u32> {
        let last = self.existing.end - 1;
        let a_page_earlier = self.start_of(last) - page.typical_seconds();
        let start = alignment.period_end(self.axis.zone(), a_page_earlier);
        self.first_step_from(start).min(last)..self.existing.end
    }

    fn page_holding(&self, page: TimeUnit, step: u32) -> Range<u32> {
        let (zone, instant) = (self.axis.zone(), self.start_of(step));
        self.first_step_from(page.period_start(zone, instant))
            ..self.first_step_from(page.period_end(zone, instant))
    }

    /// The first step that starts at or after `instant`, or the end of the steps if there is none.
    fn first_step_from(&self, instant: UnixSeconds) -> u32 {
        let instant =
            instant.clamp(self.start_of(self.existing.start), self.start_of(self.existing.end));
        (self.axis.step_at(instant - 1) + 1) as u32
    }

    /// The instant at which a step starts.
    pub fn start_of(&self, step: u32) -> UnixSeconds {
        self.axis.boundary(step.into())
    }

    /// The steps of each cell in view. A partition belongs to the cell that it starts in.
    pub fn cells(&self) -> Vec<Range<u32>> {
        let cell_from = |start: u32| {
            let end = self.level.cell.period_end(self.axis.zone(), self.start_of(start));
            start..self.first_step_from(end).clamp(start + 1, self.in_view.end)
        };
        let next = |last: &Range<u32>| (last.end < self.in_view.end).then(|| cell_from(last.end));
        std::iter::successors(Some(cell_from(self.in_view.start)), next).collect()
    }

    /// Names a cell by its day, month or year if that selects exactly its partitions, and otherwise by
    /// the keys of its first and last.
    pub fn terms_of(&self, steps: &Range<u32>) -> CellTerms {
        let (zone, unit) = (self.axis.zone(), self.level.cell);
        let (start, end) = (self.start_of(steps.start), self.start_of(steps.end));
        let is_whole_period = steps.len() > 1
            && unit.period_start(zone, start) == start
            && unit.period_end(zone, start) == end;
        match unit.selection_term(zone, start).filter(|_| is_whole_period) {
            Some(term) => CellTerms::single(term),
            None => CellTerms {
                first: self.axis.label(steps.start.into()),
                last: self.axis.label(i64::from(steps.end) - 1),
            },
        }
    }

    /// The time in view, such as "Jan 2012 – Dec 2012".
    pub fn title(&self) -> String {
        let format = match self.level.row {
            Years(_) => "%Y",
            Months(_) => "%b %Y",
            _ => "%-d %b %Y",
        };
        let name = |step: u32| format_instant(self.axis.zone(), self.start_of(step), format);
        let (first, last) = (name(self.in_view.start), name(self.in_view.end - 1));
        if first == last { first } else { format!("{first} – {last}") }
    }

    /// A link to each zoom level, unless the asset has only one.
    pub fn level_links(&self) -> Vec<Link> {
        let offered = ZoomLevel::offered(self.axis);
        let link =
            |level: &ZoomLevel| self.zoom_to(level.name, level).current_if(level == self.level);
        if offered.len() > 1 { offered.iter().map(link).collect() } else { Vec::new() }
    }

    /// The links that pan by one page and zoom by one level.
    pub fn zoom_links(&self) -> Vec<Link> {
        let offered = ZoomLevel::offered(self.axis);
        let current = offered.iter().position(|level| level == self.level).unwrap_or(0);
        let zoom = |label: &str, index: Option<usize>| match index.and_then(|i| offered.get(i)) {
            Some(level) => self.zoom_to(label, level),
            None => Link::new(label, &[]),
        };
        let pan = |label: &str, step: i64| {
            Link::new(label, &[("at", &self.axis.label(step))])
                .enabled_if(u32::try_from(step).is_ok_and(|step| self.existing.contains(&step)))
        };
        let to_selection =
            self.hidden_selection.map(|step| pan("Go to the selection", step.into()));
        let buttons = [
            pan("Earlier", i64::from(self.in_view.start) - 1).with_shortcut('['),
            pan("Later", self.in_view.end.into()).with_shortcut(']'),
            zoom("Zoom out", current.checked_sub(1)).with_shortcut('-'),
            zoom("Zoom in", Some(current + 1)).with_shortcut('+'),
        ];
        to_selection.into_iter().chain(buttons).collect()
    }

    fn zoom_to(&self, label: &str, level: &ZoomLevel) -> Link {
        let focus = self.axis.label(self.focus.into());
        Link::new(label, &[("cells", &level.name.to_lowercase()), ("at", &focus)])
    }
}

/// The first of `steps` at which any key is selected.
fn first_selected_among(selected: &PartitionSet, steps: &Range<u32>) -> Option<u32> {
    let overlapping = selected
        .spans()
        .filter(|span| span.steps.start < steps.end && steps.start < span.steps.end);
    overlapping.map(|span| span.steps.start.max(steps.start)).min()
}
