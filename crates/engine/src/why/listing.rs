//! Lists obstacles as text, for the user and for the sandbox alike.

use audit::Obstacle;
use common::text::escape;

/// How many obstacles are listed under each heading. `--json` has them all.
const MAX_LISTED: usize = 15;

/// Returns the obstacles that are certain, and then the others. All of the text is escaped.
pub fn list_obstacles(obstacles: &[Obstacle]) -> String {
    let (certain, possible): (Vec<_>, Vec<_>) = obstacles.iter().partition(|each| each.certain);
    section("The sandbox denied:", &certain) + &section("The command may have needed:", &possible)
}

fn section(heading: &str, obstacles: &[&Obstacle]) -> String {
    if obstacles.is_empty() {
        return String::new();
    }
    let mut text = format!("{heading}\n");
    for obstacle in obstacles.iter().take(MAX_LISTED) {
        text += &format!("  {}\n", escape(obstacle.describe()));
    }
    if obstacles.len() > MAX_LISTED {
        text += &format!("  and {} more\n", obstacles.len() - MAX_LISTED);
    }
    text
}

#[cfg(test)]
mod tests {
    use audit::ObstacleKind;

    use super::*;

    #[test]
    fn certain_obstacles_come_first_and_the_sandbox_s_text_is_escaped() {
        let text = list_obstacles(&[
            Obstacle::new(ObstacleKind::File, "/a\x1b[2J", "it is hidden").uncertain(),
            Obstacle::new(ObstacleKind::Host, "a.test", "no rule").with_remedy("--allow a.test"),
        ]);
        let expected = "The sandbox denied:\n  host a.test: no rule; allow it with --allow a.test\n\
                        The command may have needed:\n  file /a";
        assert!(text.starts_with(expected) && !text.contains('\x1b'), "{text}");
    }
}
