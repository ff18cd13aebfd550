//! Reads a rules file from a path or from S3.

use super::source::Source;
use crate::aws::Clients;
use crate::error::Error;
use crate::settings::Rules;

impl Rules {
    /// Reads the rules from a file or an S3 object.
    pub async fn read(clients: &Clients, source: &Source) -> Result<Self, Error> {
        let rules = source.read_text(clients).await.and_then(|text| text.parse());
        rules.map_err(|error| error.within(&format!("the rules in {source}")))
    }
}
