//! Which kernel a product gets.
//!
//! The device's units and the product's shape decide the family. Within one, a model of the cycles that each
//! multiprocessor spends picks the tile and the splits of k.

use std::ops::Deref;

use super::product::{GRANULE, MOST_SPLITS, Product, SPLITS};
use super::{cooperative, decode, few_rows, mma, tiled, wgmma};
use crate::backend::{Limits, TensorCores};
use crate::dtype::DType;
use crate::op::{Candidate, Family, Task};
use crate::ops::pipeline::{Element, Images};

/// With fewer multiplications, a launch takes longer than the work, and the portable kernels compile sooner.
const SMALL: usize = 1 << 20;

/// The most terms that one chain of a pairing adds up, where there is room to split it so.
const CHAIN: usize = 4096;

/// The cycles of one more launch, and the bytes that a multiprocessor gets from the L2 cache in one.
const LAUNCH: f64 = 4000.0;
pub(super) const L2_RATE: f64 = 52.0;

/// A product on a device.
#[derive(Clone, Copy)]
pub(super) struct Problem<'a> {
    product: &'a Product,
    pub(super) task: &'a Task,
    pub(super) limits: &'a Limits,
    /// Whether each operand's memory runs along k.
    pub(super) a_is_deep: bool,
    pub(super) b_is_deep: bool,
}

impl Deref for Problem<'_> {
    type Target = Product;

    fn deref(&self) -> &Product {
        self.product
    }
}

/// What a tile takes of a multiprocessor.
pub(super) struct Estimate {
    pub(super) tile: [usize; 2],
    /// The cycles for each value of k, and those for the rest.
    pub(super) each: f64,
    pub(super) rest: f64,
    /// The cycles that only the last tile adds.
    pub(super) tail: f64,
    /// With fewer tiles at once than this, the multiprocessor is no faster.
    pub(super) fill: f64,
}

impl<'a> Problem<'a> {
    pub(super) fn new(product: &'a Product, task: &'a Task, limits: &'a Limits) -> Self {
        let b_is_deep = match product.packing {
            Some(packing) => packing.is_deep,
            None => product.n == 1 || task.operands[1].is_turned(),
        };
        let a_is_deep = product.unfolding.is_some() || !task.operands[0].is_turned();
        Self { product, task, limits, a_is_deep, b_is_deep }
    }

    /// A, if it is images that tensor cores can take as they lie.
    pub(super) fn images(&self, element: Element) -> Option<Images> {
        Images::of(&self.task.operands[0], self.unfolding?, element)
    }

    /// NVIDIA's units, and what they would multiply.
    pub(super) fn tensor_cores(&self) -> Option<(TensorCores, [Element; 2])> {
        let (cores, [a, b]) = (self.limits.tensor_cores?, self.factors);
        let are_alike = a == b || (a.is_fp8() && b.is_fp8());
        let is_countable = [self.batch * self.m * self.n / 512, self.m, self.n, self.k]
            .iter()
            .all(|&it| it < 1 << 30);
        let elements =
            if self.is_tf32 { [DType::F32; 2] } else { [a, b] }.map(|it| Element::of(it, &cores));
        let suits = is_countable && (self.is_tf32 || (are_alike && a != DType::F32));
        let (a, b) = (elements[0]?, elements[1]?);
        (suits && (self.unfolding.is_none() || self.images(a).is_some())).then_some((cores, [a, b]))
    }

    pub(super) fn allows(&self, candidate: &Candidate) -> bool {
        let fits = match candidate.kernel {
            "tiled" => tiled::fits(self, candidate.shape()),
            _ if self.pairing.is_some() => false,
            "wgmma" => wgmma::fits(self, candidate.shape()),
            "mma" => mma::fits(self, candidate.shape()),
            "decode" => decode::fits(self, candidate.shape()),
            "cooperative" => cooperative::fits(self, candidate.shape()),
            _ => self.unfolding.is_none() && few_rows::fits(self, candidate.shape()),
        };
        let splits = candidate.size(SPLITS.0);
        fits && splits >= self.least_splits() && self.can_split(splits)
    }

    fn least_splits(&self) -> usize {
        let wanted = if self.pairing.is_some() { self.k.div_ceil(CHAIN) } else { 1 };
        (2..=wanted.min(MOST_SPLITS)).rfind(|&splits| self.can_split(splits)).unwrap_or(1)
    }

    /// Whether there would be that many spans, with room for their sums.
    pub(super) fn can_split(&self, splits: usize) -> bool {
        let bytes = splits * self.batch * self.m * self.n * self.lane().size();
        splits == 1
            || (splits * GRANULE <= self.k
                && (self.unfolding.is_none() || self.batch == 1)
                && bytes <= self.room.min(self.limits.binding_bytes)
                && self.spans(splits).1 == splits)
    }

    /// Whether so many sums would leave a thread half of its registers.
    pub(super) fn has_room_for(&self, sums: usize) -> bool {
        sums * self.lane().size() <= 2 * self.limits.registers
    }

    /// The best of each family that suits, from the fastest family on.
    pub(super) fn candidates(&self) -> Vec<Candidate> {
        if self.pairing.is_some() {
            return tiled::guess(self).into_iter().collect();
        }
        let on_units =
            [decode::guess(self), wgmma::guess(self), mma::guess(self), cooperative::guess(self)];
        let mut candidates: Vec<_> =
            on_units.into_iter().chain([tiled::guess(self)]).flatten().collect();
        let is_small =
            self.batch * self.m * self.n * self.k < SMALL || self.k < 16 || self.m.max(self.n) < 16;
        let uses_units = candidates.len() > 1 && !is_small;
        let few = if self.packing.is_some() { self.m } else { self.m.min(self.n) };
        let most = match candidates.first().map(|it| it.kernel) {
            _ if !uses_units => 8,
            Some("decode") => 1,
            _ => 4,
        };
        let is_thin = self.unfolding.is_none() && few <= most && self.k >= 32;
        let thin = is_thin.then(|| few_rows::guess(self)).flatten();
        let tiled = candidates.last().filter(|_| is_small && candidates.len() > 1).cloned();
        candidates.splice(..0, thin.or(tiled));
        candidates
    }

    /// The member of `family` that the model expects most of. A shape has the values of all axes after the first.
    pub(super) fn best<const N: usize>(
        &self,
        family: &Family,
        shapes: impl IntoIterator<Item = ([usize; N], Estimate)>,
    ) -> Option<Candidate> {
        let (units, sums) = (self.limits.units, self.batch * self.m * self.n);
        let mut best: Option<(f64, usize, [usize; N])> = None;
        // A triangle's tiles fill the multiprocessors at numbers of splits that are not round.
        let least = self.least_splits();
        let is_listed =
            |splits: usize| self.pairing.is_some() || SPLITS.1.contains(&(splits as u32));
        for (shape, Estimate { tile: [height, width], each, rest, tail, fill }) in shapes {
            let tiles = self.batch * self.tiles(height, width);
            let helps = |splits: usize| splits < 2 * least || tiles * splits <= 8 * units;
            let useful =
                |&splits: &usize| helps(splits) && is_listed(splits) && self.can_split(splits);
            for splits in (least..=MOST_SPLITS).filter(useful) {
                let turns = ((tiles * splits).div_ceil(units) as f64).max(fill);
                let moved = (2 * splits * sums * self.lane().size()) as f64
                    / (units as f64 * L2_RATE / 2.0);
                let merge = if splits > 1 { LAUNCH + moved } else { 0.0 };
                let cycles =
                    turns * (each * self.spans(splits).0.min(self.k) as f64 + rest) + tail + merge;
                if best.is_none_or(|best| cycles < best.0) {
                    best = Some((cycles, splits, shape));
                }
            }
        }
        best.map(|(_, splits, shape)| family.with([splits].into_iter().chain(shape)))
    }
}
