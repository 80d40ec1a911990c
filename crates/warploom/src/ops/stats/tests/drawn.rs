//! Each candidate on sizes around its tiles, and shapes drawn at random, against the plain definitions.

use crate::DType::{self, *};
use crate::graph::Settings;
use crate::op::Candidate;
use crate::selftest::{Trial, plain_stats as plain};
use crate::stats::{Metric, Sort, TopK};
use crate::testing::{Mode, Tap, gpu_settings, is_full, is_slow};
use crate::{Device, DeviceKind, Result};

/// Runs `check` on guarded buffers under each of `candidates`. A device in software gets only the first.
fn under(candidates: &[Candidate], check: impl Fn(&mut Trial, &Candidate) -> Result<()>) {
    for settings in gpu_settings().into_iter().filter(|it| is_full() || !is_slow(it)) {
        let is_sampled = settings.info.kind == DeviceKind::Software && !is_full();
        for candidate in &candidates[..if is_sampled { 1 } else { candidates.len() }] {
            let settings =
                Settings { config: settings.config.clone().pooling(false), ..settings.clone() };
            let (tap, settings) = Tap::on(settings, Mode { guards: true, ..Mode::default() });
            let device = Device::with(Settings { pinned: Some(candidate.clone()), ..settings });
            let outcome = check(&mut Trial::new(&device, 3), candidate);
            outcome.unwrap_or_else(|error| panic!("{device:?}, {candidate}: {error}"));
            assert!(tap.is_intact(), "{device:?}, {candidate}: it writes past a buffer");
        }
    }
}

fn check_argsort(t: &mut Trial, shape: &[usize], axis: usize, dtype: DType) -> Result<()> {
    let ((x, values), descending) = (t.awkward(shape, dtype)?, t.random.below(2) == 1);
    let want =
        values.lines(axis, |x| plain::order(x, descending).iter().map(|&at| at as f64).collect());
    t.check_exact(&x.argsort(Sort::along(axis as isize).descending(descending))?, I64, &want)
}

#[test]
fn sorts_are_right_around_their_tiles() {
    let shapes = [(4, 64), (12, 128), (8, 256), (20, 256)];
    let candidates = shapes
        .map(|(items, threads)| Candidate::new("radix", &[("ITEMS", items), ("THREADS", threads)]));
    under(&candidates, |t, candidate| {
        let tile = candidate.size("ITEMS") * candidate.size("THREADS");
        // With many rows, a part has several tiles.
        let many = [if tile <= 256 { 1100 } else { 2 }, 2 * tile + 5];
        let shapes = [[700, 1], [3, tile / 2], [3, tile], [3, tile + 1], [2, 5 * tile], many];
        shapes.iter().try_for_each(|shape| check_argsort(t, shape, 1, F16))
    });
}

#[test]
fn triangles_are_whole_under_any_tile_and_split() {
    let names = ["SPLITS", "HEIGHT", "WIDTH", "DEPTH", "ACROSS", "THREADS"];
    let shapes = [
        [1, 32, 32, 16, 8, 64],
        [3, 16, 16, 16, 8, 64],
        [1, 64, 64, 16, 32, 256],
        [2, 128, 128, 8, 16, 256],
    ];
    let candidates = shapes
        .map(|shape| Candidate::new("tiled", &names.into_iter().zip(shape).collect::<Vec<_>>()));
    under(&candidates, |t, candidate| {
        let side = candidate.size("HEIGHT");
        for count in [side - 4, 2 * side + 1, 3 * side + 4] {
            let (x, a) = t.input(&[count, 384], F32)?;
            let want = a.pairs(&a, |a, b| plain::distance(a, b, Metric::Cityblock));
            t.check(&x.cdist(&x, Metric::Cityblock)?, F32, &want)?;
        }
        Ok(())
    });
}

#[test]
fn drawn_shapes_match_the_definitions() -> Result<()> {
    let on_cards = gpu_settings().into_iter().filter(|it| it.info.kind != DeviceKind::Software);
    for device in [Device::cpu()].into_iter().chain(on_cards.map(Device::with)) {
        let t = &mut Trial::new(&device, 11);
        for round in 0..24 {
            let mut shape: Vec<_> = (0..1 + round % 3).map(|_| 1 + t.random.below(5)).collect();
            let axis = t.random.below(shape.len());
            shape[axis] = 2f64.powf(1.0 + 16.0 * t.random.fraction()) as usize / shape.len() + 1;
            let dtype = DType::ALL[round % DType::ALL.len()];
            check_argsort(t, &shape, axis, dtype)?;

            let ((x, values), along) = (t.input(&shape, dtype)?, axis as isize);
            let (k, smallest) = (1 + t.random.below(shape[axis].min(20)), round % 2 == 1);
            let first = values.lines(axis, |x| {
                plain::order(x, !smallest)[..k].iter().map(|&at| at as f64).collect()
            });
            t.check_exact(&x.top_k(k, TopK::along(along).smallest(smallest))?.1, I64, &first)?;
            let ranks = x.rankdata(along)?;
            t.check_exact(
                &ranks,
                if dtype == F64 { F64 } else { F32 },
                &values.lines(axis, plain::ranks),
            )?;
            let q = t.random.fraction();
            let quantiles = values.lines(axis, |x| vec![plain::quantile(x, q)]);
            t.check_above(
                &x.quantile(q, crate::Reduce::over(along).keepdims(true))?,
                dtype.or_f32(),
                &quantiles,
                1.0,
            )?;
            let counts = values.lines(axis, |x| {
                x.iter()
                    .scan(0.0, |sum, &x| Some(*sum + f64::from(x > 0.0)).inspect(|it| *sum = *it))
                    .collect()
            });
            t.check_exact(&x.greater(0)?.cumsum(along)?, I64, &counts)?;
        }
    }
    Ok(())
}
