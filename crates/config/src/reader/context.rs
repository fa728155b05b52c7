//! What the readers of all assets share.

use std::collections::BTreeMap;

use infill_core::partition::{Calendars, OpenDays};
use jiff::tz::TimeZone;

use super::document::Table;
use super::partitions::PartitionAxes;
use super::renames::EarlierName;
use crate::FileWatch;

/// The project-wide settings that reading an asset needs, and what that reading collects.
pub struct ProjectContext<'a> {
    /// The `[defaults]` table.
    pub defaults: Table<'a>,
    /// The top-level `[airflow]` table, which says how to reach Airflow.
    pub airflow: Table<'a>,
    pub timezone: TimeZone,
    /// How many runs each pool allows at once.
    pub pools: BTreeMap<String, u32>,
    /// The days of each calendar under `[calendars]`, by its name.
    pub open_days: BTreeMap<String, OpenDays>,
    /// Every name in the `was` of the assets that have been read.
    pub earlier_names: Vec<EarlierName<'a>>,
    /// Lets assets with the same period and zone share one calendar.
    pub calendars: Calendars,
    pub warnings: Vec<String>,
    pub watch: &'a mut FileWatch,
    /// The default partitions, kept once read, since thousands of assets may share a long list of
    /// keys.
    pub default_axes: Option<PartitionAxes>,
}
