//! Local work on an image that is too large for a device, one tile at a time.

use std::fmt;
use std::ops::Range;

use smallvec::smallvec;

use crate::backend::Priority;
use crate::device::Device;
use crate::dtype::DType;
use crate::error::{Bytes, Error, Result, ensure, error};
use crate::graph::{Input, Locality, Work};
use crate::layout::{Dims, broadcast};
use crate::op::Reach;
use crate::ops::Slice;
use crate::runtime::Pending;
use crate::tensor::Tensor;

/// Two tiles are on the device at a time. Another's room is for working memory and the pool's gaps.
const SHARES: usize = 3;

/// Larger tiles would save little halo, and leave the first and the last copy longer with nothing beside them.
const MOST_BYTES: usize = 256 << 20;

/// Work on an image, planned as tiles with halos. [`Device::tiles`] makes it.
pub struct Tiles<F> {
    device: Device,
    images: Vec<Tensor>,
    work: F,
    /// For each axis of the images.
    cuts: Vec<Cut>,
    /// The result's dtype and shape, and for each of its axes the images' that it runs along, if any.
    dtype: DType,
    shape: Dims,
    axes: Vec<Option<usize>>,
}

/// How one axis is cut.
#[derive(Clone, Copy)]
struct Cut {
    size: usize,
    /// The results of a tile.
    step: usize,
    reach: Option<Reach>,
}

/// One tile along one axis.
struct Part {
    results: Range<usize>,
    /// The pixels that it is given, in order, and where its results start among those.
    pixels: Vec<Range<usize>>,
    offset: usize,
}

impl Cut {
    fn count(self) -> usize {
        self.size.div_ceil(self.step)
    }

    /// The most pixels that a tile is given.
    fn extent(self) -> usize {
        self.size.min(self.step + 2 * self.reach.unwrap_or_default().distance)
    }

    /// A tile at an edge ends there too, so a boundary does what it would to the whole. If that wraps, the tile also has
    /// the other edge, and the seam between the two is too far from its results to matter.
    fn part(self, number: usize) -> Part {
        let (Self { size, step, .. }, Reach { distance, wraps }) =
            (self, self.reach.unwrap_or_default());
        let results = number * step..size.min((number + 1) * step);
        let own = results.start.saturating_sub(distance)..size.min(results.end + distance);
        let wrapped = if wraps { distance } else { 0 };
        let front = 0..(results.end + wrapped).saturating_sub(size).min(own.start);
        let back = size.saturating_sub(wrapped.saturating_sub(results.start)).max(own.end)..size;
        let offset = front.len() + results.start - own.start;
        Part {
            results,
            pixels: [front, own, back].into_iter().filter(|it| !it.is_empty()).collect(),
            offset,
        }
    }
}

/// Halves the axis that adds the least halo, and of those the first, until a tile has at most `most` pixels.
fn cuts(shape: &[usize], reach: &[Option<Reach>], most: usize) -> Option<Vec<Cut>> {
    let mut cuts: Vec<_> =
        shape.iter().zip(reach).map(|(&size, &reach)| Cut { size, step: size, reach }).collect();
    while cuts.iter().map(|cut| cut.extent()).product::<usize>() > most {
        let halved = |cut: &Cut| Cut { step: cut.step.div_ceil(2), ..*cut };
        // Whole rows are worth a little halo, since they are copied in one piece.
        let waste = |cut: &Cut| 32 * 2 * cut.reach.unwrap_or_default().distance / halved(cut).step;
        let cut = cuts
            .iter_mut()
            .filter(|cut| cut.reach.is_some() && cut.step > 1)
            .min_by_key(|cut| waste(cut))?;
        *cut = halved(cut);
    }
    Some(cuts)
}

impl Device {
    /// Plans `work` on images that need not fit this device: not its memory, not one binding of its driver, and not
    /// `limit` bytes. They are on any device, as a rule the CPU, and broadcast together.
    ///
    /// `work` is given a tile of each on this device. It may use elementwise ops, filters with a window, and views; an
    /// axis that it slices stays whole. It must not depend on a tile's shape. Here it is called once, computing nothing, to
    /// learn its halo; anything in it that is not local is an error. The result has the same bits as if the images were whole.
    ///
    /// ```
    /// use warploom::{Device, Tensor};
    ///
    /// let slide = Device::cpu().rand([1000, 1000], 1)?;
    /// let work = |tile: &[Tensor]| tile[0].median_filter(3)?.gaussian_filter(2.0);
    /// let tiles = Device::best()?.tiles(&[&slide], Some(4 << 20), work)?;
    /// let smooth = tiles.run(|done| println!("{done} of {}", tiles.count()))?;
    /// assert_eq!(smooth.device(), slide.device());
    /// # Ok::<(), warploom::Error>(())
    /// ```
    #[track_caller]
    pub fn tiles<F, E>(
        &self,
        images: &[&Tensor],
        limit: Option<usize>,
        work: F,
    ) -> Result<Tiles<F>, E>
    where
        F: Fn(&[Tensor]) -> Result<Tensor, E>,
        E: From<Error>,
    {
        let (whole, result, locality) = self.rehearse("tiles", images, &work)?;
        let cuts = self.cut(&whole, &locality, limit).map_err(|e| e.of("tiles"))?;
        let (dtype, shape) = (result.dtype(), result.shape().into());
        let images = images.iter().map(|&image| image.clone()).collect();
        Ok(Tiles { device: self.clone(), images, work, cuts, dtype, shape, axes: locality.axes })
    }

    /// The halo that such work needs along each axis, for whoever cuts the images: `None` where they must stay whole.
    /// The work must keep their axes as they are. Of the images, only the shapes and dtypes count.
    ///
    /// ```
    /// # let device = warploom::Device::cpu();
    /// let volume = device.zeros([], warploom::DType::U16)?.broadcast_to([10_000; 3])?;
    /// let halo = device.halo(&[&volume], |x| x[0].median_filter(3)?.gaussian_filter(2.0))?;
    /// assert_eq!(halo[0].map(|reach| reach.distance), Some(1 + 8));
    /// # Ok::<(), warploom::Error>(())
    /// ```
    #[track_caller]
    pub fn halo<E: From<Error>>(
        &self,
        images: &[&Tensor],
        work: impl FnOnce(&[Tensor]) -> Result<Tensor, E>,
    ) -> Result<Vec<Option<Reach>>, E> {
        let (whole, result, Locality { reach, axes, .. }) = self.rehearse("halo", images, work)?;
        let stays = |(axis, along): (usize, &Option<usize>)| along.is_none_or(|it| it == axis);
        if result.shape() != &whole[..] || !axes.iter().enumerate().all(stays) {
            return Err(error!(Shape, "halo: the work does not keep the axes of {whole:?}").into());
        }
        Ok(reach)
    }

    /// The images' common shape, what `work` makes of tensors that only stand for them, and how local that is.
    #[track_caller]
    fn rehearse<E: From<Error>>(
        &self,
        name: &str,
        images: &[&Tensor],
        work: impl FnOnce(&[Tensor]) -> Result<Tensor, E>,
    ) -> Result<(Dims, Tensor, Locality), E> {
        let (shape, stand_ins) = self.stand_ins(images).map_err(|e| e.of(name))?;
        let views: Vec<_> = stand_ins.iter().map(|it| it.view.clone()).collect();
        let rehearsal = self.engine().rehearse(&views);
        let result = work(&stand_ins)?;
        drop(rehearsal);
        let locality = stand_ins[0]
            .check_device("the work", &result)
            .and_then(|()| self.engine().locality(&views, &shape, &result.view));
        Ok((shape, result, locality.map_err(|e| e.of(name))?))
    }

    /// The images' common shape, and a pending tensor like each, which takes no memory.
    #[track_caller]
    fn stand_ins(&self, images: &[&Tensor]) -> Result<(Dims, Vec<Tensor>)> {
        let (mut shape, mut stand_ins) = (Dims::new(), Vec::new());
        for image in images {
            shape = broadcast(&shape, image.shape())?;
            let zero = smallvec![Input::Scalar(0.into())];
            stand_ins.push(Tensor::pending(
                "tiles",
                self,
                image.dtype(),
                image.shape(),
                Work::Convert,
                zero,
            )?);
        }
        ensure!(
            !shape.is_empty() && !shape.contains(&0),
            Shape,
            "there is no image with pixels to cut"
        );
        Ok((shape, stand_ins))
    }

    fn cut(
        &self,
        shape: &[usize],
        &Locality { ref reach, peak, largest, .. }: &Locality,
        limit: Option<usize>,
    ) -> Result<Vec<Cut>> {
        let (engine, count) = (self.engine(), shape.iter().product::<usize>());
        let free = engine.runtime.pool.capacity().saturating_sub(self.memory_stats().in_use);
        let (room, binding) =
            (limit.unwrap_or(usize::MAX).min(free), engine.settings.limits.page_bytes());
        let share = match peak + peak / 4 <= room && largest <= binding {
            true => 1.0,
            false => f64::min(
                (room / SHARES) as f64 / peak as f64,
                binding.min(MOST_BYTES) as f64 / largest as f64,
            ),
        };
        cuts(shape, reach, (share * count as f64) as usize).ok_or_else(|| {
            error!(OutOfMemory, "not even the smallest tile with its halo fits {}", Bytes(room))
        })
    }
}

impl<F> Tiles<F> {
    /// How many tiles there are. It is one if the images fit.
    pub fn count(&self) -> usize {
        self.cuts.iter().map(|cut| cut.count()).product()
    }

    /// Does the work, and gives the result on the first image's device. While one tile is computed and copied back, the
    /// next is copied in. `progress` is told how many are done.
    #[track_caller]
    pub fn run<E>(&self, mut progress: impl FnMut(usize)) -> Result<Tensor, E>
    where
        F: Fn(&[Tensor]) -> Result<Tensor, E>,
        E: From<Error>,
    {
        let mut whole = self.images[0].device().empty(&self.shape, self.dtype)?;
        self.images.iter().try_for_each(Tensor::eval)?;
        let streams =
            [self.device.stream(Priority::Normal)?, self.device.stream(Priority::Normal)?];
        let mut in_flight = None;
        for number in 0..=self.count() {
            let start = || streams[number % 2].run(|| self.start(number));
            let next = (number < self.count()).then(start).transpose()?;
            if let Some(bytes) = std::mem::replace(&mut in_flight, next) {
                let results = self.ranges(&self.parts(number - 1), |part| part.results.clone());
                let (shape, place): (Vec<_>, Vec<Slice>) =
                    results.into_iter().map(|it| (it.len(), Slice::from(it))).unzip();
                let tile = Tensor::from_bytes(&bytes.wait()?, self.dtype, shape, whole.device())?;
                whole.assign(place, tile)?;
                progress(number);
            }
        }
        Ok(whole)
    }

    fn parts(&self, mut number: usize) -> Vec<Part> {
        let digit = |cut: &Cut| {
            let own = number % cut.count();
            number /= cut.count();
            cut.part(own)
        };
        let mut parts: Vec<_> = self.cuts.iter().rev().map(digit).collect();
        parts.reverse();
        parts
    }

    /// For each of the result's axes: that of its part, or else all of it.
    fn ranges(&self, parts: &[Part], of: fn(&Part) -> Range<usize>) -> Vec<Range<usize>> {
        let range = |(axis, &size): (&Option<usize>, _)| axis.map_or(0..size, |it| of(&parts[it]));
        self.axes.iter().zip(&self.shape).map(range).collect()
    }

    /// Queues a tile's copies and its work.
    fn start<E>(&self, number: usize) -> Result<Pending<Vec<u8>>, E>
    where
        F: Fn(&[Tensor]) -> Result<Tensor, E>,
        E: From<Error>,
    {
        let parts = self.parts(number);
        let tiles = self.images.iter().map(|image| gather(image, &parts)?.to_device(&self.device));
        let result = (self.work)(&tiles.collect::<Result<Vec<_>>>()?)?;
        let given = self.ranges(&parts, |part| 0..part.pixels.iter().map(Range::len).sum());
        if !given.iter().map(Range::len).eq(result.shape().iter().copied()) {
            return Err(error!(Shape, "tiles: the work depends on a tile's shape").into());
        }
        let own = self.ranges(&parts, |part| part.offset..part.offset + part.results.len());
        // Stored whole first, so that it fuses as it would on the whole image.
        result.eval()?;
        Ok(result.slice(own.into_iter().map(Slice::from).collect::<Vec<_>>())?.to_bytes_async())
    }
}

/// An image's pixels for a tile.
fn gather(image: &Tensor, parts: &[Part]) -> Result<Tensor> {
    let parts = &parts[parts.len() - image.ndim()..];
    let mut axes: Vec<_> = (0..image.ndim()).filter(|&axis| image.shape()[axis] > 1).collect();
    // Slices cost nothing, so they come before what must be copied.
    axes.sort_by_key(|&axis| parts[axis].pixels.len());
    axes.into_iter().try_fold(image.clone(), |tile, axis| {
        let piece = |range: &Range<usize>| {
            tile.slice(
                vec![Slice::every(1); axis]
                    .into_iter()
                    .chain([range.clone().into()])
                    .collect::<Vec<_>>(),
            )
        };
        match &parts[axis].pixels.iter().map(piece).collect::<Result<Vec<_>>>()?[..] {
            [one] => Ok(one.clone()),
            pieces => Tensor::concatenate(pieces, axis as isize),
        }
    })
}

impl<F> fmt::Debug for Tiles<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let steps: Vec<_> = self.cuts.iter().map(|cut| cut.step).collect();
        write!(f, "Tiles({} of {steps:?}, {})", self.count(), self.device.info().id())
    }
}
