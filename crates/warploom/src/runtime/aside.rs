//! A thread that waits in rayon runs other callers' jobs meanwhile. Those must not take what it was
//! doing, such as recording a step, for their own.

use std::cell::Cell;

thread_local! {
    static DEPTH: Cell<usize> = const { Cell::new(0) };
}

/// How many calls of [`aside`] this thread is in.
pub(crate) fn depth() -> usize {
    DEPTH.get()
}

/// Runs `work`, which may wait in rayon.
pub(crate) fn aside<T>(work: impl FnOnce() -> T) -> T {
    struct Back(usize);
    impl Drop for Back {
        fn drop(&mut self) {
            DEPTH.set(self.0);
        }
    }
    let _back = Back(DEPTH.replace(DEPTH.get() + 1));
    work()
}
