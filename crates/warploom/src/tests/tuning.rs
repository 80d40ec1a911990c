//! The tuner. Where it matters which candidate is faster, time is a count of workgroups.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::backend::{Meter, Reading};
use crate::graph::Settings;
use crate::profile::Profiling;
use crate::testing::{Tap, counting, devices, devices_with, gpu_settings, is_full, is_slow};
use crate::tune::{Choice, Objective, Space, Strategy, Tune, Tuned, Tuning};
use crate::{Config, DType, Device, Driver, ErrorKind, Grid, Kernel, NativeKernel, Result, Tensor};

/// `y = 3 * x`. `SLOTH` is how many times `run` has that computed. With `FAULT` 1 it skips the upper
/// half, with 2 it is slightly off, and with 3 it is right only if 48 divides the length.
const TRIPLE: &str = "
    override SLOTH = 64u;
    override FAULT = 0u;
    override THREADS = 16u;
    var<storage> x: array<f32>;
    var<storage, read_write> y: array<f32>;
    @compute @workgroup_size(THREADS)
    fn triple(@builtin(global_invocation_id) id: vec3<u32>) {
        let length = arrayLength(&x);
        if (FAULT == 1 && id.x >= length / 2) || (FAULT == 3 && id.x >= length / 48 * 48) { return; }
        y[id.x] = x[id.x] * select(3.0, 3.01, FAULT == 2);
    }";

pub(super) fn triple(space: Space) -> Kernel {
    Kernel::new(TRIPLE).unwrap().tunable(space).unwrap()
}

/// Its second choice is far faster than its default.
pub(super) fn slothful() -> Kernel {
    triple(Space::new().parameter("SLOTH", [64, 1]))
}

pub(super) fn run(kernel: &Kernel, x: &Tensor) -> Result<Tensor> {
    let mut y = Tensor::from_slice(&vec![0f32; x.size()], x.shape(), x.device())?;
    run_into(kernel, x, &mut y).map(|()| y)
}

fn run_into(kernel: &Kernel, x: &Tensor, y: &mut Tensor) -> Result<()> {
    let grid = |it: &Choice| [x.size(), it.get("SLOTH").unwrap_or(1) as usize];
    kernel.call().input("x", x).output("y", y).run_with(grid)
}

/// The first GPU with that count for its time, unless there is none.
pub(super) fn counted(config: Config) -> Option<Device> {
    counting(&config).into_iter().next().map(|it| Device::with(it.1))
}

pub(super) fn whole_search() -> Tune {
    Tune::new().strategy(Strategy::Exhaustive).budget(Duration::MAX)
}

pub(super) fn values(device: &Device, length: usize) -> Tensor {
    Tensor::from_slice(&(1..=length).map(|it| it as f32).collect::<Vec<_>>(), [length], device)
        .unwrap()
}

pub(super) fn tune(kernel: &Kernel, x: &Tensor, options: Tune) -> Tuned {
    let tuned = x.device().tune(options, || run(kernel, x).map(drop)).unwrap();
    <[Tuned; 1]>::try_from(tuned).map(|[only]| only).unwrap()
}

/// The choice that a call takes, whose result must be right.
pub(super) fn taken(kernel: &Kernel, device: &Device, length: usize) -> Choice {
    let (x, profiler) =
        (values(device, length), device.profiler(Profiling::new().ceilings(false)).unwrap());
    let y: Vec<f32> = run(kernel, &x).unwrap().to_vec().unwrap();
    assert!((1..).zip(y).all(|(x, y)| y == 3.0 * x as f32), "{device:?}");
    let kernels = profiler.finish().unwrap().kernels;
    Choice::parse(
        kernels.iter().find(|it| it.name == "triple").unwrap().candidate.as_ref().unwrap(),
    )
    .unwrap()
}

fn failures(tuned: &Tuned) -> Vec<String> {
    let failed = tuned.trials.iter().filter_map(|it| Some((&it.choice, it.cost.as_ref().err()?)));
    failed.map(|(choice, error)| format!("{choice}: {error}")).collect()
}

#[test]
fn the_fastest_right_candidate_wins_and_a_faster_wrong_one_does_not() {
    let space = Space::new().parameter("SLOTH", [64, 8, 1]).parameter("FAULT", [0, 1, 2]);
    let kernel = triple(space.require(|it| (it["SLOTH"] == 1) == (it["FAULT"] > 0)));
    for device in counting(&Config::new()).into_iter().map(|it| Device::with(it.1)) {
        // An output that is right already would hide the half that is skipped.
        let x = values(&device, 960);
        let mut y = &x * 3;
        y.eval().unwrap();
        let call = || run_into(&kernel, &x, &mut y);
        let tuned = device.tune(whole_search(), call).unwrap().remove(0);
        assert_eq!(tuned.best.to_string(), "triple SLOTH=8 FAULT=0", "{device:?}");
        assert_eq!(
            [tuned.before, tuned.after].map(|it| (it * 1e6).round()),
            [64.0 * 60.0, 8.0 * 60.0]
        );
        let wrong = [1, 2]
            .map(|it| format!("triple SLOTH=1 FAULT={it}: its result differs from the default's"));
        assert_eq!(failures(&tuned), wrong);
        assert_eq!(taken(&kernel, &device, 960), tuned.best);

        let again = tune(&kernel, &x, whole_search());
        assert!(again.trials.is_empty() && again.best == tuned.best, "failures are remembered");
        assert_eq!(again.failed_before, 2);
        let afresh = tune(&kernel, &x, whole_search().afresh(true).trials(1));
        assert_eq!((afresh.failed_before, tune(&kernel, &x, whole_search()).trials.len()), (0, 2));
    }
}

#[test]
fn a_tolerance_lets_a_rougher_candidate_pass() {
    let space = Space::new().parameter("FAULT", [0, 2]);
    let kernel = triple(space.clone().tolerance(0.01));
    let strict = triple(space);
    for device in devices() {
        let failed = |kernel| failures(&tune(kernel, &values(&device, 64), whole_search())).len();
        assert_eq!([failed(&strict), failed(&kernel)], [1, 0], "{device:?}");
    }
}

#[test]
fn a_winner_serves_only_sizes_that_are_as_round() {
    let space = Space::new()
        .parameter("SLOTH", [64, 1])
        .parameter("FAULT", [0, 3])
        .parameter("THREADS", [16, 48]);
    let is_fast = |it: &Choice| [it["SLOTH"] == 1, it["FAULT"] == 3, it["THREADS"] == 48];
    let Some(device) = counted(Config::new()) else { return };
    let kernel = triple(space.require(|it| is_fast(it) == [true; 3]));
    let best = tune(&kernel, &values(&device, 48 * 7), whole_search()).best;
    assert_eq!(
        [48 * 7, 48 * 8, 48 * 11].map(|length| taken(&kernel, &device, length) == best),
        [true; 3]
    );
    assert_eq!([512, 350, 24 * 13].map(|length| taken(&kernel, &device, length)["FAULT"]), [0; 3]);
}

#[test]
fn tuning_changes_no_tensor() {
    let source = "
        override EACH = 1u;
        var<storage, read_write> x: array<f32>;
        var<storage, read_write> count: atomic<u32>;
        @compute @workgroup_size(8)
        fn bump(@builtin(global_invocation_id) id: vec3<u32>) {
            for (var i = id.x * EACH; i < min(arrayLength(&x), (id.x + 1) * EACH); i++) {
                x[i] += 1;
                atomicAdd(&count, 1u);
            }
        }";
    let kernel =
        Kernel::new(source).unwrap().tunable(Space::new().parameter("EACH", [1, 4, 7])).unwrap();
    for device in devices() {
        let (mut x, mut count) =
            (values(&device, 100), Tensor::from_slice(&[5u32], [1], &device).unwrap());
        let (kept, mut table) = (x.clone(), device.ones([3, 100], DType::F32).unwrap());
        table.eval().unwrap();
        let tuned = device.tune(Tune::new().trials(2).budget(Duration::MAX), || {
            let call = kernel.call().output("x", &mut x).output("count", &mut count);
            call.run_with(|it| 100usize.div_ceil(it["EACH"] as usize))?;
            table.assign(1, &kept)
        });
        assert!(tuned.unwrap().iter().all(|it| it.trials.len() == 2 && failures(it).is_empty()));
        let sums = [&x, &kept, &table].map(|it| it.sum(..).unwrap().item::<f32>().unwrap());
        assert_eq!(
            (sums, count.item::<u32>().unwrap()),
            ([5150.0, 5050.0, 5250.0], 105),
            "{device:?}"
        );
    }
}

#[test]
fn scratch_memory_is_given_back() {
    let Some(device) = counted(Config::new()) else { return };
    let (x, mut y) = (values(&device, 1 << 22), values(&device, 1 << 22));
    let (kernel, before) = (triple(Space::new().parameter("THREADS", [32])), device.memory_stats());
    device.tune((), || run_into(&kernel, &x, &mut y)).unwrap();
    let after = device.memory_stats();
    assert!(after.peak_reserved > before.reserved && after.reserved == before.reserved);
}

#[test]
fn an_empty_or_hopeless_space_says_why() {
    let why = |space| Kernel::new(TRIPLE).unwrap().tunable(space).unwrap_err().to_string();
    let sloth = || Space::new().parameter("SLOTH", [1, 2]);
    assert_eq!(why(Space::new()), "kernel triple: the space is empty: it has no parameter");
    assert!(
        why(sloth().parameter("FAULT", [])).ends_with("the space is empty: FAULT has no values")
    );
    assert!(
        why(sloth().require(|_| false)).contains("tuning.rs")
            && why(sloth().require(|_| false)).ends_with("all 2 choices")
    );
    assert!(why(sloth().parameter("SLOTH", [3])).ends_with("SLOTH is given twice"));
    assert!(
        why(sloth().parameter("TILE", [3])).contains("there is no constant TILE; it has SLOTH")
    );
    assert!(why(sloth().parameter("FAULT", 0..)).contains("more than 100000 choices"));
    assert!(why(sloth().tolerance(f64::NAN)).contains("not a share"));

    let huge = Space::new().parameter("THREADS", [1 << 13, 1 << 14]);
    for device in devices() {
        let x = values(&device, 64);
        let tuned = tune(&triple(huge.clone()), &x, whole_search());
        assert!(
            tuned.best == tuned.default
                && failures(&tuned).iter().all(|it| it.contains("threads, and"))
        );
        assert_eq!(failures(&tuned).len(), 2);

        let kernel = Kernel::new(&TRIPLE.replace("THREADS = 16u", "THREADS: u32"))
            .unwrap()
            .tunable(huge.clone())
            .unwrap();
        let error = device.tune((), || run(&kernel, &x).map(drop)).unwrap_err();
        assert!(error.message().contains("has 8192 threads, and"), "{error}");
    }
}

#[test]
fn a_given_constant_fixes_the_choice() {
    let (kernel, device) = (slothful(), devices().remove(0));
    let (x, mut y) = (values(&device, 64), values(&device, 64));
    let call = kernel.call().constant("SLOTH", 7).input("x", &x).output("y", &mut y);
    assert!(
        device.tune((), || call.run_with(|it| [64, it["SLOTH"] as usize / 7])).unwrap().is_empty()
    );
    assert_eq!(y.to_vec::<f32>().unwrap()[63], 192.0);
}

#[test]
fn each_mode_chooses_as_it_says() {
    let (kernel, first_use) = (slothful(), Tuning::FirstUse(Duration::MAX));
    let cases = [
        (Tuning::Saved, false, 64),
        (Tuning::Saved, true, 1),
        (Tuning::Off, true, 64),
        (first_use, false, 1),
    ];
    for (mode, tunes, sloth) in cases {
        let Some(device) = counted(Config::new().tuning(mode)) else { return };
        tunes.then(|| tune(&kernel, &values(&device, 64), whole_search()));
        assert_eq!([(); 2].map(|()| taken(&kernel, &device, 64)["SLOTH"]), [sloth; 2], "{mode:?}");
    }
}

#[test]
fn first_use_goes_on_without_room_to_tune() {
    let config = Config::new()
        .tuning(Tuning::FirstUse(Duration::from_secs(1)))
        .pooling(false)
        .memory_limit(1024);
    let device = devices_with(&config).remove(0);
    assert_eq!(taken(&slothful(), &device, 64)["SLOTH"], 64);
    let notices = device.take_notices();
    assert!(
        notices[0].kind() == ErrorKind::OutOfMemory
            && notices[0].message().starts_with("triple is not tuned")
    );
    assert!(taken(&slothful(), &device, 64)["SLOTH"] == 64 && device.take_notices().is_empty());
}

#[test]
fn a_search_ends_at_its_limits_and_keeps_what_it_found() {
    let Some(device) = counted(Config::new()) else { return };
    let kernel = triple(Space::new().parameter("SLOTH", 1..=9));
    let x = values(&device, 64);
    assert!(tune(&kernel, &x, Tune::new().budget(Duration::ZERO)).trials.is_empty());
    assert!(device.engine().book.is_empty(), "a search that tried nothing saves nothing");
    let stop = |it: &crate::tune::Progress| {
        if it.fraction > 0.2 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    assert_eq!(tune(&kernel, &x, whole_search().progress(stop)).trials.len(), 2);
    assert_eq!(taken(&kernel, &device, 64)["SLOTH"], 1);
    let tried = |options| {
        Vec::from_iter(tune(&kernel, &x, options).trials.iter().map(|it| it.choice["SLOTH"]))
    };
    assert_eq!(
        [tried(whole_search().trials(3)), tried(whole_search())],
        [vec![3, 4, 5], vec![6, 7, 8, 9]]
    );
}

#[test]
fn ops_are_tuned_and_stay_right() {
    type Work = fn(&Tensor) -> Result<Tensor>;
    let cases: [(&str, Work); 7] = [
        ("matmul + relu", |x| x.matmul(x.t())?.relu()),
        ("exp + sum", |x| x.exp()?.sum(1)),
        ("argmax", |x| x.argmax(0)),
        ("softmax", |x| x.softmax(1)),
        ("contiguous", |x| x.t().contiguous()),
        ("greater", |x| x.greater(0)),
        ("map", |x| Tensor::map("x * x", [("x", x)])),
    ];
    for settings in gpu_settings().into_iter().filter(|it| is_full() || !is_slow(it)) {
        let (trials, device) = (if is_slow(&settings) { 1 } else { 4 }, Device::with(settings));
        let x = device.randn([72, 100], 1).unwrap();
        x.eval().unwrap();
        for (name, work) in cases {
            let read = |it: Tensor| it.astype(DType::F32).unwrap().to_vec::<f32>().unwrap();
            let (before, compiled) = (read(work(&x).unwrap()), device.kernel_stats().compiled);
            let tuned = device
                .tune(Tune::new().trials(trials).budget(Duration::MAX), || work(&x)?.eval())
                .unwrap();
            let [tuned] = &tuned[..] else { panic!("{tuned:?}") };
            assert_eq!(
                (&*tuned.kernel, tuned.trials.len(), failures(tuned)),
                (name, trials, vec![]),
                "{device:?}"
            );
            assert!(
                device.kernel_stats().compiled <= compiled + 1,
                "the losers stay out of the cache"
            );
            let explained = work(&x).unwrap().explain().unwrap();
            assert!(explained.contains(&format!("candidate {}, as tuned", tuned.best)), "{name}");
            let after = read(work(&x).unwrap());
            assert!(
                before.iter().zip(after).all(|(a, b)| (a - b).abs() <= 1e-5 * a.abs()),
                "{device:?}: {name}"
            );
        }
    }
}

#[test]
fn a_native_kernel_is_tuned_through_its_macros() {
    for device in devices() {
        let (driver, head, id) = match device.info().driver {
            Driver::OpenCl => {
                (Driver::OpenCl, "kernel void add(global float* x)", "get_global_id(0)")
            }
            it @ (Driver::Cuda | Driver::Hip) => {
                (it, "extern \"C\" __global__ void add(float* x)", "threadIdx.x")
            }
            _ => continue,
        };
        let source = format!(
            "{head} {{\n#if EACH == 8\n#error no\n#endif\nfor (int i = 0; i < EACH; i++) x[{id} * EACH + i] += 1; }}"
        );
        let kernel = NativeKernel::new(driver, &source, "add")
            .tunable(Space::new().parameter("EACH", [1, 2, 3, 8]))
            .unwrap();
        let (mut x, threads) = (values(&device, 64), |it: &Choice| 64 / it["EACH"] as usize);
        // SAFETY: each choice stays within the 64 elements.
        let call = || unsafe {
            kernel.call().output(&mut x).run_with(|it| (Grid::workgroups(1), threads(it)))
        };
        let failures = failures(&device.tune(whole_search(), call).unwrap()[0]);
        assert!(
            failures.len() == 2
                && failures[0].contains("differs")
                && failures[1].contains("does not compile"),
            "{failures:?}"
        );
        assert_eq!(x.sum(..).unwrap().item::<f32>().unwrap(), 2144.0);
    }
}

/// A card that draws far more while small grids run.
struct Hungry(Arc<Tap>, Mutex<(Instant, f64)>);

impl Meter for Hungry {
    fn read(&self) -> Reading {
        let watts = if self.0.latest_groups.load(Ordering::SeqCst) <= 4 { 1e8 } else { 100.0 };
        let (since, joules) = &mut *self.1.lock();
        *joules += watts * std::mem::replace(since, Instant::now()).elapsed().as_secs_f64();
        Reading { joules: Some(*joules), ..Reading::default() }
    }
}

#[test]
fn the_least_energy_need_not_be_the_least_time() {
    let error = devices()[0].tune(Tune::new().objective(Objective::Energy), || Ok(())).unwrap_err();
    assert!(
        error.kind() == ErrorKind::Unsupported
            && error.message().contains("cpu does not report its power")
    );

    let Some((tap, settings)) = counting(&Config::new()).into_iter().next() else { return };
    let kernel = slothful();
    let meter = Arc::new(Hungry(tap, Mutex::new((Instant::now(), 0.0))));
    let device = Device::with(Settings { meter: Some(meter), ..settings });
    for (objective, sloth) in [(Objective::Time, 1), (Objective::Energy, 64)] {
        assert_eq!(
            tune(&kernel, &values(&device, 64), whole_search().objective(objective)).best["SLOTH"],
            sloth
        );
        assert_eq!(taken(&kernel, &device, 64)["SLOTH"], sloth, "the later objective counts");
    }
}
