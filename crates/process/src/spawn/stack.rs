//! The stack on which a child runs until it execs.

use std::ffi::c_void;
use std::io;
use std::ptr::null_mut;

use rustix::mm::{MapFlags, MprotectFlags, ProtFlags, mmap_anonymous, mprotect, munmap};

/// It is a multiple of every page size that Linux uses.
const GUARD_BYTES: usize = 64 * 1024;

/// Memory with a guard below it. A child that overflows its stack is then killed, and cannot write
/// over the worker's memory, which it shares.
pub(super) struct Stack {
    mapping: *mut c_void,
    length: usize,
}

impl Stack {
    pub fn new(usable_bytes: usize) -> io::Result<Self> {
        let length = GUARD_BYTES + usable_bytes.next_multiple_of(GUARD_BYTES);
        let access = ProtFlags::READ | ProtFlags::WRITE;
        // SAFETY: the kernel picks the address, so no memory that is in use is replaced.
        let mapping = unsafe {
            mmap_anonymous(null_mut(), length, access, MapFlags::PRIVATE | MapFlags::STACK)
        }?;
        let stack = Self { mapping, length };
        // SAFETY: the range is the start of the mapping above, which nothing refers to yet.
        unsafe { mprotect(mapping, GUARD_BYTES, MprotectFlags::empty()) }?;
        Ok(stack)
    }

    pub fn usable_bytes(&self) -> usize {
        self.length - GUARD_BYTES
    }

    /// The address from which it grows down, which is aligned to a page.
    pub fn top(&self) -> *mut c_void {
        self.mapping.wrapping_byte_add(self.length)
    }
}

impl Drop for Stack {
    fn drop(&mut self) {
        // SAFETY: this is the whole of the mapping that `new` made, and no child is running on it,
        // since the thread that owns it is suspended for as long as one is.
        unsafe { munmap(self.mapping, self.length) }.ok();
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_memory_below_a_stack_can_be_neither_read_nor_written() {
        let stack = super::Stack::new(1).unwrap();
        let bottom = stack.top() as usize - stack.usable_bytes();
        let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
        assert!(maps.contains(&format!("-{bottom:x} ---p")), "{bottom:x}\n{maps}");
    }
}
