//! Finds the settings that could never give the table's keys.

use super::shape::kind_of;
use crate::model::{KeyAttribute, Schema};
use crate::settings::{Field, Kind, Mistake, Mode, Settings, Shape, Template, given_to};

pub(super) fn check_key_settings(settings: &Settings, shapes: &[Shape], schema: &Schema) -> Result<(), Mistake> {
    for key in schema.all_keys() {
        let stored_as =
            given_to(&settings.types, &key.name).map(|kind| if *kind == Kind::Ttl { Kind::N } else { *kind });
        let is_moved = shapes.iter().all(|it| given_to(&it.rename, &key.name).is_some() && !it.makes(&key.name));
        if stored_as.is_some_and(|kind| kind != kind_of(key.kind) && kind != Kind::Json) && !is_moved {
            let problem =
                format!("is a key of type {:?} in table {}; give it that type or none", key.kind, schema.table);
            return Err(Mistake::about(&key.name, &problem));
        }
    }
    for (shape, key) in shapes.iter().flat_map(|shape| schema.table_keys().map(move |key| (shape, &key.name))) {
        if !shape.makes(key) && (shape.drop.contains(key) || given_to(&shape.rename, key).is_some()) {
            return Err(Mistake::about(
                key,
                "is a key of the table, so it cannot be dropped or renamed; copy it with set",
            ));
        }
    }
    let is_by_place = |key: &&KeyAttribute| {
        let mut fields = shapes.iter().filter_map(|shape| given_to(&shape.set, &key.name)).flat_map(Template::fields);
        settings.mode == Some(Mode::Delete) && fields.any(|field| *field == Field::Record)
    };
    if let Some(key) = schema.table_keys().find(is_by_place) {
        return Err(Mistake::about(&key.name, "is built from $record, so a list would delete by its rows' places"));
    }
    let keys_of = |shape: &Shape| {
        let source = |name| (given_to(&shape.set, name).cloned(), shape.renamed_to(name).map(str::to_owned));
        (shape.when.clone(), shape.filter.clone(), schema.table_keys().map(|key| source(&key.name)).collect::<Vec<_>>())
    };
    for (place, shape) in shapes.iter().enumerate() {
        if let Some(earlier) = shapes[..place].iter().position(|other| keys_of(other) == keys_of(shape)) {
            let key = schema.sort_key.as_ref().unwrap_or(&schema.partition_key);
            let problem = format!("is the same in items {} and {}; set it differently in each", earlier + 1, place + 1);
            return Err(Mistake::about(&key.name, &problem));
        }
    }
    Ok(())
}
