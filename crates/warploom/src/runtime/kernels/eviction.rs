//! The policies that decide which kernel a full cache gives up.

/// Which kernel leaves a full cache, in memory or on disk. `docs/performance.md` compares the choices.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Eviction {
    /// The one that has gone unused the longest.
    #[default]
    LeastRecent,
    /// The one that has been used the fewest times.
    LeastFrequent,
    /// The one that came first.
    Oldest,
    /// The one that takes the most room.
    Largest,
}

/// What is known of an entry. Times are on any clock that runs forwards.
#[derive(Clone, Copy, Debug)]
pub(in crate::runtime) struct Usage {
    pub(in crate::runtime) bytes: u64,
    pub(in crate::runtime) created: u64,
    pub(in crate::runtime) last_used: u64,
    pub(in crate::runtime) uses: u64,
}

impl Usage {
    pub(in crate::runtime) fn new(bytes: u64, now: u64) -> Self {
        Self { bytes, created: now, last_used: now, uses: 1 }
    }

    pub(in crate::runtime) fn touch(&mut self, now: u64) {
        (self.last_used, self.uses) = (now, self.uses.saturating_add(1));
    }
}

impl Eviction {
    /// The lowest goes first.
    fn rank(self, usage: &Usage) -> u64 {
        match self {
            Self::LeastRecent => usage.last_used,
            Self::LeastFrequent => usage.uses,
            Self::Oldest => usage.created,
            Self::Largest => u64::MAX - usage.bytes,
        }
    }

    /// The entries that must go to free `excess` bytes. Among equals the least recent goes.
    pub(in crate::runtime) fn victims<K>(
        self,
        mut entries: Vec<(K, Usage)>,
        mut excess: u64,
    ) -> Vec<K> {
        entries.sort_by_key(|(_, usage)| (self.rank(usage), usage.last_used));
        let needed = |(_, usage): &(K, Usage)| {
            let is_needed = excess > 0;
            excess = excess.saturating_sub(usage.bytes);
            is_needed
        };
        entries.into_iter().take_while(needed).map(|(key, _)| key).collect()
    }
}
