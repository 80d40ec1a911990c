//! The options that filters share.

use super::stencil::Span;
use super::{AXES, Boundary, LONGEST};
use crate::error::{Result, ensure};
use crate::layout::Dims;
use crate::ops::{Axes, PerAxis};
use crate::options::conversions;
use crate::tensor::Tensor;

/// The chosen axes of an image, or else all.
pub(super) fn chosen(axes: Option<&Axes>, image: &Tensor) -> Result<Dims> {
    check_image(image.shape())?;
    axes.unwrap_or(&(..).into()).resolve(image.ndim())
}

pub(super) fn check_image(shape: &[usize]) -> Result<()> {
    let rank = shape.len();
    ensure!((1..=AXES).contains(&rank), Shape, "an image has one to four axes, not {rank}");
    ensure!(
        shape.iter().all(|&size| size <= LONGEST),
        Unsupported,
        "an image has at most {LONGEST} pixels along an axis, and the shape is {shape:?}"
    );
    Ok(())
}

/// Where a filter works, and what it sees past the edges. `()` converts to the defaults, and so does a [`Boundary`].
///
/// ```
/// use warploom::image::{Boundary, Filter};
/// # let device = warploom::Device::cpu();
///
/// let photo = device.rand([48, 64, 3], 1)?;
/// let edges = photo.laplace(Filter::new().axes([0, 1]).mode(Boundary::Nearest))?;
/// # Ok::<(), warploom::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Filter {
    pub(super) axes: Option<Axes>,
    pub(super) mode: PerAxis<Boundary>,
    pub(super) cval: f64,
    pub(super) origin: Option<PerAxis<isize>>,
}

/// Gives options the setters of the [`Filter`] at a path of fields.
macro_rules! setters {
    ($(.$path:ident)*) => {
        /// The axes to filter along, instead of all. Values for each axis follow this order, but the axes of weights, of a
        /// footprint and of a structure follow the image's.
        pub fn axes(mut self, axes: impl Into<$crate::ops::Axes>) -> Self {
            self$(.$path)*.axes = Some(axes.into());
            self
        }

        /// What lies past the edges, instead of the image's reflection.
        pub fn mode(mut self, mode: impl Into<$crate::ops::PerAxis<$crate::ops::Boundary>>) -> Self {
            self$(.$path)*.mode = mode.into();
            self
        }

        /// The value of a constant boundary, instead of zero.
        pub fn cval(mut self, cval: f64) -> Self {
            self$(.$path)*.cval = cval;
            self
        }
    };
}

pub(super) use setters;

conversions!(Filter, ());

impl From<Boundary> for Filter {
    fn from(mode: Boundary) -> Self {
        Self::new().mode(mode)
    }
}

impl Filter {
    /// All axes, and the image's reflection past its edges.
    pub fn new() -> Self {
        Self::default()
    }

    setters!();

    /// How many pixels to move the window towards the start of each axis. Only correlation and convolution take it.
    pub fn origin(self, origin: impl Into<PerAxis<isize>>) -> Self {
        Self { origin: Some(origin.into()), ..self }
    }

    pub(super) fn axes_of(&self, image: &Tensor) -> Result<Dims> {
        chosen(self.axes.as_ref(), image)
    }

    /// A window of these sizes along these axes.
    pub(super) fn spans(&self, axes: &[usize], sizes: &[usize]) -> Result<Vec<Span>> {
        let modes = self.mode.each("mode", axes.len())?;
        let origins = self.origin.clone().unwrap_or_default().each("origin", axes.len())?;
        let span = |at: usize| Span::new(axes[at], sizes[at], origins[at], modes[at]);
        (0..axes.len()).map(span).collect()
    }

    /// The window that a tensor of weights or of flags covers. As in SciPy, its axes lie along the chosen ones in the
    /// image's order, however those are listed.
    pub(super) fn covered_by(
        &self,
        image: &Tensor,
        role: &str,
        window: &Tensor,
    ) -> Result<Vec<Span>> {
        let (axes, shape) = (self.axes_of(image)?, window.shape());
        ensure!(
            shape.len() == axes.len(),
            Shape,
            "{role} must have an axis for each of the {} that are filtered, not the shape {shape:?}",
            axes.len()
        );
        ensure!(window.size() > 0, Shape, "{role} cannot have the empty shape {shape:?}");
        let size = |axis| shape[axes.iter().filter(|&other| other < axis).count()];
        self.spans(&axes, &axes.iter().map(size).collect::<Dims>())
    }
}
