//! Which access flags go together (JVMS 4.1, 4.5, 4.6). Each function drops the bits that mean nothing.

use super::version::*;
use super::{Parser, Result, require};
use crate::Name;
use crate::flags::*;

const VISIBILITY: u16 = PUBLIC | PRIVATE | PROTECTED;

impl Parser<'_> {
    /// `flags` if the class file's version is at least `version`.
    fn since(&self, version: u16, flags: u16) -> u16 {
        if self.major >= version { flags } else { 0 }
    }

    /// `strictfp` lost its meaning in Java 17.
    fn strict_flag(&self) -> u16 {
        if self.major < JAVA_17 { STRICT } else { 0 }
    }

    /// An inner class may have `further` flags.
    pub(super) fn class_flags(&self, written: u16, further: u16) -> Result<u16> {
        let mut flags =
            written & (PUBLIC | FINAL | SUPER | INTERFACE | ABSTRACT | SYNTHETIC | ANNOTATION | ENUM | further);
        if flags & INTERFACE != 0 && self.major < JAVA_6 {
            flags |= ABSTRACT;
        }
        let legal = if flags & INTERFACE != 0 {
            flags & (ABSTRACT | FINAL | self.since(JAVA_5, SUPER | ENUM)) == ABSTRACT
        } else {
            flags & (ABSTRACT | FINAL) != ABSTRACT | FINAL && flags & self.since(JAVA_5, ANNOTATION) == 0
        };
        require!(legal || !self.strict, "Illegal class modifiers {flags:#X}");
        Ok(flags)
    }

    pub(super) fn field_flags(&self, written: u16, name: &Name, in_interface: bool) -> Result<u16> {
        let flags = written & (VISIBILITY | STATIC | FINAL | VOLATILE | TRANSIENT | SYNTHETIC | ENUM);
        let legal = if in_interface {
            flags & (!(SYNTHETIC | ENUM) | self.since(JAVA_5, ENUM)) == PUBLIC | STATIC | FINAL
        } else {
            (flags & VISIBILITY).count_ones() <= 1 && flags & (FINAL | VOLATILE) != FINAL | VOLATILE
        };
        require!(legal || !self.strict, "Field {name} has illegal modifiers {flags:#X}");
        Ok(flags)
    }

    pub(super) fn method_flags(&self, written: u16, name: &Name, in_interface: bool) -> Result<u16> {
        if **name == *b"<clinit>" {
            require!(written & STATIC != 0 || self.major < JAVA_7, "Method <clinit> is not static");
            return Ok(STATIC | written & self.since(JAVA_7, self.strict_flag()));
        }
        let flags = written & !(INTERFACE | ANNOTATION | ENUM | MODULE);
        if !self.strict {
            return Ok(flags);
        }
        let lacks = |forbidden: u16| flags & forbidden == 0;
        let one_visibility = (flags & VISIBILITY).count_ones() <= 1;
        let legal = if **name == *b"<init>" {
            require!(!in_interface, "Interface cannot have a method named <init>");
            one_visibility && lacks(STATIC | FINAL | SYNCHRONIZED | NATIVE | ABSTRACT | self.since(JAVA_5, BRIDGE))
        } else if !in_interface {
            let needs_body = FINAL | NATIVE | PRIVATE | STATIC | self.since(JAVA_5, SYNCHRONIZED | self.strict_flag());
            one_visibility && (lacks(ABSTRACT) || lacks(needs_body))
        } else if self.major >= JAVA_8 {
            matches!(flags & VISIBILITY, PUBLIC | PRIVATE)
                && lacks(NATIVE | FINAL | SYNCHRONIZED)
                && (lacks(ABSTRACT) || lacks(PRIVATE | STATIC | self.strict_flag()))
        } else {
            flags & (PUBLIC | ABSTRACT) == PUBLIC | ABSTRACT
                && lacks(STATIC | FINAL | NATIVE | self.since(JAVA_5, PRIVATE | PROTECTED | SYNCHRONIZED | STRICT))
        };
        require!(legal, "Method {name} has illegal modifiers {flags:#X}");
        Ok(flags)
    }
}
