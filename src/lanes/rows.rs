//! Kernels that combine rows of frames. Each keeps a small block of results in registers.

use super::prelude::*;

/// The first `length` elements of N rows from `first` on; the known length spares the bounds checks.
#[inline(always)]
pub(super) fn block<'a, T, const N: usize>(rows: &[&'a [T]], first: usize, length: usize) -> [&'a [T]; N] {
    let mut block: [&[T]; N] = [&[]; N];
    for k in 0..N {
        block[k] = &rows[first + k][..length];
    }
    block
}

/// out(i, t) = Σⱼ coefficients(i, j) · rows(j, t)
#[simd]
pub fn matmul<S: Simd>(simd: S, coefficients: &Matrix<Complex<S>>, rows: &[&[Complex<S>]]) -> Tile<S> {
    const FRAMES: usize = 4;
    let frames = rows[0].len();
    let mut out = Tile::zeros(simd, coefficients.height(), frames);
    let whole = frames / FRAMES * FRAMES;
    for start in (0..whole).step_by(FRAMES) {
        for (out, coefficients) in out.iter_mut().zip(coefficients.iter()) {
            out[start..][..FRAMES].copy_from_slice(&matmul_frames::<S, FRAMES>(simd, coefficients, rows, start));
        }
    }
    for start in whole..frames {
        for (out, coefficients) in out.iter_mut().zip(coefficients.iter()) {
            [out[start]] = matmul_frames(simd, coefficients, rows, start);
        }
    }
    out
}

#[inline(always)]
fn matmul_frames<S: Simd, const N: usize>(
    simd: S,
    coefficients: &[Complex<S>],
    rows: &[&[Complex<S>]],
    start: usize,
) -> [Complex<S>; N] {
    let mut sums = [Complex::zero(simd); N];
    for (&coefficient, row) in coefficients.iter().zip(rows) {
        let row = &row[start..start + N];
        for k in 0..N {
            sums[k] = sums[k].add_product(coefficient, row[k]);
        }
    }
    sums
}

/// out(t) = offset + Σⱼ coefficients(j) · rows(j, t), where the rows are lanes or scalars.
#[simd]
pub fn matmul_real<S: Simd, T>(simd: S, coefficients: &[Real<S>], rows: &[&[T]], offset: f32, out: &mut [Real<S>])
where
    T: Copy + fearless_simd::SimdInto<Real<S>, S>,
{
    const FRAMES: usize = 8;
    let (blocks, rest) = out.as_chunks_mut::<FRAMES>();
    for (index, out) in blocks.iter_mut().enumerate() {
        *out = matmul_real_frames(simd, coefficients, rows, offset, index * FRAMES);
    }
    for (index, out) in rest.iter_mut().enumerate() {
        [*out] = matmul_real_frames(simd, coefficients, rows, offset, blocks.len() * FRAMES + index);
    }
}

/// [`matmul_real`] into the first rows of `out`, one for each row of coefficients. The rows are read from memory once.
#[simd]
pub fn matmul_real_each<S: Simd>(
    simd: S,
    coefficients: &[&[Real<S>]],
    rows: &[&[Real<S>]],
    offset: f32,
    out: &mut Matrix<Real<S>>,
) {
    const FRAMES: usize = 8;
    let whole = out.columns() / FRAMES * FRAMES;
    for start in (0..whole).step_by(FRAMES) {
        for (out, coefficients) in out.iter_mut().zip(coefficients) {
            let sums: [_; FRAMES] = matmul_real_frames(simd, coefficients, rows, offset, start);
            out[start..][..FRAMES].copy_from_slice(&sums);
        }
    }
    for (out, coefficients) in out.iter_mut().zip(coefficients) {
        for (start, out) in out.iter_mut().enumerate().skip(whole) {
            [*out] = matmul_real_frames(simd, coefficients, rows, offset, start);
        }
    }
}

#[inline(always)]
fn matmul_real_frames<S: Simd, T, const N: usize>(
    simd: S,
    coefficients: &[Real<S>],
    rows: &[&[T]],
    offset: f32,
    start: usize,
) -> [Real<S>; N]
where
    T: Copy + fearless_simd::SimdInto<Real<S>, S>,
{
    let mut sums = [splat(simd, offset); N];
    for (&coefficient, row) in coefficients.iter().zip(rows) {
        let row = &row[start..start + N];
        for k in 0..N {
            sums[k] = coefficient.mul_add(row[k], sums[k]);
        }
    }
    sums
}

/// For each row, lanes or scalars: (Σₜ first(t) · row(t), Σₜ second(t) · row(t)).
#[simd]
pub fn real_sums<S: Simd, T>(simd: S, first: &[Real<S>], second: &[Real<S>], rows: &[&[T]]) -> Vec<[Real<S>; 2]>
where
    T: Copy + fearless_simd::SimdInto<Real<S>, S>,
{
    let mut sums = Vec::with_capacity(rows.len());
    while sums.len() < rows.len() {
        match rows.len() - sums.len() {
            1 => sums.extend(real_sums_block::<S, T, 1>(simd, first, second, rows, sums.len())),
            2 => sums.extend(real_sums_block::<S, T, 2>(simd, first, second, rows, sums.len())),
            3 => sums.extend(real_sums_block::<S, T, 3>(simd, first, second, rows, sums.len())),
            _ => sums.extend(real_sums_block::<S, T, 4>(simd, first, second, rows, sums.len())),
        }
    }
    sums
}

#[inline(always)]
fn real_sums_block<S: Simd, T, const N: usize>(
    simd: S,
    first: &[Real<S>],
    second: &[Real<S>],
    rows: &[&[T]],
    from: usize,
) -> [[Real<S>; 2]; N]
where
    T: Copy + fearless_simd::SimdInto<Real<S>, S>,
{
    let (second, rows) = (&second[..first.len()], block::<T, N>(rows, from, first.len()));
    let mut sums = [[splat(simd, 0.0); 2]; N];
    for t in 0..first.len() {
        for k in 0..N {
            sums[k] = [first[t].mul_add(rows[k][t], sums[k][0]), second[t].mul_add(rows[k][t], sums[k][1])];
        }
    }
    sums
}

/// |x|² of every element.
#[simd]
pub fn powers<S: Simd>(simd: S, rows: &[&[Complex<S>]]) -> Matrix<Real<S>> {
    let mut out = Matrix::filled(rows.len(), rows[0].len(), splat(simd, 0.0));
    for (out, row) in out.iter_mut().zip(rows) {
        for (out, value) in out.iter_mut().zip(*row) {
            *out = value.power();
        }
    }
    out
}

/// floor + Σ |x|² over the rows, in every frame.
#[simd]
pub fn total_power<S: Simd>(simd: S, rows: &[&[Complex<S>]], floor: f32) -> Vec<Real<S>> {
    let mut total = vec![splat(simd, floor); rows[0].len()];
    for row in rows {
        for (total, value) in total.iter_mut().zip(*row) {
            *total += value.power();
        }
    }
    total
}

/// rows − subtrahend
#[simd]
pub fn subtract_from<S: Simd>(_: S, rows: &[&[Complex<S>]], mut subtrahend: Tile<S>) -> Tile<S> {
    for (out, row) in subtrahend.iter_mut().zip(rows) {
        for (out, &value) in out.iter_mut().zip(*row) {
            *out = value - *out;
        }
    }
    subtrahend
}

/// values(k) ← factors(k) · values(k)
#[simd]
pub fn scale_each<S: Simd>(_: S, values: &mut [Complex<S>], factors: &[Real<S>]) {
    for (value, &factor) in values.iter_mut().zip(factors) {
        *value = value.scale(factor);
    }
}

/// Adds each element's sum over the bins to a scalar.
#[simd]
pub fn add_lanes<S: Simd>(_: S, sums: &mut [f32], lanes: &[Real<S>]) {
    for (sum, lanes) in sums.iter_mut().zip(lanes) {
        *sum += lanes.reduce_sum();
    }
}

/// The mean over a row.
#[simd]
pub fn mean<S: Simd>(simd: S, row: &[Real<S>]) -> Real<S> {
    let (blocks, rest) = row.as_chunks::<4>();
    let mut sums = [splat(simd, 0.0); 4];
    for block in blocks {
        for k in 0..4 {
            sums[k] += block[k];
        }
    }
    for &value in rest {
        sums[0] += value;
    }
    (sums[0] + sums[1] + sums[2] + sums[3]) / row.len() as f32
}

/// The inner product of two rows of scalars; here the lanes run along the rows.
#[inline(always)]
pub fn dot<S: Simd>(simd: S, a: &[f32], b: &[f32]) -> f32 {
    let step = 2 * width::<S>();
    let (a, b) = (a.chunks_exact(step), b.chunks_exact(step));
    let mut rest = 0.0;
    for (a, b) in a.remainder().iter().zip(b.remainder()) {
        rest += a * b;
    }
    let mut sums = [splat(simd, 0.0); 2];
    for (a, b) in a.zip(b) {
        for (k, sum) in sums.iter_mut().enumerate() {
            let half = k * step / 2..(k + 1) * step / 2;
            *sum = Real::<S>::from_slice(simd, &a[half.clone()]).mul_add(Real::<S>::from_slice(simd, &b[half]), *sum);
        }
    }
    (sums[0] + sums[1]).reduce_sum() + rest
}
