//! What is made of a profile: the advice, the page and the trace.

use serde_json::Value;

use crate::profile::advice::advise;
use crate::profile::*;

/// One kernel at its roof for nearly all of a second.
fn healthy() -> Profile {
    let kernel = KernelProfile {
        name: "k".into(),
        count: 1000,
        total: 0.9,
        min: 0.9e-3,
        max: 0.9e-3,
        bytes: 900_000_000_000,
        flops: Some(1 << 30),
        builds: 1,
        ..KernelProfile::default()
    };
    let memory = vec![MemorySample {
        in_use: 900 << 20,
        reserved: 1 << 30,
        stranded: 128 << 20,
        kernel: Some(0),
        at: 0.0,
    }];
    let ceilings = Some(Ceilings { bandwidth: 1e12, flop_rate: 1e13 });
    Profile { seconds: 1.0, kernels: vec![kernel], memory, ceilings, ..Profile::default() }
}

#[test]
fn advice_names_the_kernel_the_number_and_the_remedy() {
    assert_eq!(advise(&healthy(), true), []);
    let mut laborious = healthy();
    (laborious.kernels[0].bytes, laborious.kernels[0].costly_math) = (1 << 34, true);
    assert_eq!(advise(&laborious, true), []);
    type Change = fn(&mut KernelProfile, &mut MemorySample);
    let cases: [(AdviceKind, Change, [&str; 2], bool); 7] = [
        (
            AdviceKind::Uploads,
            |it, _| {
                (it.total, it.uploads) =
                    (0.2, Transfers { count: 1000, bytes: 1 << 30, total: 0.7 })
            },
            ["1.0 GiB in all before it took 700 ms, 70%", "before the loop"],
            false,
        ),
        (
            AdviceKind::Reads,
            |it, _| (it.reads, it.read_stalls) = (999, 0.125),
            ["125 ms", "to_vec_async"],
            false,
        ),
        (
            AdviceKind::Launches,
            |it, _| (it.count, it.min) = (100_000, 5e-6),
            ["100000 runs", "Device::record"],
            false,
        ),
        (
            AdviceKind::Recompiles,
            |it, _| (it.builds, it.kind) = (40, KernelKind::Custom),
            ["40 of its 1000", "as a scalar"],
            true,
        ),
        (
            AdviceKind::Fragmentation,
            |_, it| it.stranded = 512 << 20,
            ["512.0 MiB of the 1.0 GiB", "defragment"],
            true,
        ),
        (
            AdviceKind::UnderRoof,
            |it, _| it.bytes /= 10,
            ["10% of the bandwidth", "warploom tune"],
            false,
        ),
        (
            AdviceKind::UnderRoof,
            |it, _| (it.bytes, it.strided, it.settled) = (1 << 34, true, true),
            ["900 us", "contiguous"],
            true,
        ),
    ];
    for (kind, change, [number, remedy], holds_on_cpu) in cases {
        let mut profile = healthy();
        change(&mut profile.kernels[0], &mut profile.memory[0]);
        let advice = advise(&profile, true);
        let [it] = &advice[..] else { panic!("{kind:?}: {advice:?}") };
        assert!(
            it.kind == kind
                && it.kernel == "k"
                && it.finding.contains(number)
                && it.remedy.contains(remedy),
            "{it}"
        );
        profile.kernels[0].settled = true;
        assert_eq!(advise(&profile, false).len(), usize::from(holds_on_cpu), "{kind:?}");
    }
}

#[test]
fn names_stay_text() {
    let name = "</title><script>alert(\"x\")</script>'&\u{1b}[2J\\";
    let mut profile = healthy();
    let (kernel, op) =
        (&mut profile.kernels[0], FusedOp { name: name.into(), source: Some(name.into()) });
    (kernel.name, kernel.candidate, kernel.ops, kernel.builds) =
        (name.into(), Some(name.into()), vec![op], 9);
    (profile.device, profile.card, profile.advice) =
        (name.into(), name.into(), advise(&profile, true));
    let span = |activity, stream| Span { activity, stream, start: 0.25, seconds: 0.5 };
    profile.timeline = vec![
        span(Activity::Kernel(0), Some(0)),
        span(Activity::Kernel(0), Some(0)),
        span(Activity::Compile(name.into()), None),
    ];
    let sample = SensorSample { at: 0.5, utilization: None, celsius: None, watts: Some(90.0) };
    profile.sensors = Some(Sensors { samples: vec![sample], ..Sensors::default() });

    let page = profile.html();
    assert!(
        !page.contains("<script")
            && !page.contains("(\"x")
            && !page.contains("http:")
            && !page.contains("https:")
    );
    assert!(page.contains("&#60;script&#62;") && page.matches("<svg").count() == 3);
    assert!(!profile.to_string().contains('\u{1b}'));

    let trace: Value = serde_json::from_str(&profile.chrome_trace()).unwrap();
    let of = |phase: &str| {
        Vec::from_iter(
            trace["traceEvents"].as_array().unwrap().iter().filter(|it| it["ph"] == phase),
        )
    };
    let (bars, lanes) = (of("X"), of("M").into_iter().filter(|it| it["name"] == "thread_name"));
    assert!(bars[0]["name"] == name && bars[0]["ts"] == 250_000.0 && bars[0]["dur"] == 500_000.0);
    assert!(lanes.map(|it| &it["args"]["name"]).eq(["stream 0", "stream 0 (2)", "host"]));
    assert!(of("C").iter().map(|it| &it["name"]).eq(["memory", "watts"]));
}
