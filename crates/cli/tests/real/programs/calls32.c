/* A 32-bit program that needs no library. It prints a name and a result for each system call that it
   tries: "ok", or the number of the error. */

static long call(long number, long a, long b, long c, long d, long e, long f) {
    long last[2] = {number, f}, result;
    __asm__ volatile("push %%ebp; mov 4(%%eax), %%ebp; mov (%%eax), %%eax; int $0x80; pop %%ebp"
                     : "=a"(result)
                     : "a"(last), "b"(a), "c"(b), "d"(c), "S"(d), "D"(e)
                     : "memory");
    return result;
}

static void print(const char *text) {
    while (*text) call(4, 1, (long)text++, 1, 0, 0, 0);
}

static void report(const char *name, long result) {
    char number[] = {'0' + -result / 10, '0' + -result % 10, 0};
    print(name);
    print("=");
    print(result >= 0 ? "ok" : number);
    print("\n");
}

static long socketcall(long which, long a, long b, long c, long d) {
    long arguments[] = {a, b, c, d, 0, 0};
    return call(102, which, (long)arguments, 0, 0, 0, 0);
}

void _start(void) {
    static long pair[2], info[16], buffer[32];
    report("tcp", socketcall(1, 2, 1, 0, 0));
    report("close-on-exec", call(55, socketcall(1, 2, 1 | 02000000, 0, 0), 1, 0, 0, 0, 0) - 1);
    report("pair", socketcall(8, 1, 1, 0, (long)pair));
    report("send", socketcall(9, pair[0], (long)"x", 1, 0));
    report("receive", call(3, pair[1], (long)buffer, 1, 0, 0, 0) - 1);
    report("bad-address", socketcall(8, 1, 1, 0, 4));
    report("netfilter", socketcall(1, 16, 3, 12, 0));
    report("netfilter-direct", call(359, 16, 3, 12, 0, 0, 0));
    report("vsock", socketcall(1, 40, 1, 0, 0));
    report("vsock-pair", socketcall(8, 40, 1, 0, (long)pair));
    report("shared-memory", call(117, 23, 0, 4096, 01600, 0, 0));
    report("rename-folder", call(38, (long)"folder", (long)"moved", 0, 0, 0, 0));
    report("type-in", call(54, 0, 0x5412, (long)"x", 0, 0, 0));
    report("namespace", call(310, 0x10000000, 0, 0, 0, 0, 0));
    report("io-uring", call(425, 1, (long)buffer, 0, 0, 0, 0));
    report("keyring", call(288, 0, -1, 1, 0, 0, 0));
    report("set-user", call(213, 7, 0, 0, 0, 0, 0));

    long file = call(8, (long)"/tmp/big", 0600, 0, 0, 0, 0);
    report("allocate", call(324, file, 0, 0, 0, 4096, 0));
    report("allocate-4GiB", call(324, file, 0, 0, 0, 1, 1));
    report("reserve", call(54, file, 0x402c5828, (long)buffer, 0, 0, 0));
    call(116, (long)info, 0, 0, 0, 0, 0);
    report("sees-limit", info[4] * info[13] == 512 << 20 ? 0 : -1);
    call(1, 0, 0, 0, 0, 0, 0);
}
