//! A user's WGSL expression, over tensors that broadcast.

use std::sync::{Arc, LazyLock};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use warploom_wgsl::{Formula, Scalar as Wgsl, scalar_name};

use super::Operand;
use super::order::Order;
use crate::backend::Limits;
use crate::codegen::{Guest, Launch, Port};
use crate::cpu::{BLOCK, Host, Value, pieces, with_lane};
use crate::device::Device;
use crate::dtype::{DType, Lane};
use crate::error::{Result, ensure, error, from_wgsl};
use crate::layout::{Dims, broadcast};
use crate::op::{Candidate, Family, Op, Plan, STRAIGHT, Task, Tunable, fits_straight};
use crate::runtime::Cost;
use crate::scalar::Scalar;
use crate::tensor::Tensor;

/// The port of each input.
const PORTS: [&str; 12] = [
    "in_a", "in_b", "in_c", "in_d", "in_e", "in_f", "in_g", "in_h", "in_i", "in_j", "in_k", "in_l",
];

/// The most expressions that are kept parsed.
const KEPT: usize = 1024;

/// The type that an element has in an expression.
pub(super) fn seen_as(dtype: DType) -> Wgsl {
    match dtype.lane() {
        _ if dtype == DType::Bool => Wgsl::BOOL,
        Lane::U32 => Wgsl::U32,
        Lane::I32 => Wgsl::I32,
        Lane::I64 => Wgsl::I64,
        Lane::F32 => Wgsl::F32,
        Lane::F64 => Wgsl::F64,
    }
}

/// The dtype that holds an expression's value.
fn stored_as(value: Wgsl) -> Result<DType> {
    let dtypes = [DType::Bool, DType::U32, DType::I32, DType::I64, DType::F32, DType::F64];
    let found = dtypes
        .into_iter()
        .find(|&dtype| seen_as(dtype) == value)
        .or((value == Wgsl::F16).then_some(DType::F16));
    found.ok_or_else(|| error!(DType, "no tensor holds {}; convert the value", scalar_name(value)))
}

impl Guest {
    /// What `parse` gives, which is kept for the next call with this key.
    pub(super) fn parsed(key: String, parse: impl FnOnce() -> Result<Self>) -> Result<Arc<Self>> {
        static PARSED: LazyLock<Mutex<FxHashMap<String, Arc<Guest>>>> =
            LazyLock::new(Mutex::default);
        if let Some(known) = PARSED.lock().get(&key) {
            return Ok(known.clone());
        }
        let (guest, mut parsed) = (Arc::new(parse()?), PARSED.lock());
        if parsed.len() >= KEPT {
            parsed.clear();
        }
        parsed.insert(key, guest.clone());
        Ok(guest)
    }

    /// Refuses it if it needs what `device` lacks.
    pub(super) fn on(self: Arc<Self>, device: &Device) -> Result<Arc<Self>> {
        let settings = &device.engine().settings;
        self.formula
            .check(&settings.info.id(), |feature| settings.has(feature))
            .map_err(from_wgsl)?;
        Ok(self)
    }
}

/// The expression, with the port `load` that `map.wgsl` reads it through.
fn guest(expression: &str, names: &[(&str, Wgsl)]) -> Result<Guest> {
    let formula = Formula::parse(expression, names).map_err(from_wgsl)?;
    let (lane, inputs) = (stored_as(formula.result())?.lane(), || PORTS.iter().zip(names));
    let loads: String =
        inputs().map(|(port, _)| format!("    let {port}_pack = {port}(i);\n")).collect();
    let values: Vec<_> = inputs()
        .map(|(port, name)| format!("{}({port}_pack[lane])", scalar_name(name.1)))
        .collect();
    let text = format!(
        "{}\nfn load(i: Index) -> array<{lane}, LANES> {{\n{loads}    var pack: array<{lane}, LANES>;\n    \
         for (var lane = 0; lane < LANES; lane++) {{\n        pack[lane] = {lane}({}({}));\n    }}\n    return pack;\n}}",
        formula.definition(),
        Formula::FUNCTION,
        values.join(", ")
    );
    Ok(Guest { formula, text })
}

struct Apply(Arc<Guest>);

impl Op for Apply {
    fn name(&self) -> &'static str {
        "map"
    }

    fn operands_per_launch(&self, operands: usize) -> usize {
        operands
    }

    fn is_elementwise(&self) -> bool {
        true
    }

    fn candidates(&self, task: &Task, _: &Limits) -> Vec<Candidate> {
        let lanes = Port::best_lanes(task.operands.iter().chain([&task.store]));
        [lanes, 1].map(|lanes| Candidate::new("formula", &[("LANES", lanes), ("UNROLL", 1)])).into()
    }

    fn tunable(&self, task: &Task) -> Option<Tunable<'_>> {
        static FAMILIES: [Family; 1] = [Family { kernel: "formula", ..STRAIGHT }];
        Some(Tunable { guest: &self.0.text, ..Tunable::new(&FAMILIES, &[task.store.count()]) })
    }

    fn allows(&self, task: &Task, candidate: &Candidate, _: &Limits) -> bool {
        fits_straight(task, candidate)
    }

    fn cost(&self, task: &Task) -> Cost {
        Cost { flops: None, ..task.cost(0) }
    }

    fn plan(&self, Task { operands, store }: Task, candidate: &Candidate, _: &Limits) -> Plan {
        let (count, lanes) = (store.count(), candidate.get("LANES"));
        let groups =
            count.div_ceil(candidate.sizes(["THREADS", "UNROLL", "LANES"]).iter().product());
        let value = store.result().expect("a store takes a result");
        let mut launch = Launch::new("formula", value, &candidate.parameters, groups);
        launch.body(STRAIGHT.source).index("count", count).guest = Some(self.0.clone());
        for (port, operand) in PORTS.into_iter().zip(operands) {
            launch.port(port, operand, lanes);
        }
        launch.port("store", store, lanes);
        launch.into()
    }

    fn cpu(&self, task: &Task, host: &mut Host) -> Result<()> {
        let interpreter = self.0.formula.interpreter().map_err(from_wgsl)?;
        let (is_half, lane) = (
            self.0.formula.result() == Wgsl::F16,
            task.store.result().expect("a store takes a result"),
        );
        let readers = || {
            task.operands
                .iter()
                .map(|operand| (operand.lane(), host.reader(operand)))
                .collect::<Vec<_>>()
        };
        host.write(&task.store, 4 * BLOCK, readers, |readers, range, writer| {
            for piece in pieces(range, BLOCK) {
                let columns = readers.iter_mut().map(|(lane, reader)| {
                    with_lane!(*lane, T => reader.read::<T>(piece.clone()).iter().map(bits).collect())
                });
                let mut results = interpreter.call(Formula::FUNCTION, columns.collect());
                if is_half {
                    results.iter_mut().for_each(|it| *it = bits(&half::f16::from_bits(*it as u16).to_f32()));
                }
                with_lane!(lane, T => writer.write(piece.start, &results.iter().map(from_bits).collect::<Vec<T>>()));
            }
        });
        Ok(())
    }
}

pub(super) fn bits<T: Value>(value: &T) -> u64 {
    let mut bytes = [0; 8];
    bytes[..size_of::<T>()].copy_from_slice(bytemuck::bytes_of(value));
    u64::from_le_bytes(bytes)
}

pub(super) fn from_bits<T: Value>(bits: &u64) -> T {
    bytemuck::pod_read_unaligned(&bits.to_le_bytes()[..size_of::<T>()])
}

impl Tensor {
    /// A WGSL expression at each element of up to twelve named inputs, which broadcast. It is lazy,
    /// and elementwise work before and after it fuses into its kernel.
    ///
    /// In the expression an element is a `bool`, or has the 32-bit or 64-bit type that holds it: a
    /// half is an `f32`, and a `u8` a `u32`. A number takes the type in which the tensors meet. The
    /// result has the expression's type, except that an `f32` from halves is such a half again.
    ///
    /// ```
    /// use warploom::Tensor;
    /// # let device = warploom::Device::cpu();
    ///
    /// let x = Tensor::from_slice(&[3.0f32, 5.0], [2], &device)?;
    /// let y = Tensor::from_slice(&[4.0f32, 12.0], [2], &device)?;
    /// let lengths = Tensor::map("length(vec2(x, y))", [("x", &x), ("y", &y)])?;
    /// assert_eq!(lengths.to_vec::<f32>()?, [5.0, 13.0]);
    /// # Ok::<(), warploom::Error>(())
    /// ```
    #[track_caller]
    pub fn map<'a>(
        expression: &str,
        inputs: impl IntoIterator<Item = (&'a str, impl Into<Operand>)>,
    ) -> Result<Self> {
        let (names, inputs): (Vec<&str>, Vec<Operand>) =
            inputs.into_iter().map(|(name, input)| (name, input.into())).unzip();
        check_names(&names).map_err(|e| e.of("map"))?;
        let tensors = || inputs.iter().filter_map(Operand::tensor);
        let first = tensors()
            .next()
            .ok_or_else(|| error!(Argument, "map: one input at least must be a tensor"))?;
        let (device, mut shape) = (first.device(), Dims::new());
        for tensor in tensors() {
            first.check_device("map", tensor)?;
            shape = broadcast(&shape, tensor.shape()).map_err(|e| e.of("map"))?;
        }
        let common = DType::common(tensors().map(Self::dtype)).map_err(|e| e.of("map"))?;
        let mut operands = Vec::new();
        for input in &inputs {
            operands.push(match *input {
                Operand::Tensor(ref tensor) => tensor.stretched(&shape)?,
                Operand::Scalar(Scalar::Bool(flag)) => {
                    device.full([], flag, DType::Bool)?.stretched(&shape)?
                }
                Operand::Scalar(number) => device
                    .full([], number, number.promote(common).lane().dtype())?
                    .stretched(&shape)?,
            });
        }

        let typed: Vec<_> = names
            .into_iter()
            .zip(operands.iter().map(|operand| seen_as(operand.dtype())))
            .collect();
        let guest = Guest::parsed(format!("{typed:?}{expression}"), || guest(expression, &typed));
        let guest = guest.and_then(|guest| guest.on(device)).map_err(|e| e.of("map"))?;
        let dtype = match stored_as(guest.formula.result())? {
            DType::F32 if common.is_narrow_float() => common,
            dtype => dtype,
        };
        let order = Order::of(&operands);
        let operands: Vec<_> = operands.iter().map(|it| order.arrange(it)).collect();
        let (operands, shape) = (operands.iter().collect::<Vec<_>>(), operands[0].shape());
        Ok(order.restore(Self::computed(Apply(guest), &operands, dtype, shape)?))
    }
}

fn check_names(names: &[&str]) -> Result<()> {
    ensure!(
        names.len() <= PORTS.len(),
        Argument,
        "{} inputs are more than {}",
        names.len(),
        PORTS.len()
    );
    for (index, name) in names.iter().enumerate() {
        let plain = name.starts_with(|first: char| first.is_ascii_alphabetic())
            && name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_');
        ensure!(plain, Argument, "{name:?} is not a name of letters, digits and underscores");
        ensure!(!names[..index].contains(name), Argument, "{name} is given twice");
    }
    Ok(())
}
