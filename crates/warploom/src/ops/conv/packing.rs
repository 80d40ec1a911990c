//! How a convolution's images and weights are to lie in memory.

use smallvec::smallvec;

use super::pad::Pad;
use crate::backend::{Driver, TensorMap};
use crate::device::Device;
use crate::dtype::DType;
use crate::error::Result;
use crate::graph::View;
use crate::layout::Layout;
use crate::ops::pipeline::{Element, LINE_BYTES};
use crate::ops::sweep::{Sweep, Unfolding};
use crate::tensor::Tensor;

/// The most bytes in a pixel of few channels.
const FEW: usize = 32;

/// From this many bytes in a tap, Hopper's kernel wins even with the rest of a line wasted.
const WORTH_A_LINE: usize = 48;

/// What the portable kernels load at once.
const LANES: usize = 4;

/// What `$make` gives, the first time that these filters are wanted in this form. A closure would hide the user's line.
macro_rules! kept {
    ($filters:ident, $form:expr, $make:expr) => {{
        let keeper = $filters.device().engine().keeper(&$filters.view, $form);
        let View { node, layout } = match keeper.find() {
            Some(copy) => copy,
            None => keeper.keep($make.view)?,
        };
        Ok($filters.device().tensor(node, layout))
    }};
}

/// The operands of an implicit product.
pub(super) struct Packing {
    pub(super) unfolding: Unfolding,
    pub(super) groups: usize,
    pub(super) dtype: DType,
    pub(super) is_tf32: bool,
    /// The channels of a group, with the zeros that align it.
    cell: usize,
    /// With few channels, the sweep across whose taps are merged. They lie side by side, so in a view whose pixels overlap
    /// they are the channels of a single tap.
    merged: Option<Sweep>,
    /// Whether the weights run along k, as on a GPU, or along the outputs.
    is_deep: bool,
}

impl Packing {
    pub(super) fn new(
        images: &Tensor,
        sweeps: [Sweep; 2],
        groups: usize,
        dtype: DType,
        is_tf32: bool,
    ) -> Self {
        let (device, channels, across) = (images.device(), images.shape()[3] / groups, sweeps[1]);
        let cores = device.engine().settings.limits.tensor_cores;
        let is_deep = plans_for_gpu(device);
        let element =
            cores.and_then(|it| Element::of(dtype, &it)).filter(|_| is_tf32 || dtype != DType::F32);
        let piece = TensorMap::ALIGNMENT / dtype.size();
        let merges = groups == 1
            && element.is_some()
            && channels * dtype.size() <= FEW
            && across.taps > 1
            && across.dilation == 1;
        let cell = match element {
            _ if groups > 1 || !is_deep => channels,
            // Each window must start at a whole piece.
            Some(_) if merges => {
                channels.next_power_of_two().max(piece >> across.stride.trailing_zeros().min(4))
            }
            Some(_) => channels.next_multiple_of(piece),
            None if channels > LANES / 2 => channels.next_multiple_of(LANES),
            None => channels,
        };
        let mut unfolding = Unfolding { sweeps, channels: cell, pitch: cell };
        if merges {
            let (sweeps, channels) = ([sweeps[0], Sweep::single(across.count)], across.taps * cell);
            unfolding = Unfolding { sweeps, channels, pitch: channels.next_multiple_of(piece) };
        }
        if let Some((cores, element)) = cores.zip(element) {
            let lined = Unfolding {
                pitch: unfolding.pitch.next_multiple_of(LINE_BYTES / dtype.size()),
                ..unfolding
            };
            let is_worth_it = unfolding.channels * dtype.size() >= WORTH_A_LINE
                && !unfolding.sweeps.iter().all(Sweep::is_single);
            if groups == 1
                && is_worth_it
                && element.suits_hopper(&cores)
                && lined.suits_copy_engine(element)
            {
                unfolding = lined;
            }
        }
        Self { unfolding, groups, dtype, is_tf32, cell, merged: merges.then_some(across), is_deep }
    }

    /// What is unfolded: `[images, height, width, groups, channels]`.
    #[track_caller]
    pub(super) fn images(&self, images: &Tensor) -> Result<Tensor> {
        let [count, height, width, channels] = [0, 1, 2, 3].map(|axis| images.shape()[axis]);
        let Some(across) = self.merged else {
            let packed = match self.groups * self.cell == channels {
                true => channels_last(images, self.dtype)?,
                false => Pad::to(images, 0, [width, self.cell], self.dtype)?,
            };
            return packed.reshape([count, height, width, self.groups, self.cell]);
        };
        let reach = ((across.count - 1) * across.stride + across.taps) * self.cell;
        let width = reach.next_multiple_of(TensorMap::ALIGNMENT / self.dtype.size()) / self.cell;
        let padded = Pad::to(images, across.before, [width, self.cell], self.dtype)?;
        let (strides, step) = (
            &padded.view.layout.strides,
            if across.count > 1 { across.stride * self.cell } else { 0 },
        );
        Ok(padded.viewed(Layout {
            shape: smallvec![count, height, across.count, 1, self.unfolding.channels],
            strides: smallvec![strides[0], strides[1], step as isize, 0, 1],
            offset: 0,
        }))
    }

    /// The right operand, `[groups, k, outputs / groups]`, of filters that are `[outputs, rows, columns, channels]`.
    #[track_caller]
    pub(super) fn weights(&self, filters: &Tensor) -> Result<Tensor> {
        let (shape, pitch) = (filters.shape(), self.unfolding.pitch);
        let sides =
            if self.merged.is_some() { [pitch / self.cell, self.cell] } else { [shape[2], pitch] };
        let form = (self.dtype, [self.groups, sides[0], sides[1]]);
        kept!(filters, form, self.repacked(filters, sides)?)
    }

    /// `sides` are the columns and channels of a filter, with their zeros.
    #[track_caller]
    fn repacked(&self, filters: &Tensor, sides: [usize; 2]) -> Result<Tensor> {
        let shape = filters.shape();
        let padded = if sides == shape[2..] {
            filters.clone()
        } else {
            Pad::to(filters, 0, sides, self.dtype)?
        };
        let (outputs, depth) = (shape[0] / self.groups, self.unfolding.depth());
        if self.is_deep {
            return packed(&padded, self.dtype)?
                .reshape([self.groups, outputs, depth])?
                .swapaxes(1, 2);
        }
        let grouped = padded.reshape([self.groups, outputs, shape[1], sides[0], sides[1]])?;
        // The CPU multiplies nothing narrower than its lanes.
        let turned = grouped.transpose([0, 2, 3, 4, 1])?.astype(self.dtype)?;
        packed(&turned, self.dtype.lane().dtype())?.reshape([self.groups, depth, outputs])
    }
}

/// Depthwise filters as `[rows, columns, outputs]`.
#[track_caller]
pub(super) fn depthwise(filters: &Tensor, dtype: DType) -> Result<Tensor> {
    kept!(filters, (dtype, [0; 3]), packed(&filters.transpose([3, 1, 2, 0])?.slice(0)?, dtype)?)
}

/// Images that a GPU can read a pixel at a time. The CPU takes any, since it turns them as it reads.
#[track_caller]
pub(super) fn channels_last(images: &Tensor, dtype: DType) -> Result<Tensor> {
    if plans_for_gpu(images.device()) { packed(images, dtype) } else { images.astype(dtype) }
}

/// The tests also have the CPU stand in for a card.
fn plans_for_gpu(device: &Device) -> bool {
    device.info().driver != Driver::Cpu || device.engine().settings.limits.tensor_cores.is_some()
}

/// It copies only what is not packed, aligned and of that dtype already.
#[track_caller]
fn packed(tensor: &Tensor, dtype: DType) -> Result<Tensor> {
    let layout = &tensor.view.layout;
    let is_aligned = (layout.offset * dtype.size()).is_multiple_of(TensorMap::ALIGNMENT);
    match layout.is_packed() && is_aligned && tensor.dtype() == dtype {
        true => {
            Ok(tensor.viewed(Layout { offset: layout.offset, ..Layout::packed(&layout.shape) }))
        }
        false => tensor.converted("repack", dtype),
    }
}
