//! Finds control flow that can differ between the threads of a workgroup, by WGSL's rules.
//!
//! It follows the entry point into every call, keeping for each value and each local variable
//! whether it *varies* between threads. A branch on a varying value makes control flow divergent
//! until the paths meet again, which they do only if none of them leaves early.

use naga::valid::{FunctionInfo, ModuleInfo};
use naga::{
    AddressSpace, Binding, Block, BuiltIn, Expression, Function, Handle, Module, Span, Statement,
    StorageAccess, TypeInner,
};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::Id;

#[derive(Default)]
pub(crate) struct Analysis {
    /// The first barrier that only some threads may reach, and the condition that parts them.
    pub(crate) divergent_barrier: Option<(Span, Span)>,
    /// The subgroup operations that only some threads may reach, by their results.
    divergent: FxHashSet<(*const Function, Id)>,
    /// For each way in which a function was called, how it returned.
    calls: FxHashMap<Call, Outcome>,
}

/// A function, its arguments, and whether control flow is divergent.
type Call = (Handle<Function>, Vec<Taint>, bool);

/// Whether a function's result varies, and whether each variable does afterwards.
type Outcome = (bool, Vec<bool>);

impl Analysis {
    pub(crate) fn is_divergent(&self, function: &Function, result: Id) -> bool {
        self.divergent.contains(&(function, result))
    }
}

pub(crate) fn analyze(module: &Module, info: &ModuleInfo) -> Analysis {
    let (mut analysis, function) = (Analysis::default(), &module.entry_points[0].function);
    let arguments = function.arguments.iter();
    let arguments =
        arguments.map(|argument| Taint { value: varies(&argument.binding), pointee: false });
    let entry = (function, info.get_entry_point(0));
    Walk::run(&mut analysis, (module, info), entry, &arguments.collect::<Vec<_>>(), None);
    analysis
}

/// Whether a built-in value varies. A struct of them is taken to.
fn varies(binding: &Option<Binding>) -> bool {
    use BuiltIn::{NumSubgroups, NumWorkGroups, SubgroupSize, WorkGroupId};
    !matches!(
        binding,
        Some(Binding::BuiltIn(WorkGroupId | NumWorkGroups | SubgroupSize | NumSubgroups))
    )
}

/// Whether an argument varies, and whether what it points to does.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Taint {
    value: bool,
    pointee: bool,
}

/// What is known at one point of a function.
#[derive(Clone, PartialEq)]
struct State {
    /// Whether each variable varies: first those behind the arguments, then the locals.
    variables: Vec<bool>,
    /// The condition that made control flow divergent.
    divergence: Option<Span>,
}

/// The state on any of two paths, each of which may be impossible.
fn join(a: Option<State>, b: Option<State>) -> Option<State> {
    let (Some(a), Some(b)) = (&a, &b) else { return a.or(b) };
    let variables = a.variables.iter().zip(&b.variables).map(|(a, b)| a | b).collect();
    Some(State { variables, divergence: a.divergence.or(b.divergence) })
}

/// The state on each way out of a statement.
#[derive(Default)]
struct Exits {
    next: Option<State>,
    broke: Option<State>,
    continued: Option<State>,
    returned: Option<State>,
}

impl Exits {
    fn join(self, other: Self) -> Self {
        Self {
            next: join(self.next, other.next),
            broke: join(self.broke, other.broke),
            continued: join(self.continued, other.continued),
            returned: join(self.returned, other.returned),
        }
    }

    /// Threads meet again after a statement that all of them leave by its end.
    fn reconverged(mut self, before: Option<Span>) -> Self {
        let escapes = self.broke.is_some() || self.continued.is_some() || self.returned.is_some();
        if let Some(next) = self.next.as_mut().filter(|_| !escapes) {
            next.divergence = before;
        }
        self
    }
}

struct Walk<'a> {
    analysis: &'a mut Analysis,
    module: &'a Module,
    module_info: &'a ModuleInfo,
    function: &'a Function,
    info: &'a FunctionInfo,
    /// Whether each expression varies.
    values: Vec<bool>,
    result: bool,
}

impl<'a> Walk<'a> {
    fn run(
        analysis: &'a mut Analysis,
        (module, module_info): (&'a Module, &'a ModuleInfo),
        (function, info): (&'a Function, &'a FunctionInfo),
        arguments: &[Taint],
        divergence: Option<Span>,
    ) -> Outcome {
        let given = |(_, expression): (_, &Expression)| matches!(*expression, Expression::FunctionArgument(index) if arguments[index as usize].value);
        let values = function.expressions.iter().map(given).collect();
        let mut variables: Vec<bool> = arguments.iter().map(|argument| argument.pointee).collect();
        variables.resize(arguments.len() + function.local_variables.len(), false);
        let mut walk =
            Self { analysis, module, module_info, function, info, values, result: false };
        let exits = walk.block(&function.body, State { variables, divergence });
        (walk.result, join(exits.next, exits.returned).map(|end| end.variables).unwrap_or_default())
    }

    fn block(&mut self, block: &Block, state: State) -> Exits {
        let mut exits = Exits { next: Some(state), ..Exits::default() };
        for (statement, &span) in block.span_iter() {
            let Some(state) = exits.next.take() else { break };
            exits = exits.join(self.statement(statement, span, state));
        }
        exits
    }

    /// The state behind a branch on `condition`.
    fn branch(&self, state: &State, condition: Id, statement: Span) -> State {
        let own = Some(self.function.expressions.get_span(condition)).filter(Span::is_defined);
        let cause = self.values[condition.index()].then(|| own.unwrap_or(statement));
        State { divergence: state.divergence.or(cause), ..state.clone() }
    }

    fn statement(&mut self, statement: &Statement, span: Span, mut state: State) -> Exits {
        let before = state.divergence;
        match *statement {
            Statement::Emit(ref range) => {
                range.clone().for_each(|id| self.values[id.index()] = self.expression(id, &state));
            }
            Statement::Block(ref block) => return self.block(block, state),
            Statement::If { condition, ref accept, ref reject } => {
                let inner = self.branch(&state, condition, span);
                return self
                    .block(accept, inner.clone())
                    .join(self.block(reject, inner))
                    .reconverged(before);
            }
            Statement::Switch { selector, ref cases } => {
                let inner = self.branch(&state, selector, span);
                let exits = cases.iter().map(|case| self.block(&case.body, inner.clone()));
                let mut exits = exits.fold(Exits::default(), Exits::join);
                exits.next = join(exits.next, exits.broke.take());
                return exits.reconverged(before);
            }
            Statement::Loop { ref body, ref continuing, break_if } => loop {
                let Exits { next, mut broke, continued, returned } =
                    self.block(body, state.clone());
                let mut again =
                    join(next, continued).and_then(|it| self.block(continuing, it).next);
                if let Some(condition) = break_if {
                    again = again.map(|state| self.branch(&state, condition, span));
                    broke = join(broke, again.clone());
                }
                match join(Some(state.clone()), again).filter(|wider| *wider != state) {
                    Some(wider) => state = wider,
                    None => {
                        return Exits { next: broke, returned, ..Exits::default() }
                            .reconverged(before);
                    }
                }
            },
            Statement::Break => return Exits { broke: Some(state), ..Exits::default() },
            Statement::Continue => return Exits { continued: Some(state), ..Exits::default() },
            Statement::Return { value } => {
                self.result |= before.is_some() || value.is_some_and(|id| self.values[id.index()]);
                return Exits { returned: Some(state), ..Exits::default() };
            }
            Statement::ControlBarrier(_) => self.barrier(span, before),
            // Its result is only the same for all if they all ask for the same place.
            Statement::WorkGroupUniformLoad { pointer, .. } => {
                self.barrier(span, self.branch(&state, pointer, span).divergence)
            }
            Statement::Store { pointer, value } => {
                if let Some((variable, whole)) = self.variable(pointer) {
                    let varies = self.values[value.index()] || self.values[pointer.index()];
                    let kept = state.variables[variable] && !whole;
                    state.variables[variable] = kept || varies || before.is_some();
                }
            }
            Statement::Atomic { result: Some(result), .. } => self.values[result.index()] = true,
            Statement::SubgroupBallot { result, .. }
            | Statement::SubgroupGather { result, .. }
            | Statement::SubgroupCollectiveOperation { result, .. } => {
                self.values[result.index()] = true;
                self.analysis
                    .divergent
                    .extend(before.map(|_| (std::ptr::from_ref(self.function), result)));
            }
            Statement::Call { function, ref arguments, result } => {
                let varies = self.call(function, arguments, &mut state);
                result.into_iter().for_each(|id| self.values[id.index()] = varies);
            }
            _ => {}
        }
        Exits { next: Some(state), ..Exits::default() }
    }

    fn barrier(&mut self, span: Span, divergence: Option<Span>) {
        let first = &mut self.analysis.divergent_barrier;
        *first = first.or(divergence.map(|cause| (span, cause)));
    }

    fn call(&mut self, callee: Handle<Function>, arguments: &[Id], state: &mut State) -> bool {
        let taint =
            |&id: &Id| Taint { value: self.values[id.index()], pointee: self.content(id, state) };
        let key =
            (callee, arguments.iter().map(taint).collect::<Vec<_>>(), state.divergence.is_some());
        let (result, variables) = self.analysis.calls.get(&key).cloned().unwrap_or_else(|| {
            let function = (&self.module.functions[callee], &self.module_info[callee]);
            Walk::run(
                self.analysis,
                (self.module, self.module_info),
                function,
                &key.1,
                state.divergence,
            )
        });
        // The callee started from what a variable held, so of a whole one it knows all.
        let lent = || {
            arguments
                .iter()
                .zip(&variables)
                .filter_map(|(&id, &varies)| Some((self.variable(id)?, varies)))
        };
        lent().for_each(|((variable, whole), _)| state.variables[variable] &= !whole);
        lent().for_each(|((variable, _), varies)| state.variables[variable] |= varies);
        self.analysis.calls.insert(key, (result, variables));
        result
    }

    /// The variable of this function that `pointer` points into, and whether to all of it.
    fn variable(&self, pointer: Id) -> Option<(usize, bool)> {
        self.info[pointer].ty.inner_with(&self.module.types).pointer_space()?;
        match self.function.expressions[pointer] {
            Expression::FunctionArgument(index) => Some((index as usize, true)),
            Expression::LocalVariable(local) => {
                Some((self.function.arguments.len() + local.index(), true))
            }
            Expression::Access { base, .. } | Expression::AccessIndex { base, .. } => {
                self.variable(base).map(|(variable, _)| (variable, false))
            }
            _ => None,
        }
    }

    /// Whether what `pointer` points to varies. Any memory that threads can write may.
    fn content(&self, pointer: Id, state: &State) -> bool {
        match self.info[pointer].ty.inner_with(&self.module.types).pointer_space() {
            None | Some(AddressSpace::Uniform) => false,
            Some(AddressSpace::Storage { access }) => access != StorageAccess::LOAD,
            Some(AddressSpace::Function) => {
                self.variable(pointer).is_none_or(|it| state.variables[it.0])
            }
            Some(_) => true,
        }
    }

    fn expression(&self, id: Id, state: &State) -> bool {
        use Expression as E;
        let any = |ids: &[Id]| ids.iter().any(|id| self.values[id.index()]);
        match self.function.expressions[id] {
            E::Load { pointer } => any(&[pointer]) || self.content(pointer, state),
            E::AccessIndex { base, index } => {
                match self.info[base].ty.inner_with(&self.module.types) {
                    TypeInner::Struct { members, .. } if self.is_entry_argument(base) => {
                        varies(&members[index as usize].binding)
                    }
                    _ => any(&[base]),
                }
            }
            E::Compose { ref components, .. } => any(components),
            E::Access { base: a, index: b } | E::Binary { left: a, right: b, .. } => any(&[a, b]),
            E::Select { condition, accept, reject } => any(&[condition, accept, reject]),
            E::Math { arg, arg1, arg2, arg3, .. } => {
                any(&[Some(arg), arg1, arg2, arg3].into_iter().flatten().collect::<Vec<_>>())
            }
            E::Splat { value: a, .. }
            | E::Swizzle { vector: a, .. }
            | E::Unary { expr: a, .. }
            | E::Relational { argument: a, .. }
            | E::As { expr: a, .. }
            | E::Bitcast { expr: a, .. } => any(&[a]),
            E::ArrayLength(_) => false,
            _ => true,
        }
    }

    fn is_entry_argument(&self, id: Id) -> bool {
        matches!(self.function.expressions[id], Expression::FunctionArgument(_))
            && std::ptr::eq(self.function, &self.module.entry_points[0].function)
    }
}
