//! The strategies and the model, on timings of every candidate that were recorded on an H200. The example
//! `timing_tables` writes such tables. Run these tests with `--nocapture` for the figures in docs/tuning.md.

use super::*;

const TABLES: [(&str, &str); 3] = [
    ("matmul", include_str!("tables/matmul.tsv")),
    ("sum-rows", include_str!("tables/sum-rows.tsv")),
    ("var-columns", include_str!("tables/var-columns.tsv")),
];

const STRATEGIES: [Strategy; 5] = [
    Strategy::Exhaustive,
    Strategy::Random,
    Strategy::Genetic,
    Strategy::Annealing,
    Strategy::Bayesian,
];

/// The manual's figures are those of a full run.
fn seeds() -> std::ops::Range<u64> {
    0..if crate::testing::is_full() { 20 } else { 7 }
}

/// One column of a table. The default is the first choice.
struct Shape {
    octaves: Vec<f64>,
    choices: Vec<Choice>,
    costs: Vec<f64>,
}

fn shapes(table: &str) -> Vec<Shape> {
    let mut rows = table.lines().skip(1).map(|line| line.split('\t').collect::<Vec<_>>());
    let (head, rows) = (rows.next().unwrap(), rows.collect::<Vec<_>>());
    let shape = |column: usize| {
        let mut rows: Vec<_> = rows.iter().filter(|row| row[column] != "-").collect();
        rows.sort_by_key(|row| !row[column].ends_with('*'));
        assert!(rows.len() >= 200);
        Shape {
            octaves: head[column]
                .split('x')
                .map(|size| size.parse::<f64>().unwrap().log2())
                .collect(),
            choices: rows.iter().map(|row| Choice::parse(row[0]).unwrap()).collect(),
            costs: rows
                .iter()
                .map(|row| row[column].trim_end_matches('*').parse().unwrap())
                .collect(),
        }
    };
    (1..head.len()).map(shape).collect()
}

impl Shape {
    /// How much slower than the best this point is.
    fn excess(&self, point: usize) -> f64 {
        self.costs[point] / self.costs.iter().copied().fold(f64::MAX, f64::min) - 1.0
    }

    /// The points of a search that tries 15% of them, the default included.
    fn search(&self, strategy: Strategy, seed: u64) -> Vec<usize> {
        let (mut search, mut tried) = (Search::new(&self.choices, strategy, seed), vec![0]);
        search.tell(0, Some(self.costs[0]));
        while tried.len() < self.costs.len() * 15 / 100 {
            let batch = search.ask();
            batch.iter().for_each(|&point| search.tell(point, Some(self.costs[point])));
            tried.extend(batch);
        }
        tried.truncate(self.costs.len() * 15 / 100);
        tried
    }

    fn example(&self, points: impl IntoIterator<Item = usize>) -> Example {
        let costs = points.into_iter().map(|it| (self.choices[it].clone(), Some(self.costs[it])));
        Example { octaves: self.octaves.clone(), costs: costs.collect() }
    }
}

fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values: Vec<f64> = values.collect();
    values.sort_by(f64::total_cmp);
    values[(values.len() - 1) / 2].midpoint(values[values.len() / 2])
}

/// The mean and the worst.
fn summary(values: &[f64]) -> [f64; 2] {
    [values.iter().sum::<f64>() / values.len() as f64, values.iter().copied().fold(0.0, f64::max)]
}

#[test]
fn the_default_strategy_comes_within_five_percent_and_beats_random_search() {
    for (name, table) in TABLES {
        let shapes = shapes(table);
        let [_, random, genetic, annealing, bayesian] = STRATEGIES.map(|strategy| {
            let found = |shape: &Shape, seed| {
                shape
                    .search(strategy, seed)
                    .into_iter()
                    .map(|it| shape.excess(it))
                    .fold(f64::MAX, f64::min)
            };
            let medians = shapes.iter().map(|shape| median(seeds().map(|seed| found(shape, seed))));
            let [mean, worst] = summary(&medians.collect::<Vec<_>>());
            println!(
                "{name}, {strategy:?}: mean {:.1}%, worst {:.1}%",
                100.0 * mean,
                100.0 * worst
            );
            [mean, worst]
        });
        assert_eq!(Strategy::default(), Strategy::Bayesian);
        assert!(bayesian[1] <= 0.05, "{name}");
        assert!([bayesian, genetic, annealing].iter().all(|it| it[0] < random[0]), "{name}");
    }
}

/// Each shape is held out in turn. The model learns from whole tables, and from what searches leave.
#[test]
fn the_models_first_picks_for_held_out_shapes_are_within_ten_percent_on_average() {
    for (name, table) in TABLES {
        let shapes = shapes(table);
        for is_whole in [true, false] {
            let points = |it: &Shape| {
                if is_whole {
                    (0..it.costs.len()).collect()
                } else {
                    it.search(Strategy::Bayesian, 0)
                }
            };
            let mut examples: Vec<_> = shapes.iter().map(|it| it.example(points(it))).collect();
            let (mut first, mut taken, mut heuristic) = (Vec::new(), Vec::new(), Vec::new());
            for (place, shape) in shapes.iter().enumerate() {
                let own = examples.remove(place);
                let predictions = predict(&examples, &shape.octaves, &shape.choices[0]);
                examples.insert(place, own);
                let excess = |it: &Prediction| {
                    shape
                        .excess(shape.choices.iter().position(|known| *known == it.choice).unwrap())
                };
                first.push(excess(&predictions[0]));
                taken.push(
                    predictions.iter().find(|it| it.is_sure()).map_or(shape.excess(0), excess),
                );
                heuristic.push(shape.excess(0));
            }
            assert!(
                taken.iter().zip(&heuristic).all(|(taken, heuristic)| *taken <= heuristic + 0.01),
                "{name}"
            );
            let within = first.iter().filter(|&&it| it <= 0.1).count();
            let [first, taken, heuristic] =
                [first, taken, heuristic].map(|it| summary(&it).map(|it| 100.0 * it));
            println!(
                "{name}, whole {is_whole}: {within} within, first {first:.1?}, taken {taken:.1?}, heuristic {heuristic:.1?}"
            );
            assert!(first[0] <= 10.0 && within >= 10, "{name}");
        }
    }
}

#[test]
fn every_strategy_is_seeded_and_proposes_each_point_once() {
    let space =
        Space::new().parameter("A", 1..=9).parameter("B", [1, 2, 4, 8]).parameter("C", 0..3);
    let space = space.require(|it| it["A"] % it["B"] != 1);
    let choices = space.choices().unwrap();
    let orders = STRATEGIES.map(|strategy| {
        // In the last, everything fails.
        let [first, again, other, _] = [(1, 5), (1, 5), (2, 5), (1, 1)].map(|(seed, failing)| {
            let (mut search, mut order) = (Search::new(choices, strategy, seed), Vec::new());
            search.hint([7, 7].into_iter());
            while let batch @ [_, ..] = &search.ask()[..] {
                batch.iter().for_each(|&it| {
                    search.tell(it, (it % failing > 0).then_some((it * 37 % 11) as f64))
                });
                order.extend_from_slice(batch);
            }
            let mut sorted = order.clone();
            sorted.sort_unstable();
            assert!(sorted.into_iter().eq(0..choices.len()), "{strategy:?}");
            order
        });
        assert!(
            first == again && (first == other) == (strategy == Strategy::Exhaustive),
            "{strategy:?}"
        );
        first
    });
    assert!((1..orders.len()).all(|at| !orders[..at].contains(&orders[at])));
}

#[test]
fn the_model_never_offers_what_failed_and_doubts_with_distance() {
    let choice = |value| Choice::parse(&format!("k N={value}")).unwrap();
    let example = |octave, costs: [Option<f64>; 3]| Example {
        octaves: vec![octave],
        costs: (0..3).map(choice).zip(costs).collect(),
    };
    let examples = [
        example(10.0, [Some(10.0), Some(8.0), Some(1.0)]),
        example(11.0, [Some(20.0), Some(16.0), None]),
    ];
    let [near, far] = [12.0, 24.0].map(|octave| predict(&examples, &[octave], &choice(0)));
    assert!(near.iter().map(|it| it.choice["N"]).eq([1, 0]) && near[0].is_sure());
    assert!(far[0].choice == choice(1) && !far[0].is_sure());
    assert!(predict(&[], &[12.0], &choice(0)).is_empty());
}
