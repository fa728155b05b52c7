//! Recording what happened elsewhere.

use super::Service;
use crate::catalog::{AssetId, AssetSets, Direction};
use crate::schedule::Board;
use crate::wire::{Mark, MarkRequest, Marked, Result, words};

impl Service {
    pub async fn mark(&self, request: &MarkRequest, by: &str) -> Result<Marked> {
        let chosen = |board: &Board| -> Result<Vec<AssetId>> {
            // Naming no asset must not mean all of them here.
            board.graph().catalog.choose(&request.assets)?;
            board.graph().catalog.choose_whole(&request.assets)
        };
        let needs =
            |board: &Board| Ok(board.graph().catalog.lineage(&chosen(board)?, Direction::Down));

        let mut session = self.project.write(&needs).await?;
        let board: &mut Board = &mut session.mirror;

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
                marked.iter().map(|(asset, _)| &*board.graph().asset(asset).name).collect();
            let (count, names) =
                (words::count(marked.len(), "partition"), words::shorten(&names.join(", "), 200));
            let which = match request.partitions.trim() {
                "" => String::new(),
                selection => format!(" ({})", words::shorten(selection, 80)),
            };
            let detail = format!("marked {count} of {names}{which} as {}", request.mark);
            board.mark(marked.clone(), request.mark, request.keep_downstream, by, detail);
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
