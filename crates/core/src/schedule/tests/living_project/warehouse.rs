//! The data itself. It knows what each partition holds and what that was made from, and so can tell
//! whether building it today would start from anything else.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::rc::Rc;

use infill_wire::BackfillId;

use super::layout::{InputShapes, Layout, Location};
use crate::catalog::testing::shapes::DaysShape;

/// How many different sets of rows a command can give. They are few, so that a rebuild often gives the
/// same rows as before, or none.
const POSSIBLE_ROWS: u64 = 4;

/// What is in a partition.
#[derive(Clone, Copy, Debug, Default, PartialEq, Hash)]
pub enum Rows {
    #[default]
    Nothing,
    Whole(u64),
    /// What a command leaves behind when it does not finish.
    HalfWritten,
}

/// What a command could see when it began.
pub type Snapshot = Rc<BTreeMap<Location, Rows>>;

#[derive(Clone, Default)]
pub struct Data {
    pub rows: Rows,
    /// Counts the writes to the warehouse, and so serves as a file's time and fingerprint.
    pub written_at: i64,
    /// Absent for a source's data.
    pub origin: Option<Origin>,
    pub staged_by: Option<BackfillId>,
}

/// What a command made a partition's rows from.
#[derive(Clone)]
pub struct Origin {
    pub code: String,
    pub window_was_open: bool,
    pub days: Option<DaysShape>,
    pub saw: Snapshot,
    pub declared_inputs: Vec<Location>,
    pub input_shapes: InputShapes,
    /// The inputs against which it was out of date at the last edit before which it read them.
    pub debts: BTreeSet<Location>,
}

/// What a backfill has built aside.
#[derive(Default)]
pub struct Stage {
    /// The staged data, and once that is published the data that it has replaced.
    pub data: BTreeMap<Location, Data>,
    /// The live rows and the staged rows of each partition, when they were compared.
    pub compared: BTreeMap<Location, [Rows; 2]>,
}

#[derive(Default)]
pub struct Warehouse {
    pub data: BTreeMap<Location, Data>,
    /// Files that have been moved away, and may be moved back.
    pub set_aside: BTreeMap<Location, Data>,
    pub stages: BTreeMap<BackfillId, Stage>,
    writes: i64,
}

impl Origin {
    /// What a command makes of this: no rows at all, or one of a few sets of rows.
    pub fn derive_rows(&self, location: Location, layout: &Layout) -> Rows {
        let inputs: Vec<Rows> =
            layout.inputs(location).map(|input| self.rows_read(input)).collect();
        let mut hasher = DefaultHasher::new();
        (location, &self.code, self.window_was_open, inputs).hash(&mut hasher);
        match hasher.finish() % POSSIBLE_ROWS {
            0 => Rows::Nothing,
            rows => Rows::Whole(rows),
        }
    }

    /// A command reads only the keys and days that its input had at the time.
    fn rows_read(&self, input: Location) -> Rows {
        let shape = self.input_shapes.get(&input.table);
        let was_listed =
            shape.map_or(input.key.is_empty(), |shape| shape.admits(input.key, input.window()));
        self.saw.get(&input).copied().filter(|_| was_listed).unwrap_or_default()
    }
}

impl Warehouse {
    pub fn rows(&self, location: Location) -> Rows {
        self.data.get(&location).map(|data| data.rows).unwrap_or_default()
    }

    pub fn snapshot(&self) -> Snapshot {
        Rc::new(self.data.iter().map(|(location, data)| (*location, data.rows)).collect())
    }

    /// What a run of `backfill` sees: the staged rows where they differ, and the live ones elsewhere.
    pub fn snapshot_for(&self, backfill: BackfillId) -> Snapshot {
        let mut snapshot = self.snapshot();
        let compared = self.stages.get(&backfill).into_iter().flat_map(|stage| &stage.compared);
        for (location, [_, staged]) in compared.filter(|(_, [live, staged])| live != staged) {
            Rc::make_mut(&mut snapshot).insert(*location, *staged);
        }
        snapshot
    }

    /// Keeps a staged run's rows. Those of a run that did not finish are thrown away.
    pub fn write_aside(
        &mut self,
        backfill: BackfillId,
        location: Location,
        rows: Rows,
        origin: Origin,
    ) {
        self.writes += 1;
        let (live, stage) = (self.rows(location), self.stages.entry(backfill).or_default());
        if rows == Rows::HalfWritten {
            stage.compared.remove(&location);
            stage.data.remove(&location);
        } else {
            stage.compared.insert(location, [live, rows]);
            stage.data.insert(
                location,
                Data {
                    rows,
                    written_at: self.writes,
                    origin: Some(origin),
                    staged_by: Some(backfill),
                },
            );
        }
    }

    /// Rows that no partition has ever had.
    pub fn novel_rows(&self) -> Rows {
        Rows::Whole(POSSIBLE_ROWS + self.writes as u64)
    }

    pub fn write(&mut self, location: Location, rows: Rows, origin: Option<Origin>) {
        self.writes += 1;
        self.set_aside.remove(&location);
        self.data.insert(location, Data { rows, written_at: self.writes, origin, staged_by: None });
    }

    pub fn delete(&mut self, location: Location) {
        self.set_aside.remove(&location);
        self.data.remove(&location);
    }

    /// Each origin with the stage that its data lies in, in the order of [`Self::origins_mut`].
    pub fn origins(&self) -> impl Iterator<Item = (Option<&Stage>, &Location, &Origin)> {
        let live = self.data.iter().chain(&self.set_aside).map(|entry| (None, entry));
        let staged = self
            .stages
            .values()
            .flat_map(|stage| stage.data.iter().map(move |entry| (Some(stage), entry)));
        live.chain(staged)
            .filter_map(|(stage, (location, data))| Some((stage, location, data.origin.as_ref()?)))
    }

    pub fn origins_mut(&mut self) -> impl Iterator<Item = (&Location, &mut Origin)> {
        let staged = self.stages.values_mut().flat_map(|stage| &mut stage.data);
        let all = self.data.iter_mut().chain(&mut self.set_aside).chain(staged);
        all.filter_map(|(location, data)| Some((location, data.origin.as_mut()?)))
    }

    /// Whether a command that read `input` today would get other rows than `origin` did.
    ///
    /// Whoever reads an input that has never been whole does so knowingly, and is promised nothing
    /// until it is. Nor can anyone know that an input was half written before it was declared.
    pub fn has_moved_on(&self, origin: &Origin, input: Location, layout: &Layout) -> bool {
        let today =
            if layout.cells.contains_key(&input) { self.rows(input) } else { Rows::Nothing };
        let then = origin.rows_read(input);
        let was_unknowable = then == Rows::HalfWritten && !origin.declared_inputs.contains(&input);
        then != today
            && !was_unknowable
            && [then, today].iter().any(|rows| matches!(rows, Rows::Whole(_)))
    }
}
