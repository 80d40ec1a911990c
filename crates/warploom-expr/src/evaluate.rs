//! Walks a parsed expression, making the library's lazy calls.

use std::collections::HashMap;

use warploom::io::Table;
use warploom::{Device, Slice, Tensor};

use crate::error::{Fault, Result, suggestion};
use crate::labels::{self, Labels};
use crate::operators;
use crate::parser::{Argument, Kind, Link, Node, parse};
use crate::table::{Call, Function, Run, functions};
use crate::value::Value;
use crate::{Input, Inputs};

pub(crate) fn evaluate(tree: &Node, inputs: &Inputs, device: &Device) -> Result<Table> {
    let value = Evaluator { inputs, device, moved: HashMap::new() }.value(tree)?;
    // Stacking them would round the indices of a pair such as top_k's.
    if let Value::Sequence(items) = &value
        && let [Value::Tensor(first, _), Value::Tensor(second, _)] = &items[..]
        && first.dtype().is_float() != second.dtype().is_float()
    {
        let (first, second) = (first.dtype(), second.dtype());
        return Err(Fault::new(format!(
            "the result is a pair, of {first} and {second}; pick [0] or [1]"
        )));
    }
    Ok(value.labels().table(value.tensor(device)?)?)
}

struct Evaluator<'a> {
    inputs: &'a Inputs,
    device: &'a Device,
    /// The inputs that are on the device, by name and place in their file.
    moved: HashMap<(&'a str, usize), Tensor>,
}

impl Evaluator<'_> {
    fn value(&mut self, node: &Node) -> Result<Value> {
        self.compute(&node.kind).map_err(|fault| fault.at(&node.span))
    }

    fn compute(&mut self, kind: &Kind) -> Result<Value> {
        match kind {
            Kind::Constant(value) => Ok(value.clone()),
            Kind::Name(name) => self.input(name, None),
            Kind::Sequence(items) => items
                .iter()
                .map(|item| self.value(item))
                .collect::<Result<_>>()
                .map(Value::Sequence),
            Kind::Range(parts) => {
                let [start, stop, step] = parts.each_ref().map(|part| match part {
                    Some(part) => self.value(part)?.optional(Value::integer),
                    None => Ok(None),
                });
                Ok(Value::Slice(Slice::Range(start?, stop?, step?.unwrap_or(1))))
            }
            Kind::Unary(operator, operand) => {
                operators::unary(operator, self.value(operand)?, self.device)
            }
            Kind::Chain(first, links) => {
                let (mut value, links) = match (&first.kind, &links[..]) {
                    (Kind::Name(name), [(Link::Index(index), _), rest @ ..])
                        if key(index).is_some()
                            && self.inputs.get(name).is_some_and(|it| !it.is_table()) =>
                    {
                        (self.input(name, key(index))?, rest)
                    }
                    _ => (self.value(first)?, &links[..]),
                };
                for (link, span) in links {
                    value = self.link(value, link).map_err(|fault| fault.at(span))?;
                }
                Ok(value)
            }
            Kind::Call(name, arguments) => self.call(name, arguments),
        }
    }

    fn input(&mut self, name: &str, key: Option<&str>) -> Result<Value> {
        let Some((name, Input { tensors, columns })) = self.inputs.get_key_value(name) else {
            let hint = suggestion(name, self.inputs.keys().map(String::as_str));
            let hint =
                if hint.is_empty() { format!("; give it a file, as {name}=FILE") } else { hint };
            return Err(Fault::new(format!("unknown name {name:?}{hint}")));
        };
        let keys = || tensors.iter().map(|(key, _)| key.as_str());
        let place = match key {
            Some(key) => keys().position(|known| known == key),
            None => (tensors.len() == 1).then_some(0),
        };
        let place = place.ok_or_else(|| match (key, keys().next()) {
            (Some(key), _) => {
                Fault::new(format!("{name} has no tensor {key:?}{}", suggestion(key, keys())))
            }
            (None, Some(first)) => Fault::new(format!(
                "{name} holds {} tensors; pick one, as {name}['{first}']",
                tensors.len()
            )),
            (None, None) => Fault::new(format!("{name} holds no tensor")),
        })?;
        let slot = (name.as_str(), place);
        if !self.moved.contains_key(&slot) {
            self.moved.insert(slot, tensors[place].1.to_device(self.device)?);
        }
        let tensor = self.moved[&slot].clone();
        let labels = Labels::of(&tensor, [None, columns.clone()]);
        Ok(Value::Tensor(tensor, labels))
    }

    fn link(&mut self, value: Value, link: &Link) -> Result<Value> {
        match link {
            Link::Binary(operator, right) => {
                operators::binary(operator, value, self.value(right)?, self.device)
            }
            Link::Index(index) => self.index(value, index),
            Link::Attribute(name) => {
                let sizes = |shape: &[usize]| {
                    Value::Sequence(shape.iter().map(|&size| Value::Scalar(size.into())).collect())
                };
                match (name.as_str(), &value) {
                    ("T", Value::Quantized(weights)) => Ok(Value::Quantized(weights.t().into())),
                    ("T", _) => {
                        Ok(Value::Tensor(value.tensor(self.device)?.t(), value.labels().reversed()))
                    }
                    ("shape", Value::Quantized(weights)) => Ok(sizes(weights.shape())),
                    ("shape", _) => Ok(sizes(value.tensor(self.device)?.shape())),
                    _ => Err(Fault::new(format!(
                        "unknown attribute {name:?}; a tensor has T and shape"
                    ))),
                }
            }
        }
    }

    fn index(&mut self, value: Value, index: &[Node]) -> Result<Value> {
        let parts = index.iter().map(|part| self.value(part)).collect::<Result<Vec<_>>>()?;
        if let [names] = &parts[..]
            && matches!(names.items(), [Value::Text(_), ..])
        {
            return labels::columns(&value, names, self.device);
        }
        let slices = parts
            .iter()
            .zip(index)
            .map(|(part, node)| part.slice().map_err(|fault| fault.at(&node.span)));
        let slices = slices.collect::<Result<Vec<_>>>()?;
        if let (Value::Sequence(items), &[Slice::At(place)]) = (&value, &slices[..]) {
            let item = items.get(if place < 0 {
                items.len().wrapping_add_signed(place)
            } else {
                place as usize
            });
            let refusal =
                || Fault::new(format!("index {place} is out of range for {} items", items.len()));
            return item.cloned().ok_or_else(refusal);
        }
        Ok(Value::Tensor(
            value.tensor(self.device)?.slice(slices.clone())?,
            value.labels().sliced(&slices)?,
        ))
    }

    fn call(&mut self, name: &str, arguments: &[Argument]) -> Result<Value> {
        let unknown = || {
            Fault::new(format!(
                "unknown function {name:?}{}",
                suggestion(name, functions().map(Function::name))
            ))
        };
        let function = functions().find(|function| function.name() == name).ok_or_else(unknown)?;
        let values = self.bind(function, arguments)?;
        let call = Call { function, values: &values, device: self.device };
        let labelled = |result| {
            let labels = labels::of_call(&call, &result);
            Value::Tensor(result, labels)
        };
        let result = match function.run {
            Run::Each(run) => operators::elementwise(&values, self.device, |values, device| {
                run(&Call { function, values, device })
            }),
            Run::Whole(run) => run(&call).map(labelled),
            Run::Pair(run) => run(&call).map(|pair| labelled(pair.0)),
            Run::Other(run) => run(&call),
        };
        result.map_err(|fault| function.blame(fault))
    }

    /// A value for each of the function's parameters.
    fn bind(&mut self, function: &Function, arguments: &[Argument]) -> Result<Vec<Value>> {
        let parameters: Vec<_> = function.parameters().collect();
        let refusal = |why: String| Fault::new(format!("{}: {why}", function.signature()));
        let mut values: Vec<Option<Value>> = vec![None; parameters.len()];
        let (variadic, mut gathered) = (parameters[0].0.starts_with('*'), Vec::new());
        let open = parameters.last().is_some_and(|last| last.0.starts_with("**"));
        let (fixed, mut keywords) = (parameters.len() - usize::from(open), Vec::new());
        for (index, Argument { name, value, span }) in arguments.iter().enumerate() {
            let value = self.value(value)?;
            let place = match name {
                None if index > 0 && arguments[index - 1].name.is_some() => {
                    Err("a positional argument follows a keyword".into())
                }
                None if variadic => {
                    gathered.push(value);
                    continue;
                }
                Some(name) if open && parameters.iter().all(|parameter| parameter.0 != name) => {
                    keywords.push(Value::Sequence(vec![Value::Text(name.clone()), value]));
                    continue;
                }
                None if index < fixed => Ok(index),
                None => Err("there are too many arguments".into()),
                Some(name) => {
                    parameters.iter().position(|parameter| parameter.0 == name).ok_or_else(|| {
                        format!(
                            "unknown parameter {name:?}{}",
                            suggestion(name, parameters.iter().map(|parameter| parameter.0))
                        )
                    })
                }
            };
            let place = place.map_err(|why| refusal(why).at(span))?;
            if values[place].replace(value).is_some() {
                return Err(refusal(format!("{} is given twice", parameters[place].0)).at(span));
            }
        }
        if variadic {
            values[0] = Some(Value::Sequence(gathered));
        }
        if open {
            values[fixed] = Some(Value::Sequence(keywords));
        }
        let complete = |(value, (name, default)): (Option<Value>, (&str, Option<&str>))| match (
            value, default,
        ) {
            (Some(value), _) => Ok(value),
            (None, Some(default)) => self.compute(&parse(default)?.kind),
            (None, None) => Err(refusal(format!("{name} is missing"))),
        };
        values.into_iter().zip(parameters.iter().copied()).map(complete).collect()
    }
}

/// The string in `['key']`.
fn key(index: &[Node]) -> Option<&str> {
    if let [Node { kind: Kind::Constant(Value::Text(key)), .. }] = index { Some(key) } else { None }
}
