//! Reductions along any axes. All share two kernels, and differ in their accumulator.

mod accumulators;
mod cpu;
mod gpu;
mod moments;
mod options;

pub use self::options::{Reduce, Variance};
use crate::backend::Limits;
use crate::cpu::Host;
use crate::dtype::DType;
use crate::error::Result;
use crate::expr::Program;
use crate::layout::Dims;
use crate::op::{Candidate, Op, Plan, Task, Tunable};
use crate::runtime::Cost;
use crate::tensor::Tensor;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Sum,
    Product,
    Min,
    Max,
    ArgMin,
    ArgMax,
    /// With the root taken, the standard deviation.
    Variance {
        ddof: usize,
        root: bool,
    },
    Pearson,
}

struct Reduction {
    name: &'static str,
    kind: Kind,
    /// In increasing order.
    axes: Dims,
}

/// The operands as `[outer, length, inner]`, of which the middle axis is reduced.
struct Arranged {
    operands: Vec<Program>,
    outer: usize,
    length: usize,
    inner: usize,
}

impl Reduction {
    /// Orders the axes as the memory runs, as far as the result's order allows.
    fn arrange(&self, operands: &[Program]) -> Arranged {
        let shape = &operands[0].shape;
        let leaf = operands.iter().find_map(Program::heaviest);
        // An axis that does not move through memory is best placed outermost.
        let stride = |axis: usize| match leaf.map(|leaf| leaf.strides[axis].unsigned_abs()) {
            Some(stride @ 1..) if shape[axis] > 1 => stride,
            _ => usize::MAX,
        };
        let mut reduced = self.axes.clone();
        if !matches!(self.kind, Kind::ArgMin | Kind::ArgMax) {
            reduced.sort_by_key(|&axis| std::cmp::Reverse(stride(axis)));
        }
        let finest = reduced.iter().map(|&axis| stride(axis)).min().unwrap_or(usize::MAX);
        let kept: Dims = (0..shape.len()).filter(|axis| !reduced.contains(axis)).collect();
        let (outer, inner) = kept
            .split_at(kept.iter().position(|&axis| stride(axis) < finest).unwrap_or(kept.len()));
        let (order, count) = ([outer, &reduced, inner].concat(), |axes: &[usize]| {
            axes.iter().map(|&axis| shape[axis]).product()
        });
        let operands = operands.iter().map(|operand| operand.permuted(&order)).collect();
        Arranged { operands, outer: count(outer), length: count(&reduced), inner: count(inner) }
    }
}

impl Op for Reduction {
    fn name(&self) -> &'static str {
        self.name
    }

    fn candidates(&self, task: &Task, limits: &Limits) -> Vec<Candidate> {
        gpu::candidates(self.kind, &self.arrange(&task.operands), limits)
    }

    fn tunable(&self, task: &Task) -> Option<Tunable<'_>> {
        Some(gpu::tunable(&self.arrange(&task.operands)))
    }

    fn allows(&self, task: &Task, candidate: &Candidate, limits: &Limits) -> bool {
        gpu::allows(self.kind, &self.arrange(&task.operands), candidate, limits)
    }

    fn cost(&self, task: &Task) -> Cost {
        let each = match self.kind {
            Kind::Variance { .. } => 4,
            Kind::Pearson => 10,
            _ => 1,
        };
        task.cost(each * task.operands[0].count() as u64)
    }

    fn plan(&self, task: Task, candidate: &Candidate, _: &Limits) -> Plan {
        gpu::plan(self.kind, self.arrange(&task.operands), task.store, candidate)
    }

    fn cpu(&self, task: &Task, host: &mut Host) -> Result<()> {
        cpu::reduce(self.kind, &self.arrange(&task.operands), &task.store, host);
        Ok(())
    }
}

/// Reduces operands of one shape and one lane, to `dtype`.
#[track_caller]
fn reduce(
    name: &'static str,
    kind: Kind,
    operands: &[&Tensor],
    options: &Reduce,
    dtype: DType,
) -> Result<Tensor> {
    let (from, device) = (operands[0].shape(), operands[0].device());
    let least = match kind {
        Kind::Pearson => 2,
        Kind::Min | Kind::Max | Kind::ArgMin | Kind::ArgMax => 1,
        _ => 0,
    };
    let options::Reduced { axes, shape, length } = options.of(name, from, least)?;
    match kind {
        Kind::Sum if length == 0 => device.zeros(shape, dtype),
        Kind::Product if length == 0 => device.ones(shape, dtype),
        _ if length == 0 => device.full(shape, f64::NAN, dtype),
        _ => Tensor::computed(Reduction { name, kind, axes }, operands, dtype, &shape),
    }
}

impl Tensor {
    /// The sum along some axes. Integers and booleans give `i64`.
    ///
    /// ```
    /// use warploom::{DType, Reduce};
    /// # let device = warploom::Device::cpu();
    ///
    /// let x = device.ones([2, 3, 4], DType::F32)?;
    /// assert_eq!(x.sum(..)?.item::<f32>()?, 24.0);
    /// assert_eq!(x.sum(-1)?.shape(), [2, 3]);
    /// assert_eq!(x.sum(Reduce::over([0, 2]).keepdims(true))?.shape(), [1, 3, 1]);
    /// # Ok::<(), warploom::Error>(())
    /// ```
    #[track_caller]
    pub fn sum(&self, over: impl Into<Reduce>) -> Result<Self> {
        self.total("sum", Kind::Sum, &over.into())
    }

    /// The product along some axes. Integers and booleans give `i64`.
    ///
    /// ```
    /// # let device = warploom::Device::cpu();
    /// let x = warploom::Tensor::from_slice(&[1, 2, 3, 4, 5, 6], [2, 3], &device)?;
    /// assert_eq!(x.prod(-1)?.to_vec::<i64>()?, [6, 120]);
    /// assert_eq!(x.prod(..)?.item::<i64>()?, 720);
    /// # Ok::<(), warploom::Error>(())
    /// ```
    #[track_caller]
    pub fn prod(&self, over: impl Into<Reduce>) -> Result<Self> {
        self.total("prod", Kind::Product, &over.into())
    }

    #[track_caller]
    fn total(&self, name: &'static str, kind: Kind, over: &Reduce) -> Result<Self> {
        let dtype = if self.dtype().is_float() { self.dtype() } else { DType::I64 };
        reduce(name, kind, &[&self.computing_in(dtype)?], over, dtype)
    }

    /// The mean along some axes. Integers and booleans give `f32`.
    ///
    /// ```
    /// use warploom::Reduce;
    /// # let device = warploom::Device::cpu();
    ///
    /// let x = warploom::Tensor::from_slice(&[1.0f32, 2.0, 3.0, 6.0], [2, 2], &device)?;
    /// assert_eq!(x.mean(..)?.item::<f32>()?, 3.0);
    /// let centred = &x - x.mean(Reduce::over(-1).keepdims(true))?;
    /// assert_eq!(centred.to_vec::<f32>()?, [-0.5, 0.5, -1.5, 1.5]);
    /// # Ok::<(), warploom::Error>(())
    /// ```
    #[track_caller]
    pub fn mean(&self, over: impl Into<Reduce>) -> Result<Self> {
        let dtype = self.dtype().or_f32();
        let sum = reduce(
            "mean",
            Kind::Sum,
            &[&self.computing_in(dtype)?],
            &over.into(),
            dtype.lane().dtype(),
        )?;
        sum.try_div(self.size() as f64 / sum.size() as f64)?.astype(dtype)
    }

    /// The least element along some axes, or NaN if any is NaN.
    ///
    /// ```
    /// # let device = warploom::Device::cpu();
    /// let x = warploom::Tensor::from_slice(&[3, 1, 2, 4, 6, 5], [2, 3], &device)?;
    /// assert_eq!(x.min(-1)?.to_vec::<i32>()?, [1, 4]);
    /// assert_eq!(x.min(..)?.item::<i32>()?, 1);
    /// # Ok::<(), warploom::Error>(())
    /// ```
    #[track_caller]
    pub fn min(&self, over: impl Into<Reduce>) -> Result<Self> {
        reduce("min", Kind::Min, &[self], &over.into(), self.dtype())
    }

    /// The greatest element along some axes, or NaN if any is NaN.
    ///
    /// ```
    /// # let device = warploom::Device::cpu();
    /// let x = warploom::Tensor::from_slice(&[3, 1, 2, 4, 6, 5], [2, 3], &device)?;
    /// assert_eq!(x.max(-1)?.to_vec::<i32>()?, [3, 6]);
    /// assert_eq!(x.max(..)?.item::<i32>()?, 6);
    /// # Ok::<(), warploom::Error>(())
    /// ```
    #[track_caller]
    pub fn max(&self, over: impl Into<Reduce>) -> Result<Self> {
        reduce("max", Kind::Max, &[self], &over.into(), self.dtype())
    }

    /// The `i64` position of the least element along some axes. Of equal ones it is the first, and a NaN comes
    /// before any number. Over several axes, positions count in row-major order.
    ///
    /// ```
    /// # let device = warploom::Device::cpu();
    /// let x = warploom::Tensor::from_slice(&[3, 1, 2, 4, 6, 5], [2, 3], &device)?;
    /// assert_eq!(x.argmin(-1)?.to_vec::<i64>()?, [1, 0]);
    /// assert_eq!(x.argmin(..)?.item::<i64>()?, 1);
    /// # Ok::<(), warploom::Error>(())
    /// ```
    #[track_caller]
    pub fn argmin(&self, over: impl Into<Reduce>) -> Result<Self> {
        self.position("argmin", Kind::ArgMin, &over.into())
    }

    /// The `i64` position of the greatest element along some axes. Of equal ones it is the first, and a NaN comes
    /// before any number. Over several axes, positions count in row-major order.
    ///
    /// ```
    /// # let device = warploom::Device::cpu();
    /// let x = warploom::Tensor::from_slice(&[3, 1, 2, 4, 6, 5], [2, 3], &device)?;
    /// assert_eq!(x.argmax(-1)?.to_vec::<i64>()?, [0, 1]);
    /// assert_eq!(x.argmax(..)?.item::<i64>()?, 4);
    /// # Ok::<(), warploom::Error>(())
    /// ```
    #[track_caller]
    pub fn argmax(&self, over: impl Into<Reduce>) -> Result<Self> {
        self.position("argmax", Kind::ArgMax, &over.into())
    }

    #[track_caller]
    fn position(&self, name: &'static str, kind: Kind, over: &Reduce) -> Result<Self> {
        // The cast rounds pending halves, so that those that would be stored equal are equal.
        reduce(name, kind, &[&self.astype(self.dtype().lane().dtype())?], over, DType::I64)
    }

    /// The variance along some axes, in one pass. It divides by the count, unless [`Variance::ddof`]
    /// says otherwise.
    ///
    /// ```
    /// use warploom::Variance;
    /// # let device = warploom::Device::cpu();
    ///
    /// let x = warploom::Tensor::from_slice(&[1.0f32, 3.0], [2], &device)?;
    /// assert!((x.var(..)?.item::<f32>()? - 1.0).abs() < 1e-6);
    /// assert!((x.var(Variance::over(..).ddof(1))?.item::<f32>()? - 2.0).abs() < 1e-6);
    /// # Ok::<(), warploom::Error>(())
    /// ```
    #[track_caller]
    pub fn var(&self, over: impl Into<Variance>) -> Result<Self> {
        self.spread("var", false, over.into())
    }

    /// The standard deviation along some axes: the root of [`Tensor::var`].
    ///
    /// ```
    /// use warploom::Variance;
    /// # let device = warploom::Device::cpu();
    ///
    /// let x = warploom::Tensor::from_slice(&[1.0f32, 3.0, 5.0], [3], &device)?;
    /// assert!((x.std(Variance::over(..).ddof(1))?.item::<f32>()? - 2.0).abs() < 1e-6);
    /// # Ok::<(), warploom::Error>(())
    /// ```
    #[track_caller]
    pub fn std(&self, over: impl Into<Variance>) -> Result<Self> {
        self.spread("std", true, over.into())
    }

    #[track_caller]
    fn spread(
        &self,
        name: &'static str,
        root: bool,
        Variance { over, ddof }: Variance,
    ) -> Result<Self> {
        let dtype = self.dtype().or_f32();
        reduce(name, Kind::Variance { ddof, root }, &[&self.computing_in(dtype)?], &over, dtype)
    }

    /// Pearson's correlation of floats of one shape and one lane, as `dtype`.
    #[track_caller]
    pub(super) fn pearson(
        &self,
        name: &'static str,
        other: &Self,
        over: &Reduce,
        dtype: DType,
    ) -> Result<Self> {
        reduce(name, Kind::Pearson, &[self, other], over, dtype)
    }
}
