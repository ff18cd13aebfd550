//! Reads a rules file from a path or from S3.

use super::source::Source;
use crate::aws::Clients;
use crate::error::{Error, Result};
use crate::settings::Rules;

impl Rules {
    /// Reads the rules from a file or an S3 object.
    pub async fn read(clients: &Clients, source: &Source) -> Result<Self, Error> {
        Ok(Self::fetch(clients, source).await?)
    }

    pub(crate) async fn fetch(clients: &Clients, source: &Source) -> Result<Self> {
        let rules = source.read_text(clients).await.and_then(|text| Self::parse(&text));
        rules.map_err(|error| error.within(&format!("the rules in {source}")))
    }
}
