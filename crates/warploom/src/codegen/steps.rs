//! A program's arithmetic, as WGSL functions of one element.

use std::fmt::Write;

use super::emit;
use crate::dtype::{DType, Lane};
use crate::expr::{Action, Program};

/// A function for each row of the table that the programs call, such as `add_f32`.
pub(super) fn functions<'a>(programs: impl Iterator<Item = &'a Program>) -> String {
    let (mut text, mut defined) = (String::new(), Vec::new());
    for step in programs.flat_map(|program| &program.steps) {
        if let (Action::Call(func, _), lane) = (step.action, step.lane)
            && !defined.contains(&(func, lane))
        {
            defined.push((func, lane));
            let parameters =
                ["a", "b", "c"].map(|name| format!("{name}: {lane}"))[..func.arity()].join(", ");
            emit!(
                text,
                "fn {}_{lane}({parameters}) -> {lane} {{ return {}; }}\n",
                func.name(),
                func.wgsl(lane)
            );
        }
    }
    text
}

/// A function `NAME_valueN` for each step N that leaves the program: a store, or an operand's last
/// step. It takes the loads, positions and result among the steps up to N, in order.
pub(super) fn values(name: &str, program: &Program) -> String {
    let (mut text, mut parameters, mut statements) = (String::new(), Vec::new(), String::new());
    for (index, step) in program.steps.iter().enumerate() {
        let (lane, mut value) = (step.lane, index);
        match step.action {
            Action::Load(_) | Action::Position(_) | Action::Result => {
                parameters.push(format!("v{index}: {lane}"))
            }
            Action::Scalar(slot) => {
                emit!(statements, "    let v{index} = args.{name}_scalar{slot};")
            }
            Action::Cast(from, dtype) => {
                let cast = cast(program.steps[from as usize].lane, dtype, &format!("v{from}"));
                emit!(statements, "    let v{index} = {cast};");
            }
            Action::Call(func, _) => {
                let operands: Vec<_> =
                    step.action.operands().iter().map(|from| format!("v{from}")).collect();
                emit!(
                    statements,
                    "    let v{index} = {}_{lane}({});",
                    func.name(),
                    operands.join(", ")
                );
            }
            Action::Store(_, from) => value = from as usize,
        }
        if value != index || index + 1 == program.steps.len() {
            let parameters = parameters.join(", ");
            emit!(
                text,
                "fn {name}_value{index}({parameters}) -> {lane} {{\n{statements}    return v{value};\n}}\n"
            );
        }
    }
    text
}

fn cast(from: Lane, to: DType, value: &str) -> String {
    let lane = to.lane();
    match to {
        DType::Bool => format!("u32(wl_isnan_{from}({value}) | ({value} != 0))"),
        DType::F16 | DType::BF16 => from_bits(to, &pack_halves(to, &format!("f32({value})"), "0")),
        _ if to.is_fp8() => from_bits(to, &to_fp8(to, &format!("f32({value})"))),
        _ if to.is_float() => format!("{lane}({value})"),
        _ if to.size() < 4 => from_bits(to, &format!("u32({})", cast(from, DType::I32, value))),
        // naga's SPIR-V extends the sign when a u32 becomes an i64 in one step.
        DType::I64 if from == Lane::U32 => format!("i64(u64({value}))"),
        _ if from.is_float() => format!("wl_saturate_{lane}_{from}({value})"),
        _ => format!("{lane}({value})"),
    }
}

/// The narrow element in the low bits of `word`.
pub(super) fn from_bits(dtype: DType, word: &str) -> String {
    format!("wl_from_{}({word})", format!("{dtype:?}").to_lowercase())
}

pub(super) fn pack_halves(dtype: DType, low: &str, high: &str) -> String {
    format!("wl_pack_{}({low}, {high})", if dtype == DType::F16 { "f16" } else { "bf16" })
}

pub(super) fn to_fp8(dtype: DType, value: &str) -> String {
    format!("wl_to_{}({value})", if dtype == DType::E4M3 { "e4m3" } else { "e5m2" })
}
