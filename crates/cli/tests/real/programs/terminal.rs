//! The terminal's description, and notifications.

use super::same_inside;
use crate::world::World;

#[test]
fn the_terminal_is_known_wherever_its_entry_lies() {
    let w = &World::ordinary();
    w.write("../entry", "rare|a rare terminal,\n\tcols#77,\n");
    let describe = "tput cols; echo $TERM_PROGRAM $TERM_PROGRAM_VERSION";
    for (folder, variable) in [
        ("~/.terminfo", ""),
        ("~/app/terminfo", "TERMINFO=~/app/terminfo"),
        ("~/more", "TERMINFO_DIRS=~/absent:~/more:"),
    ] {
        w.sh(&format!("rm -rf ~/.terminfo; mkdir -p {folder}; tic -o {folder} ~/entry")).ok();
        let host = format!("export TERM=rare TERM_PROGRAM=Rare TERM_PROGRAM_VERSION=2 {variable}");
        assert_eq!(same_inside(w, &host, describe), "77\nRare 2");
    }
}

#[test]
fn a_notification_reaches_the_terminal_as_plain_text() {
    let w = World::ordinary();
    let plain = "\x1b]9;Done\x07\x1b]777;notify;Agent;Done\x1b\\\x1b]99;i=1:p=body;Done\x07";
    w.write("output", format!("[{plain}\x1b]9;7;calc\x07\x1b]99;a=report;<b>\x07]"));
    let shown = w.sh("script -qec 'cofferdam run -q -- cat output' /dev/null").ok();
    assert!(shown.contains(&format!("[{plain}\x1b]99;;‹b›\x07]")), "{shown:?}");
}
