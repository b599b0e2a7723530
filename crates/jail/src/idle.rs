//! A process that has finished starting up need not keep its start-up code in memory.

use std::sync::atomic::{AtomicI32, Ordering};

use rustix::event::{PollFd, Timespec};

const SETTLED_AFTER: Timespec = Timespec { tv_sec: 0, tv_nsec: 500_000_000 };

/// `poll`. The first time that this process waits for long, it unmaps the program's pages; those that
/// it still needs come back from the page cache.
pub fn poll(sources: &mut [PollFd<'_>], timeout: Option<&Timespec>) -> rustix::io::Result<usize> {
    // By process id, since a fork inherits the variable.
    static SETTLED: AtomicI32 = AtomicI32::new(0);
    let pid = rustix::process::getpid().as_raw_nonzero().get();
    if SETTLED.load(Ordering::Relaxed) == pid || timeout.is_some_and(|timeout| timeout.tv_sec == 0)
    {
        return rustix::event::poll(sources, timeout);
    }
    let ready = rustix::event::poll(sources, Some(&SETTLED_AFTER))?;
    if ready > 0 {
        return Ok(ready);
    }
    SETTLED.store(pid, Ordering::Relaxed);
    unmap_program();
    rustix::event::poll(sources, timeout.map(|timeout| *timeout - SETTLED_AFTER).as_ref())
}

fn unmap_program() {
    unsafe extern "C" {
        static __executable_start: u8;
        static etext: u8;
    }
    let (start, end) = (&raw const __executable_start, &raw const etext);
    // SAFETY: the linker puts only read-only segments between these symbols. They are never written,
    // so the kernel can read each page again from the file.
    unsafe {
        libc::madvise(start.cast_mut().cast(), end.addr() - start.addr(), libc::MADV_DONTNEED)
    };
}
