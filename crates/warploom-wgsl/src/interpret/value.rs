//! A value in every lane.

/// The scalars of a value, each as its bits, in the order of their offsets. A pointer is one scalar.
#[derive(Clone)]
pub(super) struct Value {
    /// Each component's lanes in turn. With one lane, all have the same value.
    words: Vec<u64>,
    lanes: usize,
}

impl Value {
    /// Lanes that are not `active` hold zero.
    pub(super) fn new(
        components: usize,
        lanes: usize,
        active: impl Iterator<Item = usize> + Clone,
        mut scalar: impl FnMut(usize, usize) -> u64,
    ) -> Self {
        let mut words = vec![0; components * lanes];
        for (component, row) in words.chunks_mut(lanes).enumerate() {
            active.clone().for_each(|lane| row[lane] = scalar(component, lane));
        }
        Self { words, lanes }
    }

    /// [`Self::new`], computed only once if each of `operands` is the same in all lanes.
    pub(super) fn of(
        operands: &[impl AsRef<Self>],
        components: usize,
        active: &[usize],
        scalar: impl FnMut(usize, usize) -> u64,
    ) -> Self {
        let lanes = operands.iter().map(|operand| operand.as_ref().lanes).max().unwrap_or(1);
        Self::new(components, lanes, if lanes == 1 { &[0] } else { active }.iter().copied(), scalar)
    }

    pub(super) fn same(components: Vec<u64>) -> Self {
        Self { words: components, lanes: 1 }
    }

    pub(super) fn columns(words: Vec<u64>, lanes: usize) -> Self {
        Self { words, lanes }
    }

    pub(super) fn components(&self) -> usize {
        self.words.len() / self.lanes
    }

    #[inline]
    pub(super) fn at(&self, component: usize, lane: usize) -> u64 {
        self.words[component * self.lanes + lane.min(self.lanes - 1)]
    }

    /// [`Self::at`], where a scalar stands for every component.
    #[inline]
    pub(super) fn spread(&self, component: usize, lane: usize) -> u64 {
        self.at(if self.words.len() == self.lanes { 0 } else { component }, lane)
    }

    /// Takes `other`'s value in some lanes.
    pub(super) fn merge(&mut self, other: &Self, active: &[usize]) {
        for (component, row) in self.words.chunks_mut(self.lanes).enumerate() {
            active.iter().for_each(|&lane| row[lane] = other.at(component, lane));
        }
    }
}
