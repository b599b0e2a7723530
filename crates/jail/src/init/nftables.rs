//! Installs the nftables rules that lead a jail's connections to the gateway. As `nft` would show:
//!
//! ```text
//! table inet cofferdam {
//!     chain out {
//!         type nat hook output priority 0
//!         ip daddr 127.0.0.0/8 accept
//!         ip daddr SANDBOX_ADDRESS accept
//!         ip6 daddr ::1 accept
//!         meta l4proto tcp redirect to :GATEWAY_PORT
//!         udp dport 53 redirect to :53
//!         meta l4proto != udp drop
//!     }
//! }
//! ```

use std::{
    io,
    net::{Ipv4Addr, Ipv6Addr},
};

use rustix::net::netlink::NETFILTER;

use super::netlink::{Batch, CREATE};

pub(super) const DNS_PORT: u16 = 53;
const TABLE: &str = "cofferdam";
const CHAIN: &str = "out";
const SUBSYSTEM: u16 = libc::NFNL_SUBSYS_NFTABLES as u16;
/// Every expression works on this register.
const REGISTER: u32 = libc::NFT_REG_1 as u32;

// Where the destination lies in each kind of header.
const IPV4_DESTINATION_OFFSET: u32 = 16;
const IPV6_DESTINATION_OFFSET: u32 = 24;
const DESTINATION_PORT_OFFSET: u32 = 2;

// The kinds of attribute, from <linux/netfilter/nf_tables.h>.
const NFTA_TABLE_NAME: u16 = 1;
const NFTA_CHAIN_TABLE: u16 = 1;
const NFTA_CHAIN_NAME: u16 = 3;
const NFTA_CHAIN_HOOK: u16 = 4;
const NFTA_CHAIN_TYPE: u16 = 7;
const NFTA_HOOK_HOOKNUM: u16 = 1;
const NFTA_HOOK_PRIORITY: u16 = 2;
const NFTA_RULE_TABLE: u16 = 1;
const NFTA_RULE_CHAIN: u16 = 2;
const NFTA_RULE_EXPRESSIONS: u16 = 4;
const NFTA_LIST_ELEM: u16 = 1;
const NFTA_EXPR_NAME: u16 = 1;
const NFTA_EXPR_DATA: u16 = 2;
const NFTA_META_DREG: u16 = 1;
const NFTA_META_KEY: u16 = 2;
const NFTA_PAYLOAD_DREG: u16 = 1;
const NFTA_PAYLOAD_BASE: u16 = 2;
const NFTA_PAYLOAD_OFFSET: u16 = 3;
const NFTA_PAYLOAD_LEN: u16 = 4;
const NFTA_CMP_SREG: u16 = 1;
const NFTA_CMP_OP: u16 = 2;
const NFTA_CMP_DATA: u16 = 3;
const NFTA_IMMEDIATE_DREG: u16 = 1;
const NFTA_IMMEDIATE_DATA: u16 = 2;
const NFTA_DATA_VALUE: u16 = 1;
const NFTA_DATA_VERDICT: u16 = 2;
const NFTA_VERDICT_CODE: u16 = 1;
const NFTA_REDIR_REG_PROTO_MIN: u16 = 1;

/// One step of a rule.
#[derive(Clone, Copy)]
enum Expression<'a> {
    /// Loads a property of the packet, given as an `NFT_META_*` key.
    LoadMeta(i32),
    /// Loads bytes of the header that `base` names.
    LoadHeader { base: i32, offset: u32, length: u32 },
    /// Goes on with the rule only if these bytes were loaded.
    Equals(&'a [u8]),
    /// Goes on with the rule only if other bytes were loaded.
    Differs(&'a [u8]),
    /// Decides what becomes of the packet, with an `NF_*` code.
    Verdict(i32),
    /// Sends the packet to this port of loopback.
    Redirect(u16),
}

/// Redirects TCP for any address but loopback and `own_address` to `gateway_port`, and look-ups to
/// the local DNS port.
pub(super) fn install_redirects(own_address: Ipv4Addr, gateway_port: u16) -> io::Result<()> {
    use Expression::{Differs, Equals, LoadHeader, LoadMeta, Redirect, Verdict};
    let accept = Verdict(libc::NF_ACCEPT);
    let family = LoadMeta(libc::NFT_META_NFPROTO);
    let is_ipv4 = Equals(&[libc::NFPROTO_IPV4 as u8]);
    let is_ipv6 = Equals(&[libc::NFPROTO_IPV6 as u8]);
    let protocol = LoadMeta(libc::NFT_META_L4PROTO);
    let is_tcp = Equals(&[libc::IPPROTO_TCP as u8]);
    let is_udp = Equals(&[libc::IPPROTO_UDP as u8]);
    let base = libc::NFT_PAYLOAD_NETWORK_HEADER;
    let first_octet = LoadHeader { base, offset: IPV4_DESTINATION_OFFSET, length: 1 };
    let ipv4_address = LoadHeader { base, offset: IPV4_DESTINATION_OFFSET, length: 4 };
    let ipv6_address = LoadHeader { base, offset: IPV6_DESTINATION_OFFSET, length: 16 };
    let base = libc::NFT_PAYLOAD_TRANSPORT_HEADER;
    let port = LoadHeader { base, offset: DESTINATION_PORT_OFFSET, length: 2 };

    install_chain(&[
        &[family, is_ipv4, first_octet, Equals(&[127]), accept],
        &[family, is_ipv4, ipv4_address, Equals(&own_address.octets()), accept],
        &[family, is_ipv6, ipv6_address, Equals(&Ipv6Addr::LOCALHOST.octets()), accept],
        &[protocol, is_tcp, Redirect(gateway_port)],
        // This serves clients that choose a name server of their own.
        &[protocol, is_udp, port, Equals(&DNS_PORT.to_be_bytes()), Redirect(DNS_PORT)],
        // Every address is a local one, so a ping to another machine would seem to be answered.
        &[protocol, Differs(&[libc::IPPROTO_UDP as u8]), Verdict(libc::NF_DROP)],
    ])
}

/// Creates the table, its chain and the chain's rules, in one transaction.
fn install_chain(rules: &[&[Expression<'_>]]) -> io::Result<()> {
    // An `nfgenmsg` is a family, a version, and a big-endian number that names a batch's subsystem.
    let batch_header = [0, 0, 0, SUBSYSTEM as u8];
    let inet_header = [libc::NFPROTO_INET as u8, 0, 0, 0];
    let kind = |message: i32| SUBSYSTEM << 8 | message as u16;

    let mut batch = Batch::default();
    batch.message(libc::NFNL_MSG_BATCH_BEGIN as u16, 0, &batch_header, |_| {});
    batch.message(kind(libc::NFT_MSG_NEWTABLE), CREATE, &inet_header, |table| {
        table.text(NFTA_TABLE_NAME, TABLE);
    });
    batch.message(kind(libc::NFT_MSG_NEWCHAIN), CREATE, &inet_header, |chain| {
        chain.text(NFTA_CHAIN_TABLE, TABLE);
        chain.text(NFTA_CHAIN_NAME, CHAIN);
        chain.text(NFTA_CHAIN_TYPE, "nat");
        chain.nested(NFTA_CHAIN_HOOK, |hook| {
            hook.number(NFTA_HOOK_HOOKNUM, libc::NF_INET_LOCAL_OUT as u32);
            hook.number(NFTA_HOOK_PRIORITY, 0);
        });
    });
    for expressions in rules {
        batch.message(kind(libc::NFT_MSG_NEWRULE), CREATE, &inet_header, |rule| {
            rule.text(NFTA_RULE_TABLE, TABLE);
            rule.text(NFTA_RULE_CHAIN, CHAIN);
            rule.nested(NFTA_RULE_EXPRESSIONS, |list| {
                for expression in *expressions {
                    expression.write(list);
                }
            });
        });
    }
    batch.message(libc::NFNL_MSG_BATCH_END as u16, 0, &batch_header, |_| {});
    batch.send(Some(NETFILTER))
}

impl Expression<'_> {
    /// Appends this to a rule's list of expressions.
    fn write(self, list: &mut Batch) {
        match self {
            Self::LoadMeta(key) => write_element(list, "meta", |meta| {
                meta.number(NFTA_META_DREG, REGISTER);
                meta.number(NFTA_META_KEY, key as u32);
            }),
            Self::LoadHeader { base, offset, length } => {
                write_element(list, "payload", |payload| {
                    payload.number(NFTA_PAYLOAD_DREG, REGISTER);
                    payload.number(NFTA_PAYLOAD_BASE, base as u32);
                    payload.number(NFTA_PAYLOAD_OFFSET, offset);
                    payload.number(NFTA_PAYLOAD_LEN, length);
                })
            }
            Self::Equals(value) => write_comparison(list, libc::NFT_CMP_EQ, value),
            Self::Differs(value) => write_comparison(list, libc::NFT_CMP_NEQ, value),
            Self::Verdict(code) => write_element(list, "immediate", |immediate| {
                immediate.number(NFTA_IMMEDIATE_DREG, libc::NFT_REG_VERDICT as u32);
                immediate.nested(NFTA_IMMEDIATE_DATA, |data| {
                    data.nested(NFTA_DATA_VERDICT, |verdict| {
                        verdict.number(NFTA_VERDICT_CODE, code as u32);
                    });
                });
            }),
            // The kernel takes the port from a register.
            Self::Redirect(port) => {
                write_element(list, "immediate", |immediate| {
                    immediate.number(NFTA_IMMEDIATE_DREG, REGISTER);
                    immediate.nested(NFTA_IMMEDIATE_DATA, |data| {
                        data.bytes(NFTA_DATA_VALUE, &port.to_be_bytes());
                    });
                });
                write_element(list, "redir", |redirect| {
                    redirect.number(NFTA_REDIR_REG_PROTO_MIN, REGISTER);
                });
            }
        }
    }
}

fn write_comparison(list: &mut Batch, operator: i32, value: &[u8]) {
    write_element(list, "cmp", |cmp| {
        cmp.number(NFTA_CMP_SREG, REGISTER);
        cmp.number(NFTA_CMP_OP, operator as u32);
        cmp.nested(NFTA_CMP_DATA, |data| data.bytes(NFTA_DATA_VALUE, value));
    });
}

/// Appends one of the kernel's expressions, by its name, to a list.
fn write_element(list: &mut Batch, name: &str, write_data: impl FnOnce(&mut Batch)) {
    list.nested(NFTA_LIST_ELEM, |element| {
        element.text(NFTA_EXPR_NAME, name);
        element.nested(NFTA_EXPR_DATA, write_data);
    });
}
