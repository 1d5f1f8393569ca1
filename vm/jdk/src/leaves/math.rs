//! `Math`. The C library's functions are within the one ulp that Java allows; interpreted and compiled code both use them.

use serval_runtime::native::Leaf;

use super::routine::leaf;

pub fn find(name: &str, descriptor: &str) -> Option<Leaf> {
    Some(match (name, descriptor) {
        ("sin", "(D)D") => leaf!(|x: f64| moderate(x).map(f64::sin)),
        ("cos", "(D)D") => leaf!(|x: f64| moderate(x).map(f64::cos)),
        ("tan", "(D)D") => leaf!(|x: f64| moderate(x).map(f64::tan)),
        ("exp", "(D)D") => leaf!(|x: f64| Some(x.exp())),
        ("log", "(D)D") => leaf!(|x: f64| Some(x.ln())),
        ("log10", "(D)D") => leaf!(|x: f64| Some(log10(x))),
        ("pow", "(DD)D") => leaf!(|x: f64, y: f64| Some(pow(x, y))),
        _ => return exact(name, descriptor),
    })
}

/// The functions with only one right answer, which `StrictMath` shares.
pub fn exact(name: &str, descriptor: &str) -> Option<Leaf> {
    Some(match (name, descriptor) {
        ("sqrt", "(D)D") => leaf!(|x: f64| Some(x.sqrt())),
        ("floor", "(D)D") => leaf!(|x: f64| Some(x.floor())),
        ("ceil", "(D)D") => leaf!(|x: f64| Some(x.ceil())),
        ("rint", "(D)D") => leaf!(|x: f64| Some(x.round_ties_even())),
        ("fma", "(DDD)D") => leaf!(|x: f64, y: f64, z: f64| Some(x.mul_add(y, z))),
        ("fma", "(FFF)F") => leaf!(|x: f32, y: f32, z: f32| Some(x.mul_add(y, z))),
        ("multiplyHigh", "(JJ)J") => leaf!(|x: i64, y: i64| Some(((i128::from(x) * i128::from(y)) >> 64) as i64)),
        _ => return None,
    })
}

/// The C library reduces larger angles with too few bits, and can be thousands of ulps off near a multiple of π/2.
fn moderate(angle: f64) -> Option<f64> {
    (angle.abs() < 1e8).then_some(angle)
}

fn pow(base: f64, exponent: f64) -> f64 {
    if exponent == 2.0 {
        base * base
    } else if exponent == 0.5 && base > 0.0 {
        // Correctly rounded, which the C library's power is not always.
        base.sqrt()
    } else if base.abs() == 1.0 && !exponent.is_finite() {
        // C gives one here.
        f64::NAN
    } else {
        base.powf(exponent)
    }
}

/// In extended precision, since the C library's can be two ulps off.
fn log10(mut value: f64) -> f64 {
    // SAFETY: it reads and writes only `value`, and leaves the x87 stack empty.
    unsafe {
        std::arch::asm!(
            "fldlg2", "fld qword ptr [{0}]", "fyl2x", "fstp qword ptr [{0}]",
            in(reg) &raw mut value,
            out("st(0)") _, out("st(1)") _, out("st(2)") _, out("st(3)") _,
            out("st(4)") _, out("st(5)") _, out("st(6)") _, out("st(7)") _,
            options(nostack),
        );
    }
    value
}
