//! Joins a worker's lease on this machine to its lease in the store.
//!
//! The process crate explains leases and the reaper, and knows nothing of the store. This module
//! gives it the two things that depend on the store: where the lease files are, and how to renew a
//! lease.

use infill_process::{Lease, LeaseFolder, RemoteLease, Renewal, Renewer};
use infill_store::{LeaseRenewer, Store};
use infill_wire::{Error, Result};

const _: () = assert!(
    LeaseRenewer::RENEWAL_TIMEOUT.as_secs() + Lease::LONGEST_SURVIVAL_AFTER_RENEWAL.as_secs()
        < LeaseRenewer::TERM.as_secs(),
    "a worker's runs must be gone before its lease expires"
);

/// The folder in which this machine's workers on `store` keep their lease files.
pub(crate) fn lease_folder(store: &Store) -> LeaseFolder {
    LeaseFolder { path: store.lease_dir(), is_store_remote: store.is_remote() }
}

/// Takes a new lease, first in the store if that is remote, and then on this machine.
pub(crate) async fn take_lease(store: &Store) -> Result<Lease> {
    let name = Lease::new_name();
    let renewer = store.open_lease(&name).await?.map(StoreRenewer);
    let folder = lease_folder(store);
    Lease::take(&folder, name, renewer).map_err(|error| {
        Error::system(format!(
            "cannot take a lease in {}: {error}; check the disk and permissions",
            folder.path.display()
        ))
    })
}

/// Called in the reaper, once the runs of a worker that has died are gone. If the store cannot be reached, the lease
/// expires there by itself.
pub async fn end_lease_of_dead_worker(remote: RemoteLease) {
    LeaseRenewer::end_lease(&remote.store_address, &remote.name).await;
}

/// Lets a [`Lease`] renew itself in a remote store.
struct StoreRenewer(LeaseRenewer);

impl Renewer for StoreRenewer {
    fn store_address(&self) -> &str {
        &self.0.store_address
    }

    async fn renew(&mut self) -> Renewal {
        match self.0.renew().await {
            infill_store::Renewal::Renewed => Renewal::Renewed,
            infill_store::Renewal::Unconfirmed => Renewal::Unconfirmed,
            infill_store::Renewal::Expired => Renewal::Expired,
        }
    }
}
