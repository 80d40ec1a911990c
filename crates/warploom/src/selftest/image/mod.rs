//! Image processing: a case for each kernel, on images of a few tiles.

pub(crate) mod plain;

use self::plain::{bell, ranked};
use super::array::Array;
use super::{Table, Trial};
use crate::DType::{self, *};
use crate::image::Boundary::*;
use crate::image::{Affine, Distance, Filter, Gaussian, Label, Morphology, Window, Zoom};
use crate::{Result, Tensor};

/// The size of a pixel. A weighted sum has the rounding of its pixels even where they cancel.
fn size(dtype: DType) -> f64 {
    if dtype.is_float() { 1.0 } else { 50.0 }
}

/// An image that, if it can, has a NaN and both infinities.
fn spoiled(t: &mut Trial, shape: &[usize], dtype: DType) -> Result<(Tensor, Array)> {
    let mut a = t.array(shape, dtype);
    if dtype.is_float() {
        let count = a.values.len();
        (a.values[count / 2], a.values[1]) = (f64::NAN, f64::INFINITY);
        a.values[count - 1] = f64::NEG_INFINITY;
    }
    Ok((t.upload(&a, dtype)?, a))
}

pub(super) fn cases(table: &mut Table) {
    linear(table);
    order(table);
    geometry(table);
}

fn linear(table: &mut Table) {
    table.add("image/gaussian", &[U8, F32], |t, dtype| {
        let (x, a) = t.input(&[70, 140], dtype)?;
        let want = a.endless(Reflect, 0.0).passed(&[(0, bell(1.0, true)), (1, bell(0.7, false))]);
        let got = x.gaussian_filter(Gaussian::sigma([1.0, 0.7]).order([1, 0]))?;
        t.check_above(&got, F32, &want, size(dtype))
    });
    table.add("image/gaussian wider than a view", &[F32], |t, dtype| {
        let (x, a) = t.awkward(&[11, 13], dtype)?;
        let want = a.endless(Mirror, 0.0).passed(&[(0, bell(8.5, false)), (1, bell(8.5, false))]);
        t.check_above(&x.gaussian_filter(Gaussian::sigma(8.5).mode(Mirror))?, dtype, &want, 1.0)
    });
    table.add("image/sobel of a volume, fused", &[F16], |t, dtype| {
        let ((x, a), smooth) = (t.input(&[5, 9, 12], dtype)?, vec![0.25, 0.5, 0.25]);
        let passes = [(1, vec![-1.0, 0.0, 1.0]), (0, smooth.clone()), (2, smooth)];
        let want = a.map(f64::abs).endless(Wrap, 0.0).passed(&passes);
        t.check(&(x.abs()?.sobel(1, Wrap)? / 16), dtype, &want)
    });
    table.add("image/correlate", &[F32, F64], |t, dtype| {
        let ((x, a), mut w) = (spoiled(t, &[37, 70], dtype)?, t.array(&[3, 4], dtype));
        w.values[5] = 0.0;
        let options = Filter::new().mode(Constant).cval(0.5).origin([1, -2]);
        let want = a.endless(Constant, 0.5).correlated(&w, &[1, -2]);
        t.check(&x.correlate(&t.upload(&w, dtype)?, options)?, dtype, &want)
    });
    table.add("image/own function", &[F32], |t, dtype| {
        let (x, a) = t.input(&[20, 70], dtype)?;
        let body = "var sum = 0.0;
            for (var i = 1; i < COUNT; i++) { sum += f32(i) * abs(values[i] - values[0]); }
            return sum;";
        let spread = |all: &[f64]| (1..6).map(|i| i as f64 * (all[i] - all[0]).abs()).sum();
        let want = a.endless(Nearest, 0.0).filtered(&Array::filled(&[2, 3], 1.0), &[], spread);
        t.check(&x.generic_filter(body, Window::size([2, 3]).mode(Nearest))?, dtype, &want)
    });
}

fn order(table: &mut Table) {
    let mut boxes = |name, dtypes, shape: [usize; 2], window: [usize; 2], percentile: usize| {
        table.add(name, dtypes, move |t, dtype| {
            let ((x, a), count) = (spoiled(t, &shape, dtype)?, window[0] * window[1]);
            let pick = |all: &[f64]| ranked(all, (count * percentile / 100).min(count - 1));
            let want = a.endless(Reflect, 0.0).filtered(&Array::filled(&window, 1.0), &[], pick);
            t.check_exact(&x.percentile_filter(percentile as f64, window)?, dtype, &want)
        });
    };
    boxes("image/median by a network", &[U16, F32], [37, 140], [3, 3], 50);
    boxes("image/median by a histogram", &[U8], [40, 44], [8, 9], 50);
    boxes("image/percentile by a search", &[F32], [24, 30], [14, 15], 20);
    boxes("image/short maximum", &[I16, F32], [70, 75], [6, 5], 100);
    boxes("image/long minimum", &[F32], [90, 7], [67, 1], 0);

    table.add("image/grey dilation", &[U8], |t, dtype| {
        let ((x, a), (heights, h)) = (t.input(&[9, 21, 3], dtype)?, t.input(&[3, 3], dtype)?);
        let lifted = |all: &[f64]| {
            all.iter().zip(h.values.iter().rev()).map(|(x, h)| 2.0 * x + h).fold(0.0, f64::max)
        };
        let want = a.endless(Reflect, 0.0).filtered(&Array::filled(&[3, 3, 1], 1.0), &[], lifted);
        let got = (x * 2).grey_dilation(Window::size(3).structure(&heights).axes([0, 1]))?;
        t.check_exact(&got, dtype, &want.map(|x| x.min(255.0)))
    });
    table.one("image/binary erosion", |t| {
        let (x, a) = t.input(&[6, 9, 20], F32)?;
        let cross =
            Array::from_fn(&[3; 3], |at| (at.iter().filter(|&&it| it == 1).count() > 1).into());
        let all = |pixels: &[f64]| pixels.iter().all(|&x| x > -1.5).into();
        let want = a.endless(Constant, 0.0).filtered(&cross, &[], all);
        let got = x.greater(-1.5)?.binary_erosion(Morphology::new().border_value(true))?;
        t.check_exact(&got, Bool, &want)
    });
}

fn geometry(table: &mut Table) {
    table.add("image/linear affine transform", &[F32, F64], |t, dtype| {
        let (x, a) = t.input(&[30, 41], dtype)?;
        let matrix = Tensor::from_slice(&[0.9, 0.4, -0.3, 1.1], [2, 2], &crate::Device::cpu())?;
        let want = Array::from_fn(&[70, 45], |at| {
            let [y, x] = [at[0] as f64, at[1] as f64];
            a.endless(Reflect, 0.0).spline(1, &[0.9 * y + 0.4 * x - 7.25, 1.1 * x - 0.3 * y + 2.0])
        });
        let options = Affine::new().offset([-7.25, 2.0]).output_shape([70, 45]).order(1);
        t.check_above(&x.affine_transform(&matrix, options.mode(Reflect))?, dtype, &want, 1.0)
    });
    table.add("image/cubic zoom", &[F32], |t, dtype| {
        let (x, a) = t.input(&[19], dtype)?;
        let coefficients = a.endless(Mirror, 0.0).coefficients();
        let spline = |at: &[usize]| {
            coefficients.endless(Mirror, 0.0).spline(3, &[at[0] as f64 * 18.0 / 56.0])
        };
        t.check(&x.zoom(Zoom::by(3.0))?, dtype, &Array::from_fn(&[57], spline))
    });
    table.one("image/label", |t| {
        let ((x, a), (square, s)) = (
            t.input(&[130, 100], F32)?,
            (t.device.ones([3, 3], Bool)?, Array::filled(&[3, 3], 1.0)),
        );
        let want = a.map(|x| (x > 0.4).into()).labelled(&s);
        let (labels, count) = x.greater(0.4)?.label(Label::new().structure(&square))?;
        t.check_exact(&labels, I32, &want)?;
        t.check_exact(
            &t.device.full([], count, I32)?,
            I32,
            &want.reduced(&[0, 1], |all| ranked(all, all.len() - 1)).reshaped(&[]),
        )
    });
    table.one("image/distance", |t| {
        let (x, a) = t.input(&[70, 23], F32)?;
        let want = a.map(|x| (x > -1.95).into()).distances(&[0.5, 1.25]);
        let got =
            x.greater(-1.95)?.distance_transform_edt(Distance::new().sampling([0.5, 1.25]))?;
        t.check_above(&got, F32, &want, 0.0)
    });
}
