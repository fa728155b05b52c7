//! What happens to a living project, and how often each kind of step is generated.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use crate::catalog::Offsets;
use crate::catalog::testing::property::{chance, sometimes, weighted};
use crate::catalog::testing::random_projects::{
    AssetChoice, asset_choices, calendars, keep_hours, lifetimes, periods, starts,
};
use crate::catalog::testing::shapes::{AssetShape, DaysShape, DependencyShape, LifetimeShape};
use crate::partition::Period;
use crate::schedule::tests::scenario::{
    PartitionChoice, RequestChoice, partition_choices, request_choices,
};

/// Every key that an asset with these axes can have.
pub fn possible_keys(asset: &AssetShape) -> [&'static str; 3] {
    match asset.axes {
        [_, _] => ["x|p", "y|p", "y|q"],
        ["product"] => ["p", "q", "r"],
        _ => ["x", "y", "z"],
    }
}

#[derive(Clone, Debug)]
pub enum Step {
    /// Fills the missing partitions of the sources, and runs `*` with nothing going wrong.
    CatchUp,
    /// The runs take turns to meet the fates of the list. If it is empty, all succeed at once.
    Backfill {
        request: Box<RequestChoice>,
        fates: Vec<Fate>,
    },
    /// New data reaches those of the partitions that are sources, and somebody marks them.
    Deliver(Vec<PartitionChoice>),
    /// Somebody deletes the data, and marks the partitions as missing.
    Delete(Vec<PartitionChoice>),
    Accept(Vec<PartitionChoice>),
    /// Something happens to the files of those of the partitions that are scanned, and a scan follows.
    Files(FileEvent, Vec<PartitionChoice>),
    Edit(AssetChoice, Edit),
    /// The edit is undone straight away, which has to leave every status as it was.
    EditAndUndo(AssetChoice, Edit),
    PassTime {
        hours: i64,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fate {
    Built,
    /// It takes so long that windows close and partitions become final while it runs.
    BuiltSlowly,
    Failed,
    Interrupted,
}

#[derive(Clone, Copy, Debug)]
pub enum FileEvent {
    MoveAway,
    MoveBack,
    /// They are moved away, scanned and moved back, which has to leave every status as it was.
    Flicker,
    /// A job outside infill writes them, one asset after another.
    Overwrite {
        readers_first: bool,
    },
}

#[derive(Clone, Debug)]
pub enum Edit {
    SetVersion(u32),
    SetEnv(u32),
    /// A rename with `was`, under which the table keeps its data.
    RenameWithHistory,
    /// A rename without `was`, which starts a new table. A second one goes back to the old table.
    RenameWithoutHistory,
    AddDependency {
        input: AssetChoice,
        offsets: [i64; 2],
        all_keys: bool,
    },
    DropDependency {
        position: usize,
    },
    MoveStart(&'static str),
    ChangePeriod(Period),
    /// The key is given by its place among those that are possible.
    AddOrRemoveKey(usize),
    SetDays(Option<DaysShape>),
    SetLifetime(Option<LifetimeShape>),
    SetKeep {
        hours: Option<i64>,
    },
    /// Sets it on each dependency that can have it.
    SetLast(Option<u32>),
    SetFinalAfter {
        hours: Option<u64>,
    },
    ToggleOpenWindow,
}

impl Edit {
    /// Edits the asset at `index`. It does nothing where it makes no sense, and may leave a cycle.
    pub fn apply(&self, assets: &mut [AssetShape], index: usize) {
        let asset = &mut assets[index];
        match (self.clone(), &mut asset.time) {
            (Self::SetVersion(version), _) => asset.version = version,
            (Self::SetEnv(env), _) => asset.env = env,
            (Self::RenameWithHistory, _) => {
                let name = format!("{}_renamed", asset.name);
                rename(assets, index, name);
            }
            (Self::RenameWithoutHistory, _) => {
                let old_name = asset.name.strip_suffix("_new").map(str::to_owned);
                let name = old_name.unwrap_or_else(|| format!("{}_new", asset.name));
                rename(assets, index, name);
            }
            (Self::AddDependency { input, offsets, all_keys }, _) => {
                add_dependency(assets, index, input.index_in(assets), offsets, all_keys);
            }
            (Self::DropDependency { position }, _) => {
                if let Some(position) = position.checked_rem(asset.depends_on.len()) {
                    asset.depends_on.remove(position);
                }
            }
            (Self::SetLifetime(lifetime), _) => asset.lifetime = lifetime,
            (Self::SetLast(last), None) => {
                let timed: Vec<String> = assets
                    .iter()
                    .filter(|input| input.time.is_some())
                    .map(|input| input.name.clone())
                    .collect();
                let dependencies = assets[index].depends_on.iter_mut();
                dependencies
                    .filter(|input| timed.contains(&input.asset))
                    .for_each(|input| input.last = last);
            }
            (Self::SetDays(days), Some(time)) => time.days = days,
            (Self::SetKeep { hours }, Some(time)) => time.keep_hours = hours,
            (Self::AddOrRemoveKey(place), _) => {
                let key = possible_keys(asset)[place];
                if !asset.keys.contains(&key) && !asset.keys.is_empty() {
                    asset.keys.push(key);
                    asset.keys.sort_unstable();
                } else if asset.keys.len() > 1 {
                    asset.keys.retain(|other| *other != key);
                }
            }
            (Self::SetFinalAfter { hours }, _) => asset.final_after_hours = hours,
            (Self::MoveStart(start), Some(time)) => time.start = start,
            (Self::ChangePeriod(period), Some(time)) => time.period = period,
            (Self::ToggleOpenWindow, Some(time)) => time.has_open_window ^= true,
            (_, None) | (Self::SetLast(_), Some(_)) => {}
        }
    }
}

fn rename(assets: &mut [AssetShape], index: usize, name: String) {
    let old_name = std::mem::replace(&mut assets[index].name, name.clone());
    let dependencies = assets.iter_mut().flat_map(|asset| &mut asset.depends_on);
    for dependency in dependencies.filter(|dependency| dependency.asset == old_name) {
        dependency.asset.clone_from(&name);
    }
}

/// If the reader has that input already, this changes how it is read.
fn add_dependency(
    assets: &mut [AssetShape],
    reader: usize,
    input: usize,
    [first, last]: [i64; 2],
    all_keys: bool,
) {
    if input >= reader || assets[reader].is_source {
        return;
    }
    let have_time = assets[reader].time.is_some() && assets[input].time.is_some();
    let offsets = if have_time { Offsets { first, last } } else { Offsets::default() };
    let asset = assets[input].name.clone();
    let depends_on = &mut assets[reader].depends_on;
    depends_on.retain(|dependency| dependency.asset != asset);
    depends_on.push(DependencyShape {
        asset,
        offsets,
        all_keys,
        stales: true,
        ..Default::default()
    });
}

pub fn steps() -> impl Strategy<Value = Step> {
    let file_events = select(vec![
        FileEvent::MoveAway,
        FileEvent::MoveBack,
        FileEvent::Flicker,
        FileEvent::Overwrite { readers_first: false },
        FileEvent::Overwrite { readers_first: true },
    ]);
    prop_oneof![
        3 => Just(Step::CatchUp),
        2 => select(vec![15, 40]).prop_map(|hours| Step::PassTime { hours }),
        8 => (asset_choices(), edits()).prop_map(|(asset, edit)| Step::Edit(asset, edit)),
        1 => (asset_choices(), edits()).prop_map(|(asset, edit)| Step::EditAndUndo(asset, edit)),
        2 => partition_choices().prop_map(Step::Deliver),
        1 => partition_choices().prop_map(Step::Delete),
        2 => partition_choices().prop_map(Step::Accept),
        5 => (file_events, partition_choices()).prop_map(|(event, cells)| Step::Files(event, cells)),
        5 => backfills(),
    ]
}

fn edits() -> impl Strategy<Value = Edit> {
    let offsets = weighted(&[(3, [0, 0]), (1, [-1, -1]), (1, [-2, 0]), (1, [0, 1])]);
    prop_oneof![
        2 => (0..2_u32).prop_map(Edit::SetVersion),
        1 => (0..2_u32).prop_map(Edit::SetEnv),
        1 => Just(Edit::RenameWithHistory),
        1 => Just(Edit::RenameWithoutHistory),
        2 => (asset_choices(), offsets, chance(33))
            .prop_map(|(input, offsets, all_keys)| Edit::AddDependency { input, offsets, all_keys }),
        2 => (0..4_usize).prop_map(|position| Edit::DropDependency { position }),
        2 => starts().prop_map(Edit::MoveStart),
        2 => periods().prop_map(Edit::ChangePeriod),
        4 => (0..3_usize).prop_map(Edit::AddOrRemoveKey),
        5 => edits_of_masks(),
        1 => sometimes(70, keep_hours()).prop_map(|hours| Edit::SetKeep { hours }),
        1 => sometimes(70, 1..4_u32).prop_map(Edit::SetLast),
        1 => sometimes(70, select(vec![72, 24])).prop_map(|hours| Edit::SetFinalAfter { hours }),
        1 => Just(Edit::ToggleOpenWindow),
    ]
}

/// Edits of an asset's days, or of the lifetime of its keys.
pub fn edits_of_masks() -> impl Strategy<Value = Edit> {
    prop_oneof![
        sometimes(80, calendars()).prop_map(Edit::SetDays),
        sometimes(80, lifetimes()).prop_map(Edit::SetLifetime),
    ]
}

pub fn backfills() -> BoxedStrategy<Step> {
    let fate = weighted(&[
        (20, Fate::Built),
        (1, Fate::BuiltSlowly),
        (3, Fate::Failed),
        (2, Fate::Interrupted),
    ]);
    (sometimes(40, vec(fate, 1..12)), request_choices(), chance(30), chance(20))
        .prop_map(|(fates, mut request, ignore_upstream, reopen)| {
            request.options.ignore_upstream = ignore_upstream;
            request.options.reopen = reopen;
            Step::Backfill { request: Box::new(request), fates: fates.unwrap_or_default() }
        })
        .boxed()
}
