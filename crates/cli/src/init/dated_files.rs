//! Recognises files that are laid out by date, and describes each set of them as a scanned source.
//!
//! Each file's path is turned into the template that would find it. Files with the same template are one
//! set, and the earliest of their dates is where its partitions start.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use jiff::civil::{Date, Weekday};
use regex::{Captures, Match, Regex};
use serde_json::json;

/// A year and a month, and then perhaps a day and an hour. Each may be a folder, with or without a name as
/// in `month=03`. The second pattern is for digits that run together.
static DATE_PATTERNS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
    [
        r"(?i)(?:^|\D)(?<year>(?:19|20)\d\d)(?:[-_.]|/(?:(?:month|mm|m)=)?)(?<month>\d\d?)(?:(?:[-_.]|/(?:(?:day|dd|d)=)?)(?<day>\d\d?)(?:(?:[-_T ]|/(?:(?:hour|hr|hh|h)=)?)(?<hour>\d\d?))?)?(?:\D|$)",
        r"(?i)(?:^|\D)(?<year>(?:19|20)\d\d)(?<month>\d\d)(?:(?<day>\d\d)(?:(?:T|/(?:(?:hour|hr|hh|h)=)?)?(?<hour>\d\d))?)?(?:\D|$)",
    ]
    .map(|pattern| Regex::new(pattern).expect("the pattern is a constant"))
});

/// A file with a date in its own name is data only if it ends in one of these. Notes and migrations have
/// dated names too.
const DATA_EXTENSIONS: [&str; 17] = [
    "csv", "tsv", "txt", "json", "jsonl", "ndjson", "xml", "parquet", "avro", "orc", "arrow",
    "xlsx", "gz", "zst", "bz2", "zip", "dat",
];
/// The `strftime` letter of each part of a date, from the largest.
const PARTS: [(&str, char); 4] = [("year", 'Y'), ("month", 'm'), ("day", 'd'), ("hour", 'H')];
const MAX_LAYOUTS: usize = 50;

/// One set of files.
pub struct Layout {
    shape: Shape,
    dates: BTreeSet<Date>,
    /// For each key axis, the values that were seen.
    keys: BTreeMap<String, BTreeSet<String>>,
    /// Some month, day or hour was written with one digit, as Spark writes `month=3`.
    is_unpadded: bool,
}

/// What the paths of one set have in common.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Shape {
    /// The template before the date.
    before: String,
    /// The date as a `strftime` format.
    date_format: String,
    /// The pattern for the rest of the folder or file that the date ends in.
    after: String,
}

pub fn find_layouts(paths: &[String]) -> Vec<Layout> {
    let mut layouts: BTreeMap<Shape, Layout> = BTreeMap::new();
    for one_file in paths.iter().filter_map(|path| Layout::of_path(path)) {
        let Some(layout) = layouts.get_mut(&one_file.shape) else {
            layouts.insert(one_file.shape.clone(), one_file);
            continue;
        };
        layout.dates.extend(one_file.dates);
        layout.is_unpadded |= one_file.is_unpadded;
        for (axis, values) in one_file.keys {
            layout.keys.entry(axis).or_default().extend(values);
        }
    }
    layouts.into_values().filter(Layout::is_convincing).take(MAX_LAYOUTS).collect()
}

impl Layout {
    fn of_path(path: &str) -> Option<Self> {
        let (captures, date) =
            (DATE_PATTERNS.iter().flat_map(|pattern| pattern.captures_iter(path)))
                .filter_map(|captures| date_of(&captures).map(|date| (captures, date)))
                // In `2024/03/orders_2024-03-01.csv` it is the fuller date that names the partition.
                .min_by_key(|(captures, _)| captures.name("day").is_none())?;
        let mut parts: Vec<(Match, char)> = PARTS
            .iter()
            .filter_map(|(name, letter)| Some((captures.name(name)?, *letter)))
            .collect();
        // In `2024-03-01/0.csv` and `2024-03-01_1.csv`, the last number only counts the day's files.
        let is_hour = |hour: Match| {
            (hour.len() == 2 || path[..hour.start()].ends_with('='))
                && hour.as_str().parse::<u8>().is_ok_and(|hour| hour < 24)
        };
        parts.retain(|(part, letter)| *letter != 'H' || is_hour(*part));

        let (start, end) = (parts[0].0.start(), parts[parts.len() - 1].0.end());
        let mut date_format = String::new();
        let mut written_until = start;
        for (part, letter) in &parts {
            date_format += &format!("{}%{letter}", &path[written_until..part.start()]);
            written_until = part.end();
        }
        let after = pattern_after_date(&path[end..])?;
        // These would be read as wildcards or as a template.
        if format!("{}{after}", &path[..start]).replace("*.", "").contains(['*', '?', '[', '{']) {
            return None;
        }
        let (before, keys) = template_before_date(&path[..start], date);
        Some(Self {
            shape: Shape { before, date_format, after },
            dates: [date].into(),
            keys,
            is_unpadded: parts.iter().any(|(part, _)| part.len() == 1),
        })
    }

    /// One dated file is more likely an export than a data set, but `dt=` leaves no doubt.
    fn is_convincing(&self) -> bool {
        self.dates.len() > 1 || self.shape.before.ends_with('=') || self.period() == "hour"
    }

    fn period(&self) -> &'static str {
        let all = |test: fn(&Date) -> bool| self.dates.len() > 2 && self.dates.iter().all(test);
        match &self.shape.date_format {
            format if format.contains("%H") => "hour",
            format if !format.contains("%d") || all(|date| date.day() == 1) => "month",
            _ if all(|date| date.weekday() == Weekday::Monday) => "week",
            _ => "day",
        }
    }

    fn path_template(&self) -> String {
        let Shape { before, date_format, after } = &self.shape;
        let date = match date_format.as_str() {
            format if self.is_unpadded => {
                format!("{{{{ start | strftime('{}') }}}}", format.replace('%', "%-"))
            }
            "%Y-%m-%d" => "{{ start_date }}".to_owned(),
            format => format!("{{{{ start | strftime('{format}') }}}}"),
        };
        format!("{before}{date}{after}")
    }

    /// The words of the path that are the same for every file, such as `landing` and `orders`.
    fn words(&self) -> Vec<String> {
        let Shape { before, after, .. } = &self.shape;
        let stem = after.split('.').next().unwrap_or_default();
        (before.split('/').chain([stem]).filter(|part| !part.contains(['=', '{'])))
            .map(|part| part.replace(|character: char| !character.is_alphanumeric(), "_"))
            .map(|word| word.trim_matches('_').to_lowercase())
            .filter(|word| !word.is_empty())
            .collect()
    }
}

fn date_of(captures: &Captures) -> Option<Date> {
    let day = captures.name("day").map_or(Ok(1), |day| day.as_str().parse());
    let date =
        Date::new(captures["year"].parse().ok()?, captures["month"].parse().ok()?, day.ok()?);
    date.ok().filter(|date| date.year() >= 1970)
}

/// Returns `None` if `rest` shows that the file is not data.
fn pattern_after_date(rest: &str) -> Option<String> {
    let varies = |text: &str| text.contains(|character: char| character.is_ascii_digit());
    // A scan takes a folder with any files in it for the partition.
    if let Some((end_of_folder, _)) = rest.split_once('/') {
        return (!varies(end_of_folder)).then(|| end_of_folder.to_owned());
    }
    let (stem, extension) = rest.rsplit_once('.')?;
    let pattern = if varies(stem) { format!("*.{extension}") } else { rest.to_owned() };
    DATA_EXTENSIONS.contains(&&*extension.to_lowercase()).then_some(pattern)
}

/// Turns each folder such as `region=eu` into a key axis, and each that repeats the year or the month into
/// a template. Returns the template, with the value on each axis.
fn template_before_date(before: &str, date: Date) -> (String, BTreeMap<String, BTreeSet<String>>) {
    let mut folders: Vec<String> = before.split('/').map(str::to_owned).collect();
    let (mut keys, last) = (BTreeMap::new(), folders.len() - 1);
    let mut is_below_year = false;
    for folder in &mut folders[..last] {
        let (label, value) = folder.split_at(folder.find('=').map_or(0, |place| place + 1));
        let repeated = ["%Y", "%Y-%m", "%m", "%-m"].into_iter().find(|format| {
            (is_below_year || format.contains('Y')) && date.strftime(format).to_string() == value
        });
        let axis = label.trim_end_matches('=').to_ascii_lowercase();
        if let Some(format) = repeated {
            is_below_year = true;
            // From October on, `%m` and `%-m` cannot be told apart, so the month is left to a wildcard.
            let is_month = !format.contains('Y');
            let pattern = format!("{{{{ start | strftime('{format}') }}}}");
            *folder = format!("{label}{}", if is_month { "*" } else { &pattern });
        } else if is_axis_name(&axis) && !value.is_empty() {
            keys.insert(axis.clone(), [value.to_owned()].into());
            *folder = format!("{label}{{{{ key_{axis} }}}}");
        }
    }
    (folders.join("/"), keys)
}

fn is_axis_name(name: &str) -> bool {
    !["", "key", "start", "end"].contains(&name)
        && name.chars().all(|character| character.is_ascii_alphanumeric() || character == '_')
}

/// The text of an `infill.toml` with a source for each layout, of which there must be one.
pub fn configuration(layouts: &[Layout]) -> String {
    let mut text = "# Each asset here is a source: data that something else delivers, and `infill scan` finds.\n\n\
        [project]\ntimezone = \"UTC\"  # the zone that the dates in the paths are in\n"
        .to_owned();
    let mut names: Vec<String> = Vec::new();
    let mut first_partitions = None;
    for layout in layouts {
        let name = unused_name(&layout.words(), &names);
        let start = layout.dates.first().map(ToString::to_string).unwrap_or_default();
        let axes: Vec<String> = (layout.keys.iter())
            .map(|(axis, values)| {
                format!("{axis} = {}", json!(values).to_string().replace("\",\"", "\", \""))
            })
            .collect();
        let keys = if axes.is_empty() {
            String::new()
        } else {
            format!(", keys = {{ {} }}", axes.join(", "))
        };
        let partitions =
            format!("{{ every = \"{}\", start = \"{start}\"{keys} }}", layout.period());
        let table = if name.is_ascii() { name.clone() } else { json!(name).to_string() };
        text += &format!(
            "\n[assets.{table}]\npartitions = {partitions}\nscan = {{ path = {}, every = \"5m\" }}\n",
            json!(layout.path_template())
        );
        first_partitions.get_or_insert(partitions);
        names.push(name);
    }
    text + &format!(
        "\n# To have infill build something from it, and notice when late data makes that stale:\n#\n\
         # [assets.my_report]\n# partitions = {}\n# depends_on = [\"{}\"]\n\
         # command = \"python report.py $INFILL_START_DATE\"\n",
        first_partitions.unwrap_or_default(),
        names[0]
    )
}

/// The last of `words`, with as many of the earlier ones as it takes to differ from `taken`, or else a number.
fn unused_name(words: &[String], taken: &[String]) -> String {
    let by_words = (0..words.len()).rev().map(|first| words[first..].join("_"));
    let base = words.last().map_or("files", String::as_str);
    let by_number = (2..).map(|number| format!("{base}_{number}"));
    let mut candidates = by_words.chain([base.to_owned()]).chain(by_number);
    candidates.find(|name| !taken.contains(name)).unwrap_or_default()
}
