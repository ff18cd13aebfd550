//! Works out from the settings and the table's keys which columns of a file matter, and how.

use crate::model::Schema;
use crate::read::{Column, Columns, Selection};
use crate::settings::{Envelope, Expression, Field, Settings, Shape, Template, given_to};

pub(super) fn columns_for(settings: &Settings, shapes: &[Shape], schema: &Schema) -> Columns {
    let sources = |attribute: &str| shapes.iter().flat_map(|shape| sources_of(attribute, shape)).collect::<Vec<_>>();
    let version: Vec<Column> = settings.compared_version().into_iter().flat_map(sources).collect();
    let thresholds = settings.compress.iter().chain(&settings.offload).map(|threshold| &threshold.attribute);
    let optional = thresholds.chain(&settings.keep).chain(&settings.split_list);
    Columns {
        table: schema.table.clone(),
        key: distinct(schema.table_keys().flat_map(|key| sources(&key.name))),
        needs_key: !shapes.iter().any(Shape::is_conditional),
        index_keys: distinct(schema.index_keys().flat_map(|key| sources(&key.name))),
        named: distinct(named(settings, shapes)),
        optional: optional.filter(|name| !is_made(name, shapes)).cloned().collect(),
        typed: settings.types.iter().map(|pair| pair.name.clone()).collect(),
        ordered: ordered(settings, shapes),
        quoted: expressions(settings, shapes).flat_map(Expression::quoted_names).cloned().collect(),
        version: version.iter().flat_map(Column::spellings).map(str::to_owned).collect(),
        folders: shapes.iter().flat_map(folders).collect(),
        renames: shapes.iter().flat_map(|shape| shape.rename.clone()).collect(),
        selections: shapes.iter().map(|shape| selection(settings, shape)).collect(),
        rule_lines: settings.lines.clone(),
    }
}

/// The columns from which a shape takes an attribute.
fn sources_of(attribute: &str, shape: &Shape) -> Vec<Column> {
    match given_to(&shape.set, attribute) {
        Some(template) => read_by_template(template),
        None => vec![Column::plain(shape.renamed_to(attribute).unwrap_or(attribute))],
    }
}

pub(super) fn is_made(attribute: &str, shapes: &[Shape]) -> bool {
    shapes.iter().any(|shape| shape.makes(attribute))
}

/// Whether no item stores a column of this name as it is. A `--type` for the name is then not the column's.
pub(super) fn is_made_always(attribute: &str, shapes: &[Shape]) -> bool {
    shapes.iter().all(|shape| shape.makes(attribute))
}

/// The columns that the settings name, and so expect in the file.
fn named(settings: &Settings, shapes: &[Shape]) -> Vec<Column> {
    let typed = settings.types.iter().map(|pair| &pair.name);
    let mut named: Vec<_> = typed.filter(|name| !is_made(name, shapes)).map(|name| Column::plain(name)).collect();
    for shape in shapes {
        let listed = shape.drop.iter().chain(shape.only.iter().flatten());
        let listed = listed.filter(|name| !is_made(name, shapes) && given_to(&settings.set, name).is_none());
        named.extend(listed.map(|name| Column::plain(name)));
        named.extend(shape.rename.iter().map(|pair| Column::plain(&pair.name)));
        named.extend(read_by(settings, shape));
    }
    // DMS's full load has no `Op` column, so a file need not have it.
    named.retain(|column| settings.envelope != Some(Envelope::Dms) || column.name != Envelope::DMS_OPERATION);
    named
}

/// The columns that a shape's templates and conditions read, and the rule's own conditions.
fn read_by(settings: &Settings, shape: &Shape) -> Vec<Column> {
    let in_conditions = conditions(settings, shape).flat_map(Expression::columns).chain(shape.when.as_deref());
    let in_templates = shape.set.iter().flat_map(|pair| read_by_template(&pair.value));
    in_templates.chain(in_conditions.map(Column::in_template)).collect()
}

fn read_by_template(template: &Template) -> Vec<Column> {
    let mut columns = Vec::new();
    for field in template.fields() {
        columns.extend(field.columns().into_iter().map(|column| match field {
            Field::Computed { name, .. } => Column::in_computed_field(column, name),
            _ => Column::in_template(column),
        }));
    }
    columns
}

fn conditions<'a>(settings: &'a Settings, shape: &'a Shape) -> impl Iterator<Item = &'a Expression> {
    settings.conditions().chain(shape.filter.iter().map(|condition| &condition.0))
}

fn expressions<'a>(settings: &'a Settings, shapes: &'a [Shape]) -> impl Iterator<Item = &'a Expression> {
    let computed = shapes.iter().flat_map(fields).filter_map(|field| match field {
        Field::Computed { expression, .. } => Some(expression),
        _ => None,
    });
    computed.chain(shapes.iter().flat_map(|shape| conditions(settings, shape)))
}

fn ordered(settings: &Settings, shapes: &[Shape]) -> Vec<[Vec<String>; 2]> {
    let is_untyped = |name: &String| given_to(&settings.types, name).is_none() || is_made_always(name, shapes);
    let mut ordered: Vec<_> = expressions(settings, shapes).flat_map(Expression::ordered_columns).cloned().collect();
    ordered.iter_mut().flatten().for_each(|side| side.retain(is_untyped));
    ordered
}

fn fields(shape: &Shape) -> impl Iterator<Item = &Field> {
    shape.set.iter().flat_map(|pair| pair.value.fields())
}

fn folders(shape: &Shape) -> impl Iterator<Item = String> {
    fields(shape).filter_map(|field| match field {
        Field::Folder(name) => Some(name.clone()),
        _ => None,
    })
}

fn selection(settings: &Settings, shape: &Shape) -> Selection {
    // `only` may list a column under its new name.
    let with_old_names = |only: &Vec<String>| {
        let renamed = shape.rename.iter().filter(|pair| only.contains(&pair.value)).map(|pair| &pair.name);
        only.iter().chain(renamed).cloned().collect()
    };
    Selection {
        only: shape.only.as_ref().map(with_old_names),
        dropped: shape.drop.clone(),
        read: read_by(settings, shape),
    }
}

fn distinct(columns: impl IntoIterator<Item = Column>) -> Vec<Column> {
    let mut kept = Vec::new();
    for column in columns {
        if !kept.contains(&column) {
            kept.push(column);
        }
    }
    kept
}
