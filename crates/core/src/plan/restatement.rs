//! The dbt models that a run would not restate, although dbt would report success.
//!
//! Such a model is blocked with its reason, and the rest of the plan goes on.

use infill_wire::{Blocker, Fix, InputProblem, Notice};

use crate::catalog::AssetId;
use crate::partition::{Partition, PartitionSet};
use crate::status::Statuses;

/// Why a model cannot be rebuilt as it was asked to be.
pub struct RestatementRefusal {
    pub notice: Notice,
}

impl RestatementRefusal {
    /// Returns `None` if a run of `asset` does what it should.
    pub fn of(statuses: &Statuses, asset: AssetId, full_refresh: bool) -> Option<Self> {
        let spec = &statuses.graph.asset(asset).spec;
        let model = spec.dbt_model()?;
        if let Some(refusal) = spec.overwrite_refusal() {
            return Some(Self { notice: Notice::plain(refusal) });
        }
        let name = &spec.name;
        let drop_the_setting = "drop the full_refresh=false that makes dbt ignore a full refresh";
        if model.is_only_refreshed && !model.allows_full_refresh {
            return (!statuses.built_by_other_code(asset).is_empty()).then(|| Self {
                notice: Notice::plain(format!(
                    "a run of {name} would only refresh its old query; {drop_the_setting}"
                )),
            });
        }
        spec.needs_full_refresh()?;
        let fact = statuses.fact(asset, Partition { lane: 0, step: 0 });
        // A run that failed on a test has made the table all the same.
        let has_table =
            fact.built.is_some() || (fact.setbacks().failed.is_some() && !model.tests.is_empty());
        let problem =
            format!("{name} is an ordinary incremental dbt model, so a run would restate nothing");
        let alternatives = "give it `partitions`, or leave it out";
        let notice = match (full_refresh, model.allows_full_refresh) {
            (true, true) => return None,
            (false, _) if !has_table => return None,
            (_, true) => {
                let advice =
                    format!("pass --full-refresh to rebuild it from scratch, {alternatives}");
                Notice::with_fix(problem, &advice, Fix::FullRefresh)
            }
            (_, false) => Notice::plain(format!("{problem}; {drop_the_setting}, {alternatives}")),
        };
        Some(Self { notice })
    }

    pub(super) fn into_blocker(self, name: &str, blocked: &PartitionSet) -> Blocker {
        Blocker {
            asset: name.to_owned(),
            blocked: blocked.len(),
            input: name.to_owned(),
            inputs: 0,
            selection: String::new(),
            problem: InputProblem::NotRestatable,
            is_final: false,
            message: self.notice.message,
            spoken: self.notice.spoken,
        }
    }
}
