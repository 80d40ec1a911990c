//! The one table of functions, for expressions and for Python. A row is a signature, as Python would write it, a
//! summary, and a call of the library.

use warploom::{Device, Tensor};

use crate::error::{Error, Fault, Result};
use crate::value::Value;
use crate::{image, network, stats, tensors};

/// A row of the table.
pub struct Function {
    signature: &'static str,
    summary: &'static str,
    may_wait: bool,
    pub(crate) run: Run,
}

#[derive(Clone, Copy)]
pub(crate) enum Run {
    /// In an expression, bare numbers give a bare number.
    Each(fn(&Call) -> Result<Tensor>),
    Whole(fn(&Call) -> Result<Tensor>),
    /// An expression keeps the first of the two.
    Pair(fn(&Call) -> Result<(Tensor, Value)>),
    /// What it gives is no tensor.
    Other(fn(&Call) -> Result<Value>),
}

/// The values of a function's parameters, in order.
pub(crate) struct Call<'a> {
    pub(crate) function: &'a Function,
    pub(crate) values: &'a [Value],
    pub(crate) device: &'a Device,
}

/// Every function.
pub fn functions() -> impl Iterator<Item = &'static Function> {
    [tensors::FUNCTIONS, network::FUNCTIONS, image::FUNCTIONS, stats::FUNCTIONS]
        .into_iter()
        .flatten()
}

macro_rules! rows {
    ($($name:ident: $run:ident -> $result:ty;)*) => {$(
        pub(crate) const fn $name(signature: &'static str, summary: &'static str, run: fn(&Call) -> Result<$result>) -> Function {
            Function { signature, summary, may_wait: false, run: Run::$run(run) }
        }
    )*};
}

rows! {
    each: Each -> Tensor;
    whole: Whole -> Tensor;
    pair: Pair -> (Tensor, Value);
    other: Other -> Value;
}

impl Function {
    pub(crate) const fn waiting(self) -> Self {
        Self { may_wait: true, ..self }
    }

    /// Its name and its parameters, as Python would declare them.
    pub fn signature(&self) -> &'static str {
        self.signature
    }

    /// Its name.
    pub fn name(&self) -> &'static str {
        self.signature.split('(').next().unwrap_or_default()
    }

    /// What it gives.
    pub fn summary(&self) -> &'static str {
        self.summary
    }

    /// Whether it is one of `scipy.ndimage`.
    pub fn is_for_images(&self) -> bool {
        image::FUNCTIONS.iter().any(|it| it.signature == self.signature)
    }

    /// Whether a call may wait for the device.
    pub fn may_wait(&self) -> bool {
        self.may_wait
    }

    /// Each parameter's name, and the text of its default. `*name` takes all positional arguments as a sequence,
    /// and `**name` all other keywords, as pairs of a name and a value.
    pub fn parameters(&self) -> impl Iterator<Item = (&'static str, Option<&'static str>)> {
        let list = self.signature[self.name().len() + 1..self.signature.len() - 1].split(", ");
        list.map(|parameter| {
            parameter
                .split_once('=')
                .map_or((parameter, None), |(name, default)| (name, Some(default)))
        })
    }

    /// Calls it with a value for each parameter. Numbers and the host's arrays go to `device`.
    pub fn call(&self, values: &[Value], device: &Device) -> std::result::Result<Value, Error> {
        let call = Call { function: self, values, device };
        let result = match self.run {
            Run::Each(run) | Run::Whole(run) => run(&call).map(Value::from),
            Run::Pair(run) => {
                run(&call).map(|(first, second)| Value::Sequence(vec![first.into(), second]))
            }
            Run::Other(run) => run(&call),
        };
        Ok(result.map_err(|fault| self.blame(fault))?)
    }

    /// Has the refusal of an argument show the signature.
    pub(crate) fn blame(&self, fault: Fault) -> Fault {
        match fault.message.starts_with("expected") {
            true => Fault { message: format!("{}: {}", self.signature, fault.message), ..fault },
            false => fault,
        }
    }
}

impl Call<'_> {
    /// The value of a parameter, if the function has it and it is not `None`.
    pub(crate) fn named(&self, name: &str) -> Option<&Value> {
        let place = self.function.parameters().position(|parameter| parameter.0 == name)?;
        Some(&self.values[place]).filter(|value| !matches!(value, Value::None))
    }

    pub(crate) fn tensor(&self, index: usize) -> Result<Tensor> {
        self.values[index].tensor(self.device)
    }
}
