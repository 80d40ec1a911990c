//! Hopper's kernel for pixels of up to 64 halves, as in a network's first layers.

use smallvec::smallvec;

use super::implicit::{FAMILIES, Implicit};
use crate::backend::Limits;
use crate::codegen::{Launch, Native};
use crate::layout::Layout;
use crate::op::{Candidate, Family, Plan, Task};
use crate::ops::pipeline::{Element, Images, LINE_BYTES, Matrices, Output, assembled};
use crate::ops::sweep::Sweep;

pub(super) const FAMILY: Family = Family {
    kernel: "halo",
    source: assembled!("elements", "barrier", "tensor_map", "wgmma", "epilogue"; "halo.cu"),
    axes: &[("STAGES", &[1, 2, 3]), ("WIDTH", &[32, 64, 128]), ("THREADS", &[256, 384, 512])],
};

/// The windows of a block, down and across.
const SIDE: usize = 8;

/// The most pixels along an axis that the copy engine loads at once.
const LONGEST_BOX: usize = 256;

const PATCHES: usize = 1;
const BARRIER_BYTES: usize = 128;

/// A convolution that the kernel can do, if its shared memory allows.
pub(super) struct Halo<'a> {
    op: &'a Implicit,
    task: &'a Task,
    limits: &'a Limits,
    element: Element,
    images: Images,
    /// The pixels under a block, down and across.
    patch: [usize; 2],
    shared_bytes: usize,
}

impl<'a> Halo<'a> {
    pub(super) fn of(op: &'a Implicit, task: &'a Task, limits: &'a Limits) -> Option<Self> {
        let (cores, [element, _]) = op.product.tensor_cores(task, limits)?;
        let sweeps @ [_, across] = op.unfolding.sweeps;
        let patch = sweeps.map(|it| it.span(SIDE));
        let suits = element.suits_hopper(&cores)
            && element.size() == 2
            && op.groups == 1
            && op.unfolding.channels * element.size() <= LINE_BYTES
            && across.stride == 1
            && !sweeps.iter().all(Sweep::is_single)
            && patch.iter().all(|&side| side <= LONGEST_BOX);
        let images = suits.then(|| Images::of(&task.operands[0], op.unfolding, element))??;
        let halo =
            Self { op, task, limits, element, images, patch, shared_bytes: cores.shared_bytes };
        (halo.blocks() < 1 << 30).then_some(halo)
    }

    fn blocks(&self) -> usize {
        let [down, across] = self.op.unfolding.sweeps.map(|it| it.count.div_ceil(SIDE));
        self.task.operands[0].shape[0] * down * across
    }

    fn bytes(&self, [stages, width, threads]: [usize; 3]) -> usize {
        let ([down, across], [rows, columns]) = (self.op.unfolding.sweeps, self.patch);
        let pixels = threads / 128 * stages * (rows * columns).next_multiple_of(8);
        (down.taps * across.taps * width + pixels) * LINE_BYTES
            + threads / 32 * Output::bytes(PATCHES, 4)
            + BARRIER_BYTES
    }

    fn fits(&self, shape @ [_, width, threads]: [usize; 3]) -> bool {
        // Only two warpgroups have the registers for the widest sums and a fused store.
        self.bytes(shape) <= self.shared_bytes && (width < 128 || threads == 256)
    }

    pub(super) fn allows(&self, candidate: &Candidate) -> bool {
        self.fits(shape(candidate))
    }

    /// Its best, if that should beat an implicit product: most of its blocks' windows exist, and the product would wait for pixels.
    pub(super) fn guess(&self) -> Option<Candidate> {
        let (outputs, channels) = (self.op.outputs, self.op.unfolding.channels);
        let fill =
            (self.task.store.count() / outputs) as f64 / (self.blocks() * SIDE * SIDE) as f64;
        let width = if outputs <= 32 { 32 } else { 64 };
        let shapes = [[2, width, 512], [1, width, 512], [2, width, 384], [1, width, 384]];
        let best = shapes.into_iter().find(|&it| self.fits(it))?;
        (fill >= 0.6 && (outputs <= 128 || channels <= 32)).then(|| FAMILY.with(best))
    }

    pub(super) fn plan(&self, candidate: &Candidate) -> Plan {
        let Self { op: &Implicit { unfolding, outputs, .. }, task, limits, element, .. } = *self;
        let (shape @ [_, width, _], mut plan) = (shape(candidate), Plan::default());
        let [weights] =
            Matrices::of([(&task.operands[1].transposed(), element)], &mut plan, limits);

        let parts = outputs.div_ceil(width);
        let groups = parts * (limits.units / parts).clamp(1, self.blocks());
        let mut launch =
            Launch::new("conv_halo", task.operands[0].lane(), &candidate.parameters, groups);
        let ([down, across], [rows, columns]) = (unfolding.sweeps, self.patch);
        for (name, value) in [
            ("TAPS_Y", down.taps),
            ("TAPS_X", across.taps),
            ("STRIDE_Y", down.stride),
            ("DILATION_Y", down.dilation),
            ("DILATION_X", across.dilation),
            ("ROWS", rows),
            ("COLUMNS", columns),
            ("FILLED_SLICES", self.images.filled_slices()),
            ("A_ELEMENT", element as usize),
            ("B_ELEMENT", element as usize),
            ("A_DEEP", 1),
            ("B_DEEP", 1),
        ] {
            launch.constant(name, value as u32);
        }
        unfolding.describe(launch.word("blocks", self.blocks()));

        let mut native = Native {
            body: FAMILIES[0].source,
            calls: smallvec![],
            shared_bytes: self.bytes(shape),
            is_for_hopper: true,
            windows: smallvec![self.images.patches(self.patch), weights.map(width, 1)],
        };
        let positions =
            Layout::packed(&[task.operands[0].shape[0], down.count, across.count, outputs]);
        Output::copied(task.store.clone(), positions, width, PATCHES)
            .with_rows(SIDE)
            .attach(&mut launch, &mut native);
        launch.native(native);
        plan.push(launch);
        plan
    }
}

fn shape(candidate: &Candidate) -> [usize; 3] {
    candidate.sizes(["STAGES", "WIDTH", "THREADS"])
}
