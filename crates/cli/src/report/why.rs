//! Puts the answer of `why` into words.

use common::text::{escape, shell_word, shortened};
use engine::why::{Explanation, list_obstacles};

const MAX_COMMAND_CHARACTERS: usize = 80;

/// Says how the command ended, and what stood in its way. All of the text is escaped.
pub fn render(Explanation { sandbox, command, status, obstacles }: &Explanation) -> String {
    let words: Vec<_> = command.iter().map(|word| shell_word(word)).collect();
    let command = shortened(&words.join(" "), MAX_COMMAND_CHARACTERS);
    let outcome = match status {
        Some(0) => "succeeded".to_owned(),
        Some(status) => format!("failed with status {status}"),
        None => "has not finished".to_owned(),
    };
    let mut text = format!("`{}` {outcome} in sandbox {sandbox}.\n", escape(command));
    if obstacles.is_empty() {
        text += "The sandbox refused it nothing, and its output names nothing that was hidden.\n";
    }
    text + &list_obstacles(obstacles)
}
