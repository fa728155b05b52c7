//! Turns a board into a handful of SVG paths, one or two per colour, however many cells it has.

use std::fmt::Write;

use crate::wire::views::{Board, Reading, Shape, Spot, Stretch, Tone};

/// The side of a cell, in the picture's own units.
pub const CELL: usize = 100;
/// The least height of a status in a mixed cell. A failure gets more, so that one in a million shows.
const LEAST_BAND: usize = 12;
const LEAST_FAILED_BAND: usize = 45;
const LEAST_BAND_FOR_GLYPH: usize = 20;
const GLYPHS_PER_STRIP: usize = 90;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Layer {
    pub class: String,
    pub path: String,
}

#[derive(Clone, Copy)]
struct Rect {
    x: usize,
    y: usize,
    width: usize,
    height: usize,
}

/// The board's layers from the bottom up. Which there are does not depend on its cells.
pub fn paint(board: &Board) -> Vec<Layer> {
    let mut fills = vec![String::new(); board.tones.len()];
    let mut glyphs = fills.clone();
    let mut levels = vec![String::new(); Reading::LEVELS];
    let statuses = board.tones.len() - board.overlays;
    for (place, row) in board.rows.iter().enumerate() {
        for stretch in &row.stretches {
            let is_covered = stretch.counts[statuses..].iter().any(|&count| count > 0);
            for (tone, rect) in bands(board, place, stretch) {
                trace(&mut fills[tone], rect);
                if tone >= statuses || !is_covered {
                    mark(&mut glyphs[tone], board, board.tones[tone], rect);
                }
            }
        }
        for (column, reading) in row.readings.iter().enumerate() {
            if let Some(reading) = reading {
                trace(&mut levels[reading.level], area(board, place, column, 1));
            }
        }
    }

    let layer = |class: String, path: String| Layer { class, path };
    let mut layers = Vec::new();
    for ((tone, fill), glyph) in board.tones.iter().zip(fills).zip(glyphs) {
        layers.push(layer(format!("fill {}", tone.name()), fill));
        layers.push(layer(format!("glyph {}", tone.name()), glyph));
    }
    // Failures go over the other statuses, because a thin one is drawn wider than its column.
    layers[..2 * statuses].sort_by_key(|layer| layer.class.ends_with(Tone::Failed.name()));
    for (level, path) in levels.into_iter().enumerate() {
        layers.push(layer(format!("fill level-{level}"), path));
    }
    layers.push(layer("gaps".to_owned(), gaps(board)));
    layers
}

fn is_strip(board: &Board) -> bool {
    matches!(board.shape, Shape::Timeline | Shape::Minimap)
}

fn area(board: &Board, row: usize, column: usize, width: usize) -> Rect {
    let margin = if is_strip(board) { 22 } else { 0 };
    Rect {
        x: column * CELL,
        y: row * CELL + margin,
        width: width * CELL,
        height: CELL - 2 * margin,
    }
}

/// The rectangles that show a stretch's mix, each with its place in the board's tones.
fn bands(board: &Board, row: usize, stretch: &Stretch) -> Vec<(usize, Rect)> {
    let whole = area(board, row, stretch.column, stretch.width);
    let statuses = board.tones.len() - board.overlays;
    let present: Vec<usize> = (0..statuses).filter(|&tone| stretch.counts[tone] > 0).collect();
    let total: u64 = stretch.counts[..statuses].iter().sum();
    let least = |tone: usize| {
        let share = if board.tones[tone] == Tone::Failed && !is_strip(board) {
            LEAST_FAILED_BAND
        } else {
            LEAST_BAND
        };
        share * whole.height / CELL
    };
    let spare = whole.height.saturating_sub(present.iter().copied().map(least).sum()) as u64;

    let mut bands = Vec::new();
    let (mut seen, mut reserved, mut top) = (0, 0, 0);
    for &tone in &present {
        seen += stretch.counts[tone];
        reserved += least(tone);
        let bottom = reserved + (spare * seen / total) as usize;
        let band = if board.tones[tone] == Tone::Failed && is_strip(board) {
            // Too thin for a glyph, a failure stands out of its strip instead.
            Rect { y: whole.y - 14, height: whole.height + 28, ..whole }
        } else {
            Rect { y: whole.y + top, height: bottom - top, ..whole }
        };
        bands.push((tone, band));
        top = bottom;
    }
    if let Some(tone) = (statuses..board.tones.len()).rfind(|&tone| stretch.counts[tone] > 0) {
        let inset = whole.height / 4;
        let (y, height) = (whole.y + inset, whole.height - 2 * inset);
        bands.push((tone, Rect { y, height, ..whole }));
    }
    bands
}

fn trace(path: &mut String, Rect { x, y, width, height }: Rect) {
    let _ = write!(path, "M{x} {y}h{width}v{height}h-{width}z");
}

/// Repeats a tone's glyph along a band, so that no status is told by colour alone.
fn mark(path: &mut String, board: &Board, tone: Tone, band: Rect) {
    if band.height < LEAST_BAND_FOR_GLYPH || board.shape == Shape::Minimap {
        return;
    }
    let (pitch, half) = match board.shape {
        Shape::Timeline => {
            let pitch = (board.columns * CELL / GLYPHS_PER_STRIP).max(8);
            (pitch, pitch / 4)
        }
        Shape::Tiles => (CELL, 2),
        _ => (CELL, (board.columns / 2).clamp(4, 14)),
    };
    let offset = if board.shape == Shape::Tiles { 6 } else { pitch / 2 };
    let rise = (band.height * 3 / 10).min(if is_strip(board) { 9 } else { 16 });
    let (width, height, y) = (2 * half, 2 * rise, band.y + band.height / 2);
    let (top, bottom) = (y - rise, y + rise);
    for slot in band.x.div_ceil(pitch)..(band.x + band.width) / pitch {
        let x = slot * pitch + offset - half;
        let _ = match tone {
            Tone::Stale => write!(path, "M{x} {bottom}l{width}-{height}"),
            Tone::Failed => write!(path, "M{x} {top}l{width} {height}m-{width} 0l{width}-{height}"),
            Tone::Missing => write!(path, "M{} {y}h0", x + half),
            Tone::Queued | Tone::Pending => write!(path, "M{x} {y}h{width}"),
            Tone::Running => write!(path, "M{x} {top}l{width} {rise}l-{width} {rise}"),
            Tone::Blocked => write!(path, "M{} {top}v{height}", x + half),
            Tone::Cancelled => write!(path, "M{x} {top}l{width} {height}"),
            Tone::Skipped => write!(path, "M{x} {bottom}l{half}-{height}l{half} {height}"),
            _ => return,
        };
    }
}

/// The lines that part the cells.
fn gaps(board: &Board) -> String {
    let mut path = String::new();
    if !is_strip(board) {
        let (width, height) = (board.columns * CELL, board.rows.len() * CELL);
        for column in 0..=board.columns {
            let _ = write!(path, "M{} 0v{height}", column * CELL);
        }
        for row in 0..=board.rows.len() {
            let _ = write!(path, "M0 {}h{width}", row * CELL);
        }
    }
    path
}

/// The area of the cells that `holds` accepts, and the line around them.
pub fn outline(board: &Board, holds: impl Fn(Spot) -> bool) -> (String, String) {
    let (mut area, mut edge) = (String::new(), String::new());
    let mut above = vec![false; board.columns];
    for row in 0..=board.rows.len() {
        let is_held = |column: usize| row < board.rows.len() && holds(Spot { row, column });
        let here: Vec<bool> = (0..board.columns).map(is_held).collect();
        let y = row * CELL;
        for (x, width) in extents(board.columns, |column| here[column]) {
            trace(&mut area, Rect { x, y, width, height: CELL });
            let _ = write!(edge, "M{x} {y}v{CELL}m{width} 0v-{CELL}");
        }
        for (x, width) in extents(board.columns, |column| here[column] != above[column]) {
            let _ = write!(edge, "M{x} {y}h{width}");
        }
        above = here;
    }
    (area, edge)
}

/// The left side and width of each unbroken run of columns.
fn extents(columns: usize, holds: impl Fn(usize) -> bool) -> Vec<(usize, usize)> {
    let mut extents: Vec<(usize, usize)> = Vec::new();
    for x in (0..columns).filter(|&column| holds(column)).map(|column| column * CELL) {
        match extents.last_mut() {
            Some((left, width)) if *left + *width == x => *width += CELL,
            _ => extents.push((x, CELL)),
        }
    }
    extents
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::wire::views::Row;

    #[test]
    fn one_failure_among_a_million_gets_a_visible_band_and_its_glyph() {
        let mut row = Row::default();
        row.push(0, vec![999_999, 1], false);
        let board = Board {
            columns: 1,
            rows: vec![row],
            tones: vec![Tone::Materialized, Tone::Failed],
            ..Board::default()
        };
        let layers = paint(&board);
        let path = |class: &str| &layers.iter().find(|layer| layer.class == class).unwrap().path;
        assert_eq!(path("fill materialized"), "M0 0h100v54h-100z");
        assert_eq!(path("fill failed"), "M0 54h100v46h-100z");
        assert_ne!(path("glyph failed"), "");
    }
}
