//! Gathers the CAs that clients in a sandbox must trust.

use gateway::{CertificateAuthority, trust};
use runtime::rootfs::Certificates;

/// Returns the gateway's CA, with those that the host trusts.
pub(crate) fn sandbox_certificates(authority: &CertificateAuthority) -> Certificates {
    certificates_with(authority.certificate().to_vec())
}

/// Does the same, given the certificate of the gateway's CA in DER.
pub(crate) fn certificates_with(gateway: Vec<u8>) -> Certificates {
    let system_bundle = trust::system_bundle();
    Certificates {
        gateway,
        added_by_user: trust::user_certificates(system_bundle.as_deref()),
        system_bundle,
        read_all: || trust::parse_certificates(&trust::trusted_by_host()),
        bundle_variables: &trust::BUNDLE_VARIABLES,
        node_variable: trust::NODE_VARIABLE,
    }
}
