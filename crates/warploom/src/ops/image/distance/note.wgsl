// How a coarse launch ends.
fn finish(position: Index, note: Index, best: Best) { scratch[note] = best.site; }
