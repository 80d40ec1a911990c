//! Each policy against a model that marks every grain of every segment.

use super::super::GRAIN;
use super::*;
use crate::testing::Random;

const POLICIES: [Placement; 4] =
    [Placement::FirstFit, Placement::BestFit, Placement::Buddy, Placement::SizeClasses];

/// For each segment, whether each grain is taken.
#[derive(Default)]
struct Model(BTreeMap<usize, Vec<bool>>);

impl Model {
    fn set(&mut self, span: Span, taken: bool) {
        let grains =
            &mut self.0.get_mut(&span.segment).unwrap()[span.offset / GRAIN..span.end() / GRAIN];
        assert!(grains.iter().all(|&grain| grain != taken), "{span:?} overlaps");
        grains.fill(taken);
    }

    /// By address.
    fn gaps(&self) -> Vec<Span> {
        let mut gaps = Vec::new();
        for (&segment, grains) in &self.0 {
            let mut offset = 0;
            for run in grains.chunk_by(|a, b| a == b) {
                gaps.extend((!run[0]).then_some(Span {
                    bytes: run.len() * GRAIN,
                    segment,
                    offset,
                }));
                offset += run.len() * GRAIN;
            }
        }
        gaps
    }
}

#[test]
fn each_policy_places_blocks_where_the_model_says() {
    for (seed, placement) in (0..).zip(POLICIES.repeat(4)) {
        let (mut random, splits) = (Random::new(seed), seed >= 4);
        let (mut arena, mut model, mut live) =
            (Arena::new(placement, splits), Model::default(), Vec::new());
        for _ in 0..500 {
            if !live.is_empty() && random.below(100) < 47 {
                let span: Span = live.swap_remove(random.below(live.len()));
                model.set(span, false);
                assert_eq!(arena.give(span), !model.0[&span.segment].contains(&true));
                continue;
            }
            let octave = 8 + random.below(15);
            let asked = random.below(1 << octave);
            let ((block, bytes), gaps) = (arena.sizes(asked), model.gaps());
            assert!(asked <= block && block <= bytes && arena.gaps.by_address().eq(gaps.clone()));

            let mut fits = gaps.into_iter().filter(|gap| {
                let start = gap.offset.next_multiple_of(arena.policy.alignment(block));
                start + block <= gap.end() && arena.admits(gap.segment, block)
            });
            let found = arena.find(block, |span| Some(span.offset));
            let start = |gap: Span| Span { bytes: block, ..gap };
            match placement {
                Placement::FirstFit => assert_eq!(found, fits.next().map(start)),
                Placement::Buddy => {
                    assert_eq!(found.map(|it| it.offset % block), fits.next().map(|_| 0))
                }
                _ => assert_eq!(found, fits.min().map(start)),
            }
            let span = found.unwrap_or_else(|| {
                let segment = arena.add(bytes, Serves::Like(block));
                model.0.insert(segment, vec![false; bytes / GRAIN]);
                Span { bytes: block, segment, offset: 0 }
            });
            assert!(splits || !model.0[&span.segment].contains(&true));
            arena.take(span);
            model.set(span, true);
            live.push(span);
        }
        live.into_iter().for_each(|span| _ = arena.give(span));
        model.0.keys().for_each(|&segment| _ = arena.remove(segment));
        assert_eq!(arena.gaps.by_address().count() + arena.gaps.by_size(0).count(), 0);
    }
}

#[test]
fn a_buddy_is_cut_from_the_smallest_that_is_free() {
    let mut arena = Arena::new(Placement::Buddy, true);
    arena.add(16 * GRAIN, Serves::All);
    let offsets = [1, 4, 2, 1, 8].map(|grains| {
        let span = arena.find(grains * GRAIN, |span| Some(span.offset)).unwrap();
        arena.take(span);
        span.offset / GRAIN
    });
    assert_eq!(offsets, [0, 4, 2, 1, 8]);
}

#[test]
fn a_large_tensor_reserves_little_more_than_itself() {
    for splits in [true, false] {
        let (_, segment) = Arena::new(Placement::default(), splits).sizes(589 * MIB);
        assert!(segment as f64 <= 1.05 * (589 * MIB) as f64);
    }
}
