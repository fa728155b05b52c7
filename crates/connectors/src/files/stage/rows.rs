//! Counts and compares the rows of files that are CSV, JSON lines or Parquet.

use std::collections::{BTreeSet, HashMap};
use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use infill_core::decode::decode;
use infill_core::schedule::{ColumnFigures, Comparison, SampleRow, Side};
use infill_core::spreadsheet;
use parquet::record::Field;
use serde_json::Value;

use super::contents::walk;

const MOST_LINE_ENDS_ABOVE_HEADER: usize = 20;

/// The name and the value of each column. A null is `None`.
type Row = Vec<(String, Option<String>)>;

#[derive(Clone, Copy)]
enum Format {
    Csv,
    JsonLines,
    Parquet,
}

/// What the rows of one side add up to.
#[derive(Default)]
struct Tally {
    rows: u64,
    columns: Vec<ColumnTally>,
}

#[derive(Default)]
struct ColumnTally {
    name: String,
    values: u64,
    numbers: u64,
    sum: f64,
    sum_of_hashes: u64,
}

/// The figures of a comparison, without its digests. It has none if a file cannot be read as rows, which is no reason
/// not to stage it.
pub fn compare(before: &Path, after: &Path, unique: &[String]) -> Comparison {
    let files = files_of(before)
        .zip(files_of(after))
        .filter(|(before, after)| !before.is_empty() || !after.is_empty());
    let is_absent_table =
        format_of(after).is_some() && !super::exists(before) && !super::exists(after);
    let files = files.or(is_absent_table.then(Default::default));
    files.and_then(|(before, after)| compare_files([&before, &after], unique)).unwrap_or_default()
}

fn format_of(path: &Path) -> Option<Format> {
    match path.extension()?.to_str()?.to_ascii_lowercase().as_str() {
        "csv" | "tsv" => Some(Format::Csv),
        "jsonl" | "ndjson" => Some(Format::JsonLines),
        "parquet" => Some(Format::Parquet),
        _ => None,
    }
}

/// The files at `path`, if all are of a known format. Markers such as `_SUCCESS` and checksums hold no rows.
fn files_of(path: &Path) -> Option<Vec<(PathBuf, Format)>> {
    let mut files = Vec::new();
    for entry in walk(path) {
        let entry = entry.ok()?;
        let is_marker = entry.depth() > 0
            && entry
                .file_name()
                .as_encoded_bytes()
                .first()
                .is_some_and(|first| b"._".contains(first));
        if !entry.file_type().is_dir() && !is_marker {
            files.push((entry.path().to_owned(), format_of(entry.path())?));
        }
    }
    Some(files)
}

fn compare_files(sides: [&[(PathBuf, Format)]; 2], unique: &[String]) -> Option<Comparison> {
    // How many more times each row is staged than live, by its hash.
    let mut surpluses: HashMap<u64, i64> = HashMap::new();
    let mut tallies: [Tally; 2] = Default::default();
    for ((files, tally), weight) in sides.iter().zip(&mut tallies).zip([-1, 1]) {
        let header = read_rows(files, |row| {
            *surpluses.entry(hash_of_row(&row)).or_default() += weight;
            tally.add(&row);
        })?;
        // A file without rows still has its columns.
        for name in &header {
            tally.column(name);
        }
    }
    surpluses.retain(|_, surplus| *surplus != 0);

    let mut samples: BTreeSet<(Vec<Option<String>>, Row, bool)> = BTreeSet::new();
    for (files, is_staged) in sides.iter().zip([false, true]).filter(|_| !surpluses.is_empty()) {
        read_rows(files, |row| {
            if surpluses.get(&hash_of_row(&row)).is_some_and(|surplus| (*surplus > 0) == is_staged)
            {
                let value_of = |unique: &String| {
                    row.iter()
                        .find(|(name, _)| name.eq_ignore_ascii_case(unique))
                        .and_then(|(_, value)| value.clone())
                };
                samples.insert((unique.iter().map(value_of).collect(), row, is_staged));
            }
            if samples.len() > Comparison::MAX_SAMPLES {
                samples.pop_last();
            }
        })?;
    }
    let [before, after] = &tallies;
    let hashes_of = |tally: &Tally, name: &str| {
        tally.columns.iter().find(|column| column.name == name).map(|column| column.sum_of_hashes)
    };
    let names: BTreeSet<&String> =
        before.columns.iter().chain(&after.columns).map(|column| &column.name).collect();
    Some(Comparison {
        before: before.side(),
        after: after.side(),
        rows_added: Some(surpluses.values().map(|surplus| surplus.max(&0).unsigned_abs()).sum()),
        rows_removed: Some(surpluses.values().map(|surplus| surplus.min(&0).unsigned_abs()).sum()),
        changed_columns: names
            .into_iter()
            .filter(|name| hashes_of(before, name) != hashes_of(after, name))
            .cloned()
            .collect(),
        samples: (samples.into_iter())
            .map(|(_, row, is_staged)| SampleRow {
                is_staged,
                values: row.into_iter().map(|(name, value)| (name, value.into())).collect(),
            })
            .collect(),
        ..Comparison::default()
    })
}

fn hash_of(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// Neither the order of the columns matters, nor whether a null is written out.
fn hash_of_row(row: &Row) -> u64 {
    hash_of(row.iter().filter(|(_, value)| value.is_some()).map(hash_of).fold(0, u64::wrapping_add))
}

impl Tally {
    fn column(&mut self, name: &str) -> &mut ColumnTally {
        let index =
            self.columns.iter().position(|column| column.name == name).unwrap_or_else(|| {
                self.columns.push(ColumnTally { name: name.to_owned(), ..ColumnTally::default() });
                self.columns.len() - 1
            });
        &mut self.columns[index]
    }

    fn add(&mut self, row: &Row) {
        self.rows += 1;
        for (name, value) in row {
            let column = self.column(name);
            let Some(value) = value else { continue };
            column.values += 1;
            column.sum_of_hashes = column.sum_of_hashes.wrapping_add(hash_of(value));
            if let Some(number) =
                value.trim().parse::<f64>().ok().filter(|number| number.is_finite())
            {
                column.numbers += 1;
                column.sum += number;
            }
        }
    }

    fn side(&self) -> Side {
        let figures = |column: &ColumnTally| ColumnFigures {
            name: column.name.clone(),
            nulls: self.rows.saturating_sub(column.values),
            sum: (column.numbers > 0 && column.numbers == column.values && column.sum.is_finite())
                .then_some(column.sum),
        };
        Side {
            digest: String::new(),
            rows: Some(self.rows),
            columns: self.columns.iter().map(figures).collect(),
        }
    }
}

/// Visits each row, and returns the columns that the files declare. It is `None` if one cannot be read.
fn read_rows(files: &[(PathBuf, Format)], mut visit: impl FnMut(Row)) -> Option<Vec<String>> {
    let mut declared = Vec::new();
    for (path, format) in files {
        let file = File::open(path).ok()?;
        match format {
            Format::Csv => declared.extend(read_csv(file, &mut visit)?),
            Format::JsonLines => {
                for line in BufReader::new(file).lines() {
                    let line = line.ok()?;
                    let Some(text) = Some(line.trim_start_matches('\u{feff}').trim())
                        .filter(|text| !text.is_empty())
                    else {
                        continue;
                    };
                    let text_of = |value: Value| {
                        (!value.is_null()).then(|| {
                            value.as_str().map_or_else(|| value.to_string(), str::to_owned)
                        })
                    };
                    visit(
                        serde_json::from_str::<infill_wire::Metadata>(text)
                            .ok()?
                            .into_iter()
                            .map(|(name, value)| (name, text_of(value)))
                            .collect(),
                    );
                }
            }
            Format::Parquet => {
                for row in parquet::file::reader::SerializedFileReader::new(file).ok()? {
                    let text_of = |field: Field| match field {
                        Field::Null => None,
                        Field::Str(text) => Some(text),
                        other => Some(other.to_string()),
                    };
                    visit(
                        row.ok()?
                            .into_columns()
                            .into_iter()
                            .map(|(name, field)| (name, text_of(field)))
                            .collect(),
                    );
                }
            }
        }
    }
    Some(declared)
}

/// An empty cell is a null. A title above the header, and rows with nothing in them, are passed over.
fn read_csv(mut file: File, visit: &mut impl FnMut(Row)) -> Option<Vec<String>> {
    let mut start = Vec::new();
    file.by_ref().take(65_536).read_to_end(&mut start).ok()?;
    let (header_start, separator) = find_header(&start)?;
    let mut reader = csv::ReaderBuilder::new()
        .delimiter(separator)
        .flexible(true)
        .from_reader(start[header_start..].chain(file));
    let text_of = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    let mut names: Vec<String> = reader.byte_headers().ok()?.iter().map(text_of).collect();
    for record in reader.byte_records() {
        let record = record.ok()?;
        if record.as_slice().trim_ascii().is_empty() {
            continue;
        }
        if record.len() != names.len() {
            return None;
        }
        let values = record.iter().map(|cell| (!cell.is_empty()).then(|| text_of(cell)));
        // A separator at the end of each line makes no column.
        let is_a_cell =
            |(name, value): &(String, Option<String>)| !name.is_empty() || value.is_some();
        visit(names.iter().cloned().zip(values).filter(is_a_cell).collect());
    }
    names.retain(|name| !name.is_empty());
    Some(names)
}

/// Where the header starts, and its separator. The header is the first line with text in a later cell than the first,
/// which a title has not. If there is no such line near the top, the file has one column.
fn find_header(start: &[u8]) -> Option<(usize, u8)> {
    let mut position = 0;
    for line in
        start.split_inclusive(|byte| b"\r\n".contains(byte)).take(MOST_LINE_ENDS_ABOVE_HEADER)
    {
        // Text with NULs in it is UTF-16 or the like, whose rows would be miscounted.
        if line.contains(&0) {
            return None;
        }
        let decoded = decode(line);
        let separator = spreadsheet::separator_of(&decoded);
        // Below the first line, `1,5` is more likely the value of a single column than a header.
        let is_a_name =
            |cell: &String| !cell.is_empty() && (position == 0 || cell.parse::<f64>().is_err());
        let has_later_cell = |row: &spreadsheet::Row| row.cells[1..].iter().any(is_a_name);
        // A line that cannot be cut into cells has a name in quotes that goes on to the next line.
        if spreadsheet::rows(&decoded, separator)
            .map_or(true, |rows| rows.iter().any(has_later_cell))
        {
            return Some((position, separator));
        }
        position += line.len();
    }
    Some((0, b'\t'))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rows_of(text: &str) -> Option<Vec<String>> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, text).unwrap();
        let mut rows = Vec::new();
        let cell = |(name, value): (String, Option<String>)| {
            format!("{name}={}", value.unwrap_or_default())
        };
        read_csv(file.reopen().unwrap(), &mut |row| {
            rows.push(row.into_iter().map(cell).collect::<Vec<_>>().join(" "))
        })?;
        Some(rows)
    }

    #[test]
    fn a_csv_file_as_people_save_it_has_the_same_rows() {
        for text in [
            "city,n\nRome,1\nOslo,\n",
            "\u{feff}city;n\r\nRome;1\r\nOslo;\r\n",
            "city\tn\rRome\t1\rOslo\t\r",
            "March report,\n,\ncity,n\nRome,1\nOslo,\n",
            "# Exported: 2024-03-01\nsep=;\ncity;n\nRome;1\nOslo;\n",
            "city,n\nRome,1\n   \nOslo,\n,\n,\n",
            "city,n,\nRome,1,\nOslo,,\n",
        ] {
            assert_eq!(rows_of(text).unwrap(), ["city=Rome n=1", "city=Oslo n="], "{text:?}");
        }
    }

    #[test]
    fn one_column_or_an_unnamed_index_is_no_title_and_ragged_rows_are_not_counted() {
        assert_eq!(
            rows_of("city\n\"Paris, FR\"\nRome\n").unwrap(),
            ["city=Paris, FR", "city=Rome"]
        );
        assert_eq!(rows_of("n\n1,5\n").unwrap(), ["n=1,5"]);
        assert_eq!(rows_of(",n\n0,5\n").unwrap(), ["=0 n=5"]);
        assert_eq!(rows_of("city,n\nRome\n"), None);
    }
}
