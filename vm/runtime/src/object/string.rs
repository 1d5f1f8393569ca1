//! `java.lang.String`, to and from Rust.

use crate::{Kind, KnownField, Name, Obj, Result, Thread, classes};

static VALUE: KnownField<Option<Obj>> = KnownField::new("java/lang/String", "value");
/// 0 for Latin-1, 1 for UTF-16 in the machine's byte order.
static CODER: KnownField<u8> = KnownField::new("java/lang/String", "coder");

impl Thread {
    pub fn new_string(&self, text: &str) -> Result<Obj> {
        if text.is_ascii() {
            return self.new_coded_string(text.as_bytes(), 0);
        }
        self.new_string_utf16(&text.encode_utf16().collect::<Vec<_>>())
    }

    pub fn new_string_from_name(&self, name: &Name) -> Result<Obj> {
        if name.is_ascii() { self.new_coded_string(name, 0) } else { self.new_string_utf16(&name.to_utf16()) }
    }

    pub fn new_string_utf16(&self, units: &[u16]) -> Result<Obj> {
        if units.iter().all(|unit| *unit <= 0xff) {
            self.new_coded_string(&units.iter().map(|unit| *unit as u8).collect::<Vec<_>>(), 0)
        } else {
            self.new_coded_string(&units.iter().flat_map(|unit| unit.to_ne_bytes()).collect::<Vec<_>>(), 1)
        }
    }

    fn new_coded_string(&self, bytes: &[u8], coder: u8) -> Result<Obj> {
        let value = self.new_array_from(Kind::Byte, bytes)?;
        let string = self.allocate_instance(classes::STRING.get())?;
        VALUE.set(&string, Some(value));
        CODER.set(&string, coder);
        Ok(string)
    }
}

/// Strings. These panic on any other object.
impl Obj {
    /// Lends out a string's bytes, and whether they are UTF-16 rather than Latin-1.
    pub fn with_string_bytes<R>(&self, work: impl FnOnce(&[u8], bool) -> R + Send) -> R {
        let is_utf16 = CODER.get(self) != 0;
        match VALUE.get(self) {
            Some(value) => value.with_elements(|bytes: &mut [u8]| work(bytes, is_utf16)),
            None => work(&[], false),
        }
    }

    pub fn utf16(&self) -> Vec<u16> {
        self.with_string_bytes(|bytes, is_utf16| match is_utf16 {
            true => bytes.as_chunks().0.iter().map(|pair| u16::from_ne_bytes(*pair)).collect(),
            false => bytes.iter().map(|byte| u16::from(*byte)).collect(),
        })
    }

    /// The text, with U+FFFD for each lone surrogate.
    pub fn text(&self) -> String {
        let latin1 = |bytes: &[u8]| match str::from_utf8(bytes) {
            Ok(text) if text.is_ascii() => text.to_owned(),
            _ => bytes.iter().map(|byte| char::from(*byte)).collect(),
        };
        self.with_string_bytes(|bytes, is_utf16| (!is_utf16).then(|| latin1(bytes)))
            .unwrap_or_else(|| String::from_utf16_lossy(&self.utf16()))
    }

    pub fn to_name(&self) -> Name {
        Name::from_utf16(&self.utf16())
    }
}
