//! Decrypts the passwords that Maven 3's `--encrypt-password` writes.

use aes::{
    Aes128,
    cipher::{BlockCipherDecrypt, KeyInit},
};
use base64::{Engine, engine::general_purpose::STANDARD};
use sha2::{Digest, Sha256};

const SALT_BYTES: usize = 8;
const BLOCK_BYTES: usize = 16;
/// The passphrase of the master password itself, which is the same for everyone.
const MASTER_PASSPHRASE: &str = "settings.security";

/// Says whether a password is encrypted. Any text may stand around the braces, as a comment.
pub(super) fn is_encrypted(stated: &str) -> bool {
    encrypted_part(stated).is_some_and(|part| part.len() >= 2 * BLOCK_BYTES && !part.contains(' '))
}

/// Decrypts a password with the master password, as `settings-security.xml` states that.
pub(super) fn decrypt(stated: &str, stated_master: &str) -> Option<String> {
    decrypt_with(stated, &decrypt_with(stated_master, MASTER_PASSPHRASE)?)
}

fn encrypted_part(stated: &str) -> Option<&str> {
    Some(stated.split_once('{')?.1.split_once('}')?.0)
}

/// The bytes are a salt, the number of filler bytes at the end, and AES-128 in CBC mode. The key
/// and the first vector are the halves of a hash of the passphrase and the salt.
fn decrypt_with(stated: &str, passphrase: &str) -> Option<String> {
    let bytes = STANDARD.decode(encrypted_part(stated)?).ok()?;
    let (salt, rest) = bytes.split_at_checked(SALT_BYTES)?;
    let (filler_bytes, rest) = rest.split_first()?;
    let encrypted = &rest[..rest.len().checked_sub(usize::from(*filler_bytes))?];
    let hash = Sha256::new().chain_update(passphrase).chain_update(salt).finalize();
    let (key, mut previous) = hash.split_at(BLOCK_BYTES);

    let cipher = Aes128::new_from_slice(key).ok()?;
    let mut plain = Vec::new();
    for block in encrypted.as_chunks::<BLOCK_BYTES>().0 {
        let mut decrypted = (*block).into();
        cipher.decrypt_block(&mut decrypted);
        plain.extend(decrypted.iter().zip(previous).map(|(a, b)| a ^ b));
        previous = block;
    }
    let padding = *plain.last()?;
    let tail = plain.split_off(plain.len().checked_sub(usize::from(padding))?);
    if tail.is_empty() || tail.iter().any(|byte| *byte != padding) {
        return None;
    }
    String::from_utf8(plain).ok()
}
