//! The model's answer to a request: each rule of docs/plans.md is applied until it adds nothing more.

use std::collections::BTreeSet;

use infill_wire::{Request, Status};

use super::{Cells, Model, ModelStatuses};
use crate::catalog::testing::{Cell, Input};

/// What a request should plan.
pub struct ModelPlan {
    /// The planned partitions that can run.
    pub work: Cells,
    /// The planned partitions that lack an input.
    pub blocked: Cells,
    /// How many partitions the work may leave stale.
    pub leaves_stale: usize,
}

/// What a request names, with what has to be known of the assets to read it.
pub struct AskedFor {
    pub assets: Vec<usize>,
    /// What the selection picks of every asset, named or not.
    pub in_selection: Cells,
    /// By asset id.
    pub has_time: Vec<bool>,
    /// Each dependency, as the ids of the input and of its reader.
    pub reads: Vec<(usize, usize)>,
}

/// One request, and the statuses at the time that it is made.
struct Planner<'a> {
    model: &'a Model,
    request: &'a Request,
    asked: &'a AskedFor,
    /// The assets without time whose readers the range bounds.
    passing_the_range: BTreeSet<usize>,
    selected: Cells,
    statuses: ModelStatuses,
}

impl AskedFor {
    /// The named assets without time, and those without time that read them.
    fn timeless_lineage(&self) -> BTreeSet<usize> {
        let mut found: BTreeSet<usize> = self.assets.iter().copied().collect();
        for _ in &self.has_time {
            found.retain(|asset| !self.has_time[*asset]);
            let readers = self.reads.iter().filter(|(input, _)| found.contains(input));
            found.extend(readers.map(|(_, reader)| *reader).collect::<Vec<_>>());
        }
        found.into_iter().filter(|asset| !self.has_time[*asset]).collect()
    }
}

impl Model {
    pub fn plan(&self, asked: &AskedFor, request: &Request) -> ModelPlan {
        let is_bounded = request.downstream && !request.partitions.is_empty();
        let named = asked.in_selection.iter().filter(|cell| asked.assets.contains(&cell.asset));
        let mut planner = Planner {
            model: self,
            request,
            asked,
            passing_the_range: if is_bounded { asked.timeless_lineage() } else { BTreeSet::new() },
            selected: named.copied().collect(),
            statuses: self.statuses(),
        };
        let readers_of_sources = planner.readers_of_sources();
        let selected = &planner.selected | &planner.range_of_dependants();
        planner.selected = &selected | &readers_of_sources;
        let planned = planner.with_upstream_and_downstream(&planner.wanted(&planner.selected));
        let planned = &planned - &planner.needing_more_than_the_range(&planned, &selected);
        let blocked = planner.blocked(&planned);
        let work = &planned - &blocked;
        // Work that reads something which it leaves stale ends up stale itself.
        let left_stale = self.with_readers(planner.turned_stale_by(&work), |reader, input| {
            input.stales && work.contains(&reader)
        });
        let left_stale = &left_stale | &(&planner.stale_below_timeless_assets() - &planned);
        ModelPlan { work, blocked, leaves_stale: left_stale.len() }
    }

    /// `seeds` and, again and again, each reader that `joins` because of an input which is already in.
    fn with_readers(&self, seeds: Cells, joins: impl Fn(Cell, &Input) -> bool) -> Cells {
        grow_until_stable(seeds, |set| {
            let is_joining = |reader: &Cell| {
                self.inputs[reader]
                    .iter()
                    .any(|input| set.contains(&input.cell) && joins(*reader, input))
            };
            self.inputs.keys().copied().filter(is_joining).collect()
        })
    }
}

impl Planner<'_> {
    fn has_status(&self, cell: Cell, statuses: &[Status]) -> bool {
        statuses.contains(&self.statuses[&cell].status)
    }

    fn is_materialized(&self, cell: Cell) -> bool {
        self.has_status(cell, &[Status::Materialized])
    }

    fn can_run(&self, cell: Cell) -> bool {
        !self.model.is_source[cell.asset]
    }

    /// Whether the range lets a plan go from `input` to `reader`.
    fn is_within_range(&self, reader: Cell, input: &Input) -> bool {
        !(self.passing_the_range.contains(&input.cell.asset) && self.asked.has_time[reader.asset])
            || self.asked.in_selection.contains(&reader)
    }

    /// The readers that the selected, materialized partitions of sources stand for.
    fn readers_of_sources(&self) -> Cells {
        let stands_for = |reader: Cell, input: &Input| {
            input.stales
                && self.selected.contains(&input.cell)
                && !self.can_run(input.cell)
                && self.is_materialized(input.cell)
                && self.is_within_range(reader, input)
        };
        let unnamed =
            self.model.inputs.iter().filter(|(cell, _)| !self.asked.assets.contains(&cell.asset));
        unnamed
            .filter(|(reader, inputs)| {
                self.request.downstream && inputs.iter().any(|input| stands_for(**reader, input))
            })
            .map(|(reader, _)| *reader)
            .collect()
    }

    /// The partitions with time, within the range, that the selected ones without time lead to.
    fn range_of_dependants(&self) -> Cells {
        let reached = self.model.with_readers(self.selected.clone(), |reader, input| {
            self.passing_the_range.contains(&input.cell.asset)
                && self.is_within_range(reader, input)
        });
        reached.into_iter().filter(|cell| self.asked.has_time[cell.asset]).collect()
    }

    /// The blocked dependants without time that a bounded plan leaves out, and their readers.
    fn needing_more_than_the_range(&self, planned: &Cells, selected: &Cells) -> Cells {
        let blocked = &self.blocked(planned) - selected;
        let is_left_out =
            |cell: &Cell| !self.passing_the_range.is_empty() && !self.asked.has_time[cell.asset];
        let timeless = blocked.iter().copied().filter(is_left_out);
        self.model.with_readers(timeless.collect(), |reader, _| blocked.contains(&reader))
    }

    fn stale_below_timeless_assets(&self) -> Cells {
        let mut assets = self.passing_the_range.clone();
        for _ in &self.asked.has_time {
            let readers = self.asked.reads.iter().filter(|(input, _)| assets.contains(input));
            assets.extend(readers.map(|(_, reader)| *reader).collect::<Vec<_>>());
        }
        let cells = self.model.inputs.keys().copied().filter(|cell| assets.contains(&cell.asset));
        cells
            .filter(|cell| self.can_run(*cell) && self.has_status(*cell, &[Status::Stale]))
            .collect()
    }

    /// The selected partitions that have a status which the request asks for. If it asks for stale
    /// ones, that includes those which the plan itself would turn stale.
    fn wanted(&self, selected: &Cells) -> Cells {
        let default_filter = [Status::Missing, Status::Failed, Status::Stale];
        let filter = self.request.only.as_deref().unwrap_or(&default_filter);
        let runnable = || selected.iter().copied().filter(|cell| self.can_run(*cell));
        let matching = runnable().filter(|cell| self.request.all || self.has_status(*cell, filter));
        if !filter.contains(&Status::Stale) {
            return matching.collect();
        }
        grow_until_stable(matching.collect(), |wanted| {
            let turning_stale = self.turned_stale_by(&self.with_upstream_and_downstream(wanted));
            runnable().filter(|cell| turning_stale.contains(cell)).collect()
        })
    }

    /// The readers that selected, materialized partitions have outdated, which `--downstream` adds
    /// if the request asks for stale partitions.
    fn stale_dependants(&self) -> Cells {
        let wants_stale =
            self.request.only.as_ref().is_none_or(|only| only.contains(&Status::Stale));
        let outdates = |input: &Input, reader: &Cell| {
            self.model.records[reader]
                .standing_build()
                .is_some_and(|build| self.model.outdates(input.cell, build))
        };
        let is_fresh_and_selected = |input: &&Input| {
            input.stales && self.selected.contains(&input.cell) && self.is_materialized(input.cell)
        };
        let cells = self.model.inputs.keys().copied();
        cells
            .filter(|_| self.request.downstream && wants_stale)
            .filter(|cell| self.can_run(*cell) && self.has_status(*cell, &[Status::Stale]))
            .filter(|cell| {
                self.model.inputs[cell]
                    .iter()
                    .filter(is_fresh_and_selected)
                    .any(|input| outdates(input, cell) && self.is_within_range(*cell, input))
            })
            .collect()
    }

    /// `wanted` and what `--downstream` and `--upstream` add to it.
    fn with_upstream_and_downstream(&self, wanted: &Cells) -> Cells {
        let seeds = wanted | &self.stale_dependants();
        let with_downstream = self.model.with_readers(seeds, |reader, input| {
            self.request.downstream
                && self.can_run(reader)
                && self.is_within_range(reader, input)
                && (input.stales || !self.is_materialized(reader))
        });
        if !self.request.upstream {
            return with_downstream;
        }
        grow_until_stable(with_downstream, |planned| {
            let turning_stale = self.turned_stale_by(planned);
            let inputs = planned.iter().flat_map(|cell| &self.model.inputs[cell]);
            inputs
                .filter(|input| input.exists && self.can_run(input.cell))
                .map(|input| input.cell)
                .filter(|cell| !self.is_materialized(*cell) || turning_stale.contains(cell))
                .collect()
        })
    }

    /// The built partitions outside `work` that building it would make, or keep, stale.
    fn turned_stale_by(&self, work: &Cells) -> Cells {
        let reached = self.model.with_readers(work.clone(), |reader, input| {
            !self.request.keep_downstream
                && input.stales
                && self.has_status(reader, &[Status::Materialized, Status::Stale])
        });
        &reached - work
    }

    /// The planned partitions that read, directly or through other planned ones, an input which will
    /// not be materialized when its turn comes.
    fn blocked(&self, planned: &Cells) -> Cells {
        if self.request.ignore_upstream {
            return Cells::new();
        }
        let turning_stale = self.turned_stale_by(planned);
        let is_unavailable = |input: &Input| {
            !input.exists
                || (!planned.contains(&input.cell)
                    && (!self.is_materialized(input.cell) || turning_stale.contains(&input.cell)))
        };
        let lacking_an_input = planned
            .iter()
            .copied()
            .filter(|cell| self.model.inputs[cell].iter().any(is_unavailable));
        self.model.with_readers(lacking_an_input.collect(), |reader, _| planned.contains(&reader))
    }
}

/// Adds what `more` finds for the set to it, until that is nothing new.
fn grow_until_stable(mut set: Cells, more: impl Fn(&Cells) -> Cells) -> Cells {
    loop {
        let grown = &set | &more(&set);
        if grown == set {
            return set;
        }
        set = grown;
    }
}
