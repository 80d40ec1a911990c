//! Gathering along an axis.

use crate::backend::Limits;
use crate::codegen::{Launch, Port, Scratch};
use crate::cpu::{BLOCK, GRAIN, Host, Value, pieces, scratch, with_lane};
use crate::dtype::DType;
use crate::error::{Error, Result, error};
use crate::layout::resolve_axis;
use crate::op::{Candidate, Loads, Op, Plan, Task};
use crate::runtime::Cost;
use crate::tensor::Tensor;

struct Take {
    axis: usize,
    size: usize,
    /// The elements behind the axis.
    inner: usize,
    /// Whether the indices are known to be in range, so that nothing need wait to learn it.
    is_sure: bool,
}

impl Take {
    fn out_of_range(&self) -> Error {
        error!(Index, "an index is out of range for axis {} of size {}", self.axis, self.size)
    }

    /// All of the indices, checked before anything is written.
    fn places<I: Value>(&self, task: &Task, host: &Host) -> Result<Vec<usize>> {
        let (mut reader, count) = (host.reader(&task.operands[1]), task.operands[1].count());
        let mut places = scratch(count)?;
        for piece in pieces(0..count, BLOCK) {
            for (place, &index) in places[piece.clone()].iter_mut().zip(reader.read::<I>(piece)) {
                let index = i64::nearest(index) as isize;
                let resolved = if index < 0 {
                    self.size.checked_add_signed(index)
                } else {
                    Some(index as usize)
                };
                *place =
                    resolved.filter(|&at| at < self.size).ok_or_else(|| self.out_of_range())?;
            }
        }
        Ok(places)
    }

    fn gather<T: Value>(&self, task: &Task, host: &Host, places: &[usize]) {
        let start = || (host.reader(&task.operands[0]), vec![T::zero(); BLOCK]);
        host.write(&task.store, GRAIN, start, |(reader, block), range, writer| {
            for piece in pieces(range, BLOCK) {
                let mut at = piece.start;
                while at < piece.end {
                    let (line, within) = (at / self.inner, at % self.inner);
                    let length = (self.inner - within).min(piece.end - at);
                    let row = line / places.len() * self.size + places[line % places.len()];
                    reader.read_into(
                        row * self.inner + within,
                        &mut block[at - piece.start..][..length],
                    );
                    at += length;
                }
                writer.write(piece.start, &block[..piece.len()]);
            }
        });
    }
}

impl Op for Take {
    fn name(&self) -> &'static str {
        "take"
    }

    fn loads(&self, operand: usize) -> Loads {
        if operand == 1 { Loads::Anything } else { Loads::Conversions }
    }

    fn candidates(&self, task: &Task, _: &Limits) -> Vec<Candidate> {
        Candidate::by_lanes("take", Port::best_lanes([&task.operands[0], &task.store]), self.inner)
    }

    fn cost(&self, task: &Task) -> Cost {
        task.cost_within(task.store.count(), 0)
    }

    fn plan(&self, task: Task, candidate: &Candidate, _: &Limits) -> Plan {
        let Task { mut operands, store } = task;
        let (indices, load, lanes) =
            (operands.remove(1), operands.remove(0), candidate.get("LANES"));
        let groups = store.count().div_ceil(candidate.size("THREADS") * lanes as usize);
        let mut launch = Launch::new("take", load.lane(), &candidate.parameters, groups);
        launch
            .body(include_str!("take.wgsl"))
            .alias("Position", indices.lane())
            .scratch(Scratch::FAULT);
        launch
            .index("count", store.count())
            .index("size", self.size)
            .index("picks", indices.count())
            .index("inner", self.inner);
        launch.port("load", load, lanes).port("indices", indices, 1).port("store", store, lanes);
        Plan::sharing(vec![launch], size_of::<u32>())
    }

    fn cpu(&self, task: &Task, host: &mut Host) -> Result<()> {
        let places = with_lane!(task.operands[1].lane(), I => self.places::<I>(task, host))?;
        with_lane!(task.operands[0].lane(), T => self.gather::<T>(task, host, &places));
        Ok(())
    }

    fn fault(&self) -> Option<Error> {
        (!self.is_sure).then(|| self.out_of_range())
    }
}

impl Tensor {
    /// The elements at `indices` along `axis`, which the indices' own axes replace. Negative
    /// indices count from the end. One that is out of range is an error when the result, or
    /// anything computed from it, is read or evaluated.
    ///
    /// ```
    /// use warploom::Tensor;
    /// # let device = warploom::Device::cpu();
    ///
    /// let table = Tensor::from_slice(&[1.0f32, 2.0, 3.0, 4.0, 5.0, 6.0], [3, 2], &device)?;
    /// let rows = Tensor::from_slice(&[-1, 0], [2], &device)?;
    /// assert_eq!(table.take(&rows, 0)?.to_vec::<f32>()?, [5.0, 6.0, 1.0, 2.0]);
    /// # Ok::<(), warploom::Error>(())
    /// ```
    #[track_caller]
    pub fn take(&self, indices: &Self, axis: isize) -> Result<Self> {
        self.taken(indices, axis, false)
    }

    /// [`Tensor::take`] with indices that are in range.
    #[track_caller]
    pub(super) fn pick(&self, indices: &Self, axis: isize) -> Result<Self> {
        self.taken(indices, axis, true)
    }

    #[track_caller]
    fn taken(&self, indices: &Self, axis: isize, is_sure: bool) -> Result<Self> {
        self.check_device("take", indices)?;
        indices.check_integers("take", "the indices")?;
        let axis = resolve_axis(axis, self.ndim()).map_err(|e| e.of("take"))?;
        let (before, size, after) =
            (&self.shape()[..axis], self.shape()[axis], &self.shape()[axis + 1..]);
        let (op, shape) = (
            Take { axis, size, inner: after.iter().product(), is_sure },
            [before, indices.shape(), after].concat(),
        );
        if size == 0 && indices.size() > 0 {
            return Err(op.out_of_range().of("take"));
        }
        Self::computed(op, &[self, &indices.as_positions(size)?], self.dtype(), &shape)
    }

    /// Integers in a signed lane that also holds `size`.
    #[track_caller]
    pub(super) fn as_positions(&self, size: usize) -> Result<Self> {
        let wide = if i32::try_from(size).is_ok() { DType::I32 } else { DType::I64 };
        self.computing_in(self.dtype().promote(wide))
    }
}
