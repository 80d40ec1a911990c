//! The skeleton on the CPU. A thread stages a box with its halo, in which a window is a list of offsets.

use std::array::from_fn;

use super::{Span, Stencil};
use crate::cpu::{Aligned, Host, LINE_BYTES, Reader, Value, vectorized};
use crate::op::Task;
use crate::ops::image::{AXES, coordinates, dot, strides};

/// The results that a kernel computes side by side.
pub(crate) const STRIP: usize = 64;

/// The results of a box, which with its halo should stay in the second-level cache.
const RESULTS: usize = 32 << 10;

/// The results of a line. A shorter one ends before the processor has learnt to fetch ahead, and the window of a longer
/// one outgrows the first-level cache.
const LINE: usize = 512;

/// The most pixels behind the last filtered axis that count as channels, and stay within a line.
const MOST_CHANNELS: usize = 16;

/// The shape that all boxes of an image have. Those at its far edges overhang.
pub(crate) struct Tile {
    /// The image's shape and the window, with the last filtered axis as late as it can be.
    shape: [usize; AXES],
    spans: [Span; AXES],
    channels: usize,
    fill: f64,
    /// The results along each axis.
    sizes: [usize; AXES],
    /// What a step along each axis adds to an offset.
    pub(crate) steps: [usize; AXES],
    /// For each line of results, the offset at which its windows start.
    pub(crate) lines: Vec<usize>,
    /// The results of a line, rounded up to whole strips.
    pub(crate) length: usize,
}

/// One box.
pub(crate) struct Staged<T, R = T> {
    /// With room past the end for the last strips.
    pub(crate) pixels: Aligned<T>,
    /// Each line in turn.
    pub(crate) results: Aligned<R>,
    /// The kernel's own.
    pub(crate) spare: Aligned<T>,
}

impl Tile {
    /// Its lines come in runs of `rows` along the third axis.
    pub(crate) fn new(stencil: &Stencil, rows: usize) -> Self {
        let Stencil { mut shape, mut spans, fill, .. } = *stencil;
        let last = (0..AXES).rfind(|&axis| spans[axis].size > 1).unwrap_or(AXES - 1);
        let mut channels: usize = shape[last + 1..].iter().product();
        shape[last + 1..].fill(1);
        let mut turn = AXES - 1 - last;
        if channels > MOST_CHANNELS {
            (shape[last + 1], channels, turn) = (channels, 1, turn - 1);
        }
        shape.rotate_right(turn);
        spans.rotate_right(turn);

        let is_line = spans.iter().filter(|span| span.size > 1).count() == 1;
        let (mut sizes, mut room) = ([1; AXES], RESULTS / channels);
        for axis in (0..AXES).rev() {
            let halo = 4 * (spans[axis].size - 1);
            let wanted = match axis {
                3 if shape[..3] == [1; 3] => room.max(halo),
                3 => (LINE / channels).max(halo),
                _ => room.max(if is_line { halo } else { halo.min([4, 4, 64][axis]) }).max(1),
            };
            sizes[axis] = shape[axis].div_ceil(shape[axis].div_ceil(wanted));
            room /= sizes[axis];
        }
        sizes[2] = sizes[2].next_multiple_of(rows);
        let mut staged: [usize; AXES] = from_fn(|axis| sizes[axis] + spans[axis].size - 1);
        // So that each line of `f32`s starts at one of the cache.
        staged[3] = (staged[3] * channels).next_multiple_of(LINE_BYTES / size_of::<f32>());
        let (mut steps, heads) = (strides(staged), [sizes[0], sizes[1], sizes[2], 1]);
        steps[3] = channels;
        let lines = (0..heads.iter().product()).map(|line| dot(coordinates(line, heads), steps));
        let length = (sizes[3] * channels).next_multiple_of(STRIP);
        Self { shape, spans, channels, fill, sizes, steps, lines: lines.collect(), length }
    }

    pub(crate) fn window(&self) -> [usize; AXES] {
        self.spans.map(|span| span.size)
    }

    /// The offset of each pixel of the window, in row-major order.
    pub(crate) fn offsets(&self) -> impl Iterator<Item = usize> {
        let window = self.window();
        (0..window.iter().product()).map(move |tap| dot(coordinates(tap, window), self.steps))
    }

    /// The results of a line that are of any use.
    pub(crate) fn used(&self) -> usize {
        self.sizes[3] * self.channels
    }

    /// The pixels of a box with its halo.
    pub(crate) fn count(&self) -> usize {
        (self.sizes[0] + self.spans[0].size - 1) * self.steps[0]
    }

    /// Stages each box through `enter`, has `kernel` fill its results, and stores those through `leave`.
    pub(crate) fn run<P: Value, T: Value, R: Value, Q: Value>(
        &self,
        (task, host): (&Task, &Host),
        (enter, leave): (impl Fn(P) -> T + Sync, impl Fn(R) -> Q + Sync),
        kernel: &(dyn Fn(&mut Staged<T, R>) + Sync),
    ) {
        let Self { shape, sizes, channels, length, .. } = *self;
        let boxes: [usize; AXES] = from_fn(|axis| shape[axis].div_ceil(sizes[axis]));
        let start = || {
            let staged = Staged {
                pixels: Aligned::zeroed(self.count() + 2 * STRIP),
                results: Aligned::zeroed(self.lines.len() * length),
                spare: Aligned::new(),
            };
            (host.reader(&task.operands[0]), staged, vec![Q::zero(); length])
        };
        let work = |(reader, staged, left): &mut (Reader, Staged<T, R>, Vec<Q>),
                    part: usize,
                    writer: &mut crate::cpu::Writer| {
            let number = coordinates(part, boxes);
            let corner = from_fn(|axis| number[axis] * sizes[axis]);
            self.stage(reader, corner, &mut staged.pixels[..self.count()], &enter);
            kernel(staged);
            let left = &mut left[..sizes[3].min(shape[3] - corner[3]) * channels];
            for (line, results) in staged.results.chunks(length).enumerate() {
                let within = coordinates(line, [sizes[0], sizes[1], sizes[2], 1]);
                let place: [usize; AXES] = from_fn(|axis| corner[axis] + within[axis]);
                if (0..AXES).all(|axis| place[axis] < shape[axis]) {
                    convert(results, left, &leave);
                    writer.write(dot(place, strides(shape)) * channels, left);
                }
            }
        };
        // SAFETY: the boxes lie apart, and each writes only its own part of the image.
        unsafe { host.write_parts(&task.store, boxes.iter().product(), start, work) }
    }

    fn stage<P: Value, T: Value>(
        &self,
        reader: &mut Reader,
        corner: [usize; AXES],
        pixels: &mut [T],
        enter: &impl Fn(P) -> T,
    ) {
        let Self { shape, spans, sizes, channels, steps, .. } = *self;
        let staged: [usize; AXES] = from_fn(|axis| sizes[axis] + spans[axis].size - 1);
        let source = |axis: usize, at: usize| {
            let place = (corner[axis] + at) as isize - spans[axis].before as isize;
            spans[axis].mode.resolve(place, shape[axis])
        };
        let (fill, before) = (enter(P::nearest(self.fill)), spans[3].before);
        let inside = before.saturating_sub(corner[3])..staged[3].min(shape[3] + before - corner[3]);
        let first = corner[3] + inside.start - before;
        let mut load = |position: usize, into: &mut [T]| {
            for (block, into) in into.chunks_mut(crate::cpu::BLOCK).enumerate() {
                let start = position * channels + block * crate::cpu::BLOCK;
                convert(reader.read(start..start + into.len()), into, enter);
            }
        };
        for (line, pixels) in pixels.chunks_mut(steps[2]).enumerate() {
            let within = coordinates(line, [staged[0], staged[1], staged[2], 1]);
            let [Some(a), Some(b), Some(y)] = from_fn(|axis| source(axis, within[axis])) else {
                pixels.fill(fill);
                continue;
            };
            let row = dot([a, b, y, 0], strides(shape));
            load(row + first, &mut pixels[inside.start * channels..inside.end * channels]);
            for column in (0..inside.start).chain(inside.end..staged[3]) {
                let own = column * channels..(column + 1) * channels;
                match source(3, column) {
                    None => pixels[own].fill(fill),
                    Some(x) if (first..first + inside.len()).contains(&x) => {
                        let twin = (x - first + inside.start) * channels;
                        pixels.copy_within(twin..twin + channels, own.start);
                    }
                    Some(x) => load(row + x, &mut pixels[own]),
                }
            }
        }
    }
}

fn convert<A: Copy, B>(from: &[A], to: &mut [B], change: &impl Fn(A) -> B) {
    vectorized(
        #[inline(always)]
        || to.iter_mut().zip(from).for_each(|(to, &from)| *to = change(from)),
    );
}
