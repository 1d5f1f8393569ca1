//! Fields, methods and record components.

use super::{Parser, Result, require};
use crate::attribute::{Attribute, Place};
use crate::flags::*;
use crate::pool::tag;
use crate::reader::Reader;
use crate::{FieldInfo, Kind, MethodInfo, Name, RecordComponent, descriptor};

impl<'a> Parser<'a> {
    fn field_name_and_descriptor(&self, reader: &mut Reader) -> Result<(Name, Name)> {
        let name = self.name(reader.index()?, "field name")?;
        let descriptor = self.name(reader.index()?, "field signature")?;
        if self.strict {
            self.check_field(&name, &descriptor)?;
        }
        Ok((name, descriptor))
    }

    pub(super) fn field(&self, reader: &mut Reader<'a>, in_interface: bool) -> Result<FieldInfo> {
        let written_flags = reader.u16()?;
        let (name, descriptor) = self.field_name_and_descriptor(reader)?;
        let flags = self.field_flags(written_flags, &name, in_interface)?;
        let mut constant_value = None;
        let place = if flags & STATIC != 0 { Place::StaticField } else { Place::InstanceField };
        let table = self.attributes(reader, place, |_constant_value, body| {
            let tags: &[u8] = match Kind::of(&descriptor).widened() {
                Kind::Int => &[tag::INTEGER],
                Kind::Long => &[tag::LONG],
                Kind::Float => &[tag::FLOAT],
                Kind::Double => &[tag::DOUBLE],
                _ if descriptor == "Ljava/lang/String;" => &[tag::STRING],
                _ => &[],
            };
            constant_value = Some(self.tagged(body.index()?, tags, "a constant value of the field's type")?);
            Ok(())
        })?;
        Ok(FieldInfo { flags: flags | table.flags, name, descriptor, constant_value, attributes: table.start })
    }

    pub(super) fn record_component(&self, reader: &mut Reader<'a>) -> Result<RecordComponent> {
        let (name, descriptor) = self.field_name_and_descriptor(reader)?;
        let table = self.attributes(reader, Place::RecordComponent, |_, _| Ok(()))?;
        Ok(RecordComponent { name, descriptor, attributes: table.start })
    }

    pub(super) fn method(&self, reader: &mut Reader<'a>, in_interface: bool) -> Result<MethodInfo> {
        let written_flags = reader.u16()?;
        let name = self.name(reader.index()?, "method name")?;
        let descriptor = self.name(reader.index()?, "method signature")?;
        let flags = self.method_flags(written_flags, &name, in_interface)?;
        let mut code = None;
        let table = self.attributes(reader, Place::Method, |attribute, body| {
            match attribute {
                Attribute::Code => code = Some(self.code(body)?),
                Attribute::Exceptions => _ = self.classes(body, "a thrown class")?,
                _ => {
                    let parameters = usize::from(body.u8()?);
                    body.take(4 * parameters)?;
                }
            }
            Ok(())
        })?;

        match code {
            Some(_) => require!(flags & (NATIVE | ABSTRACT) == 0, "Code attribute in native or abstract method {name}"),
            None => require!(flags & (NATIVE | ABSTRACT) != 0, "Absent Code attribute in method {name}"),
        }
        if self.strict {
            self.check_method(Some(&name), &descriptor)?;
            let slots = descriptor::parameter_slots(&descriptor) + usize::from(flags & STATIC == 0);
            require!(slots <= 255, "Too many arguments in the signature of method {name}");
            let fits = code.as_ref().is_none_or(|code| slots <= code.max_locals.into());
            require!(fits, "Arguments can't fit into locals in method {name}");
        }
        Ok(MethodInfo { flags: flags | table.flags, name, descriptor, code, attributes: table.start })
    }
}
