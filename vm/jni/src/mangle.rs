//! The names of the C functions of native methods.

use serval_runtime::{Method, Name};

/// The names to look for, in order: without the parameter types, then with them.
pub fn symbol_names(method: &Method) -> [String; 2] {
    names(&method.class.name, &method.name, &method.descriptor)
}

fn names(class: &[u8], method: &[u8], descriptor: &[u8]) -> [String; 2] {
    let parameters: Vec<u8> = serval_classfile::descriptor::parameters(descriptor).flatten().copied().collect();
    let short = format!("Java_{}_{}", escape(class), escape(method));
    let long = format!("{short}__{}", escape(&parameters));
    [short, long]
}

fn escape(text: &[u8]) -> String {
    let mut escaped = String::with_capacity(text.len());
    for unit in Name::from(text).to_utf16() {
        match u8::try_from(unit) {
            Ok(b'/') => escaped.push('_'),
            Ok(b'_') => escaped.push_str("_1"),
            Ok(b';') => escaped.push_str("_2"),
            Ok(b'[') => escaped.push_str("_3"),
            Ok(plain) if plain.is_ascii_alphanumeric() => escaped.push(plain.into()),
            _ => escaped.push_str(&format!("_0{unit:04x}")),
        }
    }
    escaped
}

#[cfg(test)]
mod tests {
    #[test]
    fn escapes_what_c_cannot_name() {
        let [short, long] = super::names(b"a/b_c/D$E", "größe".as_bytes(), b"(I[Ljava/lang/String;)V");
        assert_eq!(short, "Java_a_b_1c_D_00024E_gr_000f6_000dfe");
        assert_eq!(long, format!("{short}__I_3Ljava_lang_String_2"));
    }
}
