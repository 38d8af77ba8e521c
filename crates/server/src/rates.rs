//! How often a token may be used, and how often an address may get one wrong.

use std::collections::HashMap;
use std::hash::{BuildHasher, Hash, RandomState};
use std::net::{IpAddr, Ipv6Addr};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

const MINUTE: Duration = Duration::from_secs(60);
const FAILURES_A_MINUTE: u32 = 60;
/// How long a token that worked from an address is spared that address's failures.
const TRUSTED_FOR: Duration = Duration::from_secs(24 * 3600);

/// An address and the token that it sent. The token is hashed, so that none is kept in memory.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Visitor {
    address: IpAddr,
    token: u64,
}

pub struct Rates {
    hasher: RandomState,
    tables: Mutex<Tables>,
}

struct Tables {
    requests: Allowance<u64>,
    failures: Allowance<IpAddr>,
    trusted: Deadlines<Visitor>,
}

impl Rates {
    pub fn new(requests_per_minute: u32) -> Self {
        let tables = Tables {
            requests: Allowance::new(requests_per_minute),
            failures: Allowance::new(FAILURES_A_MINUTE),
            trusted: Deadlines::new(),
        };
        Self { hasher: RandomState::new(), tables: tables.into() }
    }

    fn tables(&self) -> MutexGuard<'_, Tables> {
        self.tables.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn visitor(&self, address: IpAddr, token: &str) -> Visitor {
        let address = match address.to_canonical() {
            // One machine has a whole /64 to choose from.
            IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
            address => address,
        };
        Visitor { address, token: self.hasher.hash_one(token) }
    }

    /// Behind a proxy everyone has one address, so its failures must not lock out those who are at work.
    pub fn may_sign_in(&self, visitor: Visitor, now: Instant) -> Result<(), Duration> {
        let tables = self.tables();
        if tables.trusted.of(&visitor, now) > now {
            return Ok(());
        }
        tables.failures.check(&visitor.address, now).map(drop)
    }

    pub fn failed(&self, visitor: Visitor, now: Instant) {
        let mut tables = self.tables();
        tables.trusted.times.remove(&visitor);
        // If there was nothing left to spend, the next try is refused anyway.
        let _ = tables.failures.spend(visitor.address, now);
    }

    /// Counts a request. The error is how long to wait.
    pub fn signed_in(&self, visitor: Visitor, now: Instant) -> Result<(), Duration> {
        let mut tables = self.tables();
        tables.trusted.set(visitor, now + TRUSTED_FOR, now);
        tables.requests.spend(visitor.token, now)
    }
}

/// A token bucket for each key, kept as the time at which it is full again.
struct Allowance<K> {
    cost: Duration,
    full_at: Deadlines<K>,
}

impl<K: Eq + Hash> Allowance<K> {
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
        let (mut allowance, start) = (Allowance::new(2), Instant::now());
        assert_eq!([allowance.spend("a", start), allowance.spend("a", start)], [Ok(()); 2]);
        assert_eq!(allowance.spend("a", start), Err(MINUTE / 2));
        assert_eq!(allowance.spend("b", start), Ok(()));
        assert_eq!(allowance.spend("a", start + MINUTE / 2), Ok(()));
        assert_eq!(allowance.spend("c", start + 2 * MINUTE), Ok(()));
        assert_eq!(allowance.full_at.times.len(), 1);
    }
}
