//! What an expression's parts evaluate to, and their conversions to the library's arguments.

use warploom::{Axes, DType, Device, Factor, Operand, Precision, Quantized, Scalar, Slice, Tensor};

use crate::error::{Fault, Result};
use crate::labels::Labels;

#[derive(Clone)]
pub(crate) enum Value {
    Tensor(Tensor, Labels),
    Quantized(Box<Quantized>),
    Scalar(Scalar),
    Text(String),
    None,
    Sequence(Vec<Value>),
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

/// The dtype of a tensor that is written out as these numbers.
fn natural_dtype(numbers: &[Scalar]) -> DType {
    if numbers.is_empty() || numbers.iter().any(|number| matches!(number, Scalar::Float(_))) {
        DType::F32
    } else if numbers.iter().all(|number| matches!(number, Scalar::Bool(_))) {
        DType::Bool
    } else {
        DType::I64
    }
}

impl Value {
    pub(crate) fn refusal(&self, wanted: &str) -> Fault {
        let found = match self {
            Self::Tensor(..) => "a tensor".into(),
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

    /// Numbers, and sequences of them, become `f32`, `i64` or `bool`.
    pub(crate) fn tensor(&self, device: &Device) -> Result<Tensor> {
        self.tensor_as(None, device)
    }

    /// With a `dtype`, written numbers go to it without passing through `f32`.
    pub(crate) fn tensor_as(&self, dtype: Option<DType>, device: &Device) -> Result<Tensor> {
        if let Self::Tensor(tensor, _) = self {
            return Ok(tensor.astype(dtype.unwrap_or(tensor.dtype()))?);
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
            DType::F32 => Tensor::from_slice(
                &numbers.iter().map(|&n| real(n) as f32).collect::<Vec<_>>(),
                shape,
                device,
            ),
            _ => Tensor::from_slice(&numbers.iter().map(whole).collect::<Vec<_>>(), shape, device),
        };
        Ok(written?.astype(dtype.unwrap_or(natural))?)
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
            Self::Tensor(..) => {
                Err(Fault::new("a sequence of tensors is not a tensor; join them with concatenate"))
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

    pub(crate) fn scalar(&self) -> Result<Scalar> {
        if let Self::Scalar(scalar) = *self { Ok(scalar) } else { Err(self.refusal("a number")) }
    }

    pub(crate) fn integer(&self) -> Result<isize> {
        if let Self::Scalar(Scalar::Int(value)) = *self {
            Ok(value as isize)
        } else {
            Err(self.refusal("an integer"))
        }
    }

    pub(crate) fn size(&self) -> Result<usize> {
        usize::try_from(self.integer()?)
            .map_err(|_| self.refusal("an integer that is not negative"))
    }

    pub(crate) fn flag(&self) -> Result<bool> {
        if let Self::Scalar(Scalar::Bool(value)) = *self {
            Ok(value)
        } else {
            Err(self.refusal("True or False"))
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
            other => Err(other.refusal("'exact', 'tf32', 'bf16' or a relative error")),
        }
    }

    /// A sequence's items, or any other value alone.
    pub(crate) fn items(&self) -> &[Self] {
        if let Self::Sequence(items) = self { items } else { std::slice::from_ref(self) }
    }

    pub(crate) fn integers(&self) -> Result<Vec<isize>> {
        self.items().iter().map(Self::integer).collect()
    }

    /// Whether it is a sequence or a vector.
    pub(crate) fn is_list(&self) -> bool {
        matches!(self, Self::Sequence(_))
            || matches!(self, Self::Tensor(tensor, _) if tensor.ndim() == 1)
    }

    /// The numbers of a list, for which it may wait, or one number alone.
    pub(crate) fn reals(&self) -> Result<Vec<f64>> {
        match self {
            Self::Tensor(tensor, _) if tensor.ndim() <= 1 => {
                Ok(tensor.to_device(&Device::cpu())?.astype(DType::F64)?.to_vec()?)
            }
            _ => self.items().iter().map(|it| it.scalar().map(real)).collect(),
        }
    }

    pub(crate) fn shape(&self) -> Result<Vec<usize>> {
        self.items().iter().map(Self::size).collect()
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
