//! The interpreter's loop.

use std::sync::atomic::Ordering::{Acquire, Relaxed, SeqCst};
use std::sync::atomic::{AtomicU32, fence};

use super::profile::ProfiledSite;
use super::{Word, calls, has_room, op, quicken, unwind};
use crate::class::{Implementation, Intrinsic, Linked};
use crate::native::LEAF_DECLINED;
use crate::object::raw::{class_of, element_address, length_of, load_reference, store_reference};
use crate::thread::FrameKind;
use crate::{Class, Kind, Method, Obj, Ref, Result, Slot, Stored, Thread, Thrown, compiled};

/// Runs from the thread's current frame, starting with this operation, until the nearest entry frame gets a result or an
/// exception.
///
/// # Safety
/// The thread's frame and `top` must be current, and the operation must suit them.
pub(super) unsafe fn run(thread: &Thread, mut operation: u8, mut operand: u32) -> Result<u64> {
    loop {
        // SAFETY: by the caller at first, and then by `unwind`.
        unsafe {
            match run_until_thrown(thread, operation, operand) {
                Ok(result) => return Ok(result),
                Err(thrown) => unwind::unwind(thread, thrown)?,
            }
        }
        (operation, operand) = (op::CONTINUE, 0);
    }
}

/// Adds one, and gives the count before.
#[inline(always)]
fn count(counter: &AtomicU32) -> u32 {
    let before = counter.load(Relaxed);
    counter.store(before.wrapping_add(1), Relaxed);
    before
}

fn compare<T: PartialOrd>(left: T, right: T, if_unordered: i32) -> i32 {
    left.partial_cmp(&right).map_or(if_unordered, |order| order as i32)
}

/// # Safety
/// As for [`run`].
unsafe fn run_until_thrown(thread: &Thread, mut operation: u8, mut operand: u32) -> Result<u64> {
    // SAFETY: the code is verified or the JDK's own, so each instruction finds operands and locals of its types, and stays
    // within its frame. Whatever may reach a safepoint first saves `pc` and `top`, and no raw reference is used after it.
    unsafe {
        let mut frame = thread.frame.get();
        let (mut pc, mut locals, mut top): (*const Word, *mut Slot, *mut Slot) =
            ((*frame).pc, (*frame).locals, thread.top.get());

        macro_rules! save {
            () => {{
                (*frame).pc = pc;
                thread.top.set(top);
            }};
        }
        // Runs something that may throw or reach a safepoint.
        macro_rules! slow {
            ($call:expr) => {{
                save!();
                $call?
            }};
        }
        macro_rules! throw {
            ($thrown:expr) => {{
                std::hint::cold_path();
                save!();
                return Err($thrown);
            }};
        }
        // Goes on as another operation of the same instruction.
        macro_rules! become_op {
            ($operation:expr, $operand:expr) => {{
                (operation, operand) = ($operation, $operand);
                continue;
            }};
        }
        macro_rules! go_to {
            ($word:expr) => {{
                pc = $word;
                become_op!((*pc).op.load(Acquire), (*pc).operand())
            }};
        }
        macro_rules! jump {
            ($distance:expr) => {{
                let distance = $distance as i32;
                if distance <= 0 {
                    become_op!(op::LOOP, distance as u32);
                }
                go_to!(pc.offset(distance as isize))
            }};
        }
        macro_rules! method {
            () => {
                (*frame).method
            };
        }
        macro_rules! peek {
            ($depth:expr) => {
                *top.sub($depth as usize)
            };
        }
        macro_rules! pop {
            (Slot) => {{
                top = top.sub(1);
                top.read()
            }};
            (Ref) => {
                pop!(Slot).reference()
            };
            (i32) => {
                pop!(Slot).int()
            };
            (f32) => {
                f32::from_bits(pop!(i32) as u32)
            };
            (i64) => {{
                top = top.sub(2);
                Slot::join(top.read(), top.add(1).read()) as i64
            }};
            (f64) => {
                f64::from_bits(pop!(i64) as u64)
            };
        }
        macro_rules! push {
            (Slot, $value:expr) => {{
                let slot = $value;
                top.write(slot);
                top = top.add(1);
            }};
            (Ref, $value:expr) => {
                push!(Slot, Slot::from_reference($value))
            };
            (i32, $value:expr) => {
                push!(Slot, Slot::from_int($value))
            };
            (f32, $value:expr) => {
                push!(i32, f32::to_bits($value) as i32)
            };
            (i64, $value:expr) => {{
                let value: i64 = $value;
                let [low, high] = Slot::split(value as u64);
                push!(Slot, low);
                push!(Slot, high);
            }};
            (f64, $value:expr) => {
                push!(i64, f64::to_bits($value) as i64)
            };
        }
        // Pops the operands, the last first, and pushes the result.
        macro_rules! compute {
            (|$a:ident: $a_type:ident| -> $type:ident $result:block) => {{
                let $a = pop!($a_type);
                push!($type, $result)
            }};
            (|$a:ident: $a_type:ident, $b:ident: $b_type:ident| -> $type:ident $result:block) => {{
                let $b = pop!($b_type);
                compute!(|$a: $a_type| -> $type $result)
            }};
        }
        macro_rules! divisor {
            ($value:expr) => {
                if $value == 0 { throw!(thread.division_by_zero()) } else { $value }
            };
        }
        macro_rules! branch {
            (|$a:ident: $type:ident| $condition:expr) => {{
                let $a = pop!($type);
                if $condition {
                    (*pc.add(1)).count_branch(true);
                    jump!(operand);
                }
                (*pc.add(1)).count_branch(false);
                go_to!(pc.add(2))
            }};
            (|$a:ident, $b:ident: $type:ident| $condition:expr) => {{
                let $b = pop!($type);
                branch!(|$a: $type| $condition)
            }};
        }
        macro_rules! non_null {
            ($object:expr) => {{
                let object: Ref = $object;
                if object.is_null() { throw!(thread.null_pointer()) } else { object }
            }};
        }
        // Each of these pops what leads to a place in memory, and gives its address.
        macro_rules! element {
            ($bytes:expr) => {{
                let index = pop!(i32);
                let array = non_null!(pop!(Ref));
                if index as u32 >= length_of(array) as u32 {
                    throw!(thread.index_out_of_bounds(index, length_of(array)));
                }
                element_address(array, index as u32 as usize, $bytes)
            }};
        }
        macro_rules! field {
            () => {
                non_null!(pop!(Ref)).address() + static_field!()
            };
        }
        macro_rules! static_field {
            () => {
                (operand & !op::VOLATILE) as usize
            };
        }
        macro_rules! load {
            (Ref, $address:expr) => {
                push!(Ref, load_reference($address))
            };
            (i64, $address:expr) => {
                push!(i64, i64::load($address))
            };
            ($type:ident, $address:expr) => {
                push!(i32, $type::load($address) as i32)
            };
        }
        // An array store has no operand, so it is never volatile.
        macro_rules! store {
            (Ref, $address:expr) => {
                store!(pop!(Ref), |value| store_reference($address, value))
            };
            (i64, $address:expr) => {
                store!(pop!(i64), |value| value.store($address))
            };
            (bool, $address:expr) => {
                store!(pop!(i32) & 1 != 0, |value| value.store($address))
            };
            ($type:ident, $address:expr) => {
                store!(pop!(i32) as $type, |value| value.store($address))
            };
            ($popped:expr, |$value:ident| $store:expr) => {{
                let $value = $popped;
                $store;
                if operand & op::VOLATILE != 0 {
                    fence(SeqCst);
                }
            }};
        }
        // Copies the top `$count` operands to below the top `$depth`.
        macro_rules! duplicate {
            ($count:literal, $depth:literal) => {{
                top.sub($depth).add($count).copy_from(top.sub($depth), $depth);
                top.sub($depth).copy_from_nonoverlapping(top, $count);
                top = top.add($count);
            }};
        }
        macro_rules! return_slots {
            ($count:literal) => {{
                if (*frame).kind != FrameKind::Plain || (*frame).saved != thread.lock_top.get() as usize {
                    slow!(unwind::release_monitors(thread, frame));
                }
                let (result, caller) = (top.sub($count).cast::<[Slot; $count]>().read(), (*frame).previous);
                top = locals;
                result.into_iter().for_each(|slot| push!(Slot, slot));
                frame = caller;
                thread.frame.set(frame);
                locals = (*frame).locals;
                go_to!((*frame).pc.add(1))
            }};
        }
        macro_rules! take_case {
            ($index:expr) => {{
                let case = &*pc.add(1 + $index);
                case.extra.store(case.extra.load(Relaxed).saturating_add(1), Relaxed);
                jump!(case.operand())
            }};
        }
        // The site of a call, and the class of its receiver.
        macro_rules! receiver {
            () => {{
                let site = ProfiledSite::at(operand);
                let class = class_of(non_null!(peek!(site.argument_slots).reference()));
                site.record(class);
                (site, class)
            }};
        }
        // The class of the top operand, unless that is null, and the class to test for.
        macro_rules! tested {
            () => {{
                let (site, object) = (ProfiledSite::at(operand), peek!(1).reference());
                let class = (!object.is_null()).then(|| class_of(object));
                class.map_or_else(|| site.saw_null.store(true, Relaxed), |class| site.record(class));
                (class, Class::at(site.class))
            }};
        }

        loop {
            match operation {
                op::CONTINUE => go_to!(pc),
                op::FINISH => {
                    let kind = method!().returns;
                    let result = std::slice::from_raw_parts(top.sub(kind.slots()), kind.slots());
                    return Ok(if kind == Kind::Void { 0 } else { Slot::bits(result, kind) });
                }
                op::RESOLVE => {
                    match quicken::type_test_of(method!(), &*pc).filter(|_| peek!(1).reference().is_null()) {
                        Some(op::INSTANCEOF) => peek!(1) = Slot::from_int(0),
                        Some(_) => {}
                        None => {
                            let quick = slow!(quicken::quicken(thread, method!(), &*pc));
                            become_op!(quick.0, quick.1)
                        }
                    }
                }
                op::NOP => {}
                op::CONSTANT => push!(i32, operand as i32),
                op::CONSTANT_REFERENCE => push!(Ref, Ref(operand)),
                op::LOAD => push!(Slot, *locals.add(operand as usize)),
                op::LOAD_PAIR => {
                    push!(Slot, locals.add(operand as usize).read_volatile());
                    push!(Slot, *locals.add(operand as usize + 1));
                }
                op::STORE => *locals.add(operand as usize) = pop!(Slot),
                op::STORE_PAIR => {
                    // Volatile keeps the halves apart: one wide load would stall on the two stores that made them.
                    locals.add(operand as usize + 1).write_volatile(pop!(Slot));
                    *locals.add(operand as usize) = pop!(Slot);
                }
                op::IINC => {
                    let local = locals.add(operand as u16 as usize);
                    *local = Slot::from_int((*local).int().wrapping_add(operand as i32 >> 16));
                }

                op::POP => top = top.sub(1),
                op::POP2 => top = top.sub(2),
                op::DUP => push!(Slot, peek!(1)),
                op::DUP_X1 => duplicate!(1, 2),
                op::DUP_X2 => duplicate!(1, 3),
                op::DUP2 => duplicate!(2, 2),
                op::DUP2_X1 => duplicate!(2, 3),
                op::DUP2_X2 => duplicate!(2, 4),
                op::SWAP => top.sub(1).swap(top.sub(2)),

                op::IADD => compute!(|a: i32, b: i32| -> i32 { a.wrapping_add(b) }),
                op::ISUB => compute!(|a: i32, b: i32| -> i32 { a.wrapping_sub(b) }),
                op::IMUL => compute!(|a: i32, b: i32| -> i32 { a.wrapping_mul(b) }),
                op::IDIV => compute!(|a: i32, b: i32| -> i32 { a.wrapping_div(divisor!(b)) }),
                op::IREM => compute!(|a: i32, b: i32| -> i32 { a.wrapping_rem(divisor!(b)) }),
                op::INEG => compute!(|a: i32| -> i32 { a.wrapping_neg() }),
                op::ISHL => compute!(|a: i32, b: i32| -> i32 { a.wrapping_shl(b as u32) }),
                op::ISHR => compute!(|a: i32, b: i32| -> i32 { a.wrapping_shr(b as u32) }),
                op::IUSHR => compute!(|a: i32, b: i32| -> i32 { (a as u32).wrapping_shr(b as u32) as i32 }),
                op::IAND => compute!(|a: i32, b: i32| -> i32 { a & b }),
                op::IOR => compute!(|a: i32, b: i32| -> i32 { a | b }),
                op::IXOR => compute!(|a: i32, b: i32| -> i32 { a ^ b }),
                op::LADD => compute!(|a: i64, b: i64| -> i64 { a.wrapping_add(b) }),
                op::LSUB => compute!(|a: i64, b: i64| -> i64 { a.wrapping_sub(b) }),
                op::LMUL => compute!(|a: i64, b: i64| -> i64 { a.wrapping_mul(b) }),
                op::LDIV => compute!(|a: i64, b: i64| -> i64 { a.wrapping_div(divisor!(b)) }),
                op::LREM => compute!(|a: i64, b: i64| -> i64 { a.wrapping_rem(divisor!(b)) }),
                op::LNEG => compute!(|a: i64| -> i64 { a.wrapping_neg() }),
                op::LSHL => compute!(|a: i64, b: i32| -> i64 { a.wrapping_shl(b as u32) }),
                op::LSHR => compute!(|a: i64, b: i32| -> i64 { a.wrapping_shr(b as u32) }),
                op::LUSHR => compute!(|a: i64, b: i32| -> i64 { (a as u64).wrapping_shr(b as u32) as i64 }),
                op::LAND => compute!(|a: i64, b: i64| -> i64 { a & b }),
                op::LOR => compute!(|a: i64, b: i64| -> i64 { a | b }),
                op::LXOR => compute!(|a: i64, b: i64| -> i64 { a ^ b }),
                op::FADD => compute!(|a: f32, b: f32| -> f32 { a + b }),
                op::FSUB => compute!(|a: f32, b: f32| -> f32 { a - b }),
                op::FMUL => compute!(|a: f32, b: f32| -> f32 { a * b }),
                op::FDIV => compute!(|a: f32, b: f32| -> f32 { a / b }),
                op::FREM => compute!(|a: f32, b: f32| -> f32 { a % b }),
                op::FNEG => compute!(|a: f32| -> f32 { -a }),
                op::DADD => compute!(|a: f64, b: f64| -> f64 { a + b }),
                op::DSUB => compute!(|a: f64, b: f64| -> f64 { a - b }),
                op::DMUL => compute!(|a: f64, b: f64| -> f64 { a * b }),
                op::DDIV => compute!(|a: f64, b: f64| -> f64 { a / b }),
                op::DREM => compute!(|a: f64, b: f64| -> f64 { a % b }),
                op::DNEG => compute!(|a: f64| -> f64 { -a }),

                // Rust's casts from floats saturate and send NaN to zero, as Java's do.
                op::I2L => compute!(|a: i32| -> i64 { a.into() }),
                op::I2F => compute!(|a: i32| -> f32 { a as f32 }),
                op::I2D => compute!(|a: i32| -> f64 { a.into() }),
                op::I2B => compute!(|a: i32| -> i32 { (a as i8).into() }),
                op::I2C => compute!(|a: i32| -> i32 { (a as u16).into() }),
                op::I2S => compute!(|a: i32| -> i32 { (a as i16).into() }),
                op::L2I => top = top.sub(1),
                op::L2F => compute!(|a: i64| -> f32 { a as f32 }),
                op::L2D => compute!(|a: i64| -> f64 { a as f64 }),
                op::F2I => compute!(|a: f32| -> i32 { a as i32 }),
                op::F2L => compute!(|a: f32| -> i64 { a as i64 }),
                op::F2D => compute!(|a: f32| -> f64 { a.into() }),
                op::D2I => compute!(|a: f64| -> i32 { a as i32 }),
                op::D2L => compute!(|a: f64| -> i64 { a as i64 }),
                op::D2F => compute!(|a: f64| -> f32 { a as f32 }),
                op::LCMP => compute!(|a: i64, b: i64| -> i32 { a.cmp(&b) as i32 }),
                op::FCMPL => compute!(|a: f32, b: f32| -> i32 { compare(a, b, -1) }),
                op::FCMPG => compute!(|a: f32, b: f32| -> i32 { compare(a, b, 1) }),
                op::DCMPL => compute!(|a: f64, b: f64| -> i32 { compare(a, b, -1) }),
                op::DCMPG => compute!(|a: f64, b: f64| -> i32 { compare(a, b, 1) }),

                op::IFEQ | op::IFNULL => branch!(|a: i32| a == 0),
                op::IFNE | op::IFNONNULL => branch!(|a: i32| a != 0),
                op::IFLT => branch!(|a: i32| a < 0),
                op::IFGE => branch!(|a: i32| a >= 0),
                op::IFGT => branch!(|a: i32| a > 0),
                op::IFLE => branch!(|a: i32| a <= 0),
                op::IF_ICMPEQ | op::IF_ACMPEQ => branch!(|a, b: i32| a == b),
                op::IF_ICMPNE | op::IF_ACMPNE => branch!(|a, b: i32| a != b),
                op::IF_ICMPLT => branch!(|a, b: i32| a < b),
                op::IF_ICMPGE => branch!(|a, b: i32| a >= b),
                op::IF_ICMPGT => branch!(|a, b: i32| a > b),
                op::IF_ICMPLE => branch!(|a, b: i32| a <= b),
                op::GOTO => go_to!(pc.add(operand as usize)),
                op::LOOP => {
                    pc = pc.offset(operand as i32 as isize);
                    if thread.poll.load(Relaxed) != 0 {
                        slow!(thread.poll());
                    }
                    let method = method!();
                    if count(&method.body().back_edges) % 1024 == 1023
                        && top == frame.add(1).cast()
                        && let Some(entry) = slow!(Ok(compiled::count_loop(thread, method, (*pc).bci)))
                    {
                        let result = slow!(calls::enter_loop(thread, method, entry));
                        top = Slot::write(top, method.returns, result);
                        become_op!([op::RETURN, op::RETURN_ONE, op::RETURN_PAIR][method.returns.slots()], 0);
                    }
                    go_to!(pc)
                }
                op::TABLESWITCH => {
                    let first_key = (*pc.add(operand as usize + 2)).operand();
                    take_case!((pop!(i32) as u32).wrapping_sub(first_key).min(operand) as usize)
                }
                op::LOOKUPSWITCH => {
                    let keys = std::slice::from_raw_parts(pc.add(operand as usize + 2), operand as usize);
                    take_case!(keys.binary_search_by_key(&pop!(i32), |key| key.operand() as i32).unwrap_or(keys.len()))
                }
                op::JSR => {
                    // A return address is the word's place in the method.
                    push!(i32, pc.offset_from(method!().quickened().words.as_ptr()) as i32 + 1);
                    jump!(operand)
                }
                op::RET => {
                    let target =
                        method!().quickened().words.as_ptr().add((*locals.add(operand as usize)).int() as usize);
                    jump!(target.offset_from(pc))
                }

                op::GET_BYTE => load!(i8, field!()),
                op::GET_CHAR => load!(u16, field!()),
                op::GET_SHORT => load!(i16, field!()),
                op::GET_INT => load!(i32, field!()),
                op::GET_LONG => load!(i64, field!()),
                op::GET_REFERENCE => load!(Ref, field!()),
                op::GET_STATIC_BYTE => load!(i8, static_field!()),
                op::GET_STATIC_CHAR => load!(u16, static_field!()),
                op::GET_STATIC_SHORT => load!(i16, static_field!()),
                op::GET_STATIC_INT => load!(i32, static_field!()),
                op::GET_STATIC_LONG => load!(i64, static_field!()),
                op::GET_STATIC_REFERENCE => load!(Ref, static_field!()),
                op::PUT_BOOLEAN => store!(bool, field!()),
                op::PUT_BYTE => store!(i8, field!()),
                op::PUT_SHORT => store!(i16, field!()),
                op::PUT_INT => store!(i32, field!()),
                op::PUT_LONG => store!(i64, field!()),
                op::PUT_REFERENCE => store!(Ref, field!()),
                op::PUT_STATIC_BOOLEAN => store!(bool, static_field!()),
                op::PUT_STATIC_BYTE => store!(i8, static_field!()),
                op::PUT_STATIC_SHORT => store!(i16, static_field!()),
                op::PUT_STATIC_INT => store!(i32, static_field!()),
                op::PUT_STATIC_LONG => store!(i64, static_field!()),
                op::PUT_STATIC_REFERENCE => store!(Ref, static_field!()),

                op::BALOAD => load!(i8, element!(1)),
                op::CALOAD => load!(u16, element!(2)),
                op::SALOAD => load!(i16, element!(2)),
                op::IALOAD | op::FALOAD => load!(i32, element!(4)),
                op::LALOAD | op::DALOAD => load!(i64, element!(8)),
                op::AALOAD => load!(Ref, element!(4)),
                op::BASTORE => match class_of(non_null!(peek!(3).reference())).component.unwrap_unchecked().kind {
                    Kind::Boolean => store!(bool, element!(1)),
                    _ => store!(i8, element!(1)),
                },
                op::CASTORE | op::SASTORE => store!(i16, element!(2)),
                op::IASTORE | op::FASTORE => store!(i32, element!(4)),
                op::LASTORE | op::DASTORE => store!(i64, element!(8)),
                op::AASTORE => {
                    let (array, value) = (peek!(3).reference(), pop!(Ref));
                    let address = element!(4);
                    if !value.is_null() && !class_of(value).is_subtype_of(class_of(array).component.unwrap_unchecked())
                    {
                        throw!(thread.array_store_failed(class_of(value)));
                    }
                    store_reference(address, value);
                }
                op::ARRAYLENGTH => push!(i32, length_of(non_null!(pop!(Ref)))),

                op::NEW => {
                    let class = Class::at(operand);
                    push!(Ref, slow!(thread.allocate(class, class.instance_bytes as usize)));
                }
                op::NEW_ARRAY => {
                    compute!(|length: i32| -> Ref { slow!(thread.allocate_array(Class::at(operand), length)) })
                }
                op::MULTIANEWARRAY => {
                    let dimensions = (*pc.add(1)).operand() as usize;
                    top = top.sub(dimensions);
                    let lengths: Vec<i32> = (0..dimensions).map(|index| (*top.add(index)).int()).collect();
                    push!(Ref, slow!(thread.new_multi_array(Class::at(operand), &lengths)).raw());
                    go_to!(pc.add(2))
                }
                op::CHECKCAST => match tested!() {
                    (Some(class), wanted) if !class.is_subtype_of(wanted) => throw!(thread.cast_failed(class, wanted)),
                    _ => {}
                },
                op::INSTANCEOF => {
                    let (class, wanted) = tested!();
                    peek!(1) = Slot::from_int(class.is_some_and(|class| class.is_subtype_of(wanted)).into());
                }
                op::ATHROW => {
                    let thrown = Thrown(Obj::root(non_null!(pop!(Ref))));
                    throw!(thrown)
                }
                op::MONITORENTER => {
                    let object = non_null!(pop!(Ref));
                    slow!(calls::lock(thread, object));
                }
                op::MONITOREXIT => {
                    let (object, floor) = (non_null!(pop!(Ref)), (*frame).saved as *mut u64);
                    if thread.lock_top.get() == floor || !thread.try_unlock_quickly(object) {
                        slow!(thread.unlock_above(floor, &Obj::root(object)));
                    }
                }

                op::INVOKEVIRTUAL => {
                    let (site, class) = receiver!();
                    become_op!(op::CALL, *class.vtable.load(Relaxed).add(site.vtable_index as usize))
                }
                op::INVOKEINTERFACE => {
                    let (site, class) = receiver!();
                    if site.class != 0 && !class.is_subtype_of(Class::at(site.class)) {
                        throw!(thread.does_not_implement(class, Class::at(site.class)));
                    }
                    let method = Method::at(site.method);
                    let target = match class.known_selection(method) {
                        Some(target) => target,
                        None => slow!(class.select(thread, method)),
                    };
                    become_op!(op::CALL, target.address())
                }
                op::CALL_ON_RECEIVER => {
                    non_null!(peek!(Method::at(operand).body().argument_slots).reference());
                    become_op!(op::CALL, operand)
                }
                op::CALL_LINKED => {
                    let linked = &*(operand as usize as *const Linked);
                    if let Some(appendix) = linked.appendix {
                        load!(Ref, appendix.address() as usize);
                    }
                    become_op!(op::CALL, linked.target.address())
                }
                op::CONSTRUCT_OBJECT => {
                    let object = pop!(Ref);
                    if class_of(object).has_finalizer {
                        slow!(thread.register_finalizer(&Obj::root(object)));
                    }
                }
                op::CALL => {
                    let method = Method::at(operand);
                    let body = method.body();
                    let (slots, arguments) = (body.argument_slots, top.sub(body.argument_slots));
                    (*frame).pc = pc;
                    if let Some(leaf) = body.leaf {
                        let result = calls::call_leaf(leaf, body, std::slice::from_raw_parts(arguments, slots));
                        if result != LEAF_DECLINED {
                            top = Slot::write(arguments, method.returns, result);
                            go_to!(pc.add(1));
                        }
                    }
                    let entry = method.entry.load(Acquire);
                    let result = match &body.implementation {
                        Implementation::Bytecode(code) if entry == compiled::interpreter_entry() => {
                            if !has_room(thread, arguments, code.frame_slots as usize) {
                                throw!(thread.stack_overflow());
                            }
                            frame = calls::push_frame(thread, method, code, arguments, slots);
                            (pc, locals, top) = (code.words.as_ptr(), arguments, frame.add(1).cast());
                            if code.is_synchronized {
                                slow!(calls::lock(thread, calls::monitor_of(method, locals)));
                                (*frame).kind = FrameKind::Synchronized;
                            }
                            if count(&body.invocations) as u8 & code.unreported.load(Relaxed) == 0 {
                                save!();
                                compiled::count_calls(thread, method);
                            }
                            if thread.poll.load(Relaxed) != 0 {
                                slow!(thread.poll());
                            }
                            go_to!(pc)
                        }
                        Implementation::Bytecode(code) if entry == compiled::forwarding_entry() => {
                            become_op!(op::CALL, code.successor.load(Relaxed))
                        }
                        Implementation::Bytecode(_) => {
                            thread.top.set(arguments);
                            compiled::call(thread, method, entry, std::slice::from_raw_parts(arguments, slots))?
                        }
                        Implementation::Native(_) => slow!(calls::call_native(thread, method, arguments, slots)),
                        Implementation::Intrinsic(intrinsic) => {
                            let target = slow!(calls::intrinsic_target(thread, *intrinsic, arguments, slots));
                            top = top.sub((*intrinsic != Intrinsic::InvokeBasic).into());
                            become_op!(op::CALL, target.address())
                        }
                        Implementation::Abstract => {
                            throw!(calls::abstract_called(thread, method, (*arguments).reference()))
                        }
                    };
                    top = Slot::write(arguments, method.returns, result);
                }
                op::RETURN => return_slots!(0),
                op::RETURN_ONE => return_slots!(1),
                op::RETURN_PAIR => return_slots!(2),
                op::RETURN_NARROWED => {
                    compute!(|value: i32| -> i32 {
                        match method!().returns {
                            Kind::Boolean => value & 1,
                            Kind::Byte => (value as i8).into(),
                            Kind::Char => (value as u16).into(),
                            _ => (value as i16).into(),
                        }
                    });
                    return_slots!(1)
                }
                other => unreachable!("operation {other} is never emitted"),
            }
            go_to!(pc.add(1))
        }
    }
}
