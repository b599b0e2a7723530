//! Docker in the guest.
