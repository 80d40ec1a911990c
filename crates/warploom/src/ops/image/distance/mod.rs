//! The exact Euclidean distance transform. Squared distances separate, so it is one lower envelope of parabolas along each
//! axis in turn.

mod cpu;

use super::PerAxis;
use super::options::chosen;
use crate::backend::Limits;
use crate::codegen::{Launch, Scratch};
use crate::cpu::Host;
use crate::dtype::DType;
use crate::error::{Result, ensure};
use crate::op::{Candidate, Loads, Op, Plan, Task};
use crate::ops::Axes;
use crate::options::conversions;
use crate::tensor::Tensor;

/// The cost of a pixel that no site has reached. It is finite, since drivers may assume that all numbers are.
const FAR: f64 = 1e37;

/// How many times as many rows each launch does as the one before.
const RADIX: usize = 8;

/// The options of [`Tensor::distance_transform_edt`]. `()` converts to the defaults.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Distance {
    sampling: Option<PerAxis<f64>>,
    axes: Option<Axes>,
}

conversions!(Distance, ());

impl Distance {
    /// Along all axes, in pixels.
    pub fn new() -> Self {
        Self::default()
    }

    /// How far apart the pixels are.
    pub fn sampling(self, sampling: impl Into<PerAxis<f64>>) -> Self {
        Self { sampling: Some(sampling.into()), ..self }
    }

    /// The axes along which to look, instead of all.
    pub fn axes(self, axes: impl Into<Axes>) -> Self {
        Self { axes: Some(axes.into()), ..self }
    }

    /// Each chosen axis with its sampling, in the image's order.
    fn spacings(&self, image: &Tensor) -> Result<Vec<(usize, f64)>> {
        let axes = chosen(self.axes.as_ref(), image)?;
        ensure!(!axes.is_empty(), Argument, "it needs an axis");
        let sampling = self.sampling.clone().unwrap_or(1.0.into()).each("sampling", axes.len())?;
        let is_valid = sampling.iter().all(|&it| it > 0.0 && it.is_finite());
        ensure!(is_valid, Argument, "sampling must be finite and above zero, not {sampling:?}");
        let mut spacings: Vec<_> = axes.into_iter().zip(sampling).collect();
        spacings.sort_by_key(|it| it.0);
        Ok(spacings)
    }
}

/// Along the middle axis of `[outer, size, inner]`.
struct Envelope {
    size: usize,
    inner: usize,
    spacing: f64,
    /// Whether its operand is the flags, and not the costs of earlier axes.
    is_first: bool,
}

impl Op for Envelope {
    fn name(&self) -> &'static str {
        "distance_transform_edt"
    }

    fn loads(&self, _: usize) -> Loads {
        Loads::Conversions
    }

    fn has_fixed_work(&self) -> bool {
        false
    }

    fn candidates(&self, _: &Task, _: &Limits) -> Vec<Candidate> {
        vec![Candidate::new("envelope", &[("RADIX", RADIX as u32)])]
    }

    fn plan(&self, Task { operands, store }: Task, candidate: &Candidate, _: &Limits) -> Plan {
        let (&Self { size, inner, spacing, is_first }, load) = (self, &operands[0]);
        let lines = load.count() / size;
        let launch = |level: u32| {
            let (stride, is_last) = (RADIX.pow(level), level == 0);
            let rows = size.div_ceil(stride);
            let groups = (lines * rows).div_ceil(candidate.size("THREADS"));
            let mut launch = Launch::new("envelope", load.lane(), &candidate.parameters, groups);
            launch.body(include_str!("envelope.wgsl")).unrolled().port("load", load.clone(), 1);
            launch.constant("FIRST", is_first.into()).constant("LAST", is_last.into());
            // The few threads of a coarse launch have far to go, and need many loads in flight.
            launch.constant("STEPS", if level > 1 { 8 } else { 2 });
            launch.index("threads", lines * rows).index("inner", inner).real("spacing", spacing);
            launch.word("size", size).word("rows", rows).word("stride", stride);
            launch.scratch(Scratch { element: "u32", writes: true });
            match is_last {
                true => launch.body(include_str!("emit.wgsl")).port("store", store.clone(), 1),
                false => launch.body(include_str!("note.wgsl")),
            };
            launch
        };
        let launches = (0..=(size - 1).max(1).ilog(RADIX)).rev().map(launch).collect();
        Plan::sharing(launches, lines * size.div_ceil(RADIX) * size_of::<u32>())
    }

    fn cpu(&self, task: &Task, host: &mut Host) -> Result<()> {
        cpu::run(self, task, host);
        Ok(())
    }
}

impl Tensor {
    /// The distance from each pixel to the nearest that is zero, as `f32`, or `f64` for such an image. Where there is
    /// none, it is, as in SciPy, the distance to the place before the first pixel along the first chosen axis.
    ///
    /// ```
    /// # let device = warploom::Device::cpu();
    /// let x = warploom::Tensor::from_slice(&[0, 1, 1, 1, 0, 1], [6], &device)?;
    /// assert_eq!(x.distance_transform_edt(())?.to_vec::<f32>()?, [0.0, 1.0, 2.0, 1.0, 0.0, 1.0]);
    /// # Ok::<(), warploom::Error>(())
    /// ```
    #[track_caller]
    pub fn distance_transform_edt(&self, options: impl Into<Distance>) -> Result<Self> {
        let spacings = options.into().spacings(self).map_err(|e| e.of("distance_transform_edt"))?;
        let (shape, dtype) =
            (self.shape(), if self.dtype() == DType::F64 { DType::F64 } else { DType::F32 });
        // In units of the widest spacing, no square overflows.
        let unit = spacings.iter().fold(0.0, |widest, it| it.1.max(widest));
        let mut costs = self.astype(DType::Bool)?.astype(dtype)?;
        let mut siteless = self.device().zeros([], dtype)?;
        for (number, &(axis, spacing)) in spacings.iter().enumerate() {
            let (size, spacing, is_first) = (shape[axis], spacing / unit, number == 0);
            let op =
                Envelope { size, inner: shape[axis + 1..].iter().product(), spacing, is_first };
            costs = Self::computed(op, &[&costs], dtype, shape)?;

            let (start, mut along) = (usize::from(is_first), vec![1; shape.len() - axis]);
            along[0] = size;
            let places = self.device().arange(start, start + size, 1, dtype)?.try_mul(spacing)?;
            siteless = places.try_mul(&places)?.reshape(along)?.try_add(siteless)?;
        }
        costs.less(FAR / 2.0)?.where_(&costs, siteless)?.sqrt()?.try_mul(unit)
    }
}
