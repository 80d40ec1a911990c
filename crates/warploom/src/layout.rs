//! Shapes, strides and broadcasting.

use smallvec::{SmallVec, smallvec};

use crate::error::{Result, ensure, error};

/// Sizes along each axis, or a list of axes.
pub(crate) type Dims = SmallVec<[usize; 4]>;

/// Steps along each axis, in elements.
pub(crate) type Strides = SmallVec<[isize; 4]>;

/// The most axes that a tensor can have.
const MAX_RANK: usize = 32;

/// The most elements that a tensor can have, which keeps byte counts far from overflow.
const MAX_COUNT: usize = isize::MAX as usize / 32;

/// Refuses a shape whose strides or size in bytes could overflow.
pub(crate) fn check_shape(shape: &[usize]) -> Result<()> {
    ensure!(shape.len() <= MAX_RANK, Shape, "{} axes are more than {MAX_RANK}", shape.len());
    let count = shape.iter().try_fold(1usize, |count, &size| count.checked_mul(size.max(1)));
    ensure!(
        count.is_some_and(|count| count <= MAX_COUNT),
        OutOfMemory,
        "the shape {shape:?} is larger than any memory"
    );
    Ok(())
}

/// The axis that `axis` names, counting from the end when it is negative.
pub(crate) fn resolve_axis(axis: isize, rank: usize) -> Result<usize> {
    let resolved = if axis < 0 { rank.checked_add_signed(axis) } else { Some(axis as usize) };
    resolved.filter(|&axis| axis < rank).ok_or_else(|| {
        let noun = if rank == 1 { "axis" } else { "axes" };
        error!(Shape, "axis {axis} is out of range for a tensor with {rank} {noun}")
    })
}

/// [`resolve_axis`] for several axes, none of which may repeat.
pub(crate) fn resolve_axes(axes: &[isize], rank: usize) -> Result<Dims> {
    let mut resolved = Dims::new();
    for &axis in axes {
        let axis = resolve_axis(axis, rank)?;
        ensure!(!resolved.contains(&axis), Shape, "axis {axis} is named twice in {axes:?}");
        resolved.push(axis);
    }
    Ok(resolved)
}

/// The shape that `a` and `b` both broadcast to, by NumPy's rule.
pub(crate) fn broadcast(a: &[usize], b: &[usize]) -> Result<Dims> {
    let (long, short) = if a.len() >= b.len() { (a, b) } else { (b, a) };
    let mut shape = Dims::from_slice(long);
    for (size, &other) in shape.iter_mut().rev().zip(short.iter().rev()) {
        if *size == 1 {
            *size = other;
        }
        ensure!(other == *size || other == 1, Shape, "shapes {a:?} and {b:?} do not broadcast");
    }
    Ok(shape)
}

/// Drops axes of size one and merges neighbours along which all of `strides` run evenly.
/// At least one axis remains.
pub(crate) fn collapse(shape: &mut Dims, strides: &mut [&mut Strides]) {
    let mut kept = 0;
    for axis in 0..shape.len() {
        let size = shape[axis];
        if size == 1 {
            continue;
        }
        if kept > 0 && strides.iter().all(|s| s[kept - 1] == s[axis] * size as isize) {
            shape[kept - 1] *= size;
        } else {
            shape[kept] = size;
            kept += 1;
        }
        strides.iter_mut().for_each(|s| s[kept - 1] = s[axis]);
    }
    shape.truncate(kept);
    shape.resize(kept.max(1), 1);
    for s in strides {
        s.truncate(kept);
        s.resize(kept.max(1), 1);
    }
}

/// Where each element of a tensor lies in a buffer.
#[derive(Debug, PartialEq)]
pub(crate) struct Layout {
    pub(crate) shape: Dims,
    pub(crate) strides: Strides,
    pub(crate) offset: usize,
}

// `SmallVec`'s own clone goes element by element, and an op clones layouts many times.
impl Clone for Layout {
    #[inline]
    fn clone(&self) -> Self {
        Self {
            shape: Dims::from_slice(&self.shape),
            strides: Strides::from_slice(&self.strides),
            offset: self.offset,
        }
    }
}

impl Layout {
    /// Row-major order with no gaps.
    pub(crate) fn packed(shape: &[usize]) -> Self {
        let mut strides: Strides = smallvec![1; shape.len()];
        for axis in (1..shape.len()).rev() {
            strides[axis - 1] = strides[axis] * shape[axis].max(1) as isize;
        }
        Self { shape: Dims::from_slice(shape), strides, offset: 0 }
    }

    pub(crate) fn count(&self) -> usize {
        self.shape.iter().product()
    }

    /// The sizes and strides of the axes that have more than one element.
    fn long_axes(&self) -> impl DoubleEndedIterator<Item = (usize, isize)> {
        self.shape.iter().copied().zip(self.strides.iter().copied()).filter(|axis| axis.0 > 1)
    }

    /// Whether the elements follow each other in row-major order, from any offset.
    pub(crate) fn is_packed(&self) -> bool {
        let next =
            |expected: isize, (size, stride)| (stride == expected).then(|| stride * size as isize);
        self.long_axes().try_rfold(1, next).is_some()
    }

    /// Whether this is all of a buffer of `extent` elements, in order.
    pub(crate) fn covers(&self, extent: usize) -> bool {
        self.offset == 0 && self.count() == extent && self.is_packed()
    }

    /// Whether some elements share a place.
    pub(crate) fn repeats(&self) -> bool {
        self.long_axes().any(|(_, stride)| stride == 0)
    }

    /// Its axes from the outermost in memory to the innermost, unless that is their own order or elements repeat.
    pub(crate) fn order(&self) -> Option<Dims> {
        if self.long_axes().is_sorted_by(|a, b| a.1.abs() >= b.1.abs()) || self.repeats() {
            return None;
        }
        // An axis of size one has no stride to speak of, and keeps its place.
        let (axes, is_long) = (0..self.shape.len(), |axis: &usize| self.shape[*axis] > 1);
        let mut long: Dims = axes.clone().filter(is_long).collect();
        long.sort_by_key(|&axis| self.strides[axis].abs());
        axes.map(|axis| if is_long(&axis) { long.pop() } else { Some(axis) }).collect()
    }

    pub(crate) fn broadcast_to(&self, shape: &[usize]) -> Option<Self> {
        let added = shape.len().checked_sub(self.shape.len())?;
        let mut strides: Strides = smallvec![0; shape.len()];
        for (axis, &size) in self.shape.iter().enumerate() {
            if size == shape[added + axis] {
                strides[added + axis] = self.strides[axis];
            } else if size != 1 {
                return None;
            }
        }
        Some(Self { shape: Dims::from_slice(shape), strides, offset: self.offset })
    }

    pub(crate) fn permuted(&self, axes: &[usize]) -> Self {
        Self {
            shape: axes.iter().map(|&axis| self.shape[axis]).collect(),
            strides: axes.iter().map(|&axis| self.strides[axis]).collect(),
            offset: self.offset,
        }
    }

    /// Keeps `length` elements along `axis`: from `start`, every `step`.
    pub(crate) fn narrow(&mut self, axis: usize, start: usize, length: usize, step: isize) {
        if length > 0 {
            self.offset = self.offset.wrapping_add_signed(start as isize * self.strides[axis]);
        }
        if length > 1 {
            self.strides[axis] *= step;
        }
        self.shape[axis] = length;
    }

    fn collapsed(&self) -> Self {
        let mut layout = self.clone();
        collapse(&mut layout.shape, &mut [&mut layout.strides]);
        layout
    }

    /// The same elements under another shape, if strides can express that.
    pub(crate) fn reshaped(&self, shape: &[usize]) -> Option<Self> {
        let packed = Self::packed(shape);
        if self.count() == 0 { Some(packed) } else { self.through(&packed) }
    }

    /// What `view` would show of a packed copy of `self`, as a layout of `self`'s own buffer.
    ///
    /// That exists when each of the view's axes moves along one of `self`'s, and none runs past
    /// its end. It is what lets a view pass through pending elementwise work to its inputs.
    pub(crate) fn through(&self, view: &Self) -> Option<Self> {
        if view.shape == self.shape && view.offset == 0 && view.is_packed() {
            return Some(self.clone());
        }
        let own = self.collapsed();
        let units = Self::packed(&own.shape).strides;
        let first = |axis: usize| view.offset as isize / units[axis] % own.shape[axis] as isize;
        let mut reach: SmallVec<[_; 4]> = (0..units.len()).map(|a| (first(a), first(a))).collect();
        let offset: isize = reach.iter().zip(&own.strides).map(|(at, stride)| at.0 * stride).sum();
        let mut strides = Strides::new();
        for (&size, &stride) in view.shape.iter().zip(&view.strides) {
            if size == 1 || stride == 0 {
                strides.push(0);
                continue;
            }
            let axis = units.iter().position(|&unit| unit <= stride.abs())?;
            let (step, (low, high)) = (stride / units[axis], &mut reach[axis]);
            *if step < 0 { &mut *low } else { &mut *high } += step * (size as isize - 1);
            if stride % units[axis] != 0 || *low < 0 || *high >= own.shape[axis] as isize {
                return None;
            }
            strides.push(step * own.strides[axis]);
        }
        let offset = own.offset.wrapping_add_signed(offset);
        Some(Self { shape: view.shape.clone(), strides, offset })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::Random;

    fn places(layout: &Layout) -> Vec<usize> {
        layout.shape.iter().zip(&layout.strides).fold(
            vec![layout.offset],
            |all, (&size, &stride)| {
                let along =
                    |at: usize| (0..size).map(move |i| at.wrapping_add_signed(i as isize * stride));
                all.into_iter().flat_map(along).collect()
            },
        )
    }

    fn shuffled(mut layout: Layout, random: &mut Random) -> Layout {
        for axis in 0..layout.shape.len() {
            let size = layout.shape[axis];
            match random.below(6) {
                0 => layout.narrow(axis, size - 1, size, -1),
                1 => layout.narrow(axis, 0, size.div_ceil(2), 2),
                2 => layout.narrow(axis, size / 2, size - size / 2, 1),
                _ => {}
            }
        }
        layout.permuted(&random.permutation(layout.shape.len()))
    }

    #[test]
    fn a_composed_view_shows_the_same_elements() {
        let (mut random, mut composed) = (Random::new(1), 0);
        for _ in 0..2000 {
            let base = shuffled(Layout::packed(&[4, 6, 2]), &mut random);
            let count = base.count();
            let shapes =
                [base.shape.to_vec(), vec![count], vec![count / base.shape[2], 1, base.shape[2]]];
            let view = shuffled(Layout::packed(&shapes[random.below(3)]), &mut random);
            if let Some(layout) = base.through(&view) {
                let all = places(&base);
                assert_eq!(
                    places(&layout),
                    places(&view).iter().map(|&i| all[i]).collect::<Vec<_>>()
                );
                composed += 1;
            }
        }
        assert!(composed > 700, "only {composed} views composed");
    }

    #[test]
    fn a_transpose_cannot_be_flattened_in_place() {
        let transposed = Layout::packed(&[6, 4]).permuted(&[1, 0]);
        assert!(transposed.reshaped(&[24]).is_none());
        assert_eq!(transposed.reshaped(&[2, 2, 3, 2]).unwrap().strides[..], [2, 1, 8, 4]);
    }

    #[test]
    fn collapsing_merges_what_all_strides_allow() {
        let (mut shape, mut x, mut bias) =
            (smallvec![2, 1, 3, 4], smallvec![12, 7, 4, 1], smallvec![0, 0, 0, 1]);
        collapse(&mut shape, &mut [&mut x, &mut bias]);
        assert_eq!((&shape[..], &x[..], &bias[..]), (&[6, 4][..], &[4, 1][..], &[0, 1][..]));
    }
}
