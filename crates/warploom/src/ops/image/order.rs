//! Filters that pick one pixel of each window. They keep the dtype and are exact, and a window with a NaN gives NaN.

use super::fold::{Fold, Pass};
use super::rank::Rank;
use super::stencil::{Span, Stencil};
use super::window::{Neighbourhood, Window};
use crate::dtype::DType;
use crate::error::{Result, ensure};
use crate::tensor::Tensor;

/// Heights as integers that can be negated. A huge one stays beyond any pixel of a narrower type.
#[track_caller]
fn whole(heights: &Tensor, dtype: DType) -> Result<Tensor> {
    let is_wide = matches!(heights.dtype(), DType::U32 | DType::I64);
    let most = if dtype == DType::I64 { i64::MAX } else { i32::MAX.into() };
    heights.astype(if is_wide { DType::I64 } else { dtype })?.clip(-most, most)?.astype(dtype)
}

impl Tensor {
    /// The median of each window; of an even number of pixels, the greater of the middle two.
    ///
    /// ```
    /// # let device = warploom::Device::cpu();
    /// let x = warploom::Tensor::from_slice(&[1u8, 2, 200, 3, 4], [5], &device)?;
    /// assert_eq!(x.median_filter(3)?.to_vec::<u8>()?, [1, 2, 3, 4, 4]);
    /// # Ok::<(), warploom::Error>(())
    /// ```
    #[track_caller]
    pub fn median_filter(&self, window: impl Into<Window>) -> Result<Self> {
        self.ranked("median_filter", &window.into(), |count| count / 2)
    }

    /// The pixel that has this percentage of each window below it. A negative one counts from 100.
    ///
    /// ```
    /// # let device = warploom::Device::cpu();
    /// let x = warploom::Tensor::from_slice(&[3u8, 1, 4, 5, 9], [5], &device)?;
    /// assert_eq!(x.percentile_filter(25.0, 5)?.to_vec::<u8>()?, [1, 3, 3, 4, 5]);
    /// # Ok::<(), warploom::Error>(())
    /// ```
    #[track_caller]
    pub fn percentile_filter(&self, percentile: f64, window: impl Into<Window>) -> Result<Self> {
        ensure!(
            (-100.0..=100.0).contains(&percentile),
            Argument,
            "percentile_filter: the percentile must be from -100 to 100, not {percentile}"
        );
        let percentile = if percentile < 0.0 { percentile + 100.0 } else { percentile };
        let rank = |count: usize| ((count as f64 * percentile / 100.0) as usize).min(count - 1);
        self.ranked("percentile_filter", &window.into(), rank)
    }

    /// The least pixel of each window. A box costs the same whatever its size.
    ///
    /// ```
    /// # let device = warploom::Device::cpu();
    /// let x = warploom::Tensor::from_slice(&[3u8, 1, 4, 5, 9], [5], &device)?;
    /// assert_eq!(x.minimum_filter(3)?.to_vec::<u8>()?, [1, 1, 1, 4, 5]);
    /// # Ok::<(), warploom::Error>(())
    /// ```
    #[track_caller]
    pub fn minimum_filter(&self, window: impl Into<Window>) -> Result<Self> {
        self.ranked("minimum_filter", &window.into(), |_| 0)
    }

    /// The greatest pixel of each window. A box costs the same whatever its size.
    ///
    /// ```
    /// use warploom::image::{Boundary, Window};
    /// # let device = warploom::Device::cpu();
    ///
    /// let x = warploom::Tensor::from_slice(&[3u8, 1, 4, 5, 9], [5], &device)?;
    /// let y = x.maximum_filter(Window::size(3).mode(Boundary::Wrap))?;
    /// assert_eq!(y.to_vec::<u8>()?, [9, 4, 5, 9, 9]);
    /// # Ok::<(), warploom::Error>(())
    /// ```
    #[track_caller]
    pub fn maximum_filter(&self, window: impl Into<Window>) -> Result<Self> {
        self.ranked("maximum_filter", &window.into(), |count| count - 1)
    }

    /// [`Tensor::minimum_filter`], after the heights of the window's [structure](Window::structure), if it has one,
    /// are subtracted. With integer pixels, a height loses its fraction and the result saturates.
    ///
    /// ```
    /// # let device = warploom::Device::cpu();
    /// let x = warploom::Tensor::from_slice(&[5u8, 5, 2, 5, 5], [5], &device)?;
    /// assert_eq!(x.grey_erosion(3)?.to_vec::<u8>()?, [5, 2, 2, 2, 5]);
    /// # Ok::<(), warploom::Error>(())
    /// ```
    #[track_caller]
    pub fn grey_erosion(&self, window: impl Into<Window>) -> Result<Self> {
        let window = window.into().with_heights(self).map_err(|e| e.of("grey_erosion"))?;
        self.extreme("grey_erosion", Fold::MINIMUM, &window)
    }

    /// [`Tensor::maximum_filter`], after the heights of the window's [structure](Window::structure), if it has one,
    /// are added. The window is reversed along each axis. With integer pixels, a height loses its fraction and the
    /// result saturates.
    ///
    /// ```
    /// use warploom::image::Window;
    /// use warploom::Tensor;
    /// # let device = warploom::Device::cpu();
    ///
    /// let x = Tensor::from_slice(&[0u8, 0, 5, 0, 0], [5], &device)?;
    /// let heights = Tensor::from_slice(&[1, 2, 1], [3], &device)?;
    /// let y = x.grey_dilation(Window::size(3).structure(&heights))?;
    /// assert_eq!(y.to_vec::<u8>()?, [2, 6, 7, 6, 2]);
    /// # Ok::<(), warploom::Error>(())
    /// ```
    #[track_caller]
    pub fn grey_dilation(&self, window: impl Into<Window>) -> Result<Self> {
        let window = window.into().with_heights(self).map_err(|e| e.of("grey_dilation"))?;
        self.extreme("grey_dilation", Fold::MAXIMUM, &window.flipped()?)
    }

    /// `rank` is given the number of pixels in a window.
    #[track_caller]
    fn ranked(
        &self,
        name: &'static str,
        window: &Window,
        rank: impl Fn(usize) -> usize,
    ) -> Result<Self> {
        let window = window.on(self).map_err(|e| e.of(name))?;
        match rank(window.count()) {
            0 => self.extreme(name, Fold::MINIMUM, &window),
            rank if rank == window.count() - 1 => self.extreme(name, Fold::MAXIMUM, &window),
            rank => Rank::apply(self.stencil(name, &window)?, self, window, rank),
        }
    }

    /// The window on this image, for a kernel that goes through all of its pixels and keeps the dtype.
    fn stencil(&self, name: &'static str, window: &Neighbourhood) -> Result<Stencil> {
        let stencil = Stencil::new(name, self, &window.spans, window.cval);
        let checked = window.check_cval(self.dtype()).and(Stencil::check_volume(stencil.volume()));
        checked.map(|()| stencil).map_err(|e| e.of(name))
    }

    #[track_caller]
    pub(super) fn extreme(
        &self,
        name: &'static str,
        fold: Fold,
        window: &Neighbourhood,
    ) -> Result<Self> {
        let dtype = self.dtype();
        if window.flags.is_none() && window.heights.is_none() {
            window.check_cval(dtype).map_err(|e| e.of(name))?;
            let pass = |&span: &Span| Pass { span, weights: Vec::new() };
            return fold.separable(
                name,
                self,
                window.spans.iter().map(pass).collect(),
                window.cval,
                dtype,
            );
        }
        let (stencil, footprint) = (self.stencil(name, window)?, window.footprint(self)?);
        let Some(heights) = &window.heights else {
            return fold.dense(stencil, self, [footprint.as_ref(), None], dtype);
        };
        // Sums of integers saturate, in a type that also has room for negative heights.
        let roomy = match dtype.range() {
            None => dtype.lane().dtype(),
            Some(_) if dtype.size() < 4 => DType::I32,
            Some(_) => DType::I64,
        };
        let heights =
            if roomy.is_float() { heights.astype(roomy)? } else { whole(heights, roomy)? };
        let heights = if fold == Fold::MINIMUM { heights.try_neg()? } else { heights };
        let window = [footprint.as_ref(), Some(&heights)];
        let lifted = fold.dense(stencil, &self.computing_in(roomy)?, window, roomy)?;
        match dtype.range() {
            Some((low, high)) => lifted.clip(low, high)?.astype(dtype),
            None => lifted.astype(dtype),
        }
    }
}
