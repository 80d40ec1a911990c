//! Recorded steps.

use parking_lot::Mutex;

use crate::testing::{devices, lazy_devices, quick_devices};
use crate::{Config, DType, Device, ErrorKind, Kernel, Priority, Result, Tensor};

fn integers(values: &[i32], device: &Device) -> Tensor {
    Tensor::from_slice(values, [values.len()], device).unwrap()
}

fn read(tensor: &Tensor) -> Vec<i32> {
    tensor.to_vec().unwrap()
}

#[test]
fn a_replayed_decoder_matches_the_plain_one_on_any_stream() {
    for device in
        quick_devices().into_iter().chain(lazy_devices(&Config::new()).into_iter().map(|it| it.1))
    {
        let table = device.randn([10, 8], 1).unwrap();
        let decode = |inputs: &[Tensor], state: &mut [Tensor]| -> Result<Vec<Tensor>> {
            let row = table.take(&inputs[0], 0)?;
            let [cache, position] = state else { unreachable!() };
            cache.assign_at(0, &*position, &row)?;
            *position = &*position + 1;
            Ok(vec![row.matmul(cache.t())?.softmax(-1)?.matmul(&*cache)?])
        };
        let start = || [device.zeros([12, 8], DType::F32).unwrap(), integers(&[0], &device)];
        let (mut plain, mut state, tokens) =
            (start(), start(), integers(&[3, 1, 4, 1, 5, 9, 2, 6, 5, 3], &device));
        let mut step = device.record(&[&tokens.slice(..1).unwrap()], &state, decode).unwrap();
        let streams = [Priority::Low, Priority::High].map(|it| device.stream(it).unwrap());
        let (mut pairs, mut snapshot) = (Vec::new(), None);
        for at in 0..10 {
            let token = tokens.slice(at..at + 1).unwrap();
            let got = streams[at % 2].run(|| step.run(&[&token], &mut state)).unwrap();
            let want = decode(&[token], &mut plain).unwrap();
            want[0].eval().unwrap();
            pairs.extend(got.into_iter().zip(want));
            if at == 4 {
                snapshot = Some((state[0].clone(), plain[0].clone()));
                device.defragment().unwrap();
            }
        }
        drop(step);
        for (got, want) in
            pairs.into_iter().chain(snapshot).chain(state.into_iter().zip(plain)).rev()
        {
            assert_eq!(got.to_bytes().unwrap(), want.to_bytes().unwrap(), "{device:?}");
        }
    }
}

#[test]
fn a_run_updates_its_state_in_place_and_starts_its_own_tensors_afresh() {
    let add = "var<storage> x: array<i32>; var<storage, read_write> y: array<i32>;
        @compute @workgroup_size(4) fn add(@builtin(global_invocation_id) id: vec3<u32>) { y[id.x] += x[id.x]; }";
    let add = Kernel::new(add).unwrap();
    for device in devices() {
        let (x, mut state) = (integers(&[1, 2], &device), [integers(&[0, 0], &device)]);
        let mut step = (device.record(&[&x], &state, |inputs, state| {
            let mut own = integers(&[10, 10], &device);
            add.call().input("x", &inputs[0]).output("y", &mut own).run(2)?;
            add.call().input("x", &own).output("y", &mut state[0]).run(2)?;
            Ok(vec![inputs[0].flip(0)?, x.clone()])
        }))
        .unwrap();
        assert_eq!((device.kernel_stats().launches, read(&state[0])), (0, vec![0, 0]));
        let (before, compiled) =
            (state[0].view.node.as_ref() as *const _, device.kernel_stats().compiled);
        step.run(&[&x], &mut state).unwrap();
        let outputs = step.run(&[&integers(&[3, 4], &device)], &mut state).unwrap();
        assert!(
            std::ptr::eq(before, &*state[0].view.node)
                && compiled == device.kernel_stats().compiled
        );
        assert_eq!([&state[0], &outputs[0], &outputs[1]].map(read), [[24, 26], [4, 3], [1, 2]]);
    }
}

#[test]
fn temporaries_share_memory_which_returns_with_the_step() {
    for device in devices() {
        let x = integers(&[0; 1024], &device);
        let chain = |inputs: &[Tensor], _: &mut [Tensor]| {
            let next = |x: Tensor, _| x.try_add(1).and_then(|y| y.eval().map(|()| y));
            Ok(vec![(0..50).try_fold(inputs[0].clone(), next)?])
        };
        let mut step = device.record(&[&x], &[], chain).unwrap();
        assert_eq!(read(&step.run(&[&x], &mut []).unwrap()[0]), [50; 1024]);
        assert!(device.memory_stats().peak <= 5 * 4096);
        drop((step, x));
        assert_eq!(device.memory_stats().in_use, 0);
    }
}

#[test]
fn a_bad_index_fails_its_own_run_alone() {
    for device in devices() {
        let (table, [good, bad]) =
            (integers(&[5, 6], &device), [1, 2].map(|at| integers(&[at], &device)));
        let mut step =
            device.record(&[&good], &[], |at, _| Ok(vec![table.take(&at[0], 0)?])).unwrap();
        let runs = [&good, &bad, &good].map(|at| step.run(&[at], &mut []));
        let values = runs.map(|run| run.and_then(|it| it[0].item::<i32>()).map_err(|e| e.kind()));
        assert_eq!(values, [Ok(6), Err(ErrorKind::Index), Ok(6)]);
    }
}

#[test]
fn misuse_is_a_clear_error() {
    for device in devices() {
        let (x, stray) = (integers(&[1, 2], &device), Mutex::new(None));
        type Read<'a> = &'a (dyn Fn(&Tensor) -> Result<()> + Sync);
        let reads: [Read; 4] = [
            &|input| (input + 1).to_vec::<i32>().map(drop),
            &|input| input.eval_async().wait(),
            &|_| x.to_vec::<i32>().map(drop),
            &|_| device.synchronize(),
        ];
        for read in reads {
            let error = device
                .record(&[&x], &[], |inputs, _| read(&inputs[0]).map(|()| vec![]))
                .unwrap_err();
            assert!(error.message().contains("while a step is recorded"), "{error}");
        }

        let leak = |inputs: &[Tensor], _: &mut [Tensor]| {
            Ok(vec![stray.lock().insert(&inputs[0] + 1).clone()])
        };
        let mut step = device.record(&[&x], &[], leak).unwrap();
        let stray = stray.lock().take().unwrap();
        for outcome in [
            stray.eval(),
            stray.try_add(1).map(drop),
            stray.to_bytes().map(drop),
            x.clone().assign(.., &stray),
        ] {
            assert!(outcome.unwrap_err().message().contains("has no values outside it"));
        }

        let error = step.run(&[&integers(&[1, 2, 3], &device)], &mut []).unwrap_err();
        assert_eq!(
            error.message(),
            "replay: input 0 has the shape [3], and the step was recorded for [2]"
        );
        assert_eq!(
            step.run(&[&x.astype(DType::F32).unwrap()], &mut []).unwrap_err().kind(),
            ErrorKind::DType
        );
        assert_eq!(step.run(&[], &mut []).unwrap_err().kind(), ErrorKind::Argument);
        assert_eq!(read(&step.run(&[&x], &mut []).unwrap()[0]), [2, 3]);
    }
}

#[test]
fn a_failed_call_on_the_cpu_fails_its_state() {
    let device = Device::open_with("cpu", Config::new().memory_limit(3 << 20)).unwrap();
    let (x, mut state) = (integers(&[0; 1 << 19], &device), [integers(&[1], &device)]);
    let count = |inputs: &[Tensor], state: &mut [Tensor]| {
        state[0] = &state[0] + 1;
        Ok(vec![&inputs[0] + 1])
    };
    let error = device.record(&[&x], &state, count).unwrap().run(&[&x], &mut state).unwrap_err();
    assert_eq!([error.kind(), state[0].eval().unwrap_err().kind()], [ErrorKind::OutOfMemory; 2]);
}

#[test]
fn a_recording_is_hidden_from_the_jobs_that_rayon_runs_meanwhile() {
    use rayon::prelude::*;
    let (device, threads) =
        (Device::cpu(), rayon::ThreadPoolBuilder::new().num_threads(8).build().unwrap());
    let job = |number: usize| {
        let weight = device.ones([1 << 19], DType::F32)?.exp()?;
        match number % 2 {
            0 => device.record(&[], &[], |_, _| Ok(vec![&weight + 1])).map(drop),
            _ => weight.to_vec::<f32>().map(drop),
        }
    };
    threads.install(|| (0..300).into_par_iter().try_for_each(job)).unwrap();
}
