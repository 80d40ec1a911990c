//! Runs a shader on the CPU: slowly, and with nothing that can go out of bounds.
//!
//! The threads of a workgroup are *lanes* that move in step. Each statement is run for all of the
//! lanes that have reached it before the next is, so a barrier has nothing left to do, and a
//! subgroup operation sees exactly the lanes that took the same branches.

mod expression;
mod memory;
mod scalar;
mod statement;
mod subgroup;
mod value;

use std::rc::Rc;
use std::sync::atomic::AtomicU32;

use naga::valid::FunctionInfo;
use naga::{AddressSpace, Binding, BuiltIn, Function};

use self::memory::{Addresses, Memory};
use self::value::Value;
use crate::error::Result;
use crate::passes;
use crate::shader::Shader;

/// A shader, prepared to run.
#[derive(Debug)]
pub struct Interpreter {
    shader: Shader,
    addresses: Addresses,
}

/// One workgroup's run.
struct Machine<'a> {
    shader: &'a Shader,
    addresses: &'a Addresses,
    memory: Memory<'a>,
    lanes: usize,
    /// Each constant, once it has been needed.
    constants: Vec<Option<Rc<Value>>>,
}

/// One call of a function.
struct Frame<'a> {
    function: &'a Function,
    info: &'a FunctionInfo,
    /// The address of each local variable.
    locals: &'a [u64],
    arguments: Vec<Rc<Value>>,
    values: Vec<Option<Rc<Value>>>,
    result: Option<Value>,
    /// The lanes that wait at the end of the innermost loop or switch, and of this turn.
    broke: Vec<usize>,
    continued: Vec<usize>,
}

impl Interpreter {
    /// The lanes of a subgroup.
    pub const SUBGROUP_SIZE: usize = 32;

    /// `shader` must be a user's, since it has to stay in bounds whatever its arguments.
    pub fn new(shader: &Shader) -> Result<Self> {
        let shader = passes::expand(shader)?;
        Ok(Self { addresses: Addresses::of(&shader), shader })
    }

    /// Runs one workgroup, on the words of each binding. Any number may run at once.
    pub fn run(&self, bindings: &[&[AtomicU32]], group: [u32; 3]) {
        let size = self.shader.workgroup_size().map(u64::from);
        let lanes = size.iter().product::<u64>() as usize;
        let built_in = |binding: &Option<Binding>| {
            let Some(Binding::BuiltIn(built_in)) = *binding else {
                unreachable!("a bound shader takes built-ins")
            };
            let width = Self::SUBGROUP_SIZE as u64;
            let triple = matches!(built_in, BuiltIn::WorkGroupId | BuiltIn::LocalInvocationId);
            Value::new(if triple { 3 } else { 1 }, lanes, 0..lanes, |axis, lane| match built_in {
                BuiltIn::WorkGroupId => group[axis].into(),
                BuiltIn::LocalInvocationId => {
                    lane as u64 / size[..axis].iter().product::<u64>() % size[axis]
                }
                BuiltIn::LocalInvocationIndex => lane as u64,
                BuiltIn::SubgroupSize => width,
                BuiltIn::SubgroupInvocationId => lane as u64 % width,
                BuiltIn::SubgroupId => lane as u64 / width,
                BuiltIn::NumSubgroups => (lanes as u64).div_ceil(width),
                _ => unreachable!("a bound shader takes no other"),
            })
        };
        let arguments = self.shader.module.entry_points[0].function.arguments.iter();
        let arguments = arguments.map(|argument| built_in(&argument.binding)).collect();
        self.start(self.shader.module.functions.len(), bindings, lanes, arguments);
    }

    /// The results of a function of scalars that uses no binding, for a column of each argument.
    /// There is at least one column, and a number is given by its bits.
    pub fn call(&self, name: &str, columns: Vec<Vec<u64>>) -> Vec<u64> {
        let lanes = columns[0].len();
        self.results(name, columns.into_iter().map(|it| Value::columns(it, lanes)).collect(), lanes)
    }

    /// [`Self::call`] for a function of one array. `columns` has each element's `lanes` in turn.
    pub fn call_on_array(&self, name: &str, columns: Vec<u64>, lanes: usize) -> Vec<u64> {
        self.results(name, vec![Value::columns(columns, lanes)], lanes)
    }

    fn results(&self, name: &str, arguments: Vec<Value>, lanes: usize) -> Vec<u64> {
        let place = self.shader.functions().position(|it| it.0.name.as_deref() == Some(name));
        let result = self.start(place.expect("the function exists"), &[], lanes, arguments);
        result.map(|result| (0..lanes).map(|lane| result.at(0, lane)).collect()).unwrap_or_default()
    }

    fn start(
        &self,
        function: usize,
        bindings: &[&[AtomicU32]],
        lanes: usize,
        arguments: Vec<Value>,
    ) -> Option<Value> {
        let (Self { shader, addresses }, all) = (self, (0..lanes).collect::<Vec<_>>());
        let (memory, constants) =
            (Memory::new(addresses, bindings, lanes), vec![None; shader.module.constants.len()]);
        let mut machine = Machine { shader, addresses, memory, lanes, constants };
        for (handle, global) in shader.module.global_variables.iter() {
            if let (AddressSpace::Private, Some(init)) = (global.space, global.init) {
                let (pointer, value) =
                    (Value::same(vec![addresses.globals[handle.index()]]), machine.constant(init));
                machine.store(&pointer, &shader.module.types[global.ty].inner, &value, &all);
            }
        }
        machine.call(function, arguments.into_iter().map(Rc::new).collect(), all)
    }
}

impl Machine<'_> {
    /// Calls the function at this place in [`Shader::functions`].
    fn call(
        &mut self,
        place: usize,
        arguments: Vec<Rc<Value>>,
        mut active: Vec<usize>,
    ) -> Option<Value> {
        let (function, info) = self.shader.functions().nth(place).expect("the function exists");
        let (locals, values) =
            (&self.addresses.locals[place], vec![None; function.expressions.len()]);
        self.memory.clear(locals[0]..locals[locals.len() - 1], &active);
        let (result, broke, continued) = Default::default();
        let mut frame =
            Frame { function, info, locals, arguments, values, result, broke, continued };
        self.block(&mut frame, &function.body, &mut active);
        frame.result
    }
}
