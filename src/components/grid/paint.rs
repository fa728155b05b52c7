//! Turns a grid into a handful of SVG paths, one or two for each colour, however many cells it has.
//!
//! A cell that holds several statuses is divided into horizontal bands, one for each. All lengths are
//! in the picture's own units, in which a cell is [`CELL`] wide and high.

use std::fmt::Write;

use super::data::EqualCells;
use super::{CellPosition, Grid, GridShape, MeasuredValue};
use crate::components::Tone;

/// The side of a cell.
pub const CELL: usize = 100;
/// The least height of a status's band, as a percentage of its cell.
const LEAST_BAND: usize = 12;
/// A failure gets more than other statuses, so that one among a million shows.
const LEAST_FAILED_BAND: usize = 45;
/// A lower band has no room for its glyph.
const LEAST_BAND_FOR_GLYPH: usize = 20;
/// How many glyphs fit along a strip of a timeline, whose cells may be too narrow for one each.
const GLYPHS_PER_STRIP: usize = 66;
/// The space above and below a strip.
const STRIP_MARGIN: usize = 17;
/// How far a failure sticks out of its strip, above and below.
const FAILURE_OVERHANG: usize = 10;
/// The height of the line along the bottom of a final cell, and along the top of a staged one.
const EDGE_LINE: usize = 16;
/// With more columns than this, a strip has no room for gaps between them.
const MOST_COLUMNS_WITH_GAPS: usize = 190;

/// One SVG path, whose class gives it its colour.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Layer {
    pub class: String,
    pub path: String,
}

/// The two SVG paths that show a set of cells.
#[derive(Clone, Default, PartialEq)]
pub struct Outline {
    pub area: String,
    /// The line around the area.
    pub edge: String,
}

#[derive(Clone, Copy)]
struct Rect {
    x: usize,
    y: usize,
    width: usize,
    height: usize,
}

/// The part of some cells that one tone fills.
struct Band {
    /// An index into the grid's tones.
    tone: usize,
    area: Rect,
}

/// The grid's layers that have anything in them, from the bottom up. Each has a class of its own.
pub fn paint(grid: &Grid) -> Vec<Layer> {
    let mut layers = if grid.shape == GridShape::Chart { bars(grid) } else { cells(grid) };
    layers.retain(|layer| !layer.path.is_empty());
    layers
}

fn cells(grid: &Grid) -> Vec<Layer> {
    let mut fills = vec![String::new(); grid.tones.len()];
    let mut glyphs = fills.clone();
    let mut levels = vec![String::new(); MeasuredValue::LEVELS];
    let statuses = grid.status_tones();
    for (row_index, row) in grid.rows.iter().enumerate() {
        for cells in &row.cells {
            // An overlay would hide the glyphs of the statuses under it.
            let has_overlay = overlay(grid, cells).is_some();
            for Band { tone, area } in bands(grid, row_index, cells) {
                add_rect(&mut fills[tone], area);
                if tone >= statuses || !has_overlay {
                    add_glyphs(&mut glyphs[tone], grid, grid.tones[tone], area);
                }
            }
        }
        for (column, value) in row.measured.iter().enumerate() {
            if let Some(value) = value {
                add_rect(&mut levels[value.level], area_of_cells(grid, row_index, column, 1));
            }
        }
    }

    let layer =
        |kind: &str, name: &str, path: String| Layer { class: format!("{kind} {name}"), path };
    let tones = || grid.tones.iter().map(|tone| tone.name());
    let mut layers: Vec<Layer> =
        tones().zip(fills).map(|(tone, path)| layer("fill", tone, path)).collect();
    // Failures go over the other statuses and the gaps, because a thin one is drawn wider than its column.
    let failed = grid.tones.iter().position(|tone| *tone == Tone::Failed).unwrap_or_default();
    let failures = layers.remove(failed);
    let gaps = Layer { class: "gaps".to_owned(), path: gaps_in_strips(grid) };
    layers.splice(statuses - 1..statuses - 1, [gaps, failures]);
    let shades = levels.into_iter().enumerate();
    layers.extend(shades.map(|(level, path)| layer("fill", &format!("level-{level}"), path)));
    layers.extend(tones().zip(glyphs).map(|(tone, path)| layer("glyph", tone, path)));
    layers
}

/// A chart's bars, with those of its outliers in a layer of their own.
fn bars(grid: &Grid) -> Vec<Layer> {
    let [mut usual, mut outliers, mut behind_outliers] = [(); 3].map(|()| String::new());
    for (column, value) in grid.rows.iter().flat_map(|row| row.measured.iter().enumerate()) {
        let Some(value) = value else { continue };
        let whole = area_of_cells(grid, 0, column, 1);
        let bar = Rect {
            x: whole.x + CELL / 8,
            y: CELL - value.level,
            width: CELL * 3 / 4,
            height: value.level,
        };
        add_rect(if value.is_outlier { &mut outliers } else { &mut usual }, bar);
        if value.is_outlier {
            add_rect(&mut behind_outliers, whole);
        }
    }
    let layers = [
        ("fill outlier-column", behind_outliers),
        ("fill value", usual),
        ("fill outlier", outliers),
    ];
    layers.map(|(class, path)| Layer { class: class.to_owned(), path }).into()
}

/// The tone that goes across the middle of some cells: the last overlay that is present. Being final
/// or staged is drawn along an edge instead, so that the status still shows.
fn overlay(grid: &Grid, cells: &EqualCells) -> Option<usize> {
    (grid.status_tones()..grid.tones.len()).rfind(|&tone| {
        cells.counts[tone] > 0 && !matches!(grid.tones[tone], Tone::Final | Tone::Staged)
    })
}

/// Whether each row is drawn as one thin strip.
fn has_strips(grid: &Grid) -> bool {
    matches!(grid.shape, GridShape::Timeline | GridShape::Minimap)
}

fn area_of_cells(grid: &Grid, row: usize, column: usize, width: usize) -> Rect {
    let margin = if has_strips(grid) { STRIP_MARGIN } else { 0 };
    Rect {
        x: column * CELL,
        y: row * CELL + margin,
        width: width * CELL,
        height: CELL - 2 * margin,
    }
}

/// Divides some cells among their statuses. Each status gets its least height first, and what is left
/// is shared in proportion to the counts. The last overlay that is present goes across the middle.
fn bands(grid: &Grid, row: usize, cells: &EqualCells) -> Vec<Band> {
    let whole = area_of_cells(grid, row, cells.column, cells.width);
    let statuses = grid.status_tones();
    let present: Vec<usize> = (0..statuses).filter(|&tone| cells.counts[tone] > 0).collect();
    let total: u64 = cells.counts[..statuses].iter().sum();
    let least_height = |tone: usize| {
        let is_failure = grid.tones[tone] == Tone::Failed;
        let share = if is_failure && !has_strips(grid) { LEAST_FAILED_BAND } else { LEAST_BAND };
        share * whole.height / CELL
    };
    let spare = whole.height.saturating_sub(present.iter().copied().map(least_height).sum()) as u64;

    let mut bands = Vec::new();
    // Each edge comes from running totals, so that rounding cannot leave a gap at the bottom.
    let (mut counted, mut reserved, mut top) = (0, 0, 0);
    for &tone in &present {
        counted += cells.counts[tone];
        reserved += least_height(tone);
        let bottom = reserved + (spare * counted / total) as usize;
        let area = if grid.tones[tone] == Tone::Failed && has_strips(grid) {
            // A strip's cell is too narrow for a glyph, so a failure sticks out of the strip instead.
            let height = whole.height + 2 * FAILURE_OVERHANG;
            Rect { y: whole.y - FAILURE_OVERHANG, height, ..whole }
        } else {
            Rect { y: whole.y + top, height: bottom - top, ..whole }
        };
        bands.push(Band { tone, area });
        top = bottom;
    }
    let height = EDGE_LINE * whole.height / CELL;
    for (edge_tone, y) in [(Tone::Final, whole.y + whole.height - height), (Tone::Staged, whole.y)]
    {
        let tone = grid
            .tones
            .iter()
            .position(|tone| *tone == edge_tone)
            .filter(|&tone| cells.counts[tone] > 0);
        bands.extend(tone.map(|tone| Band { tone, area: Rect { y, height, ..whole } }));
    }
    if let Some(tone) = overlay(grid, cells) {
        let inset = whole.height / 4;
        let area = Rect { y: whole.y + inset, height: whole.height - 2 * inset, ..whole };
        bands.push(Band { tone, area });
    }
    bands
}

fn add_rect(path: &mut String, Rect { x, y, width, height }: Rect) {
    let _ = write!(path, "M{x} {y}h{width}v{height}h-{width}z");
}

/// Repeats a tone's glyph along a band, so that no status is told by its colour alone.
fn add_glyphs(path: &mut String, grid: &Grid, tone: Tone, band: Rect) {
    if band.height < LEAST_BAND_FOR_GLYPH || grid.shape == GridShape::Minimap {
        return;
    }
    // The picture is stretched to the page, so the fewer the columns, the narrower a glyph must be.
    let (spacing, half_width) = match grid.shape {
        GridShape::Timeline => {
            let spacing = grid.columns.div_ceil(GLYPHS_PER_STRIP) * CELL;
            (spacing, (grid.columns * 2 / 5).max(1).min(spacing / 4))
        }
        GridShape::Tiles => (CELL, 2),
        _ => (CELL, (grid.columns / 2).clamp(4, 14)),
    };
    // A tile has its key written across it, so its glyph goes at the left.
    let offset = if grid.shape == GridShape::Tiles { 6 } else { spacing / 2 };
    let half_height = (band.height * 3 / 10).min(if has_strips(grid) { 9 } else { 16 });
    let (width, height, middle) = (2 * half_width, 2 * half_height, band.y + band.height / 2);
    let (top, bottom) = (middle - half_height, middle + half_height);
    for index in band.x.div_ceil(spacing)..(band.x + band.width) / spacing {
        let centre = index * spacing + offset;
        let left = centre - half_width;
        let _ = match tone {
            Tone::Stale => write!(path, "M{left} {bottom}l{width}-{height}"),
            Tone::Failed => {
                write!(path, "M{left} {top}l{width} {height}m-{width} 0l{width}-{height}")
            }
            // On a strip, missing is told by being far paler than the rest.
            Tone::Missing if !has_strips(grid) => write!(path, "M{centre} {middle}h0"),
            Tone::Empty => write!(path, "M{left} {top}h{width}v{height}h-{width}z"),
            Tone::Queued | Tone::Pending => write!(path, "M{left} {middle}h{width}"),
            Tone::Running => {
                write!(path, "M{left} {top}l{width} {half_height}l-{width} {half_height}")
            }
            Tone::Blocked => write!(path, "M{centre} {top}v{height}"),
            Tone::Cancelled => write!(path, "M{left} {top}l{width} {height}"),
            Tone::Skipped => {
                write!(path, "M{left} {bottom}l{half_width}-{height}l{half_width} {height}")
            }
            _ => return,
        };
    }
}

/// Lines along each strip, which the style sheet draws as dashes at their starts and then at every
/// column. A long partition stays in one piece, because its strip has only short lines at its edges.
fn gaps_in_strips(grid: &Grid) -> String {
    let mut path = String::new();
    if grid.shape == GridShape::Timeline && grid.columns <= MOST_COLUMNS_WITH_GAPS {
        for (index, row) in grid.rows.iter().enumerate().filter(|(_, row)| !row.is_timeless) {
            let (y, half) = (index * CELL + CELL / 2, CELL / 2);
            match &row.partition_starts {
                None => path += &format!("M0 {y}h{}", grid.columns * CELL),
                Some(columns) => path.extend(
                    columns
                        .iter()
                        .map(|column| format!("M{} {y}h{half}m-{half} 0h-{half}", column * CELL)),
                ),
            }
        }
    }
    path
}

/// Outlines the cells that `is_inside` accepts. A horizontal edge runs wherever a cell differs from
/// the one above it, and the row below the last counts as outside.
pub fn outline(grid: &Grid, is_inside: impl Fn(CellPosition) -> bool) -> Outline {
    let mut outline = Outline::default();
    let mut above = vec![false; grid.columns];
    for row in 0..=grid.rows.len() {
        let accepts = |column| row < grid.rows.len() && is_inside(CellPosition { row, column });
        let here: Vec<bool> = (0..grid.columns).map(accepts).collect();
        let y = row * CELL;
        for area @ Rect { x, width, .. } in unbroken_areas(grid, row, |column| here[column]) {
            add_rect(&mut outline.area, area);
            let _ = write!(outline.edge, "M{x} {y}v{CELL}m{width} 0v-{CELL}");
        }
        let differs = |column: usize| here[column] != above[column];
        for Rect { x, width, .. } in unbroken_areas(grid, row, differs) {
            let _ = write!(outline.edge, "M{x} {y}h{width}");
        }
        above = here;
    }
    outline
}

/// A rectangle for each series of adjacent columns that `is_included` accepts in one row.
fn unbroken_areas(grid: &Grid, row: usize, is_included: impl Fn(usize) -> bool) -> Vec<Rect> {
    let mut areas: Vec<Rect> = Vec::new();
    for x in (0..grid.columns).filter(|&column| is_included(column)).map(|column| column * CELL) {
        match areas.last_mut() {
            Some(last) if last.x + last.width == x => last.width += CELL,
            _ => areas.push(Rect { x, y: row * CELL, width: CELL, height: CELL }),
        }
    }
    areas
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::components::grid::GridRow;

    #[test]
    fn one_failure_among_a_million_gets_a_visible_band_and_its_glyph() {
        let mut row = GridRow::default();
        row.push(0, vec![999_999, 1], false);
        let grid = Grid {
            columns: 1,
            rows: vec![row],
            tones: vec![Tone::Materialized, Tone::Failed],
            ..Grid::default()
        };
        let layers = paint(&grid);
        let path = |class: &str| &layers.iter().find(|layer| layer.class == class).unwrap().path;
        assert_eq!(path("fill materialized"), "M0 0h100v54h-100z");
        assert_eq!(path("fill failed"), "M0 54h100v46h-100z");
        assert_ne!(path("glyph failed"), "");
    }
}
