//! Cuts text that a spreadsheet or a database client has saved into rows and cells.

use infill_wire::{Error, Result};

use crate::decode::Decoded;

/// A line with anything in it. Its cells are trimmed, and have lost any quotes around them.
pub struct Row {
    /// Counted from 1.
    pub line: usize,
    pub cells: Vec<String>,
}

/// A tab if the text has any, and otherwise the usual separator that is on the most lines.
pub fn separator_of(decoded: &Decoded) -> u8 {
    let lines_with = |separator: &u8| {
        decoded.text.lines().filter(|line| line.contains(*separator as char)).count()
    };
    let usual = [b'|', b',', b';'].into_iter().max_by_key(lines_with);
    usual.filter(|_| !decoded.text.contains('\t')).unwrap_or(b'\t')
}

/// Fails at a quote that is not closed on its line, which would swallow the rows after it.
pub fn rows(decoded: &Decoded, separator: u8) -> Result<Vec<Row>> {
    let text: String = decoded.numbered_lines().map(|(_, line)| line).collect();
    let mut builder = csv::ReaderBuilder::new();
    let mut reader =
        builder.delimiter(separator).has_headers(false).flexible(true).from_reader(text.as_bytes());
    let mut rows = Vec::new();
    for record in reader.records() {
        let record = record.map_err(|error| Error::invalid(error.to_string()))?;
        // The reader gives the place at which it began to look, which is before any blank lines.
        let (from, line) =
            record.position().map_or((0, 1), |at| (at.byte() as usize, at.line() as usize));
        let line = line + text[from..].bytes().take_while(|byte| *byte == b'\n').count();
        if record.iter().any(|cell| cell.contains('\n')) {
            return Err(Error::invalid(format!(
                "line {line} has a quote that it does not close; close it"
            )));
        }
        let cells: Vec<String> = record.iter().map(|cell| cell.trim().to_owned()).collect();
        if cells.iter().any(|cell| !cell.is_empty()) {
            rows.push(Row { line, cells });
        }
    }
    Ok(rows)
}

/// Whether `cell` may be meant as a date, however badly it is spelled. A heading has no number in it but
/// a year.
pub fn may_be_a_date(cell: &str) -> bool {
    cell.split(|character: char| !character.is_ascii_digit())
        .any(|number| !matches!(number.len(), 0 | 4))
}
