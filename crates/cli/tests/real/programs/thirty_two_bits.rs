//! 32-bit programs run, under the same filter.

use super::same_inside;
use crate::world::{World, each_user};

#[test]
fn each_rule_of_the_filter_holds_for_a_32_bit_program() {
    each_user(|w| {
        w.write("calls.c", include_str!("calls32.c"));
        w.write("folder/file", "in a lower layer");
        w.sh("gcc -m32 -nostdlib -static -fno-pie -fno-stack-protector calls.c -o calls").ok();
        assert_eq!(
            w.run("--disk 64MiB --memory 512MiB", "./calls | xargs; ls moved").ok(),
            "tcp=ok close-on-exec=ok pair=ok send=ok receive=ok bad-address=14 netfilter=93 \
             netfilter-direct=93 vsock=97 vsock-pair=97 shared-memory=ok rename-folder=ok type-in=01 \
             namespace=01 io-uring=38 keyring=38 set-user=01 allocate=ok allocate-4GiB=28 reserve=95 \
             sees-limit=ok\nfile"
        );
    });
}

#[test]
#[ignore = "slow: run by scripts/test --all"]
fn a_program_of_the_32_bit_c_library_has_threads_and_sockets() {
    let w = &World::ordinary();
    w.write(
        "client.c",
        r#"#include <netdb.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>
static void *serve(void *listener) { dprintf(accept(*(int *)listener, 0, 0), "hello"); return 0; }
int main(void) {
    struct addrinfo wanted = {.ai_family = AF_INET}, *found;
    char reply[6] = "";
    pthread_t server;
    int listener = socket(AF_INET, SOCK_STREAM, 0), client = socket(AF_INET, SOCK_STREAM, 0);
    if (getaddrinfo("localhost", "8000", &wanted, &found)) return 1;
    if (bind(listener, found->ai_addr, found->ai_addrlen) || listen(listener, 1)) return 2;
    pthread_create(&server, 0, serve, &listener);
    if (connect(client, found->ai_addr, found->ai_addrlen) || read(client, reply, 5) != 5) return 3;
    printf("%s from %zu bits\n", reply, 8 * sizeof(long));
}"#,
    );
    let script = "gcc -m32 -pthread client.c -o /tmp/client; /tmp/client";
    assert_eq!(same_inside(w, "", script), "hello from 32 bits");
}
