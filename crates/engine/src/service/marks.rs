//! Recording what happened elsewhere.

use infill_core::catalog::{AssetId, AssetSets, Direction};
use infill_core::schedule::{Actor, Board};
use infill_core::status::Marking;
use infill_wire::{Error, Mark, MarkRequest, Marked, Materialization, Result, words};

use super::Service;

const MAX_REPORT_BYTES: usize = 10_000;

impl Service {
    pub async fn mark(&self, request: &MarkRequest, by: &Actor) -> Result<Marked> {
        self.apply_mark(request, Marking::plain(request.mark, request.keep_downstream), "mark", by)
            .await
    }

    /// A mark as materialized that carries a data version and metadata, as a run's result does.
    pub async fn report(&self, built: Materialization, by: &Actor) -> Result<Marked> {
        let Materialization { asset, partitions, data_version, mut metadata } = built;
        let catalog = self.catalog().await?;
        let space = &catalog.assets[catalog.find(&asset)?].space;
        // An unset variable in a job must not vouch for all of history.
        if partitions.trim().is_empty() && (space.time.is_some() || space.keys.is_some()) {
            return Err(Error::invalid(format!(
                "`partitions` is missing; say which partitions of {asset} were built"
            )));
        }
        let data_version = data_version
            .map(|it| self.secrets().hide(it.trim()).into_owned())
            .filter(|it| !it.is_empty());
        if serde_json::json!([data_version, metadata]).to_string().len() > MAX_REPORT_BYTES {
            return Err(Error::invalid(
                "the limit is 10,000 bytes of `metadata` and `data_version`; report less",
            ));
        }
        self.secrets().hide_in_fields(&mut metadata);
        let request = MarkRequest {
            assets: vec![asset],
            partitions,
            mark: Mark::Materialized,
            keep_downstream: false,
        };
        let marking = Marking { data_version, metadata, ..Marking::plain(request.mark, false) };
        self.apply_mark(&request, marking, "report", by).await
    }

    async fn apply_mark(
        &self,
        request: &MarkRequest,
        marking: Marking,
        action: &'static str,
        by: &Actor,
    ) -> Result<Marked> {
        let chosen = |board: &Board| -> Result<Vec<AssetId>> {
            // Naming no asset must not mean all of them here.
            board.graph().catalog.choose(&request.assets)?;
            board.graph().catalog.choose_whole(&request.assets)
        };
        let needs =
            |board: &Board| Ok(board.graph().catalog.lineage(&chosen(board)?, Direction::Down));

        let mut session = self.project.write(&needs).await?;
        let board = &mut session.mirror.board;

        let selected = board.graph().select(&chosen(board)?, &request.partitions)?;
        let (marked, mut warnings): (AssetSets, _) =
            (selected.sets.into_iter().collect(), selected.warnings);
        let unbuilt =
            marked.map(|asset, set| set.difference(&board.statuses.of(asset).built)).len();
        if request.mark == Mark::Stale && unbuilt > 0 {
            let unbuilt = words::count(unbuilt, "partition");
            warnings.push(format!(
                "only what is built can be stale, so {unbuilt} will stay missing or failed"
            ));
        }
        if !marked.is_empty() {
            let names: Vec<&str> =
                marked.iter().map(|(asset, _)| &*board.graph().asset(asset).spec.name).collect();
            let (count, names) =
                (words::count(marked.len(), "partition"), words::shorten(&names.join(", "), 200));
            let which = match request.partitions.trim() {
                "" => String::new(),
                selection => format!(" ({})", words::shorten(selection, 80)),
            };
            let keeping = if request.keep_downstream { ", keeping dependants fresh" } else { "" };
            let detail = format!("marked {count} of {names}{which} as {}{keeping}", request.mark);
            board.mark(marked.clone(), marking, by, action, detail);
        }
        let statuses = &board.statuses;
        let stale = statuses.spread_staleness(marked.clone(), |asset, set| {
            set.intersection(&statuses.of(asset).stale)
        });
        let result = Marked {
            partitions: marked.len(),
            leaves_stale: stale.difference(&marked).len(),
            warnings,
        };
        self.project.commit(session).await?;
        Ok(result)
    }
}
