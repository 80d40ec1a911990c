//! Seeded images, windows and options against the plain loops. A GPU also gets seeded tiles, and guarded buffers.

use crate::DType::{self, *};
use crate::graph::Settings;
use crate::image::Boundary::{self, *};
use crate::image::{Affine, Distance, Filter, Gaussian, Label, Window};
use crate::runtime::in_parallel;
use crate::selftest::plain::{bell, ranked};
use crate::selftest::{Array, Trial};
use crate::testing::{Mode, Tap, is_full, is_slow, settings};
use crate::{Device, DeviceKind, Result, Tensor};

/// An image, and what lies past its edges.
struct Draw {
    trial: Trial,
    x: Tensor,
    a: Array,
    mode: Boundary,
    cval: f64,
}

impl Trial {
    fn one_of<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.below(choices.len())]
    }

    /// Sizes from one up, as often small as large, whose product is at most `most`.
    fn sizes(&mut self, rank: usize, mut most: usize) -> Vec<usize> {
        let mut sizes = vec![1; rank];
        for axis in self.random.permutation(rank) {
            sizes[axis] = (most as f64 + 0.9).powf(self.random.fraction()) as usize;
            most /= sizes[axis];
        }
        sizes
    }
}

impl Draw {
    /// `change` is given each pixel.
    fn new(mut t: Trial, dtypes: &[DType], pixels: usize, change: fn(f64) -> f64) -> Result<Self> {
        let (rank, dtype) = (t.one_of(&[1, 2, 2, 2, 3, 3, 4]), t.one_of(dtypes));
        let mut shape = t.sizes(rank, pixels);
        if t.one_of(&[true, false]) {
            shape[rank - 1] = shape[rank - 1].next_multiple_of(4);
        }
        let a = t.array(&shape, dtype).map(change);
        let x = match t.one_of(&[true, false, false]) {
            true => t.upload(&a, dtype)?.t().flip(..)?.contiguous()?.flip(..)?.t(),
            false => t.upload(&a, dtype)?,
        };
        let mode = t.one_of(&[Reflect, Constant, Nearest, Mirror, Wrap]);
        Ok(Self { cval: t.one_of(&[0.0, 1.0]), trial: t, x, a, mode })
    }

    /// A box of ones, with or without gaps, and an origin for it.
    fn footprint(&mut self, most: usize) -> (Array, Vec<isize>) {
        let t = &mut self.trial;
        let (sizes, gaps) = (t.sizes(self.x.ndim(), most), t.one_of(&[0.0, 0.0, 0.4]));
        let mut flags = Array::from_fn(&sizes, |_| (t.random.fraction() >= gaps).into());
        let sure = t.random.below(flags.values.len());
        flags.values[sure] = 1.0;
        (
            flags,
            sizes.iter().map(|&size| t.random.below(size) as isize - size as isize / 2).collect(),
        )
    }

    /// What a pixel's rounding is relative to.
    fn size(&self) -> f64 {
        if self.x.dtype().is_float() { 2.0 } else { 100.0 }
    }
}

/// The CPU gets many seeds, a real GPU some, and software very few.
fn check(case: fn(Trial) -> Result<()>) {
    for settings in settings() {
        let seeds = match settings.info.kind {
            DeviceKind::Cpu => 120,
            _ if is_full() => 48,
            DeviceKind::Software if is_slow(&settings) => 0,
            DeviceKind::Software => 2,
            _ => 16,
        };
        let fault = |&seed: &u64| {
            let (tap, settings) =
                Tap::on(settings.clone(), Mode { guards: true, ..Mode::default() });
            let (candidate, config) =
                ((seed % 2 * seed) as usize, settings.config.clone().pooling(false));
            let device = Device::with(Settings { candidate, config, ..settings });
            let outcome = case(Trial::new(&device, seed)).and_then(|()| device.synchronize());
            let lacks = |it: &crate::Error| {
                it.kind() == crate::ErrorKind::Unsupported && !device.info().dtypes.contains(&F64)
            };
            let fault = outcome.err().filter(|it| !lacks(it)).map(|error| error.to_string());
            let fault =
                fault.or_else(|| (!tap.is_intact()).then(|| "it writes past a buffer".into()));
            fault.map(|fault| format!("seed {seed}: {fault}"))
        };
        let faults: Vec<_> =
            in_parallel(&(0..seeds).collect::<Vec<_>>(), fault).into_iter().flatten().collect();
        assert!(faults.is_empty(), "{}:\n{}", settings.info.id(), faults.join("\n"));
    }
}

#[test]
fn gaussians_are_right() {
    check(|t| {
        let mut draw = Draw::new(t, &[U8, I16, F16, F32, F32, F64], 6000, |x| x)?;
        let (size, Draw { trial: t, x, a, mode, cval }) = (draw.size(), &mut draw);
        let sigmas: Vec<_> =
            (0..x.ndim()).map(|_| t.one_of(&[0.0, 0.6, 1.0, 2.0, 4.1, 8.0, 9.0])).collect();
        let orders: Vec<_> = (0..x.ndim()).map(|_| t.one_of(&[0, 0, 1])).collect();
        let passes: Vec<_> = (0..x.ndim())
            .filter(|&axis| sigmas[axis] > 0.0)
            .map(|axis| (axis, bell(sigmas[axis], orders[axis] == 1)))
            .collect();
        let got =
            x.gaussian_filter(Gaussian::sigma(sigmas).order(orders).mode(*mode).cval(*cval))?;
        t.check_above(&got, x.dtype().or_f32(), &a.endless(*mode, *cval).passed(&passes), size)
    });
}

#[test]
fn correlations_are_right() {
    check(|t| {
        let mut draw = Draw::new(t, &[U16, BF16, F32, F32, F64], 3000, |x| x)?;
        let ((flags, origin), size) = (draw.footprint(200), draw.size());
        let Draw { mut trial, x, a, mode, cval } = draw;
        let weights = trial.array(&flags.shape, F16).zip(&flags, |weight, flag| weight * flag);
        let want = a.endless(mode, cval).correlated(&weights, &origin);
        let options = Filter::new().mode(mode).cval(cval).origin(origin);
        let got = x.correlate(&trial.upload(&weights, F32)?, options)?;
        trial.check_above(
            &got,
            x.dtype().or_f32(),
            &want,
            size * (flags.values.len() as f64).sqrt(),
        )
    });
}

/// Rarely, a float is NaN.
fn percentile(t: Trial, percentiles: &[usize]) -> Result<()> {
    let spoil = |x: f64| if (1.0001..1.004).contains(&x) { f64::NAN } else { x };
    let mut draw =
        Draw::new(t, &[Bool, U8, U8, I8, U16, I32, U32, I64, F16, F32, F32, F64], 2000, spoil)?;
    let most = draw.trial.one_of(&[12, 60, 500]);
    let ((flags, origin), Draw { mut trial, x, a, mode, cval }) = (draw.footprint(most), draw);
    let percentile = trial.one_of(percentiles);
    let pick = |all: &[f64]| ranked(all, (all.len() * percentile / 100).min(all.len() - 1));
    let want = a.endless(mode, cval).filtered(&flags, &origin, pick);
    let window =
        Window::footprint(&trial.upload(&flags, Bool)?).mode(mode).cval(cval).origin(origin);
    trial.check_exact(&x.percentile_filter(percentile as f64, window)?, x.dtype(), &want)
}

#[test]
fn ranks_are_right() {
    check(|t| percentile(t, &[50, 50, 25, 75]));
}

#[test]
fn extremes_are_right() {
    check(|t| percentile(t, &[0, 100]));
}

#[test]
fn resampling_is_right() {
    check(|t| {
        let mut draw = Draw::new(t, &[U8, F32, F32, F64], 600, |x| x)?;
        let (size, Draw { trial: t, x, a, cval, .. }) = (draw.size(), &mut draw);
        let (rank, order) = (x.ndim(), t.one_of(&[0, 1, 3]));
        let mode = t.one_of(&[Reflect, Mirror, GridWrap, Nearest, GridConstant]);
        let prefilter = !matches!(mode, Nearest | GridConstant);
        let (matrix, shape) = (t.array(&[rank, rank + 1], F64), t.sizes(rank, 600));
        let known =
            if order == 3 && prefilter { a.endless(mode, 0.0).coefficients() } else { a.clone() };
        let want = Array::from_fn(&shape, |at| {
            let coordinate =
                |row: &[f64]| (0..rank).fold(row[rank], |sum, it| sum + row[it] * at[it] as f64);
            let point: Vec<_> = matrix.values.chunks(rank + 1).map(coordinate).collect();
            known.endless(mode, *cval).spline(order, &point)
        });
        let options = Affine::new().output_shape(shape).order(order).mode(mode).cval(*cval);
        let matrix = Tensor::from_slice(&matrix.values, &matrix.shape, &Device::cpu())?;
        let got = x.affine_transform(&matrix, options.prefilter(prefilter))?;
        t.check_above(&got, x.dtype().or_f32(), &want, size)
    });
}

#[test]
fn labels_are_right() {
    check(|t| {
        let Draw { mut trial, x, a, .. } = Draw::new(t, &[F32], 8000, |x| x)?;
        let (level, mut structure) =
            (trial.one_of(&[-1.75, -0.5, 0.0, 1.0]), trial.array(&vec![3; x.ndim()], Bool));
        let turned: Vec<_> = structure.values.iter().copied().rev().collect();
        structure.values.iter_mut().zip(turned).for_each(|(own, other)| *own = own.max(other));
        let want = a.map(|x| (x > level).into()).labelled(&structure);
        let (labels, count) =
            x.greater(level)?.label(Label::new().structure(&trial.upload(&structure, Bool)?))?;
        assert_eq!(count as f64, want.values.iter().copied().fold(0.0, f64::max));
        trial.check_exact(&labels, I32, &want)
    });
}

#[test]
fn distances_are_right() {
    check(|t| {
        let Draw { mut trial, x, a, .. } = Draw::new(t, &[F32], 1500, |x| x)?;
        let level = ranked(&a.values, a.values.len() / trial.one_of(&[3, 30, 3000]));
        let sampling: Vec<_> = (0..x.ndim()).map(|_| trial.one_of(&[1.0, 1.0, 0.3, 2.5])).collect();
        let want = a.map(|x| (x > level).into()).distances(&sampling);
        let got = x.greater(level)?.distance_transform_edt(Distance::new().sampling(sampling))?;
        trial.check_above(&got, F32, &want, 0.0)
    });
}
