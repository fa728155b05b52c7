//! Assets described as plain values, which a test can write down, generate, edit and print, and the
//! graph that they make.

use std::cell::RefCell;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use infill_wire::Result;
use jiff::civil::{Date, Weekday};
use jiff::tz::TimeZone;

use super::instant;
use crate::catalog::{
    AssetSpec, Builder, Catalog, Command, Dependency, Graph, KeyLists, KeyMapping, Offsets,
    ParamSpec, ProjectSpec, Target, TimeMapping, Writes, dependency_order,
};
use crate::partition::{
    Calendar, Calendars, KeyAxis, Lifetime, OpenDays, Period, TimeAxis, TypedTime, Window,
};
use crate::time::{UnixSeconds, wall_clock};

/// How many runs fit in the one pool that every test project has.
pub const POOL_SIZE: u32 = 2;
const POOL_NAME: &str = "shared";

/// The one parameter that every asset has. Its default is `a`.
pub const PARAM_NAME: &str = "mode";

/// What a test says about one asset. Start from [`asset`].
#[derive(Clone)]
pub struct AssetShape {
    pub name: String,
    pub time: Option<TimeShape>,
    /// The names of its key axes, if they have any.
    pub axes: &'static [&'static str],
    /// Empty for an asset without keys.
    pub keys: Vec<&'static str>,
    /// The lifetime of each key that starts with `y`.
    pub lifetime: Option<LifetimeShape>,
    pub depends_on: Vec<DependencyShape>,
    pub is_source: bool,
    /// The version of its code.
    pub version: u32,
    /// The value of the one variable in its `env`, which counts as code.
    pub env: u32,
    pub final_after_hours: Option<u64>,
    pub is_scanned: bool,
    pub batch: u32,
    pub run_setting: Option<RunSetting>,
}

/// A time axis. Start from [`every`]. Its dates are read in its zone.
#[derive(Clone)]
pub struct TimeShape {
    pub period: Period,
    pub zone: &'static str,
    pub start: &'static str,
    pub end: Option<&'static str>,
    /// Whether the window that has begun and not yet closed is a partition too.
    pub has_open_window: bool,
    pub days: Option<DaysShape>,
    pub keep_hours: Option<i64>,
}

/// A named calendar. Its dates are days of March 2024.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct DaysShape {
    pub has_weekends: bool,
    pub except: &'static [i8],
    pub also: &'static [i8],
}

/// A start and an end, either of which may be empty.
pub type LifetimeShape = [&'static str; 2];

/// One entry of an asset's `depends_on`.
#[derive(Clone, Default)]
pub struct DependencyShape {
    pub asset: String,
    pub offsets: Offsets,
    pub unit: Option<Period>,
    pub is_to_date: bool,
    pub last: Option<u32>,
    pub all_keys: bool,
    /// The reader's key `y` reads the input's `x` and `z`, in place of its namesake.
    pub maps_keys: bool,
    pub stales: bool,
}

/// A setting of an asset that only the scheduler heeds.
#[derive(Clone, Copy, Debug)]
pub enum RunSetting {
    InPool,
    Concurrency(u32),
    FirstRunAlone,
    Retries(u32),
}

/// An unpartitioned asset with a command and no inputs.
pub fn asset(name: &str) -> AssetShape {
    AssetShape {
        name: name.to_owned(),
        time: None,
        axes: &[],
        keys: Vec::new(),
        lifetime: None,
        depends_on: Vec::new(),
        is_source: false,
        version: 0,
        env: 0,
        final_after_hours: None,
        is_scanned: false,
        batch: 1,
        run_setting: None,
    }
}

/// A time axis in UTC that has no end.
pub fn every(period: Period, start: &'static str) -> TimeShape {
    TimeShape {
        period,
        zone: "UTC",
        start,
        end: None,
        has_open_window: false,
        days: None,
        keep_hours: None,
    }
}

/// The graph of `assets` at the RFC 3339 timestamp `now`. It panics if the project is refused.
pub fn graph(assets: &[AssetShape], now: &str) -> Graph {
    try_graph(assets, instant(now)).unwrap()
}

/// Fails as loading a project would, for example on a cycle. An error names the place that an asset
/// would have in an `infill.toml` with a heading and then one line for each asset.
pub fn try_graph(assets: &[AssetShape], now: UnixSeconds) -> Result<Graph> {
    let specs =
        assets.iter().zip(2..).map(|(asset, line)| asset.spec(&format!("infill.toml:{line}")));
    let (specs, loops) = dependency_order(specs.collect())?;
    let project = ProjectSpec {
        title: "test".to_owned(),
        timezone: TimeZone::UTC,
        pools: [(POOL_NAME.to_owned(), POOL_SIZE)].into(),
        specs: specs.into_iter().map(Arc::new).collect(),
        loops,
        subscriptions: Vec::new(),
        keep_undo: std::time::Duration::from_hours(7 * 24),
    };
    Ok(Graph::new(Arc::new(Catalog::new(Arc::new(project), &KeyLists::new())), now))
}

pub fn calendar(period: &Period, zone: &TimeZone) -> Arc<Calendar> {
    calendar_on(period, zone, None)
}

/// Works out each calendar once for each test, because that takes longer than most cases do.
fn calendar_on(period: &Period, zone: &TimeZone, days: Option<&OpenDays>) -> Arc<Calendar> {
    thread_local!(static CALENDARS: RefCell<Calendars> = RefCell::default());
    CALENDARS.with_borrow_mut(|calendars| calendars.get_on(period, zone, days)).unwrap()
}

impl AssetShape {
    pub fn with_time(self, time: TimeShape) -> Self {
        Self { time: Some(time), ..self }
    }

    pub fn with_keys(self, keys: &[&'static str]) -> Self {
        Self { keys: keys.to_vec(), ..self }
    }

    /// Makes each partition read its own window of `input`.
    pub fn reading(self, input: &str) -> Self {
        self.reading_offsets(input, [0, 0])
    }

    pub fn reading_offsets(mut self, input: &str, [first, last]: [i64; 2]) -> Self {
        self.depends_on.push(DependencyShape {
            asset: input.to_owned(),
            offsets: Offsets { first, last },
            stales: true,
            ..DependencyShape::default()
        });
        self
    }

    /// The lifetime of `key`, which needs a time axis.
    pub fn lifetime_of(&self, key: &str) -> Lifetime {
        let dates = self.lifetime.filter(|_| key.starts_with('y') && self.time.is_some());
        let [start, end] = dates.unwrap_or_default().map(|date| TypedTime::parse(date).ok());
        Lifetime { start, end }
    }

    /// Whether the shape's own words give it a partition of `key` for a window of its period, whatever its
    /// start, its end and the time now.
    pub fn admits(&self, key: &str, window: Window) -> bool {
        let has_key = self.keys.contains(&key) || (self.keys.is_empty() && key.is_empty());
        let Some(time) = &self.time else { return has_key };
        let (zone, Lifetime { start, end }) =
            (Calendar::find_zone(time.zone).unwrap(), self.lifetime_of(key));
        has_key
            && time.days().is_none_or(|days| days.has(wall_clock(&zone, window.start).date()))
            && start.is_none_or(|start| start.instant(&zone) < window.end)
            && end.is_none_or(|end| window.start < end.instant(&zone))
    }

    fn spec(&self, place: &str) -> AssetSpec {
        let words = vec!["true".to_owned()];
        let command = Command {
            words_as_written: words.clone(),
            words,
            is_shell: false,
            place: place.to_owned(),
        };
        let mut keys = KeyAxis::with_axes(
            &self.axes.iter().map(|axis| (*axis).to_owned()).collect::<Vec<_>>(),
        );
        for key in &self.keys {
            let values: Vec<&str> = key.splitn(self.axes.len().max(1), '|').collect();
            keys.push(&values, self.lifetime_of(key)).unwrap();
        }
        let param = ParamSpec { default: "a".to_owned(), ..ParamSpec::default() };
        let mut spec = AssetSpec {
            name: self.name.clone(),
            time: self.time.as_ref().map(TimeShape::axis),
            keys: (!self.keys.is_empty()).then(|| Arc::new(keys)),
            depends_on: self.depends_on.iter().map(|input| input.dependency(self, place)).collect(),
            builder: (!self.is_source).then_some(Builder::Command(command)),
            writes: (!self.is_source).then(|| Writes {
                target: Target::Path(format!("{}/{{{{ partition }}}}", self.name)),
                unique: Vec::new(),
                identity: String::new(),
            }),
            params: [(PARAM_NAME.to_owned(), param)].into(),
            version: format!("v{}e{}", self.version, self.env),
            final_after: self
                .final_after_hours
                .filter(|_| self.time.is_some())
                .map(Duration::from_hours),
            batch: self.batch,
            retry_delay: Duration::from_secs(1),
            ..AssetSpec::default()
        };
        match self.run_setting {
            Some(RunSetting::InPool) => spec.pool = Some(POOL_NAME.to_owned()),
            Some(RunSetting::Concurrency(limit)) => spec.concurrency = Some(limit),
            Some(RunSetting::FirstRunAlone) => spec.first_run_alone = true,
            Some(RunSetting::Retries(retries)) => spec.retries = retries,
            None => {}
        }
        spec
    }
}

impl TimeShape {
    pub fn in_zone(self, zone: &'static str) -> Self {
        Self { zone, ..self }
    }

    /// Its calendar, which only a period of a day or less can have.
    pub fn days(&self) -> Option<DaysShape> {
        self.days.filter(|_| !self.period.is_counted_from_start())
    }

    pub fn axis(&self) -> TimeAxis {
        let zone = Calendar::find_zone(self.zone).unwrap();
        let read = |date: &str| TypedTime::parse(date).unwrap().instant(&zone);
        let calendar =
            calendar_on(&self.period, &zone, self.days().map(DaysShape::open_days).as_ref());
        let mut axis = TimeAxis::new(
            calendar,
            read(self.start),
            self.end.map(read),
            self.has_open_window.into(),
        );
        axis.keep_seconds = self.keep_hours.map(|hours| hours * 3600);
        axis
    }
}

impl DaysShape {
    fn dates(days: &[i8]) -> Vec<Date> {
        days.iter().map(|day| jiff::civil::date(2024, 3, *day)).collect()
    }

    fn has(self, date: Date) -> bool {
        let is_weekend = matches!(date.weekday(), Weekday::Saturday | Weekday::Sunday);
        Self::dates(self.also).contains(&date)
            || ((self.has_weekends || !is_weekend) && !Self::dates(self.except).contains(&date))
    }

    fn open_days(self) -> OpenDays {
        let weekdays: Vec<Weekday> =
            Weekday::Monday.cycle_forward().take(if self.has_weekends { 7 } else { 5 }).collect();
        OpenDays::new(&weekdays, &Self::dates(self.except), &Self::dates(self.also))
    }
}

impl DependencyShape {
    fn dependency(&self, reader: &AssetShape, place: &str) -> Dependency {
        let Self { asset, offsets, unit, is_to_date, last, all_keys, maps_keys, stales } =
            self.clone();
        let unit =
            unit.zip(reader.time.as_ref()).map(|(unit, time)| calendar(&unit, time.axis().zone()));
        let listed = maps_keys.then(|| ("y".to_owned(), vec!["x".to_owned(), "z*".to_owned()]));
        let (time, key_mapping) = (
            TimeMapping { offsets, unit, is_to_date, last },
            KeyMapping(listed.into_iter().collect()),
        );
        Dependency { asset, time, all_keys, key_mapping, stales, place: place.to_owned() }
    }
}

/// One line that leaves out whatever has its default, so that a shrunk failure is short.
impl fmt::Debug for AssetShape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            name,
            time,
            axes,
            keys,
            lifetime,
            depends_on,
            is_source,
            version,
            env,
            final_after_hours,
            is_scanned,
            batch,
            run_setting,
        } = self;
        let details = [
            time.as_ref().map(|time| format!("{time:?}")),
            (!keys.is_empty()).then(|| format!("keys {keys:?}")),
            (!axes.is_empty()).then(|| format!("axes {axes:?}")),
            lifetime.map(|lifetime| format!("y lives {lifetime:?}")),
            (!depends_on.is_empty()).then(|| format!("reads {depends_on:?}")),
            is_source.then(|| "a source".to_owned()),
            (*version != 0).then(|| format!("version {version}")),
            (*env != 0).then(|| format!("env {env}")),
            final_after_hours.map(|hours| format!("final after {hours} h")),
            is_scanned.then(|| "scanned".to_owned()),
            (*batch != 1).then(|| format!("batch {batch}")),
            run_setting.map(|setting| format!("{setting:?}")),
        ];
        write!(f, "{name}")?;
        details.iter().flatten().try_for_each(|detail| write!(f, ", {detail}"))
    }
}

impl fmt::Debug for TimeShape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { period, zone, start, end, has_open_window, days, keep_hours } = self;
        let open = if *has_open_window { " with its open window" } else { "" };
        write!(f, "{}{open} in {zone} from {start}", period.describe())?;
        days.map_or(Ok(()), |days| write!(f, " on {days:?}"))?;
        keep_hours.map_or(Ok(()), |hours| write!(f, " kept for {hours} h"))?;
        end.map_or(Ok(()), |end| write!(f, " until {end}"))
    }
}

impl fmt::Debug for DependencyShape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { asset, offsets, unit, is_to_date, last, all_keys, maps_keys, stales } = self;
        let details = [
            last.map(|last| format!("last={last}")),
            unit.as_ref().map(|unit| {
                format!("{}={}", if *is_to_date { "to_date" } else { "unit" }, unit.stored())
            }),
            maps_keys.then(|| "keys={y=[x,z*]}".to_owned()),
            (*offsets != Offsets::default())
                .then(|| format!("offsets={}..={}", offsets.first, offsets.last)),
            all_keys.then(|| "keys=all".to_owned()),
            (!stales).then(|| "stales=false".to_owned()),
        ];
        write!(f, "{asset}")?;
        details.iter().flatten().try_for_each(|detail| write!(f, " {detail}"))
    }
}
