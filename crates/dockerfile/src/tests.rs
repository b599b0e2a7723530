//! Builds Dockerfiles with a builder that only writes down what it is asked for.

use std::collections::BTreeMap;

use common::{Error, Result};
use proptest::prelude::*;

use crate::{Builder, Dockerfile, Facts, Image, Options, Origin, Run, Transfer};

/// Its files are the list of the steps that made them.
#[derive(Default)]
struct Notes {
    runs: Vec<Run<Vec<String>>>,
    transfers: Vec<Transfer<Vec<String>>>,
    images: Vec<String>,
}

impl Builder for Notes {
    type Files = Vec<String>;

    fn image(&mut self, name: &str) -> Result<Image<Self::Files>> {
        self.images.push(name.to_owned());
        let mut facts =
            Facts { variables: [("IMAGE".into(), name.into())].into(), ..Facts::default() };
        if name == "with-trigger" {
            facts.triggers.push("RUN triggered".into());
        }
        Ok(Image { files: vec![name.to_owned()], facts })
    }

    fn run(
        &mut self,
        title: &str,
        below: &Self::Files,
        run: Run<Self::Files>,
    ) -> Result<Self::Files> {
        if run.arguments.last().is_some_and(|command| command == "false") {
            return Err(Error::new("it failed"));
        }
        self.runs.push(run);
        Ok([below, &[title.to_owned()][..]].concat())
    }

    fn copy(
        &mut self,
        title: &str,
        below: &Self::Files,
        transfer: Transfer<Self::Files>,
    ) -> Result<Self::Files> {
        self.transfers.push(transfer);
        Ok([below, &[title.to_owned()][..]].concat())
    }
}

fn try_build(
    text: &str,
    arguments: &[(&str, &str)],
    target: Option<&str>,
) -> Result<(Image<Vec<String>>, Notes)> {
    let arguments =
        arguments.iter().map(|(name, value)| ((*name).into(), (*value).into())).collect();
    let mut notes = Notes::default();
    let image = Dockerfile::parse(text, "D")?
        .build(Options { arguments: &arguments, target }, &mut notes)?;
    Ok((image, notes))
}

fn build(text: &str) -> (Image<Vec<String>>, Notes) {
    try_build(text, &[], None).unwrap()
}

/// Returns the last argument of each command.
fn commands(text: &str) -> Vec<String> {
    build(text).1.runs.into_iter().map(|mut run| run.arguments.pop().unwrap()).collect()
}

#[test]
fn continued_lines_are_joined_around_comments_and_blank_lines() {
    let text =
        "\u{feff}from a\r\n  run one \\  \r\n # note \\\n\n  two # kept\nRUN a\\\\\nRUN last \\";
    assert_eq!(commands(text), ["one   two # kept", "a\\\\", "last"]);
}

#[test]
fn directives_count_only_at_the_very_top() {
    assert_eq!(
        commands("# syntax=r.test/docker/dockerfile:1\n#ESCAPE = `\nFROM a\nRUN a\\ `\nb"),
        ["a\\ b"]
    );
    assert_eq!(
        commands("# a note\n# escape=`\n# syntax=other\nFROM a\nRUN a`\nRUN b"),
        ["a`", "b"]
    );
}

#[test]
fn a_command_is_a_list_or_text_for_the_shell() {
    let (_, notes) =
        build("FROM a\nRUN [\"a\", \"$B\"]\nRUN [ -f a ]\nSHELL [\"bash\", \"-ec\"]\nRUN $B");
    let arguments: Vec<_> = notes.runs.iter().map(|run| run.arguments.join("|")).collect();
    assert_eq!(arguments, ["a|$B", "/bin/sh|-c|[ -f a ]", "bash|-ec|$B"]);
}

#[test]
fn here_documents_are_scripts_input_or_files() {
    let text = "FROM a\nRUN <<EOF\n# kept\nFROM b\nEOF\nRUN cat <<-A >a && cat 3<<'B'\n\t1\n\tA\n2\nB\n\
                RUN echo '<<A' $((1 << 2)) <<<word";
    let expected = [
        "# kept\nFROM b\n",
        "cat <<-A >a && cat 3<<'B'\n1\nA\n2\nB",
        "echo '<<A' $((1 << 2)) <<<word",
    ];
    assert_eq!(commands(text), expected);

    let (_, notes) =
        build("FROM a\nRUN <<E\n#!/bin/python\nE\nCOPY <<A <<\"B\" /x\n'$IMAGE'\nA\n$IMAGE\nB");
    let run = &notes.runs[0];
    assert_eq!(run.arguments, [run.mounts[0].target.to_str().unwrap()]);
    let origins = [&run.mounts[0].origin, &notes.transfers[0].origin, &notes.transfers[1].origin];
    let texts = origins.map(|origin| match origin {
        Origin::Text { content, .. } => content.as_str(),
        _ => "",
    });
    assert_eq!(texts, ["#!/bin/python\n", "'a'\n", "$IMAGE\n"]);
    assert!(notes.transfers[0].selection.is_target_folder);
}

#[test]
fn arguments_have_their_scopes() {
    let text = "ARG TAG=1 NAME=a:$TAG HIDDEN=h\nFROM $NAME AS one\nARG TAG UNSET TARGETOS OWN=${TAG}x GIVEN=no\n\
                ENV OWN=env$OWN\nFROM one\nRUN x";
    let (image, notes) =
        try_build(text, &[("TAG", "2"), ("GIVEN", "yes"), ("UNDECLARED", "u")], None).unwrap();
    let mut variables = notes.runs[0].variables.clone();
    assert!(variables.remove("PATH").is_some());
    let variables: Vec<_> =
        variables.iter().map(|(name, value)| format!("{name}={value}")).collect();
    assert_eq!(variables, ["GIVEN=yes", "IMAGE=a:2", "OWN=env2x", "TAG=2", "TARGETOS=linux"]);
    assert_eq!(Vec::from_iter(image.facts.variables.keys()), ["IMAGE", "OWN", "PATH"]);
}

#[test]
fn facts_are_set_in_either_form() {
    let (image, _) = build(
        "FROM scratch\nENV A=1\nENV A=2 B=$A C=\"x y\"\\ z\nENV D  it is $A\nLABEL \"a.b\"='[{\"c\": 1}]'\nUSER u$A\n\
         WORKDIR /a\nWORKDIR b/../$A\nVOLUME [\"/v\"]\nVOLUME /w\nCMD go\nENTRYPOINT [\"e\"]\n\
         EXPOSE 80\nSTOPSIGNAL 9\nHEALTHCHECK --interval=1s CMD x\nMAINTAINER m",
    );
    let facts = image.facts;
    assert_eq!(
        ["A", "B", "C", "D"].map(|name| &*facts.variables[name]),
        ["2", "1", "x y z", "it is 2"]
    );
    assert_eq!(facts.labels["a.b"], r#"[{"c": 1}]"#);
    assert_eq!([facts.user, facts.working_folder], ["u2", "/a/2"]);
    assert_eq!(facts.volumes, ["/v", "/w"]);
    assert_eq!([facts.entrypoint, facts.default_command].concat(), ["e", "/bin/sh", "-c", "go"]);
}

#[test]
fn only_the_stages_that_are_needed_are_built_and_each_once() {
    let text = "FROM a AS Tools\nRUN t\nFROM unused\nADD https://a.test/b /b\nFROM b AS dev\n\
                COPY --from=tools /t /t\nRUN --mount=from=0,target=/m --mount=from=c,target=/n d\nFROM dev\nRUN false";
    let (image, notes) = try_build(text, &[], Some("DEV")).unwrap();
    assert_eq!(image.files[..2], ["b", "D:6: COPY --from=tools /t /t"]);
    assert_eq!(notes.runs.len(), 2);
    assert_eq!(notes.images, ["b", "a", "c"]);
    assert!(matches!(&notes.transfers[0].origin, Origin::Files(files) if files[1] == "D:2: RUN t"));
    let images = Dockerfile::parse(text, "D").unwrap().images(&BTreeMap::new(), None).unwrap();
    assert_eq!(images, ["a", "b", "c"]);
}

#[test]
fn a_base_s_triggers_run_first_and_once() {
    let text = "FROM with-trigger AS a\nRUN own\nONBUILD RUN <<E\nlater\nE\nFROM a AS b\nFROM b";
    assert_eq!(commands(text), ["triggered", "own", "later\n"]);
}

#[test]
fn a_copy_s_target_and_options_are_worked_out() {
    let (_, notes) = build(
        "FROM a\nWORKDIR /w\nARG M=755\nCOPY --chown=a:b --link --chmod=$M a b\nCOPY [\"a b\", \".\"]\n\
         ADD --exclude=*.md a b /c\nCOPY --parents a/b /d",
    );
    let selections: Vec<_> = notes.transfers.iter().map(|transfer| &transfer.selection).collect();
    let targets: Vec<_> =
        selections.iter().map(|it| (it.target.to_str().unwrap(), it.is_target_folder)).collect();
    assert_eq!(targets, [("/w", true), ("/w/b", false), ("/w", true), ("/c", true), ("/d", true)]);
    assert_eq!(selections[1].mode, Some(0o755));
    assert_eq!(selections[1].owner, "a:b");
    assert_eq!(selections[2].sources, ["a b"]);
    assert!(selections[3].unpacks && selections[3].excluded == ["*.md"] && !selections[1].unpacks);
}

#[test]
fn mounts_are_bound_or_empty_and_no_secret_is_given() {
    let (_, notes) = build(
        "FROM a\nWORKDIR /w\nRUN --network=none --mount=type=cache,target=/c/$IMAGE,sharing=locked \\\n\
         --mount=type=secret,id=s --mount=type=ssh --mount=src=r.txt,dst=r.txt,rw x",
    );
    let Run { mounts, is_offline, .. } = &notes.runs[0];
    let [cache, bind] = &mounts[..] else { panic!("{mounts:?}") };
    assert!(
        *is_offline && matches!((&cache.origin, &bind.origin), (Origin::Empty, Origin::Context))
    );
    assert_eq!([cache.target.to_str(), bind.target.to_str()], [Some("/c/a"), Some("/w/r.txt")]);
}

#[test]
fn each_fault_is_reported_with_its_line() {
    let doubling = format!("FROM a\nENV A=aaaa\n{}", "ENV A=$A$A\n".repeat(40));
    let long = format!("FROM a\n{}", "USER a\n".repeat(3000));
    for (text, cause) in [
        ("", "D has no FROM"),
        ("RUN a", "D:1: RUN comes before the first FROM"),
        ("# syntax=r.test/other:1\nFROM a", "D:1: the syntax r.test/other:1 is not supported"),
        ("FROM a\n\nRUM a", "D:3: RUM is not an instruction"),
        ("FROM a b", "D:1: FROM needs an image"),
        ("FROM $NONE", "D:1: $NONE is empty"),
        ("FROM --platform=windows/amd64 a", "D:1: the platform windows/amd64 is not supported"),
        ("FROM --platform=linux/mips a", "D:1: the platform linux/mips is not supported"),
        ("FROM a\nRUN a \\\n <<E\nb", "D:2: the here-document E has no end"),
        (
            "FROM a\nRUN false\nRUN --security=insecure a",
            "D:3: RUN --security=insecure is not supported",
        ),
        ("FROM a\nRUN --network=host a", "D:2: RUN --network=host is not supported"),
        ("FROM a\nRUN --mount=type=secret,required a", "D:2: a required mount of type secret"),
        ("FROM a\nRUN --mount=target=/a/.. a", "D:2: a mount's target cannot be /"),
        ("FROM a\nRUN []", "D:2: RUN needs a command"),
        ("FROM a\nADD https://a.test/b /b", "D:2: ADD from a URL is not supported"),
        ("FROM a\nARG U=https://a.test\nADD $U /b", "D:3: ADD from a URL is not supported"),
        ("FROM a\nCOPY a", "D:2: COPY needs a source and then a target"),
        ("FROM a\nCOPY --chmod=u+x a b", "D:2: --chmod=u+x is not supported"),
        ("FROM a AS b\nCOPY --from=b a b", "D:2: the stage b does not come before this one"),
        ("FROM a\nCOPY --from=$A a b", "D:2: --from=$A names no stage or image"),
        ("FROM a\nENV A", "D:2: A is not of the form NAME=VALUE"),
        ("FROM a\nSHELL bash", "D:2: SHELL needs a list"),
        ("FROM a AS b\nRUN false\nFROM a\nCOPY --from=b a b", "D:2: it failed"),
        (&doubling, "D:22: the variables stand for more than 4MiB"),
        (&long, "D:2001: there are more than 2000 instructions"),
    ] {
        let Err(error) = try_build(text, &[], None) else { panic!("built: {text}") };
        assert!(error.cause.starts_with(cause) && error.hint.is_some(), "{cause}: {error:?}");
    }
    let Err(error) = try_build("FROM a AS b", &[], Some("c")) else { panic!("built") };
    assert_eq!(error.hint.unwrap(), "its stages are: b");
}

proptest! {
    #[test]
    fn any_text_is_built_or_refused_with_a_next_step(
        lines in prop::collection::vec(
            r#"(FROM|RUN|COPY|ENV|ARG|ONBUILD|WORKDIR|E) (--from=|--mount=|<<E|\$\{A|[Aé =:/#%*'"}\\\[\]-]){0,10}"#,
            0..6,
        )
    ) {
        if let Err(error) = try_build(&format!("FROM a\n{}", lines.join("\n")), &[("A", "é/é")], None) {
            prop_assert!(error.cause.starts_with("D:") && error.hint.is_some());
        }
    }
}
