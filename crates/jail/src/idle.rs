//! A process that has finished starting up need not keep its start-up code in memory.

use std::sync::atomic::{AtomicI32, Ordering};

use rustix::event::{PollFd, Timespec};

const SETTLED_AFTER: Timespec = Timespec { tv_sec: 0, tv_nsec: 500_000_000 };

/// `poll`. The first time that this process waits for long, it unmaps its program's and libraries'
/// pages; those that it still needs come back from the page cache.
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
    unsafe extern "C" fn each(
        object: *mut libc::dl_phdr_info,
        _: usize,
        _: *mut libc::c_void,
    ) -> libc::c_int {
        // SAFETY: the loader passes a valid description, with that many headers.
        let (base, segments) = unsafe {
            (
                (*object).dlpi_addr,
                std::slice::from_raw_parts((*object).dlpi_phdr, (*object).dlpi_phnum.into()),
            )
        };
        let page = rustix::param::page_size() as u64;
        for segment in segments
            .iter()
            .filter(|segment| segment.p_type == libc::PT_LOAD && segment.p_flags & libc::PF_W == 0)
        {
            let (start, end) = (
                (base + segment.p_vaddr).next_multiple_of(page),
                (base + segment.p_vaddr + segment.p_memsz) / page * page,
            );
            // SAFETY: these whole pages of a read-only segment were never written, so the kernel can
            // read each again from its file.
            unsafe {
                libc::madvise(
                    start as *mut _,
                    end.saturating_sub(start) as usize,
                    libc::MADV_DONTNEED,
                )
            };
        }
        0
    }
    // SAFETY: it frees only memory that the allocator holds unused.
    #[cfg(target_env = "gnu")]
    let _ = unsafe { libc::malloc_trim(0) };
    // SAFETY: the callback uses no data, and does not unwind.
    unsafe { libc::dl_iterate_phdr(Some(each), std::ptr::null_mut()) };
}
