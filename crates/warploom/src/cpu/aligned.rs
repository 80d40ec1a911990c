//! Working memory that starts at a line of the cache. A vector that straddles two lines takes two loads.

use std::ops::{Deref, DerefMut};

use bytemuck::Pod;

pub(crate) const LINE_BYTES: usize = 64;

pub(crate) struct Aligned<T> {
    /// With a line to spare, of which the values skip as much as they need.
    room: Vec<T>,
    count: usize,
}

impl<T: Pod> Aligned<T> {
    pub(crate) const fn new() -> Self {
        Self { room: Vec::new(), count: 0 }
    }

    pub(crate) fn zeroed(count: usize) -> Self {
        Self { room: vec![T::zeroed(); count + LINE_BYTES / size_of::<T>()], count }
    }

    /// Makes it that long, with any content.
    pub(crate) fn resize(&mut self, count: usize) -> &mut [T] {
        if self.room.len() < count + LINE_BYTES / size_of::<T>() {
            *self = Self::zeroed(count);
        }
        self.count = count;
        self
    }

    fn skipped(&self) -> usize {
        let bytes = if self.count == 0 { 0 } else { self.room.as_ptr().addr().wrapping_neg() };
        bytes % LINE_BYTES / size_of::<T>()
    }
}

impl<T: Pod> Deref for Aligned<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.room[self.skipped()..][..self.count]
    }
}

impl<T: Pod> DerefMut for Aligned<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        let skipped = self.skipped();
        &mut self.room[skipped..][..self.count]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_starts_at_a_line_at_any_length() {
        let (mut bytes, mut doubles) = (Aligned::<u8>::new(), Aligned::<f64>::zeroed(3));
        assert!(bytes.is_empty() && *doubles == [0.0; 3]);
        for count in [1, 100, 7, 70_000, 64] {
            let (bytes, doubles) = (bytes.resize(count), doubles.resize(count));
            assert_eq!([bytes.len(), doubles.len()], [count; 2]);
            assert_eq!((bytes.as_ptr().addr() | doubles.as_ptr().addr()) % LINE_BYTES, 0);
        }
    }
}
