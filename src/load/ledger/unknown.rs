//! Keeps the fields that a later release added to a file, when this release rewrites it.

use serde_json::Value;

#[derive(Clone, Debug, Default)]
pub(crate) struct UnknownFields(Vec<UnknownField>);

#[derive(Clone, Debug)]
struct UnknownField {
    /// The JSON Pointer of the object that had the field.
    parent: String,
    name: String,
    value: Value,
}

impl UnknownFields {
    /// What `read` has beyond `understood`, which is the same file after a trip through this release's types.
    pub(super) fn between(read: &Value, understood: &Value) -> Self {
        let mut fields = Self::default();
        fields.collect("", read, understood);
        fields
    }

    fn collect(&mut self, pointer: &str, read: &Value, understood: &Value) {
        match (read, understood) {
            _ if read == understood => {}
            (Value::Object(read), Value::Object(understood)) => {
                for (name, value) in read {
                    match understood.get(name) {
                        Some(known) => self.collect(&format!("{pointer}/{name}"), value, known),
                        None => self.0.push(UnknownField {
                            parent: pointer.to_owned(),
                            name: name.clone(),
                            value: value.clone(),
                        }),
                    }
                }
            }
            (Value::Array(read), Value::Array(understood)) => {
                for (index, (value, known)) in read.iter().zip(understood).enumerate() {
                    self.collect(&format!("{pointer}/{index}"), value, known);
                }
            }
            _ => {}
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Puts each field back into its object, unless that object is gone.
    pub(super) fn add_to(&self, json: &mut Value) {
        for UnknownField { parent, name, value } in &self.0 {
            if let Some(Value::Object(object)) = json.pointer_mut(parent) {
                object.entry(name).or_insert_with(|| value.clone());
            }
        }
    }
}
