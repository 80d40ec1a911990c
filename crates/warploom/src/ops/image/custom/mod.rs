//! A user's own function of each window, in WGSL.

use std::convert::identity;
use std::sync::Arc;

use warploom_wgsl::Formula;

use super::stencil::{SHAPES, Shape, Staged, Stencil, Tile, Tiling};
use super::{Window, coordinates};
use crate::backend::Limits;
use crate::codegen::Guest;
use crate::cpu::{Host, with_lane};
use crate::error::{Result, ensure, from_wgsl};
use crate::op::{Candidate, Family, Op, Plan, Reach, Task};
use crate::ops::formula::{bits, from_bits, seen_as};
use crate::runtime::Cost;
use crate::tensor::Tensor;

/// The most pixels in a window, all of which a thread holds.
const MOST_PIXELS: usize = 1024;

/// The results that the CPU's interpreter takes at once.
const LANES: usize = 256;

static FAMILY: Family =
    Family { kernel: "custom", source: include_str!("custom.wgsl"), axes: SHAPES };

struct Custom {
    stencil: Stencil,
    /// The numbers of the window's pixels that are taken.
    taps: Vec<usize>,
    guest: Arc<Guest>,
}

/// Defines `gather`. Each pixel is named, so that the array can stay in registers.
fn gather(stencil: &Stencil, taps: &[usize], value: &str) -> String {
    let pixel = |&tap: &usize| {
        let [a, b, y, x] = coordinates(tap, stencil.arranged_window());
        format!("pixel(corner, {a}, {b}, y + {y}, x + {x})")
    };
    let (count, pixels) =
        (taps.len(), taps.iter().map(pixel).collect::<Vec<_>>().join(",\n        "));
    format!(
        "fn gather(corner: vec4<i32>, y: u32, x: u32) -> array<{value}, {count}> {{\n    return array(\n        {pixels});\n}}\n"
    )
}

impl Op for Custom {
    fn name(&self) -> &'static str {
        self.stencil.name
    }

    fn candidates(&self, task: &Task, _: &Limits) -> Vec<Candidate> {
        let (stencil, value) = (&self.stencil, task.operands[0].lane());
        let tiling = Tiling { stencil, piece: stencil.arranged_window(), value };
        let best = Shape { across: 16, height: 16, rows: 1, threads: 128 };
        vec![tiling.fitted(best, usize::MAX).within(&FAMILY)]
    }

    fn cost(&self, task: &Task) -> Cost {
        Cost { flops: None, ..task.cost(0) }
    }

    fn plan(&self, task: Task, candidate: &Candidate, limits: &Limits) -> Plan {
        let (value, shape) = (task.operands[0].lane(), Shape::of(candidate));
        let mut launch =
            self.stencil.whole_or_unstaged(value, shape, 0, limits).by_pixels(&task, candidate);
        launch.body(FAMILY.source).guest = Some(self.guest.clone());
        launch.into()
    }

    fn cpu(&self, task: &Task, host: &mut Host) -> Result<()> {
        let (interpreter, tile) =
            (self.guest.formula.interpreter().map_err(from_wgsl)?, Tile::new(&self.stencil, 1));
        let offsets: Vec<_> = tile.offsets().collect();
        with_lane!(task.operands[0].lane(), P => {
            let kernel = |Staged { pixels, results, .. }: &mut Staged<P>| {
                for (&line, results) in tile.lines.iter().zip(results.chunks_mut(tile.length)) {
                    for (part, results) in results[..tile.used()].chunks_mut(LANES).enumerate() {
                        let column = |&tap: &usize| &pixels[line + part * LANES + offsets[tap]..][..results.len()];
                        let values = self.taps.iter().flat_map(column).map(bits).collect();
                        let found = interpreter.call_on_array(Formula::FUNCTION, values, results.len());
                        results.iter_mut().zip(&found).for_each(|(result, it)| *result = from_bits(it));
                    }
                }
            };
            tile.run((task, host), (identity::<P>, identity::<P>), &kernel);
        });
        Ok(())
    }

    fn reach(&self) -> Option<Vec<Reach>> {
        self.stencil.reach()
    }
}

impl Tensor {
    /// Your own function of each window, as the body of a WGSL function that returns a number. It is given the window's
    /// pixels in row-major order as the array `values`, and their number, up to 1024, as the constant `COUNT`.
    ///
    /// The pixels and the result are `f32`, or `f64` for such an image. An index out of range reaches the last pixel.
    ///
    /// ```
    /// # let device = warploom::Device::cpu();
    /// let brighter = "
    ///     var count = 0.0;
    ///     for (var i = 0; i < COUNT; i++) { count += f32(values[i] > values[COUNT / 2]); }
    ///     return count;";
    /// let x = warploom::Tensor::from_slice(&[3u8, 1, 2, 5], [4], &device)?;
    /// assert_eq!(x.generic_filter(brighter, 3)?.to_vec::<f32>()?, [0.0, 2.0, 1.0, 0.0]);
    /// # Ok::<(), warploom::Error>(())
    /// ```
    #[track_caller]
    pub fn generic_filter(&self, body: &str, window: impl Into<Window>) -> Result<Self> {
        let (name, dtype) = ("generic_filter", self.dtype().or_f32());
        let window = window.into().on(self).map_err(|e| e.of(name))?;
        let count = window.count();
        ensure!(
            count <= MOST_PIXELS,
            Argument,
            "{name}: the window has {count} pixels, and the limit is {MOST_PIXELS}"
        );
        let stencil = Stencil::new(name, self, &window.spans, window.cval);
        let is_taken = |tap: &usize| window.flags.as_ref().is_none_or(|flags| flags[*tap]);
        let taps: Vec<_> = (0..stencil.volume()).filter(is_taken).collect();
        let gather = gather(&stencil, &taps, &dtype.lane().to_string());
        let guest = Guest::parsed(format!("{gather}{body}"), || {
            let formula = Formula::of_array(body, seen_as(dtype), count).map_err(from_wgsl)?;
            Ok(Guest { text: format!("{}\n{gather}", formula.definition()), formula })
        });
        let guest = guest.and_then(|guest| guest.on(self.device())).map_err(|e| e.of(name))?;
        Self::computed(
            Custom { stencil, taps, guest },
            &[&self.computing_in(dtype)?],
            dtype,
            self.shape(),
        )
    }
}
