// The accumulator of a sum, a product, a minimum or a maximum, as FOLD is 0, 1, 2 or 3.

alias State = T;

fn start() -> State { return array(0, 1, wl_highest_T(), wl_lowest_T())[FOLD]; }

fn merge(a: State, b: State) -> State { return array(a + b, a * b, wl_min_T(a, b), wl_max_T(a, b))[FOLD]; }

fn add(state: State, item: T, position: Index) -> State { return merge(state, item); }

fn finish(state: State) -> T { return state; }
