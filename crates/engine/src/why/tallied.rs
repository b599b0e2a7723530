//! Lists the obstacles in a tally of events.

use audit::{Event, Limit, Obstacle, ObstacleKind, Tally};

/// Says whether an event tells of an obstacle.
pub(crate) fn is_obstacle(event: &Event) -> bool {
    matches!(
        event,
        Event::Refused(_)
            | Event::Distrusted { .. }
            | Event::Withheld { .. }
            | Event::LimitHit { .. }
            | Event::Obstacle(_)
    )
}

/// Returns the obstacles that the tally has counted, those that are certain first.
pub(crate) fn obstacles(tally: &Tally) -> Vec<Obstacle> {
    let mut found = Vec::new();
    for (limit, value) in &tally.limits {
        let reason = format!("the sandbox reached its limit of {value}");
        let obstacle = Obstacle::new(ObstacleKind::Limit, limit.to_string(), reason);
        // A command that is slowed still gets to its end.
        let certain = *limit != Limit::Cpus;
        found.push(Obstacle { certain, ..obstacle.with_remedy(format!("a higher --{limit}")) });
    }
    for (refused, _) in tally.refused.values() {
        let mut obstacle = Obstacle::new(ObstacleKind::Host, refused.target(), &refused.reason);
        obstacle.remedy.clone_from(&refused.remedy);
        if refused.web_would_allow
            && let Some(remedy) = &mut obstacle.remedy
        {
            *remedy += " or --web";
        }
        found.push(obstacle);
    }
    for host in &tally.distrusted {
        let reason = "a client did not trust the sandbox's CA, which is in $SSL_CERT_FILE";
        let obstacle = Obstacle::new(ObstacleKind::Host, host, reason);
        found.push(obstacle.with_remedy(format!("network.tunnel = [\"{host}\"]")));
    }
    for (package, (reason, remedy)) in &tally.withheld {
        // An older release has most often done instead.
        let obstacle = Obstacle::new(ObstacleKind::Package, package, reason).uncertain();
        found.push(Obstacle { remedy: remedy.clone(), ..obstacle });
    }
    found.extend(tally.obstacles.iter().cloned());
    sort(&mut found);
    found
}

/// Puts those that are certain first.
pub(crate) fn sort(obstacles: &mut [Obstacle]) {
    obstacles.sort_by_key(|obstacle| (!obstacle.certain, obstacle.kind));
}
