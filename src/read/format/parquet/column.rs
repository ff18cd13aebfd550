//! Reads one column's values for the current row.

use std::sync::Arc;

use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::column::reader::{ColumnReader, ColumnReaderImpl, get_column_reader};
use parquet::data_type::DataType;
use parquet::errors::ParquetError;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::serialized_reader::SerializedPageReader;
use parquet::schema::types::ColumnDescPtr;

use super::damage::{call, damaged};
use super::delta;
use super::pages::Pages;
use super::scalar::Scalar;
use crate::error::{Reason, Result};
use crate::model::Value;
use crate::read::format::meaning::Meaning;

pub(super) struct Column {
    values: Box<dyn Values>,
    pages: Pages,
    descriptor: ColumnDescPtr,
    meaning: Meaning,
    levels: Levels,
    /// `count` is how many levels the current row has. `level` and `value` are how many levels and values have been
    /// taken.
    count: usize,
    level: usize,
    value: usize,
}

/// Parquet's levels for each value of a row: how much of the column's path is present, and which list repeats.
#[derive(Default)]
struct Levels {
    definition: Vec<i16>,
    repetition: Vec<i16>,
}

trait Values {
    /// Reads the next row, and gives how many levels it has.
    fn next_row(&mut self, levels: &mut Levels) -> Result<usize>;
    fn get(&self, place: usize, meaning: Meaning) -> Option<Result<Value, Reason>>;
}

struct Typed<T: DataType>(ColumnReaderImpl<T>, Vec<T::T>);

impl<T: DataType<T: Scalar>> Values for Typed<T> {
    fn next_row(&mut self, Levels { definition, repetition }: &mut Levels) -> Result<usize> {
        let Self(reader, values) = self;
        definition.clear();
        repetition.clear();
        values.clear();
        // Only one row is read at a time, as its values keep their pages in memory.
        call(|| reader.read_records(1, Some(definition), Some(repetition), values)).map(|(_, _, levels)| levels)
    }

    fn get(&self, place: usize, meaning: Meaning) -> Option<Result<Value, Reason>> {
        self.1.get(place).map(|value| value.to_value(meaning))
    }
}

impl Column {
    pub(super) fn open(chunk: &ColumnChunkMetaData, pages: Pages) -> Result<Self> {
        let source = Arc::new(pages.clone());
        let reader = call(|| {
            let reader = SerializedPageReader::new(source, chunk, 0, None)?;
            let checked = CheckedPages { reader, pages: pages.clone(), descriptor: chunk.column_descr_ptr() };
            Ok(get_column_reader(chunk.column_descr_ptr(), Box::new(checked)))
        })?;
        let values: Box<dyn Values> = match reader {
            ColumnReader::BoolColumnReader(reader) => Box::new(Typed(reader, Vec::new())),
            ColumnReader::Int32ColumnReader(reader) => Box::new(Typed(reader, Vec::new())),
            ColumnReader::Int64ColumnReader(reader) => Box::new(Typed(reader, Vec::new())),
            ColumnReader::Int96ColumnReader(reader) => Box::new(Typed(reader, Vec::new())),
            ColumnReader::FloatColumnReader(reader) => Box::new(Typed(reader, Vec::new())),
            ColumnReader::DoubleColumnReader(reader) => Box::new(Typed(reader, Vec::new())),
            ColumnReader::ByteArrayColumnReader(reader) => Box::new(Typed(reader, Vec::new())),
            ColumnReader::FixedLenByteArrayColumnReader(reader) => Box::new(Typed(reader, Vec::new())),
        };
        let descriptor = chunk.column_descr_ptr();
        let meaning = Meaning::of(chunk.column_descr());
        Ok(Self { values, pages, descriptor, meaning, levels: Levels::default(), count: 0, level: 0, value: 0 })
    }

    /// Moves to the next row. It returns false once the column has no more.
    pub(super) fn next_row(&mut self) -> Result<bool> {
        self.pages.release();
        self.count = self.values.next_row(&mut self.levels)?;
        self.level = 0;
        self.value = 0;
        Ok(self.count > 0)
    }

    pub(super) fn is_at_end(&self) -> bool {
        self.level == self.count
    }

    pub(super) fn is_defined_to(&self, level: i16) -> bool {
        self.levels.definition.get(self.level).is_some_and(|defined| *defined >= level)
    }

    pub(super) fn repeats_at(&self, level: i16) -> bool {
        self.levels.repetition.get(self.level) == Some(&level)
    }

    /// Skips a null, or an empty list.
    pub(super) fn skip(&mut self) -> Result<()> {
        if self.is_at_end() || self.is_defined_to(self.descriptor.max_def_level()) {
            return Err(damaged("the columns of a group disagree on whether it is null"));
        }
        self.level += 1;
        Ok(())
    }

    /// Takes the next value. The outer error means a damaged file, and the inner one a value that cannot be stored.
    pub(super) fn take(&mut self) -> Result<Result<Value, Reason>> {
        let most = self.descriptor.max_def_level();
        let value = self.values.get(self.value, self.meaning).filter(|_| most == 0 || self.is_defined_to(most));
        self.level += 1;
        self.value += 1;
        value.ok_or_else(|| damaged("a column lacks a value that it should have"))
    }
}

/// Comes between the Parquet crate's unpacking of a page and its decoding.
struct CheckedPages {
    reader: SerializedPageReader<Pages>,
    pages: Pages,
    descriptor: ColumnDescPtr,
}

impl Iterator for CheckedPages {
    type Item = Result<Page, ParquetError>;

    fn next(&mut self) -> Option<Self::Item> {
        // pyarrow can write a data page with no values, which the crate would take for the column's end.
        let is_empty = |page: &Page| page.is_data_page() && page.num_values() == 0;
        let page = self.reader.find(|page| !page.as_ref().is_ok_and(is_empty))?;
        Some(page.and_then(|page| match delta::check(&page, &self.descriptor, &self.pages) {
            Ok(()) => Ok(page),
            Err(failure) => Err(ParquetError::External(Box::new(failure))),
        }))
    }
}

impl PageReader for CheckedPages {
    fn get_next_page(&mut self) -> Result<Option<Page>, ParquetError> {
        self.next().transpose()
    }

    fn peek_next_page(&mut self) -> Result<Option<PageMetadata>, ParquetError> {
        self.reader.peek_next_page()
    }

    fn skip_next_page(&mut self) -> Result<(), ParquetError> {
        self.reader.skip_next_page()
    }
}
