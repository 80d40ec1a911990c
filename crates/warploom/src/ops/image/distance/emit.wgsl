// How the last launch ends.
fn finish(position: Index, note: Index, best: Best) { store(position, array(best.cost)); }
