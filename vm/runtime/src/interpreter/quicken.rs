//! The first run of an instruction that names the constant pool: its linking checks (JVMS chapter 6), and its quick form.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};

use serval_classfile::{Instruction, PoolIndex, decode, descriptor};

use super::profile::ProfiledSite;
use super::{Word, op};
use crate::class::{Dispatch, Loadable, Pool, Resolved, resolve};
use crate::{Class, Kind, Method, Result, Thread, exception};

struct Quick {
    op: u8,
    operand: u32,
    /// A class that the instruction initializes. Until that is done, each run must come here again.
    initializes: Option<&'static Class>,
}

impl Quick {
    fn new(op: u8, operand: u32) -> Self {
        Self { op, operand, initializes: None }
    }
}

/// Gives the operation and operand to run for `word`, and writes them into it if they will always do.
#[inline(never)]
pub(super) fn quicken(thread: &Thread, method: &'static Method, word: &Word) -> Result<(u8, u32)> {
    let (class, pool) = (method.class, method.pool());
    let placed = |value: &'static ProfiledSite| std::ptr::from_ref(value) as usize as u32;
    let type_test = |op: u8, index: PoolIndex| {
        let site = ProfiledSite::new(Some(pool.resolve_class(thread, index)?), None, 0, 0);
        Ok(Quick::new(op, placed(class.storage.place(site))))
    };
    let quick = match decode(&method.code.as_ref().expect("it is running").bytes, word.bci).0 {
        Instruction::Constant(index) => constant(class, pool.resolve_constant(thread, index)?),
        Instruction::Field { opcode, index } => {
            let (quick, resolved) = (field(thread, method, opcode, index)?, pool.resolve_field(thread, index)?);
            if resolved.is_per_tenant() {
                resolved.class.initialize(thread)?;
                let address = thread.tenant_static_address(resolved, opcode == op::PUTSTATIC);
                return Ok((quick.op, quick.operand & op::VOLATILE | address));
            }
            quick
        }
        Instruction::Invoke { opcode, index } => call(thread, pool, opcode, index)?,
        Instruction::InvokeDynamic(index) => {
            let linked = pool.link_call_site(thread, index, std::ptr::from_ref(word) as usize)?;
            Quick::new(op::CALL_LINKED, std::ptr::from_ref(linked) as usize as u32)
        }
        Instruction::New(index) => {
            let made = pool.resolve_class(thread, index)?;
            if !made.is_instantiable() {
                return Err(thread.throw(exception::INSTANTIATION_ERROR, made.java_name()));
            }
            Quick { op: op::NEW, operand: made.address(), initializes: Some(made) }
        }
        Instruction::NewReferenceArray(index) => {
            Quick::new(op::NEW_ARRAY, pool.resolve_class(thread, index)?.array_class(thread)?.address())
        }
        Instruction::NewMultiArray(index, _) => {
            Quick::new(op::MULTIANEWARRAY, pool.resolve_class(thread, index)?.address())
        }
        Instruction::CheckCast(index) => type_test(op::CHECKCAST, index)?,
        Instruction::InstanceOf(index) => type_test(op::INSTANCEOF, index)?,
        other => unreachable!("{other:?} needs no resolving"),
    };
    quick.initializes.map_or(Ok(()), |class| class.initialize(thread))?;
    // Of racing threads the first decides, which matters for a call site.
    let operand = word.operand.compare_exchange(0, quick.operand, AcqRel, Acquire).err().unwrap_or(quick.operand);
    let is_lasting = quick.initializes.is_none_or(Class::is_initialized);
    if is_lasting { &word.op } else { &word.extra }.store(quick.op, Release);
    Ok((quick.op, operand))
}

/// Whether the instruction is a type test, which resolves nothing for null.
pub(super) fn type_test_of(method: &Method, word: &Word) -> Option<u8> {
    let opcode = method.code.as_ref()?.bytes[usize::from(word.bci)];
    matches!(opcode, op::CHECKCAST | op::INSTANCEOF).then_some(opcode)
}

fn constant(class: &Class, value: Loadable) -> Quick {
    match value {
        Loadable::Primitive(kind, bits) if kind.slots() == 2 => {
            Quick::new(op::GET_STATIC_LONG, std::ptr::from_ref(class.storage.place(bits)) as usize as u32)
        }
        Loadable::Primitive(_, bits) => Quick::new(op::CONSTANT, bits as u32),
        Loadable::Class(class) => Quick::new(op::CONSTANT_REFERENCE, class.mirror.0),
        Loadable::Object(root) => Quick::new(op::GET_STATIC_REFERENCE, root.address()),
    }
}

fn field(thread: &Thread, method: &'static Method, opcode: u8, index: PoolIndex) -> Result<Quick> {
    let (class, pool) = (method.class, method.pool());
    let field = pool.resolve_field(thread, index)?;
    let (is_static, is_store) =
        (matches!(opcode, op::GETSTATIC | op::PUTSTATIC), matches!(opcode, op::PUTFIELD | op::PUTSTATIC));
    let (sort, initializer) = if is_static { ("static", "<clinit>") } else { ("non-static", "<init>") };
    if field.is_static() != is_static {
        return Err(thread.throw(exception::INCOMPATIBLE_CHANGE, format!("Expected {sort} field {field}")));
    }
    if is_store && field.is_final() {
        let refuse = |place: String| {
            Err(thread.throw(
                exception::ILLEGAL_ACCESS,
                format!("Update to {sort} final field {field} attempted from a different {place}"),
            ))
        };
        if field.class != class {
            return refuse(format!("class ({class}) than the field's declaring class"));
        }
        if pool.file.major >= 53 && method.name != initializer {
            return refuse(format!("method ({}) than the initializer method {initializer} ", method.name));
        }
    }
    let (load, store) = match field.kind {
        Kind::Boolean => (op::GET_BYTE, op::PUT_BOOLEAN),
        Kind::Byte => (op::GET_BYTE, op::PUT_BYTE),
        Kind::Char => (op::GET_CHAR, op::PUT_SHORT),
        Kind::Short => (op::GET_SHORT, op::PUT_SHORT),
        Kind::Int | Kind::Float => (op::GET_INT, op::PUT_INT),
        Kind::Long | Kind::Double => (op::GET_LONG, op::PUT_LONG),
        Kind::Reference | Kind::Void => (op::GET_REFERENCE, op::PUT_REFERENCE),
    };
    const TO_STATIC: u8 = op::GET_STATIC_BYTE - op::GET_BYTE;
    Ok(Quick {
        op: if is_store { store } else { load } + if is_static { TO_STATIC } else { 0 },
        operand: if is_static { field.static_address() } else { field.offset }
            | if is_store && field.is_volatile() { op::VOLATILE } else { 0 },
        initializes: is_static.then_some(field.class),
    })
}

fn call(thread: &Thread, pool: Pool, opcode: u8, index: PoolIndex) -> Result<Quick> {
    let class = pool.class;
    let method = match pool.resolve_method(thread, index)? {
        Resolved::Method(method) => method,
        Resolved::Linked(linked) if opcode == op::INVOKEVIRTUAL => {
            return Ok(Quick::new(op::CALL_LINKED, std::ptr::from_ref(linked) as usize as u32));
        }
        _ => {
            return Err(
                thread.throw(exception::INCOMPATIBLE_CHANGE, "a signature-polymorphic method needs invokevirtual")
            );
        }
    };
    if method.is_static() != (opcode == op::INVOKESTATIC) {
        let expected = if method.is_static() { "instance not static" } else { "static" };
        return Err(thread.throw(exception::INCOMPATIBLE_CHANGE, format!("Expected {expected} method '{method}'")));
    }
    if method.is_static() {
        return Ok(Quick { op: op::CALL, operand: method.address(), initializes: Some(method.class) });
    }
    let named = pool.resolve_class(thread, pool.file.pool.member(index).class)?;
    method.class.link(thread)?;
    if opcode == op::INVOKESPECIAL {
        if method.is_constructor() && method.class.superclass.is_none() {
            return Ok(Quick::new(op::CONSTRUCT_OBJECT, method.address()));
        }
        return Ok(Quick::new(op::CALL_ON_RECEIVER, resolve::special(thread, Some(class), named, method)?.address()));
    }
    let (op, interface, vtable_index) = match method.dispatch() {
        _ if opcode == op::INVOKEINTERFACE => (op::INVOKEINTERFACE, Some(named), 0),
        Dispatch::Interface => (op::INVOKEINTERFACE, None, 0),
        Dispatch::Virtual(index) => (op::INVOKEVIRTUAL, None, index),
        Dispatch::Direct => return Ok(Quick::new(op::CALL_ON_RECEIVER, method.address())),
    };
    let site = ProfiledSite::new(
        interface,
        Some(method),
        vtable_index,
        descriptor::parameter_slots(&method.descriptor) as u8 + 1,
    );
    Ok(Quick::new(op, std::ptr::from_ref(class.storage.place(site)) as usize as u32))
}
