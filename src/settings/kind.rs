//! The types that a column can be given.

use std::str::FromStr;

/// What a column's values are stored as.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Kind {
    /// A string.
    S,
    /// A number.
    N,
    /// A binary, written in base64.
    B,
    /// A boolean.
    Bool,
    /// A null.
    Null,
    /// A list.
    L,
    /// A map.
    M,
    /// A set of strings.
    Ss,
    /// A set of numbers.
    Ns,
    /// A set of binaries.
    Bs,
    /// Whatever the value is when it is read as plain JSON.
    Json,
    /// An ISO 8601 date or time, stored as seconds since 1970.
    Ttl,
}

impl Kind {
    const DYNAMODB: [Self; 10] =
        [Self::S, Self::N, Self::B, Self::Bool, Self::Null, Self::L, Self::M, Self::Ss, Self::Ns, Self::Bs];

    /// One of DynamoDB's ten, spelled just as DynamoDB does.
    pub(crate) fn of_dynamodb(name: &str) -> Option<Self> {
        Self::DYNAMODB.into_iter().find(|kind| kind.name() == name)
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::S => "S",
            Self::N => "N",
            Self::B => "B",
            Self::Bool => "BOOL",
            Self::Null => "NULL",
            Self::L => "L",
            Self::M => "M",
            Self::Ss => "SS",
            Self::Ns => "NS",
            Self::Bs => "BS",
            Self::Json => "JSON",
            Self::Ttl => "TTL",
        }
    }
}

impl FromStr for Kind {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let name = name.to_ascii_uppercase();
        if let Some(kind) = Self::of_dynamodb(&name) {
            return Ok(kind);
        }
        let likely = match name.as_str() {
            "JSON" => return Ok(Self::Json),
            "TTL" => return Ok(Self::Ttl),
            "BASE64" => return Ok(Self::B),
            "STRING" | "STR" | "TEXT" => "; did you mean S?",
            "NUMBER" | "INT" | "INTEGER" | "FLOAT" | "DECIMAL" => "; did you mean N?",
            "BOOLEAN" => "; did you mean BOOL?",
            "DATE" | "EPOCH" | "TIMESTAMP" => "; did you mean TTL?",
            _ => "",
        };
        Err(format!("expected S, N, B, BOOL, NULL, L, M, SS, NS, BS, JSON, base64 or TTL{likely}"))
    }
}
