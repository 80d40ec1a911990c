//! Stable sorts, and the ranks that come of them.

mod cpu;
mod gpu;

use super::keys::Keys;
use super::lines::Lines;
use super::options::{Rank, Sort};
use crate::backend::Limits;
use crate::cpu::Host;
use crate::dtype::DType;
use crate::error::Result;
use crate::op::{Candidate, Loads, Op, Plan, Task, Tunable};
use crate::tensor::Tensor;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Gives {
    Values,
    Indices,
    /// Twice the average of the places, from one, that an element and its ties take.
    Ranks,
}

/// Sorts each row of a matrix.
struct Sorting {
    keys: Keys,
    gives: Gives,
    loads: Loads,
}

impl Op for Sorting {
    fn name(&self) -> &'static str {
        ["sort", "argsort", "rankdata"][self.gives as usize]
    }

    fn loads(&self, _: usize) -> Loads {
        self.loads
    }

    /// Its writes are scattered, as a fused store's reads would be.
    fn fuses_store(&self) -> bool {
        false
    }

    fn candidates(&self, task: &Task, limits: &Limits) -> Vec<Candidate> {
        self.guesses(&task.operands[0], limits)
    }

    fn tunable(&self, task: &Task) -> Option<Tunable<'_>> {
        Some(Tunable::new(&gpu::FAMILIES, &task.operands[0].shape))
    }

    fn allows(&self, _: &Task, candidate: &Candidate, limits: &Limits) -> bool {
        self.fits(candidate.sizes(["ITEMS", "THREADS"]), limits)
    }

    fn plan(&self, Task { mut operands, store }: Task, candidate: &Candidate, _: &Limits) -> Plan {
        self.launches(operands.remove(0), store, candidate)
    }

    fn cpu(&self, task: &Task, host: &mut Host) -> Result<()> {
        self.on_cpu(task, host)
    }
}

impl Lines {
    /// What a sort of the rows gives, as `dtype`.
    #[track_caller]
    pub(super) fn sorted(&self, keys: Keys, gives: Gives, dtype: DType) -> Result<Tensor> {
        let op = Sorting { keys, gives, loads: self.loads(Loads::Conversions) };
        Tensor::computed(op, &[&self.rows], dtype, self.rows.shape())
    }

    /// Twice the average ranks, as `dtype`. NaNs tie for the last.
    #[track_caller]
    pub(super) fn double_ranks(&self, dtype: DType) -> Result<Tensor> {
        self.sorted(Keys::rising(self.rows.dtype()), Gives::Ranks, dtype)
    }

    /// The same as floats, which are NaN where the elements are.
    #[track_caller]
    pub(super) fn double_ranks_or_nan(&self, dtype: DType) -> Result<Tensor> {
        let ranks = self.double_ranks(dtype.or_f32().lane().dtype())?;
        if self.rows.dtype().is_float() {
            self.rows.isnan()?.where_(f64::NAN, ranks)
        } else {
            Ok(ranks)
        }
    }
}

impl Tensor {
    /// The elements in order along an axis, with NaN last. The options may be an axis, or `()` for the last.
    ///
    /// ```
    /// use warploom::stats::Sort;
    /// use warploom::Tensor;
    /// # let device = warploom::Device::cpu();
    ///
    /// let x = Tensor::from_slice(&[3, 1, 2], [3], &device)?;
    /// assert_eq!(x.sort(())?.to_vec::<i32>()?, [1, 2, 3]);
    /// assert_eq!(x.sort(Sort::along(0).descending(true))?.to_vec::<i32>()?, [3, 2, 1]);
    /// # Ok::<(), warploom::Error>(())
    /// ```
    #[track_caller]
    pub fn sort(&self, options: impl Into<Sort>) -> Result<Self> {
        self.ordered("sort", options.into(), Gives::Values, self.dtype())
    }

    /// The `i64` indices that [sort](Tensor::sort) each line. Equal elements keep their order.
    ///
    /// ```
    /// # let device = warploom::Device::cpu();
    /// let x = warploom::Tensor::from_slice(&[2.0f32, f32::NAN, 1.0, 2.0], [4], &device)?;
    /// assert_eq!(x.argsort(())?.to_vec::<i64>()?, [2, 0, 3, 1]);
    /// # Ok::<(), warploom::Error>(())
    /// ```
    #[track_caller]
    pub fn argsort(&self, options: impl Into<Sort>) -> Result<Self> {
        self.ordered("argsort", options.into(), Gives::Indices, DType::I64)
    }

    #[track_caller]
    fn ordered(&self, name: &str, options: Sort, gives: Gives, dtype: DType) -> Result<Self> {
        let lines = Lines::along(name, self, &options.axis.into())?.countable(name)?;
        let keys = Keys { falls: options.descending, ..Keys::rising(self.dtype()) };
        lines.restore(&lines.sorted(keys, gives, dtype)?)
    }

    /// Each element's rank along an axis, from one; ties share the average of theirs. They are `f64` for `f64`, and
    /// else `f32`. A NaN makes its whole line NaN, unless it is [omitted](Rank::omit_nan).
    ///
    /// ```
    /// # let device = warploom::Device::cpu();
    /// let x = warploom::Tensor::from_slice(&[30, 10, 30, 20], [4], &device)?;
    /// assert_eq!(x.rankdata(())?.to_vec::<f32>()?, [3.5, 1.0, 3.5, 2.0]);
    /// # Ok::<(), warploom::Error>(())
    /// ```
    #[track_caller]
    pub fn rankdata(&self, options: impl Into<Rank>) -> Result<Self> {
        let Rank { axis, omit_nan } = options.into();
        let lines = Lines::along("rankdata", self, &axis.into())?.countable("rankdata")?;
        let mut ranks = lines.double_ranks_or_nan(self.dtype())?.try_mul(0.5)?;
        if self.dtype().is_float() && !omit_nan && lines.length > 0 {
            ranks =
                lines.rows.max(super::centring::each_row())?.isnan()?.where_(f64::NAN, ranks)?;
        }
        lines.restore(&ranks)
    }
}
