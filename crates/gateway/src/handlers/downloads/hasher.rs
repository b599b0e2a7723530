//! Computes the hashes that registries state for their archives.

use aws_lc_rs::digest::{self, Context};
use ecosystems::protocol::Hash;
use md5::{Digest, Md5};

/// Computes a [`Hash`].
pub(crate) enum Hasher {
    Sha { algorithm: &'static str, context: Box<Context> },
    Md5(Md5),
}

impl Hasher {
    /// Uses the algorithm of the `stated` hash, or SHA-256 if there is none.
    pub(crate) fn new(stated: Option<&Hash>) -> Self {
        let algorithm = stated.map_or("sha256", |hash| hash.algorithm);
        let implementation = match algorithm {
            "md5" => return Self::Md5(Md5::new()),
            "sha1" => &digest::SHA1_FOR_LEGACY_USE_ONLY,
            "sha224" => &digest::SHA224,
            "sha384" => &digest::SHA384,
            "sha512" => &digest::SHA512,
            _ => &digest::SHA256,
        };
        Self::Sha { algorithm, context: Box::new(Context::new(implementation)) }
    }

    pub(crate) fn update(&mut self, bytes: &[u8]) {
        match self {
            Self::Sha { context, .. } => context.update(bytes),
            Self::Md5(context) => context.update(bytes),
        }
    }

    pub(crate) fn finish(self) -> Hash {
        match self {
            Self::Sha { algorithm, context } => {
                Hash { algorithm, digest: context.finish().as_ref().to_vec() }
            }
            Self::Md5(context) => Hash { algorithm: "md5", digest: context.finalize().to_vec() },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_algorithm_gives_its_known_digest() {
        let starts = ["ddaf35a1", "cb00753f", "ba7816bf", "23097d22", "a9993e36", "90015098"];
        for (algorithm, start) in Hash::ALGORITHMS.into_iter().zip(starts) {
            let mut hasher = Hasher::new(Some(&Hash { algorithm, digest: Vec::new() }));
            hasher.update(b"abc");
            let hash = hasher.finish();
            assert_eq!(hash.algorithm, algorithm);
            assert!(hex::encode(hash.digest).starts_with(start), "{algorithm}");
        }
    }
}
