//! Which OpenLineage output an asset is, and which of its partitions a run's nominal time stands for.

use std::ops::Range;

use infill_wire::spelled_enum;

use crate::partition::{PartitionSpace, TimeAxis, Window};
use crate::time::UnixSeconds;

/// An asset's `dataset` setting.
#[derive(Clone, Debug)]
pub struct Dataset {
    /// Without one, the name matches in any namespace.
    pub namespace: Option<String>,
    /// The whole name, or what comes before the key.
    pub name: String,
    /// What follows the key, if the name has one in it.
    pub after_key: Option<String>,
    pub picks: Picks,
}

spelled_enum! {
    /// Which partitions a nominal time picks: those in its `window`, the one that holds its `start`, or the
    /// `previous` one to that.
    Picks { Window = "window", Start = "start", Previous = "previous" }
}

/// The steps that a run has written.
#[derive(Debug, PartialEq)]
pub struct PickedSteps {
    pub whole: Range<i64>,
    /// These and those of which it wrote only a part.
    pub touched: Range<i64>,
}

impl Dataset {
    /// If the output is this dataset, returns the key in its name, which is empty if it has none. Warehouses
    /// disagree with themselves on the case of names, so that is ignored.
    pub fn key_in<'a>(&self, namespace: &str, name: &'a str) -> Option<&'a str> {
        let is_same = |own: &String| {
            own.trim_end_matches('/').eq_ignore_ascii_case(namespace.trim_end_matches('/'))
        };
        let (start, rest) = name.split_at_checked(self.name.len())?;
        let after_key = self.after_key.as_deref().unwrap_or_default();
        let (key, end) = rest.split_at_checked(rest.len().checked_sub(after_key.len())?)?;
        let is_match = self.namespace.as_ref().is_none_or(is_same)
            && start.eq_ignore_ascii_case(&self.name)
            && end.eq_ignore_ascii_case(after_key)
            && key.is_empty() == self.after_key.is_none();
        is_match.then_some(key)
    }
}

impl Picks {
    /// A nominal time of no length has no window, and picks by its start.
    pub fn steps(self, time: &TimeAxis, nominal: Window) -> PickedSteps {
        let only = |step: Option<i64>| {
            let steps = step.map_or(0..0, |step| step..step + 1);
            PickedSteps { whole: steps.clone(), touched: steps }
        };
        match self {
            Self::Previous => only(Some(time.first_ending_after(nominal.start) - 1)),
            Self::Start => only(time.step_holding(nominal.start)),
            Self::Window if nominal.end <= nominal.start => only(time.step_holding(nominal.start)),
            // Some schedulers end a day at 23:59:59.
            Self::Window => PickedSteps::within(time, nominal, nominal.end + 1),
        }
    }
}

impl PickedSteps {
    /// The steps that `window` touches. Those that it starts in time for, and that end by `latest_end`, are whole.
    pub fn within(time: &TimeAxis, window: Window, latest_end: UnixSeconds) -> Self {
        let touched = time.overlapping(window);
        let first = touched.start + i64::from(time.boundary(touched.start) < window.start);
        let end = touched.end - i64::from(time.end_of(touched.end - 1) > latest_end);
        Self { whole: first..end.max(first), touched }
    }
}

impl PartitionSpace {
    /// Cuts `steps` down to those that an outside run can have written by `now`: the ones that exist, and the one
    /// whose window is still open.
    pub fn writable(&self, steps: &Range<i64>, now: UnixSeconds) -> Range<u32> {
        let Some(time) = &self.time else { return 0..1 };
        let first = i64::from(time.existing_steps(now).start);
        let end = (time.step_at(now) + 1)
            .max(time.step_count(now).into())
            .min(time.max_step_count())
            .max(first);
        steps.start.clamp(first, end) as u32..steps.end.clamp(first, end) as u32
    }
}
