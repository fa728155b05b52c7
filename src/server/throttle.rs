//! Slows down the guessing of tokens.

use std::collections::HashMap;
use std::net::{IpAddr, Ipv6Addr};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

const MOST_FAILURES: u32 = 10;
const WINDOW: Duration = Duration::from_secs(60);
const MOST_ADDRESSES: usize = 50_000;

/// The failures of each address, and when the first of them was.
#[derive(Default)]
pub struct Throttle(Mutex<HashMap<IpAddr, (u32, Instant)>>);

impl Throttle {
    fn failures(&self) -> MutexGuard<'_, HashMap<IpAddr, (u32, Instant)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The seconds until this address may try again, if it has to wait.
    pub fn wait(&self, address: IpAddr, now: Instant) -> Option<u64> {
        let (count, since) = *self.failures().get(&network(address))?;
        let left = WINDOW.checked_sub(now - since).filter(|_| count >= MOST_FAILURES)?;
        Some(left.as_secs() + 1)
    }

    pub fn note_failure(&self, address: IpAddr, now: Instant) {
        let mut failures = self.failures();
        // Forgetting helps only someone with this many addresses, whom a throttle never slowed.
        if failures.len() >= MOST_ADDRESSES {
            failures.clear();
        }
        let entry = failures.entry(network(address)).or_insert((0, now));
        *entry = if now - entry.1 > WINDOW { (1, now) } else { (entry.0 + 1, entry.1) };
    }
}

/// One IPv6 customer has a whole /64.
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
            assert_eq!(throttle.wait(address("2001:db8::1"), start), None);
            throttle.note_failure(address(&format!("2001:db8::{host}")), start);
        }
        assert_eq!(throttle.wait(address("2001:db8::1"), start + WINDOW / 2), Some(31));
        assert_eq!(throttle.wait(address("2001:db8:1::1"), start), None);
        let later = start + WINDOW * 2;
        throttle.note_failure(address("2001:db8::1"), later);
        assert_eq!(throttle.wait(address("2001:db8::1"), later), None);
    }
}
