//! What an expression's parts evaluate to, and their conversions to the library's arguments.

use std::sync::LazyLock;

use warploom::{
    Axes, DType, Device, Element, ErrorKind, Factor, Operand, Precision, Quantized, Scalar, Slice,
    Tensor,
};

use crate::error::{Error, Fault, Result};
use crate::labels::Labels;

/// For what only the host computes or reads.
pub(crate) static HOST: LazyLock<Device> = LazyLock::new(Device::cpu);

/// An argument or a result.
#[derive(Clone)]
pub enum Value {
    /// A tensor, which stays on its device.
    Tensor(Tensor, Labels),
    /// An array of the host's. As an operand it goes to the call's device, and as an option it is its numbers.
    Array(Tensor),
    /// What `quantize` gives.
    Quantized(Box<Quantized>),
    /// A number, `True` or `False`.
    Scalar(Scalar),
    /// A string.
    Text(String),
    /// Python's `None`.
    None,
    /// A list or a tuple.
    Sequence(Vec<Value>),
    /// A range or an ellipsis in an index.
    Slice(Slice),
}

impl From<Tensor> for Value {
    fn from(tensor: Tensor) -> Self {
        Self::Tensor(tensor, Labels::default())
    }
}

pub(crate) fn real(scalar: Scalar) -> f64 {
    match scalar {
        Scalar::Float(value) => value,
        Scalar::Int(value) => value as f64,
        _ => (scalar == Scalar::Bool(true)).into(),
    }
}

/// A tensor's elements, in row-major order.
fn numbers(tensor: &Tensor) -> Result<Vec<Scalar>> {
    fn read<T: Element + Into<Scalar>>(tensor: &Tensor) -> Result<Vec<Scalar>> {
        let values = tensor.to_device(&HOST)?.astype(T::DTYPE)?.to_vec::<T>()?;
        Ok(values.into_iter().map(Into::into).collect())
    }
    match tensor.dtype() {
        DType::Bool => read::<bool>(tensor),
        dtype if dtype.is_float() => read::<f64>(tensor),
        _ => read::<i64>(tensor),
    }
}

/// The dtype of a tensor that is written out as these numbers.
pub(crate) fn natural_dtype(numbers: &[Scalar]) -> DType {
    if numbers.is_empty() || numbers.iter().any(|number| matches!(number, Scalar::Float(_))) {
        DType::F32
    } else if numbers.iter().all(|number| matches!(number, Scalar::Bool(_))) {
        DType::Bool
    } else {
        DType::I64
    }
}

impl Value {
    /// For a value of the wrong type.
    pub(crate) fn refusal(&self, wanted: &str) -> Fault {
        Fault { kind: Some(ErrorKind::DType), ..self.unfit(wanted) }
    }

    pub(crate) fn unfit(&self, wanted: &str) -> Fault {
        let found = match self {
            Self::Tensor(..) => "a tensor".into(),
            Self::Array(_) => "an array".into(),
            Self::Quantized(_) => {
                "quantized weights, which can only be the right operand of matmul or linear, or be dequantized".into()
            }
            Self::Scalar(Scalar::Bool(value)) => if *value { "True" } else { "False" }.into(),
            Self::Scalar(Scalar::Int(value)) => value.to_string(),
            Self::Scalar(scalar) => format!("{:?}", real(*scalar)),
            Self::Text(text) => format!("{text:?}"),
            Self::None => "None".into(),
            Self::Sequence(_) => "a sequence".into(),
            Self::Slice(_) => "a slice".into(),
        };
        Fault::new(format!("expected {wanted}, not {found}"))
    }

    /// It as a tensor of `dtype`, if there is one. What is not a tensor yet goes to `device`.
    pub fn to_tensor(
        &self,
        dtype: Option<DType>,
        device: &Device,
    ) -> std::result::Result<Tensor, Error> {
        Ok(self.tensor_as(dtype, device)?)
    }

    /// Numbers, and sequences of them, become `f32`, `i64` or `bool`.
    pub(crate) fn tensor(&self, device: &Device) -> Result<Tensor> {
        self.tensor_as(None, device)
    }

    /// With a `dtype`, written numbers go to it without passing through `f32`.
    pub(crate) fn tensor_as(&self, dtype: Option<DType>, device: &Device) -> Result<Tensor> {
        let cast = |tensor: &Tensor| tensor.astype(dtype.unwrap_or(tensor.dtype()));
        match self {
            Self::Tensor(tensor, _) => return Ok(cast(tensor)?),
            Self::Array(array) => return Ok(cast(array)?.to_device(device)?),
            Self::Sequence(items) if self.has_tensor() => {
                let row = |item: &Self| Ok(item.tensor_as(dtype, device)?.slice(Slice::NewAxis)?);
                return Ok(Tensor::concatenate(
                    &items.iter().map(row).collect::<Result<Vec<_>>>()?,
                    0,
                )?);
            }
            _ => {}
        }
        let mut numbers = Vec::new();
        let shape = self.flatten(&mut numbers)?;
        let natural = natural_dtype(&numbers);
        let whole = |number: &Scalar| {
            if let Scalar::Int(value) = *number { value } else { real(*number) as i64 }
        };
        let written = match natural {
            DType::F32 if dtype == Some(DType::F64) => Tensor::from_slice(
                &numbers.iter().map(|&n| real(n)).collect::<Vec<_>>(),
                shape,
                device,
            ),
            DType::F32 if dtype.is_some_and(|it| !it.is_float()) => {
                let wide: Vec<_> = numbers.iter().map(|&n| real(n)).collect();
                let cast =
                    Tensor::from_slice(&wide, shape, &HOST)?.astype(dtype.unwrap_or(natural))?;
                cast.to_device(device)
            }
            DType::F32 => Tensor::from_slice(
                &numbers.iter().map(|&n| real(n) as f32).collect::<Vec<_>>(),
                shape,
                device,
            ),
            _ => Tensor::from_slice(&numbers.iter().map(whole).collect::<Vec<_>>(), shape, device),
        };
        Ok(written?.astype(dtype.unwrap_or(natural))?)
    }

    /// Whether it is a tensor or an array, or has one at any depth.
    fn has_tensor(&self) -> bool {
        match self {
            Self::Sequence(items) => items.iter().any(Self::has_tensor),
            other => matches!(other, Self::Tensor(..) | Self::Array(_)),
        }
    }

    /// Appends the numbers in row-major order, and gives their shape.
    fn flatten(&self, numbers: &mut Vec<Scalar>) -> Result<Vec<usize>> {
        match self {
            Self::Scalar(scalar) => {
                numbers.push(*scalar);
                Ok(Vec::new())
            }
            Self::Sequence(items) => {
                let shapes =
                    items.iter().map(|item| item.flatten(numbers)).collect::<Result<Vec<_>>>()?;
                if shapes.iter().any(|shape| *shape != shapes[0]) {
                    return Err(Fault::new("the rows of this sequence differ in length"));
                }
                Ok([items.len()]
                    .into_iter()
                    .chain(shapes.into_iter().next().unwrap_or_default())
                    .collect())
            }
            _ => Err(self.refusal("a tensor or a number")),
        }
    }

    pub(crate) fn operand(&self, device: &Device) -> Result<Operand> {
        if let Self::Scalar(scalar) = *self {
            Ok(scalar.into())
        } else {
            Ok(self.tensor(device)?.into())
        }
    }

    pub(crate) fn factor(&self, device: &Device) -> Result<Factor> {
        Ok(if let Self::Quantized(weights) = self {
            (&**weights).into()
        } else {
            self.tensor(device)?.into()
        })
    }

    fn number(&self) -> Option<Scalar> {
        match self {
            Self::Scalar(scalar) => Some(*scalar),
            Self::Array(array) if array.ndim() == 0 => numbers(array).ok()?.pop(),
            _ => None,
        }
    }

    pub(crate) fn scalar(&self) -> Result<Scalar> {
        self.number().ok_or_else(|| self.refusal("a number"))
    }

    pub(crate) fn integer(&self) -> Result<isize> {
        match self.number() {
            Some(Scalar::Int(value)) => Ok(value as isize),
            _ => Err(self.refusal("an integer")),
        }
    }

    pub(crate) fn size(&self) -> Result<usize> {
        usize::try_from(self.integer()?).map_err(|_| self.unfit("an integer that is not negative"))
    }

    pub(crate) fn flag(&self) -> Result<bool> {
        match self.number() {
            Some(Scalar::Bool(value)) => Ok(value),
            Some(Scalar::Int(value @ (0 | 1))) => Ok(value == 1),
            _ => Err(self.refusal("True or False")),
        }
    }

    pub(crate) fn text(&self) -> Result<&str> {
        if let Self::Text(text) = self { Ok(text) } else { Err(self.refusal("a string")) }
    }

    pub(crate) fn dtype(&self) -> Result<DType> {
        Ok(self.text()?.parse()?)
    }

    pub(crate) fn precision(&self) -> Result<Precision> {
        match self {
            Self::Text(mode) if mode == "exact" => Ok(Precision::Exact),
            Self::Text(mode) if mode == "tf32" => Ok(Precision::Tf32),
            Self::Text(mode) if mode == "bf16" => Ok(Precision::BF16),
            Self::Scalar(error @ (Scalar::Int(_) | Scalar::Float(_))) => {
                Ok(Precision::Within(real(*error)))
            }
            other => Err(other.unfit("'exact', 'tf32', 'bf16' or a relative error")),
        }
    }

    /// A sequence's items, or any other value alone.
    pub(crate) fn items(&self) -> &[Self] {
        if let Self::Sequence(items) = self { items } else { std::slice::from_ref(self) }
    }

    /// What `read` makes of each item of a list, for which it may wait, or of any other value alone.
    pub(crate) fn each<T>(&self, read: impl Fn(&Self) -> Result<T>) -> Result<Vec<T>> {
        match self {
            Self::Tensor(tensor, _) | Self::Array(tensor) if tensor.ndim() <= 1 => {
                numbers(tensor)?.into_iter().map(|it| read(&Self::Scalar(it))).collect()
            }
            _ => self.items().iter().map(read).collect(),
        }
    }

    pub(crate) fn integers(&self) -> Result<Vec<isize>> {
        self.each(Self::integer)
    }

    /// Whether it is a sequence or a vector.
    pub(crate) fn is_list(&self) -> bool {
        matches!(self, Self::Sequence(_))
            || matches!(self, Self::Tensor(tensor, _) | Self::Array(tensor) if tensor.ndim() == 1)
    }

    pub(crate) fn reals(&self) -> Result<Vec<f64>> {
        self.each(|it| it.scalar().map(real))
    }

    pub(crate) fn shape(&self) -> Result<Vec<usize>> {
        self.each(Self::size)
    }

    /// `None` is all of them.
    pub(crate) fn axes(&self) -> Result<Axes> {
        Ok(self.optional(Self::integers)?.map_or((..).into(), Axes::from))
    }

    pub(crate) fn optional<T>(
        &self,
        convert: impl FnOnce(&Self) -> Result<T>,
    ) -> Result<Option<T>> {
        if let Self::None = self { Ok(None) } else { convert(self).map(Some) }
    }

    pub(crate) fn slice(&self) -> Result<Slice> {
        match *self {
            Self::Slice(slice) => Ok(slice),
            Self::None => Ok(Slice::NewAxis),
            Self::Tensor(..) | Self::Sequence(_) => {
                Err(Fault::new("an index is an integer or a slice; to pick by a tensor, use take"))
            }
            _ => self.integer().map(Slice::At),
        }
    }
}
