//! A step that is recorded once, and run many times.

use std::fmt;
use std::sync::Arc;

use crate::device::Device;
use crate::dtype::DType;
use crate::error::{Result, ensure};
use crate::graph::{Node, Recorded, View};
use crate::layout::{Dims, Layout};
use crate::tensor::Tensor;

type Step<'a> = dyn Fn(&[Tensor], &mut [Tensor]) -> Result<Vec<Tensor>> + Send + Sync + 'a;

/// A step over tensors of fixed shapes, from [`Device::record`].
///
/// A run is one graph launch on CUDA, a prepared list of launches on other GPUs, and a call of the
/// step on the CPU. On a GPU it keeps the memory of its temporaries, and neither that nor the tensors
/// that it captured are moved by defragmenting.
pub struct Replay<'a> {
    device: Device,
    step: Box<Step<'a>>,
    inputs: Vec<Form>,
    state: Vec<Form>,
    /// With the layouts of its results: the state, and then what the step returns.
    recorded: Option<(Recorded, Vec<Layout>)>,
}

#[derive(PartialEq)]
struct Form(DType, Dims);

impl Form {
    fn of(tensor: &Tensor) -> Self {
        Self(tensor.dtype(), Dims::from_slice(tensor.shape()))
    }
}

impl Device {
    /// Records `step`, a function of some inputs and of a state that it updates, for tensors with the
    /// shapes and dtypes of these. Its kernels are compiled, side by side, but nothing of it runs yet.
    ///
    /// The step must do the same each time, since a GPU repeats what it did while recorded. So give
    /// what changes, such as a position or a seed, as a tensor. Reading a tensor in it is an error.
    ///
    /// ```
    /// use warploom::{DType, Device, Tensor};
    ///
    /// let device = Device::best()?;
    /// let row = Tensor::from_slice(&[1.0f32, 2.0], [1, 2], &device)?;
    /// let mut state = [device.zeros([8, 2], DType::F32)?, device.zeros([1], DType::I32)?];
    ///
    /// let mut step = device.record(&[&row], &state, |inputs, state| {
    ///     let [cache, position] = state else { unreachable!() };
    ///     cache.assign_at(0, &*position, &inputs[0])?;
    ///     *position = &*position + 1;
    ///     Ok(vec![cache.sum(0)?])
    /// })?;
    /// step.run(&[&row], &mut state)?;
    /// let sums = step.run(&[&(&row * 10)], &mut state)?;
    /// assert_eq!(sums[0].to_vec::<f32>()?, [11.0, 22.0]);
    /// # Ok::<(), warploom::Error>(())
    /// ```
    pub fn record<'a>(
        &self,
        inputs: &[&Tensor],
        state: &[Tensor],
        step: impl Fn(&[Tensor], &mut [Tensor]) -> Result<Vec<Tensor>> + Send + Sync + 'a,
    ) -> Result<Replay<'a>> {
        let mut replay = Replay {
            device: self.clone(),
            step: Box::new(step),
            inputs: inputs.iter().copied().map(Form::of).collect(),
            state: state.iter().map(Form::of).collect(),
            recorded: None,
        };
        replay.check_arguments(inputs, state).map_err(|e| e.of("record"))?;
        let examples = || inputs.iter().copied().chain(state);
        let arguments: Vec<_> = examples().map(|it| (it.dtype(), it.size())).collect();
        let mut layouts = Vec::new();
        let recorded = self.engine().record(&arguments, |nodes| {
            let stand_in =
                |(node, like): (_, &Tensor)| self.tensor(node, Layout::packed(like.shape()));
            let mut inputs: Vec<Tensor> = nodes.into_iter().zip(examples()).map(stand_in).collect();
            let mut state = inputs.split_off(replay.inputs.len());
            let outputs = replay.call(&inputs, &mut state).map_err(|e| e.of("record"))?;
            let views = state.into_iter().chain(outputs).map(|tensor| tensor.view);
            let nodes;
            (nodes, layouts) = views.map(|View { node, layout }| (node, layout)).unzip();
            Ok(nodes)
        })?;
        replay.recorded = recorded.map(|recorded| (recorded, layouts));
        Ok(replay)
    }
}

impl Replay<'_> {
    /// Queues the step, and gives what it returns. Those are ordinary tensors, which later runs leave
    /// alone. The state is updated in place, unless another tensor shares it; that keeps the old values.
    #[track_caller]
    pub fn run(&mut self, inputs: &[&Tensor], state: &mut [Tensor]) -> Result<Vec<Tensor>> {
        self.queue(inputs, state).map_err(|e| e.of("replay"))
    }

    #[track_caller]
    fn queue(&mut self, inputs: &[&Tensor], state: &mut [Tensor]) -> Result<Vec<Tensor>> {
        self.check_arguments(inputs, state)?;
        let engine = self.device.engine();
        let mut inputs: Vec<Tensor> = inputs.iter().copied().cloned().collect();
        // Within another recording, the step becomes a part of that one.
        let Some((recorded, layouts)) = self.recorded.as_mut().filter(|_| !engine.is_recording())
        else {
            return self.run_plainly(&inputs, state);
        };
        for tensor in inputs.iter_mut().chain(&mut *state) {
            tensor.make_plain()?;
            engine.launch(&tensor.view.node)?;
        }
        for (place, tensor) in (inputs.len()..).zip(&mut *state) {
            if recorded.writes(place) {
                tensor.own(&[])?;
            }
        }
        let arguments: Vec<&Arc<Node>> =
            inputs.iter().chain(&*state).map(|it| &it.view.node).collect();
        let nodes = engine.replay(recorded, &arguments)?.into_iter();
        let mut results =
            nodes.zip(&*layouts).map(|(node, it)| self.device.tensor(node, it.clone()));
        state.iter_mut().zip(&mut results).for_each(|(tensor, result)| *tensor = result);
        Ok(results.collect())
    }

    /// A call that fails may have changed a part of the state, so all of that fails with it.
    fn run_plainly(&self, inputs: &[Tensor], state: &mut [Tensor]) -> Result<Vec<Tensor>> {
        let outcome = self.call(inputs, state).and_then(|outputs| {
            state.iter().chain(&outputs).try_for_each(Tensor::eval).map(|()| outputs)
        });
        outcome.inspect_err(|error| {
            for (tensor, Form(dtype, shape)) in state.iter_mut().zip(&self.state) {
                let node = Node::failed(*dtype, shape.iter().product(), error.clone());
                *tensor = self.device.tensor(node, Layout::packed(shape));
            }
        })
    }

    fn call(&self, inputs: &[Tensor], state: &mut [Tensor]) -> Result<Vec<Tensor>> {
        let outputs = (self.step)(inputs, state)?;
        self.check("the step's new state", state.iter(), &self.state)?;
        let is_here = outputs.iter().all(|output| *output.device() == self.device);
        ensure!(is_here, Argument, "the step returns a tensor of another device");
        Ok(outputs)
    }

    fn check_arguments(&self, inputs: &[&Tensor], state: &[Tensor]) -> Result<()> {
        self.check("input", inputs.iter().copied(), &self.inputs)?;
        self.check("state", state.iter(), &self.state)
    }

    fn check<'a>(
        &self,
        role: &str,
        tensors: impl ExactSizeIterator<Item = &'a Tensor>,
        forms: &[Form],
    ) -> Result<()> {
        let (given, known) = (tensors.len(), forms.len());
        ensure!(
            given == known,
            Argument,
            "{given} {role} tensors are given, and {known} were recorded"
        );
        for (place, (tensor, Form(dtype, shape))) in tensors.zip(forms).enumerate() {
            let (own, id) = (tensor.shape(), || self.device.info().id());
            ensure!(
                *tensor.device() == self.device,
                Argument,
                "{role} {place} is not on the step's device, {}",
                id()
            );
            ensure!(
                own == &shape[..],
                Shape,
                "{role} {place} has the shape {own:?}, and the step was recorded for {shape:?}"
            );
            let own = tensor.dtype();
            ensure!(
                own == *dtype,
                DType,
                "{role} {place} is {own}, and the step was recorded for {dtype}"
            );
        }
        Ok(())
    }
}

impl fmt::Debug for Replay<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (inputs, state) = (self.inputs.len(), self.state.len());
        write!(f, "Replay({}, {inputs} inputs, {state} of state)", self.device.info().id())
    }
}
