//! A supervisor's whole life, on a fake runtime.

use std::{ffi::OsString, fs};

use common::locked;
use jail::Exit;

use crate::{
    client::Connection,
    launch::{LaunchSpec, Target},
    ops,
    testing::{TestProject, config, name},
};

const TOKEN: &str = "q7Rk2xVb9LmZ4tWc8NpY3sHd6JfA1gUe";

#[test]
fn a_sandbox_is_kept_only_if_there_is_something_to_review() {
    #[derive(Debug, PartialEq)]
    enum Kind {
        Plain,
        Named,
        Checkpointed,
        Disposable,
        NamedAndDisposable,
    }
    use Kind::*;
    // Each row has the kind, the file and content written, the counts of changed and of ignored
    // files, and whether the sandbox is kept.
    for (kind, written, counts, is_kept) in [
        (Plain, None, (0, 0), false),
        (Plain, Some(("README", "one\n")), (0, 0), false),
        (Plain, Some(("a.log", "text")), (0, 1), false),
        (Plain, Some(("new", "text")), (1, 0), true),
        (Plain, Some(("README", "two\n")), (1, 0), true),
        (Named, None, (0, 0), true),
        (Checkpointed, None, (0, 0), true),
        (Disposable, Some(("new", "text")), (1, 0), false),
        (NamedAndDisposable, Some(("new", "text")), (1, 0), false),
    ] {
        let project = TestProject::new();
        project.write(".gitignore", "*.log\n");
        let chosen_name = matches!(kind, Named | NamedAndDisposable).then(|| name("mine"));
        let mut spec = TestProject::spec(Target::New(chosen_name), &[]);
        spec.disposable = matches!(kind, Disposable | NamedAndDisposable);
        let sandbox = project.try_start(spec).unwrap();
        if let Some((path, content)) = written {
            project.write_inside(&sandbox.name, path, content);
        }
        if kind == Checkpointed {
            ops::checkpoint(&project.context, &sandbox.name, &name("saved")).unwrap();
        }

        let summary = sandbox.stop();
        let case = format!("{kind:?} {written:?}");
        assert_eq!((summary.changed, summary.ignored), counts, "{case}");
        assert_eq!(summary.kept, is_kept, "{case}");
        assert_eq!(project.context.state.names().len(), usize::from(is_kept), "{case}");
        assert_eq!(project.read("new"), None, "{case}");
    }
}

#[test]
fn a_sandbox_stops_and_keeps_its_work_when_its_owner_goes_away() {
    let project = TestProject::new();
    let sandbox = project.try_start(TestProject::spec(Target::New(None), &[])).unwrap();
    let name = sandbox.name.clone();
    project.write_inside(&name, "new", "text");
    assert!(project.record(&name).is_running());

    sandbox.leave().join().unwrap();
    assert!(Connection::connect(&project.context, &name).is_none());
    assert_eq!(project.record(&name).data.started_in_boot, None);
    assert_eq!(project.changed_paths(&name), ["new"]);
}

#[test]
fn a_detached_sandbox_outlives_the_client_that_started_it() {
    let project = TestProject::new();
    let spec = LaunchSpec { detached: true, ..TestProject::spec(Target::New(None), &[]) };
    let sandbox = project.try_start(spec).unwrap();
    let name = sandbox.name.clone();
    let supervisor = sandbox.leave();

    let mut connection = Connection::connect(&project.context, &name).unwrap();
    assert!(connection.freeze().unwrap().is_some());
    connection.stop().unwrap();
    supervisor.join().unwrap();
}

#[test]
fn a_failed_start_removes_a_new_sandbox_and_spares_a_kept_one() {
    let mut project = TestProject::new();
    let kept = project.keep("kept", &[("new", "text")]);
    project.runtime.fails_to_finish = true;
    for target in [Target::New(Some(name("fresh"))), Target::Existing(kept.clone())] {
        let spec = LaunchSpec { disposable: true, ..TestProject::spec(target, &[]) };
        let error = project.try_start(spec).err().unwrap();
        assert_eq!(error.cause, "the walls could not be closed");
    }
    assert_eq!(project.context.state.names(), std::slice::from_ref(&kept));
    let data = project.record(&kept).data;
    assert!(!data.disposable && data.started_in_boot.is_none());
    assert_eq!(project.changed_paths(&kept), ["new"]);
}

#[test]
fn strict_limits_refuse_a_runtime_that_only_watches() {
    let project = TestProject::new();
    let spec = TestProject::spec(Target::New(None), &["limits.strict = true"]);
    let error = project.try_start(spec).err().unwrap();
    assert!(error.cause.ends_with("the memory limit would only be watched"), "{error:?}");
    assert!(project.context.state.names().is_empty());
}

#[test]
fn a_credential_reaches_neither_a_command_nor_the_record_nor_the_log() {
    let project = TestProject::new();
    project.write(".env", &format!("API_TOKEN={TOKEN}\n"));
    let credential = "credentials.api = { env = 'API_TOKEN', dotenv = '.env', allow = ['a.test'] }";
    let variables = format!("env.set = {{ API_TOKEN = '{TOKEN}', PLAIN = 'yes' }}");
    let mut spec = TestProject::spec(Target::New(Some(name("work"))), &[credential, &variables]);
    spec.purpose = format!("curl -u {TOKEN}");
    let mut sandbox = project.try_start(spec).unwrap();
    let arguments = vec!["echo".into(), TOKEN.into()];
    let folder = &project.context.folder;
    sandbox.connection.exec_with(arguments, folder, |_| Ok(Exit::killed())).unwrap();
    sandbox.stop();

    let command = locked(&project.runtime.commands).remove(0);
    let variable = |wanted: &str| -> OsString {
        command.environment.iter().find(|(name, _)| name == wanted).unwrap().1.clone()
    };
    assert_eq!(variable("PLAIN"), "yes");
    assert_eq!(variable("COFFERDAM"), "work");
    assert_ne!(variable("API_TOKEN"), TOKEN);

    let record = project.record(&name("work"));
    let stored = fs::read_to_string(record.folder().join("sandbox.json")).unwrap();
    let log = fs::read_to_string(record.log_path()).unwrap();
    let dotenv = project.read_inside(&record.name, ".env").unwrap();
    for (text, expected) in [(stored, "curl -u"), (log, "echo"), (dotenv, "API_TOKEN=")] {
        assert!(text.contains(expected) && !text.contains(TOKEN), "{text}");
    }
}

#[test]
fn an_allow_that_cannot_take_effect_is_neither_stored_nor_logged() {
    let project = TestProject::new();
    let sandbox = project.start("work");
    let needs_a_socket = config("network.reach = [8000]");
    let error = ops::allow(&project.context, &sandbox.name, &needs_a_socket).unwrap_err();
    assert_eq!(error.cause, "this sandbox has no network");
    sandbox.stop();

    let record = project.record(&name("work"));
    let is_logged = || fs::read_to_string(record.log_path()).unwrap().contains(r#":"allowed""#);
    assert!(record.settings().is_empty() && !is_logged());

    // A stopped sandbox needs no socket yet.
    ops::allow(&project.context, &record.name, &needs_a_socket).unwrap();
    assert_eq!(project.record(&record.name).settings(), [needs_a_socket]);
    assert!(is_logged());
}
