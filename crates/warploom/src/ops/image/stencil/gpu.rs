//! The skeleton on a GPU: the shape of a tile, and what `stage.wgsl` needs.

use super::Stencil;
use crate::backend::Limits;
use crate::codegen::{Launch, Port};
use crate::dtype::Lane;
use crate::op::{Candidate, Family, Task};
use crate::ops::image::{AXES, Boundary};

/// The parameters of every kernel on the skeleton: a tile's packs of four pixels across and its rows, the rows of a
/// thread's block, and the threads.
pub(crate) const SHAPES: &[(&str, &[u32])] = &[
    ("ACROSS", &[8, 16, 32, 64]),
    ("HEIGHT", &[8, 16, 32, 64, 128]),
    ("ROWS", &[1, 2, 4, 8]),
    ("THREADS", &[32, 64, 128, 256]),
];

/// The workgroups that a multiprocessor needs, so that some load while others compute.
const RESIDENT: usize = 6;

#[derive(Clone, Copy)]
pub(crate) struct Shape {
    pub(crate) across: usize,
    pub(crate) height: usize,
    pub(crate) rows: usize,
    pub(crate) threads: usize,
}

impl Shape {
    pub(crate) const fn new([across, height, rows, threads]: [usize; 4]) -> Self {
        Self { across, height, rows, threads }
    }

    pub(crate) fn of(candidate: &Candidate) -> Self {
        Self::new(candidate.sizes(["ACROSS", "HEIGHT", "ROWS", "THREADS"]))
    }

    pub(crate) fn within(self, family: &Family) -> Candidate {
        family.with([self.across, self.height, self.rows, self.threads])
    }

    /// How many blocks of `rows` packs a tile has.
    pub(crate) fn blocks(self) -> usize {
        self.across * self.height / self.rows
    }
}

/// How a kernel stages a stencil.
pub(crate) struct Tiling<'a> {
    pub(crate) stencil: &'a Stencil,
    /// The part of the window that is staged at once, in the kernel's order of axes.
    pub(crate) piece: [usize; AXES],
    /// The type of a staged pixel.
    pub(crate) value: Lane,
}

impl Tiling<'_> {
    /// How far the window starts past a multiple of four columns.
    pub(crate) fn shift(&self) -> usize {
        let before = self.stencil.grid().arranged(self.stencil.spans)[3].before;
        before.next_multiple_of(4) - before
    }

    /// The workgroup memory that a tile takes with its halo.
    pub(crate) fn bytes(&self, shape: Shape) -> usize {
        let [a, b, rows, columns] = self.piece;
        let pitch = 4 * shape.across + (self.shift() + columns - 1).next_multiple_of(4);
        a * b * (shape.height + rows - 1) * pitch * self.value.size()
    }

    /// Whether a tile has whole blocks, and room.
    pub(crate) fn holds(&self, shape: Shape, room: usize) -> bool {
        shape.rows <= shape.height && shape.across <= shape.threads && self.bytes(shape) <= room
    }

    /// The first of `shapes` of which a multiprocessor holds enough to hide their loads, or else the last.
    pub(crate) fn preferred(&self, shapes: &[[usize; 4]], limits: &Limits) -> Shape {
        let mut shapes = shapes.iter().copied().map(Shape::new);
        let last = shapes.next_back().expect("a kernel has a shape");
        shapes.find(|&it| RESIDENT * self.bytes(it) <= limits.unit_shared_bytes).unwrap_or(last)
    }

    /// The shape nearest to `best` that suits a narrow or a flat image, and takes at most `room` bytes.
    pub(crate) fn fitted(&self, best: Shape, room: usize) -> Shape {
        let ([height, width], mut shape) = (self.stencil.grid().plane(), best);
        while shape.across > 1 && 2 * shape.across >= width && shape.height < height {
            (shape.across, shape.height) = (shape.across / 2, shape.height * 2);
        }
        while shape.height >= 2 * height && 4 * shape.across < width {
            shape.across = shape.threads.min(2 * shape.across);
            shape.height /= 2;
        }
        while self.bytes(shape) > room && shape.across * shape.height > 1 {
            let narrower = Shape { across: shape.across.div_ceil(2), ..shape };
            let lower = Shape { height: shape.height.div_ceil(2), ..shape };
            shape = if self.bytes(narrower) < self.bytes(lower) { narrower } else { lower };
        }
        let most_rows = (shape.across * shape.height / shape.threads).clamp(1, shape.height);
        Shape { rows: shape.rows.min(most_rows), ..shape }
    }

    /// A launch whose body stores packs: it reads `tile` as `vec4`, and calls `store_block`.
    pub(crate) fn by_packs(&self, task: &Task, candidate: &Candidate) -> Launch {
        let (mut launch, lanes) = self.launch(task, candidate);
        launch.body(include_str!("packs.wgsl")).port("store", task.store.clone(), lanes);
        launch
    }

    /// A launch whose body calls `pixel`, and a `store` of one lane. A window that is not one piece is read where it lies.
    pub(crate) fn by_pixels(&self, task: &Task, candidate: &Candidate) -> Launch {
        let ((mut launch, _), window) =
            (self.launch(task, candidate), self.stencil.arranged_window());
        launch.body(include_str!("pixels.wgsl")).constant("STAGED", (self.piece == window).into());
        launch.vector("window", window).port("store", task.store.clone(), 1);
        launch
    }

    fn launch(&self, task: &Task, candidate: &Candidate) -> (Launch, u32) {
        let (Self { stencil, piece, value }, shape) = (self, Shape::of(candidate));
        let (grid, pixel) = (stencil.grid(), task.operands[0].lane());
        let (spans, lanes) = (grid.arranged(stencil.spans), if grid.has_packs() { 4 } else { 1 });
        let tile = [shape.height, 4 * shape.across];
        let mut launch = grid.launch(candidate.kernel, *value, &candidate.parameters, tile);
        launch.body(Boundary::WGSL).body(include_str!("stage.wgsl")).alias("Pixel", pixel);
        for (name, &size) in ["PIECE_A", "PIECE_B", "PIECE_Y", "PIECE_X"].into_iter().zip(piece) {
            launch.constant(name, size as u32);
        }
        launch.unrolled().constant("SHIFT", self.shift() as u32).constant("LANES", lanes);
        launch.vector("before", spans.map(|span| span.before)).number("fill", pixel, stencil.fill);
        launch.vector("modes", spans.map(|span| span.mode as usize));
        launch.with(Port::at("load", grid.operand(&task.operands[0]), lanes as usize));
        (launch, lanes)
    }
}

impl Stencil {
    /// The tiling of a kernel that goes [by pixels](Tiling::by_pixels), and needs `besides` bytes for itself.
    pub(crate) fn whole_or_unstaged(
        &self,
        value: Lane,
        shape: Shape,
        besides: usize,
        limits: &Limits,
    ) -> Tiling<'_> {
        let whole = Tiling { stencil: self, piece: self.arranged_window(), value };
        match whole.bytes(shape) + besides <= limits.shared_bytes {
            true => whole,
            false => Tiling { piece: [1; AXES], ..whole },
        }
    }
}
