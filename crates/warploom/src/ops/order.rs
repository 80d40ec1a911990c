//! Results that lie in memory as their operands do.
//!
//! A node is always packed in row-major order. So work on a transposed operand, such as the channels-last result of a
//! convolution, is done with the axes rearranged, and seen through a view that puts them back. That way it moves no
//! memory across the grain, and can fuse into the store of the op that it follows.

use smallvec::SmallVec;

use crate::device::Device;
use crate::dtype::DType;
use crate::error::Result;
use crate::graph::{Input, Work};
use crate::layout::Dims;
use crate::tensor::Tensor;

/// The axes from the outermost in memory to the innermost.
pub(super) struct Order(Dims);

impl Order {
    /// That of the first tensor that is transposed, or else row-major. All have as many axes.
    pub(super) fn of(tensors: &[Tensor]) -> Self {
        let transposed = tensors.iter().find_map(|it| it.view.layout.order());
        Self(transposed.unwrap_or_else(|| (0..tensors[0].ndim()).collect()))
    }

    pub(super) fn place(&self, axis: usize) -> usize {
        self.0.iter().position(|&it| it == axis).expect("an order has every axis")
    }

    pub(super) fn sizes(&self, shape: &[usize]) -> Dims {
        self.0.iter().map(|&axis| shape[axis]).collect()
    }

    pub(super) fn arrange(&self, tensor: &Tensor) -> Tensor {
        tensor.viewed(tensor.view.layout.permuted(&self.0))
    }

    pub(super) fn restore(&self, mut tensor: Tensor) -> Tensor {
        let places: Dims = (0..self.0.len()).map(|axis| self.place(axis)).collect();
        tensor.view.layout = tensor.view.layout.permuted(&places);
        tensor
    }
}

impl Tensor {
    /// Elementwise work, in the order of its first input that is transposed.
    #[track_caller]
    pub(super) fn each(
        name: &'static str,
        device: &Device,
        dtype: DType,
        shape: &[usize],
        work: Work,
        mut inputs: SmallVec<[Input; 2]>,
    ) -> Result<Self> {
        let order = |input: &Input| match input {
            Input::View(view) => view.layout.order().map(Order),
            _ => None,
        };
        let Some(order) = inputs.iter().find_map(order) else {
            return Self::pending(name, device, dtype, shape, work, inputs);
        };
        for input in &mut inputs {
            if let Input::View(view) = input {
                view.layout = view.layout.permuted(&order.0);
            }
        }
        Ok(order.restore(Self::pending(name, device, dtype, &order.sizes(shape), work, inputs)?))
    }
}
