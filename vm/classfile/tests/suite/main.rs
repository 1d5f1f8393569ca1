//! Tests of the parser and the verifiers, on the installed JDK's classes and on classes made here.

mod assembler;
mod cases;
mod corpus;
mod library;
mod limits;
mod mutation;
mod reading;
