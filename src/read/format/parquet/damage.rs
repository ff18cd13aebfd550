//! Turns every way in which the Parquet crate fails into a failure of the file.

use std::io;
use std::ops::Range;

use bytes::Bytes;
use parquet::errors::ParquetError;

use crate::error::{Failure, FailureCode, Result};
use crate::read::format::input::RandomAccess;
use crate::runtime::unless_it_panics;

pub(super) fn damaged(how: impl std::fmt::Display) -> Failure {
    FailureCode::MalformedFile.because(format!("the Parquet file is damaged: {how}"))
}

/// Calls the Parquet crate, and catches the panics that some damaged files cause in it.
pub(super) fn call<T>(call: impl FnOnce() -> Result<T, ParquetError>) -> Result<T> {
    match unless_it_panics(call).ok_or_else(|| damaged("its sizes contradict each other"))? {
        Ok(done) => Ok(done),
        Err(ParquetError::External(cause)) => Err(match cause.downcast::<Failure>() {
            Ok(own) => *own,
            Err(other) => match other.downcast::<io::Error>().map(|error| error.downcast::<Failure>()) {
                Ok(Ok(own)) => own,
                Ok(Err(other)) => damaged(other),
                Err(other) => damaged(other),
            },
        }),
        Err(ParquetError::NYI(what)) => {
            Err(FailureCode::UnsupportedFormat.because(format!("the Parquet file cannot be read: {what}")))
        }
        Err(other) => Err(damaged(other.to_string().chars().take(200).collect::<String>())),
    }
}

pub(super) fn fetch(file: &dyn RandomAccess, range: Range<u64>) -> Result<Bytes> {
    let length = range.end.saturating_sub(range.start);
    let mut bytes = Vec::with_capacity(length as usize);
    file.open(range)?.read_to_end(&mut bytes)?;
    if bytes.len() as u64 == length { Ok(bytes.into()) } else { Err(damaged("it points past its own end")) }
}
