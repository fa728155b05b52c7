//! The short forms in which a grid's cells are sent to the browser. With the usual JSON, the names of
//! fields would be most of a page.

use super::data::{CellTerms, EqualCells, MeasuredValue};

/// A cell that one term names sends that term once.
impl From<CellTerms> for Vec<String> {
    fn from(CellTerms { first, last }: CellTerms) -> Self {
        if first == last { vec![first] } else { vec![first, last] }
    }
}

impl From<Vec<String>> for CellTerms {
    fn from(terms: Vec<String>) -> Self {
        let [first, last] =
            [terms.first(), terms.last()].map(|term| term.cloned().unwrap_or_default());
        Self { first, last }
    }
}

/// The counts come first, and then the column and the width.
impl From<EqualCells> for Vec<u64> {
    fn from(EqualCells { column, width, mut counts }: EqualCells) -> Self {
        counts.extend([column as u64, width as u64]);
        counts
    }
}

impl From<Vec<u64>> for EqualCells {
    fn from(mut counts: Vec<u64>) -> Self {
        let [width, column] = [(); 2].map(|()| counts.pop().unwrap_or_default() as usize);
        Self { column, width, counts }
    }
}

impl From<MeasuredValue> for (usize, String, bool) {
    fn from(MeasuredValue { level, text, is_outlier }: MeasuredValue) -> Self {
        (level, text, is_outlier)
    }
}

impl From<(usize, String, bool)> for MeasuredValue {
    fn from((level, text, is_outlier): (usize, String, bool)) -> Self {
        Self { level, text, is_outlier }
    }
}
