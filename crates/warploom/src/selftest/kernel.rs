//! Users' kernels: a corpus of WGSL programs that check themselves, and others whose buffers and
//! parameters show whether the host and the device agree on a layout.

use std::fmt::Write;

use half::f16;

use super::{Table, Trial};
use crate::error::{ensure, error};
use crate::{DType, Element, Grid, Kernel, Result, Tensor};

macro_rules! corpus {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("corpus/", $name, ".wgsl")))),*] };
}

const CORPUS: [(&str, &str); 17] = corpus!(
    "integers",
    "bits",
    "floats",
    "vectors",
    "matrices",
    "control",
    "composites",
    "atomics",
    "workgroup",
    "grid",
    "f16",
    "f64",
    "i64",
    "subgroups",
    "subgroups_partial",
    "subgroups_divergent",
    "subgroups_barrier"
);

pub(super) fn cases(table: &mut Table) {
    for (name, source) in CORPUS {
        table.one(&format!("kernel/{name}"), move |trial| self_checking(trial, source));
    }
    table.one("kernel/struct layout", struct_layout);
    table.one("kernel/padding", padding);
    table.one("kernel/parameter layout", parameter_layout);
    table.one("kernel/f16 layout", half_layout);
    table.one("kernel/overhanging grid", overhanging_grid);
    table.one("kernel/many workgroups", many_workgroups);
    table.one("kernel/tiled product", tiled_product);
    table.add("kernel/map", &[DType::F32, DType::BF16, DType::F64, DType::I16], map);
}

/// Each line of `source` that calls `check` must be reached, and never find its condition false.
fn self_checking(trial: &mut Trial, source: &str) -> Result<()> {
    let (mut numbered, lines) = (String::new(), source.lines().count());
    for (index, line) in source.lines().enumerate() {
        let _ = writeln!(numbered, "{}", line.replace("check(", &format!("check({index}, ")));
    }
    let kernel = Kernel::new(&(numbered + include_str!("corpus/prelude.wgsl")))?;
    let mut verdicts = trial.device.zeros([lines, 2], DType::U32)?;
    kernel
        .call()
        .output("verdicts", &mut verdicts)
        .scalar("zero", 0)
        .run(Grid::workgroups([3, 2, 2]))?;
    let (verdicts, mut faults) = (verdicts.to_vec::<u32>()?, String::new());
    for ((number, line), &[passes, failures]) in
        (1..).zip(source.lines()).zip(verdicts.as_chunks().0)
    {
        if failures > 0 || (passes > 0) != line.contains("check(") {
            let _ = write!(
                faults,
                "\n  line {number}, {passes} passes and {failures} failures: {}",
                line.trim()
            );
        }
    }
    if faults.is_empty() { Ok(()) } else { Err(error!(Driver, "{faults}")) }
}

fn upload<T: Element>(trial: &Trial, values: &[T]) -> Result<Tensor> {
    Tensor::from_slice(values, [values.len()], &trial.device)
}

fn expect<T: Element + PartialEq + std::fmt::Debug>(got: &Tensor, want: &[T]) -> Result<()> {
    let got = got.to_vec::<T>()?;
    ensure!(got.len() == want.len(), Driver, "got {} elements, want {}", got.len(), want.len());
    for (index, (got, want)) in got.iter().zip(want).enumerate() {
        ensure!(got == want, Driver, "element {index}: got {got:?}, want {want:?}");
    }
    Ok(())
}

fn struct_layout(trial: &mut Trial) -> Result<()> {
    let kernel = Kernel::new(
        "struct Body { position: vec3<f32>, mass: f32, spin: mat2x3<f32>, @size(16) charge: f32 }
         struct Bodies { scale: f32, items: array<Body> }
         struct Summary { count: atomic<u32>, least: i32, total: f32 }
         var<storage> bodies: Bodies;
         var<storage, read_write> moments: array<vec3<f32>>;
         var<storage, read_write> summary: Summary;
         @compute @workgroup_size(2) fn main(@builtin(global_invocation_id) id: vec3<u32>) {
             let body = bodies.items[id.x];
             moments[id.x] = bodies.scale * body.position + body.spin[1];
             atomicAdd(&summary.count, arrayLength(&bodies.items));
             if id.x == 1 { summary.least -= 5; summary.total = body.mass + body.charge; }
         }",
    )?;
    let bodies = trial.device.arange(2, 2 + 4 + 2 * 16, 1, DType::F32)?;
    let (mut moments, mut summary) =
        (trial.device.full([2, 4], -1, DType::F32)?, upload(trial, &[1u32, 2, 0])?);
    kernel
        .call()
        .input("bodies", &bodies)
        .output("moments", &mut moments)
        .output("summary", &mut summary)
        .run(2)?;
    expect(&moments, &[26f32, 29.0, 32.0, -1.0, 74.0, 77.0, 80.0, -1.0])?;
    expect(&summary, &[5, -3i32 as u32, 59f32.to_bits()])
}

/// Stores leave it alone. Variables that are only named are given, and change nothing.
fn padding(trial: &mut Trial) -> Result<()> {
    let kernel = Kernel::new(
        "struct Pair { first: vec3<f32>, rest: array<vec3<f32>, 1> }
         var<uniform> scale: f32;
         var<storage, read_write> named: array<f32>;
         var<storage, read_write> pairs: array<Pair>;
         var<storage, read_write> turn: mat2x3<f32>;
         @compute @workgroup_size(1) fn main() {
             _ = &scale;
             _ = &named;
             pairs[0] = Pair(vec3(1), array(vec3(2f)));
             turn = mat2x3(vec3(3f), vec3(4f));
         }",
    )?;
    let nines = trial.device.full([8], 9, DType::F32)?;
    let [mut named, mut pairs, mut turn] = [nines.clone(), nines.clone(), nines];
    kernel
        .call()
        .scalar("scale", 1)
        .output("named", &mut named)
        .output("pairs", &mut pairs)
        .output("turn", &mut turn)
        .run(1)?;
    expect(&named, &[9f32; 8])?;
    expect(&pairs, &[1f32, 1.0, 1.0, 9.0, 2.0, 2.0, 2.0, 9.0])?;
    expect(&turn, &[3f32, 3.0, 3.0, 9.0, 4.0, 4.0, 4.0, 9.0])
}

fn parameter_layout(trial: &mut Trial) -> Result<()> {
    let kernel = Kernel::new(
        "struct Inner { shift: vec3<i32>, count: u32 }
         struct Params { gain: f32, inner: Inner, turn: mat3x2<f32>, table: array<vec4<f32>, 2>, small: vec2<f16> }
         var<uniform> params: Params;
         var<uniform> last: i32;
         var<storage, read_write> out: array<f32, 7>;
         @compute @workgroup_size(1) fn main() {
             let inner = params.inner;
             out = array(params.gain, f32(inner.shift.z), f32(inner.count), params.turn[2].x,
                 params.table[inner.count].y, f32(params.small.y), f32(last));
         }",
    )?;
    let mut out = trial.device.empty([7], DType::F32)?;
    let call = kernel
        .call()
        .output("out", &mut out)
        .scalar("gain", 0.5)
        .scalars("inner.shift", [1, 2, -3]);
    let call =
        call.scalar("params.inner.count", 1).scalars("turn", 10..16).scalars("table", 20..28);
    call.scalars("small", [0.0, 0.25]).scalar("last", -9).run(1)?;
    expect(&out, &[0.5f32, -3.0, 1.0, 14.0, 25.0, 0.25, -9.0])
}

/// Neighbouring threads write the two halves of a word.
fn half_layout(trial: &mut Trial) -> Result<()> {
    let kernel = Kernel::new(
        "struct Mixed { pair: vec2<f16>, whole: i32 }
         var<storage> triples: array<vec3<f16>>;
         var<storage, read_write> sums: array<f16>;
         var<storage, read_write> mixed: array<Mixed>;
         @compute @workgroup_size(8) fn main(@builtin(global_invocation_id) id: vec3<u32>) {
             sums[id.x] += dot(triples[id.x], vec3(1h)) + f16(arrayLength(&sums));
             let old = mixed[id.x];
             mixed[id.x] = Mixed(old.pair.yx, -old.whole);
         }",
    )?;
    let (triples, mut sums) =
        (trial.device.arange(0, 20, 1, DType::F16)?, trial.device.full([5], 0.5, DType::F16)?);
    let mut mixed = upload(trial, &[0x4000_3c00u32, 7])?;
    kernel
        .call()
        .input("triples", &triples)
        .output("sums", &mut sums)
        .output("mixed", &mut mixed)
        .run(5)?;
    expect(&sums, &[8.5, 20.5, 32.5, 44.5, 56.5].map(f16::from_f32))?;
    expect(&mixed, &[0x3c00_4000, -7i32 as u32])
}

/// Grids that are larger than their tensors, and long enough to be folded under small limits.
fn overhanging_grid(trial: &mut Trial) -> Result<()> {
    [[37, 6, 3], [122, 1, 1], [1, 1, 61]].into_iter().try_for_each(|grid| visit(trial, grid))
}

/// Enough for one workgroup to do the work of several, and for wgpu to fold them.
fn many_workgroups(trial: &mut Trial) -> Result<()> {
    [[2 * 541, 2 * 31, 2], [2 * 5, 2 * 66_000, 1]]
        .into_iter()
        .try_for_each(|grid| visit(trial, grid))?;
    let kernel = Kernel::new(
        "struct Pair { even: u32, rest: array<u32, 1> }
         var<storage, read_write> pairs: array<Pair>;
         @compute @workgroup_size(1) fn main(@builtin(global_invocation_id) id: vec3<u32>) {
             var old = pairs[id.x];
             if id.x % 3 == 0 { return; }
             pairs[id.x].even = 1;
             if id.x % 2 == 0 { pairs[id.x].even = old.even + id.x; } else { pairs[id.x].rest[id.y] = 2; }
         }",
    )?;
    let mut pairs = trial.device.full([40_001, 2], 7, DType::U32)?;
    kernel.call().output("pairs", &mut pairs).run(40_001)?;
    let pair = |at: u32| {
        if at.is_multiple_of(3) {
            [7, 7]
        } else if at.is_multiple_of(2) {
            [7 + at, 7]
        } else {
            [1, 2]
        }
    };
    expect(&pairs, &(0..40_001).flat_map(pair).collect::<Vec<_>>())
}

/// Each thread adds its number to the element of that number.
fn visit(trial: &Trial, grid: [usize; 3]) -> Result<()> {
    let kernel = Kernel::new(
        "var<storage, read_write> visits: array<u32>;
         @compute @workgroup_size(2, 2)
         fn main(@builtin(global_invocation_id) id: vec3<u32>, @builtin(num_workgroups) groups: vec3<u32>) {
             let at = (id.z * 2 * groups.y + id.y) * 2 * groups.x + id.x;
             visits[at] += at;
         }",
    )?;
    let count = grid.iter().product::<usize>() - 1;
    let mut visits = trial.device.ones([count], DType::U32)?;
    kernel.call().output("visits", &mut visits).run(grid)?;
    expect(&visits, &(1..=count as u32).collect::<Vec<_>>())
}

fn tiled_product(trial: &mut Trial) -> Result<()> {
    let kernel = Kernel::new(
        "override TILE: u32;
         var<uniform> size: vec3<u32>;
         var<storage> a: array<f32>;
         var<storage> b: array<f32>;
         var<storage, read_write> c: array<f32>;
         var<workgroup> left: array<f32, TILE * TILE>;
         var<workgroup> right: array<f32, TILE * TILE>;
         @compute @workgroup_size(TILE, TILE)
         fn main(@builtin(global_invocation_id) id: vec3<u32>, @builtin(local_invocation_id) own: vec3<u32>) {
             var sum = 0f;
             for (var start = 0u; start < size.z; start += TILE) {
                 left[own.y * TILE + own.x] = select(0, a[id.y * size.z + start + own.x], start + own.x < size.z);
                 right[own.y * TILE + own.x] = b[(start + own.y) * size.x + id.x];
                 workgroupBarrier();
                 for (var k = 0u; k < TILE; k++) { sum += left[own.y * TILE + k] * right[k * TILE + own.x]; }
                 workgroupBarrier();
             }
             if id.x < size.x { c[id.y * size.x + id.x] = sum; }
         }",
    )?;
    let (m, n, k) = (19, 21, 35);
    let (a, b) = (|at: usize| (at % 7) as f32, |at: usize| (at % 5) as f32 - 2.0);
    let want: Vec<f32> =
        (0..m * n).map(|at| (0..k).map(|j| a(at / n * k + j) * b(j * n + at % n)).sum()).collect();
    let (a, b) = (
        upload(trial, &(0..m * k).map(a).collect::<Vec<_>>())?,
        upload(trial, &(0..k * n).map(b).collect::<Vec<_>>())?,
    );
    for tile in [4, 16] {
        let mut c = trial.device.empty([m, n], DType::F32)?;
        kernel
            .call()
            .constant("TILE", tile)
            .scalars("size", [n, m, k])
            .input("a", &a)
            .input("b", &b)
            .output("c", &mut c)
            .run([n, m])?;
        expect(&c, &want)?;
    }
    Ok(())
}

/// Over a strided view, a broadcast row, a mask and a number.
fn map(trial: &mut Trial, dtype: DType) -> Result<()> {
    let ((x, xs), (y, ys), (mask, flags)) = (
        trial.awkward(&[37, 21], dtype)?,
        trial.input(&[21], dtype)?,
        trial.input(&[37, 21], DType::Bool)?,
    );
    let inputs =
        [("x", x.into()), ("y", y.into()), ("mask", mask.into()), ("k", crate::Operand::from(3))];
    let got = Tensor::map("select(max(x, y), k * x, mask)", inputs)?;
    let value = |at: usize| {
        if flags.values[at] != 0.0 {
            3.0 * xs.values[at]
        } else {
            xs.values[at].max(ys.values[at % 21])
        }
    };
    let want = super::array::Array { values: (0..37 * 21).map(value).collect(), ..xs.clone() };
    trial.check(&got, if dtype.is_float() { dtype } else { DType::I32 }, &want)
}
