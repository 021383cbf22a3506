//! Lists of runs of samples.

use std::ops::Range;

/// The samples in some runs.
pub fn total(runs: &[Range<usize>]) -> usize {
    runs.iter().map(Range::len).sum()
}

/// Where two ordered lists of runs overlap.
pub fn intersection(a: &[Range<usize>], b: &[Range<usize>]) -> Vec<Range<usize>> {
    let overlaps = a.iter().flat_map(|run| {
        let from = b.partition_point(|other| other.end <= run.start);
        b[from..]
            .iter()
            .take_while(|other| other.start < run.end)
            .map(|other| other.start.max(run.start)..other.end.min(run.end))
    });
    overlaps.collect()
}

/// The ordered runs that cover two lists of runs.
pub fn union(a: &[Range<usize>], b: &[Range<usize>]) -> Vec<Range<usize>> {
    let mut all = [a, b].concat();
    all.sort_by_key(|run| run.start);
    all.dedup_by(|later, earlier| {
        let meet = later.start <= earlier.end;
        earlier.end = if meet { earlier.end.max(later.end) } else { earlier.end };
        meet
    });
    all
}
