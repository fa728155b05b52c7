//! Brings the store into line with a project that has been edited.
//!
//! The store keeps an outline of the project under which its facts were last written. A process whose
//! own outline differs does five things before it goes on, and then stores its own:
//!
//! 1. It moves the history of each renamed asset to its new name.
//! 2. It records the baseline of each asset that release 0.1.0 left facts of.
//! 3. It notes the staleness that the edit would otherwise hide (see `status/lost_inputs.rs` in the
//!    core).
//! 4. It tells stored definitions of the inputs that have been declared since, and doubts the readers that were
//!    published together with those.
//! 5. It notes which assets were edited, since an outside run that began earlier may yet be reported.
//!
//! When `keep` or `last` lets old partitions slide away, the outline changes too, and the same is done.
//!
//! Even a process that only reads does this, once for each edit. Otherwise code could be edited, the
//! readers be seen stale, and the asset then be renamed, with no trace of that edit left anywhere.
//!
//! Processes may disagree on the project for a while, as in a rolling deploy. Each then does this
//! again before it writes facts. They do not do so to read or to look for work, or two idle workers
//! would take turns for ever.

use std::collections::{HashMap, HashSet};

use infill_core::catalog::{AssetSpec, Catalog, Outline};
use infill_core::schedule::{CodeVersions, ENGINE, SchedulerState};
use infill_core::status::{DefinitionId, NewDefinition, RunAtEdit, Statuses};
use infill_store::Transaction;
use infill_wire::Result;

use crate::project::LockedMirror;
use crate::snapshots::load_assets;

/// The history that is stored under the name `old` belongs to the asset `new`.
struct Rename {
    old: String,
    new: String,
}

impl LockedMirror {
    /// The outline that the store has, which is empty if it has none yet.
    pub(crate) async fn stored_outline(&mut self) -> Result<Outline> {
        match &self.mirror.stored_outline_hash {
            Some(hash) => self.tx.outline(hash).await,
            None => Ok(Outline::default()),
        }
    }

    /// Takes the next step towards this process's outline, in a write that the caller commits. Returns
    /// whether rows were written that the mirror does not have, so that it must be read afresh.
    ///
    /// Renames are a step of their own, because they move lists of keys, and so change the graph.
    pub(crate) async fn record_edit(&mut self) -> Result<bool> {
        let mut before = self.stored_outline().await?;
        let (tx, scheduler) = (&mut self.tx, &mut self.mirror.scheduler);
        let catalog = scheduler.graph().catalog.clone();
        let renames = find_renames(tx, &before, &catalog).await?;
        if !renames.is_empty() {
            apply_renames(tx, scheduler, &mut before, &renames).await?;
            tx.put_outline(&before, &catalog, scheduler.revision).await?;
            tx.note_rewrite(scheduler.revision).await?;
            return Ok(true);
        }
        let has_new_baselines = record_baselines(tx, scheduler).await?;
        let after = Outline::of(scheduler.graph());
        let has_new_notes =
            !before.keeps_its_shape_in(&after) && note_lost_inputs(tx, scheduler, &before).await?;
        let has_new_inputs = add_new_inputs(tx, scheduler, &before).await?;
        let has_new_doubts = doubt_order_of_builds(tx, scheduler, &before, &after).await?;
        let edited = before.assets_edited_in(&after);
        if edited.iter().any(|assets| !assets.is_empty()) {
            tx.save_asset_edits(edited, scheduler.next_revision()).await?;
        }
        tx.put_outline(&after, &catalog, scheduler.revision).await?;
        Ok(has_new_baselines || has_new_notes || has_new_inputs || has_new_doubts)
    }
}

/// The names in a `was` that still have something to move, and the renames that have been undone.
async fn find_renames(
    tx: &mut Transaction,
    before: &Outline,
    catalog: &Catalog,
) -> Result<Vec<Rename>> {
    let mut renames = Vec::new();
    for spec in &catalog.project.specs {
        for old in &spec.was {
            if before.assets.contains_key(old) || tx.has_history_to_move(old, &spec.name).await? {
                renames.push(Rename { old: old.clone(), new: spec.name.clone() });
            }
        }
    }
    for (name, outline) in before.assets.iter().filter(|(name, _)| catalog.id_of(name).is_none()) {
        let is_claimed = renames.iter().any(|rename| rename.old == *name);
        let is_back = |earlier: &&String| {
            catalog.id_of(earlier).is_some() && !before.assets.contains_key(*earlier)
        };
        if let Some(earlier) = outline.was.iter().find(is_back).filter(|_| !is_claimed) {
            renames.push(Rename { old: name.clone(), new: earlier.clone() });
        }
    }
    Ok(renames)
}

async fn apply_renames(
    tx: &mut Transaction,
    scheduler: &mut SchedulerState,
    outline: &mut Outline,
    renames: &[Rename],
) -> Result<()> {
    let mut old_names: HashMap<&str, &str> = HashMap::new();
    for Rename { old, new } in renames {
        // Of several earlier names, other code can only have mentioned the one that was in use.
        if outline.assets.contains_key(old) || !old_names.contains_key(&**new) {
            old_names.insert(new, old);
        }
        tx.rename_asset(old, new).await?;
        outline.rename(old, new);
        scheduler.log_event(ENGINE, "rename", None, format!("gave the history of {old} to {new}"));
    }
    let catalog = &scheduler.graph().catalog;
    let old = OldNames(old_names);
    for spec in &catalog.project.specs {
        let outlined = outline.assets.get_mut(&spec.name);
        if let Some(outlined) = outlined.filter(|outlined| outlined.version == old.version_of(spec))
        {
            outlined.version.clone_from(&spec.version);
        }
    }
    carry_versions_over(
        tx,
        catalog,
        |spec| (old.name_of(&spec.name), old.version_of(spec)),
        |_| true,
    )
    .await?;

    // A rename may come with the upgrade, and what is stored then has the old names and versions.
    let awaiting = tx.assets_awaiting_baseline().await?;
    carry_versions_over(
        tx,
        catalog,
        |spec| (old.name_of(&spec.name), spec.code.legacy.version.clone()),
        |name| awaiting.contains(name),
    )
    .await
}

/// The name that each renamed asset had, by its new name.
struct OldNames<'a>(HashMap<&'a str, &'a str>);

impl OldNames<'_> {
    fn name_of<'a>(&'a self, name: &'a str) -> &'a str {
        self.0.get(name).copied().unwrap_or(name)
    }

    /// The version that today's code had while it mentioned the old names, as a dbt `ref()` does.
    fn version_of(&self, spec: &AssetSpec) -> String {
        spec.code.version_with_names(|name| self.name_of(name))
    }
}

/// Where the store knows an asset by the name and version that `identify` gives, this gives it today's
/// version instead, so that nothing turns stale and no backfill pauses.
async fn carry_versions_over<'a>(
    tx: &mut Transaction,
    catalog: &'a Catalog,
    identify: impl Fn(&'a AssetSpec) -> (&'a str, String),
    is_affected: impl Fn(&str) -> bool,
) -> Result<()> {
    let old_lineages = catalog.hash_lineages(&identify);
    for (asset, old_lineage) in catalog.assets.iter().zip(old_lineages) {
        let (name, (_, old_version)) = (&asset.spec.name, identify(&asset.spec));
        if is_affected(name) && old_version != asset.spec.version {
            tx.replace_version(name, &old_version, &asset.spec.version).await?;
        }
        if is_affected(name) && old_lineage != asset.lineage_version {
            tx.replace_planned_code(name, &old_lineage, &CodeVersions::of(asset)).await?;
        }
    }
    Ok(())
}

/// Returns whether there were any to record.
async fn record_baselines(tx: &mut Transaction, scheduler: &mut SchedulerState) -> Result<bool> {
    let catalog = scheduler.graph().catalog.clone();
    let awaiting = tx.assets_awaiting_baseline().await?;
    let baseline = |asset| {
        NewDefinition::baseline(&catalog, asset, DefinitionId::stored_at(scheduler.next_revision()))
    };
    let baselines: Vec<_> =
        awaiting.iter().filter_map(|name| catalog.id_of(name)).map(baseline).collect();
    if baselines.is_empty() {
        return Ok(false);
    }
    carry_versions_over(
        tx,
        &catalog,
        |spec| (&spec.name, spec.code.legacy.version.clone()),
        |name| awaiting.contains(name),
    )
    .await?;
    tx.save_baselines(&baselines).await?;
    tx.note_rewrite(scheduler.revision).await?;
    Ok(true)
}

/// Works out the statuses of the project as it was `before`, and saves the notes that keep stale what
/// the edit would hide. Returns whether any fact changed.
async fn note_lost_inputs(
    tx: &mut Transaction,
    scheduler: &mut SchedulerState,
    before: &Outline,
) -> Result<bool> {
    let key_lists = tx.texts(before.key_list_hashes().collect()).await?;
    let after = scheduler.graph().clone();
    let graph = before.to_graph(&key_lists, after.now)?;
    let with_notes: HashSet<String> = tx.assets_with_lost_inputs().await?;
    let mut exposed = graph.assets_exposed_to_edit(&after, |name| with_notes.contains(name));
    if let Some(written) = tx.assets_written_before_undo(&Outline::of(&after)).await? {
        exposed = graph.still_exposed_at_undo(&exposed, |name| written.contains(name));
    }
    let outside = scheduler
        .outside_runs
        .values()
        .filter(|run| run.was_seen_running)
        .flat_map(|run| run.at_edit(&graph));
    let mut runs: Vec<RunAtEdit> =
        scheduler.runs.values().filter_map(|claim| claim.at_edit(&graph)).chain(outside).collect();
    runs.extend(tx.unpublished_builds(&graph).await?);

    let mut statuses = Statuses::new(graph);
    load_assets(tx, &mut statuses, &exposed, HashMap::new()).await?;
    let changes = statuses.note_lost_inputs(&after, &runs);
    if changes.is_empty() {
        return Ok(false);
    }
    tx.save_changed_facts(&statuses, &changes, scheduler.next_revision()).await?;
    Ok(true)
}

/// Returns whether any fact changed.
async fn doubt_order_of_builds(
    tx: &mut Transaction,
    scheduler: &mut SchedulerState,
    before: &Outline,
    after: &Outline,
) -> Result<bool> {
    let (mut statuses, mut has_changed) = (Statuses::new(scheduler.graph().clone()), false);
    for names in before.dependencies_declared_in(after) {
        let [Some(input), Some(reader)] = names.map(|name| statuses.graph.catalog.id_of(name))
        else {
            continue;
        };
        load_assets(tx, &mut statuses, &[reader], HashMap::new()).await?;
        let changes = statuses.doubt_order_of_builds(
            [input, reader],
            &statuses.of(reader).built,
            scheduler.revision.next(),
        );
        if !changes.is_empty() {
            statuses.apply(&changes);
            tx.save_changed_facts(&statuses, &changes, scheduler.next_revision()).await?;
            has_changed = true;
        }
    }
    Ok(has_changed)
}

/// Returns whether any definition changed.
async fn add_new_inputs(
    tx: &mut Transaction,
    scheduler: &mut SchedulerState,
    before: &Outline,
) -> Result<bool> {
    let catalog = scheduler.graph().catalog.clone();
    let mut has_changed = false;
    for asset in before.assets_with_new_inputs(&catalog) {
        has_changed |= tx.add_new_inputs(&catalog, asset).await?;
    }
    if has_changed {
        tx.note_rewrite(scheduler.next_revision()).await?;
    }
    Ok(has_changed)
}
