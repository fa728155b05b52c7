//! Turns what a database says of two tables into a comparison of each partition. The queries of `sql` and of dbt give
//! their answers in the same layout, with the partition's name in the first column.

use std::collections::BTreeMap;

use infill_core::partition::{Partition, PartitionSet};
use infill_core::schedule::{ColumnFigures, Comparison, SampleRow, Side};

use super::RowPlacement;

/// One row of an answer. A null is `None`.
pub type TextRow = Vec<Option<String>>;

/// Gathers the answers about the partitions of one run.
pub struct ComparisonReader<'a> {
    placement: &'a RowPlacement<'a>,
    comparisons: BTreeMap<Partition, Comparison>,
}

/// Reads a count of rows, a digest, and then the nulls and the sum of each of `columns`.
fn read_side(columns: &[String], figures: &[Option<String>]) -> Side {
    let number = |index: usize| {
        figures.get(index)?.as_ref()?.parse::<f64>().ok().filter(|number| number.is_finite())
    };
    let column = |(index, name): (usize, &String)| ColumnFigures {
        name: name.clone(),
        nulls: number(2 + 2 * index).unwrap_or(0.0) as u64,
        sum: number(3 + 2 * index),
    };
    Side {
        digest: figures.get(1).cloned().flatten().unwrap_or_default(),
        rows: Some(number(0).unwrap_or(0.0) as u64),
        columns: columns.iter().enumerate().map(column).collect(),
    }
}

impl<'a> ComparisonReader<'a> {
    /// Starts with each partition of `set` empty on both sides, which have these columns.
    pub fn new(
        placement: &'a RowPlacement<'a>,
        set: &PartitionSet,
        [before, after]: [&[String]; 2],
    ) -> Self {
        let empty = Comparison {
            before: read_side(before, &[]),
            after: read_side(after, &[]),
            rows_added: Some(0),
            rows_removed: Some(0),
            ..Comparison::default()
        };
        Self {
            placement,
            comparisons: set.partitions().map(|partition| (partition, empty.clone())).collect(),
        }
    }

    fn comparison_of(&mut self, row: &TextRow) -> Result<&mut Comparison, String> {
        let name = row.first().cloned().flatten().unwrap_or_default();
        let comparison = self
            .placement
            .partition_named(&name)
            .and_then(|partition| self.comparisons.get_mut(&partition));
        comparison.ok_or_else(|| format!("the database placed rows in `{name}`, which is none of the run's partitions; check `key` in `writes`"))
    }

    /// Takes in rows that hold what [`read_side`] reads.
    pub fn add_figures(&mut self, is_staged: bool, rows: &[TextRow]) -> Result<(), String> {
        for row in rows {
            let comparison = self.comparison_of(row)?;
            let side = if is_staged { &mut comparison.after } else { &mut comparison.before };
            let columns: Vec<String> =
                side.columns.iter().map(|column| column.name.clone()).collect();
            *side = read_side(&columns, &row[1..]);
        }
        Ok(())
    }

    /// Takes in rows with the numbers added and removed, and then for each of `columns` a 0 unless its values changed.
    pub fn add_differences(&mut self, columns: &[String], rows: &[TextRow]) -> Result<(), String> {
        for row in rows {
            let number = |index: usize| {
                row.get(index).and_then(|text| text.as_ref()?.parse::<f64>().ok()).unwrap_or(0.0)
            };
            let comparison = self.comparison_of(row)?;
            (comparison.differs, comparison.rows_added, comparison.rows_removed) =
                (true, Some(number(1) as u64), Some(number(2) as u64));
            comparison.changed_columns = (3..)
                .zip(columns)
                .filter(|(index, _)| number(*index) != 0.0)
                .map(|(_, name)| name.clone())
                .collect();
        }
        Ok(())
    }

    /// Takes in rows that start with how many more of them are staged than live, and then have the values of `columns`.
    pub fn add_samples(&mut self, columns: &[String], rows: &[TextRow]) -> Result<(), String> {
        for row in rows {
            let is_staged = row
                .get(1)
                .and_then(Option::as_ref)
                .is_some_and(|surplus| !surplus.starts_with('-'));
            let comparison = self.comparison_of(row)?;
            let side = if is_staged { &comparison.after } else { &comparison.before };
            let values = columns
                .iter()
                .zip(row.iter().skip(2))
                .filter(|(name, _)| side.column(name).is_some());
            let values = values.map(|(name, value)| (name.clone(), value.clone().into())).collect();
            comparison.samples.push(SampleRow { is_staged, values });
        }
        Ok(())
    }

    /// The names of the partitions that differ, those with the most rows to show first.
    pub fn most_changed(&self) -> Vec<String> {
        let mut differing: Vec<_> =
            self.comparisons.iter().filter(|(_, comparison)| comparison.differs).collect();
        differing.sort_by_key(|(_, comparison)| {
            std::cmp::Reverse(comparison.rows_added.max(comparison.rows_removed))
        });
        differing.into_iter().map(|(partition, _)| self.placement.name_of(*partition)).collect()
    }

    pub fn finish(self) -> Vec<(Partition, Comparison)> {
        self.comparisons.into_iter().collect()
    }
}
