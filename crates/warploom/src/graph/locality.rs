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
    /// For each of the result's axes, the image's that it runs along, if any.
    pub(crate) axes: Vec<Option<usize>>,
    /// The most bytes that its tensors take at once, and that one of them takes.
    pub(crate) peak: usize,
    pub(crate) largest: usize,
}

/// How a node or a view comes of the image.
#[derive(Clone)]
struct Trace {
    layout: Layout,
    /// For each of its axes, the image's that it runs along, if any.
    axes: Vec<Option<usize>>,
    /// For each of the image's axes, unless it must stay whole.
    reach: Vec<Option<Reach>>,
}

impl Trace {
    /// That of a node which needs all of the image.
    fn whole(shape: &[usize], rank: usize) -> Self {
        Self {
            layout: Layout::packed(shape),
            axes: vec![None; shape.len()],
            reach: vec![None; rank],
        }
    }

    /// That of a view. An axis of which it shows a part, such as one channel, must stay whole.
    fn through(&self, view: &Layout) -> Self {
        let own = || self.layout.shape.iter().zip(&self.layout.strides).zip(&self.axes);
        let origin = |axis| own().find(|it| it.0 == axis).and_then(|it| *it.1);
        let axes: Vec<_> = view.shape.iter().zip(&view.strides).map(origin).collect();
        let mut reach = self.reach.clone();
        for &hidden in self.axes.iter().flatten().filter(|&&axis| !axes.contains(&Some(axis))) {
            reach[hidden] = None;
        }
        Self { layout: view.clone(), axes, reach }
    }

    /// That of a recipe with an input that is traced, if it is local.
    fn of(recipe: &Recipe, traces: &FxHashMap<u64, Self>, rank: usize) -> Option<Self> {
        let (mut axes, mut reach) =
            (vec![None; recipe.shape.len()], vec![Some(Reach::default()); rank]);
        let traced = |view: &View| Some(traces.get(&view.node.id)?.through(&view.layout));
        let mut inputs: Vec<_> = recipe.views().map(|view| (view, traced(view))).collect();
        let own = match &recipe.work {
            Work::Op(op) if !op.is_elementwise() => {
                let are_others_plain = inputs.drain(1..).all(|input| input.1.is_none());
                op.reach().filter(|_| are_others_plain)?
            }
            _ => vec![Reach::default(); axes.len()],
        };
        for trace in inputs.iter().flat_map(|input| &input.1) {
            for (known, &axis) in axes.iter_mut().zip(&trace.axes) {
                *known = known.or(axis);
                axis.is_none_or(|axis| *known == Some(axis)).then_some(())?;
            }
            for (known, other) in reach.iter_mut().zip(&trace.reach) {
                *known = known.zip(*other).map(|(a, b)| a.joined(b, usize::max));
            }
        }
        for (at, (&size, own)) in recipe.shape.iter().zip(own).enumerate() {
            let Some(axis) = axes[at] else { continue };
            // An input that is not cut with the axis must be the same all along it.
            let varies = |(view, trace): &(&View, Option<Self>)| {
                view.layout.strides[at] != 0
                    && trace.as_ref().is_none_or(|it| it.axes[at].is_none())
            };
            let stays_whole = inputs.iter().any(varies) || axes[..at].contains(&Some(axis));
            let own = Reach { distance: own.distance.min(size), ..own };
            reach[axis] = reach[axis]
                .filter(|_| !stays_whole)
                .map(|it| it.joined(own, usize::saturating_add));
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
        // The last step that is not local is blamed: of an op that has several, that one bears its name.
        let mut verdict = Ok(());
        for Pending { node, recipe, .. } in walk([&result.node].into_iter())?.iter().rev() {
            if recipe.views().any(|view| traces.contains_key(&view.node.id)) {
                let trace = Trace::of(recipe, &traces, rank).unwrap_or_else(|| {
                    let error = error!(Unsupported, "it needs more than the pixels near each one");
                    verdict = Err(recipe.blame(error));
                    Trace::whole(&recipe.shape, rank)
                });
                traces.insert(node.id, trace);
            }
        }
        verdict?;
        let trace = traces.get(&result.node.id);
        let trace = trace.ok_or_else(|| error!(Unsupported, "the result is not of the image"))?;
        let Trace { axes, reach, .. } = trace.through(&result.layout);
        let (peak, largest) = self.footprint(&result.node)?;
        let inputs = || images.iter().map(|it| it.node.bytes());
        Ok(Locality {
            reach,
            axes,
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
