//! The process that owns a running sandbox: its jail, gateway, watchdog and log.
//!
//! It has a session of its own, so that limits are still watched while the user's job is suspended.

mod boot;
mod ports;
mod recorder;
mod serve;
pub(crate) mod settle;

use jail::{Channel, SavedTerminal};

use crate::{
    Request, Site,
    protocol::{News, Order},
};

type Client = Channel<News, Order>;

pub(crate) fn main(site: &Site, request: Request, client: Client, terminal: Option<SavedTerminal>) {
    let _ = rustix::thread::set_name(c"cofferdam-super");
    let ended = boot::boot(site, request, &client).and_then(|up| {
        let _ = client.send(&News::Started(up.started.clone()));
        let client_left = up.serve(&client);
        if client_left {
            let _ = terminal.map(|terminal| terminal.restore());
        }
        up.shut_down(site)
    });
    let _ = client.send(&ended.map_or_else(News::Failed, |summary| News::Ended(Box::new(summary))));
}
