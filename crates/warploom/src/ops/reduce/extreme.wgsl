// The accumulator of the position of the least element or, if GREATEST, the greatest. NaN beats
// every number, and of equals the earlier wins.

struct State {
    value: T,
    position: Index,
}

fn start() -> State { return State(select(wl_highest_T(), wl_lowest_T(), GREATEST != 0), ~Index(0)); }

fn merge(a: State, b: State) -> State {
    let earlier = b.position < a.position;
    let beyond = select(b.value < a.value, (b.value > a.value), GREATEST != 0);
    var wins = beyond | ((b.value == a.value) & earlier);
    wins = select(wins, true, wl_isnan_T(b.value));
    wins = select(wins, wl_isnan_T(b.value) & earlier, wl_isnan_T(a.value));
    return State(select(a.value, b.value, wins), select(a.position, b.position, wins));
}

fn add(state: State, item: T, position: Index) -> State { return merge(state, State(item, position)); }

fn finish(state: State) -> i64 { return i64(state.position); }
