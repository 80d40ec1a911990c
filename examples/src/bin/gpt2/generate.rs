//! From a prompt to one token after another.

use warploom::{Device, Replay, Result, Tensor};

use crate::model::Gpt2;

/// How the next token is drawn. Without one, it is the likeliest.
#[derive(Clone, Copy)]
pub struct Sampling {
    pub temperature: f64,
    pub seed: u32,
}

/// The tokens that follow a prompt, without end: the caller stops before the context is full.
pub struct Generator<'a> {
    step: Replay<'a>,
    /// The latest token, its position, and the caches.
    state: Vec<Tensor>,
    is_fresh: bool,
}

impl<'a> Generator<'a> {
    /// Reads the whole prompt at once, and records the step that then reads each new token.
    pub fn new(
        model: &'a Gpt2,
        prompt: &[u32],
        sampling: Option<Sampling>,
        device: &Device,
    ) -> Result<Self> {
        let advance = move |state: &mut [Tensor]| {
            let [tokens, start, caches @ ..] = state else { unreachable!("it starts with those") };
            let logits = model.forward(tokens, start, caches)?;
            *start = &*start + tokens.size();
            *tokens = match sampling {
                Some(Sampling { temperature, seed }) => {
                    let seed = &*start + (i64::from(seed) << 31);
                    (logits.astype(warploom::DType::F32)? / temperature).categorical(seed)?
                }
                None => logits.argmax(-1)?,
            };
            Ok(Vec::new())
        };
        let prompt: Vec<i64> = prompt.iter().map(|&token| token.into()).collect();
        let mut state = vec![
            Tensor::from_slice(&prompt, [prompt.len()], device)?,
            Tensor::from_slice(&[0i64], [1], device)?,
        ];
        state.extend(model.caches()?);
        advance(&mut state)?;
        state[0].eval()?;
        let step = device.record(&[], &state, move |_, state| advance(state))?;
        Ok(Self { step, state, is_fresh: true })
    }

    pub fn next(&mut self) -> Result<u32> {
        if !std::mem::take(&mut self.is_fresh) {
            self.step.run(&[], &mut self.state)?;
        }
        Ok(self.state[0].item::<i64>()? as u32)
    }
}
