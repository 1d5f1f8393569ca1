//! Parsing and format checking (JVMS 4.8). Where the specification leaves room, the checks follow HotSpot 17.
//!
//! Nothing is copied out of the file: names, code and annotations are ranges of its one buffer.

mod attributes;
mod code;
mod constants;
mod members;
mod modifiers;
mod syntax;

use std::fmt;
use std::hash::Hash;
use std::sync::OnceLock;

use rustc_hash::FxHashSet;

use crate::name::text;
use crate::reader::{Reader, Truncated};
use crate::{Bytes, ClassFile, ConstantPool, Content, Name, PoolIndex, flags};

/// The newest major version that is understood: Java 17.
pub const LATEST_VERSION: u16 = 61;

/// The major version of each Java release that changed a rule.
pub(crate) mod version {
    pub const JAVA_1: u16 = 45;
    pub const JAVA_1_4: u16 = 48;
    pub const JAVA_5: u16 = 49;
    pub const JAVA_6: u16 = 50;
    pub const JAVA_7: u16 = 51;
    pub const JAVA_8: u16 = 52;
    pub const JAVA_9: u16 = 53;
    pub const JAVA_11: u16 = 55;
    pub const JAVA_12: u16 = 56;
    pub const JAVA_16: u16 = 60;
    pub const JAVA_17: u16 = 61;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trust {
    /// The JDK's own: only the structure is checked.
    Trusted,
    /// Fully checked. A class that depends on preview features is refused.
    Untrusted,
    /// The same bytes have passed the full check before. The result is that of `Untrusted`, sooner.
    Checked,
    /// Fully checked, under `--enable-preview`.
    UntrustedWithPreview,
}

/// Parses a copy of `bytes`.
pub fn parse(bytes: &[u8], trust: Trust) -> Result<ClassFile> {
    parse_shared(bytes.to_vec().into(), trust)
}

/// Parses without copying.
pub fn parse_shared(content: Content, trust: Trust) -> Result<ClassFile> {
    let mut reader = Reader(&content);
    let magic = reader.u32()?;
    if magic != 0xcafe_babe {
        return Err(FormatError::Format(format!("Incompatible magic value {magic} in class file")));
    }
    let (minor, major) = (reader.u16()?, reader.u16()?);
    let offsets = constants::scan(&content, &mut reader);
    let pool_end = content.len() - reader.0.len();
    let pool = offsets.map(|offsets| ConstantPool { file: Bytes::new(content, offsets) });
    let rest = Reader(pool.as_ref().map_or(&[], |pool| &pool.file.whole()[pool_end..]));
    // Read ahead, so that every message can name the class.
    let name = pool.as_ref().ok().and_then(|pool| pool.try_class_text(Reader(rest.0.get(2..)?).index().ok()?));
    let name = name.unwrap_or(b"<Unknown>");
    check_version(name, major, minor, trust)?;
    let (is_trusted, strict) = (trust == Trust::Trusted, !matches!(trust, Trust::Trusted | Trust::Checked));
    let parser = Parser { pool: pool.as_ref().map_err(Clone::clone)?, major, strict, is_trusted };
    parser.class(rest, minor).map_err(|error| match error {
        FormatError::Format(problem) => FormatError::Format(format!("{problem} in class file {}", text(name))),
        other => other,
    })
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum FormatError {
    Format(String),
    UnsupportedVersion(String),
    /// The file describes a module.
    NotAClass(String),
}

impl FormatError {
    /// The internal name of the error to throw.
    pub fn java_class(&self) -> &'static str {
        match self {
            FormatError::Format(_) => "java/lang/ClassFormatError",
            FormatError::UnsupportedVersion(_) => "java/lang/UnsupportedClassVersionError",
            FormatError::NotAClass(_) => "java/lang/NoClassDefFoundError",
        }
    }
}

impl fmt::Display for FormatError {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let (Self::Format(message) | Self::UnsupportedVersion(message) | Self::NotAClass(message)) = self;
        out.write_str(message)
    }
}

impl std::error::Error for FormatError {}

impl From<Truncated> for FormatError {
    #[cold]
    fn from(_: Truncated) -> FormatError {
        FormatError::Format("Truncated class file".into())
    }
}

type Result<T, E = FormatError> = std::result::Result<T, E>;

macro_rules! malformed {
    ($($message:tt)*) => { $crate::FormatError::Format(format!($($message)*)) };
}

macro_rules! require {
    ($condition:expr, $($message:tt)*) => {
        if !$condition {
            return Err($crate::parser::malformed!($($message)*));
        }
    };
}

use {malformed, require};

fn check_version(name: &[u8], major: u16, minor: u16, trust: Trust) -> Result<()> {
    let problem = if major < version::JAVA_1 {
        "has an invalid major version".into()
    } else if major > LATEST_VERSION {
        let (release, latest) = (major - 44, LATEST_VERSION - 44);
        format!(
            "has been compiled by a more recent version of the Java Runtime, for Java {release}; this runtime only \
             recognizes class file versions up to {LATEST_VERSION}.0, so compile it with --release {latest}"
        )
    } else if major < version::JAVA_12 || minor == 0 {
        return Ok(());
    } else if minor != u16::MAX {
        "has an invalid non-zero minor version".into()
    } else if major != LATEST_VERSION {
        "depends on the preview features of another Java release".into()
    } else if matches!(trust, Trust::Untrusted | Trust::Checked) {
        "depends on preview features, which are not enabled; run with --enable-preview".into()
    } else {
        return Ok(());
    };
    Err(FormatError::UnsupportedVersion(format!("{} (class file version {major}.{minor}) {problem}", text(name))))
}

#[derive(Clone, Copy)]
struct Parser<'a> {
    pool: &'a ConstantPool,
    major: u16,
    /// Whether to make the checks that the JDK's own classes, and those that have passed them, are spared.
    strict: bool,
    is_trusted: bool,
}

impl<'a> Parser<'a> {
    fn class(&self, mut reader: Reader<'a>, minor: u16) -> Result<ClassFile> {
        let written_flags = reader.u16()?;
        let this_class = reader.index()?;
        let name = self.supertype(this_class, "this class")?;
        if written_flags & flags::MODULE != 0 && self.major >= version::JAVA_9 {
            return Err(FormatError::NotAClass(format!("{name} is not a class because access_flag ACC_MODULE is set")));
        }
        if self.strict {
            self.check_constants()?;
        }
        let flags = self.class_flags(written_flags, 0)?;
        let is_interface = flags & flags::INTERFACE != 0;

        let super_name = reader.index()?.nonzero().map(|index| self.supertype(index, "superclass")).transpose()?;
        match &super_name {
            None => require!(name == "java/lang/Object", "Invalid superclass index 0"),
            Some(parent) => require!(
                !is_interface || parent == "java/lang/Object",
                "Interfaces must have java.lang.Object as superclass"
            ),
        }
        let interfaces = reader.list(|reader| self.supertype(reader.index()?, "interface"))?;
        let fields = reader.list(|reader| self.field(reader, is_interface))?;
        let methods = reader.list(|reader| self.method(reader, is_interface))?;
        if self.strict {
            require!(
                interfaces.is_empty() || name != "java/lang/Object",
                "java.lang.Object cannot implement an interface"
            );
            if let Some(name) = first_repeat(interfaces.iter()) {
                return Err(malformed!("Duplicate interface name \"{name}\""));
            }
            if let Some((name, descriptor)) = first_repeat(fields.iter().map(|it| (&it.name, &it.descriptor))) {
                return Err(malformed!("Duplicate field name \"{name}\" with signature \"{descriptor}\""));
            }
            if let Some((name, descriptor)) = first_repeat(methods.iter().map(|it| (&it.name, &it.descriptor))) {
                return Err(malformed!("Duplicate method name \"{name}\" with signature \"{descriptor}\""));
            }
        }

        let mut class = ClassFile {
            major: self.major,
            minor,
            pool: self.pool.clone(),
            flags,
            this_class,
            name,
            super_name,
            interfaces,
            fields,
            methods,
            source_file: None,
            bootstrap_methods: Vec::new(),
            inner_classes: Vec::new(),
            enclosing_method: None,
            nest_host: None,
            nest_members: Vec::new(),
            permitted_subclasses: None,
            record_components: None,
            attributes: 0,
            digest: OnceLock::new(),
        };
        self.class_attributes(&mut reader, &mut class)?;
        require!(reader.0.is_empty(), "Extra bytes at the end");
        Ok(class)
    }

    /// The name of a class or interface that may not be an array.
    fn supertype(&self, index: PoolIndex, role: &str) -> Result<Name> {
        match self.pool.try_class_text(index) {
            Some(name) if name.starts_with(b"[") => Err(malformed!("Bad {role} name {}", text(name))),
            Some(name) => Ok(self.pool.name(name)),
            None => Err(malformed!("Invalid {role} index {}", index.0)),
        }
    }

    #[inline]
    fn text(&self, index: PoolIndex, role: &str) -> Result<&'a [u8]> {
        self.pool.try_text(index).ok_or_else(|| bad_index(index, role))
    }

    #[inline]
    fn name(&self, index: PoolIndex, role: &str) -> Result<Name> {
        Ok(self.pool.name(self.text(index, role)?))
    }

    /// Passes `index` on if its entry has one of the tags.
    #[inline]
    fn tagged(&self, index: PoolIndex, tags: &[u8], role: &str) -> Result<PoolIndex> {
        if tags.contains(&self.pool.tag(index)) { Ok(index) } else { Err(bad_index(index, role)) }
    }

    fn optional(&self, index: PoolIndex, tag: u8, role: &str) -> Result<Option<PoolIndex>> {
        index.nonzero().map(|index| self.tagged(index, &[tag], role)).transpose()
    }
}

#[cold]
fn bad_index(index: PoolIndex, role: &str) -> FormatError {
    malformed!("Invalid constant pool index {} for {role}", index.0)
}

fn first_repeat<T: Copy + Eq + Hash>(mut items: impl ExactSizeIterator<Item = T>) -> Option<T> {
    if items.len() < 2 {
        return None;
    }
    let mut seen = FxHashSet::with_capacity_and_hasher(items.len(), Default::default());
    items.find(|&item| !seen.insert(item))
}
