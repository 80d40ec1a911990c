//! A tensor's values as text, laid out and abridged as NumPy does.

use std::fmt;

use super::Tensor;
use crate::dtype::DType;
use crate::error::Result;
use crate::layout::Layout;

/// Above this many elements, long axes show only their edges.
const THRESHOLD: usize = 1000;
const EDGE: usize = 3;
const LINE_WIDTH: usize = 75;

/// Evaluates the tensor. If that fails, the text is the error.
impl fmt::Display for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match text(self) {
            Ok(text) => f.write_str(&text),
            Err(error) => write!(f, "<{error}>"),
        }
    }
}

fn text(tensor: &Tensor) -> Result<String> {
    if tensor.size() == 0 {
        return Ok("[]".into());
    }
    let abridged = |size: usize| tensor.size() > THRESHOLD && size > 2 * EDGE;
    // An abridged axis becomes two: which end, and the place within it. Only those are fetched.
    let whole = &tensor.view.layout;
    let mut shown = Layout { shape: Default::default(), strides: Default::default(), ..*whole };
    for (&size, &stride) in whole.shape.iter().zip(&whole.strides).filter(|axis| *axis.0 > 1) {
        if abridged(size) {
            shown.shape.push(2);
            shown.strides.push(stride * (size - EDGE) as isize);
        }
        shown.shape.push(if abridged(size) { EDGE } else { size });
        shown.strides.push(stride);
    }
    let cells = tensor.viewed(shown).cells()?;
    let axes: Vec<_> = tensor.shape().iter().map(|&size| (abridged(size), size)).collect();
    let mut text = String::new();
    nest(&mut text, &axes, &cells, 0);
    Ok(text)
}

impl Tensor {
    /// Each element's text, all of one width.
    pub(crate) fn cells(&self) -> Result<Vec<String>> {
        fn plain<T: ToString>(values: Vec<T>) -> Vec<String> {
            values.iter().map(T::to_string).collect()
        }
        let cells = match self.dtype() {
            DType::Bool => plain(
                self.to_vec::<bool>()?.iter().map(|&x| if x { "True" } else { "False" }).collect(),
            ),
            DType::I64 => plain(self.to_vec::<i64>()?),
            DType::U32 => plain(self.to_vec::<u32>()?),
            DType::F64 => floats(&self.to_vec::<f64>()?, 8),
            dtype if dtype.is_float() => {
                // By way of the shortest text that tells an f32, so that 0.1 shows as 0.1.
                let values = self.converted("display", DType::F32)?.to_vec::<f32>()?;
                let values: Vec<f64> =
                    values.iter().map(|x| x.to_string().parse().unwrap_or(f64::NAN)).collect();
                floats(&values, if dtype == DType::F32 { 8 } else { 4 })
            }
            _ => plain(self.converted("display", DType::I32)?.to_vec::<i32>()?),
        };
        let width = cells.iter().map(String::len).max().unwrap_or(0);
        Ok(cells.iter().map(|cell| format!("{cell:>width$}")).collect())
    }
}

/// In one notation, with the fewest decimals, up to `precision`, that lose nothing more.
fn floats(values: &[f64], precision: usize) -> Vec<String> {
    let sizes = || values.iter().map(|x| x.abs()).filter(|x| x.is_finite() && *x > 0.0);
    let (least, most) = (sizes().fold(f64::MAX, f64::min), sizes().fold(0.0, f64::max));
    let scientific = most >= 1e8 || least < 1e-4;
    let text = |x: f64, decimals: usize| {
        if scientific { format!("{x:.decimals$e}") } else { format!("{x:.decimals$}") }
    };
    let needed = |x: f64| {
        let full = text(x, precision).parse::<f64>().ok();
        (1..precision).find(|&decimals| text(x, decimals).parse().ok() == full).unwrap_or(precision)
    };
    let decimals = sizes().map(needed).max().unwrap_or(1);
    values.iter().map(|&x| if x.is_nan() { "nan".into() } else { text(x, decimals) }).collect()
}

/// `axes` tell whether each is abridged, and its full size.
fn nest(text: &mut String, axes: &[(bool, usize)], cells: &[String], depth: usize) {
    let Some((&(abridged, size), inner)) = axes.split_first() else {
        return text.push_str(&cells[0]);
    };
    let separate = |text: &mut String, next: usize| {
        let line = text.len() - text.rfind('\n').map_or(0, |end| end + 1);
        if inner.is_empty() && line + next + 1 < LINE_WIDTH {
            return text.push(' ');
        }
        text.push_str(&"\n".repeat(inner.len().max(1)));
        text.push_str(&" ".repeat(depth + 1));
    };
    text.push('[');
    for (index, part) in
        cells.chunks(cells.len() / if abridged { 2 * EDGE } else { size }).enumerate()
    {
        if abridged && index == EDGE {
            separate(text, 3);
            text.push_str("...");
        }
        if index > 0 {
            separate(text, part[0].len());
        }
        nest(text, inner, part, depth + 1);
    }
    text.push(']');
}

#[cfg(test)]
mod tests {
    use crate::{DType, Device, Tensor};

    #[test]
    fn values_print_as_numpy_lays_them_out() {
        let device = Device::cpu();
        let floats = Tensor::from_slice(&[0.1f32, -2.25, f32::NAN, 10.0], [2, 2], &device).unwrap();
        assert_eq!(floats.to_string(), "[[ 0.10 -2.25]\n [  nan 10.00]]");
        assert_eq!(floats.greater(0).unwrap().slice(0).unwrap().to_string(), "[ True False]");
        assert_eq!((floats.slice((0, 0)).unwrap() * 1e-6).to_string(), "1.0e-7");

        let long = device.arange(0, 2000, 1, DType::I32).unwrap();
        assert_eq!(long.to_string(), "[   0    1    2 ... 1997 1998 1999]");
        let tall = long.reshape([1000, 2]).unwrap().to_string();
        assert!(
            tall.starts_with("[[   0    1]\n [   2    3]\n [   4    5]\n ...\n [1994 1995]"),
            "{tall}"
        );
    }
}
