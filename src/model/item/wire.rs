//! An item in DynamoDB JSON, as it goes on the wire.

use super::value::{Item, Value};

impl Item {
    /// Appends the same bytes as `serde_json`, but several times faster, as text that needs no escape is copied whole.
    pub(crate) fn write_json(&self, json: &mut Vec<u8>) -> serde_json::Result<()> {
        json.push(b'{');
        for (place, (name, value)) in self.iter().enumerate() {
            if place > 0 {
                json.push(b',');
            }
            write_text(name, json)?;
            let (tag, text) = match value {
                Value::S(text) => (br#":{"S":"#, text.as_str()),
                Value::N(number) => (br#":{"N":"#, number.as_text()),
                other => {
                    json.push(b':');
                    serde_json::to_writer(&mut *json, other)?;
                    continue;
                }
            };
            json.extend_from_slice(tag);
            write_text(text, json)?;
            json.push(b'}');
        }
        json.push(b'}');
        Ok(())
    }
}

fn write_text(text: &str, json: &mut Vec<u8>) -> serde_json::Result<()> {
    // With no early exit, the compiler tests many bytes at once.
    if text.bytes().fold(false, |needs_escape, byte| needs_escape | (byte < b' ') | (byte == b'"') | (byte == b'\\')) {
        return serde_json::to_writer(json, text);
    }
    json.push(b'"');
    json.extend_from_slice(text.as_bytes());
    json.push(b'"');
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::model::item_of;

    #[test]
    fn the_bytes_are_those_of_serde_json() {
        let characters = (0..=0x80).filter_map(char::from_u32).chain(['\u{2028}', '😀']);
        let with =
            |it: char| json!({format!("a{it}"): format!("{}{it}", "long ".repeat(9)), "n": 1.5, "z": [it, null]});
        for item in characters.map(with).chain([json!({})]).map(|json| item_of(&json)) {
            let mut written = Vec::new();
            item.write_json(&mut written).unwrap();
            assert_eq!(String::from_utf8(written).unwrap(), serde_json::to_string(&item).unwrap());
        }
    }
}
