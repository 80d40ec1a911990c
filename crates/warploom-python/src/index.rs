//! What stands between square brackets.

use pyo3::prelude::*;
use pyo3::types::{PyBool, PyEllipsis, PySlice, PyTuple};
use warploom::{DType, Device, Scalar, Slice, Tensor};
use warploom_expr::Value;

use crate::failure::{Result, failure};
use crate::value::Arguments;

pub(crate) struct Index {
    slices: Vec<Slice>,
    /// An array of places, and which of the slices, a whole axis, it picks from.
    picks: Option<(Value, usize)>,
}

impl Index {
    pub(crate) fn read(key: &Bound<'_, PyAny>, arguments: &mut Arguments) -> Result<Self> {
        let parts = key
            .cast::<PyTuple>()
            .map_or_else(|_| vec![key.clone()], |parts| parts.iter().collect());
        let mut index = Self { slices: Vec::new(), picks: None };
        for part in &parts {
            let slice = if let Ok(range) = part.cast::<PySlice>() {
                let [start, stop, step] =
                    ["start", "stop", "step"].map(|name| bound(&range.getattr(name)?));
                Slice::Range(start?, stop?, step?.unwrap_or(1))
            } else if part.is_instance_of::<PyEllipsis>() {
                Slice::Rest
            } else {
                match arguments.try_read(part, 0)?.filter(|_| !part.is_instance_of::<PyBool>()) {
                    Some(Value::None) => Slice::NewAxis,
                    Some(Value::Scalar(Scalar::Int(place))) => Slice::At(place as isize),
                    Some(picks @ (Value::Tensor(..) | Value::Array(_) | Value::Sequence(_)))
                        if index.picks.is_none() =>
                    {
                        index.picks = Some((picks, index.slices.len()));
                        Slice::every(1)
                    }
                    _ => {
                        return Err(failure!(
                            Index,
                            "an index has integers, slices, None, ... and at most one array of integers"
                        ));
                    }
                }
            };
            index.slices.push(slice);
        }
        Ok(index)
    }

    pub(crate) fn get(self, tensor: &Tensor, device: &Device) -> Result<Tensor> {
        let view = tensor.slice(self.slices.clone())?;
        let Some((picks, at)) = self.picks else { return Ok(view) };
        let picks = picks.to_tensor(None, device)?;
        let picks = if picks.size() == 0 { picks.astype(DType::I64)? } else { picks };
        if !is_integer(picks.dtype()) {
            return Err(failure!(
                Index,
                "an array in an index is of integers, not {}; for a mask, use where",
                picks.dtype()
            ));
        }
        let kept =
            |slices: &[Slice]| slices.iter().filter(|it| !matches!(it, Slice::At(_))).count();
        let axis = match self.slices[..at].contains(&Slice::Rest) {
            true => view.ndim() - kept(&self.slices[at..]),
            false => kept(&self.slices[..at]),
        };
        let taken = view.take(&picks, axis as isize)?;
        // As in NumPy, the array's axes come first if a slice stands between it and an integer.
        let is_apart = |place: usize| kept(&self.slices[place.min(at)..=place.max(at)]) > 1;
        if !(0..self.slices.len())
            .any(|place| matches!(self.slices[place], Slice::At(_)) && is_apart(place))
        {
            return Ok(taken);
        }
        let mut order: Vec<isize> = (0..taken.ndim() as isize).collect();
        order[..axis + picks.ndim()].rotate_left(axis);
        Ok(taken.transpose(order)?)
    }

    /// For an assignment, which takes an array only if that has no axes, and waits for it.
    pub(crate) fn slices(mut self, device: &Device) -> Result<Vec<Slice>> {
        if let Some((picks, at)) = self.picks {
            let place = picks.to_tensor(None, device)?;
            if place.ndim() > 0 || !is_integer(place.dtype()) {
                return Err(failure!(
                    Index,
                    "an assignment's index has integers and slices; use where or assign_at"
                ));
            }
            self.slices[at] = Slice::At(place.astype(DType::I64)?.item::<i64>()? as isize);
        }
        Ok(self.slices)
    }
}

fn is_integer(dtype: DType) -> bool {
    dtype != DType::Bool && !dtype.is_float()
}

/// As in Python, an end of a range may be of any size.
fn bound(end: &Bound<'_, PyAny>) -> PyResult<Option<isize>> {
    const FAR: isize = isize::MAX / 4;
    if end.is_none() {
        return Ok(None);
    }
    let end = end.py().import("operator")?.call_method1("index", (end,))?;
    let huge = || Ok::<_, PyErr>(if end.gt(0)? { FAR } else { -FAR });
    Ok(Some(end.extract::<isize>().or_else(|_| huge())?.clamp(-FAR, FAR)))
}
