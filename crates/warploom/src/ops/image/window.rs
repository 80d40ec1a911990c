//! The neighbourhood that a filter looks at.

use super::options::setters;
use super::stencil::Span;
use super::{Filter, PerAxis};
use crate::dtype::DType;
use crate::error::{Result, ensure};
use crate::options::conversions;
use crate::tensor::Tensor;

/// The pixels around each pixel that a filter takes. A size converts to it, and so do sizes for each axis.
///
/// ```
/// use warploom::image::{Boundary, Window};
/// use warploom::Tensor;
/// # let device = warploom::Device::cpu();
///
/// let stack = device.rand([4, 32, 32], 1)?;
/// let cubes = stack.median_filter(3)?;
/// let cross = Tensor::from_slice(&[0, 1, 0, 1, 1, 1, 0, 1, 0], [3, 3], &device)?;
/// let peaks = stack.maximum_filter(Window::footprint(&cross).axes([1, 2]).mode(Boundary::Wrap))?;
/// # Ok::<(), warploom::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Window {
    shape: Shape,
    structure: Option<Tensor>,
    pub(super) filter: Filter,
}

#[derive(Clone, Debug)]
enum Shape {
    Box(PerAxis<usize>),
    Footprint(Tensor),
}

conversions!(Window);

impl<S: Into<PerAxis<usize>>> From<S> for Window {
    fn from(size: S) -> Self {
        Self::size(size)
    }
}

impl Window {
    /// A box. One of an even size has a pixel more before its centre than after it.
    pub fn size(size: impl Into<PerAxis<usize>>) -> Self {
        Self { shape: Shape::Box(size.into()), structure: None, filter: Filter::new() }
    }

    /// The pixels of a box where `footprint` is not zero. The call reads it, from any device.
    pub fn footprint(footprint: &Tensor) -> Self {
        Self { shape: Shape::Footprint(footprint.clone()), structure: None, filter: Filter::new() }
    }

    /// Heights in the window's shape, which grey dilation adds to the pixels and grey erosion subtracts.
    pub fn structure(self, structure: &Tensor) -> Self {
        Self { structure: Some(structure.clone()), ..self }
    }

    setters!(.filter);

    /// How many pixels to move the window towards the start of each axis.
    pub fn origin(self, origin: impl Into<PerAxis<isize>>) -> Self {
        Self { filter: self.filter.origin(origin), ..self }
    }

    /// [`Self::with_heights`], for a filter that has no use for those.
    #[track_caller]
    pub(super) fn on(&self, image: &Tensor) -> Result<Neighbourhood> {
        ensure!(self.structure.is_none(), Argument, "only grey morphology takes a structure");
        self.with_heights(image)
    }

    #[track_caller]
    pub(super) fn with_heights(&self, image: &Tensor) -> Result<Neighbourhood> {
        let (spans, flags) = match &self.shape {
            Shape::Box(sizes) => {
                let axes = self.filter.axes_of(image)?;
                (self.filter.spans(&axes, &sizes.each("size", axes.len())?)?, None)
            }
            Shape::Footprint(footprint) => {
                let spans = self.filter.covered_by(image, "footprint", footprint)?;
                let flags = footprint.flags_on_host()?;
                ensure!(flags.contains(&true), Argument, "the footprint holds only zeros");
                (spans, Some(flags).filter(|flags| flags.contains(&false)))
            }
        };
        let mut heights = None;
        if let Some(structure) = &self.structure {
            let mut spans = spans.clone();
            spans.sort_by_key(|span| span.axis);
            let (sizes, own): (Vec<_>, _) =
                (spans.iter().map(|span| span.size).collect(), structure.shape());
            ensure!(own == sizes, Shape, "the structure is {own:?}, and the window {sizes:?}");
            heights = Some(structure.to_device(image.device())?);
        }
        Ok(Neighbourhood { spans, flags, heights, cval: self.filter.cval })
    }
}

/// A window that has been checked against an image.
pub(super) struct Neighbourhood {
    pub(super) spans: Vec<Span>,
    /// Whether each pixel of the box is taken, in the image's order, unless all are.
    pub(super) flags: Option<Vec<bool>>,
    pub(super) heights: Option<Tensor>,
    pub(super) cval: f64,
}

impl Neighbourhood {
    /// How many pixels it takes.
    pub(super) fn count(&self) -> usize {
        match &self.flags {
            Some(flags) => flags.iter().filter(|&&flag| flag).count(),
            None => self.spans.iter().fold(1, |count, span| count.saturating_mul(span.size)),
        }
    }

    /// Whether it takes the result's own pixel.
    pub(super) fn has_centre(&self) -> bool {
        let mut spans = self.spans.clone();
        spans.sort_by_key(|span| span.axis);
        let centre = spans.iter().fold(0, |number, span| number * span.size + span.before);
        self.flags.as_ref().is_none_or(|flags| flags[centre])
    }

    /// Turned about its centre, as a dilation has it.
    pub(super) fn flipped(mut self) -> Result<Self> {
        self.spans.iter_mut().for_each(|span| *span = span.flipped());
        self.flags.iter_mut().for_each(|flags| flags.reverse());
        self.heights = self.heights.map(|heights| heights.flip(..)).transpose()?;
        Ok(self)
    }

    /// The flags, on the image's device.
    pub(super) fn footprint(&self, image: &Tensor) -> Result<Option<Tensor>> {
        let upload = |flags: &Vec<bool>| Tensor::from_slice(flags, [flags.len()], image.device());
        self.flags.as_ref().map(upload).transpose()
    }

    /// Refuses a constant that a result of this type could not hold.
    pub(super) fn check_cval(&self, dtype: DType) -> Result<()> {
        let (cval, is_seen) = (self.cval, self.spans.iter().any(Span::sees_constant));
        let holds = |(low, high): (i64, i64)| (low as f64..=high as f64).contains(&cval.trunc());
        ensure!(
            !is_seen || dtype.range().is_none_or(holds),
            Argument,
            "cval is {cval}, which {dtype} cannot hold; convert the image with astype"
        );
        Ok(())
    }
}
