//! Connected components, by union-find over the runs of each row.

mod cpu;

use super::morphology::cross;
use super::{AXES, Filter, coordinates, padded};
use crate::backend::Limits;
use crate::codegen::{Launch, Port, Scratch};
use crate::cpu::Host;
use crate::dtype::{DType, Lane};
use crate::error::{Result, ensure};
use crate::op::{Candidate, Op, Plan, Task};
use crate::ops::Axes;
use crate::ops::stats::define_sum_before;
use crate::options::conversions;
use crate::tensor::Tensor;

/// The rows of a box of three pixels a side that come before its centre's.
const EARLIER_ROWS: usize = 13;

/// The options of [`Tensor::label`]. `()` converts to the defaults.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Label {
    structure: Option<Tensor>,
    filter: Filter,
}

conversions!(Label, ());

impl Label {
    /// Pixels touch if they share a face.
    pub fn new() -> Self {
        Self::default()
    }

    /// Which neighbours touch a pixel: where this is not zero. It has three pixels along each axis, and is symmetric
    /// about its centre. The call reads it, from any device.
    pub fn structure(self, structure: &Tensor) -> Self {
        Self { structure: Some(structure.clone()), ..self }
    }

    /// The axes along which pixels can touch, instead of all. The numbers go on from one slice to the next.
    pub fn axes(self, axes: impl Into<Axes>) -> Self {
        Self { filter: self.filter.axes(axes), ..self }
    }

    #[track_caller]
    fn components(&self, image: &Tensor) -> Result<Components> {
        let axes = self.filter.axes_of(image)?;
        let flags: Vec<_> = match &self.structure {
            None => cross(axes.len()).collect(),
            Some(structure) => {
                let spans = self.filter.covered_by(image, "structure", structure)?;
                let (shape, is_cube) = (structure.shape(), spans.iter().all(|span| span.size == 3));
                ensure!(
                    is_cube,
                    Shape,
                    "the structure must have 3 pixels along each axis, not {shape:?}"
                );
                structure.flags_on_host()?
            }
        };
        ensure!(
            flags.iter().eq(flags.iter().rev()),
            Argument,
            "the structure must be symmetric about its centre"
        );
        let sizes: Vec<_> =
            (0..image.ndim()).map(|axis| if axes.contains(&axis) { 3 } else { 1 }).collect();
        let (sizes, mut op) = (
            padded(&sizes, 1),
            Components { shape: padded(image.shape(), 1), ..Default::default() },
        );
        for tap in (0..flags.len() / 2).filter(|&tap| flags[tap]) {
            let at = coordinates(tap, sizes);
            let [a, b, y, x] =
                std::array::from_fn(|axis| if sizes[axis] == 3 { at[axis] } else { 1 });
            match 9 * a + 3 * b + y {
                EARLIER_ROWS => op.joins_along_rows = true,
                row => op.contacts[x] |= 1 << row,
            }
        }
        // A run's number must fit a word, and a label an `i32`.
        ensure!(
            op.words() < 1 << 26,
            Unsupported,
            "the shape {:?} is too large for labels of i32",
            image.shape()
        );
        Ok(op)
    }
}

#[derive(Default)]
struct Components {
    shape: [usize; AXES],
    joins_along_rows: bool,
    /// For the columns to the left, straight on and to the right: a bit for each of the earlier rows that touches.
    contacts: [usize; 3],
}

impl Components {
    /// The words of 32 pixels that hold its rows.
    fn words(&self) -> usize {
        self.shape[..3].iter().product::<usize>() * self.shape[3].div_ceil(32)
    }
}

impl Op for Components {
    fn name(&self) -> &'static str {
        "label"
    }

    fn has_fixed_work(&self) -> bool {
        false
    }

    fn candidates(&self, _: &Task, _: &Limits) -> Vec<Candidate> {
        vec![Candidate::new("label", &[])]
    }

    fn plan(&self, Task { mut operands, store }: Task, candidate: &Candidate, _: &Limits) -> Plan {
        let (load, words, width) = (operands.remove(0), self.words(), self.shape[3]);
        let (threads, is_apart) = (candidate.size("THREADS"), usize::from(!self.joins_along_rows));
        let groups = words.div_ceil(threads);
        let cells = (3 + 16 + 16 * is_apart) * words + groups;
        let step = |name, body, groups| {
            let mut launch = Launch::new(name, Lane::U32, &candidate.parameters, groups);
            launch.body(include_str!("runs.wgsl")).body(body).reaching(cells);
            launch
                .word("words", words)
                .word("row_words", width.div_ceil(32))
                .word("apart", is_apart);
            launch.scratch(Scratch { element: "atomic<u32>", writes: true });
            launch
        };
        let lanes = |best: u32| {
            [best, 4, 1].into_iter().find(|&it| width.is_multiple_of(it as usize)).unwrap_or(1)
        };

        let (mut pack, loaded) = (
            step("label_pack", include_str!("pack.wgsl"), groups),
            lanes(Port::best_lanes([&load])),
        );
        pack.constant("LANES", loaded).word("width", width).unrolled().port("load", load, loaded);
        let (mut join, [left, straight, right]) =
            (step("label_join", include_str!("join.wgsl"), groups), self.contacts);
        join.vector("shape", self.shape).vector("contacts", [left, straight, right, 0]);
        let mut count = step("label_count", include_str!("count.wgsl"), groups);
        let mut total = step("label_total", include_str!("total.wgsl"), 1);
        for launch in [&mut count, &mut total] {
            define_sum_before(launch, Lane::U32, threads);
        }
        let number = step("label_number", include_str!("number.wgsl"), groups);
        let (pixels, stored) = (store.count(), lanes(4));
        let mut paint = step(
            "label_paint",
            include_str!("paint.wgsl"),
            pixels.div_ceil(threads * stored as usize),
        );
        paint
            .constant("LANES", stored)
            .word("width", width)
            .index("count", pixels)
            .port("store", store, stored);
        Plan::sharing(vec![pack, join, count, total, number, paint], cells * size_of::<u32>())
    }

    fn cpu(&self, task: &Task, host: &mut Host) -> Result<()> {
        cpu::run(self, task, host);
        Ok(())
    }
}

impl Tensor {
    /// Numbers the objects, which are pixels that are not zero and touch, from 1 in the order of their first pixels. It
    /// gives each pixel's number as `i32`, 0 for the background, and the number of objects, for which it waits.
    ///
    /// ```
    /// # let device = warploom::Device::cpu();
    /// let x = warploom::Tensor::from_slice(&[7, 7, 0, 0, 0, 5], [2, 3], &device)?;
    /// let (labels, count) = x.label(())?;
    /// assert_eq!((labels.to_vec::<i32>()?, count), (vec![1, 1, 0, 0, 0, 2], 2));
    /// # Ok::<(), warploom::Error>(())
    /// ```
    #[track_caller]
    pub fn label(&self, options: impl Into<Label>) -> Result<(Self, usize)> {
        let op = options.into().components(self).map_err(|e| e.of("label"))?;
        let labels = Self::computed(op, &[&self.astype(DType::Bool)?], DType::I32, self.shape())?;
        let count = if labels.size() == 0 { 0 } else { labels.max(..)?.item::<i32>()? };
        Ok((labels, count as usize))
    }
}
