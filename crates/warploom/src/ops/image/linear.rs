//! Linear filters. An image of integers gives `f32`.

use super::fold::{Fold, Pass};
use super::options::setters;
use super::stencil::{Span, Stencil};
use super::{Filter, PerAxis, Window};
use crate::dtype::DType;
use crate::error::{Result, ensure, error};
use crate::layout::resolve_axis;
use crate::options::conversions;
use crate::tensor::Tensor;

/// The highest derivative of a Gaussian.
const HIGHEST_ORDER: usize = 32;

/// The options of Gaussian filters. A sigma converts to them, and so do sigmas for each axis.
///
/// ```
/// use warploom::image::Gaussian;
/// # let device = warploom::Device::cpu();
///
/// let stack = device.rand([4, 32, 32], 1)?;
/// let smooth = stack.gaussian_filter(1.5)?;
/// let slopes = stack.gaussian_filter(Gaussian::sigma(2.0).axes([1, 2]).order([0, 1]))?;
/// # Ok::<(), warploom::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Gaussian {
    sigma: PerAxis<f64>,
    order: Option<PerAxis<usize>>,
    truncate: f64,
    radius: Option<PerAxis<usize>>,
    filter: Filter,
}

conversions!(Gaussian);

impl<S: Into<PerAxis<f64>>> From<S> for Gaussian {
    fn from(sigma: S) -> Self {
        Self::sigma(sigma)
    }
}

impl Gaussian {
    /// The standard deviation, in pixels. An axis with zero is left as it is.
    pub fn sigma(sigma: impl Into<PerAxis<f64>>) -> Self {
        Self {
            sigma: sigma.into(),
            order: None,
            truncate: 4.0,
            radius: None,
            filter: Filter::new(),
        }
    }

    /// Which derivative of the Gaussian [`Tensor::gaussian_filter`] takes. An axis whose sigma is 0 is left as it
    /// is, whatever its order.
    pub fn order(self, order: impl Into<PerAxis<usize>>) -> Self {
        Self { order: Some(order.into()), ..self }
    }

    /// After how many sigmas the window ends, instead of four.
    pub fn truncate(self, truncate: f64) -> Self {
        Self { truncate, ..self }
    }

    /// After how many pixels the window ends, whatever the sigma.
    pub fn radius(self, radius: impl Into<PerAxis<usize>>) -> Self {
        Self { radius: Some(radius.into()), ..self }
    }

    setters!(.filter);

    /// A pass for each chosen axis that has a sigma.
    fn passes(&self, axes: &[usize], orders: &[usize]) -> Result<Vec<Pass>> {
        let (sigmas, truncate) = (self.sigma.each("sigma", axes.len())?, self.truncate);
        for (name, value) in sigmas.iter().map(|&it| ("sigma", it)).chain([("truncate", truncate)])
        {
            ensure!(
                value >= 0.0 && value.is_finite(),
                Argument,
                "{name} must be finite and not negative, not {value}"
            );
        }
        let radii = match &self.radius {
            Some(radius) => radius.each("radius", axes.len())?,
            None => sigmas.iter().map(|sigma| (truncate * sigma + 0.5) as usize).collect(),
        };
        let sizes: Vec<_> = radii.iter().map(|radius| radius.saturating_mul(2) | 1).collect();
        sizes.iter().try_for_each(|&size| Stencil::check_volume(size))?;
        let mut passes = Vec::new();
        for (at, span) in self.filter.spans(axes, &sizes)?.into_iter().enumerate() {
            let order = orders[at];
            ensure!(
                order <= HIGHEST_ORDER,
                Argument,
                "order is {order}, and at most {HIGHEST_ORDER}"
            );
            if sigmas[at] > 1e-15 {
                passes.push(Pass { span, weights: gaussian_weights(sigmas[at], order, radii[at]) });
            }
        }
        Ok(passes)
    }
}

/// What a correlation needs to convolve with a derivative of the sampled Gaussian.
fn gaussian_weights(sigma: f64, order: usize, radius: usize) -> Vec<f64> {
    let places = || (0..=2 * radius).map(|tap| radius as f64 - tap as f64);
    let bell = |x: f64| (-0.5 * (x / sigma).powi(2)).exp();
    // The derivatives are the bell times Hermite's polynomials, which have a recurrence.
    let factor = |x: f64| {
        let next =
            |(before, own): (f64, f64), n| (own, -(x * own + n as f64 * before) / sigma.powi(2));
        (0..order).fold((0.0, 1.0), next).1
    };
    let total: f64 = places().map(bell).sum();
    places().map(|x| factor(x) * bell(x) / total).collect()
}

impl Tensor {
    /// The image smoothed by a Gaussian, or by a derivative of one. Integers give `f32`.
    ///
    /// ```
    /// use warploom::image::Gaussian;
    /// # let device = warploom::Device::cpu();
    ///
    /// let x = warploom::Tensor::from_slice(&[0.0f32, 0.0, 1.0, 0.0, 0.0], [5], &device)?;
    /// let y = x.gaussian_filter(Gaussian::sigma(1.0).radius(1))?.to_vec::<f32>()?;
    /// assert!(y.iter().zip([0.0, 0.2740686, 0.4518628, 0.2740686, 0.0]).all(|(y, e)| (y - e).abs() < 1e-6));
    /// # Ok::<(), warploom::Error>(())
    /// ```
    #[track_caller]
    pub fn gaussian_filter(&self, options: impl Into<Gaussian>) -> Result<Self> {
        let (name, options) = ("gaussian_filter", options.into());
        let passes = options.filter.axes_of(self).and_then(|axes| {
            options.passes(
                &axes,
                &options.order.clone().unwrap_or_default().each("order", axes.len())?,
            )
        });
        let passes = passes.map_err(|e| e.of(name))?;
        Fold::Sum.separable(name, self, passes, options.filter.cval, self.dtype().or_f32())
    }

    /// The sum of the second derivatives of the Gaussian-smoothed image. Integers give `f32`.
    ///
    /// ```
    /// use warploom::image::{Boundary, Gaussian};
    /// # let device = warploom::Device::cpu();
    ///
    /// let x = warploom::Tensor::from_slice(&[0.0f32, 0.0, 1.0, 0.0, 0.0], [5], &device)?;
    /// let y = x.gaussian_laplace(Gaussian::sigma(1.0).mode(Boundary::Constant))?.to_vec::<f32>()?;
    /// let expected = [0.1619734, 0.0, -0.3989435, 0.0, 0.1619734];
    /// assert!(y.iter().zip(expected).all(|(y, e)| (y - e).abs() < 1e-6));
    /// # Ok::<(), warploom::Error>(())
    /// ```
    #[track_caller]
    pub fn gaussian_laplace(&self, options: impl Into<Gaussian>) -> Result<Self> {
        self.sum_of_derivatives("gaussian_laplace", &options.into(), 2)?
            .astype(self.dtype().or_f32())
    }

    /// The length of the gradient of the Gaussian-smoothed image. Integers give `f32`.
    ///
    /// ```
    /// use warploom::image::{Boundary, Gaussian};
    /// # let device = warploom::Device::cpu();
    ///
    /// let x = warploom::Tensor::from_slice(&[0.0f32, 0.0, 1.0, 1.0], [4], &device)?;
    /// let options = Gaussian::sigma(1.0).mode(Boundary::Nearest);
    /// let y = x.gaussian_gradient_magnitude(options)?.to_vec::<f32>()?;
    /// assert!(y.iter().zip([0.121813, 0.363785, 0.363785, 0.121813]).all(|(y, e)| (y - e).abs() < 1e-6));
    /// # Ok::<(), warploom::Error>(())
    /// ```
    #[track_caller]
    pub fn gaussian_gradient_magnitude(&self, options: impl Into<Gaussian>) -> Result<Self> {
        let squares = self.sum_of_derivatives("gaussian_gradient_magnitude", &options.into(), 1)?;
        squares.sqrt()?.astype(self.dtype().or_f32())
    }

    /// Over the chosen axes: the second derivatives, or the squares of the first.
    #[track_caller]
    fn sum_of_derivatives(
        &self,
        name: &'static str,
        options: &Gaussian,
        order: usize,
    ) -> Result<Self> {
        ensure!(options.order.is_none(), Argument, "{name}: it takes no order");
        let axes = options.filter.axes_of(self).map_err(|e| e.of(name))?;
        let modes = options.filter.mode.each("mode", axes.len()).map_err(|e| e.of(name))?;
        let (dtype, mut total) = (self.dtype().or_f32().lane().dtype(), None::<Self>);
        for (along, mode) in modes.into_iter().enumerate() {
            // As in SciPy, an axis's mode is that of its whole term.
            let options = options.clone().mode(mode);
            let orders: Vec<_> =
                (0..axes.len()).map(|at| order * usize::from(at == along)).collect();
            let passes = options.passes(&axes, &orders).map_err(|e| e.of(name))?;
            let slope = Fold::Sum.separable(name, self, passes, options.filter.cval, dtype)?;
            let term = if order == 1 { slope.try_mul(&slope)? } else { slope };
            total = Some(if let Some(total) = total { total.try_add(term)? } else { term });
        }
        total.ok_or_else(|| error!(Argument, "{name}: it needs an axis"))
    }

    /// The mean of a box around each pixel. Integers give `f32`.
    ///
    /// ```
    /// use warploom::image::{Boundary, Window};
    /// # let device = warploom::Device::cpu();
    ///
    /// let x = warploom::Tensor::from_slice(&[3u8, 0, 0, 0], [4], &device)?;
    /// let y = x.uniform_filter(Window::size(3).mode(Boundary::Wrap))?.to_vec::<f32>()?;
    /// assert!(y.iter().zip([1.0, 1.0, 0.0, 1.0]).all(|(y, e)| (y - e).abs() < 1e-6));
    /// # Ok::<(), warploom::Error>(())
    /// ```
    #[track_caller]
    pub fn uniform_filter(&self, window: impl Into<Window>) -> Result<Self> {
        let name = "uniform_filter";
        let window = window.into().on(self).map_err(|e| e.of(name))?;
        ensure!(
            window.flags.is_none(),
            Argument,
            "{name}: it takes a box; for a footprint, correlate"
        );
        let pass = |&span: &Span| {
            Stencil::check_volume(span.size).map_err(|e| e.of(name))?;
            Ok(Pass { span, weights: vec![1.0 / span.size as f64; span.size] })
        };
        let passes = window.spans.iter().map(pass).collect::<Result<_>>()?;
        Fold::Sum.separable(name, self, passes, window.cval, self.dtype().or_f32())
    }

    /// The sum of the pixels around each, times `weights`, which has an axis for each that is filtered. A pixel whose
    /// weight is zero is no part of the window, even if it is NaN.
    ///
    /// ```
    /// use warploom::Tensor;
    /// # let device = warploom::Device::cpu();
    ///
    /// let x = Tensor::from_slice(&[1u8, 2, 4, 8], [4], &device)?;
    /// let difference = Tensor::from_slice(&[-1, 1], [2], &device)?;
    /// assert_eq!(x.correlate(&difference, ())?.to_vec::<f32>()?, [0.0, 1.0, 2.0, 4.0]);
    /// # Ok::<(), warploom::Error>(())
    /// ```
    #[track_caller]
    pub fn correlate(&self, weights: &Self, options: impl Into<Filter>) -> Result<Self> {
        let (name, options) = ("correlate", options.into());
        let spans = options.covered_by(self, "weights", weights).map_err(|e| e.of(name))?;
        self.weighted(Stencil::new(name, self, &spans, options.cval), weights, true)
    }

    /// [`Tensor::correlate`] with the weights reversed along each axis.
    ///
    /// ```
    /// use warploom::image::Boundary;
    /// use warploom::Tensor;
    /// # let device = warploom::Device::cpu();
    ///
    /// let x = Tensor::from_slice(&[0u8, 0, 1, 0, 0], [5], &device)?;
    /// let weights = Tensor::from_slice(&[1, 2, 3], [3], &device)?;
    /// assert_eq!(x.convolve(&weights, Boundary::Constant)?.to_vec::<f32>()?, [0.0, 1.0, 2.0, 3.0, 0.0]);
    /// # Ok::<(), warploom::Error>(())
    /// ```
    #[track_caller]
    pub fn convolve(&self, weights: &Self, options: impl Into<Filter>) -> Result<Self> {
        let (name, options) = ("convolve", options.into());
        let spans = options.covered_by(self, "weights", weights).map_err(|e| e.of(name))?;
        let spans: Vec<_> = spans.into_iter().map(Span::flipped).collect();
        self.weighted(Stencil::new(name, self, &spans, options.cval), &weights.flip(..)?, true)
    }

    /// The sum of the pixels around each along `axis`, times a vector of `weights`. Integers give `f32`.
    ///
    /// ```
    /// use warploom::image::Boundary;
    /// use warploom::Tensor;
    /// # let device = warploom::Device::cpu();
    ///
    /// let x = Tensor::from_slice(&[1u8, 2, 4, 8, 16, 32], [2, 3], &device)?;
    /// let difference = Tensor::from_slice(&[-1, 1], [2], &device)?;
    /// let y = x.correlate1d(&difference, 1, Boundary::Constant)?;
    /// assert_eq!(y.to_vec::<f32>()?, [1.0, 1.0, 2.0, 8.0, 8.0, 16.0]);
    /// # Ok::<(), warploom::Error>(())
    /// ```
    #[track_caller]
    pub fn correlate1d(
        &self,
        weights: &Self,
        axis: isize,
        options: impl Into<Filter>,
    ) -> Result<Self> {
        let (name, options) = ("correlate1d", options.into());
        ensure!(options.axes.is_none(), Argument, "{name}: it takes one axis, and no axes");
        let cval = options.cval;
        let covered = options.axes(axis).covered_by(self, "weights", weights);
        let spans = covered.map_err(|e| e.of(name))?;
        self.weighted(Stencil::new(name, self, &spans, cval), weights, false)
    }

    #[track_caller]
    fn weighted(&self, stencil: Stencil, weights: &Self, skips_zeros: bool) -> Result<Self> {
        self.check_device(stencil.name, weights)?;
        Stencil::check_volume(stencil.volume()).map_err(|e| e.of(stencil.name))?;
        let dtype = self.dtype().or_f32();
        let footprint = if skips_zeros { Some(weights.astype(DType::Bool)?) } else { None };
        let window = [footprint.as_ref(), Some(&weights.computing_in(dtype)?)];
        Fold::Sum.dense(stencil, &self.computing_in(dtype)?, window, dtype)
    }

    /// Sobel's edge filter: the difference of each pixel's neighbours along `axis`, smoothed by the weights `1 2 1`
    /// along the other chosen axes. Integers give `f32`.
    ///
    /// ```
    /// use warploom::image::Boundary;
    /// # let device = warploom::Device::cpu();
    ///
    /// let x = warploom::Tensor::from_slice(&[0u8, 0, 1, 0, 0, 1], [2, 3], &device)?;
    /// assert_eq!(x.sobel(1, ())?.to_vec::<f32>()?, [0.0, 4.0, 4.0, 0.0, 4.0, 4.0]);
    /// assert_eq!(x.sobel(1, Boundary::Constant)?.to_vec::<f32>()?, [0.0, 3.0, 0.0, 0.0, 3.0, 0.0]);
    /// # Ok::<(), warploom::Error>(())
    /// ```
    #[track_caller]
    pub fn sobel(&self, axis: isize, options: impl Into<Filter>) -> Result<Self> {
        self.edges("sobel", axis, &options.into(), [1.0, 2.0, 1.0])
    }

    /// Prewitt's edge filter: [`Tensor::sobel`] with the weights `1 1 1` instead of `1 2 1`.
    ///
    /// ```
    /// use warploom::image::Boundary;
    /// # let device = warploom::Device::cpu();
    ///
    /// let x = warploom::Tensor::from_slice(&[0u8, 0, 1, 0, 0, 1], [2, 3], &device)?;
    /// assert_eq!(x.prewitt(1, ())?.to_vec::<f32>()?, [0.0, 3.0, 3.0, 0.0, 3.0, 3.0]);
    /// assert_eq!(x.prewitt(1, Boundary::Constant)?.to_vec::<f32>()?, [0.0, 2.0, 0.0, 0.0, 2.0, 0.0]);
    /// # Ok::<(), warploom::Error>(())
    /// ```
    #[track_caller]
    pub fn prewitt(&self, axis: isize, options: impl Into<Filter>) -> Result<Self> {
        self.edges("prewitt", axis, &options.into(), [1.0; 3])
    }

    #[track_caller]
    fn edges(
        &self,
        name: &'static str,
        axis: isize,
        options: &Filter,
        across: [f64; 3],
    ) -> Result<Self> {
        let mut spans = options.neighbours(self).map_err(|e| e.of(name))?;
        let axis = resolve_axis(axis, self.ndim()).map_err(|e| e.of(name))?;
        spans.sort_by_key(|span| span.axis != axis);
        let is_chosen = spans.first().is_some_and(|span| span.axis == axis);
        ensure!(is_chosen, Argument, "{name}: axis {axis} is not among the axes");
        let pass = |span: Span| Pass {
            span,
            weights: if span.axis == axis { [-1.0, 0.0, 1.0] } else { across }.into(),
        };
        let passes = spans.into_iter().map(pass).collect();
        Fold::Sum.separable(name, self, passes, options.cval, self.dtype().or_f32())
    }

    /// The sum of the second differences along the chosen axes. Integers give `f32`.
    ///
    /// ```
    /// use warploom::image::Boundary;
    /// # let device = warploom::Device::cpu();
    ///
    /// let x = warploom::Tensor::from_slice(&[0u8, 1, 4, 9], [4], &device)?;
    /// assert_eq!(x.laplace(Boundary::Nearest)?.to_vec::<f32>()?, [1.0, 2.0, 2.0, -5.0]);
    /// # Ok::<(), warploom::Error>(())
    /// ```
    #[track_caller]
    pub fn laplace(&self, options: impl Into<Filter>) -> Result<Self> {
        let (name, options) = ("laplace", options.into());
        let spans = options.neighbours(self).map_err(|e| e.of(name))?;
        ensure!(!spans.is_empty(), Argument, "{name}: it needs an axis");
        let mut weights: Vec<f64> = super::morphology::cross(spans.len()).map(f64::from).collect();
        let centre = weights.len() / 2;
        weights[centre] = -2.0 * spans.len() as f64;
        self.weighted(Stencil::new(name, self, &spans, options.cval), &self.beside(&weights)?, true)
    }
}

impl Filter {
    /// Each pixel and the two beside it, along the chosen axes.
    fn neighbours(&self, image: &Tensor) -> Result<Vec<Span>> {
        ensure!(self.origin.is_none(), Argument, "it takes no origin");
        let axes = self.axes_of(image)?;
        self.spans(&axes, &vec![3; axes.len()])
    }
}
