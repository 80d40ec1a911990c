//! To and from the `ndarray` crate's arrays.

use ndarray::{Array, AsArray, Dimension};

use super::Tensor;
use crate::device::Device;
use crate::dtype::Element;
use crate::error::{Result, error};

impl Tensor {
    /// A tensor of an array's or a view's values, whatever its dimension and its strides. It needs
    /// the cargo feature `ndarray`.
    ///
    /// ```
    /// use ndarray::{Array2, array};
    /// use warploom::{Device, Tensor};
    ///
    /// let array = array![[1.0f32, 2.0], [3.0, 4.0]];
    /// let x = Tensor::from_ndarray(array.t(), &Device::best()?)?;
    /// let doubled: Array2<f32> = (x * 2).to_ndarray()?;
    /// assert_eq!(doubled, array![[2.0, 6.0], [4.0, 8.0]]);
    /// # Ok::<(), warploom::Error>(())
    /// ```
    pub fn from_ndarray<'a, T: Element, D: Dimension>(
        array: impl AsArray<'a, T, D>,
        device: &Device,
    ) -> Result<Self> {
        let view = array.into();
        let upload = |values: &[T]| {
            Self::upload(bytemuck::cast_slice(values), T::DTYPE, view.shape(), device)
        };
        let gathered = || {
            // A broadcast view may stand for more than the host can hold.
            let mut values = Vec::new();
            values
                .try_reserve_exact(view.len())
                .map_err(|_| error!(OutOfMemory, "the host cannot hold {:?}", view.shape()))?;
            view.iter().for_each(|&value| values.push(value));
            upload(&values)
        };
        view.as_slice().map_or_else(gathered, upload).map_err(|e| e.of("from_ndarray"))
    }

    /// The values as an array, whose element type and number of axes must be the tensor's own. It
    /// needs the cargo feature `ndarray`.
    ///
    /// ```
    /// use ndarray::{Array2, array};
    /// # let device = warploom::Device::cpu();
    ///
    /// let x = warploom::Tensor::from_slice(&[1, 2, 3, 4], [2, 2], &device)?;
    /// let matrix: Array2<i32> = x.to_ndarray()?;
    /// assert_eq!(matrix, array![[1, 2], [3, 4]]);
    /// # Ok::<(), warploom::Error>(())
    /// ```
    #[track_caller]
    pub fn to_ndarray<T: Element, D: Dimension>(&self) -> Result<Array<T, D>> {
        let mismatch = |_| {
            error!(
                Shape,
                "to_ndarray: the shape {:?} does not have {} axes",
                self.shape(),
                D::NDIM.unwrap_or(0)
            )
        };
        Array::from_shape_vec(self.shape(), self.to_vec()?)
            .and_then(Array::into_dimensionality)
            .map_err(mismatch)
    }
}

#[cfg(test)]
mod tests {
    use ndarray::{Array, Array0, Array1, Array2, ArrayD, Ix3, arr0, s};

    use crate::testing::devices;
    use crate::{ErrorKind, Tensor};

    #[test]
    fn any_view_goes_in_and_an_array_comes_out() {
        let array = Array::from_iter(0..60).into_shape_with_order((3, 4, 5)).unwrap();
        let row = array.slice(s![..1, ..1, ..]);
        let views = [
            array.view(),
            array.t(),
            array.slice(s![..;-1, 1.., ..;2]),
            array.slice(s![.., ..0, ..]),
            row.broadcast((2, 3, 5)).unwrap(),
        ];
        for device in devices() {
            for view in views {
                assert_eq!(
                    Tensor::from_ndarray(view, &device).unwrap().to_ndarray::<i32, Ix3>().unwrap(),
                    view
                );
            }
            let any: ArrayD<i32> = Tensor::from_ndarray(&array.clone().into_dyn(), &device)
                .unwrap()
                .t()
                .to_ndarray()
                .unwrap();
            assert_eq!(any, array.t().into_dyn());
            let one: Array0<bool> =
                Tensor::from_ndarray(&arr0(true), &device).unwrap().to_ndarray().unwrap();
            assert_eq!(one, arr0(true));
        }
    }

    #[test]
    fn a_wrong_type_or_rank_is_refused() {
        let x = Tensor::from_ndarray(&Array1::<f32>::zeros(3), &crate::Device::cpu()).unwrap();
        assert_eq!(
            x.to_ndarray::<f32, _>().map(|_: Array2<_>| ()).unwrap_err().kind(),
            ErrorKind::Shape
        );
        assert_eq!(
            x.to_ndarray::<f64, _>().map(|_: Array1<_>| ()).unwrap_err().kind(),
            ErrorKind::DType
        );
    }
}
