//! Filters that fold a window into its weighted sum or its extreme.

mod cpu;
mod dense;
mod running;
mod separable;

use self::dense::Dense;
use self::running::Running;
use self::separable::Separable;
use super::keys::Order;
use super::stencil::{Span, Stencil};
use crate::backend::Driver;
use crate::codegen::Launch;
use crate::dtype::{DType, Lane};
use crate::error::Result;
use crate::tensor::Tensor;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Fold {
    Sum,
    /// The last pixel in this order.
    Extreme(Order),
}

/// A filter along one axis.
#[derive(Clone)]
pub(super) struct Pass {
    pub(super) span: Span,
    /// An extreme has none.
    pub(super) weights: Vec<f64>,
}

impl Fold {
    pub(super) const MAXIMUM: Self = Self::Extreme(Order::Rising);
    pub(super) const MINIMUM: Self = Self::Extreme(Order::Falling);

    /// The type that pixels are folded in.
    fn lane(self, pixel: Lane) -> Lane {
        if self == Self::Sum { pixel } else { Order::lane(pixel) }
    }

    /// Defines `enter`, `leave`, `nothing` and `fold`. An extreme that `lifts` adds its weights to the pixels.
    fn define(self, launch: &mut Launch, pixel: Lane, lifts: bool) {
        let Self::Extreme(order) = self else {
            launch.body(include_str!("sum.wgsl"));
            return;
        };
        order.define(launch, pixel);
        launch.body(include_str!("extreme.wgsl")).constant("LIFTS", lifts.into());
    }

    /// Folds the pixels of a window that `footprint` marks, or else all. Both tensors are in row-major order.
    #[track_caller]
    pub(super) fn dense(
        self,
        stencil: Stencil,
        image: &Tensor,
        [footprint, weights]: [Option<&Tensor>; 2],
        dtype: DType,
    ) -> Result<Tensor> {
        let (has_footprint, has_weights) = (footprint.is_some(), weights.is_some());
        let operands: Vec<_> = [Some(image), footprint, weights].into_iter().flatten().collect();
        let op = Dense { stencil, fold: self, has_footprint, has_weights };
        Tensor::computed(op, &operands, dtype, image.shape())
    }

    /// The passes one after the other, with two in a kernel where they can be. Each kernel frees what the one before the
    /// last left, so there is never more than one temporary.
    #[track_caller]
    pub(super) fn separable(
        self,
        name: &'static str,
        image: &Tensor,
        mut passes: Vec<Pass>,
        cval: f64,
        dtype: DType,
    ) -> Result<Tensor> {
        passes.retain(|pass| pass.span.size > 1 || pass.weights.iter().any(|&it| it != 1.0));
        if passes.is_empty() {
            return image.converted(name, dtype);
        }
        // Each pass sees `cval` itself past the edges, so a sum of any but zero is taken as it is written.
        let commute = self != Self::Sum
            || cval == 0.0
            || !passes.iter().any(|pass| pass.span.sees_constant());
        if commute {
            passes.sort_by_key(|pass| std::cmp::Reverse(pass.span.axis));
        }
        let (mut image, mut kernels) = (image.computing_in(dtype)?, Vec::new());
        let mut rest = &passes[..];
        while let [first, ..] = rest {
            let fused = |passes| Separable::new(name, &image, passes, self, cval);
            let pair = rest.get(..2).filter(|_| commute).and_then(fused);
            let taken = 1 + usize::from(pair.is_some());
            kernels.push((pair.or_else(|| fused(&rest[..1])), first));
            rest = &rest[taken..];
        }
        // Of a pair, a GPU takes the later axis first and the CPU the earlier. With all in that order, no bit depends on
        // which are paired, and so on the image's shape.
        if commute && image.device().info().driver == Driver::Cpu {
            kernels.reverse();
        }
        let between = if self == Self::Sum { dtype.lane().dtype() } else { dtype };
        for (left, (fused, first)) in (0..kernels.len()).rev().zip(kernels) {
            let dtype = if left == 0 { dtype } else { between };
            let alone = Stencil::new(name, &image, &[first.span], cval);
            image = match (fused, self) {
                (Some(op), _) => Tensor::computed(op, &[&image], dtype, image.shape())?,
                (None, Self::Extreme(order)) => Running::apply(alone, order, &image)?,
                (None, Self::Sum) => {
                    let weights = image.beside(&first.weights)?;
                    self.dense(alone, &image, [None, Some(&weights)], dtype)?
                }
            };
        }
        image.astype(dtype)
    }
}
