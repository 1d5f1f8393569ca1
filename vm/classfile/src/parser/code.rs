//! The `Code` attribute and its tables. The instructions themselves are the verifier's to check.

use rustc_hash::FxHashSet;

use super::version::JAVA_5;
use super::{Parser, Result, require};
use crate::attribute::{Attribute, Place};
use crate::name::text;
use crate::pool::tag;
use crate::reader::{Reader, rows};
use crate::{Code, Kind, PoolIndex};

impl<'a> Parser<'a> {
    pub(super) fn code(&self, reader: &mut Reader<'a>) -> Result<Code> {
        let (max_stack, max_locals, length) = (reader.u16()?, reader.u16()?, reader.u32()?);
        require!((1..=0xffff).contains(&length), "Invalid method Code length {length}");
        let bytes = self.pool.file.share(reader.take(length as usize)?);
        let length = length as u16;
        let handler_count = reader.u16()?;
        for _ in 0..handler_count {
            let (start, end, target) = (reader.u16()?, reader.u16()?, reader.u16()?);
            require!(start < end && end <= length, "Illegal exception table range");
            require!(target < length, "Illegal exception table handler");
            self.optional(reader.index()?, tag::CLASS, "a catch type")?;
        }
        let code = Code { max_stack, max_locals, bytes, handler_count };

        let mut has_variables = false;
        self.attributes(reader, Place::Code, |attribute, body| {
            let count = usize::from(body.u16()?);
            if attribute == Attribute::LineNumberTable {
                let table = body.take(4 * count)?;
                require!(!self.strict || rows(table).all(|[bci, _]| bci < length), "Invalid pc in LineNumberTable");
            } else {
                let table = body.take(10 * count)?;
                has_variables |= attribute == Attribute::LocalVariableTable;
                if self.strict {
                    rows(table).try_for_each(|row| self.check_variable(row, attribute, &code))?;
                }
            }
            Ok(())
        })?;
        if has_variables && self.strict && self.major >= JAVA_5 {
            self.check_variables_agree(&code)?;
        }
        Ok(code)
    }

    fn check_variable(
        &self,
        [start, length, name, descriptor, slot]: [u16; 5],
        table: Attribute,
        code: &Code,
    ) -> Result<()> {
        let (start, length) = (usize::from(start), usize::from(length));
        require!(start < code.bytes.len() && start + length <= code.bytes.len(), "Invalid range in {table:?}");
        let name = self.text(PoolIndex(name), "a variable's name")?;
        let descriptor = self.text(PoolIndex(descriptor), "a variable's signature")?;
        let slots = if table == Attribute::LocalVariableTable {
            self.check_field(name, descriptor)?;
            Kind::of(descriptor).slots()
        } else {
            self.check_field_name(name)?;
            1
        };
        require!(usize::from(slot) + slots <= code.max_locals.into(), "Invalid index {slot} in {table:?}");
        Ok(())
    }

    /// No variable is listed twice, and each one with a generic type is also listed plainly.
    fn check_variables_agree(&self, code: &Code) -> Result<()> {
        let variables =
            |table| code.rows(table).map(|[start, length, name, _, slot]| (start, length, PoolIndex(name), slot));
        let name = |index| text(self.pool.text(index));
        let mut unmatched = FxHashSet::default();
        for variable in variables(Attribute::LocalVariableTable) {
            require!(unmatched.insert(variable), "Duplicated LocalVariableTable entry '{}'", name(variable.2));
        }
        if !unmatched.is_empty() {
            for variable in variables(Attribute::LocalVariableTypeTable) {
                require!(
                    unmatched.remove(&variable),
                    "LocalVariableTypeTable entry '{}' matches no LocalVariableTable entry of its own",
                    name(variable.2)
                );
            }
        }
        Ok(())
    }
}
