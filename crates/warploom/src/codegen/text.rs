//! A launch's source, which is built only when the cache misses.

use std::fmt::Write;

use warploom_wgsl::Shader;

use super::{Argument, Launch, Port, Scratch, access, emit, library, steps};
use crate::backend::{Limits, Source};
use crate::error::{Result, from_wgsl};

impl Launch {
    pub(crate) fn source(&self, limits: &Limits) -> Result<Source> {
        let shader = Shader::trusted(&self.wgsl(limits)).and_then(|shader| match &self.guest {
            Some(guest) => guest.formula.guard_within(shader),
            None if self.unrolls && !limits.unrolls_freely => shader.unrolled(),
            None => Ok(shader),
        });
        let shader = shader.map_err(from_wgsl)?;
        match &self.native {
            Some(native) => self.native_source(native, &shader, limits),
            None => Source::wgsl(self.name, shader, limits),
        }
    }

    /// The source, for people.
    pub(crate) fn listing(&self, limits: &Limits) -> String {
        let native = self.native.as_ref().map(|native| self.cuda(native, limits));
        self.wgsl(limits) + &native.unwrap_or_default()
    }

    pub(super) fn index_type(&self, limits: &Limits) -> &'static str {
        if self.reach > limits.narrow_count { "u64" } else { "u32" }
    }

    fn wgsl(&self, limits: &Limits) -> String {
        let mut text = String::new();
        emit!(text, "alias Index = {};", self.index_type(limits));
        self.aliases.iter().for_each(|(name, lane)| emit!(text, "alias {name} = {lane};"));
        self.constants.iter().for_each(|(name, value)| emit!(text, "const {name} = {value};"));

        emit!(text, "\nstruct Args {{");
        self.each_argument(0, &mut |name, argument| match argument {
            Argument::Index(_) => emit!(text, "    {name}: Index,"),
            Argument::Bits(lane, _) => emit!(text, "    {name}: {lane},"),
        });
        emit!(text, "}}\n\n@group(0) @binding(0) var<uniform> args: Args;");

        let writes_scratch = self.ports.iter().any(Port::writes_scratch);
        let mut bindings = access::Bindings::new(writes_scratch);
        let functions: String =
            self.ports.iter().map(|port| access::print(port, limits, &mut bindings)).collect();
        if let Some(Scratch { element, writes }) = self.scratch {
            bindings.declare("scratch", element, writes);
        }
        emit!(text, "{}", bindings.text);
        text += &steps::functions(self.ports.iter().map(|port| &port.program));
        text += &functions;
        self.lists.iter().for_each(|list| emit!(text, "{list}"));
        for body in self.bodies.iter().chain(self.native.is_none().then_some(&self.entry)) {
            emit!(text, "{}", library::instantiate(body, self.value, &self.aliases));
        }
        if let Some(guest) = &self.guest {
            emit!(text, "{}", guest.text);
        }
        library::link(text)
    }
}
