//! The grammar of names and descriptors (JVMS 4.2, 4.3). Before Java 5, names had to be Java identifiers.

use super::version::*;
use super::{Parser, Result, require};
use crate::descriptor::dimensions;
use crate::name::text;

impl Parser<'_> {
    pub(super) fn check_class_name(&self, name: &[u8]) -> Result<()> {
        let legal = if name.starts_with(b"[") { self.is_field_descriptor(name) } else { self.is_class_name(name) };
        require!(legal, "Illegal class name \"{}\"", text(name));
        Ok(())
    }

    pub(super) fn check_field_name(&self, name: &[u8]) -> Result<()> {
        require!(self.is_simple_name(name), "Illegal field name \"{}\"", text(name));
        Ok(())
    }

    pub(super) fn check_field(&self, name: &[u8], descriptor: &[u8]) -> Result<()> {
        self.check_field_name(name)?;
        require!(
            self.is_field_descriptor(descriptor),
            "Field \"{}\" has illegal signature \"{}\"",
            text(name),
            text(descriptor)
        );
        Ok(())
    }

    /// A method type has no name.
    pub(super) fn check_method(&self, name: Option<&[u8]>, descriptor: &[u8]) -> Result<()> {
        let legal = match (name, self.skip_parameters(descriptor)) {
            (_, None) => false,
            (Some(b"<clinit>"), _) if self.major >= JAVA_7 => descriptor == b"()V",
            (Some(b"<init>" | b"<clinit>"), Some(result)) => result == b"V",
            (_, Some(result)) => result == b"V" || self.is_field_descriptor(result),
        };
        if let Some(name) = name.filter(|&name| name != b"<init>" && name != b"<clinit>") {
            let plain = self.is_simple_name(name) && !name.iter().any(|byte| matches!(byte, b'<' | b'>'));
            require!(plain, "Illegal method name \"{}\"", text(name));
        }
        require!(legal, "Method \"{}\" has illegal signature \"{}\"", text(name.unwrap_or_default()), text(descriptor));
        Ok(())
    }

    fn is_simple_name(&self, name: &[u8]) -> bool {
        if self.major < JAVA_5 {
            return is_identifier(name, false);
        }
        !name.is_empty() && !name.iter().any(|byte| matches!(byte, b'.' | b';' | b'[' | b'/'))
    }

    fn is_class_name(&self, name: &[u8]) -> bool {
        if self.major < JAVA_5 {
            return is_identifier(name, true);
        }
        let mut previous = b'/';
        for &byte in name {
            if matches!((previous, byte), (_, b'.' | b';' | b'[') | (b'/', b'/')) {
                return false;
            }
            previous = byte;
        }
        previous != b'/'
    }

    fn is_field_descriptor(&self, descriptor: &[u8]) -> bool {
        self.skip_type(descriptor).is_some_and(<[u8]>::is_empty)
    }

    /// What follows a legal field type at the start of `descriptor`.
    fn skip_type<'d>(&self, descriptor: &'d [u8]) -> Option<&'d [u8]> {
        let dimensions = u8::try_from(dimensions(descriptor)).ok()?;
        match descriptor[dimensions.into()..].split_first()? {
            (b'Z' | b'B' | b'C' | b'S' | b'I' | b'J' | b'F' | b'D', rest) => Some(rest),
            (b'L', rest) => {
                let end = rest.iter().position(|&byte| byte == b';')?;
                self.is_class_name(&rest[..end]).then(|| &rest[end + 1..])
            }
            _ => None,
        }
    }

    /// What follows a legal parameter list.
    fn skip_parameters<'d>(&self, descriptor: &'d [u8]) -> Option<&'d [u8]> {
        let mut rest = descriptor.strip_prefix(b"(")?;
        while !rest.starts_with(b")") {
            rest = self.skip_type(rest)?;
        }
        Some(&rest[1..])
    }
}

/// Any character beyond ASCII passes for a letter: it cannot change how a name or descriptor is read.
fn is_identifier(name: &[u8], allow_slash: bool) -> bool {
    let is_part = |&byte: &u8| {
        byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | 0x80..) || (allow_slash && byte == b'/')
    };
    name.first().is_some_and(|first| !first.is_ascii_digit())
        && name.iter().all(is_part)
        && !name.windows(2).any(|pair| pair == b"//")
}
