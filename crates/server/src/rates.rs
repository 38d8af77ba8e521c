//! How often a token may be used, and how often an address may get one wrong.

use std::collections::HashMap;
use std::hash::{BuildHasher, Hash, RandomState};
use std::net::{IpAddr, Ipv6Addr};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

const MINUTE: Duration = Duration::from_secs(60);
const FAILURES_A_MINUTE: u32 = 60;
/// For this long after a token has worked from an address, wrong tokens from that address do not lock it out.
const TRUSTED_FOR: Duration = Duration::from_secs(24 * 3600);

/// An address and the token that it sent. The token is hashed, so that none is kept in memory.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Sender {
    address: IpAddr,
    token: u64,
}

pub struct Rates {
    hasher: RandomState,
    tables: Mutex<Tables>,
}

struct Tables {
    requests: Buckets<u64>,
    failures: Buckets<IpAddr>,
    trusted: Deadlines<Sender>,
}

impl Rates {
    pub fn new(requests_per_minute: u32) -> Self {
        let tables = Tables {
            requests: Buckets::new(requests_per_minute),
            failures: Buckets::new(FAILURES_A_MINUTE),
            trusted: Deadlines::new(),
        };
        Self { hasher: RandomState::new(), tables: tables.into() }
    }

    fn tables(&self) -> MutexGuard<'_, Tables> {
        self.tables.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn sender(&self, address: IpAddr, token: &str) -> Sender {
        let address = match address.to_canonical() {
            // One machine has a whole /64 to choose from.
            IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
            address => address,
        };
        Sender { address, token: self.hasher.hash_one(token) }
    }

    /// Behind a proxy everyone has one address, so its failures must not lock out those who are at work.
    pub fn may_sign_in(&self, sender: Sender, now: Instant) -> Result<(), Duration> {
        let tables = self.tables();
        if tables.trusted.of(&sender, now) > now {
            return Ok(());
        }
        tables.failures.check(&sender.address, now).map(drop)
    }

    pub fn failed(&self, sender: Sender, now: Instant) {
        let mut tables = self.tables();
        tables.trusted.times.remove(&sender);
        // If there was nothing left to spend, the next try is refused anyway.
        let _ = tables.failures.spend(sender.address, now);
    }

    /// Counts a request. The error is how long to wait.
    pub fn signed_in(&self, sender: Sender, now: Instant) -> Result<(), Duration> {
        let mut tables = self.tables();
        tables.trusted.set(sender, now + TRUSTED_FOR, now);
        tables.requests.spend(sender.token, now)
    }
}

/// A token bucket for each key, kept as the time at which it is full again.
struct Buckets<K> {
    cost: Duration,
    full_at: Deadlines<K>,
}

impl<K: Eq + Hash> Buckets<K> {
    fn new(per_minute: u32) -> Self {
        Self { cost: MINUTE / per_minute.max(1), full_at: Deadlines::new() }
    }

    fn check(&self, key: &K, now: Instant) -> Result<Instant, Duration> {
        let full_at = self.full_at.of(key, now) + self.cost;
        if full_at > now + MINUTE { Err(full_at - (now + MINUTE)) } else { Ok(full_at) }
    }

    fn spend(&mut self, key: K, now: Instant) -> Result<(), Duration> {
        self.check(&key, now).map(|full_at| self.full_at.set(key, full_at, now))
    }
}

/// Times that are forgotten once they have passed.
struct Deadlines<K> {
    times: HashMap<K, Instant>,
    next_pruning: Option<Instant>,
}

impl<K: Eq + Hash> Deadlines<K> {
    fn new() -> Self {
        Self { times: HashMap::new(), next_pruning: None }
    }

    /// `now`, if it has passed or was never set.
    fn of(&self, key: &K, now: Instant) -> Instant {
        self.times.get(key).map_or(now, |time| now.max(*time))
    }

    fn set(&mut self, key: K, time: Instant, now: Instant) {
        if self.next_pruning.is_none_or(|next| next <= now) {
            self.times.retain(|_, time| *time > now);
            self.next_pruning = Some(now + MINUTE);
        }
        self.times.insert(key, time);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_allowance_refills_evenly_and_full_ones_are_forgotten() {
        let (mut allowance, start) = (Buckets::new(2), Instant::now());
        assert_eq!([allowance.spend("a", start), allowance.spend("a", start)], [Ok(()); 2]);
        assert_eq!(allowance.spend("a", start), Err(MINUTE / 2));
        assert_eq!(allowance.spend("b", start), Ok(()));
        assert_eq!(allowance.spend("a", start + MINUTE / 2), Ok(()));
        assert_eq!(allowance.spend("c", start + 2 * MINUTE), Ok(()));
        assert_eq!(allowance.full_at.times.len(), 1);
    }
}
