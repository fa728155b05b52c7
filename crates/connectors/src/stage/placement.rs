//! The SQL that says which rows of a table lie in which partition.
//!
//! The bounds are worked out here and written as literals of the column's own kind. So the database needs no rules for
//! time zones, and can use an index on the column.

use std::collections::{BTreeMap, BTreeSet};

use infill_core::partition::{Partition, PartitionSet, PartitionSpace, Window};
use infill_core::time::{self, SECONDS_PER_DAY, UnixSeconds};
use jiff::civil::DateTime;
use jiff::tz::TimeZone;

use super::quote_text;

/// How a column holds time.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TimeForm {
    /// A date, or text such as `2024-03-01`.
    Date,
    /// Text such as `2024-03`.
    Month,
    /// A number or text such as `20240301`.
    CompactDate,
    /// A timestamp with a zone, or seconds since 1970.
    Instant,
    EpochSeconds,
    /// A timestamp without a zone.
    WallClock,
    /// Text with a time of day, with or without a zone. Its spelling varies, so the database reads it as a time.
    Text {
        has_zone: bool,
        is_sqlite: bool,
    },
}

/// Places the rows of one table.
#[derive(Clone)]
pub struct RowPlacement<'a> {
    pub space: &'a PartitionSpace,
    /// The time column as it goes into SQL, and its form.
    pub time: Option<(String, TimeForm)>,
    /// An expression of type text for each key axis.
    pub keys: Vec<String>,
    /// The zone of a time that has none, if the configuration gives one.
    pub timezone: Option<&'a TimeZone>,
}

/// The condition for all other rows than those of `condition`, among them any whose time or key is null.
pub fn outside_of(condition: &str) -> String {
    format!("NOT COALESCE({condition}, FALSE)")
}

impl TimeForm {
    /// The form of a column whose type does not say, going by one of its values.
    pub fn of_value(value: &str, is_sqlite: bool) -> Option<Self> {
        let shape: String = value
            .chars()
            .map(|character| if character.is_ascii_digit() { '9' } else { character })
            .collect();
        match shape.as_str() {
            "9999-99-99" => Some(Self::Date),
            "9999-99" => Some(Self::Month),
            "99999999" => Some(Self::CompactDate),
            "999999999" | "9999999999" => Some(Self::EpochSeconds),
            _ if shape.starts_with("9999-99-99T99:99") || shape.starts_with("9999-99-99 99:99") => {
                Some(Self::Text { has_zone: shape[16..].contains(['Z', 'z', '+', '-']), is_sqlite })
            }
            _ => None,
        }
    }
}

impl RowPlacement<'_> {
    /// The condition for the rows of `set`. It is null for a row whose time or key is.
    pub fn condition(&self, set: &PartitionSet) -> Result<String, String> {
        let mut lanes_by_stretch: BTreeMap<(UnixSeconds, UnixSeconds), Vec<u32>> = BTreeMap::new();
        for span in set.spans() {
            // The rows of a day that the calendar leaves out belong to no partition.
            let windows: Vec<Window> =
                span.partitions().map(|partition| self.space.window(partition)).collect();
            for stretch in windows.chunk_by(|one, next| one.end == next.start) {
                lanes_by_stretch
                    .entry((stretch[0].start, stretch[stretch.len() - 1].end))
                    .or_default()
                    .push(span.lane);
            }
        }
        let term = |((start, end), lanes): (&(UnixSeconds, UnixSeconds), &Vec<u32>)| {
            let parts: Vec<String> =
                [self.time_condition(*start, *end)?, self.key_condition(lanes)]
                    .into_iter()
                    .flatten()
                    .collect();
            Ok(if parts.is_empty() { "1 = 1".to_owned() } else { parts.join(" AND ") })
        };
        Ok(any_of(&lanes_by_stretch.iter().map(term).collect::<Result<Vec<_>, String>>()?))
    }

    fn time_condition(
        &self,
        start: UnixSeconds,
        end: UnixSeconds,
    ) -> Result<Option<String>, String> {
        let Some((column, form)) = &self.time else { return Ok(None) };
        let time = self.time_expression();
        let exact = format!("{time} >= {} AND {time} < {}", self.bound(start)?, self.bound(end)?);
        if !matches!(form, TimeForm::Text { .. }) {
            return Ok(Some(exact));
        }
        // Whatever its zone, the text starts with a date that is near, and that much an index can find.
        let [from, until] = [start - 2 * SECONDS_PER_DAY, end + 2 * SECONDS_PER_DAY]
            .map(|instant| time::wall_clock(&TimeZone::UTC, instant).date());
        Ok(Some(format!("{column} >= '{from}' AND {column} < '{until}' AND {exact}")))
    }

    fn key_condition(&self, lanes: &[u32]) -> Option<String> {
        let axis = self.space.keys.as_ref()?;
        if let [column] = &self.keys[..] {
            let names: Vec<String> =
                lanes.iter().map(|lane| quote_text(self.space.lane_name(*lane))).collect();
            return Some(format!("{column} IN ({})", names.join(", ")));
        }
        let is_lane = |lane: &u32| {
            let parts = self
                .keys
                .iter()
                .zip(axis.values(*lane))
                .map(|(column, value)| format!("{column} = {}", quote_text(value)));
            parts.collect::<Vec<_>>().join(" AND ")
        };
        Some(any_of(&lanes.iter().map(is_lane).collect::<Vec<_>>()))
    }

    /// An expression that gives each row of `set` the name of its partition, which [`Self::partition_named`] reads.
    pub fn name_expression(&self, set: &PartitionSet) -> Result<String, String> {
        let steps: BTreeSet<u32> =
            set.in_any_lane().partitions().map(|partition| partition.step).collect();
        let step = self.step_expression(&Vec::from_iter(steps))?;
        Ok([step]
            .into_iter()
            .chain(self.keys.iter().map(|key| format!("'|' || {key}")))
            .collect::<Vec<_>>()
            .join(" || "))
    }

    /// A binary search among `steps`, so that a row takes few comparisons however many there are.
    fn step_expression(&self, steps: &[u32]) -> Result<String, String> {
        let (earlier, later) = steps.split_at(steps.len() / 2);
        let Some(middle) = later.first().filter(|_| !earlier.is_empty()) else {
            return Ok(format!("'{}'", later.first().unwrap_or(&0)));
        };
        let start = self.bound(self.space.window(Partition { lane: 0, step: *middle }).start)?;
        Ok(format!(
            "CASE WHEN {} < {start} THEN {} ELSE {} END",
            self.time_expression(),
            self.step_expression(earlier)?,
            self.step_expression(later)?
        ))
    }

    pub fn name_of(&self, Partition { lane, step }: Partition) -> String {
        if self.space.keys.is_some() {
            format!("{step}|{}", self.space.lane_name(lane))
        } else {
            step.to_string()
        }
    }

    pub fn partition_named(&self, name: &str) -> Option<Partition> {
        let (step, key) = name.split_once('|').unwrap_or((name, ""));
        Some(Partition {
            lane: if self.space.keys.is_some() { self.space.lane_of(key)? } else { 0 },
            step: step.parse().ok()?,
        })
    }

    fn time_expression(&self) -> String {
        match &self.time {
            Some((column, TimeForm::Text { is_sqlite: true, .. })) => {
                format!("unixepoch({column})")
            }
            Some((column, TimeForm::Text { has_zone: true, .. })) => {
                format!("extract(epoch FROM CAST({column} AS timestamptz))")
            }
            Some((column, TimeForm::Text { .. })) => {
                format!("extract(epoch FROM CAST({column} AS timestamp))")
            }
            Some((column, TimeForm::CompactDate)) => format!("CAST({column} AS bigint)"),
            time => time.as_ref().map(|(column, _)| column.clone()).unwrap_or_default(),
        }
    }

    /// The literal for a boundary between partitions. It fails if the column cannot tell the two sides apart.
    fn bound(&self, instant: UnixSeconds) -> Result<String, String> {
        let (Some((column, form)), Some(axis)) = (&self.time, &self.space.time) else {
            return Ok(String::new());
        };
        let date_of = |instant| time::wall_clock(axis.zone(), instant).date();
        let (date, day_before) = (date_of(instant), date_of(instant - 1));
        let too_coarse = |unit: &str| {
            let boundary = time::format_local(axis.zone(), instant);
            Err(format!(
                "its column {column} holds whole {unit}, and a partition starts at {boundary}; name a finer column as `time`"
            ))
        };
        match form {
            TimeForm::Date | TimeForm::CompactDate if date == day_before => too_coarse("days"),
            TimeForm::Month if date.month() == day_before.month() => too_coarse("months"),
            TimeForm::Date => Ok(format!("'{date}'")),
            TimeForm::Month => Ok(date.strftime("'%Y-%m'").to_string()),
            TimeForm::CompactDate => Ok(date.strftime("%Y%m%d").to_string()),
            TimeForm::Instant => Ok(time::wall_clock(&TimeZone::UTC, instant)
                .strftime("'%Y-%m-%d %H:%M:%S+00:00'")
                .to_string()),
            TimeForm::EpochSeconds | TimeForm::Text { has_zone: true, .. } => {
                Ok(instant.0.to_string())
            }
            TimeForm::WallClock => {
                Ok(self.wall_clock(column, instant)?.strftime("'%Y-%m-%d %H:%M:%S'").to_string())
            }
            TimeForm::Text { .. } => Ok(self
                .wall_clock(column, instant)?
                .duration_since(DateTime::constant(1970, 1, 1, 0, 0, 0, 0))
                .as_secs()
                .to_string()),
        }
    }

    fn wall_clock(&self, column: &str, instant: UnixSeconds) -> Result<DateTime, String> {
        let asset_zone = self
            .space
            .time
            .as_ref()
            .filter(|axis| matches!(axis.zone_name(), "UTC" | "Etc/UTC"))
            .map(|axis| axis.zone());
        let zone = self.timezone.or(asset_zone).ok_or_else(|| {
            format!("its column {column} holds times without a zone, and the asset is not in UTC; say which zone they are in with `timezone` in `writes`")
        })?;
        let wall_clock = time::wall_clock(zone, instant);
        if zone.to_ambiguous_timestamp(wall_clock).is_ambiguous() {
            return Err(format!(
                "its column {column} holds times without a zone, and the clocks showed {wall_clock} twice, where a partition starts; store the zone too"
            ));
        }
        Ok(wall_clock)
    }
}

/// Joins conditions as a balanced tree, since a database limits how deep an expression may be.
fn any_of(conditions: &[String]) -> String {
    match conditions {
        [] => "(1 = 0)".to_owned(),
        [only] => format!("({only})"),
        _ => {
            let (left, right) = conditions.split_at(conditions.len() / 2);
            format!("({} OR {})", any_of(left), any_of(right))
        }
    }
}
