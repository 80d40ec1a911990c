//! The lower envelope on the CPU, in one sweep up and down each line (Felzenszwalb and Huttenlocher, 2012).

use super::{Envelope, FAR};
use crate::cpu::{GRAIN, Host, Reader, Value, Writer};
use crate::dtype::Lane;
use crate::op::Task;

/// The neighbouring lines that are taken together, so that whole cache lines are moved.
const COLUMNS: usize = 32;

/// A parabola of the envelope, and the row from which it is the lowest.
#[derive(Clone, Copy)]
struct Arc {
    site: f64,
    cost: f64,
    from: f64,
}

/// Replaces each cost of a line, which are `step` apart, by the envelope's.
fn sweep<T: Value>(op: &Envelope, costs: &mut [T], step: usize, arcs: &mut Vec<Arc>) {
    let (weight, scale) = (op.spacing * op.spacing, if op.is_first { FAR } else { 1.0 });
    arcs.clear();
    for (row, &cost) in costs.iter().step_by(step).enumerate() {
        let mut arc =
            Arc { site: row as f64, cost: f64::nearest(cost) * scale, from: f64::NEG_INFINITY };
        if arc.cost >= FAR / 2.0 {
            continue;
        }
        while let Some(last) = arcs.last() {
            arc.from = 0.5
                * ((arc.cost - last.cost) / (weight * (arc.site - last.site))
                    + arc.site
                    + last.site);
            if arc.from > last.from || arcs.len() == 1 {
                break;
            }
            arcs.pop();
        }
        arcs.push(arc);
    }
    let mut rest = &arcs[..];
    for (row, cost) in costs.iter_mut().step_by(step).enumerate() {
        while rest.get(1).is_some_and(|next| next.from < row as f64) {
            rest = &rest[1..];
        }
        *cost = T::nearest(
            rest.first().map_or(FAR, |arc| arc.cost + weight * (row as f64 - arc.site).powi(2)),
        );
    }
}

fn lines<T: Value>(op: &Envelope, task: &Task, host: &Host) {
    let Envelope { size, inner, .. } = *op;
    let (outer, strips) = (task.store.count() / (size * inner), inner.div_ceil(COLUMNS));
    let each = (GRAIN / (size * inner.min(COLUMNS))).max(1);
    let start = || (host.reader(&task.operands[0]), Vec::new(), Vec::new());
    let work =
        |(reader, costs, arcs): &mut (Reader, Vec<T>, _), part: usize, writer: &mut Writer| {
            for strip in part * each..(outer * strips).min((part + 1) * each) {
                let (first, column) = (strip / strips * size * inner, strip % strips * COLUMNS);
                let width = COLUMNS.min(inner - column);
                costs.resize(size * width, T::zero());
                // Whole rows lie together.
                let piece = if width == inner { costs.len() } else { width };
                for (row, costs) in costs.chunks_mut(piece).enumerate() {
                    reader.read_into(first + row * inner + column, costs);
                }
                (0..width).for_each(|line| sweep(op, &mut costs[line..], width, arcs));
                for (row, costs) in costs.chunks(piece).enumerate() {
                    writer.write(first + row * inner + column, costs);
                }
            }
        };
    // SAFETY: each strip of columns belongs to one part.
    unsafe { host.write_parts(&task.store, (outer * strips).div_ceil(each), start, work) }
}

pub(super) fn run(op: &Envelope, task: &Task, host: &Host) {
    match task.operands[0].lane() {
        Lane::F64 => lines::<f64>(op, task, host),
        _ => lines::<f32>(op, task, host),
    }
}
