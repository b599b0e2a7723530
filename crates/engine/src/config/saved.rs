//! The user's own settings for one project, kept outside it. `allow --save` adds to them, and
//! `allow --forget` takes from them.

use std::{fs, io, path::PathBuf, str::FromStr};

use common::{
    Context, Error, Result,
    record::{self, Durability},
    text::escape_path,
};
use policy::Config;
use serde_json::Value;
use toml_edit::{Array, DocumentMut, Item};

use super::bounds::check_layer;
use crate::store::ProjectContext;

/// How much of the project's name goes into the file's name, to help the user find it.
const MAX_NAME_CHARS: usize = 40;

/// Returns the path of the user's saved settings for this project. The file need not exist.
pub fn saved_settings_path(context: &ProjectContext) -> PathBuf {
    let folder_name = context.project.root.file_name().unwrap_or_default().to_string_lossy();
    let name: String = folder_name
        .chars()
        .filter(|c| c.is_ascii_alphanumeric() || "-_".contains(*c))
        .take(MAX_NAME_CHARS)
        .collect();
    let key = context.state.key().display();
    context.dirs.config_home.join(format!("cofferdam/projects/{name}-{key}.toml"))
}

/// Adds a layer to the user's saved settings for this project. The file keeps its comments and order.
pub fn save_settings(context: &ProjectContext, layer: &Config) -> Result<()> {
    check_layer(context, layer)?;
    edit_settings(context, |text| add_settings(text, layer))?;
    Ok(())
}

/// Removes the layer's allowed rules and tools from the user's saved settings for this project.
/// Returns whether any was there.
pub(crate) fn forget_settings(context: &ProjectContext, layer: &Config) -> Result<bool> {
    edit_settings(context, |text| {
        let mut document: DocumentMut = text.parse().ok()?;
        remove_entries(&mut document, "network", &layer.network.allow);
        remove_entries(&mut document, "tools", &layer.tools.allow);
        Some(document.to_string())
    })
}

/// Replaces the file's text by what `edit` makes of it. Returns whether that differs.
fn edit_settings(context: &ProjectContext, edit: impl Fn(&str) -> Option<String>) -> Result<bool> {
    let path = saved_settings_path(context);
    let _lock = context.state.lock()?;
    let old_text = match fs::read_to_string(&path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            format!("# Your settings for {}\nversion = 1\n", escape_path(&context.project.root))
        }
        result => result.cannot_at("read", &path)?,
    };
    // A file with a mistake in it is reported, and not edited.
    Config::parse(old_text.as_bytes(), &path)?;
    let new_text = edit(&old_text).ok_or_else(|| {
        Error::new(format!("cannot change {}", path.display())).hint("edit it by hand")
    })?;
    if new_text == old_text {
        return Ok(false);
    }
    record::private_folder(path.parent().unwrap_or(&path))?;
    // It may be a link into the user's dotfiles.
    let real_path = path.canonicalize().unwrap_or(path);
    record::replace_file(&real_path, new_text.as_bytes(), Durability::Synced)?;
    Ok(true)
}

/// Returns the TOML with the layer's settings added, or `None` if its shape does not allow that.
fn add_settings(text: &str, layer: &Config) -> Option<String> {
    let mut document: DocumentMut = text.parse().ok()?;
    for (keys, value) in layer.settings() {
        let (key, tables) = keys.split_last()?;
        let mut table = document.as_item_mut();
        for name in tables {
            table = table.as_table_like_mut()?.entry(name).or_insert(toml_edit::table());
        }
        let item =
            table.as_table_like_mut()?.entry(key).or_insert(Item::Value(Array::new().into()));
        match value {
            Value::Array(entries) => add_missing_entries(item.as_array_mut()?, &entries),
            single => *item = Item::Value(single.to_string().parse().ok()?),
        }
    }
    Some(document.to_string())
}

fn add_missing_entries(list: &mut Array, entries: &[Value]) {
    for entry in entries.iter().filter_map(Value::as_str) {
        if list.iter().all(|old| old.as_str() != Some(entry)) {
            list.push(entry);
        }
    }
}

/// Removes entries from a table's `allow` and `approved` lists, however they are spelled there.
fn remove_entries<T: FromStr + PartialEq>(document: &mut DocumentMut, table: &str, unwanted: &[T]) {
    let Some(table) = document.get_mut(table).and_then(Item::as_table_like_mut) else { return };
    for key in ["allow", "approved"] {
        if let Some(list) = table.get_mut(key).and_then(Item::as_array_mut) {
            list.retain(|entry| {
                let parsed = entry.as_str().and_then(|text| text.parse().ok());
                parsed.is_none_or(|entry| !unwanted.contains(&entry))
            });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::config;

    #[test]
    fn saving_keeps_comments_and_adds_no_entry_twice() {
        let text = "# mine\n[network]\nallow = ['a.test'] # docs\n";
        let saved = add_settings(text, &config("network.allow = ['a.test', 'b.test']"));
        assert_eq!(saved.unwrap(), "# mine\n[network]\nallow = ['a.test', \"b.test\"] # docs\n");
    }
}
