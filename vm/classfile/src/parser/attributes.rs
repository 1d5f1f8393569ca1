//! Attribute tables in general, and the attributes of a class.

use rustc_hash::FxHashMap;

use super::version::*;
use super::{FormatError, Parser, Result, first_repeat, malformed, require};
use crate::attribute::{Attribute, Place};
use crate::pool::tag;
use crate::reader::{Reader, Truncated};
use crate::{BootstrapMethod, ClassFile, Constant, InnerClass, PoolIndex, flags};

/// What remains of a checked table of attributes.
pub(super) struct Table {
    /// Where it is in the file.
    pub start: u32,
    /// The flags that attributes stand for.
    pub flags: u16,
}

impl<'a> Parser<'a> {
    /// Reads a table of attributes. `particular` gets those that only `place` has, and must use up each body.
    #[inline]
    pub(super) fn attributes(
        &self,
        reader: &mut Reader<'a>,
        place: Place,
        mut particular: impl FnMut(Attribute, &mut Reader<'a>) -> Result<()>,
    ) -> Result<Table> {
        use Attribute::*;
        let mut table = Table { start: self.pool.file.range_of(reader.0).start, flags: 0 };
        let mut seen = 0u32;
        for _ in 0..reader.u16()? {
            let (name, body) = reader.attribute()?;
            let name = self.text(name, "attribute name")?;
            let Some(attribute) = Attribute::recognize(name, place, self.major) else { continue };
            let name = || crate::name::text(name);
            require!(seen & 1 << attribute as u32 == 0 || attribute.may_repeat(), "Multiple {} attributes", name());
            seen |= 1 << attribute as u32;
            let body = &mut Reader(body);
            let mut read = || {
                match attribute {
                    Signature => _ = self.text(body.index()?, "a generic signature")?,
                    Synthetic => table.flags |= flags::SYNTHETIC,
                    Deprecated => {}
                    Annotations
                    | TypeAnnotations
                    | ParameterAnnotations
                    | AnnotationDefault
                    | InvisibleAnnotations
                    | InvisibleParameterAnnotations
                    | InvisibleTypeAnnotations
                    | SourceDebugExtension
                    | StackMapTable => body.0 = &[],
                    _ => particular(attribute, body)?,
                }
                Ok::<_, FormatError>(())
            };
            match read() {
                Ok(()) if body.0.is_empty() => {}
                Err(error) if error != Truncated.into() => return Err(error),
                _ => return Err(malformed!("Wrong {} attribute length", name())),
            }
        }
        Ok(table)
    }

    pub(super) fn classes(&self, body: &mut Reader, role: &str) -> Result<Vec<PoolIndex>> {
        body.list(|body| self.tagged(body.index()?, &[tag::CLASS], role))
    }

    pub(super) fn class_attributes(&self, reader: &mut Reader<'a>, class: &mut ClassFile) -> Result<()> {
        let mut has_nest_members = false;
        let table = self.attributes(reader, Place::Class, |attribute, body| {
            match attribute {
                Attribute::SourceFile => class.source_file = Some(self.name(body.index()?, "the source file")?),
                Attribute::InnerClasses => class.inner_classes = self.inner_classes(body)?,
                Attribute::EnclosingMethod => {
                    let owner = self.tagged(body.index()?, &[tag::CLASS], "the enclosing class")?;
                    let method = self.optional(body.index()?, tag::NAME_AND_TYPE, "the enclosing method")?;
                    class.enclosing_method = Some((owner, method));
                }
                Attribute::BootstrapMethods => class.bootstrap_methods = body.list(|it| self.bootstrap_method(it))?,
                Attribute::NestHost => {
                    class.nest_host = Some(self.tagged(body.index()?, &[tag::CLASS], "the nest host")?)
                }
                Attribute::NestMembers => {
                    has_nest_members = true;
                    class.nest_members = self.classes(body, "a nest member")?;
                }
                Attribute::Record => class.record_components = Some(body.list(|it| self.record_component(it))?),
                _ => {
                    require!(class.flags & flags::FINAL == 0, "PermittedSubclasses attribute in final class");
                    class.permitted_subclasses = Some(self.classes(body, "a permitted subclass")?);
                }
            }
            Ok(())
        })?;
        require!(!has_nest_members || class.nest_host.is_none(), "Conflicting NestHost and NestMembers attributes");
        class.flags |= table.flags;
        class.attributes = table.start;
        if self.strict {
            for index in self.indices().filter(|&it| matches!(self.pool.tag(it), tag::DYNAMIC | tag::INVOKE_DYNAMIC)) {
                if let Some(Constant::Dynamic { bootstrap, .. } | Constant::InvokeDynamic { bootstrap, .. }) =
                    self.pool.get(index)
                {
                    let exists = usize::from(bootstrap) < class.bootstrap_methods.len();
                    require!(exists, "Missing bootstrap method {bootstrap}");
                }
            }
        }
        Ok(())
    }

    fn bootstrap_method(&self, body: &mut Reader) -> Result<BootstrapMethod> {
        use tag::*;
        const LOADABLE: &[u8] = &[STRING, METHOD_TYPE, METHOD_HANDLE, CLASS, INTEGER, FLOAT, LONG, DOUBLE, DYNAMIC];
        let handle = self.tagged(body.index()?, &[METHOD_HANDLE], "a bootstrap method")?;
        let arguments = body.list(|body| self.tagged(body.index()?, LOADABLE, "a bootstrap argument"))?;
        Ok(BootstrapMethod { handle, arguments })
    }

    fn inner_classes(&self, body: &mut Reader) -> Result<Vec<InnerClass>> {
        let classes = body.list(|body| {
            let inner = self.tagged(body.index()?, &[tag::CLASS], "an inner class")?;
            let outer = body.index()?.nonzero();
            if let Some(outer) = outer.filter(|_| self.strict) {
                self.supertype(outer, "outer class")?;
                require!(inner != outer, "Class is both outer and inner class");
            }
            let name = body.index()?.nonzero().map(|name| self.name(name, "an inner class's name")).transpose()?;
            let written_flags = body.u16()?;
            if written_flags & flags::MODULE != 0 && self.major >= JAVA_9 {
                return Err(FormatError::NotAClass("an inner class has access_flag ACC_MODULE set".into()));
            }
            let flags = self.class_flags(written_flags, flags::PRIVATE | flags::PROTECTED | flags::STATIC)?;
            Ok(InnerClass { inner, outer, name, flags })
        })?;
        if self.major < JAVA_5 {
            body.0 = &[];
        } else if self.strict {
            require!(first_repeat(classes.iter()).is_none(), "Duplicate entry in InnerClasses attribute");
        }
        // Reflection follows the chain of outer classes, so a table that loops is ignored.
        Ok(if !self.is_trusted && self.is_circular(&classes) { Vec::new() } else { classes })
    }

    fn is_circular(&self, classes: &[InnerClass]) -> bool {
        let name = |index| self.pool.class_text(index);
        // For each inner class, its outer class and the walk that first reached it.
        let mut links = FxHashMap::default();
        for class in classes {
            links.entry(name(class.inner)).or_insert((class.outer.map(name), None));
        }
        classes.iter().enumerate().any(|(walk, class)| {
            let mut next = Some(name(class.inner));
            while let Some((outer, reached_by)) = next.and_then(|name| links.get_mut(name)) {
                if let Some(earlier) = *reached_by {
                    return earlier == walk;
                }
                *reached_by = Some(walk);
                next = *outer;
            }
            false
        })
    }
}
