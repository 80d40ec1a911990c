//! Which kernels attention gets.

use crate::DType::{self, *};
use crate::backend::{Cooperative, Limits};
use crate::graph::Settings;
use crate::nn::Attention;
use crate::testing::{card, kernels, planning};
use crate::{Device, Result, Slice};

fn plan(settings: &Settings, dtype: DType, queries: [usize; 4], keys: [usize; 4]) -> String {
    let device = Device::with(settings.clone());
    let [q, k] = [queries, keys].map(|shape| device.empty(shape, dtype).unwrap());
    kernels(q.attention(&k, &k, ()))
}

#[test]
fn the_units_and_the_rows_decide_the_family() {
    let (prompt, step, cache) = ([2, 16, 1024, 64], [2, 32, 1, 128], [2, 8, 4096, 128]);
    for (settings, want) in [
        (card(90), ["wgmma", "tiled", "mma merge"]),
        (card(86), ["mma", "tiled", "mma merge"]),
        (card(75), ["tiled", "tiled", "few_rows merge"]),
    ] {
        let got = [(BF16, prompt, prompt), (F32, prompt, prompt), (BF16, step, cache)];
        assert_eq!(got.map(|(dtype, q, k)| plan(&settings, dtype, q, k)), want);
    }
    assert_eq!(plan(&card(75), F16, prompt, prompt), "mma");
    for (side, shared_bytes) in [(8, 32 << 10), (16, 16 << 10)] {
        let cooperative = Some(Cooperative { side, subgroup: 32, is_proven: true });
        let settings = planning(Limits { cooperative, shared_bytes, ..Limits::POINTERS });
        assert_eq!(
            [F16, BF16].map(|it| plan(&settings, it, prompt, prompt)),
            ["cooperative", "tiled"]
        );
    }
}

#[test]
fn every_depth_has_a_kernel_on_the_smallest_device() {
    let settings =
        planning(Limits { shared_bytes: 16 << 10, workgroup: [256; 3], ..Limits::POINTERS });
    for (depth, dtype, queries) in [(1, F32, 1), (256, F32, 300), (256, F64, 300), (255, F64, 2)] {
        let device = Device::with(settings.clone());
        let [q, k] = [queries, 300].map(|length| device.empty([length, depth], dtype).unwrap());
        let result = q.attention(&k, &k, ()).unwrap();
        let sources = device.engine().sources(&result.view.node);
        assert!(
            sources.iter().all(|it| crate::testing::shared_bytes(it) <= 16 << 10),
            "{depth} {dtype}"
        );
    }
}

#[test]
fn parts_of_a_fused_product_are_not_copied() -> Result<()> {
    for (settings, want) in
        [(card(90), "wgmma"), (card(80), "mma"), (planning(Limits::POINTERS), "tiled")]
    {
        let qkv = Device::with(settings).empty([4, 500, 3 * 12, 64], BF16)?;
        let [q, k, v] = qkv.swapaxes(1, 2)?.split(1)?;
        assert_eq!(kernels(q.attention(&k, &v, Attention::new().causal(true))), want);
    }
    Ok(())
}

#[test]
fn decoding_copies_no_cache_however_it_lies() -> Result<()> {
    let device = Device::with(card(90));
    for (depth, want) in [(64, "mma merge"), (59, "few_rows merge")] {
        let cache = device.empty([2, 8, 4096, depth], F16)?.slice((Slice::Rest, ..3001, ..))?;
        let [keys, values] = cache.split(1)?;
        assert_eq!(
            kernels(device.empty([2, 32, 1, depth], F16)?.attention(&keys, &values, ())),
            want
        );
    }
    Ok(())
}
