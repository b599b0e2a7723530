//! Answers the sandbox's look-ups. None is ever forwarded: a query is itself a way to send data.

use std::{
    net::{IpAddr, Ipv4Addr},
    sync::Arc,
};

use audit::Refused;
use common::{locked, text::escape};
use policy::{DomainName, Host, Refusal};
use simple_dns::{
    CLASS, OPCODE, Packet, PacketFlag, QTYPE, Question, RCODE, ResourceRecord, TYPE, rdata::RData,
};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpStream, UdpSocket},
};

use super::{loopback_names::LoopbackNames, state::Server};
use crate::context::{host_services::ClientSocket, shared::Context};

const TIME_TO_LIVE_SECONDS: u32 = 60;
const MAX_QUERY_BYTES: usize = 1500;

/// Answers the queries that arrive on `socket`, without end.
pub(super) async fn serve(socket: UdpSocket, server: Arc<Server>) {
    let mut query = [0; MAX_QUERY_BYTES];
    let mut loopback_names = LoopbackNames::default();
    loop {
        let Ok((length, client)) = socket.recv_from(&mut query).await else { continue };
        let sender = ClientSocket::Udp(client.port());
        if let Some(reply) = answer(&query[..length], sender, &server, &mut loopback_names) {
            let _ = socket.send_to(&reply, client).await;
        }
    }
}

/// Answers one query that was carried here from another machine.
pub(super) async fn serve_carried(mut client: TcpStream, client_port: u16, server: &Server) {
    let mut query = Vec::new();
    if (&mut client).take(MAX_QUERY_BYTES as u64).read_to_end(&mut query).await.is_err() {
        return;
    }
    let sender = ClientSocket::Udp(client_port);
    if let Some(reply) = answer(&query, sender, server, &mut LoopbackNames::default()) {
        let _ = client.write_all(&reply).await;
    }
}

/// Returns the reply to a packet, or `None` if the packet is not a query.
fn answer(
    packet: &[u8],
    client: ClientSocket,
    server: &Server,
    loopback_names: &mut LoopbackNames,
) -> Option<Vec<u8>> {
    let query = Packet::parse(packet).ok()?;
    if query.has_flags(PacketFlag::RESPONSE) {
        return None;
    }
    let mut reply = Packet::new_reply(query.id());
    reply.set_flags(
        PacketFlag::RECURSION_DESIRED
            | PacketFlag::RECURSION_AVAILABLE
            | PacketFlag::AUTHORITATIVE_ANSWER,
    );
    let ([question], OPCODE::StandardQuery) = (&query.questions[..], query.opcode()) else {
        *reply.rcode_mut() = RCODE::FormatError;
        return reply.build_bytes_vec().ok();
    };

    reply.questions.push(question.clone());
    let addresses = match loopback_addresses(question, &server.context, loopback_names) {
        Some(addresses) => addresses.to_vec(),
        None => Vec::from_iter(look_up(question, client, server).map(IpAddr::V4)),
    };
    if addresses.is_empty() {
        *reply.rcode_mut() = RCODE::NameError;
    }
    // With no record, the reply says that the name exists, but has none of that type.
    if let Some(data) = addresses.iter().find_map(|address| record(*address, question.qtype)) {
        let name = question.qname.clone();
        reply.answers.push(ResourceRecord::new(name, CLASS::IN, TIME_TO_LIVE_SECONDS, data));
    }
    reply.build_bytes_vec().ok()
}

/// Returns the record for an address, if it is of the type that was asked for.
fn record(address: IpAddr, wanted: QTYPE) -> Option<RData<'static>> {
    match (address, wanted) {
        (IpAddr::V4(address), QTYPE::TYPE(TYPE::A)) => Some(RData::A(address.into())),
        (IpAddr::V6(address), QTYPE::TYPE(TYPE::AAAA)) => Some(RData::AAAA(address.into())),
        _ => None,
    }
}

/// Returns the addresses of a name that is to lead to the sandbox's own loopback.
fn loopback_addresses<'a>(
    question: &Question<'_>,
    context: &Context,
    loopback_names: &'a mut LoopbackNames,
) -> Option<&'a [IpAddr]> {
    let name = DomainName::from_labels(question.qname.as_bytes())?;
    if name.is_localhost() {
        return None;
    }
    let addresses = loopback_names.find(&name)?;
    let host = Host::Name(name);
    let rules = &context.settings().rules;
    let is_named = rules.names_host(&host)
        || context.registries.serves_packages(&host)
        || context.has_remote_at(&host, None);
    // The user has then opened a way to the host's own server of that name.
    if is_named && rules.names_loopback() { None } else { Some(addresses) }
}

/// Returns the address for a name, or `None` to say that it does not exist. A name that is not allowed
/// gets an address too, so that its client connects and can be told why not.
fn look_up(question: &Question<'_>, client: ClientSocket, server: &Server) -> Option<Ipv4Addr> {
    let context = &server.context;
    let Some(name) = DomainName::from_labels(question.qname.as_bytes()) else {
        let labels: Vec<_> = question.qname.as_bytes().map(escape).collect();
        log_refusal(labels.join("."), Refusal::new("it is not a valid host name"), client, context);
        return None;
    };
    if name.is_localhost() {
        return Some(Ipv4Addr::LOCALHOST);
    }
    // Servers look their clients up as a matter of course, so this is not logged.
    if question.qtype == QTYPE::TYPE(TYPE::PTR) && name.as_str().ends_with(".arpa") {
        return None;
    }

    let verdict = context.check_host(&Host::Name(name.clone()), None);
    let mut names = locked(&server.names);
    let is_new = !names.contains(&name);
    let address =
        if verdict.is_ok() { names.assign_allowed(&name) } else { names.assign_refused(&name) };
    drop(names);

    if is_new && let Err(refusal) = verdict {
        log_refusal(name.to_string(), refusal, client, context);
    } else if address.is_none() {
        let refusal = Refusal::new("the sandbox has looked up too many names");
        log_refusal(name.to_string(), refusal, client, context);
    }
    address
}

fn log_refusal(host: String, refusal: Refusal, client: ClientSocket, context: &Context) {
    let process = context.host_services.process_at(client);
    context.report(Refused { host, process, ..Refused::default() }, &refusal.into());
}
