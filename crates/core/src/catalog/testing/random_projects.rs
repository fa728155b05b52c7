//! Generates projects of up to five assets, `a0` to `a4`, that span a few days around the spring
//! change of New York's clocks. Every list of choices starts with the simplest, which is where
//! shrinking leads.

use std::fmt;

use infill_wire::Result;
use jiff::civil::Weekday;
use proptest::prelude::*;
use proptest::sample::select;

use super::instant;
use super::property::{chance, sometimes, weighted};
use super::shapes::{
    AssetShape, DaysShape, DependencyShape, LifetimeShape, RunSetting, TimeShape, asset, try_graph,
};
use crate::catalog::{Graph, Offsets};
use crate::partition::Period;
use crate::time::UnixSeconds;

pub const MAX_ASSETS: usize = 5;

/// The largest batch that a generated asset or request has.
pub const MAX_BATCH: usize = 5;

/// Three days after the change of the clocks. An asset without an end has more partitions to come.
const NOW: &str = "2024-03-13T07:00:00Z";

/// A project that was accepted: its description, and the graph that this makes.
#[derive(Clone)]
pub struct Project {
    pub assets: Vec<AssetShape>,
    pub graph: Graph,
}

/// What to generate beyond the usual.
#[derive(Clone, Copy, Default)]
pub struct ProjectOptions {
    /// Lets an asset read a later one that has another period or zone. Checking the loops that this
    /// makes is slow.
    pub loops_across_calendars: bool,
    /// Gives most assets a [`RunSetting`].
    pub run_settings: bool,
    /// Gives some assets a scan, an open window, a `final_after`, a `keep` or a dependency with `last`.
    pub lifecycles: bool,
}

/// Names an asset in a step that is generated without knowing the project. If the project has no
/// asset of this name, the number counts round those that it has.
#[derive(Clone, Copy)]
pub struct AssetChoice(pub usize);

pub fn projects(options: ProjectOptions) -> impl Strategy<Value = Project> {
    let candidates: Vec<_> = (0..MAX_ASSETS).map(|index| assets(index, options)).collect();
    (1..=MAX_ASSETS, candidates).prop_filter_map("a cycle", move |(count, mut assets)| {
        assets.truncate(count);
        fit_together(&mut assets, options);
        let project = Project::new(assets, instant(NOW));
        project.inspect_err(|error| assert!(error.message.contains("cycle"), "{error}")).ok()
    })
}

pub fn asset_choices() -> impl Strategy<Value = AssetChoice> {
    (0..MAX_ASSETS).prop_map(AssetChoice)
}

impl Project {
    pub fn new(assets: Vec<AssetShape>, now: UnixSeconds) -> Result<Self> {
        Ok(Self { graph: try_graph(&assets, now)?, assets })
    }

    /// Every project that has one asset or one dependency less than this one.
    pub fn pruned(&self) -> Vec<Self> {
        let mut candidates = Vec::new();
        for (index, asset) in self.assets.iter().enumerate() {
            if self.assets.len() > 1 {
                let mut rest = self.assets.clone();
                rest.remove(index);
                for reader in &mut rest {
                    reader.depends_on.retain(|input| input.asset != asset.name);
                }
                candidates.push(rest);
            }
            for dependency in 0..asset.depends_on.len() {
                let mut assets = self.assets.clone();
                assets[index].depends_on.remove(dependency);
                candidates.push(assets);
            }
        }
        candidates.into_iter().filter_map(|assets| Self::new(assets, self.graph.now).ok()).collect()
    }
}

impl AssetChoice {
    /// The position of the chosen asset in `assets`.
    pub fn index_in(self, assets: &[AssetShape]) -> usize {
        let name = asset_name(self.0);
        assets.iter().position(|asset| asset.name == name).unwrap_or(self.0 % assets.len())
    }

    pub fn name_in(self, assets: &[AssetShape]) -> &str {
        &assets[self.index_in(assets)].name
    }
}

fn asset_name(index: usize) -> String {
    format!("a{index}")
}

/// The asset at `index`, with dependencies that [`fit_together`] may still drop.
fn assets(index: usize, options: ProjectOptions) -> BoxedStrategy<AssetShape> {
    let inputs: Vec<_> = (0..MAX_ASSETS).map(|input| dependencies(index, input)).collect();
    let keys = weighted::<(&[&str], _)>(&[
        (8, (&[], vec![])),
        (3, (&[], vec!["x", "y"])),
        (3, (&[], vec!["y", "z"])),
        (2, (&["region", "product"], vec!["x|p", "y|p", "y|q"])),
        (1, (&["region"], vec!["x", "y"])),
        (1, (&["product"], vec!["p", "q"])),
    ]);
    let keys = (keys, sometimes(40, lifetimes()));
    let batch = select(vec![1, 1, 2, 3, MAX_BATCH as u32]);
    let run_setting = sometimes(
        if options.run_settings { 67 } else { 0 },
        select(vec![
            RunSetting::Concurrency(1),
            RunSetting::InPool,
            RunSetting::FirstRunAlone,
            RunSetting::Retries(2),
        ]),
    );
    let percent = |percent: u32| if options.lifecycles { percent } else { 0 };
    let time = sometimes(80, time_axes(percent(30)));
    let lifecycle = (chance(percent(50)), sometimes(percent(20), select(vec![72, 24])));
    (inputs, time, keys, chance(20), batch, run_setting, lifecycle)
        .prop_map(
            move |(
                inputs,
                time,
                ((axes, keys), lifetime),
                is_source,
                batch,
                run_setting,
                (is_scanned, final_after_hours),
            )| AssetShape {
                is_scanned,
                final_after_hours,
                depends_on: inputs.into_iter().flatten().collect(),
                time,
                axes,
                keys,
                lifetime,
                is_source,
                batch,
                run_setting,
                ..asset(&asset_name(index))
            },
        )
        .boxed()
}

pub fn periods() -> impl Strategy<Value = Period> {
    let three_days_a_week = Period::cron("0 0 * * 1,4,6");
    weighted(&[
        (2, Period::Day),
        (1, Period::Minutes(12 * 60)),
        (1, three_days_a_week),
        (1, Period::Days { count: 2, phase: 1 }),
    ])
}

pub fn starts() -> impl Strategy<Value = &'static str> {
    select(vec!["2024-03-08", "2024-03-07", "2024-03-06"])
}

/// 8 March 2024 is a Friday.
pub fn calendars() -> impl Strategy<Value = DaysShape> {
    select(vec![
        DaysShape { has_weekends: false, except: &[], also: &[] },
        DaysShape { has_weekends: false, except: &[8], also: &[] },
        DaysShape { has_weekends: false, except: &[12], also: &[10] },
        DaysShape { has_weekends: true, except: &[7, 11], also: &[] },
    ])
}

pub fn lifetimes() -> impl Strategy<Value = LifetimeShape> {
    select(vec![
        ["2024-03-09", ""],
        ["", "2024-03-11"],
        ["2024-03-08T18:00", "2024-03-12"],
        ["2024-03-14", ""],
    ])
}

pub fn keep_hours() -> impl Strategy<Value = i64> {
    select(vec![120, 60])
}

fn time_axes(percent_with_lifecycle: u32) -> impl Strategy<Value = TimeShape> {
    (
        periods(),
        weighted(&[(1, "UTC"), (2, "America/New_York")]),
        starts(),
        sometimes(30, Just("2024-03-12T12:00")),
        chance(percent_with_lifecycle),
        sometimes(30, calendars()),
        sometimes(percent_with_lifecycle, keep_hours()),
    )
        .prop_map(|(period, zone, start, end, has_open_window, days, keep_hours)| TimeShape {
            days,
            keep_hours,
            period,
            zone,
            start,
            end,
            has_open_window,
        })
}

/// Whether and how the asset at `reader` reads the one at `input`. Reading itself or a later asset may
/// close a loop, so such a dependency is rarer and never includes the reader's own window.
fn dependencies(reader: usize, input: usize) -> BoxedStrategy<Option<DependencyShape>> {
    let (percent, offsets) = if input < reader {
        (55, weighted(&[(3, [0, 0]), (1, [-1, -1]), (1, [-2, 0]), (1, [0, 1])]))
    } else {
        (25, weighted(&[(2, [-1, -1]), (1, [-2, -1]), (1, [-3, -3]), (1, [1, 1])]))
    };
    let units = select(vec![Period::Day, Period::Minutes(60), Period::Week(Weekday::Monday)]);
    let unit = sometimes(if input < reader { 25 } else { 10 }, (units, chance(33)));
    let dependency = (offsets, unit, sometimes(50, 1..4_u32), chance(33), chance(33), chance(15))
        .prop_map(move |([first, last], unit, latest, all_keys, maps_keys, never_stales)| {
            let is_to_date = unit.as_ref().is_some_and(|(_, is_to_date)| *is_to_date);
            DependencyShape {
                asset: asset_name(input),
                offsets: if is_to_date { Offsets::default() } else { Offsets { first, last } },
                unit: unit.map(|(unit, _)| unit),
                is_to_date,
                last: latest,
                all_keys,
                maps_keys: maps_keys && !all_keys,
                stales: !never_stales,
            }
        });
    sometimes(percent, dependency).boxed()
}

/// Each asset is generated without regard to the others, so that it shrinks by itself. This removes
/// what does not fit them: an input that is not there, offsets without a time axis at both ends, and
/// a source that has inputs.
fn fit_together(assets: &mut [AssetShape], options: ProjectOptions) {
    let originals = assets.to_vec();
    for (index, reader) in assets.iter_mut().enumerate() {
        reader.depends_on.retain_mut(|dependency| {
            let Some(input) = originals.iter().position(|other| other.name == dependency.asset)
            else {
                return false;
            };
            let is_earlier = input < index;
            dependency.maps_keys &= !reader.keys.is_empty() && !originals[input].keys.is_empty();
            let may_have_last =
                options.lifecycles && reader.time.is_none() && originals[input].time.is_some();
            dependency.last = dependency.last.filter(|_| may_have_last);
            let Some((own, other)) = reader.time.as_ref().zip(originals[input].time.as_ref())
            else {
                (dependency.offsets, dependency.unit, dependency.is_to_date) = Default::default();
                return is_earlier;
            };
            let shares_calendar = (&own.period, own.zone, own.days)
                == (&other.period, other.zone, other.days)
                && dependency.unit.is_none();
            is_earlier || shares_calendar || options.loops_across_calendars
        });
        reader.is_source &= reader.depends_on.is_empty();
    }
}

impl fmt::Debug for Project {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.assets.iter().try_for_each(|asset| writeln!(f, "asset {asset:?}"))
    }
}

impl fmt::Debug for AssetChoice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&asset_name(self.0))
    }
}
