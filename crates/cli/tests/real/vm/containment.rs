//! The tests of the walls and of the terminal, again with every sandbox in a virtual machine. There,
//! `assert_contained` acts as the guest's root.
//!
//! Left out are those about the jail's own system calls and namespaces, which the guest's root may
//! use, and those whose limits are too small for a kernel to boot in.

use crate::world::run_again_in_vms;

#[test]
#[ignore = "slow: run by scripts/test --all"]
fn files() {
    run_again_in_vms(
        "files",
        "removing_the_project_and_the_home_harms_neither
        the_command_starts_where_and_as_whom_the_user_was
        only_the_allowlist_is_visible
        each_sandbox_starts_clean
        read_paths_are_read_only_and_hide_wins
        reading_the_home_shows_no_other_sandbox
        a_link_in_the_project_shares_nothing
        host_sockets_are_unreachable_even_in_what_is_shown
        folders_can_be_renamed
        a_link_made_inside_is_never_followed",
    );
}

#[test]
#[ignore = "slow: run by scripts/test --all"]
fn process() {
    run_again_in_vms(
        "process",
        "exit_statuses_are_a_shells
        pipes_and_files_pass_bytes_untouched
        no_secret_is_in_the_environment_arguments_or_descriptors
        signals_reach_the_command",
    );
}

#[test]
#[ignore = "slow: run by scripts/test --all"]
fn network() {
    run_again_in_vms(
        "network",
        "by_default_nothing_leaves_not_even_a_look_up
        allowed_names_wildcards_and_addresses_are_reached
        the_hosts_ports_are_reached_only_when_asked
        a_server_inside_is_reached_only_when_published",
    );
}

#[test]
#[ignore = "slow: run by scripts/test --all"]
fn credentials() {
    run_again_in_vms(
        "credentials",
        "the_real_value_is_added_outside_and_only_where_a_key_belongs
        with_secrets_in_use_none_is_found_inside_or_in_the_state",
    );
}

#[test]
#[ignore = "slow: run by scripts/test --all"]
fn terminal() {
    run_again_in_vms(
        "terminal",
        "a_shell_has_a_private_terminal_that_follows_the_window
        ctrl_z_fg_and_ctrl_c_work_as_without_a_sandbox
        each_stream_is_judged_on_its_own",
    );
}

#[test]
#[ignore = "slow: run by scripts/test --all"]
fn attach() {
    run_again_in_vms(
        "attach",
        "a_background_command_is_joined_while_it_runs_and_after_it_has_ended
        a_terminal_is_joined_resized_left_and_joined_again",
    );
}

#[test]
#[ignore = "slow: run by scripts/test --all"]
fn approvals() {
    run_again_in_vms("approvals", "a_request_is_held_until_it_is_answered");
}

#[test]
#[ignore = "slow: run by scripts/test --all"]
fn branching() {
    run_again_in_vms("branching", "each_exec_has_its_own_terminal_and_does_not_notice_a_freeze");
}

#[test]
#[ignore = "slow: run by scripts/test --all"]
fn packages() {
    run_again_in_vms("packages", "an_install_script_gets_nothing_leaves_nothing_and_is_named");
}

#[test]
#[ignore = "slow: run by scripts/test --all"]
fn agents() {
    run_again_in_vms("agents", "claude_code_works_without_the_key");
}
