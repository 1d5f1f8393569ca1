//! Encodes structured data for `serval.bridge.Node`, which is far lighter to start than a JSON parser.

use serde_json::Value;

pub fn encode(value: &Value) -> Vec<u8> {
    let mut bytes = Vec::new();
    write(value, &mut bytes);
    bytes
}

fn write(value: &Value, bytes: &mut Vec<u8>) {
    match value {
        Value::Null => write_head(0, 0, bytes),
        Value::String(text) => write_text(text, bytes),
        Value::Bool(_) | Value::Number(_) => write_text(&value.to_string(), bytes),
        Value::Array(items) => {
            write_head(2, items.len(), bytes);
            items.iter().for_each(|item| write(item, bytes));
        }
        Value::Object(fields) => {
            write_head(3, fields.len(), bytes);
            for (name, field) in fields {
                write_text(name, bytes);
                write(field, bytes);
            }
        }
    }
}

fn write_text(text: &str, bytes: &mut Vec<u8>) {
    write_head(1, text.len(), bytes);
    bytes.extend_from_slice(text.as_bytes());
}

fn write_head(tag: u8, count: usize, bytes: &mut Vec<u8>) {
    bytes.push(tag);
    bytes.extend_from_slice(&(count as u32).to_be_bytes());
}
