//! Publishes or undoes staged files, by exchanging each live path with the one that the stage keeps for it.
//!
//! Only infill writes to the stage, so the digest of what is kept there says whether a path has been exchanged yet.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use infill_wire::Switch;
use rustix::fs::{CWD, RenameFlags, renameat_with};

use super::contents::digest;
use super::{at, check_reachable, exists};
use crate::stage::{Attempt, Mismatch, Stage, StagedAsset, SwitchError, blocking};

/// In the stage's folder, this lists the live folders that publishing has made, which an undo removes if they are empty.
const MADE_FOLDERS: &str = "made-folders";

/// A path that has yet to be exchanged.
struct Exchange<'a> {
    asset: &'a StagedAsset,
    partition: infill_core::partition::Partition,
    relative: PathBuf,
    live_digest: &'a str,
}

pub async fn switch(
    stage: &Stage,
    group: &[&StagedAsset],
    attempt: Attempt,
) -> Result<(), SwitchError> {
    let stage = Stage { assets: group.iter().copied().cloned().collect(), ..stage.clone() };
    blocking(move || {
        let (exchanges, mismatch) = find_exchanges(&stage, attempt)?;
        // A repeated switch may be a switching back, which has to undo all that it can.
        if attempt.only_checks || !attempt.is_repeated {
            mismatch.clone().into_result()?;
        }
        for exchange in exchanges.iter().filter(|_| !attempt.only_checks) {
            exchange.carry_out(&stage)?;
        }
        if attempt.direction == Switch::Undoing && !attempt.only_checks {
            let made =
                std::fs::read_to_string(stage.folder().join(MADE_FOLDERS)).unwrap_or_default();
            made.split_terminator('\0')
                .rev()
                .for_each(|folder| drop(std::fs::remove_dir(stage.project_dir.join(folder))));
        }
        mismatch.into_result()
    })
    .await
}

fn find_exchanges(
    stage: &Stage,
    attempt: Attempt,
) -> Result<(Vec<Exchange<'_>>, Mismatch), String> {
    let (mut exchanges, mut mismatch) = (Vec::new(), Mismatch::default());
    for asset in &stage.assets {
        let (mut live_digests, mut kept_digests) = Default::default();
        let note = |digests: &mut std::collections::HashMap<_, _>, partition, digest: &str| {
            drop(digests.insert(partition, digest.to_owned()))
        };
        for ((partition, comparison), (_, relative)) in
            attempt.checked(asset).zip(asset.paths(stage, &attempt.checked_set(asset))?)
        {
            check_reachable(&stage.project_dir, &relative)?;
            let ([from, to], live, kept) = (
                attempt.digests(comparison),
                stage.project_dir.join(&relative),
                stage.kept(&relative),
            );
            let kept = digest(&kept).map_err(at(&kept))?;
            let is_done = attempt.is_repeated && comparison.differs && kept == from;
            let live = if is_done { from.to_owned() } else { digest(&live).map_err(at(&live))? };
            note(&mut live_digests, *partition, &live);
            note(&mut kept_digests, *partition, if is_done { to } else { &kept });
            if comparison.differs && !is_done && (&*live, &*kept) == (from, to) {
                exchanges.push(Exchange {
                    asset,
                    partition: *partition,
                    relative,
                    live_digest: from,
                });
            }
        }
        mismatch.compare(attempt, asset, &live_digests, Some(&kept_digests));
    }
    Ok((exchanges, mismatch))
}

impl Exchange<'_> {
    fn carry_out(&self, stage: &Stage) -> Result<(), SwitchError> {
        let (live, kept) = (stage.project_dir.join(&self.relative), stage.kept(&self.relative));
        let failed = |error: io::Error| {
            SwitchError::after_change(format!("{}: {error}", self.relative.display()))
        };
        make_live_folders(stage, &self.relative)
            .and_then(|()| exchange(&live, &kept))
            .map_err(failed)?;
        // No lock keeps a writer from a file, so what was taken away is checked once more.
        if digest(&kept).map_err(failed)? != self.live_digest {
            exchange(&live, &kept).map_err(failed)?;
            let overwritten = vec![(
                self.asset.spec.name.clone(),
                infill_core::partition::Span::from(self.partition).into(),
            )];
            return Err(SwitchError {
                mismatch: Mismatch { live: overwritten, kept: Vec::new() },
                ..SwitchError::after_change(String::new())
            });
        }
        Ok(())
    }
}

fn make_live_folders(stage: &Stage, relative: &Path) -> io::Result<()> {
    let missing: Vec<&Path> = relative
        .ancestors()
        .skip(1)
        .take_while(|folder| !exists(&stage.project_dir.join(folder)))
        .collect();
    for folder in missing.into_iter().rev() {
        let mut list = std::fs::File::options()
            .create(true)
            .append(true)
            .open(stage.folder().join(MADE_FOLDERS))?;
        list.write_all(&[folder.as_os_str().as_encoded_bytes(), b"\0"].concat())?;
        std::fs::create_dir_all(stage.project_dir.join(folder))?;
    }
    Ok(())
}

/// Gives each path what the other has, in one step, and returns once that would survive a loss of power.
fn exchange(live: &Path, kept: &Path) -> io::Result<()> {
    std::fs::create_dir_all(kept.parent().unwrap_or(kept))?;
    match (exists(live), exists(kept)) {
        (true, true) => renameat_with(CWD, kept, CWD, live, RenameFlags::EXCHANGE)?,
        (true, false) => renameat_with(CWD, live, CWD, kept, RenameFlags::NOREPLACE)?,
        (false, _) => renameat_with(CWD, kept, CWD, live, RenameFlags::NOREPLACE)?,
    }
    [live, kept]
        .iter()
        .filter_map(|path| path.parent())
        .try_for_each(|folder| std::fs::File::open(folder)?.sync_all())
}
