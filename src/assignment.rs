//! The best one-to-one pairing of rows with columns, by the Hungarian method.

use ndarray::ArrayView2;

/// For each row of `merits`, its column in the pairing with the largest sum. With more rows than
/// columns some rows go without. Takes rows² · columns steps; a merit that is not finite counts as 0.
pub(crate) fn best_assignment(merits: ArrayView2<f64>) -> Vec<Option<usize>> {
    if merits.nrows() > merits.ncols() {
        return row_of_each_column(merits.t());
    }
    let rows = row_of_each_column(merits);
    (0..merits.nrows()).map(|row| rows.iter().position(|&owner| owner == Some(row))).collect()
}

/// Assigns the rows one by one along shortest augmenting paths. Needs a column for every row.
fn row_of_each_column(merits: ArrayView2<f64>) -> Vec<Option<usize>> {
    let (rows, columns) = merits.dim();
    let cost = |row: usize, column: usize| Some(-merits[[row, column]]).filter(|cost| cost.is_finite()).unwrap_or(0.0);
    // The row being assigned waits in one more column, where its path starts.
    let start = columns;
    let mut owners = vec![None; columns + 1];
    let (mut row_potential, mut column_potential) = (vec![0.0; rows], vec![0.0; columns + 1]);
    let (mut slack, mut came_from) = (vec![0.0; columns], vec![start; columns]);
    let (mut unvisited, mut visited): (Vec<usize>, Vec<_>) = (Vec::with_capacity(columns), Vec::with_capacity(rows));
    for newcomer in 0..rows {
        owners[start] = Some(newcomer);
        slack.fill(f64::INFINITY);
        unvisited.clear();
        unvisited.extend(0..columns);
        visited.clear();
        let mut column = start;
        while let Some(row) = owners[column] {
            visited.push((row, column));
            for &next in &unvisited {
                let reduced = cost(row, next) - row_potential[row] - column_potential[next];
                if reduced < slack[next] {
                    (slack[next], came_from[next]) = (reduced, column);
                }
            }
            let nearest = (0..unvisited.len()).min_by(|&a, &b| slack[unvisited[a]].total_cmp(&slack[unvisited[b]]));
            column = unvisited.remove(nearest.expect("there is a column for every row"));
            let step = slack[column];
            for &(row, column) in &visited {
                row_potential[row] += step;
                column_potential[column] -= step;
            }
            unvisited.iter().for_each(|&next| slack[next] -= step);
        }
        while column != start {
            owners[column] = owners[came_from[column]];
            column = came_from[column];
        }
    }
    owners.truncate(columns);
    owners
}

#[cfg(test)]
mod tests {
    use ndarray::Array2;

    use super::*;

    /// The largest sum over every way to give each row from `row` on a free column.
    fn by_search(merits: ArrayView2<f64>, row: usize, taken: u32) -> f64 {
        if row == merits.nrows() {
            return 0.0;
        }
        let free = (0..merits.ncols()).filter(|column| taken & (1 << column) == 0);
        free.map(|column| merits[[row, column]] + by_search(merits, row + 1, taken | (1 << column)))
            .fold(f64::MIN, f64::max)
    }

    #[test]
    fn agrees_with_trying_every_pairing() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..300 {
            let shape = (random.usize(0..7), random.usize(0..7));
            let merits = Array2::from_shape_simple_fn(shape, || f64::from(random.i32(-9..9)));
            let columns = best_assignment(merits.view());
            let pairs: Vec<_> = columns.iter().enumerate().filter_map(|(row, &column)| Some([row, column?])).collect();
            let wide = if shape.0 <= shape.1 { merits.view() } else { merits.t() };
            assert_eq!((columns.len(), pairs.len()), (shape.0, wide.nrows()));
            assert_eq!(pairs.iter().map(|&pair| merits[pair]).sum::<f64>(), by_search(wide, 0, 0));
        }
    }
}
