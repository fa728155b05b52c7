//! Lays an asset's partitions out as a calendar, as keys by time, or as tiles.

use std::collections::BTreeSet;

use super::calendar::Calendar;
use super::grain::spell;
use super::tally::{Cells, StatusTally, status_board};
use super::unit::Slot;
use crate::partition::{PartitionSet, Space, quote};
use crate::wire::views::{Board, Row, Shape, Span, Spot, Tick};

const TILES_PER_ROW: usize = 4;
/// Past this many columns, only every other one has room for a heading.
const MOST_HEADINGS: usize = 36;

/// A board whose cells are placed but not yet counted.
pub struct Grid {
    pub board: Board,
    /// Groups of cells, with the place of each.
    pub groups: Vec<(Cells, Vec<Spot>)>,
}

impl Grid {
    /// Time in rows, for one key or for all of them together.
    pub fn calendar(calendar: &Calendar, space: &Space, lane: Option<u32>) -> Self {
        let (unit, zone) = (calendar.unit, calendar.axis.zone());
        let steps = calendar.cells();
        let starts: Vec<i64> = steps.iter().map(|cell| calendar.start_of(cell.start)).collect();
        let used: Vec<Slot> = starts.iter().map(|&start| unit.slot(zone, start)).collect();
        let usual = unit.slots.clone().map(|number| (number, false));
        let slots = Vec::from_iter(usual.chain(used.iter().copied()).collect::<BTreeSet<Slot>>());

        let mut board = status_board(Shape::Calendar);
        board.columns = slots.len();
        board.ticks = headings(slots.iter().map(|&slot| unit.slot_label(slot)).collect());
        let mut spots: Vec<Spot> = Vec::new();
        let mut row_end = i64::MIN;
        for ((cell, start), slot) in steps.iter().zip(starts).zip(used) {
            let column = slots.partition_point(|&earlier| earlier < slot);
            // An odd change of clocks can come back to a column within one row.
            if start >= row_end || spots.last().is_some_and(|last| last.column >= column) {
                row_end = unit.row.ceil(zone, start);
                board.rows.push(Row {
                    label: spell(zone, unit.row.floor(zone, start), unit.row_format),
                    key: lane.map(|lane| quote(space.lane_name(lane))).unwrap_or_default(),
                    ..Row::default()
                });
                board.spans.resize(board.rows.len() * board.columns, None);
            }
            let row = board.rows.len() - 1;
            board.spans[row * board.columns + column] = Some(calendar.span(cell));
            spots.push(Spot { row, column });
        }
        let lanes = lane.map_or(0..space.lanes(), |lane| lane..lane + 1);
        Self { board, groups: vec![(Cells { lanes, steps }, spots)] }
    }

    pub fn keys_by_time(calendar: &Calendar, space: &Space, lanes: &[u32]) -> Self {
        let (unit, steps) = (calendar.unit, calendar.cells());
        let slots =
            steps.iter().map(|cell| unit.slot(calendar.axis.zone(), calendar.start_of(cell.start)));
        let mut board = status_board(Shape::Matrix);
        board.columns = steps.len();
        board.ticks = headings(slots.map(|slot| unit.slot_label(slot)).collect());
        board.spans = steps.iter().map(|cell| Some(calendar.span(cell))).collect();
        let mut groups = Vec::new();
        for (row, &lane) in lanes.iter().enumerate() {
            let name = space.lane_name(lane);
            board.rows.push(Row { label: name.to_owned(), key: quote(name), ..Row::default() });
            let spots = (0..steps.len()).map(|column| Spot { row, column });
            groups.push((Cells { lanes: lane..lane + 1, steps: steps.clone() }, spots.collect()));
        }
        Self { board, groups }
    }

    /// For an asset without time. An unpartitioned one is a single tile that selects everything.
    pub fn tiles(space: &Space, lanes: &[u32]) -> Self {
        let mut board = status_board(Shape::Tiles);
        board.columns = TILES_PER_ROW;
        board.rows = vec![Row::default(); lanes.len().div_ceil(TILES_PER_ROW)];
        let mut groups = Vec::new();
        for (place, &lane) in lanes.iter().enumerate() {
            let term =
                if space.keys.is_some() { quote(space.lane_name(lane)) } else { "*".to_owned() };
            board.spans.push(Some(Span(term.clone(), term)));
            let spot = Spot { row: place / TILES_PER_ROW, column: place % TILES_PER_ROW };
            groups.push((
                Cells { lanes: lane..lane + 1, steps: std::iter::once(0..1).collect() },
                vec![spot],
            ));
        }
        board.spans.resize(board.rows.len() * TILES_PER_ROW, None);
        Self { board, groups }
    }

    pub fn count(&mut self, statuses: &StatusTally, selected: &PartitionSet) {
        for (cells, spots) in &self.groups {
            for ((spot, counts), chosen) in
                spots.iter().zip(statuses.of(cells)).zip(cells.tally(selected))
            {
                self.board.rows[spot.row].push(spot.column, counts, chosen > 0);
            }
        }
    }
}

fn headings(labels: Vec<String>) -> Vec<Tick> {
    let every = labels.len().div_ceil(MOST_HEADINGS).max(1);
    labels
        .into_iter()
        .enumerate()
        .step_by(every)
        .map(|(column, label)| Tick { column, label })
        .collect()
}
