//! Gzips a payload, with a faster method where that compresses about as well.

use std::io::{self, Write};

use flate2::{Compression, GzBuilder};
use zlib_rs::{DeflateConfig, ReturnCode, Strategy};

use crate::model::item::MAX_ITEM_BYTES;

/// A payload that may compress to this size gets gzip's default level, so that no item that can fit misses the limit.
/// The margin allows for an estimate that is too high.
const MAY_FIT_BYTES: usize = MAX_ITEM_BYTES * 3 / 2;
const SAMPLE_PIECES: usize = 4;
const PIECE_BYTES: usize = 8 << 10;
/// A quicker method is taken if it leaves the sample at most this much larger than the default level does.
const TOLERATED_PERCENT: usize = 3;

/// How to choose the method for a payload that cannot fit into an item.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Effort {
    /// The quickest that does about as well on a sample as the default level.
    #[default]
    BySample,
    /// Always the default level. A load that an earlier release began must give the same bytes again.
    DefaultLevel,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Method {
    Nothing,
    /// Huffman coding with no search for repeats, which would gain nothing on text such as base64.
    HuffmanOnly,
    Level(u32),
}

const DEFAULT: Method = Method::Level(6);
/// The quickest first.
const QUICKER: [Method; 3] = [Method::Nothing, Method::HuffmanOnly, Method::Level(3)];

pub(super) struct Gzipped {
    /// `None` if compressing is not worth it.
    pub(super) member: Option<Vec<u8>>,
    pub(super) is_at_default_level: bool,
}

/// Makes one gzip member with this comment.
pub(super) fn gzip(payload: &[u8], comment: &str, effort: Effort) -> io::Result<Gzipped> {
    let method = if effort == Effort::BySample { choose(payload)? } else { DEFAULT };
    Ok(Gzipped { member: method.gzip(payload, comment)?, is_at_default_level: method == DEFAULT })
}

fn choose(payload: &[u8]) -> io::Result<Method> {
    if payload.len() <= MAY_FIT_BYTES {
        return Ok(DEFAULT);
    }
    let stretches = payload.chunks(payload.len().div_ceil(SAMPLE_PIECES));
    let sample: Vec<u8> = stretches.flat_map(|stretch| &stretch[stretch.len() / 2..][..PIECE_BYTES]).copied().collect();
    let at_default = DEFAULT.size_of(&sample)?;
    let by_sample = payload.len() / sample.len() * at_default;
    // Zstd's quickest level costs little, and sees the repeats that lie too far apart for the sample, or outside it.
    let by_zstd = zstd::bulk::compress(payload, 1)?.len();
    if by_sample.min(by_zstd) <= MAY_FIT_BYTES || by_zstd < by_sample / 10 * 9 {
        return Ok(DEFAULT);
    }
    for method in QUICKER {
        if method.size_of(&sample)? * 100 <= at_default * (100 + TOLERATED_PERCENT) {
            return Ok(method);
        }
    }
    Ok(DEFAULT)
}

impl Method {
    fn size_of(self, bytes: &[u8]) -> io::Result<usize> {
        Ok(self.gzip(bytes, "")?.map_or(bytes.len(), |gzip| gzip.len()))
    }

    fn gzip(self, payload: &[u8], comment: &str) -> io::Result<Option<Vec<u8>>> {
        match self {
            Self::Nothing => Ok(None),
            Self::HuffmanOnly => Ok(with_huffman_only(payload, comment)),
            Self::Level(level) => {
                let mut encoder = GzBuilder::new().comment(comment).write(Vec::new(), Compression::new(level));
                encoder.write_all(payload)?;
                encoder.finish().map(Some)
            }
        }
    }
}

/// The flate2 crate has no such strategy, so the member is put together here. `None` if it would not be smaller.
fn with_huffman_only(payload: &[u8], comment: &str) -> Option<Vec<u8>> {
    const HEADER_WITH_COMMENT: &[u8] = b"\x1f\x8b\x08\x10\0\0\0\0\0\xff";
    // Negative window bits select raw deflate, with no header or trailer.
    let config = DeflateConfig { window_bits: -15, strategy: Strategy::HuffmanOnly, ..DeflateConfig::default() };
    let mut room = vec![0; payload.len()];
    let (blocks, code) = zlib_rs::compress_slice(&mut room, payload, config);
    let crc = crc32fast::hash(payload).to_le_bytes();
    let length = (payload.len() as u32).to_le_bytes();
    (code == ReturnCode::Ok).then(|| [HEADER_WITH_COMMENT, comment.as_bytes(), b"\0", blocks, &crc, &length].concat())
}

#[cfg(test)]
mod tests {
    use base64::prelude::{BASE64_STANDARD, Engine};

    use super::*;
    use crate::model::stored::{Stored, inflate};
    use crate::model::{Binary, Value};

    fn noise(bytes: usize, seed: u64) -> Vec<u8> {
        let mut noise = vec![0; bytes];
        fastrand::Rng::with_seed(seed).fill(&mut noise);
        noise
    }

    #[test]
    fn the_method_follows_the_content_and_any_gunzip_reads_its_result() {
        let base64 = BASE64_STANDARD.encode(noise(750_000, 1)).into_bytes();
        assert_eq!(choose(&noise(1_000_000, 1)).unwrap(), Method::Nothing);
        assert_eq!(choose(&base64).unwrap(), Method::HuffmanOnly);

        let [quick, full] = [Effort::BySample, Effort::DefaultLevel]
            .map(|effort| gzip(&base64, "riffle:1:S", effort).unwrap().member.unwrap());
        assert!(quick != full && quick.len() < full.len() * 101 / 100, "{} and {}", quick.len(), full.len());
        assert!(inflate(&quick, base64.len()).unwrap() == base64);
        let stored = Stored::recognise("v", &Value::B(Binary(quick.into())));
        assert!(matches!(stored, Ok(Some(Stored::Compressed { kind: "S", .. }))));
    }

    #[test]
    fn whatever_the_default_level_can_fit_gets_that_level() {
        // Each of these looks like noise in the sample.
        let repeats_far_apart = noise(30_000, 1).repeat(40);
        let mut noise_only_in_sample = vec![b'a'; 2_000_000];
        for (stretch, seed) in noise_only_in_sample.chunks_mut(500_000).zip(3..) {
            stretch[200_000..295_000].copy_from_slice(&noise(95_000, seed));
        }
        let hex = hex::encode(noise(340_000, 2)).into_bytes();
        for payload in [repeats_far_apart, noise_only_in_sample, hex] {
            let full = gzip(&payload, "", Effort::DefaultLevel).unwrap().member.unwrap();
            assert!(payload.len() > MAY_FIT_BYTES && full.len() < MAX_ITEM_BYTES, "{}", full.len());
            assert!(gzip(&payload, "", Effort::BySample).unwrap().member == Some(full));
        }
    }
}
