//! Joining tensors: each part is mapped into its own window of the result.

use super::order::Order;
use crate::backend::Limits;
use crate::cpu::Host;
use crate::dtype::DType;
use crate::error::{Result, ensure, error};
use crate::layout::{Dims, check_shape, resolve_axis};
use crate::op::{Candidate, Map, Op, Plan, Task};
use crate::tensor::Tensor;

struct Concatenate {
    axis: usize,
}

impl Concatenate {
    fn parts(&self, task: &Task) -> impl Iterator<Item = Task> {
        task.operands.iter().scan(0, |start, part| {
            let length = part.shape[self.axis];
            *start += length;
            Some(Task {
                operands: vec![part.clone()],
                store: task.store.narrowed(self.axis, *start - length, length),
            })
        })
    }
}

impl Op for Concatenate {
    fn name(&self) -> &'static str {
        "concatenate"
    }

    fn fuses_store(&self) -> bool {
        false
    }

    fn candidates(&self, _: &Task, _: &Limits) -> Vec<Candidate> {
        vec![Candidate::new("map", &[])]
    }

    fn plan(&self, task: Task, _: &Candidate, limits: &Limits) -> Plan {
        let launches = self.parts(&task).flat_map(|part| {
            let best = Map.candidates(&part, limits).swap_remove(0);
            Map.plan(part, &best, limits).into_launches()
        });
        Plan::sharing(launches.collect(), 0)
    }

    fn cpu(&self, task: &Task, host: &mut Host) -> Result<()> {
        self.parts(task).try_for_each(|part| Map.cpu(&part, host))
    }
}

impl Tensor {
    /// The parts end to end along `axis`, in the dtype in which they meet. Their other sizes match.
    ///
    /// ```
    /// use warploom::{DType, Tensor};
    /// # let device = warploom::Device::cpu();
    ///
    /// let (top, bottom) = (device.ones([1, 3], DType::F32)?, device.zeros([2, 3], DType::F32)?);
    /// assert_eq!(Tensor::concatenate([&top, &bottom], 0)?.shape(), [3, 3]);
    /// # Ok::<(), warploom::Error>(())
    /// ```
    #[track_caller]
    pub fn concatenate<'a>(parts: impl IntoIterator<Item = &'a Self>, axis: isize) -> Result<Self> {
        let parts: Vec<&Self> = parts.into_iter().collect();
        let first =
            parts.first().ok_or_else(|| error!(Argument, "concatenate: there are no parts"))?;
        let axis = resolve_axis(axis, first.ndim()).map_err(|e| e.of("concatenate"))?;
        let mut shape = Dims::from_slice(first.shape());
        for part in &parts[1..] {
            first.check_device("concatenate", part)?;
            let (a, b) = (first.shape(), part.shape());
            let matching = a.len() == b.len()
                && (0..a.len()).all(|other| other == axis || a[other] == b[other]);
            ensure!(
                matching,
                Shape,
                "concatenate: {a:?} and {b:?} differ other than along axis {axis}"
            );
            shape[axis] = shape[axis].saturating_add(b[axis]);
        }
        check_shape(&shape).map_err(|e| e.of("concatenate"))?;
        let dtype = DType::common(parts.iter().map(|part| part.dtype()))
            .map_err(|e| e.of("concatenate"))?;
        let mut filled = Vec::new();
        for part in parts.iter().filter(|part| part.size() > 0) {
            filled.push(part.astype(dtype)?);
        }
        if filled.is_empty() {
            return first.device().zeros(shape, dtype);
        }
        let order = Order::of(&filled);
        let (op, shape) = (Concatenate { axis: order.place(axis) }, order.sizes(&shape));
        let parts: Vec<_> = filled.iter().map(|it| order.arrange(it)).collect();
        Ok(order.restore(Self::computed(op, &parts.iter().collect::<Vec<_>>(), dtype, &shape)?))
    }
}
