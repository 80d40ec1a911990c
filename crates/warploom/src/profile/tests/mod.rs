//! What the profiler records on each device.

mod shown;

use super::*;
use crate::backend::{Meter, Reading};
use crate::graph::Settings;
use crate::runtime::{Activity, KernelKind};
use crate::testing::{devices, devices_with, is_structural, quick_devices, settings};
use crate::{Config, DType, Device, Driver, ErrorKind, Kernel, Priority, Result, Slice, Tensor};

fn profile(device: &Device, work: impl FnOnce() -> Result<()>) -> Profile {
    let profiler = device.profiler(Profiling::new().ceilings(false)).unwrap();
    work().unwrap();
    profiler.finish().unwrap()
}

fn ready(device: &Device, shape: &[usize]) -> Tensor {
    let x = device.randn(shape, 1).unwrap();
    x.eval().map(|()| x).unwrap()
}

fn named<'a>(profile: &'a Profile, name: &str) -> &'a KernelProfile {
    profile
        .kernels
        .iter()
        .find(|it| it.name == name)
        .unwrap_or_else(|| panic!("{name} in {profile}"))
}

fn scale() -> Kernel {
    let source = "override BY = 2.0; var<storage, read_write> x: array<f32>;
        @compute @workgroup_size(64) fn scale(@builtin(global_invocation_id) id: vec3<u32>) { x[id.x] *= BY; }";
    Kernel::new(source).unwrap()
}

#[test]
fn kernels_come_with_their_ops_lines_counts_and_costs() {
    for device in devices() {
        let (x, bias, mut own) =
            (ready(&device, &[64, 128]), ready(&device, &[128]), ready(&device, &[256]));
        let (picks, line) = (Tensor::from_slice(&[3i32, 1], [2], &device).unwrap(), line!());
        let profile = profile(&device, || {
            for _ in 0..3 {
                let sum = &x + &bias;
                sum.exp()?.sum(1)?.eval()?;
            }
            x.matmul(x.t())?.eval()?;
            x.take(&picks, 0)?.eval()?;
            x.slice((.., Slice::every(4)))?.copy()?.eval()?;
            scale().call().output("x", &mut own).flops(256).run(256)
        });
        let facts = |name| {
            let it = named(&profile, name);
            assert!(
                it.min <= it.mean() * 1.001
                    && it.mean() <= it.max * 1.001
                    && it.max <= profile.seconds,
                "{profile}"
            );
            (it.count, it.bytes / 4, it.flops.unwrap(), it.strided)
        };
        assert_eq!(facts("add + exp + sum"), (3, 3 * (8192 + 128 + 64), 3 * 3 * 8192, false));
        assert_eq!(facts("matmul"), (1, 8192 + 4096, 2 * 4096 * 128, false));
        assert_eq!(facts("take"), (1, 256 + 2 + 256, 0, false));
        assert_eq!(facts("copy"), (1, 2 * 2048, 0, true));
        assert_eq!(
            (facts("scale"), named(&profile, "scale").kind),
            ((1, 256, 256, false), KernelKind::Custom)
        );
        let traits = ["add + exp + sum", "matmul", "take"]
            .map(|it| (named(&profile, it).costly_math, named(&profile, it).settled));
        let is_gpu = device.info().driver != Driver::Cpu;
        assert_eq!(traits, [(true, !is_gpu), (false, !is_gpu), (false, true)]);
        let sources =
            named(&profile, "add + exp + sum").ops.iter().map(|op| op.source.clone().unwrap());
        assert!(sources.eq([3, 4, 4].map(|later| format!("{}:{}", file!(), line + later))));

        assert!(
            profile.kernels.is_sorted_by(|a, b| a.total >= b.total)
                && named(&profile, "matmul").total > 0.0
        );
        for (place, kernel) in profile.kernels.iter().enumerate() {
            let spans =
                profile.timeline.iter().filter(|span| span.activity == Activity::Kernel(place));
            assert!((spans.map(|span| span.seconds).sum::<f64>() - kernel.total).abs() < 1e-12);
        }
        let cache = profile.cache;
        let compiles = profile
            .timeline
            .iter()
            .filter(|span| matches!(span.activity, Activity::Compile(_)))
            .count();
        assert_eq!(
            (cache.compiled, compiles, cache.hit_rate()),
            if is_gpu { (5, 5, Some(2.0 / 7.0)) } else { (0, 0, None) }
        );
        assert_eq!(
            serde_json::from_str::<Profile>(&serde_json::to_string(&profile).unwrap())
                .unwrap()
                .kernels
                .len(),
            5
        );
    }
}

/// After a wait a kernel has two timestamps of its own, and the next shares one. wgpu keeps 256 together.
#[test]
fn kernels_in_bursts_of_any_length_are_each_timed() {
    for device in quick_devices() {
        let x = ready(&device, &[256]);
        let burst = |length| (0..length).try_for_each(|_| (-&x).eval()).and(device.synchronize());
        let profile = profile(&device, || (0..300).try_for_each(|turn| burst(1 + turn % 4)));
        let spans = profile.timeline.iter().filter(|it| matches!(it.activity, Activity::Kernel(_)));
        assert_eq!(spans.clone().count(), 750, "{device:?}");
        assert!(spans.clone().all(|it| (0.0..=profile.seconds).contains(&it.seconds)), "{profile}");
        assert!(spans.map(|it| it.seconds).sum::<f64>() <= profile.seconds, "{profile}");
    }
}

#[test]
fn transfers_streams_and_memory_are_followed() {
    for device in devices() {
        let (data, other) = (vec![1f32; 5 << 20], device.stream(Priority::High).unwrap());
        let profile = profile(&device, || {
            let x = Tensor::from_slice(&data, [data.len()], &device)?;
            other.run(|| (&x + 1).to_vec::<f32>().map(drop))?;
            x.max(..)?.item::<f32>()?;
            drop(x);
            device.trim();
            device.ones([1], DType::F32)?.eval()
        });
        assert!(profile.memory.iter().skip(1).any(|it| it.reserved == 0), "a trim shows");
        let (up, down) = (profile.uploads, profile.downloads);
        assert_eq!([up.count, up.bytes, down.count, down.bytes], [1, 20 << 20, 2, (20 << 20) + 4]);
        assert!(up.bandwidth().is_some() && down.bandwidth().is_some());
        let lanes: Vec<_> =
            profile.lanes().into_iter().map(|it| it.name).filter(|it| it != "host").collect();
        assert_eq!(
            lanes,
            [
                "stream 0",
                "stream 0 uploads",
                "stream 0 downloads",
                "stream 1",
                "stream 1 downloads"
            ],
            "{device:?}"
        );
        let first = |stream, is: fn(&Activity) -> bool| {
            profile.timeline.iter().position(|it| it.stream == Some(stream) && is(&it.activity))
        };
        assert!(
            first(0, |it| matches!(it, Activity::Upload(_)))
                < first(1, |it| matches!(it, Activity::Kernel(_)))
        );
        let levels: Vec<_> = profile.memory.iter().map(|it| it.in_use >> 20).collect();
        assert_eq!((levels[0], levels.iter().max(), levels.last()), (0, Some(&40), Some(&0)));
    }
}

#[test]
fn kernels_from_one_line_are_told_apart() {
    for device in devices().into_iter().take(2) {
        let (x, mut y) = (ready(&device, &[32, 32]), ready(&device, &[1]));
        let mut own = |value| {
            let source = "var<storage, read_write> y: f32; @compute @workgroup_size(1) fn main()";
            Kernel::new(&format!("{source} {{ y = {value}; }}"))?.call().output("y", &mut y).run(1)
        };
        let few = profile(&device, || {
            (0..4).try_for_each(&mut own)?;
            [0, 1].into_iter().try_for_each(|axis| x.sum(axis)?.eval())
        });
        let is_gpu = device.info().driver != Driver::Cpu;
        assert_eq!((few.kernels.len(), &few.advice[..]), (5 + usize::from(is_gpu), &[][..]));
        assert_eq!(named(&few, "sum").operand.as_deref(), Some("float32 [32, 32]"));
        let advice = profile(&device, || (4..16).try_for_each(&mut own)).advice;
        assert_eq!(
            advice.iter().filter(|it| it.finding.contains("12 of its 12 runs")).count(),
            usize::from(is_gpu)
        );
    }
}

#[test]
fn no_op_is_put_down_to_the_librarys_own_lines() {
    let (device, mut inner) = (&devices()[0], std::collections::BTreeSet::new());
    // The other cases call through pointers to functions, which pass no caller on.
    for case in crate::selftest::cases().iter().filter(|case| is_structural(case)) {
        let ops = profile(device, || case.run(device).map(drop))
            .kernels
            .into_iter()
            .flat_map(|it| it.ops);
        inner.extend(ops.filter_map(|op| op.source).filter(|source| !source.contains("selftest")));
    }
    assert!(inner.is_empty(), "{inner:?}");
}

#[test]
fn a_replay_is_one_row_with_its_steps_cost() {
    for device in devices().into_iter().skip(1) {
        let x = ready(&device, &[16, 16]);
        let mut step =
            device.record(&[&x], &[], |x, _| Ok(vec![x[0].matmul(&x[0])?.softmax(0)?])).unwrap();
        let profile =
            profile(&device, || (0..2).try_for_each(|_| step.run(&[&x], &mut []).map(drop)));
        let [it] = &profile.kernels[..] else { panic!("{profile}") };
        assert!(
            it.kind == KernelKind::Replay
                && it.count == 2
                && it.launches > 2
                && it.flops > Some(4 * 4096),
            "{it:?}"
        );
    }
}

#[test]
fn a_long_run_takes_bounded_memory() {
    for device in quick_devices() {
        let (x, profiler) = (
            ready(&device, &[512]),
            device.profiler(Profiling::new().ceilings(false).timeline(50)).unwrap(),
        );
        let mut kept = Vec::new();
        for _ in 0..5000 {
            kept.push(&x + 1);
            kept[kept.len() - 1].eval().unwrap();
        }
        let profile = profiler.finish().unwrap();
        assert_eq!((profile.kernels[0].count, profile.timeline.len()), (5000, 50));
        assert_eq!(profile.omitted_spans, 4950 + profile.cache.compiled);
        assert!(
            profile.memory.len() <= 2048 && profile.memory.last().unwrap().in_use == 5001 * 2048
        );
        assert!(profile.html().len() < 200_000);
    }

    let (device, source) = (
        &devices()[0],
        "var<storage, read_write> x: f32; @compute @workgroup_size(1) fn NAME() { x = 1; }",
    );
    let mut x = ready(device, &[1]);
    let mut run = |it| {
        Kernel::new(&source.replace("NAME", &format!("k{it}")))?.call().output("x", &mut x).run(1)
    };
    let profile = profile(device, || (0..1010).try_for_each(&mut run));
    assert_eq!((profile.kernels.len(), named(&profile, "other kernels").count), (1001, 10));
}

#[test]
fn a_device_has_one_profiler_at_a_time() {
    let device = &devices()[0];
    let first = device.profiler(()).unwrap();
    assert_eq!(device.profiler(()).unwrap_err().kind(), ErrorKind::Argument);
    ready(device, &[4]);
    drop(first);
    let empty = profile(device, || Ok(()));
    assert!(empty.kernels.is_empty() && empty.advice.is_empty() && empty.sensors.is_none());
    assert!(![empty.to_string(), empty.html(), empty.chrome_trace()].concat().contains("NaN"));
}

#[test]
fn ceilings_leave_the_device_as_it_was_and_respect_its_limit() {
    let mut small = settings().remove(0);
    small.info.memory = Some(256 << 20);
    let device = Device::with(small);
    assert!(
        device
            .profiler(())
            .unwrap()
            .finish()
            .unwrap()
            .ceilings
            .is_some_and(|it| it.bandwidth > 0.0 && it.flop_rate > 0.0)
    );
    assert_eq!((device.memory_stats(), device.kernel_stats()), Default::default());
    let limited = &devices_with(&Config::new().memory_limit(1 << 20))[0];
    assert!(limited.profiler(()).unwrap().finish().unwrap().ceilings.is_none());
}

#[test]
fn sensors_are_summed_up() {
    struct Steady;
    impl Meter for Steady {
        fn read(&self) -> Reading {
            Reading {
                utilization: Some(0.5),
                celsius: Some(60.0),
                watts: Some(200.0),
                joules: None,
            }
        }
    }
    let device =
        Device::with(Settings { meter: Some(std::sync::Arc::new(Steady)), ..settings().remove(0) });
    let x = ready(&device, &[1000]);
    let profile = profile(&device, || {
        (&x + 1).eval().inspect(|()| std::thread::sleep(std::time::Duration::from_secs(1)))
    });
    let sensors = profile.sensors.as_ref().unwrap();
    let joules = sensors.joules.unwrap();
    assert!((sensors.utilization, sensors.celsius) == (Some(0.5), Some(60.0)) && joules >= 200.0);
    assert!(
        (sensors.watts.unwrap() - 200.0).abs() < 1e-9
            && profile.flops_per_joule() == Some(1000.0 / joules)
    );
    assert!(profile.to_string().contains("50% busy, 60 C, 200 W"));
}

#[test]
fn what_advice_rests_on_is_counted() {
    for device in devices_with(&Config::new().defragment_above(1.0)).into_iter().skip(1).take(1) {
        let (kernel, mut x) = (scale(), ready(&device, &[64]));
        let looped = profile(&device, || {
            (0..12).try_for_each(|turn| {
                let fed = Tensor::from_slice(&[1f32; 64], [64], &device)?;
                fed.sum(..)?.item::<f32>()?;
                kernel.call().constant("BY", turn % 5).output("x", &mut x).run(64)
            })
        });
        let (sum, scale) = (named(&looped, "sum"), named(&looped, "scale"));
        assert_eq!(
            [
                sum.uploads.count,
                sum.reads,
                sum.builds,
                scale.uploads.count,
                scale.reads,
                scale.builds
            ],
            [12, 12, 1, 0, 0, 5]
        );
        assert!(
            looped
                .advice
                .iter()
                .any(|it| it.kind == AdviceKind::Recompiles && it.kernel == "scale")
        );
    }

    let device = &devices_with(&Config::new().defragment_above(1.0))[0];
    let mut blocks: Vec<_> =
        (0..512).map(|_| device.empty([128 << 10], DType::F32).unwrap()).enumerate().collect();
    blocks.retain(|it| it.0 % 2 == 0);
    let holed = profile(device, || device.ones([4 << 20], DType::F32)?.eval());
    assert!(
        holed.advice.iter().any(|it| it.kind == AdviceKind::Fragmentation),
        "{holed}{:?}",
        holed.memory
    );
}

#[test]
fn spans_are_emitted() {
    use tracing::span::{Attributes, Id, Record};
    #[derive(Default)]
    struct Names(parking_lot::Mutex<std::collections::BTreeSet<&'static str>>);
    impl tracing::Subscriber for Names {
        fn enabled(&self, _: &tracing::Metadata) -> bool {
            true
        }
        fn new_span(&self, span: &Attributes) -> Id {
            self.0.lock().insert(span.metadata().name());
            Id::from_u64(1)
        }
        fn record(&self, _: &Id, _: &Record) {}
        fn record_follows_from(&self, _: &Id, _: &Id) {}
        fn event(&self, _: &tracing::Event) {}
        fn enter(&self, _: &Id) {}
        fn exit(&self, _: &Id) {}
    }
    // For all threads, since one without a subscriber would have a span noted as unwanted.
    let (Some(device), names) =
        (devices().into_iter().nth(1), std::sync::Arc::new(Names::default()))
    else {
        return;
    };
    tracing::subscriber::set_global_default(names.clone()).unwrap();
    let mut x = Tensor::from_slice(&[1f32; 4], [4], &device).unwrap();
    scale().call().output("x", &mut x).run(4).unwrap();
    device.tune(crate::tune::Tune::new().trials(0), || (&x + 1).to_vec::<f32>().map(drop)).unwrap();
    assert!(
        ["compile", "download", "kernel", "pass", "tune", "upload"]
            .iter()
            .all(|it| names.0.lock().contains(it))
    );
}
