//! A row-major matrix whose rows are plain slices, which is what the kernels loop over.

use std::ops::{Index, IndexMut, Range};
use std::slice::{ChunksExact, ChunksExactMut};

use ndarray::Array2;

use super::prelude::*;

/// `matrix[i]` is row i and `matrix[i][j]` an element. It has at least one column.
#[derive(Clone, Debug)]
pub struct Matrix<T> {
    values: Vec<T>,
    columns: usize,
    height: usize,
}

impl<T: Copy> Matrix<T> {
    #[inline(always)]
    pub fn filled(height: usize, columns: usize, value: T) -> Self {
        Self { values: vec![value; height * columns], columns, height }
    }

    /// With no rows yet, and room for so many.
    pub fn with_capacity(height: usize, columns: usize) -> Self {
        Self { values: Vec::with_capacity(height * columns), columns, height: 0 }
    }

    /// Adds so many rows of one value, and returns them.
    #[inline(always)]
    pub fn grow(&mut self, rows: usize, value: T) -> ChunksExactMut<'_, T> {
        let before = self.values.len();
        self.height += rows;
        self.values.resize(self.height * self.columns, value);
        self.values[before..].chunks_exact_mut(self.columns)
    }

    pub fn from_fn(height: usize, columns: usize, mut element: impl FnMut(usize, usize) -> T) -> Self {
        let mut values = Vec::with_capacity(height * columns);
        for row in 0..height {
            values.extend((0..columns).map(|column| element(row, column)));
        }
        Self { values, columns, height }
    }

    /// Copies rows of equal length.
    pub fn from_rows(rows: &[&[T]]) -> Self {
        Self { values: rows.concat(), columns: rows[0].len(), height: rows.len() }
    }

    pub fn transposed(&self) -> Self {
        Self::from_fn(self.columns, self.height, |row, column| self[column][row])
    }

    #[inline(always)]
    pub fn height(&self) -> usize {
        self.height
    }

    #[inline(always)]
    pub fn columns(&self) -> usize {
        self.columns
    }

    #[inline(always)]
    pub fn values(&self) -> &[T] {
        &self.values
    }

    #[inline(always)]
    pub fn values_mut(&mut self) -> &mut [T] {
        &mut self.values
    }

    #[inline(always)]
    pub fn iter(&self) -> ChunksExact<'_, T> {
        self.values.chunks_exact(self.columns)
    }

    #[inline(always)]
    pub fn iter_mut(&mut self) -> ChunksExactMut<'_, T> {
        self.values.chunks_exact_mut(self.columns)
    }

    /// Every row, as the kernels take them.
    pub fn rows(&self) -> Vec<&[T]> {
        self.iter().collect()
    }

    /// The same columns of every row.
    pub fn rows_within(&self, columns: Range<usize>) -> Vec<&[T]> {
        self.iter().map(|row| &row[columns.clone()]).collect()
    }

    /// The same values in rows of another length.
    pub fn reshaped(self, columns: usize) -> Self {
        Self { height: self.values.len() / columns, values: self.values, columns }
    }

    /// A copy of some runs of columns, one after another.
    pub fn join(&self, runs: impl Iterator<Item = Range<usize>> + Clone) -> Self {
        let parts: Vec<_> = self.iter().flat_map(|row| runs.clone().map(|run| &row[run])).collect();
        let values = parts.concat();
        Self { columns: values.len() / self.height, values, height: self.height }
    }

    /// A copy of the given rows, in the given order.
    pub fn pick(&self, rows: impl IntoIterator<Item = usize>) -> Self {
        let rows: Vec<_> = rows.into_iter().map(|row| &self[row]).collect();
        Self { values: rows.concat(), columns: self.columns, height: rows.len() }
    }
}

impl Matrix<f32> {
    /// The sum of at least one matrix, in their order, so that it is the same for any number of threads.
    pub fn sum<'a>(parts: impl IntoIterator<Item = &'a Self>) -> Self {
        let mut parts = parts.into_iter();
        let mut sum = parts.next().cloned().unwrap_or_else(|| Self::filled(0, 1, 0.0));
        for part in parts {
            sum.values.iter_mut().zip(&part.values).for_each(|(sum, part)| *sum += part);
        }
        sum
    }
}

impl<S: Simd> Matrix<Complex<S>> {
    #[inline(always)]
    pub fn zeros(simd: S, height: usize, columns: usize) -> Self {
        Self::filled(height, columns, Complex::zero(simd))
    }

    #[inline(always)]
    pub fn identity(simd: S, size: usize) -> Self {
        let mut identity = Self::zeros(simd, size, size);
        for k in 0..size {
            identity[k][k].re = splat(simd, 1.0);
        }
        identity
    }

    /// The real part of the trace.
    #[inline(always)]
    pub fn trace(&self) -> Real<S> {
        let mut trace = self[0][0].re;
        for k in 1..self.height {
            trace += self[k][k].re;
        }
        trace
    }
}

impl<T> From<Matrix<T>> for Array2<T> {
    fn from(matrix: Matrix<T>) -> Self {
        Self::from_shape_vec((matrix.height, matrix.columns), matrix.values).expect("a matrix has all its values")
    }
}

impl<T> Index<usize> for Matrix<T> {
    type Output = [T];

    #[inline(always)]
    fn index(&self, row: usize) -> &[T] {
        &self.values[row * self.columns..][..self.columns]
    }
}

impl<T> IndexMut<usize> for Matrix<T> {
    #[inline(always)]
    fn index_mut(&mut self, row: usize) -> &mut [T] {
        &mut self.values[row * self.columns..][..self.columns]
    }
}
