//! An expression with its input files, as `eval` and `tune --eval` take them.

use std::cell::OnceCell;
use std::path::PathBuf;

use indicatif::{ProgressBar, ProgressStyle};
use warploom::image::Tiles;
use warploom::io::{self, Format, Table};
use warploom::{Config, Device, Driver, Tensor};
use warploom_expr::{Expression, Inputs};

use crate::{Failure, Opened, Outcome, open, tables};

pub fn binding(text: &str) -> Result<(String, PathBuf), String> {
    match text.split_once('=') {
        Some((name, file)) if warploom_expr::is_name(name) => Ok((name.into(), file.into())),
        Some((name, _)) => Err(format!("{name:?} cannot be a name in an expression")),
        None => Err(format!("an input needs a name, as in x={text}")),
    }
}

/// A number of bytes, such as `512M` or `1.5GiB`.
pub fn bytes(text: &str) -> Result<usize, String> {
    let lower = text.to_lowercase();
    let (number, unit) = lower.split_at(lower.find(char::is_alphabetic).unwrap_or(lower.len()));
    let letter = unit.strip_suffix("ib").or(unit.strip_suffix('b')).unwrap_or(unit);
    let power = ["", "k", "m", "g", "t"].iter().position(|&known| known == letter);
    match (number.trim().parse::<f64>(), power) {
        (Ok(number), Some(power)) if number > 0.0 => {
            Ok((number * 1024f64.powi(power as i32)) as usize)
        }
        _ => Err("give a number of bytes above zero, with K, M, G or T for powers of 1024".into()),
    }
}

pub struct Workload {
    expression: Expression,
    inputs: Inputs,
    host: Opened,
    pub chosen: Opened,
    is_limited: bool,
    /// Why the work cannot go in tiles, once that is known.
    pub obstacle: Option<String>,
}

fn with_progress(tiles: &Tiles<impl Fn(&[Tensor]) -> Outcome<Tensor>>) -> Outcome<Tensor> {
    let style = ProgressStyle::with_template("{bar:30} {pos} of {len} tiles, {elapsed}")?;
    let bar = ProgressBar::new(tiles.count() as u64).with_style(style);
    let result = tiles.run(|done| bar.set_position(done as u64));
    bar.finish_and_clear();
    result
}

impl Workload {
    pub fn load(
        expression: &str,
        files: &[(String, PathBuf)],
        tables: &tables::Options,
        device: &str,
        limit: Option<usize>,
    ) -> Outcome<Self> {
        let expression = Expression::parse(expression).map_err(Failure::usage)?;
        // Files are read before the device is chosen, since their dtypes may decide it.
        let (host, mut inputs) = (Opened(Device::cpu()), Inputs::new());
        let formats =
            files.iter().map(|it| Format::of_file(&it.1)).collect::<Result<Vec<_>, _>>()?;
        let reader = tables.reader(formats.iter().any(|it| it.is_table()))?;
        for ((name, file), format) in files.iter().zip(formats) {
            let input = match format.is_table() {
                true => reader.read(file, &host).map_err(tables::with_flags)?.into(),
                false => io::read_all(file, &host)?.into(),
            };
            if inputs.insert(name.clone(), input).is_some() {
                return Err(Failure::Usage(format!("the input {name} is given twice")));
            }
        }
        host.tell_notices();
        let config = Config::new().dtypes(expression.uses(&inputs).iter().map(|it| it.2.dtype()));
        let chosen = open(device, limit.into_iter().fold(config, Config::memory_limit))?;
        Ok(Self { expression, inputs, host, chosen, is_limited: limit.is_some(), obstacle: None })
    }

    /// On the CPU, the inputs are used where they are.
    pub fn device(&self) -> &Device {
        if self.chosen.info().driver == Driver::Cpu && !self.is_limited {
            &self.host
        } else {
            &self.chosen
        }
    }

    /// The result, which may still be pending.
    pub fn evaluate(&self) -> Outcome<Table> {
        Ok(self.expression.tabulate(&self.inputs, self.device())?)
    }

    /// The result on the host, with its number of tiles, if the largest input is an image that needs several and the
    /// expression is local.
    pub fn evaluate_in_tiles(&mut self) -> Outcome<Option<(Table, usize)>> {
        let used = self.expression.uses(&self.inputs);
        let Some(largest) = used.iter().map(|it| it.2).max_by_key(|it| it.size()) else {
            return Ok(None);
        };
        let mut obstacle = "it looks at a shape or draws random numbers".to_owned();
        let mut tried = None;
        // Other inputs are cut too, if they broadcast to it. So may weights, which must then be left out.
        for fewest in (1..=largest.ndim().max(1)).filter(|_| !self.expression.needs_whole_inputs())
        {
            let is_cut = |input: &Tensor| {
                let spanned = input.shape().iter().filter(|&&size| size > 1).count();
                let is_alike = spanned >= fewest || input.shape() == largest.shape();
                is_alike && input.broadcast_to(largest.shape()).is_ok()
            };
            let cut: Vec<_> = used.iter().filter(|it| is_cut(it.2)).collect();
            // The same inputs would meet the same obstacle.
            if tried.replace(cut.len()) == Some(cut.len()) {
                continue;
            }
            // The first call of the work is on the whole, which alone has all the names.
            let names = OnceCell::new();
            let work = |tiles: &[Tensor]| -> Outcome<Tensor> {
                let mut inputs = self.inputs.clone();
                for (&&(name, place, _), tile) in cut.iter().zip(tiles) {
                    inputs
                        .entry(name.into())
                        .and_modify(|file| file.tensors[place].1 = tile.clone());
                }
                let table = self.expression.tabulate(&inputs, self.device())?;
                names.get_or_init(|| [table.rows(), table.columns()].map(<[_]>::to_vec));
                Ok(table.values().clone())
            };
            let images: Vec<_> = cut.iter().map(|it| it.2).collect();
            match self.device().tiles(&images, None, work) {
                Ok(tiles) if tiles.count() == 1 => return Ok(None),
                Ok(tiles) => {
                    let (result, [rows, columns]) =
                        (with_progress(&tiles)?, names.get().cloned().unwrap_or_default());
                    return Ok(Some((
                        Table::from(result).with_rows(rows)?.with_columns(columns)?,
                        tiles.count(),
                    )));
                }
                // What is wrong with the expression shows again when it is evaluated whole.
                Err(failure) => obstacle = failure.message(),
            }
        }
        self.obstacle = Some(obstacle);
        Ok(None)
    }

    /// Frees the host's copies of the inputs.
    pub fn release(&mut self) {
        self.inputs.clear();
    }
}
