//! Runs a network on the CPU, each step for a strip of columns at once.

use super::network::{Network, Step};
use crate::cpu::vectorized;
use crate::ops::image::keys::Key;
use crate::ops::image::stencil::{STRIP, Staged, Tile};
use crate::ops::image::{coordinates, dot};

/// A network over as few registers as it needs.
pub(super) struct Program {
    instructions: Vec<Instruction>,
    results: Vec<[usize; 2]>,
    registers: usize,
}

/// Its targets are registers, and so are its operands but for an offset among the pixels.
#[derive(Clone, Copy)]
enum Instruction {
    Load {
        to: usize,
        offset: usize,
    },
    Min {
        to: usize,
        from: [usize; 2],
    },
    Max {
        to: usize,
        from: [usize; 2],
    },
    /// Both, for half of the loads.
    Sort {
        to: [usize; 2],
        from: [usize; 2],
    },
}

impl Program {
    pub(super) fn new(network: &Network, tile: &Tile) -> Self {
        let mut last_use = vec![0; network.steps.len()];
        for (number, step) in network.steps.iter().enumerate() {
            if let Step::Min(a, b) | Step::Max(a, b) = *step {
                (last_use[a], last_use[b]) = (number, number);
            }
        }
        network.results.iter().flatten().for_each(|&step| last_use[step] = usize::MAX);
        let (mut instructions, mut homes, mut free) = (Vec::new(), Vec::new(), Vec::new());
        let ([planes, depth, ..], mut registers) = (tile.window(), 0);
        for (number, &step) in network.steps.iter().enumerate() {
            if let Step::Min(a, b) | Step::Max(a, b) = step {
                let spent = [a, b].into_iter().filter(|&it| last_use[it] == number);
                free.extend(spent.map(|it| homes[it]).take(1 + usize::from(a != b)));
            }
            let to = free.pop().unwrap_or(registers);
            let instruction = match step {
                Step::Load([plane, y, x]) => {
                    let [a, b, ..] = coordinates(plane, [planes, depth, 1, 1]);
                    Instruction::Load { to, offset: dot([a, b, y, x], tile.steps) }
                }
                Step::Min(a, b) => Instruction::Min { to, from: [homes[a], homes[b]] },
                Step::Max(a, b) if network.steps[number - 1] == Step::Min(a, b) => {
                    instructions.pop();
                    Instruction::Sort { to: [homes[number - 1], to], from: [homes[a], homes[b]] }
                }
                Step::Max(a, b) => Instruction::Max { to, from: [homes[a], homes[b]] },
            };
            instructions.push(instruction);
            homes.push(to);
            registers = registers.max(to + 1);
        }
        let results = network.results.iter().map(|it| it.map(|step| homes[step])).collect();
        Self { instructions, results, registers }
    }

    pub(super) fn run<K: Key>(
        &self,
        tile: &Tile,
        Staged { pixels, results, spare }: &mut Staged<K>,
    ) {
        let registers = spare.resize(self.registers * STRIP).as_chunks_mut::<STRIP>().0;
        let (pixels, rows) = (&pixels[..], self.results.len());
        let blocks = tile.lines.iter().step_by(rows).zip(results.chunks_mut(rows * tile.length));
        let unless_nan = |ranked, most| if most == K::HIGHEST { most } else { ranked };
        vectorized(
            #[inline(always)]
            || {
                for (line, results) in blocks {
                    for column in (0..tile.length).step_by(STRIP) {
                        self.execute(&pixels[line + column..], registers);
                        for (row, &[ranked, greatest]) in self.results.iter().enumerate() {
                            let found = each(registers, [ranked, greatest], unless_nan);
                            results[row * tile.length + column..][..STRIP].copy_from_slice(&found);
                        }
                    }
                }
            },
        );
    }

    #[inline(always)]
    fn execute<K: Key>(&self, pixels: &[K], registers: &mut [[K; STRIP]]) {
        for &instruction in &self.instructions {
            match instruction {
                Instruction::Load { to, offset } => {
                    registers[to].copy_from_slice(&pixels[offset..][..STRIP])
                }
                Instruction::Min { to, from } => registers[to] = each(registers, from, Ord::min),
                Instruction::Max { to, from } => registers[to] = each(registers, from, Ord::max),
                Instruction::Sort { to: [low, high], from } => {
                    (registers[low], registers[high]) =
                        (each(registers, from, Ord::min), each(registers, from, Ord::max));
                }
            }
        }
    }
}

#[inline(always)]
fn each<K: Copy>(
    registers: &[[K; STRIP]],
    [a, b]: [usize; 2],
    combine: impl Fn(K, K) -> K,
) -> [K; STRIP] {
    let (mut combined, other) = (registers[a], &registers[b]);
    for lane in 0..STRIP {
        combined[lane] = combine(combined[lane], other[lane]);
    }
    combined
}
