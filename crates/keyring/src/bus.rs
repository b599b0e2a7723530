//! A connection to the user's session bus.

use std::{
    env, io,
    os::unix::{ffi::OsStrExt, net::UnixStream},
    time::Duration,
};

use futures_util::StreamExt;
use percent_encoding::percent_decode_str;
use rustix::net::{AddressFamily, SocketAddrUnix, SocketFlags, SocketType};
use serde::{Serialize, de::DeserializeOwned};
use zbus::{Connection, DynamicType, Message, MessageStream, Type, connection::Builder};

use crate::runtime::CallerRuntime;

/// How long a call may take. The bus may first have to start the keyring's daemon.
const CALL_TIMEOUT: Duration = Duration::from_secs(15);
const SERVICE: &str = "org.freedesktop.secrets";

/// A method of the Secret Service.
pub(crate) struct Method {
    pub interface: &'static str,
    pub name: &'static str,
}

/// The session bus. An error of the kind `NotFound` means that there is no bus, or no keyring on it.
pub(crate) struct Bus {
    connection: Connection,
    runtime: CallerRuntime,
}

impl Bus {
    pub(crate) fn connect() -> io::Result<Self> {
        let stream = session_addresses().iter().find_map(|address| dial(address).ok());
        Self::over(stream.ok_or(io::ErrorKind::NotFound)?, CALL_TIMEOUT)
    }

    fn over(stream: UnixStream, timeout: Duration) -> io::Result<Self> {
        let runtime = CallerRuntime::new()?;
        let connecting = Builder::unix_stream(stream).runtime(runtime.clone()).build();
        let connection = runtime.run_within(timeout, connecting)?.map_err(to_io_error)?;
        Ok(Self { connection, runtime })
    }

    /// Calls a method of the object at `path`, and returns the values in its reply.
    pub(crate) fn call<Reply: DeserializeOwned + Type>(
        &self,
        method: &Method,
        path: &str,
        arguments: &(impl Serialize + DynamicType),
    ) -> io::Result<Reply> {
        let reply = self.runtime.run_within(CALL_TIMEOUT, self.send(method, path, arguments))?;
        reply.and_then(|reply| reply.body().deserialize()).map_err(to_io_error)
    }

    /// Calls a method, and waits until its object sends a signal.
    pub(crate) fn call_until_signal(
        &self,
        method: &Method,
        path: &str,
        arguments: &(impl Serialize + DynamicType),
        timeout: Duration,
    ) -> io::Result<()> {
        let rule = format!("type='signal',interface='{}',path='{path}'", method.interface);
        let signalled = async {
            let mut signals =
                MessageStream::for_match_rule(rule.as_str(), &self.connection, None).await?;
            self.send(method, path, arguments).await?;
            signals.next().await;
            Ok(())
        };
        self.runtime.run_within(timeout, signalled)?.map_err(to_io_error)
    }

    async fn send(
        &self,
        method: &Method,
        path: &str,
        arguments: &(impl Serialize + DynamicType),
    ) -> zbus::Result<Message> {
        let Method { interface, name } = *method;
        self.connection.call_method(Some(SERVICE), path, Some(interface), name, arguments).await
    }
}

fn to_io_error(error: zbus::Error) -> io::Error {
    match error {
        zbus::Error::FDO(cause) if matches!(*cause, zbus::fdo::Error::ServiceUnknown(_)) => {
            io::ErrorKind::NotFound.into()
        }
        other => io::Error::other(other),
    }
}

fn dial(address: &SocketAddrUnix) -> io::Result<UnixStream> {
    let flags = SocketFlags::CLOEXEC;
    let socket = rustix::net::socket_with(AddressFamily::UNIX, SocketType::STREAM, flags, None)?;
    let stream = UnixStream::from(socket);
    // This bounds `connect`, which blocks while a listener's queue is full.
    stream.set_write_timeout(Some(CALL_TIMEOUT))?;
    rustix::net::connect(&stream, address)?;
    Ok(stream)
}

fn session_addresses() -> Vec<SocketAddrUnix> {
    if let Ok(list) = env::var("DBUS_SESSION_BUS_ADDRESS") {
        return list.split(';').filter_map(parse_address).collect();
    }
    let Some(folder) = common::env::absolute_variable("XDG_RUNTIME_DIR") else { return Vec::new() };
    Vec::from_iter(SocketAddrUnix::new(folder.join("bus").as_os_str().as_bytes()))
}

/// Parses `unix:path=PATH` or `unix:abstract=NAME`. Secrets cross the bus in the clear, so no other
/// transport is used.
fn parse_address(text: &str) -> Option<SocketAddrUnix> {
    text.strip_prefix("unix:")?.split(',').find_map(|setting| {
        let (key, value) = setting.split_once('=')?;
        let value: Vec<u8> = percent_decode_str(value).collect();
        match key {
            "path" => SocketAddrUnix::new(value).ok(),
            "abstract" => SocketAddrUnix::new_abstract_name(&value).ok(),
            _ => None,
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_local_socket_is_an_address() {
        assert_eq!(parse_address("unix:guid=1,path=/a%20b"), SocketAddrUnix::new("/a b").ok());
        assert_eq!(parse_address("unix:abstract=a"), SocketAddrUnix::new_abstract_name(b"a").ok());
        for text in ["tcp:host=bus.test,port=1", "unixexec:path=/bin/sh", "autolaunch:", "unix:"] {
            assert_eq!(parse_address(text), None, "{text}");
        }
    }

    #[test]
    fn a_silent_bus_is_given_up_on() {
        let (stream, _silent) = UnixStream::pair().unwrap();
        let error = Bus::over(stream, Duration::from_millis(1)).err().unwrap();
        assert_eq!(error.kind(), io::ErrorKind::TimedOut);
    }
}
