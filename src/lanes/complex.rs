//! A complex number in each lane, real and imaginary parts apart.

use std::ops::{Add, AddAssign, Mul, Sub, SubAssign};

use num_complex::Complex32;

use super::prelude::*;

/// One complex number for each bin of a tile.
#[derive(Clone, Copy, Debug)]
pub struct Complex<S: Simd> {
    pub re: Real<S>,
    pub im: Real<S>,
}

impl<S: Simd> Complex<S> {
    #[inline(always)]
    pub fn splat(simd: S, value: Complex32) -> Self {
        Self { re: splat(simd, value.re), im: splat(simd, value.im) }
    }

    #[inline(always)]
    pub fn zero(simd: S) -> Self {
        Self::splat(simd, Complex32::ZERO)
    }

    #[inline(always)]
    pub fn real(simd: S, re: Real<S>) -> Self {
        Self { re, im: splat(simd, 0.0) }
    }

    #[inline(always)]
    pub fn conj(self) -> Self {
        Self { re: self.re, im: -self.im }
    }

    /// |z|²
    #[inline(always)]
    pub fn power(self) -> Real<S> {
        self.re.mul_add(self.re, self.im * self.im)
    }

    #[inline(always)]
    pub fn scale(self, factor: Real<S>) -> Self {
        Self { re: self.re * factor, im: self.im * factor }
    }

    /// self · other*
    #[inline(always)]
    pub fn mul_conj(self, other: Self) -> Self {
        Self { re: self.re.mul_add(other.re, self.im * other.im), im: self.im.mul_sub(other.re, self.re * other.im) }
    }

    /// self + a · b
    #[inline(always)]
    pub fn add_product(self, a: Self, b: Self) -> Self {
        Self {
            re: (-a.im).mul_add(b.im, a.re.mul_add(b.re, self.re)),
            im: a.im.mul_add(b.re, a.re.mul_add(b.im, self.im)),
        }
    }

    /// self + a · b*
    #[inline(always)]
    pub fn add_product_conj(self, a: Self, b: Self) -> Self {
        Self {
            re: a.im.mul_add(b.im, a.re.mul_add(b.re, self.re)),
            im: (-a.re).mul_add(b.im, a.im.mul_add(b.re, self.im)),
        }
    }

    /// self + a · factor
    #[inline(always)]
    pub fn add_scaled(self, a: Self, factor: Real<S>) -> Self {
        Self { re: a.re.mul_add(factor, self.re), im: a.im.mul_add(factor, self.im) }
    }

    /// `self` in the lanes where `mask` is set, `other` in the rest.
    #[inline(always)]
    pub fn where_or(self, mask: S::mask32s, other: Self) -> Self {
        Self { re: mask.select(self.re, other.re), im: mask.select(self.im, other.im) }
    }

    /// From as many ordinary complex numbers as there are lanes.
    #[inline(always)]
    pub fn load(simd: S, values: &[Complex32]) -> Self {
        let (low, high) = bytemuck::cast_slice(values).split_at(width::<S>());
        let (re, im) = Real::<S>::from_slice(simd, low).deinterleave(Real::<S>::from_slice(simd, high));
        Self { re, im }
    }

    /// Writes the lanes out as ordinary complex numbers.
    #[inline(always)]
    pub fn store(self, out: &mut [Complex32]) {
        let (low, high) = bytemuck::cast_slice_mut(out).split_at_mut(width::<S>());
        self.re.zip_low(self.im).store_slice(low);
        self.re.zip_high(self.im).store_slice(high);
    }

    #[inline(always)]
    pub fn lane(&self, lane: usize) -> Complex32 {
        Complex32::new(self.re[lane], self.im[lane])
    }

    #[inline(always)]
    pub fn set_lane(&mut self, lane: usize, value: Complex32) {
        (self.re[lane], self.im[lane]) = (value.re, value.im);
    }
}

impl<S: Simd> Add for Complex<S> {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self { re: self.re + other.re, im: self.im + other.im }
    }
}

impl<S: Simd> Sub for Complex<S> {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self { re: self.re - other.re, im: self.im - other.im }
    }
}

impl<S: Simd> Mul for Complex<S> {
    type Output = Self;

    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        self.mul_conj(other.conj())
    }
}

impl<S: Simd> AddAssign for Complex<S> {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl<S: Simd> SubAssign for Complex<S> {
    #[inline(always)]
    fn sub_assign(&mut self, other: Self) {
        *self = *self - other;
    }
}
