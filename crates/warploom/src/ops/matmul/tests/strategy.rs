//! Which kernels a product gets.

use crate::DType::{self, *};
use crate::backend::{Cooperative, Limits};
use crate::graph::Settings;
use crate::nn::Gelu;
use crate::testing::{card, kernels, planning};
use crate::{Device, Precision, Quantization, Quantized};

fn linear(settings: Settings, dtype: DType, [m, n, k]: [usize; 3]) -> String {
    let device = Device::with(settings);
    kernels(device.empty([m, k], dtype).unwrap().linear(device.empty([n, k], dtype).unwrap(), ()))
}

#[test]
fn the_units_decide_the_family() {
    let units = Some(Cooperative { side: 8, subgroup: 32, is_proven: true });
    let apple = planning(Limits { cooperative: units, ..Limits::POINTERS });
    for (settings, want) in [
        (card(90), ["wgmma", "wgmma", "wgmma", "wgmma", "mma", "tiled"]),
        (card(120), ["mma", "mma", "mma", "mma", "mma", "tiled"]),
        (card(80), ["mma", "mma", "map map mma", "mma", "mma", "tiled"]),
        (card(75), ["mma", "tiled", "map map mma", "tiled", "tiled", "tiled"]),
        (apple, ["cooperative", "tiled", "cooperative", "tiled", "tiled", "tiled"]),
    ] {
        let got =
            [F16, BF16, E4M3, I8, F64, F32].map(|dtype| linear(settings.clone(), dtype, [2048; 3]));
        assert_eq!(got, want, "{:?}", settings.limits.tensor_cores);
    }
}

#[test]
fn the_shape_decides_the_rest() {
    for (sizes, want) in [
        ([1, 4096, 4096], "few_rows"),
        ([4096, 2, 4096], "few_rows"),
        ([16, 14336, 4096], "wgmma"),
        ([128, 128, 32768], "wgmma merge"),
        ([1023, 1025, 1027], "map map wgmma"),
        ([32, 32, 32], "tiled"),
    ] {
        assert_eq!(linear(card(90), BF16, sizes), want, "{sizes:?}");
    }
}

#[test]
fn every_family_fuses_an_epilogue() {
    let device = Device::with(card(90));
    let empty = |shape: &[usize]| device.empty(shape, BF16).unwrap();
    let (words, scales) = (device.empty([16384, 64], U32).unwrap(), empty(&[16384, 4]));
    let weights = Quantized::from_parts(&words, &scales, Quantization::int4(128)).unwrap();
    for (m, want) in [(1, "few_rows"), (4, "decode"), (64, "decode"), (1024, "expand wgmma")] {
        let hidden =
            empty(&[m, 512]).linear(&weights, &empty(&[16384])).unwrap().gelu(Gelu::Tanh).unwrap();
        assert_eq!(kernels((hidden + empty(&[m, 16384])).astype(F16)), want);
    }
}

#[test]
fn an_error_gets_the_fastest_mode_within_it() {
    let mode = |settings: Settings, error: f64, k: usize| {
        let x = Device::with(settings).empty([4, k], F32).unwrap();
        Precision::Within(error).settled(&x, &x.t().into(), k).unwrap()
    };
    let got = [(0.0, 64), (9e-4, 64), (1e-3, 64), (1e-3, 4096), (7e-3, 64), (8e-3, 64)]
        .map(|(error, k)| mode(card(80), error, k));
    use Precision::{BF16, Exact, Tf32};
    assert_eq!(got, [Exact, Exact, Tf32, Exact, Tf32, BF16]);
    assert_eq!(mode(card(75), 0.5, 64), Exact);
}
