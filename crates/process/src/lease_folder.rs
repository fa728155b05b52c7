//! The folder of lease files, from which any process on the machine can tell that a lease has
//! ended.
//!
//! Each lease is a folder in it, which holds the lease file and the scratch files of the worker's
//! runs.

use std::fs::File;
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use crate::reaper::LEASE_ENDED;

/// The folder in which this machine's workers keep their leases.
pub struct LeaseFolder {
    pub path: PathBuf,
    /// Whether workers on other machines use the store too. If so, a lease that has no file here
    /// may well be alive.
    pub is_store_remote: bool,
}

/// The name of the lease file inside a lease's own folder.
pub(crate) const LEASE_FILE: &str = "lease";

impl LeaseFolder {
    /// Whether this machine can tell that all the processes under the named lease are gone for
    /// good.
    ///
    /// An outage of a remote store makes every reaper give up. So while the store
    /// `may_be_recovering`, a lease whose worker is still alive does not count as ended, and the
    /// worker gets to hand in the results that it has.
    pub fn has_ended(&self, name: &str, may_be_recovering: bool) -> bool {
        let leases = &self.path;
        if self.is_store_remote && !is_ours(leases) {
            return false;
        }
        match File::open(leases.join(name).join(LEASE_FILE)) {
            // The lock is free only when the worker and its reaper are both gone.
            Ok(file) => {
                (file.metadata().is_ok_and(|metadata| metadata.len() == LEASE_ENDED)
                    && !may_be_recovering)
                    || file.try_lock_shared().is_ok()
            }
            Err(error) => {
                error.kind() == io::ErrorKind::NotFound && !self.is_store_remote && leases.is_dir()
            }
        }
    }

    /// Removes the files of an ended lease. The name comes from the store, so one that no lease
    /// could have, and that might point outside the folder, is ignored.
    pub fn remove_lease(&self, name: &str) {
        if name.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-') && !name.is_empty() {
            std::fs::remove_dir_all(self.path.join(name)).ok();
        }
    }
}

/// Creates `dir` for this user alone. With a remote store it is inside a shared temporary folder,
/// where another user could have made it first, and that is an error.
pub(crate) fn make_private(dir: &Path) -> io::Result<()> {
    std::fs::DirBuilder::new().recursive(true).mode(0o700).create(dir)?;
    if is_ours(dir) {
        Ok(())
    } else {
        Err(io::Error::other("it belongs to another user, so set TMPDIR"))
    }
}

/// Whether `dir` is a real folder, not a link, and belongs to this user.
fn is_ours(dir: &Path) -> bool {
    dir.symlink_metadata().is_ok_and(|metadata| {
        metadata.is_dir() && metadata.uid() == rustix::process::getuid().as_raw()
    })
}
