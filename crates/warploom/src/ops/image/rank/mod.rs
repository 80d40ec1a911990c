//! The pixel of one rank in each window: by a network if the window is small, by a histogram if it is a box of bytes, and
//! otherwise by a search.

mod cpu;
mod interpreter;
mod network;

use self::network::{Point, Problem};
use super::keys::Order;
use super::stencil::{SHAPES, Shape, Stencil, Tiling};
use super::window::Neighbourhood;
use super::{AXES, coordinates};
use crate::backend::Limits;
use crate::cpu::Host;
use crate::dtype::{DType, Lane};
use crate::error::Result;
use crate::expr::Program;
use crate::op::{Candidate, Family, Op, Plan, Reach, Task, Tunable};
use crate::runtime::Cost;
use crate::tensor::Tensor;

/// The most pixels for which a network beats a histogram.
const FEW: usize = 49;

static FAMILIES: [Family; 3] = [
    Family { kernel: "network", source: include_str!("network.wgsl"), axes: SHAPES },
    Family { kernel: "histogram", source: include_str!("histogram.wgsl"), axes: SHAPES },
    Family { kernel: "bisect", source: include_str!("bisect.wgsl"), axes: SHAPES },
];

#[derive(Clone, Copy, PartialEq)]
enum Method {
    Network,
    Histogram,
    Search,
}

/// Its operands are the image and, if it has flags, the footprint.
pub(super) struct Rank {
    stencil: Stencil,
    flags: Option<Vec<bool>>,
    /// The pixels that a window takes.
    count: usize,
    rank: usize,
    dtype: DType,
}

impl Rank {
    #[track_caller]
    pub(super) fn apply(
        stencil: Stencil,
        image: &Tensor,
        window: Neighbourhood,
        rank: usize,
    ) -> Result<Tensor> {
        let (footprint, count, dtype) = (window.footprint(image)?, window.count(), image.dtype());
        let operands: Vec<_> = [image].into_iter().chain(&footprint).collect();
        let op = Self { stencil, flags: window.flags, count, rank, dtype };
        Tensor::computed(op, &operands, dtype, image.shape())
    }

    fn key(&self) -> Lane {
        Order::lane(self.dtype.lane())
    }

    /// The key of a histogram's first bin, if one suits.
    fn first_bin(&self) -> Option<i64> {
        let suits = self.dtype.size() == 1 && self.flags.is_none() && self.count > FEW;
        self.dtype.range().filter(|_| suits).map(|range| range.0)
    }

    fn is_taken(&self, tap: usize) -> bool {
        self.flags.as_ref().is_none_or(|flags| flags[tap])
    }

    /// The network for a window of these sizes, whose rows start `shift` pixels early.
    fn problem(&self, sizes: [usize; AXES], shift: usize, block: [usize; 2]) -> Problem {
        let point = |tap: usize| -> Point {
            let [a, b, y, x] = coordinates(tap, sizes);
            [a * sizes[1] + b, y, x + shift]
        };
        let window =
            (0..self.stencil.volume()).filter(|&tap| self.is_taken(tap)).map(point).collect();
        Problem { window, rank: self.rank, block, has_nan: self.dtype.is_float() }
    }

    /// The bits of a bin, and the bytes of a workgroup's histograms.
    fn histograms(&self, threads: usize) -> (usize, usize) {
        let bits = (self.count.ilog2() as usize + 1).next_power_of_two().max(8);
        (bits, 32 * bits * threads)
    }

    /// Whether a thread has room for the network of a block of so many rows.
    fn fits_registers(&self, rows: usize, limits: &Limits) -> bool {
        rows * self.count * self.key().size() / 4 <= limits.registers * 2 / 3
    }

    fn method(&self, limits: &Limits) -> Method {
        let least = Shape { across: 8, height: 4, rows: 1, threads: 64 };
        match self.first_bin() {
            Some(_) if self.histograms(16).1 <= limits.shared_bytes => Method::Histogram,
            _ if self.fits_registers(1, limits)
                && self.whole().holds(least, limits.shared_bytes) =>
            {
                Method::Network
            }
            _ => Method::Search,
        }
    }

    fn whole(&self) -> Tiling<'_> {
        Tiling { stencil: &self.stencil, piece: self.stencil.arranged_window(), value: self.key() }
    }
}

impl Op for Rank {
    fn name(&self) -> &'static str {
        self.stencil.name
    }

    fn candidates(&self, _: &Task, limits: &Limits) -> Vec<Candidate> {
        let (method, room) = (self.method(limits), limits.shared_bytes);
        let shape = match method {
            Method::Network => {
                let fits = |rows: &usize| self.fits_registers(*rows, limits);
                let most = if self.count <= 25 { 4 } else { 2 };
                let rows = [most, 2].into_iter().find(fits).unwrap_or(1);
                let shapes = match self.count {
                    ..=9 => [[32, 32, rows, 256], [16, 16, rows, 64]],
                    _ => [[32, 32, rows, 512 / rows.max(2)], [32, 16, rows, 512 / rows.max(2)]],
                };
                self.whole().fitted(self.whole().preferred(&shapes, limits), room)
            }
            Method::Histogram => {
                let threads = if 2 * self.histograms(32).1 <= room { 32 } else { 16 };
                Shape { across: threads / 4, height: 32, rows: 1, threads }
            }
            Method::Search => self
                .whole()
                .fitted(Shape { across: 8, height: 8, rows: 1, threads: 256 }, usize::MAX),
        };
        vec![shape.within(&FAMILIES[method as usize])]
    }

    fn tunable(&self, _: &Task) -> Option<Tunable<'_>> {
        Some(Tunable::new(&FAMILIES, &self.stencil.sizes()))
    }

    fn allows(&self, _: &Task, candidate: &Candidate, limits: &Limits) -> bool {
        let (method, shape, room) =
            (self.method(limits), Shape::of(candidate), limits.shared_bytes);
        candidate.kernel == FAMILIES[method as usize].kernel
            && match method {
                Method::Network => {
                    self.whole().holds(shape, room)
                        && self.fits_registers(shape.rows, limits)
                        && (1..=4).contains(&(shape.blocks() / shape.threads))
                }
                Method::Histogram => {
                    (shape.rows, shape.threads) == (1, 4 * shape.across)
                        && self.histograms(shape.threads).1 <= room
                }
                Method::Search => shape.rows == 1 && shape.blocks() <= shape.threads,
            }
    }

    fn cost(&self, task: &Task) -> Cost {
        Cost { flops: None, ..task.cost(0) }
    }

    fn plan(&self, task: Task, candidate: &Candidate, limits: &Limits) -> Plan {
        let (method, shape) = (self.method(limits), Shape::of(candidate));
        let by_pixels = |besides: usize| {
            let tiling = self.stencil.whole_or_unstaged(self.key(), shape, besides, limits);
            let mut launch = tiling.by_pixels(&task, candidate);
            launch.word("rank", self.rank);
            launch
        };
        let mut launch = match method {
            Method::Network => {
                let tiling = self.whole();
                let network = self.problem(tiling.piece, tiling.shift(), [shape.rows, 4]).network();
                let mut launch = tiling.by_packs(&task, candidate);
                launch.body(&network.wgsl);
                launch
            }
            Method::Histogram => {
                let (bits, bytes) = self.histograms(shape.threads);
                let (mut launch, least) = (by_pixels(bytes), self.first_bin().unwrap_or_default());
                launch.constant("BITS", bits as u32).real("least", least as f64);
                launch
            }
            Method::Search => {
                let (mut launch, all) =
                    (by_pixels(0), Program::constant(&[self.stencil.volume()], 1));
                launch.constant("MASKED", self.flags.is_some().into());
                launch.port("footprint", task.operands.get(1).cloned().unwrap_or(all), 1);
                launch
            }
        };
        Order::Rising.define(launch.body(FAMILIES[method as usize].source), self.dtype.lane());
        launch.into()
    }

    fn cpu(&self, task: &Task, host: &mut Host) -> Result<()> {
        cpu::run(self, task, host);
        Ok(())
    }

    fn reach(&self) -> Option<Vec<Reach>> {
        self.stencil.reach()
    }
}
