//! Class files: their parsed form, format checks, bytecode decoding and verification. Knows no heap and no loader.
#![forbid(unsafe_code)]

pub mod annotation;
mod bytes;
mod class;
pub mod descriptor;
pub mod flags;
mod instruction;
mod name;
pub mod opcode;
mod parser;
mod pool;
mod reader;

pub use annotation::{Annotation, ElementValue, annotation_types, read_annotations};
pub use bytes::Bytes;
pub use class::{
    BootstrapMethod, ClassFile, Code, FieldInfo, Handler, InnerClass, MethodInfo, MethodParameter, RecordComponent,
};
pub use descriptor::Kind;
pub use instruction::{Instruction, Switch, decode, instructions, try_decode};
pub use name::Name;
pub use parser::{FormatError, LATEST_VERSION, Trust, parse, parse_shared};
pub use pool::{Constant, ConstantPool, MemberRef, PoolIndex, reference_kind};
