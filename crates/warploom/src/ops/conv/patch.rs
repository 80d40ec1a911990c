//! How the CPU reads images: a tile of windows at a time, with just the pixels that those see. So its working memory
//! does not grow with the image, and it takes any view and any dtype.

use std::ops::Range;

use crate::cpu::{Host, Reader, Value, Writer};
use crate::expr::Program;
use crate::ops::sweep::Sweep;

/// The values in a patch, unless one window has more.
const VALUES: usize = 1 << 18;

/// The most results in a tile, so that threads can share a small image.
const RESULTS: usize = 1 << 15;

/// A tile has at least this many windows, if its patch has room for them, since each reads all of the weights.
const FEWEST_WINDOWS: usize = 192;

/// Images, cut into tiles of windows.
pub(super) struct Tiling<'a> {
    images: &'a Program,
    sweeps: [Sweep; 2],
    channels: usize,
    /// The windows of a tile, down and across.
    sides: [usize; 2],
}

impl<'a> Tiling<'a> {
    /// Each window gives so many `outputs`.
    pub(super) fn new(
        images: &'a Program,
        sweeps: [Sweep; 2],
        channels: usize,
        outputs: usize,
    ) -> Self {
        let [down, across] = sweeps;
        let (pixels, windows) = (VALUES / channels, (RESULTS / outputs).max(FEWEST_WINDOWS));
        // Evenly, with at most so many in a part.
        let side = |count: usize, most: usize| count.div_ceil(count.div_ceil(most.max(1)));
        let width = side(across.count, across.windows_within(pixels / down.taps).min(windows));
        let height = side(
            down.count,
            down.windows_within(pixels / across.pixels_under(width)).min(windows / width),
        );
        Self { images, sweeps, channels, sides: [height, width] }
    }

    fn counts(&self) -> [usize; 2] {
        [0, 1].map(|axis| self.sweeps[axis].count.div_ceil(self.sides[axis]))
    }

    pub(super) fn tiles(&self) -> usize {
        let [down, across] = self.sweeps;
        self.images.count() / (down.size * across.size * self.channels)
            * self.counts().iter().product::<usize>()
    }

    /// Has `work` compute each tile's results, window after window, from a patch with `fill` outside the image.
    pub(super) fn run<T: Value>(
        &self,
        host: &Host,
        store: &Program,
        fill: T,
        work: impl Fn(&Patch<T>, &mut Vec<T>, &mut [T]) + Sync,
    ) {
        let ([down, across], [rows, columns]) = (self.sweeps, self.counts());
        let outputs = store.count() / (self.tiles() / (rows * columns) * down.count * across.count);
        let state =
            || (host.reader(self.images), Patch::new(self.channels), Vec::new(), Vec::new());
        let tile = |(reader, patch, spare, results): &mut (_, Patch<T>, _, Vec<T>),
                    number: usize,
                    writer: &mut Writer| {
            let (image, places) =
                (number / (rows * columns), [number / columns % rows, number % columns]);
            for (axis, reach) in patch.reaches.iter_mut().enumerate() {
                let first = places[axis] * self.sides[axis];
                reach.set(
                    &self.sweeps[axis],
                    first..self.sweeps[axis].count.min(first + self.sides[axis]),
                );
            }
            patch.read(reader, image, self.sweeps.map(|it| it.size), fill);
            let [ys, xs] = patch.reaches.each_ref().map(|it| it.windows.clone());
            results.resize(ys.len() * xs.len() * outputs, T::zero());
            work(patch, spare, results);
            for (y, row) in ys.zip(results.chunks(xs.len() * outputs)) {
                writer.write(((image * down.count + y) * across.count + xs.start) * outputs, row);
            }
        };
        // SAFETY: the tiles lie apart.
        unsafe { host.write_parts(store, self.tiles(), state, tile) }
    }
}

impl Sweep {
    /// At most, for so many windows in a row.
    fn pixels_under(&self, windows: usize) -> usize {
        (windows * self.taps).min(self.span(windows))
    }

    /// The reverse, which may be none.
    fn windows_within(&self, pixels: usize) -> usize {
        let overlapping = (pixels + self.stride).saturating_sub(self.span(1)) / self.stride;
        overlapping.max(pixels / self.taps)
    }
}

/// What some windows see along an axis.
#[derive(Default)]
pub(super) struct Reach {
    pub(super) windows: Range<usize>,
    /// In order, and each once.
    places: Vec<isize>,
    /// For each tap of each window, its index among the places.
    slots: Vec<usize>,
}

impl Reach {
    fn set(&mut self, sweep: &Sweep, windows: Range<usize>) {
        let places = windows
            .clone()
            .flat_map(|window| (0..sweep.taps).map(move |tap| sweep.place(window, tap)));
        self.places.clear();
        self.places.extend(places.clone());
        self.places.sort();
        self.places.dedup();
        self.slots.clear();
        self.slots.extend(places.map(|place| self.places.partition_point(|&it| it < place)));
        self.windows = windows;
    }

    /// Those of the window with this index in the tile.
    #[inline(always)]
    pub(super) fn slots(&self, window: usize) -> &[usize] {
        let taps = self.slots.len() / self.windows.len();
        &self.slots[window * taps..][..taps]
    }
}

/// The pixels under a tile.
pub(super) struct Patch<T> {
    /// Down and across.
    pub(super) reaches: [Reach; 2],
    channels: usize,
    values: Vec<T>,
}

impl<T: Value> Patch<T> {
    fn new(channels: usize) -> Self {
        Self { reaches: Default::default(), channels, values: Vec::new() }
    }

    fn read(&mut self, reader: &mut Reader, image: usize, [height, width]: [usize; 2], fill: T) {
        let Self { reaches: [ref down, ref across], ref mut values, channels } = *self;
        values.resize(down.places.len() * across.places.len() * channels, fill);
        let inside =
            |place: isize, size: usize| usize::try_from(place).ok().filter(|&it| it < size);
        let run_together = |a: &isize, b: &isize| {
            *b == a + 1 && inside(*a, width).is_some() == inside(*b, width).is_some()
        };
        let mut rest = &mut values[..];
        for &y in &down.places {
            for run in across.places.chunk_by(run_together) {
                let into =
                    rest.split_off_mut(..run.len() * channels).expect("the patch has every pixel");
                match inside(y, height).zip(inside(run[0], width)) {
                    Some((y, x)) => {
                        reader.read_into(((image * height + y) * width + x) * channels, into)
                    }
                    None => into.fill(fill),
                }
            }
        }
    }

    /// The values from the pixel in these slots on.
    #[inline(always)]
    pub(super) fn from(&self, down: usize, across: usize) -> &[T] {
        &self.values[(down * self.reaches[1].places.len() + across) * self.channels..]
    }
}
