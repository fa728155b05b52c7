//! Slows down the guessing of tokens: after ten different wrong ones in a minute, an address has to
//! wait for the rest of that minute.
//!
//! A token that is tried again is no new guess. So a job that goes on sending a revoked one does not
//! lock out the others at its address.

use std::collections::{HashMap, HashSet};
use std::hash::BuildHasher;
use std::net::{IpAddr, Ipv6Addr};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

const MAX_FAILURES: usize = 10;
const WINDOW: Duration = Duration::from_secs(60);
const MAX_ADDRESSES: usize = 50_000;

/// The recent failures of each address.
#[derive(Default)]
pub struct Throttle(Mutex<HashMap<IpAddr, Failures>>);

struct Failures {
    /// A hash of each wrong token. Its key is random, so nobody can make two guesses count as one.
    guesses: HashSet<u64>,
    first_at: Instant,
}

impl Throttle {
    fn failures(&self) -> MutexGuard<'_, HashMap<IpAddr, Failures>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The seconds until this address may try again, if it has to wait.
    pub fn seconds_to_wait(&self, address: IpAddr, now: Instant) -> Option<u64> {
        let failures = self.failures();
        let Failures { guesses, first_at } = failures.get(&network(address))?;
        let left = WINDOW.checked_sub(now - *first_at).filter(|_| guesses.len() >= MAX_FAILURES)?;
        Some(left.as_secs() + 1)
    }

    pub fn note_failure(&self, address: IpAddr, token: &str, now: Instant) {
        let mut failures = self.failures();
        // This bounds the memory. It helps only an attacker with that many addresses, whom a limit for
        // each address would not slow down anyway.
        if failures.len() >= MAX_ADDRESSES {
            failures.clear();
        }
        let guess = failures.hasher().hash_one(token);
        let none_yet = || Failures { guesses: HashSet::new(), first_at: now };
        let recent = failures.entry(network(address)).or_insert_with(none_yet);
        if now - recent.first_at > WINDOW {
            *recent = none_yet();
        }
        recent.guesses.insert(guess);
    }
}

/// An IPv6 address counts as its whole /64 network, because one customer is given that many.
fn network(address: IpAddr) -> IpAddr {
    match address {
        IpAddr::V4(_) => address,
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ten_failures_hold_up_their_network_alone_for_a_minute() {
        let (throttle, start) = (Throttle::default(), Instant::now());
        let address = |text: &str| text.parse().unwrap();
        for host in 1..=10 {
            assert_eq!(throttle.seconds_to_wait(address("2001:db8::1"), start), None);
            throttle.note_failure(address(&format!("2001:db8::{host}")), &host.to_string(), start);
        }
        assert_eq!(throttle.seconds_to_wait(address("2001:db8::1"), start + WINDOW / 2), Some(31));
        assert_eq!(throttle.seconds_to_wait(address("2001:db8:1::1"), start), None);
        let later = start + WINDOW * 2;
        throttle.note_failure(address("2001:db8::1"), "another", later);
        assert_eq!(throttle.seconds_to_wait(address("2001:db8::1"), later), None);
    }
}
