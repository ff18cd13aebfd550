//! An open workbook, and what its errors mean.

use std::fs::File;
use std::io::BufReader;

use calamine::{Xlsx, XlsxError};

use super::audit;
use crate::error::{Failure, FailureCode, quoted};

pub(super) type Workbook = Xlsx<BufReader<File>>;

pub(super) fn unreadable(error: XlsxError) -> Failure {
    match error {
        XlsxError::FileNotFound(_) | XlsxError::RelationshipNotFound => audit::not_a_workbook(),
        // The crate's own message is left out, as it would quote the cell.
        XlsxError::Unrecognized { typ, .. } => {
            FailureCode::MalformedFile.because(format!("the workbook is damaged: it has an unknown {typ}"))
        }
        other => FailureCode::MalformedFile.because(format!("the workbook is damaged: {}", quoted(&other.to_string()))),
    }
}
