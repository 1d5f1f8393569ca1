//! Finding the entries of the constant pool, and checking them against each other.

use super::version::*;
use super::{Parser, Result, malformed, require};
use crate::name::{is_well_formed, text};
use crate::pool::{Offsets, tag};
use crate::reader::Reader;
use crate::reference_kind::*;
use crate::{Constant, PoolIndex};

pub(super) fn scan(file: &[u8], reader: &mut Reader) -> Result<Offsets> {
    let count = usize::from(reader.u16()?);
    require!(count > 0, "Illegal constant pool size 0 in class file");
    let mut offsets = vec![0; count];
    let (mut index, length) = (1, file.len());
    while index < count {
        offsets[index] = (length - reader.0.len()) as u32;
        let size = match reader.u8()? {
            tag::UTF8 => reader.u16()?.into(),
            tag::CLASS | tag::STRING | tag::METHOD_TYPE | tag::MODULE | tag::PACKAGE => 2,
            tag::METHOD_HANDLE => 3,
            tag::INTEGER | tag::FLOAT | tag::FIELD..=tag::NAME_AND_TYPE | tag::DYNAMIC | tag::INVOKE_DYNAMIC => 4,
            tag::LONG | tag::DOUBLE => {
                require!(index + 1 < count, "Invalid constant pool entry {index} in class file");
                index += 1;
                8
            }
            unknown => return Err(malformed!("Unknown constant tag {unknown} in class file")),
        };
        reader.take(size)?;
        index += 1;
    }
    Ok(Offsets::new(offsets))
}

impl Parser<'_> {
    pub(super) fn indices(&self) -> impl Iterator<Item = PoolIndex> {
        (1..self.pool.len() as u16).map(PoolIndex)
    }

    /// Goes in three rounds, so that each entry can rely on those that it refers to.
    pub(super) fn check_constants(&self) -> Result<()> {
        for index in self.indices() {
            let tag = self.pool.tag(index);
            let since = match tag {
                tag::METHOD_HANDLE | tag::METHOD_TYPE | tag::INVOKE_DYNAMIC => JAVA_7,
                tag::DYNAMIC => JAVA_11,
                tag::MODULE | tag::PACKAGE => return Err(malformed!("Unknown constant tag {tag}")),
                _ => JAVA_1,
            };
            require!(self.major >= since, "Class file version does not support constant tag {tag}");
            match tag {
                tag::UTF8 => require!(
                    is_well_formed(self.pool.text(index), self.major < JAVA_1_4),
                    "Illegal UTF8 string in constant pool"
                ),
                tag::CLASS | tag::STRING | tag::METHOD_TYPE | tag::NAME_AND_TYPE => self.check_text_user(index)?,
                _ => {}
            }
        }
        for index in self.indices() {
            if let tag::FIELD..=tag::INTERFACE_METHOD | tag::DYNAMIC | tag::INVOKE_DYNAMIC = self.pool.tag(index) {
                self.check_member(index)?;
            }
        }
        self.indices()
            .filter(|&index| self.pool.tag(index) == tag::METHOD_HANDLE)
            .try_for_each(|it| self.check_handle(it))
    }

    fn check_text_user(&self, index: PoolIndex) -> Result<()> {
        match self.pool.get(index) {
            Some(Constant::Class(name)) => self.check_class_name(self.text(name, "class name")?),
            Some(Constant::String(value)) => self.text(value, "string").map(drop),
            Some(Constant::MethodType(descriptor)) => self.check_method(None, self.text(descriptor, "method type")?),
            Some(Constant::NameAndType { name, descriptor }) => {
                let (name, descriptor) = (self.text(name, "member name")?, self.text(descriptor, "descriptor")?);
                if descriptor.starts_with(b"(") {
                    self.check_method(Some(name), descriptor)
                } else {
                    self.check_field(name, descriptor)
                }
            }
            _ => Ok(()),
        }
    }

    fn check_member(&self, index: PoolIndex) -> Result<()> {
        let name_and_type = match self.pool.get(index) {
            Some(
                Constant::Field { class, name_and_type }
                | Constant::Method { class, name_and_type }
                | Constant::InterfaceMethod { class, name_and_type },
            ) => self.tagged(class, &[tag::CLASS], "the class of a member").map(|_| name_and_type)?,
            Some(Constant::Dynamic { name_and_type, .. } | Constant::InvokeDynamic { name_and_type, .. }) => {
                name_and_type
            }
            _ => return Ok(()),
        };
        self.tagged(name_and_type, &[tag::NAME_AND_TYPE], "a name and type")?;
        let (name, descriptor) = self.pool.name_and_type_text(name_and_type);
        let tag = self.pool.tag(index);
        let is_field = matches!(tag, tag::FIELD | tag::DYNAMIC);
        require!(
            is_field != descriptor.starts_with(b"("),
            "{} \"{}\" has illegal signature \"{}\"",
            if is_field { "Field" } else { "Method" },
            text(name),
            text(descriptor)
        );
        require!(tag != tag::METHOD || name != b"<clinit>", "Bad method name at constant pool index {}", index.0);
        Ok(())
    }

    fn check_handle(&self, index: PoolIndex) -> Result<()> {
        let Some(Constant::MethodHandle { kind, member }) = self.pool.get(index) else { return Ok(()) };
        let tags: &[u8] = match kind {
            GET_FIELD..=PUT_STATIC => &[tag::FIELD],
            INVOKE_STATIC | INVOKE_SPECIAL if self.major >= JAVA_8 => &[tag::METHOD, tag::INTERFACE_METHOD],
            INVOKE_VIRTUAL..=NEW_INVOKE_SPECIAL => &[tag::METHOD],
            INVOKE_INTERFACE => &[tag::INTERFACE_METHOD],
            _ => return Err(malformed!("Bad method handle kind at constant pool index {}", index.0)),
        };
        let (name, _) = self.pool.name_and_descriptor(self.tagged(member, tags, "the member of a method handle")?);
        require!(
            kind <= PUT_STATIC || (kind == NEW_INVOKE_SPECIAL) == (name == b"<init>"),
            "Bad method name at constant pool index {}",
            index.0
        );
        Ok(())
    }
}
