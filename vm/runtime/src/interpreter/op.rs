//! The interpreter's operations. Those not defined here are the JVM's own opcodes, with their usual meaning; a conditional
//! branch has its distance in words as operand, and its counts in the next word.

pub use serval_classfile::opcode::*;

/// Pushes the operand. A `long` or `double` is two of these.
pub const CONSTANT: u8 = SIPUSH;
/// Pushes the operand as a reference: null, or a mirror.
pub const CONSTANT_REFERENCE: u8 = ACONST_NULL;
pub const LOAD: u8 = ILOAD;
pub const LOAD_PAIR: u8 = LLOAD;
pub const STORE: u8 = ISTORE;
pub const STORE_PAIR: u8 = LSTORE;
pub const RETURN_ONE: u8 = IRETURN;
pub const RETURN_PAIR: u8 = LRETURN;
/// Narrows an `int` to the method's return type, and returns it.
pub const RETURN_NARROWED: u8 = FRETURN;
/// The operand is the class of the array.
pub const NEW_ARRAY: u8 = NEWARRAY;

macro_rules! numbered {
    ($number:expr,) => {};
    ($number:expr, $(#[$doc:meta])* $name:ident $($rest:tt)*) => {
        $(#[$doc])*
        pub const $name: u8 = $number;
        numbered!($number + 1, $($rest)*);
    };
}

numbered! { JSR_W + 1,
    /// Not an instruction: more operands or counts for the one before.
    DATA
    /// Resolves the bytecode, and becomes its quick form.
    RESOLVE
    /// A jump backwards, which polls and counts.
    LOOP
    /// Ends an entry frame.
    FINISH
    /// Goes on at the current instruction.
    CONTINUE
    /// `invokestatic`, and the end of every other call; the operand is the method.
    CALL
    /// The same after a null check.
    CALL_ON_RECEIVER
    /// The operand is a `Linked`.
    CALL_LINKED
    /// `Object`'s constructor.
    CONSTRUCT_OBJECT
    // The operand of these is the field's offset or, for a static, its address.
    GET_BYTE GET_CHAR GET_SHORT GET_INT GET_LONG GET_REFERENCE
    GET_STATIC_BYTE GET_STATIC_CHAR GET_STATIC_SHORT GET_STATIC_INT GET_STATIC_LONG GET_STATIC_REFERENCE
    PUT_BOOLEAN PUT_BYTE PUT_SHORT PUT_INT PUT_LONG PUT_REFERENCE
    PUT_STATIC_BOOLEAN PUT_STATIC_BYTE PUT_STATIC_SHORT PUT_STATIC_INT PUT_STATIC_LONG PUT_STATIC_REFERENCE
}

/// In the operand of a store to a field.
pub const VOLATILE: u32 = 1 << 31;
