//! Tests of the parser and the verifiers, on the installed JDK's classes and on classes made here.

mod corpus;
mod library;
