//! The names along a tensor's axes. They come from a table's header, and follow the values through whatever leaves
//! their meaning as it is.

use std::sync::Arc;

use warploom::io::Table;
use warploom::{Device, Slice, Tensor};

use crate::error::{Fault, Result, suggestion};
use crate::table::Call;
use crate::value::Value;

type Names = Option<Arc<[String]>>;

/// The names along each axis of a tensor that came of a table.
#[derive(Clone, Default)]
pub struct Labels {
    /// Those of each axis, or nothing at all.
    axes: Vec<Names>,
    /// Its own, if it is a column that was picked by name.
    title: Names,
}

impl FromIterator<Names> for Labels {
    fn from_iter<I: IntoIterator<Item = Names>>(axes: I) -> Self {
        Self { axes: axes.into_iter().collect(), title: None }
    }
}

impl IntoIterator for Labels {
    type Item = Names;
    type IntoIter = std::vec::IntoIter<Names>;

    fn into_iter(self) -> Self::IntoIter {
        self.axes.into_iter()
    }
}

impl Value {
    pub(crate) fn labels(&self) -> &Labels {
        static NONE: Labels = Labels { axes: Vec::new(), title: None };
        if let Self::Tensor(_, labels) = self { labels } else { &NONE }
    }
}

impl Labels {
    /// Those of `axes` that fit the tensor.
    pub(crate) fn of(tensor: &Tensor, axes: impl IntoIterator<Item = Names>) -> Self {
        let axes: Vec<_> = axes.into_iter().collect();
        if axes.len() != tensor.ndim() {
            return Self::default();
        }
        axes.into_iter()
            .zip(tensor.shape())
            .map(|(names, &size)| names.filter(|it| it.len() == size))
            .collect()
    }

    fn at(&self, axis: usize) -> Names {
        self.axes.get(axis).cloned().flatten()
    }

    fn last(&self) -> Names {
        self.axes.last().cloned().flatten()
    }

    /// Those on which operands that broadcast agree.
    pub(crate) fn broadcast(operands: &[Value]) -> Self {
        let shapes = || {
            operands.iter().filter_map(|it| {
                if let Value::Tensor(tensor, _) = it { Some(tensor.shape()) } else { None }
            })
        };
        let along = |back: usize| {
            let size = shapes().filter_map(|shape| shape.iter().nth_back(back)).max();
            let all =
                operands.iter().filter_map(|it| it.labels().axes.iter().nth_back(back)?.clone());
            let all: Vec<_> = all.filter(|names| Some(&names.len()) == size).collect();
            all.first().filter(|first| all.iter().all(|names| names == *first)).cloned()
        };
        (0..shapes().map(<[_]>::len).max().unwrap_or(0)).rev().map(along).collect()
    }

    pub(crate) fn reversed(&self) -> Self {
        self.axes.iter().rev().cloned().collect()
    }

    /// After an index that the tensor has taken.
    pub(crate) fn sliced(&self, slices: &[Slice]) -> Result<Self> {
        if self.axes.iter().all(Option::is_none) {
            return Ok(Self::default());
        }
        let taken = slices.iter().filter(|it| !matches!(it, Slice::NewAxis | Slice::Rest)).count();
        let (mut axes, mut labels) = (self.axes.iter().cloned(), Vec::new());
        for &slice in slices {
            match slice {
                Slice::NewAxis => labels.push(None),
                Slice::Rest => labels.extend(axes.by_ref().take(self.axes.len() - taken)),
                Slice::At(_) => drop(axes.next()),
                _ => {
                    labels.push(axes.next().flatten().map(|names| cut(&names, slice)).transpose()?)
                }
            }
        }
        Ok(labels.into_iter().chain(axes).collect())
    }

    pub(crate) fn table(&self, values: Tensor) -> warploom::Result<Table> {
        let [rows, columns] = match &self.axes[..] {
            [columns] => [None, columns.clone()],
            [rows, columns] => [rows.clone(), columns.clone()],
            _ => [None, None],
        };
        Table::from(values)
            .with_rows(&*rows.unwrap_or_default())?
            .with_columns(&*columns.unwrap_or_default())
    }
}

fn cut(names: &[String], slice: Slice) -> Result<Arc<[String]>> {
    let places: Vec<u32> = (0..names.len() as u32).collect();
    let places = Tensor::from_slice(&places, [names.len()], &Device::cpu())?
        .slice(slice)?
        .to_vec::<u32>()?;
    Ok(places.iter().map(|&at| names[at as usize].clone()).collect())
}

/// `table['name']`, or `table[['one', 'other']]`.
pub(crate) fn columns(table: &Value, wanted: &Value, device: &Device) -> Result<Value> {
    let (tensor, mut labels) = (table.tensor(device)?, table.labels().clone());
    let names = labels.last().ok_or_else(|| {
        Fault::new("its columns have no names; pick one by its place, as in t[:, 0]")
    })?;
    let place = |name: &Value| {
        let name = name.text()?;
        match (0..names.len()).filter(|&at| names[at] == name).collect::<Vec<_>>()[..] {
            [place] => Ok(place),
            [] => {
                let hint = Some(suggestion(name, names.iter().map(String::as_str)))
                    .filter(|it| !it.is_empty());
                let listed =
                    || format!("; those of numbers begin {:?}", &names[..names.len().min(8)]);
                Err(Fault::new(format!(
                    "no column is named {name:?}{}",
                    hint.unwrap_or_else(listed)
                )))
            }
            _ => Err(Fault::new(format!(
                "several columns are named {name:?}; pick one by its place"
            ))),
        }
    };
    labels.axes.pop();
    let Value::Sequence(wanted) = wanted else {
        let place = place(wanted)?;
        labels.title = Some(names[place..=place].into());
        return Ok(Value::Tensor(tensor.slice((Slice::Rest, place))?, labels));
    };
    let places = wanted.iter().map(place).collect::<Result<Vec<_>>>()?;
    labels.axes.push(Some(places.iter().map(|&at| names[at].clone()).collect()));
    let places: Vec<_> = places.into_iter().map(|at| at as i64).collect();
    Ok(Value::Tensor(
        tensor.take(&Tensor::from_slice(&places, [places.len()], device)?, -1)?,
        labels,
    ))
}

/// Those of a function's result.
pub(crate) fn of_call(call: &Call, result: &Tensor) -> Labels {
    let [own, second] = [0, 1].map(|at| call.values.get(at).unwrap_or(&Value::None).labels());
    let both = Labels::broadcast(&call.values[..call.values.len().min(2)]);
    let own = if matches!(call.function.name(), "pearsonr" | "spearmanr") { &both } else { own };
    let rank = own.axes.len() as isize;
    let axes = call.named("axis").and_then(|it| it.integers().ok());
    let is_along = |axis: usize| {
        axes.as_ref().is_none_or(|axes| axes.iter().any(|it| it.rem_euclid(rank) as usize == axis))
    };
    // The labels of the other axes, and none for each that it works along, if that stays.
    let others = |stays: bool| {
        let kept = own.axes.iter().enumerate().filter(move |(axis, _)| stays || !is_along(*axis));
        kept.map(|(axis, names)| names.clone().filter(|_| !is_along(axis)))
    };
    let keeps = call.named("keepdims").is_some_and(|it| it.flag().unwrap_or(false));
    let axes: Vec<Names> = match call.function.name() {
        "astype" | "cumsum" | "rankdata" | "softmax" | "log_softmax" => own.axes.clone(),
        "transpose" => match call.named("axes").and_then(|it| it.integers().ok()) {
            Some(order) => {
                order.iter().map(|axis| own.at(axis.rem_euclid(rank.max(1)) as usize)).collect()
            }
            None => own.reversed().axes,
        },
        "sort" | "argsort" | "top_k" => others(true).collect(),
        "histogram" => others(false).chain([None]).collect(),
        "quantile" if call.values[1].is_list() => {
            let shares = call.values[1].reals().unwrap_or_default().into_iter();
            [Some(shares.map(|q| q.to_string()).collect())]
                .into_iter()
                .chain(others(keeps))
                .collect()
        }
        "cov" | "corrcoef" => {
            let axis = usize::from(!call.values[2].flag().unwrap_or(true));
            let [x, y] = [own, second]
                .map(|it| if it.axes.len() == 2 { it.at(axis) } else { it.title.clone() });
            vec![x.map(|x| [&x[..], &y.unwrap_or_default()].concat().into()); 2]
        }
        "cdist" => vec![own.at(0), second.at(0)],
        _ if call.named("keepdims").is_some() => others(keeps).collect(),
        _ => Vec::new(),
    };
    Labels::of(result, axes)
}
