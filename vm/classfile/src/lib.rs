//! Class files: their parsed form, format checks, bytecode decoding and verification. Knows no heap and no loader.
#![forbid(unsafe_code)]

pub mod annotation;
mod attribute;
mod bytes;
mod class;
mod compare;
pub mod descriptor;
mod effect;
pub mod flags;
mod instruction;
mod locals;
mod name;
mod null_message;
pub mod opcode;
mod parser;
mod pool;
mod reader;
mod verify;

pub use annotation::{Annotation, ElementValue, annotation_types, read_annotations};
pub use attribute::{Attributes, MethodParameter};
pub use bytes::{Bytes, Content};
pub use class::{
    BootstrapMethod, ClassFile, Code, FieldInfo, Handler, InnerClass, MethodInfo, RecordComponent, digest,
};
pub use compare::{Comparison, Fate, compare};
pub use descriptor::Kind;
pub use instruction::{Instruction, Switch, decode, instructions, try_decode};
pub use locals::reference_locals;
pub use name::Name;
pub use null_message::null_message;
pub use parser::{FormatError, LATEST_VERSION, Trust, parse, parse_shared};
pub use pool::{Constant, ConstantPool, MemberRef, PoolIndex, reference_kind};
pub use verify::{Hierarchy, VerifyFailure, verify, verify_hidden};
