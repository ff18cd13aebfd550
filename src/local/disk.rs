//! Keeps the local buckets in a folder: one for each bucket, with a file for each object.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use super::object::Object;

#[derive(Debug)]
pub(super) struct Disk(pub(super) PathBuf);

impl Disk {
    pub(super) fn read(&self) -> io::Result<BTreeMap<String, BTreeMap<String, Object>>> {
        fs::create_dir_all(&self.0)?;
        let entries = |folder: &Path| -> io::Result<Vec<fs::DirEntry>> {
            let mut entries = fs::read_dir(folder)?.collect::<io::Result<Vec<_>>>()?;
            // Names that start with a dot are unfinished writes, or belong to a file manager.
            entries.retain(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
            Ok(entries)
        };
        let object = |file: fs::DirEntry| {
            let damaged = |_| io::Error::other(format!("{} is damaged", file.path().display()));
            postcard::from_bytes(&fs::read(file.path())?).map_err(damaged)
        };
        let bucket = |folder: fs::DirEntry| {
            let objects = entries(&folder.path())?.into_iter().map(object).collect::<io::Result<_>>()?;
            Ok((folder.file_name().to_string_lossy().into_owned(), objects))
        };
        entries(&self.0)?.into_iter().map(bucket).collect()
    }

    /// Stores an object, or removes it if `object` is `None`.
    pub(super) fn write(&self, bucket: &str, key: &str, object: Option<&Object>) -> io::Result<()> {
        // The file is named by the key's hash, as a key can be too long for a file's name, or be the folder of
        // another key.
        let path = self.create_bucket(bucket)?.join(hex::encode(Sha256::digest(key)));
        let Some(object) = object else { return fs::remove_file(path) };
        let mut file = tempfile::NamedTempFile::new_in(self.0.join(bucket))?;
        file.write_all(&postcard::to_stdvec(&(key, object)).map_err(io::Error::other)?)?;
        Ok(file.persist(path).map(drop)?)
    }

    pub(super) fn create_bucket(&self, bucket: &str) -> io::Result<PathBuf> {
        if !s3s::path::check_bucket_name(bucket) {
            return Err(io::Error::other("that is no name for a bucket"));
        }
        fs::create_dir_all(self.0.join(bucket)).map(|()| self.0.join(bucket))
    }

    pub(super) fn remove_bucket(&self, bucket: &str) -> io::Result<()> {
        fs::remove_dir_all(self.create_bucket(bucket)?)
    }
}
