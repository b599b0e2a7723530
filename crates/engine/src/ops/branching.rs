//! Checkpoints, rewinds and forks of a sandbox's files. Each is a list of frozen layers.

use audit::Event;
use common::{Error, ErrorKind, Result, record::Durability, time::now_millis};
use workspace::{LayerId, LayerStore, remove_unused_layers};

use crate::{
    client::{Paused, stop_and_lock},
    config::load_policy,
    remote::fetch_stranded_work,
    store::{
        Checkpoint, Group, HomeLayers, Member, Name, OwnSystem, ProjectContext, RecordData,
        SandboxLock, SandboxRecord,
    },
};

/// Saves a sandbox's files as they are now, in place of any checkpoint called `name`.
pub fn checkpoint(context: &ProjectContext, sandbox: &Name, name: &Name) -> Result<()> {
    let (paused, mut group) = Paused::acquire_group(context, sandbox)?;
    let stores = group.lock()?;
    group.collect_home(&stores[0])?;
    group.first().sandbox.save_disk(name)?;
    for (member, store) in group.members.iter_mut().zip(&stores) {
        let lower = freeze_files(&mut member.sandbox.data, &paused, store)?;
        let own_system = freeze_system(&mut member.sandbox.data, &paused, store)?;
        member.sandbox.data.add_checkpoint(name, lower, own_system);
    }
    save(&group)?;
    group.first().sandbox.try_log(&Event::Checkpointed { name: name.to_string() });
    free_layers(&group, &stores)
}

/// Removes one checkpoint, and frees what only it holds.
pub fn discard_checkpoint(context: &ProjectContext, sandbox: &Name, name: &Name) -> Result<()> {
    let (_paused, mut group) = Paused::acquire_group(context, sandbox)?;
    let stores = group.lock()?;
    find_checkpoint(&group.first().sandbox, name)?;
    for member in &mut group.members {
        member.sandbox.data.checkpoints.retain(|checkpoint| checkpoint.name != *name);
    }
    save(&group)?;
    group.first().sandbox.discard_disk(name)?;
    free_layers(&group, &stores)
}

/// Stops a sandbox's processes, and takes its files back to the checkpoint called `name`. Work that
/// no checkpoint holds is first saved as a new one, whose name is returned.
pub fn rewind(context: &ProjectContext, sandbox: &Name, name: &Name) -> Result<Option<Name>> {
    // A rewind that cannot work must not stop the sandbox.
    for member in Group::find(context, sandbox)?.members {
        check_can_rewind(&member.sandbox, name)?;
    }
    let lock = stop_and_lock(context, sandbox)?;
    if let Some(lock) = &lock {
        fetch_stranded_work(&context.linked(&context.state.first_of(sandbox)), lock)?;
    }
    let mut group = Group::find(context, sandbox)?;
    let stores = group.lock()?;
    group.collect_home(&stores[0])?;
    let saved = save_unsaved_work(&mut group, &stores)?;
    group.first().sandbox.rewind_disk(name)?;
    for (member, store) in group.members.iter_mut().zip(&stores) {
        rewind_record(&mut member.sandbox, name, store)?;
        leave_live_mode(&member.context, &mut member.sandbox.data);
    }
    save(&group)?;
    let first = &group.first().sandbox;
    if let Some(saved) = &saved {
        first.try_log(&Event::Checkpointed { name: saved.to_string() });
    }
    first.try_log(&Event::Rewound { name: name.to_string() });
    free_layers(&group, &stores)?;
    Ok(saved)
}

/// Makes a new, stopped sandbox with the same files, home, policy and conversations.
/// Returns its name, which is invented unless `name` gives one.
pub fn fork(context: &ProjectContext, sandbox: &Name, name: Option<&Name>) -> Result<Name> {
    let (paused, mut group) = Paused::acquire_group(context, sandbox)?;
    let stores = group.lock()?;
    group.collect_home(&stores[0])?;
    let current = group.members.iter().position(Member::is_current).unwrap_or(0);
    let mut locks = vec![SandboxLock::create(&context.state, name, &stores[current])?];
    let fork_name = locks[0].name.clone();
    let mut links = Vec::new();
    for (member, store) in group.members.iter().zip(&stores) {
        let state = &member.context.state;
        if member.is_current() {
            links.push(state.link_to(&fork_name));
        } else {
            let lock = SandboxLock::create_preferring(state, &fork_name, store)?;
            links.push(state.link_to(&lock.name));
            locks.push(lock);
        }
    }

    let created = now_millis();
    // The first record is saved last, so that no fork ever lacks one of its projects.
    for (position, member) in group.members.iter_mut().enumerate().rev() {
        let data = forked_data(&mut member.sandbox, &paused, &stores[position], created)?;
        let state_folder = member.context.state.folder();
        let mut fork = SandboxRecord::new(state_folder, &links[position].name, data);
        if position == 0 {
            fork.data.named = name.is_some();
            leave_live_mode(&member.context, &mut fork.data);
            fork.data.with = links[1..].to_vec();
            fork.data.release_home();
            member.sandbox.fork_home(&fork, &stores[0])?;
            member.sandbox.fork_transcripts(&member.context.state, &fork)?;
            member.sandbox.fork_disks(&fork)?;
            fork.try_log(&Event::Forked { from: member.sandbox.name.to_string() });
        } else {
            fork.data.part_of = Some(links[0].clone());
        }
        fork.save(Durability::Synced)?;
    }
    Ok(fork_name)
}

/// Freezes the files of one record, and returns the content of a new, unlinked record that has them.
fn forked_data(
    original: &mut SandboxRecord,
    paused: &Paused,
    store: &LayerStore,
    created: u64,
) -> Result<RecordData> {
    let lower = freeze_files(&mut original.data, paused, store)?;
    let own_system = freeze_system(&mut original.data, paused, store)?;
    original.save(Durability::Synced)?;
    Ok(RecordData {
        created,
        last_used: created,
        disposable: false,
        started_in_boot: None,
        lower,
        own_system: OwnSystem::from_frozen(own_system),
        upper: store.empty_layer()?,
        last_copy: Vec::new(),
        with: Vec::new(),
        part_of: None,
        ..original.data.clone()
    })
}

/// Keeps a fork or a rewound sandbox from being live, so that its files stay apart from the host's.
fn leave_live_mode(context: &ProjectContext, data: &mut RecordData) {
    if data.part_of.is_none()
        && load_policy(context, &data.settings).is_ok_and(|loaded| loaded.policy.live)
    {
        data.end_live_mode();
    }
}

/// Saves the records. The first goes last, so that every project has each checkpoint that it lists.
fn save(group: &Group) -> Result<()> {
    for member in group.members.iter().rev() {
        member.sandbox.save(Durability::Synced)?;
    }
    Ok(())
}

fn free_layers(group: &Group, stores: &[LayerStore]) -> Result<()> {
    for (member, store) in group.members.iter().zip(stores) {
        remove_unused_layers(store, || member.context.state.layers_in_use())?;
    }
    Ok(())
}

/// Takes one record of a stopped sandbox back to a checkpoint. It is not saved yet.
fn rewind_record(sandbox: &mut SandboxRecord, name: &Name, store: &LayerStore) -> Result<()> {
    let target = find_checkpoint(sandbox, name)?;
    // An unfinished sync was for the files that are being left.
    sandbox.sync_journal().close()?;
    sandbox.data = RecordData {
        base: target.base,
        lower: target.lower,
        own_system: OwnSystem::from_frozen(target.own_system),
        hidden: target.hidden,
        last_apply: target.last_apply,
        upper: store.empty_layer()?,
        last_copy: Vec::new(),
        syncing_to: None,
        last_used: now_millis(),
        ..sandbox.data.clone()
    };
    if let Some(HomeLayers { base, .. }) = sandbox.data.home_layers() {
        sandbox.data.set_home_layers(target.home.unwrap_or(HomeLayers::unchanged(base)));
        sandbox.data.release_home();
    }
    Ok(())
}

fn check_can_rewind(sandbox: &SandboxRecord, checkpoint: &Name) -> Result<()> {
    find_checkpoint(sandbox, checkpoint)?;
    if sandbox.data.disposable {
        let name = &sandbox.name;
        return Err(Error::new(format!(
            "the sandbox {name} was started with --rm, and would be gone once stopped"
        ))
        .hint("use `cofferdam fork` to keep its files"));
    }
    Ok(())
}

/// Makes a checkpoint of a stopped sandbox's files if any project has unsaved work, and returns its name.
fn save_unsaved_work(group: &mut Group, stores: &[LayerStore]) -> Result<Option<Name>> {
    if !group.members.iter().any(|member| has_unsaved_work(&member.context, &member.sandbox)) {
        return Ok(None);
    }
    let name = unused_checkpoint_name(group)?;
    group.first().sandbox.save_disk(&name)?;
    for (member, store) in group.members.iter_mut().zip(stores) {
        let data = &mut member.sandbox.data;
        data.freeze_upper(store)?;
        data.add_checkpoint(&name, data.lower.clone(), data.own_system.frozen.clone());
    }
    // Every project must have it before any is rewound.
    save(group)?;
    Ok(Some(name))
}

fn has_unsaved_work(context: &ProjectContext, sandbox: &SandboxRecord) -> bool {
    let data = &sandbox.data;
    let user_ignores = context.git_config().excludes;
    // What cannot be compared counts as unsaved.
    let adds_nothing_to = |layers: &[LayerId]| {
        let changes = sandbox.changes_since(layers, &context.project, &user_ignores);
        changes.is_ok_and(|changes| !changes.is_worth_keeping())
    };
    // Only the checkpoints from which its files have grown can still be the same as they are.
    let is_in_a_checkpoint = data
        .checkpoints
        .iter()
        .filter(|checkpoint| checkpoint.lower == data.lower || checkpoint.lower == data.last_copy)
        .any(|checkpoint| adds_nothing_to(&checkpoint.lower));
    !is_in_a_checkpoint && !adds_nothing_to(&data.base) || sandbox.has_unsaved_home()
}

/// Returns frozen layers that show the sandbox's files as they are now.
fn freeze_files(
    data: &mut RecordData,
    paused: &Paused,
    store: &LayerStore,
) -> Result<Vec<LayerId>> {
    if paused.is_stopped() {
        data.freeze_upper(store)?;
    }
    if paused.is_stopped() || data.is_upper_empty(store) {
        return Ok(data.lower.clone());
    }
    // The writable layer is mounted, so it must be copied.
    let can_build_on_last_copy = data.last_copy.starts_with(&data.lower)
        && data.last_copy.iter().all(|layer| store.path_of(*layer).exists());
    let earlier = if can_build_on_last_copy { &data.last_copy } else { &data.lower };
    let mut copy = store.copy_stack(&data.stack(), earlier)?;
    store.fold_stack(&mut copy, data.lower.len())?;
    store.sync_layers()?;
    data.last_copy.clone_from(&copy);
    Ok(copy)
}

/// Returns frozen layers that show the sandbox's changes to its system as they are now.
fn freeze_system(
    data: &mut RecordData,
    paused: &Paused,
    store: &LayerStore,
) -> Result<Vec<LayerId>> {
    if paused.is_stopped() {
        data.own_system.freeze(store);
    }
    data.own_system.copy(store)
}

/// Returns `before-rewind-1`, or the first such name that is free.
fn unused_checkpoint_name(group: &Group) -> Result<Name> {
    let mut number = 1;
    loop {
        let name: Name = format!("before-rewind-{number}").parse().map_err(Error::new)?;
        let mut taken = group.members.iter().flat_map(|member| member.sandbox.checkpoints());
        if taken.all(|checkpoint| *checkpoint != name) {
            return Ok(name);
        }
        number += 1;
    }
}

fn find_checkpoint(sandbox: &SandboxRecord, name: &Name) -> Result<Checkpoint> {
    if let Some(found) = sandbox.data.checkpoints.iter().find(|saved| saved.name == *name) {
        return Ok(found.clone());
    }
    let names: Vec<_> = sandbox.checkpoints().map(Name::as_str).collect();
    let hint = if names.is_empty() {
        "make one with `cofferdam checkpoint NAME`".to_owned()
    } else {
        format!("its checkpoints are: {}", names.join(", "))
    };
    Err(Error::new(format!("the sandbox {} has no checkpoint named {name}", sandbox.name))
        .hint(hint)
        .with_kind(ErrorKind::NotFound))
}
