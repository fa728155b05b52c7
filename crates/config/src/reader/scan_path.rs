//! Reads a scan's `path`, and judges it by the paths that it gives for a sample of partitions.
//!
//! A path that is the same all along an axis is refused, since one file would vouch for every
//! partition. One that only some partitions share, such as a day's folder on an hourly asset, may be
//! what was meant, and gets a warning.

use std::collections::HashMap;
use std::sync::Arc;

use infill_core::catalog::template::{PARTITION_VARIABLES, axis_variables, partition_variables};
use infill_core::catalog::{AssetSpec, Bucket, Cloud, Escape, ScanMethod, Template};
use infill_core::partition::{KeyAxis, Lifetime, Partition, PartitionSpace, TimeAxis};
use infill_core::time::SECONDS_PER_DAY;
use infill_wire::Result;

use super::document::{Setting, Table};

/// A path that leaves out the smallest unit of time repeats within this many steps.
const ADJACENT_STEPS_TRIED: u32 = 4;
/// A path that leaves out a larger unit, such as the month or the year, repeats after one of these.
const DAYS_AHEAD_TRIED: [i64; 8] = [1, 7, 28, 29, 30, 31, 365, 366];
const KEYS_TRIED: u32 = 50;

pub fn read(
    setting: Setting,
    table: &Table,
    spec: &AssetSpec,
    warnings: &mut Vec<String>,
) -> Result<ScanMethod> {
    let template = setting.template()?;
    let compiled = setting.locate_error(Template::new(&template, Escape::Glob))?;
    let axis_variables: Vec<String> = axis_variables(spec.named_axes()).collect();
    let known: Vec<&str> = PARTITION_VARIABLES
        .iter()
        .copied()
        .chain(axis_variables.iter().map(String::as_str))
        .collect();
    setting.locate_error(compiled.check(&known))?;

    let made_up_keys = spec.has_keys().then(|| made_up_keys(spec.named_axes())).transpose()?;
    let space = PartitionSpace::new(spec.time.clone(), made_up_keys.map(Arc::new));
    let path_of = |space: &PartitionSpace, partition: Partition| {
        compiled.render(&partition_variables(&spec.name, space, &partition.into()))
    };
    let first_path = setting.locate_error(path_of(&space, Partition { lane: 0, step: 0 }))?;
    let has_first_path =
        |partition| path_of(&space, partition).is_ok_and(|path| path == first_path);
    let same_path_error = |example: &str| {
        setting.error(format!("is the same for many partitions; put {{{{ {example} }}}} in it"))
    };
    let steps = spec.time.as_ref().map(sample_steps).unwrap_or_default();
    if spec.time.is_some()
        && steps.iter().all(|step| has_first_path(Partition { lane: 0, step: *step }))
    {
        return Err(same_path_error("start_date"));
    }

    let real_space = PartitionSpace::new(spec.time.clone(), spec.keys.clone());
    let lanes = 0..real_space.lane_count().min(KEYS_TRIED);
    let across_keys = lanes.map(|lane| Partition { lane, step: 0 });
    // A template may treat the real keys in ways of its own, as with `{% if key == "EWR" %}`.
    let real_paths: Vec<_> =
        across_keys.clone().map(|first| path_of(&real_space, first).ok()).collect();
    let real_keys_differ = real_paths.windows(2).any(|pair| pair[0] != pair[1]);
    let ignored_axis =
        (1..space.lane_count()).position(|lane| has_first_path(Partition { lane, step: 0 }));
    if let Some(axis) = ignored_axis.filter(|_| !real_keys_differ || axis_variables.len() > 1) {
        return Err(same_path_error(axis_variables.get(axis).map_or("key", String::as_str)));
    }

    let step_limit = spec.time.as_ref().map_or(0, TimeAxis::max_step_count);
    let real_steps = steps.into_iter().filter(|step| i64::from(*step) < step_limit);
    let across_time = real_steps.map(|step| Partition { lane: 0, step });
    let sharing = find_pair_with_one_path(across_time, |partition| path_of(&space, partition).ok())
        .or_else(|| {
            find_pair_with_one_path(across_keys, |first| real_paths[first.lane as usize].clone())
        });
    if let Some([one, other]) = sharing {
        let (one, other) = (real_space.key(one), real_space.key(other));
        warnings.push(format!(
            "{}: `scan` gives the same path for {one} and {other} of {}, so one file vouches for \
             both; make the path as fine as the partitions",
            setting.place(),
            spec.name
        ));
    }
    let reads_content = table.read("content", |value| value.flag())?.unwrap_or(false);
    match split_off_bucket(setting, &template)? {
        Some(_) if reads_content => Err(setting
            .error("is in an object store, whose ETags say what has changed; remove `content`")),
        Some((bucket, keys)) => Ok(ScanMethod::Objects { bucket, template: keys.to_owned() }),
        None => Ok(ScanMethod::Path {
            dir: setting.file.dir.clone(),
            reads_content,
            is_shared: sharing.is_some(),
            template: template.clone(),
        }),
    }
}

/// The bucket and the template of its keys, if `path` is the address of an object store.
fn split_off_bucket<'a>(setting: Setting, path: &'a str) -> Result<Option<(Bucket, &'a str)>> {
    let is_scheme = |text: &str| text.chars().all(|character| character.is_ascii_alphanumeric());
    let Some((scheme, rest)) =
        path.trim().split_once("://").filter(|(scheme, _)| is_scheme(scheme))
    else {
        return Ok(None);
    };
    let cloud = match &*scheme.to_ascii_lowercase() {
        "s3" | "s3a" => Cloud::Amazon,
        "gs" | "gcs" => Cloud::Google,
        "az" => Cloud::Azure,
        _ => return Err(setting.error(format!("starts with {scheme}://, which cannot be listed; use s3://, gs://, az:// or a local path"))),
    };
    let is_name = |name: &str| {
        !name.is_empty()
            && name
                .chars()
                .all(|character| character.is_ascii_alphanumeric() || "-_.".contains(character))
    };
    let (name, keys) = rest.split_once('/').filter(|(name, _)| is_name(name)).ok_or_else(|| {
        setting.error(format!(
            "must name one bucket, as in \"{cloud}://lake/orders/{{{{ start_date }}}}/*.parquet\""
        ))
    })?;
    Ok(Some((Bucket { cloud, name: name.to_owned() }, keys.trim_start_matches('/'))))
}

/// Keys that show whether each axis matters, even before a `keys_from` has run. Each after the first
/// differs from it on one axis.
fn made_up_keys(axes: &[String]) -> Result<KeyAxis> {
    let (mut keys, count) = (KeyAxis::with_axes(axes), axes.len().max(1));
    for lane in 0..=count {
        let value = |axis: usize| if axis + 1 == lane { "12345678" } else { "abcdefgh" };
        keys.push(&(0..count).map(value).collect::<Vec<_>>(), Lifetime::default())?;
    }
    Ok(keys)
}

/// The steps to try, in order and each once, whether or not they come before the asset's `end`.
fn sample_steps(time: &TimeAxis) -> Vec<u32> {
    let ahead =
        DAYS_AHEAD_TRIED.map(|days| time.step_at(time.boundary(0) + days * SECONDS_PER_DAY));
    let mut steps: Vec<u32> =
        (0..ADJACENT_STEPS_TRIED).chain(ahead.map(|step| step as u32)).collect();
    steps.sort_unstable();
    steps.dedup();
    steps
}

fn find_pair_with_one_path(
    mut partitions: impl Iterator<Item = Partition>,
    path_of: impl Fn(Partition) -> Option<String>,
) -> Option<[Partition; 2]> {
    let mut first_with_path = HashMap::new();
    partitions.find_map(|partition| {
        first_with_path.insert(path_of(partition)?, partition).map(|first| [first, partition])
    })
}
