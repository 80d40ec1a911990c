//! Slice updates: the only ops that change a tensor. They run at the call.

mod insert;

use smallvec::{SmallVec, smallvec};

use self::insert::Insert;
use super::{Operand, Slice, Slices};
use crate::error::{Result, ensure, error};
use crate::graph::{Input, Recipe, View, Work};
use crate::layout::{Dims, resolve_axis};
use crate::scalar::Scalar;
use crate::tensor::Tensor;

impl Tensor {
    /// Overwrites a part, as Python's `x[1:, 0] = value`. The value broadcasts, and is cast to this
    /// tensor's dtype.
    ///
    /// Only the part is written, in place, unless a clone, a view or pending work shares this
    /// tensor's buffer. Then the tensor is copied first, and those keep the old values.
    ///
    /// ```
    /// # let device = warploom::Device::cpu();
    /// let mut x = device.zeros([2, 3], warploom::DType::I32)?;
    /// x.assign((.., 1..), 7)?;
    /// assert_eq!(x.to_vec::<i32>()?, [0, 7, 7, 0, 7, 7]);
    /// # Ok::<(), warploom::Error>(())
    /// ```
    #[track_caller]
    pub fn assign(&mut self, slices: impl Into<Slices>, value: impl Into<Operand>) -> Result<()> {
        let slices = slices.into();
        let shape = slices.apply(&self.view.layout).map_err(|e| e.of("assign"))?.shape;
        let input = match value.into() {
            Operand::Scalar(scalar) => Input::Scalar(scalar.rounded_to(self.dtype())),
            Operand::Tensor(value) => {
                self.check_device("assign", &value)?;
                Input::View(value.stretched(&shape).map_err(|e| e.of("assign"))?.view)
            }
        };
        if shape.contains(&0) {
            return Ok(());
        }
        let inputs: SmallVec<[_; 2]> = smallvec![input];
        self.own(&inputs)?;
        let destination =
            View { node: self.view.node.clone(), layout: slices.apply(&self.view.layout)? };
        self.device()
            .engine()
            .overwrite(&destination, Recipe::new("assign", &shape, Work::Convert, inputs))
    }

    /// Writes `value` into this tensor along `axis`, from the position `start`, as when a step is added to a cache.
    /// `value` has this tensor's number of axes, and broadcasts along the others.
    ///
    /// The start is an integer or a tensor of one integer, and counts from the end if it is negative. Unless `axis`
    /// is the first, it may also be a vector, with a start for each batch along the first axis.
    ///
    /// It works in place as [`Tensor::assign`] does. On a GPU, a start in a tensor that is out of range writes
    /// nothing, and is an error whenever this tensor is read afterwards.
    ///
    /// ```
    /// # let device = warploom::Device::cpu();
    /// let mut cache = device.zeros([4, 2], warploom::DType::I32)?;
    /// let row = warploom::Tensor::from_slice(&[7, 8], [1, 2], &device)?;
    /// cache.assign_at(0, 2, &row)?; // cache[2:3] = row
    /// assert_eq!(cache.to_vec::<i32>()?, [0, 0, 0, 0, 7, 8, 0, 0]);
    /// # Ok::<(), warploom::Error>(())
    /// ```
    #[track_caller]
    pub fn assign_at(
        &mut self,
        axis: isize,
        start: impl Into<Operand>,
        value: &Self,
    ) -> Result<()> {
        const NAME: &str = "assign_at";
        self.check_device(NAME, value)?;
        let axis = resolve_axis(axis, self.ndim()).map_err(|e| e.of(NAME))?;
        let (whole, part) = (Dims::from_slice(self.shape()), value.shape());
        let fits = part.len() == whole.len() && part[axis] <= whole[axis];
        ensure!(fits, Shape, "{NAME}: {part:?} does not fit along axis {axis} of {whole:?}");
        let op = Insert {
            axis,
            size: whole[axis],
            length: part[axis],
            inner: whole[axis + 1..].iter().product(),
        };
        let mut shape = whole.clone();
        shape[axis] = op.length;
        let value = value.stretched(&shape).map_err(|e| e.of(NAME))?;

        let start = match start.into() {
            Operand::Tensor(start) => start,
            Operand::Scalar(Scalar::Int(start)) => {
                let first = op.resolve(start).map_err(|e| e.of(NAME))?;
                let slices = [vec![Slice::from(..); axis], vec![(first..first + op.length).into()]];
                return self.assign(slices.concat(), value);
            }
            Operand::Scalar(_) => {
                return Err(error!(DType, "{NAME}: the start must be an integer"));
            }
        };
        self.check_device(NAME, &start)?;
        start.check_integers(NAME, "the start")?;
        ensure!(
            start.size() == 1 || (axis > 0 && start.shape() == &whole[..1]),
            Shape,
            "{NAME}: the start must be one number, or one for each batch of {whole:?}, not {:?}",
            start.shape()
        );
        if value.size() == 0 {
            return Ok(());
        }
        let inputs = [value.astype(self.dtype())?, start.as_positions(op.size)?];
        let inputs: SmallVec<[_; 2]> =
            inputs.into_iter().map(|input| Input::View(input.view)).collect();
        self.own(&inputs)?;
        self.device()
            .engine()
            .overwrite(&self.view, Recipe::new(NAME, &whole, Work::Op(Box::new(op)), inputs))
    }
}
