//! The assets on which no work can be done, although the rest of the project is sound.
//!
//! An asset can come to that without any edit, as when time takes it past the limit on partitions.
//! So these are no errors of the configuration, which would stop every other asset too.

use infill_wire::{Error, Result, words};

use super::{AssetId, Graph};
use crate::partition::MAX_PARTITIONS;
use crate::time::{self, SECONDS_PER_DAY, UnixSeconds};

/// How long before an asset passes the limit on partitions the warnings begin.
const WARNING_DAYS: i64 = 180;

impl Graph {
    /// Fails if the asset has more partitions than the limit.
    pub fn check_size(&self, id: AssetId) -> Result<()> {
        let asset = self.asset(id);
        asset.spec.check_size_of(&asset.space, self.now)
    }

    /// Fails if the asset is too large, or if its keys or those of an asset upstream of it have
    /// never been listed. With no keys there would seem to be nothing to build, or to wait for.
    pub fn check_usable(&self, id: AssetId) -> Result<()> {
        self.check_size(id)?;
        let Some(unlisted) = self.asset(id).unlisted_keys else { return Ok(()) };
        let spec = &self.asset(unlisted).spec;
        let place =
            spec.keys_from.as_ref().map_or(&spec.place, |keys_from| &keys_from.command.place);
        let name = &spec.name;
        let consequence = if unlisted == id {
            "its partitions are not known".to_owned()
        } else {
            format!("the inputs of {} are not known", self.asset(id).spec.name)
        };
        Err(Error::invalid(format!(
            "{place}: `keys_from` of {name} has never succeeded, so {consequence}; fix the command, \
             and try it with `infill keys {name} --refresh`"
        )))
    }

    /// Says why the asset is refused, or when it will be if that day is near.
    pub fn warning_about(&self, id: AssetId) -> Option<String> {
        self.check_usable(id)
            .err()
            .map(|refusal| refusal.message)
            .or_else(|| self.size_forecast(id))
    }

    /// Says when the asset will pass the limit on partitions, if that day is near.
    pub fn size_forecast(&self, id: AssetId) -> Option<String> {
        let asset = self.asset(id);
        let time = asset.space.time.as_ref()?;
        let is_over_limit = |at: &UnixSeconds| {
            asset.space.count_across_lanes(time.existing_steps(*at)) > MAX_PARTITIONS
        };
        let (mut within_at, mut passes_at) = (self.now, self.now + WARNING_DAYS * SECONDS_PER_DAY);
        is_over_limit(&passes_at).then(|| {
            while passes_at - within_at > 1 {
                let middle = within_at + (passes_at - within_at) / 2;
                *(if is_over_limit(&middle) { &mut passes_at } else { &mut within_at }) = middle;
            }
            format!(
                "{} will pass the limit of {} partitions on {}, and be refused from then on; start \
                 later, use a longer period or split the asset",
                asset.spec.name,
                words::number(MAX_PARTITIONS),
                time::wall_clock(time.zone(), passes_at).date()
            )
        })
    }
}
