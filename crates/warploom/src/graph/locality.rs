//! Whether pending work on an image can be done tile by tile, and with what halo.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::engine::Engine;
use super::node::{Node, Pending, Recipe, View, Work, walk};
use super::pass::schedule;
use super::scope::{Entered, Scope};
use crate::error::{Result, ensure, error};
use crate::layout::Layout;
use crate::op::Reach;

/// What work needs of an image, and of the device.
pub(crate) struct Locality {
    /// For each axis, unless it must stay whole.
    pub(crate) reach: Vec<Option<Reach>>,
    /// The most bytes that its tensors take at once, and that one of them takes.
    pub(crate) peak: usize,
    pub(crate) largest: usize,
}

/// How a node comes of the image.
#[derive(Clone)]
struct Trace {
    layout: Layout,
    /// For each of its axes, the image's, unless it has one element.
    axes: Vec<Option<usize>>,
    /// For each of the image's axes.
    reach: Vec<Option<Reach>>,
}

impl Trace {
    /// The image's axis for each of a view's, if that shows each of the node's whole.
    fn through(&self, view: &Layout) -> Option<Vec<Option<usize>>> {
        let own = || self.layout.shape.iter().zip(&self.layout.strides).zip(&self.axes);
        let origin = |(size, stride): (&usize, &isize)| match *size == 1 || *stride == 0 {
            true => Some(None),
            false => own().find(|it| it.0 == (size, stride)).map(|it| *it.1),
        };
        let axes: Vec<_> =
            view.shape.iter().zip(&view.strides).map(origin).collect::<Option<_>>()?;
        (axes.iter().flatten().count() == self.axes.iter().flatten().count()).then_some(axes)
    }

    /// That of a recipe with an input that is traced, if it is local.
    fn of(recipe: &Recipe, traces: &FxHashMap<u64, Self>, rank: usize) -> Option<Self> {
        let (mut axes, mut reach) =
            (vec![None; recipe.shape.len()], vec![Some(Reach::default()); rank]);
        let traced =
            || recipe.views().enumerate().filter_map(|it| Some((it, traces.get(&it.1.node.id)?)));
        let own = match &recipe.work {
            Work::Op(op) => op.reach().filter(|_| traced().all(|it| it.0.0 == 0))?,
            _ => vec![Reach::default(); axes.len()],
        };
        for ((_, view), trace) in traced() {
            for (known, axis) in axes.iter_mut().zip(trace.through(&view.layout)?) {
                *known = known.or(axis);
                axis.is_none_or(|axis| *known == Some(axis)).then_some(())?;
            }
            for (known, other) in reach.iter_mut().zip(&trace.reach) {
                *known = known.zip(*other).map(|(a, b)| a.joined(b, usize::max));
            }
        }
        for (at, (&size, own)) in recipe.shape.iter().zip(own).enumerate().filter(|it| *it.1.0 > 1)
        {
            // A tensor that is not cut into tiles must be the same all along an axis that is.
            let varies =
                |view: &View| !traces.contains_key(&view.node.id) && view.layout.strides[at] != 0;
            let stays_whole = !matches!(recipe.work, Work::Op(_)) && recipe.views().any(varies);
            let (axis, distance) = (axes[at]?, own.distance.min(size));
            let further =
                reach[axis].map(|it| it.joined(Reach { distance, ..own }, usize::saturating_add));
            reach[axis] = further.filter(|_| !stays_whole);
        }
        Some(Self { layout: Layout::packed(&recipe.shape), axes, reach })
    }
}

impl Reach {
    fn joined(self, other: Self, distance: fn(usize, usize) -> usize) -> Self {
        Self { distance: distance(self.distance, other.distance), wraps: self.wraps || other.wraps }
    }
}

impl Engine {
    /// Has this thread refuse to compute anything of these pending nodes, which only stand for images.
    pub(crate) fn rehearse(&self, images: &[View]) -> Entered<'_> {
        self.begin(Scope {
            stand_ins: Some(images.iter().map(|it| it.node.id).collect()),
            ..self.scope()
        })
    }

    /// `images` broadcast to `shape`.
    pub(crate) fn locality(
        &self,
        images: &[View],
        shape: &[usize],
        result: &View,
    ) -> Result<Locality> {
        let (rank, mut traces) = (shape.len(), FxHashMap::default());
        let aligned = |own: &[usize]| {
            (rank - own.len()..).zip(own).map(|it| (*it.1 > 1).then_some(it.0)).collect()
        };
        for View { node, layout } in images {
            let reach = vec![Some(Reach::default()); rank];
            traces.insert(
                node.id,
                Trace { layout: layout.clone(), axes: aligned(&layout.shape), reach },
            );
        }
        for Pending { node, recipe, .. } in walk([&result.node].into_iter())?.iter().rev() {
            if recipe.views().any(|view| traces.contains_key(&view.node.id)) {
                let refusal = || {
                    recipe.blame(error!(Unsupported, "it needs more than the pixels near each one"))
                };
                let trace = Trace::of(recipe, &traces, rank).ok_or_else(refusal)?;
                traces.insert(node.id, trace);
            }
        }
        let trace = traces.get(&result.node.id).filter(|trace| {
            *result.layout.shape == *shape && trace.through(&result.layout) == Some(aligned(shape))
        });
        let trace = trace.ok_or_else(|| {
            error!(Unsupported, "the result is not one pixel for each of the image")
        })?;
        let (peak, largest) = self.footprint(&result.node)?;
        let inputs = || images.iter().map(|it| it.node.bytes());
        Ok(Locality {
            reach: trace.reach.clone(),
            peak: peak + inputs().sum::<usize>(),
            largest: inputs().fold(largest, usize::max),
        })
    }

    /// The most bytes that computing a node holds at once, and the most in one buffer.
    fn footprint(&self, node: &Arc<Node>) -> Result<(usize, usize)> {
        let (mut live, mut peak, mut largest) = (FxHashMap::default(), 0, 0);
        // From the last pass, so a buffer is live from its first sight to its writer.
        for (pass, _) in schedule(node, None, &self.settings)? {
            live.extend(pass.buffers.iter().map(|it| (it.id, it.bytes())));
            (peak, largest) = (
                live.values().sum::<usize>().max(peak),
                live.values().copied().fold(largest, usize::max),
            );
            for output in &pass.buffers[..pass.outputs] {
                live.remove(&output.id);
            }
        }
        Ok((peak, largest))
    }
}

impl Scope {
    /// Refuses work on what only stands for an image.
    pub(super) fn check_real<'a>(
        &self,
        mut nodes: impl Iterator<Item = &'a Arc<Node>>,
    ) -> Result<()> {
        let is_real =
            self.stand_ins.as_ref().is_none_or(|ids| nodes.all(|node| !ids.contains(&node.id)));
        ensure!(
            is_real,
            Unsupported,
            "the work reads values of the whole image, or has too many steps"
        );
        Ok(())
    }
}
