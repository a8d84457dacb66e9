//! Converts between floats and decimals of up to 19 digits, without passing through text.

use super::print::{TENS, powers_of};

const FRACTION_BITS: u32 = f64::MANTISSA_DIGITS - 1;

/// The largest magnitude up to which every integer is a float.
pub(crate) const EXACT_IN_FLOAT: u64 = 1 << f64::MANTISSA_DIGITS;

/// The powers of five that fit 63 bits.
const FIVES: [i64; 28] = powers_of(5);

/// The units and the scale of the shortest decimal that reads back as `value`, as Rust prints it. It covers zero,
/// and magnitudes from about 1e-11 to 4e15. Powers of two under 1e-6 are left out.
#[inline(always)]
pub(crate) fn shortest_decimal(value: f64) -> Option<(i64, u8)> {
    // The magnitude is `mantissa / 2^halvings`.
    let bits = value.abs().to_bits();
    let (fraction, halvings) = (bits % (1 << FRACTION_BITS), 1075 - (bits >> FRACTION_BITS) as i32);
    // The float below a power of two is nearer than the one above. That matters only if it has many digits.
    if !(1..=89).contains(&halvings) || (fraction == 0 && halvings > 72) {
        return (bits == 0).then_some((0, 0));
    }
    // At this scale, neighbouring floats lie from one to ten units apart. The factor is log10(2).
    let mut scale = ((halvings * 78_913) >> 18) + 1;
    let (half_gap, shift) =
        (u128::from(FIVES[scale as usize] as u64), (halvings - scale + 1) as u32 % 64);
    let exact = u128::from(2 * (fraction | 1 << FRACTION_BITS)) * half_gap;
    let units_of = |scaled: u128| (scaled >> shift) as u64;
    // At most one multiple of ten reads back as it. If none does, the nearest unit is the shortest.
    let tens = units_of(exact + half_gap) / 10;
    let is_shorter = tens * 10 > units_of(exact - half_gap);
    let mut units = if is_shorter { tens } else { units_of(exact + (1 << shift >> 1)) };
    scale -= i32::from(is_shorter);
    if units.is_multiple_of(10) {
        for zeros in [8, 4, 2, 1] {
            let power = TENS[zeros as usize] as u64;
            if scale >= zeros && units.is_multiple_of(power) {
                (units, scale) = (units / power, scale - zeros);
            }
        }
    }
    Some((if value < 0.0 { -(units as i64) } else { units as i64 }, scale as u8))
}

/// The float that is nearest to `units / 10^scale`, for a scale of up to 18.
#[inline]
pub(crate) fn nearest_float(units: i64, scale: u8) -> f64 {
    let (magnitude, power) = (units.unsigned_abs(), TENS[usize::from(scale)] as u64);
    if scale == 0 || magnitude <= EXACT_IN_FLOAT {
        // Both floats are exact, so the division rounds once.
        return units as f64 / power as f64;
    }
    // The quotient has 62 or 63 bits. Its lowest notes any remainder, so that it too is rounded once.
    let shift = 62 + magnitude.leading_zeros() - power.leading_zeros();
    let (dividend, power) = (u128::from(magnitude) << shift, u128::from(power));
    let quotient = dividend / power;
    let marked = quotient as i64 | i64::from(quotient * power != dividend);
    (marked * units.signum()) as f64 * f64::from_bits(u64::from(1023 - shift) << FRACTION_BITS)
}

#[cfg(test)]
mod tests {
    use bigdecimal::BigDecimal;

    use super::*;

    #[test]
    fn the_shortest_decimal_is_the_one_that_rust_prints() {
        let (mut random, mut count) = (fastrand::Rng::with_seed(1), 0);
        let mut values: Vec<f64> = (-100..70).map(|power| 2_f64.powi(power)).collect();
        values.extend(values.clone().iter().flat_map(|own| [own.next_up(), own.next_down()]));
        values.extend([0.0, -0.0, f64::MAX, f64::MIN_POSITIVE, 5e-324]);
        for _ in 0..20_000 {
            // Few bits make ties, and few digits make zeros to drop.
            let bits = random.u64(980 << 52..1080 << 52) & u64::MAX << random.u32(..52);
            let digits = random.i64(..) >> random.u32(8..64);
            values.push(f64::from_bits(bits | random.u64(..2) << 63));
            values.push(format!("{digits}e{}", random.i32(-22..6)).parse().unwrap());
        }
        for value in values {
            if let Some((units, scale)) = shortest_decimal(value) {
                let shown = BigDecimal::new(units.into(), scale.into()).to_plain_string();
                assert_eq!(shown, (value + 0.0).to_string());
                count += 1;
            }
        }
        assert!(count > 30_000);
        assert_eq!([f64::NAN, f64::INFINITY].map(shortest_decimal), [None; 2]);
    }

    #[test]
    fn the_nearest_float_is_the_one_that_rust_parses() {
        let mut random = fastrand::Rng::with_seed(2);
        let check = |units: i64, scale: u8| {
            let expected: f64 = format!("{units}e-{scale}").parse().unwrap();
            assert_eq!(nearest_float(units, scale), expected, "{units}e-{scale}");
        };
        for _ in 0..30_000 {
            check(random.i64(..) >> random.u32(..16), random.u8(..=18));
            // Halfway between two floats, and just beside that.
            let halves = random.i64(1 << 53..1 << 54) | 1;
            check(halves * 50 + random.i64(-1..=1), 2);
        }
        (0..=18)
            .for_each(|scale| [i64::MIN, i64::MAX].into_iter().for_each(|end| check(end, scale)));
    }
}
