//! Binary morphology: an erosion is a minimum of flags, and a dilation a maximum.

use super::fold::Fold;
use super::window::Neighbourhood;
use super::{Boundary, Filter, PerAxis};
use crate::dtype::DType;
use crate::error::{Result, ensure};
use crate::ops::Axes;
use crate::options::conversions;
use crate::tensor::Tensor;

/// Of a box of three pixels a side, whether each is the centre or shares a face with it.
pub(super) fn cross(axes: usize) -> impl Iterator<Item = bool> {
    let digits = move |pixel: usize| (0..axes as u32).map(move |axis| pixel / 3usize.pow(axis) % 3);
    (0..3usize.pow(axes as u32)).map(move |pixel| digits(pixel).filter(|&it| it != 1).count() <= 1)
}

/// The options of binary morphology. `()` converts to the defaults.
///
/// ```
/// use warploom::image::Morphology;
/// use warploom::DType;
/// # let device = warploom::Device::cpu();
///
/// let specks = device.rand([32, 32], 1)?.greater(0.4)?;
/// let square = device.ones([3, 3], DType::Bool)?;
/// let blobs = specks.binary_opening(Morphology::new().structure(&square).iterations(2))?;
/// # Ok::<(), warploom::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Morphology {
    structure: Option<Tensor>,
    iterations: usize,
    mask: Option<Tensor>,
    filter: Filter,
}

conversions!(Morphology, ());

impl Default for Morphology {
    fn default() -> Self {
        Self { structure: None, iterations: 1, mask: None, filter: Boundary::Constant.into() }
    }
}

impl Morphology {
    /// Once, by the pixels that share a face, with nothing past the edges.
    pub fn new() -> Self {
        Self::default()
    }

    /// The structuring element: the pixels where this is not zero. The call reads it, from any device.
    pub fn structure(self, structure: &Tensor) -> Self {
        Self { structure: Some(structure.clone()), ..self }
    }

    /// How many times to erode or dilate. With zero it goes on until nothing changes, and the call waits for that.
    pub fn iterations(self, iterations: usize) -> Self {
        Self { iterations, ..self }
    }

    /// Only the pixels where this is not zero can change. It has the image's shape.
    pub fn mask(self, mask: &Tensor) -> Self {
        Self { mask: Some(mask.clone()), ..self }
    }

    /// What lies past the edges.
    pub fn border_value(self, value: bool) -> Self {
        Self { filter: self.filter.cval(value.into()), ..self }
    }

    /// How many pixels to move the structure towards the start of each axis.
    pub fn origin(self, origin: impl Into<PerAxis<isize>>) -> Self {
        Self { filter: self.filter.origin(origin), ..self }
    }

    /// The axes to work along, instead of all.
    pub fn axes(self, axes: impl Into<Axes>) -> Self {
        Self { filter: self.filter.axes(axes), ..self }
    }

    #[track_caller]
    fn window(&self, image: &Tensor) -> Result<Neighbourhood> {
        let (spans, flags): (_, Vec<_>) = match &self.structure {
            Some(structure) => {
                let spans = self.filter.covered_by(image, "structure", structure)?;
                (spans, structure.flags_on_host()?)
            }
            None => {
                let axes = self.filter.axes_of(image)?;
                (self.filter.spans(&axes, &vec![3; axes.len()])?, cross(axes.len()).collect())
            }
        };
        ensure!(flags.contains(&true), Argument, "the structure holds only zeros");
        if let Some(mask) = &self.mask {
            let (own, wanted) = (mask.shape(), image.shape());
            ensure!(own == wanted, Shape, "the mask is {own:?}, and the image {wanted:?}");
        }
        let flags = Some(flags).filter(|flags| flags.contains(&false));
        Ok(Neighbourhood { spans, flags, heights: None, cval: self.filter.cval })
    }

    /// Erodes or dilates by each of `folds` in turn.
    #[track_caller]
    fn apply(&self, name: &'static str, image: &Tensor, folds: &[Fold]) -> Result<Tensor> {
        self.mask.iter().try_for_each(|mask| image.check_device(name, mask))?;
        let mut image = image.astype(DType::Bool)?;
        for &fold in folds {
            let window = self.window(&image).map_err(|e| e.of(name))?;
            let window = if fold == Fold::MAXIMUM { window.flipped()? } else { window };
            // Without its centre, a structure can move a pattern about for ever.
            ensure!(
                self.iterations > 0 || window.has_centre(),
                Argument,
                "{name}: to go on until nothing changes, the structure must hold its origin"
            );
            for _ in 0..if self.iterations == 0 { usize::MAX } else { self.iterations } {
                let mut next = image.extreme(name, fold, &window)?;
                if let Some(mask) = &self.mask {
                    next = mask.astype(DType::Bool)?.where_(next, &image)?;
                }
                let is_last = self.iterations == 0
                    && (next.size() == 0 || !next.not_equal(&image)?.max(..)?.item::<bool>()?);
                image = next;
                if is_last {
                    break;
                }
            }
        }
        Ok(image)
    }
}

impl Tensor {
    /// Shrinks the regions that are not zero: true where the whole [structure](Morphology::structure) fits in them.
    ///
    /// ```
    /// # let device = warploom::Device::cpu();
    /// let x = warploom::Tensor::from_slice(&[0u8, 1, 1, 1, 0], [5], &device)?;
    /// assert_eq!(x.binary_erosion(())?.to_vec::<bool>()?, [false, false, true, false, false]);
    /// # Ok::<(), warploom::Error>(())
    /// ```
    #[track_caller]
    pub fn binary_erosion(&self, options: impl Into<Morphology>) -> Result<Self> {
        options.into().apply("binary_erosion", self, &[Fold::MINIMUM])
    }

    /// Grows the regions that are not zero: true where the [structure](Morphology::structure) reaches when it is
    /// put on each of their pixels.
    ///
    /// ```
    /// use warploom::image::Morphology;
    /// # let device = warploom::Device::cpu();
    ///
    /// let x = warploom::Tensor::from_slice(&[1u8, 0, 0, 0, 0], [5], &device)?;
    /// let y = x.binary_dilation(Morphology::new().iterations(2))?;
    /// assert_eq!(y.to_vec::<bool>()?, [true, true, true, false, false]);
    /// # Ok::<(), warploom::Error>(())
    /// ```
    #[track_caller]
    pub fn binary_dilation(&self, options: impl Into<Morphology>) -> Result<Self> {
        options.into().apply("binary_dilation", self, &[Fold::MAXIMUM])
    }

    /// The dilation of the erosion, which removes what is smaller than the structure.
    ///
    /// ```
    /// # let device = warploom::Device::cpu();
    /// let x = warploom::Tensor::from_slice(&[1u8, 0, 1, 1, 1], [5], &device)?;
    /// assert_eq!(x.binary_opening(())?.to_vec::<bool>()?, [false, false, true, true, true]);
    /// # Ok::<(), warploom::Error>(())
    /// ```
    #[track_caller]
    pub fn binary_opening(&self, options: impl Into<Morphology>) -> Result<Self> {
        options.into().apply("binary_opening", self, &[Fold::MINIMUM, Fold::MAXIMUM])
    }

    /// The erosion of the dilation, which fills holes that are smaller than the structure.
    ///
    /// ```
    /// # let device = warploom::Device::cpu();
    /// let x = warploom::Tensor::from_slice(&[0u8, 1, 0, 1, 0], [5], &device)?;
    /// assert_eq!(x.binary_closing(())?.to_vec::<bool>()?, [false, true, true, true, false]);
    /// # Ok::<(), warploom::Error>(())
    /// ```
    #[track_caller]
    pub fn binary_closing(&self, options: impl Into<Morphology>) -> Result<Self> {
        options.into().apply("binary_closing", self, &[Fold::MAXIMUM, Fold::MINIMUM])
    }
}
