//! What fuses, by the kernels that are launched.

use crate::backend::Limits;
use crate::graph::Settings;
use crate::nn::Norm;
use crate::testing::{is_slow, launches, quick_devices, settings};
use crate::{DType, Device, Reduce, Result, Tensor};

fn ready(device: &Device, shape: &[usize], seed: i32) -> Tensor {
    let tensor = device.randn(shape, seed).unwrap();
    tensor.eval().unwrap();
    tensor
}

#[test]
fn expressions_take_the_fewest_kernels() {
    type Work = fn(&Tensor, &Tensor, &Tensor) -> Result<Tensor>;
    let table: &[(&str, u64, Work)] = &[
        ("a chain", 1, |x, y, b| Ok((x + b).gelu(())? * 0.5 - y / 3)),
        ("a value read twice", 1, |x, _, b| (x + b).silu().map(|h| &h * &h + h)),
        ("through views", 1, |x, y, b| {
            Ok((x + b).t().slice(1..)? * (y * 2).flip(0)?.t().slice(1..)?)
        }),
        ("into loads", 1, |x, y, b| (x + b).gelu(())?.pearsonr(y, 1)),
        ("into loads and a store", 1, |x, y, _| (x - y).pow(2)?.mean(-1)?.sqrt()),
        ("a norm with weight and bias", 1, |x, y, b| {
            (x + y).layer_norm(Norm::new().weight(b).bias(b))
        }),
        ("casts around a softmax", 1, |x, _, _| {
            x.astype(DType::BF16)?.softmax(-1)?.astype(DType::F32)
        }),
        ("a matmul's store", 1, |x, y, b| (x.astype(DType::F16)?.matmul(y.t())? + b).relu()),
        ("not a matmul's load", 2, |x, y, _| x.exp()?.matmul(y)),
        ("one matmul of two", 2, |x, y, _| Ok(x.matmul(y)? + y.matmul(x)?)),
        ("a reduction that is broadcast", 2, |x, _, _| {
            Ok(x - x.mean(Reduce::over(1).keepdims(true))?)
        }),
        ("a value that two passes read", 3, |x, y, _| {
            x.try_add(y).and_then(|z| Ok(z.sum(1)? / z.max(1)?))
        }),
        ("created tensors", 1, |x, _, _| {
            Ok(x * x.device().rand([64, 64], 1)? + x.device().arange(0, 64, 1, DType::F32)?)
        }),
        ("views alone", 0, |x, _, _| x.reshape([8, -1])?.slice(2..5)),
    ];
    for device in quick_devices() {
        let (x, y, b) =
            (ready(&device, &[64, 64], 1), ready(&device, &[64, 64], 2), ready(&device, &[64], 3));
        for (name, want, work) in table {
            assert_eq!(
                launches(&device, || work(&x, &y, &b)?.to_bytes()),
                *want,
                "{device:?}: {name}"
            );
        }
    }
}

#[test]
fn a_fused_matmul_that_is_still_held_is_not_repeated() {
    for device in quick_devices() {
        let x = ready(&device, &[32, 32], 1);
        let product = x.matmul(&x).unwrap();
        assert_eq!(launches(&device, || product.relu()?.eval()), 1);
        assert_eq!(launches(&device, || product.eval()), 0);

        // Nor is it when only a value computed from it is held.
        let shifted = x.matmul(&x).unwrap() + 1;
        assert_eq!(launches(&device, || shifted.relu()?.eval()), 1);
        assert!(!shifted.explain().unwrap().contains("matmul"));
    }
}

#[test]
fn a_matmul_that_nothing_holds_is_not_stored() {
    for device in quick_devices() {
        let x = ready(&device, &[32, 32], 1);
        let result = x.matmul(&x).unwrap().relu().unwrap();
        let before = device.memory_stats().allocations;
        result.eval().unwrap();
        assert_eq!(device.memory_stats().allocations - before, 1);
    }
}

#[test]
fn a_loop_that_reads_each_step_does_not_redo_its_history() {
    for device in quick_devices() {
        let mut x = device.ones([100], DType::F32).unwrap();
        for step in 1..=100 {
            x = x + 1;
            assert_eq!(x.max(..).unwrap().item::<f32>().unwrap(), step as f32 + 1.0);
            assert!(x.explain().unwrap().matches("add").count() < 12);
        }
        assert!(device.kernel_stats().compiled <= 4, "{:?}", device.kernel_stats());
    }
}

#[test]
fn work_under_a_large_broadcast_is_done_once() {
    for device in quick_devices() {
        let (x, scale) = (ready(&device, &[512, 512], 1), ready(&device, &[512], 2));
        assert_eq!(launches(&device, || (&x * scale.exp()?).eval()), 2);
    }
}

#[test]
fn many_inputs_are_split_to_fit_the_bindings() {
    for settings in settings() {
        let device = Device::with(Settings {
            limits: Limits { bindings: 8, ..settings.limits },
            ..settings
        });
        let inputs: Vec<_> = (0..100)
            .map(|i| Tensor::from_slice(&[i as f32; 4], [2, 2], &device).unwrap())
            .collect();
        let sum = || inputs[1..].iter().fold(inputs[0].clone(), |sum, next| sum + next);
        assert_eq!(sum().to_vec::<f32>().unwrap(), [4950.0; 4]);
        let scaled =
            sum().sum(0).unwrap() * &inputs[2].slice(0).unwrap() + &inputs[3].slice(0).unwrap();
        assert_eq!(scaled.to_vec::<f32>().unwrap(), [19803.0; 2]);
    }
}

#[test]
fn older_work_in_a_store_leaves_the_op_its_bindings() -> Result<()> {
    for settings in settings().into_iter().filter(|it| !is_slow(it)) {
        let limits = Limits { bindings: 12, ..settings.limits };
        let device = Device::with(Settings { limits, ..settings });
        let sum = |count: usize, shape: &[usize]| {
            let ones = || Tensor::from_slice(&vec![1.0f32; shape.iter().product()], shape, &device);
            (1..count).try_fold(ones()?, |sum, _| sum.try_add(ones()?))
        };
        let older = sum(9, &[2])?;
        assert_eq!((sum(4, &[3, 2])?.sum(0)? + older).to_vec::<f32>()?, [21.0; 2]);
    }
    Ok(())
}

#[test]
fn explain_runs_nothing_and_names_what_fuses() {
    for device in quick_devices() {
        let x = ready(&device, &[8, 8], 1);
        let result = (&x + 1).tanh().unwrap().sum(0).unwrap().sqrt().unwrap();
        assert_eq!(launches(&device, || result.explain()), 0);
        assert!(result.explain().unwrap().contains("pass 1: add, tanh, sum, sqrt"));
    }
}

#[test]
fn a_residual_that_is_kept_is_stored_by_its_product() -> Result<()> {
    for device in quick_devices() {
        let (mut x, w, b) =
            (ready(&device, &[4, 8], 1), ready(&device, &[8, 8], 2), ready(&device, &[8], 3));
        let layers = || {
            (0..3).try_for_each(|_| {
                let hidden = x.layer_norm(())?;
                hidden.eval()?;
                x = &x + hidden.linear(&w, &b)?;
                Ok(())
            })
        };
        assert_eq!(launches(&device, layers), 5, "{device:?}");
    }
    Ok(())
}
