//! Gathers the features with all that they depend on, and sorts them in rounds, as the specification
//! lays down.

use std::{cmp::Reverse, path::Path};

use common::{Error, Result};

use super::{
    manifest::{Feature, FetchedFeature},
    request::{FeatureId, FeatureRequest},
};
use crate::fields::Reader;

const MAX_FEATURES: usize = 64;
/// Features that turn out to be the same count once, so the look-ups need a limit of their own.
const MAX_REQUESTS: usize = 256;

/// Finds a feature's files. It is also given the feature that depends on it, unless the file itself
/// asks for it.
pub(crate) type Fetch<'a, T> =
    dyn FnMut(&FeatureId, Option<&FeatureId>) -> Result<FetchedFeature<T>> + 'a;

/// Returns all the features to install, in order. Those in `preferred` go as early as they can.
pub(crate) fn plan_features<T: PartialEq>(
    requests: &[FeatureRequest],
    preferred: &[FeatureId],
    folder: &Path,
    reader: &mut Reader<'_>,
    fetch: &mut Fetch<'_, T>,
) -> Result<Vec<Feature<T>>> {
    let mut graph = Graph { features: Vec::new(), known: Vec::new() };
    for request in requests {
        graph.add(request, None, folder, reader, fetch)?;
    }
    let mut next = 0;
    while let Some(feature) = graph.features.get(next) {
        let dependent = feature.request.id.clone();
        for request in &feature.depends_on.clone() {
            graph.add(request, Some(&dependent), folder, reader, fetch)?;
        }
        next += 1;
    }
    graph.into_sorted(preferred)
}

struct Graph<T> {
    features: Vec<Feature<T>>,
    /// Each request that has been looked up, with the position of the feature that it led to.
    known: Vec<(FeatureRequest, usize)>,
}

impl<T: PartialEq> Graph<T> {
    fn add(
        &mut self,
        request: &FeatureRequest,
        dependent: Option<&FeatureId>,
        folder: &Path,
        reader: &mut Reader<'_>,
        fetch: &mut Fetch<'_, T>,
    ) -> Result<()> {
        if self.position_of(request).is_some() {
            return Ok(());
        }
        if self.features.len() >= MAX_FEATURES || self.known.len() >= MAX_REQUESTS {
            return Err(Error::new(format!("the dev container has over {MAX_FEATURES} features"))
                .hint("remove some, or build them into its image"));
        }
        let fetched = fetch(&request.id, dependent)?;
        let is_same = |other: &Feature<T>| {
            other.files == fetched.files && other.request.options == request.options
        };
        let position = self.features.iter().position(is_same).unwrap_or(self.features.len());
        if position == self.features.len() {
            self.features.push(Feature::read(request.clone(), fetched, folder, reader)?);
        }
        self.known.push((request.clone(), position));
        Ok(())
    }

    fn position_of(&self, request: &FeatureRequest) -> Option<usize> {
        self.known.iter().find(|(known, _)| known == request).map(|(_, position)| *position)
    }

    fn into_sorted(self, preferred: &[FeatureId]) -> Result<Vec<Feature<T>>> {
        let mut order = Vec::new();
        let mut waiting: Vec<_> = (0..self.features.len()).collect();
        while !waiting.is_empty() {
            let round = self.next_round(&waiting, preferred);
            if round.is_empty() {
                return Err(self.circle_error(&waiting));
            }
            waiting.retain(|position| !round.contains(position));
            order.extend(round);
        }
        let mut features: Vec<_> = self.features.into_iter().map(Some).collect();
        Ok(order.into_iter().filter_map(|position| features[position].take()).collect())
    }

    /// Picks, of the features that wait for no other, those that come first in `preferred`.
    fn next_round(&self, waiting: &[usize], preferred: &[FeatureId]) -> Vec<usize> {
        let rank = |position: &usize| {
            let names = &self.features[*position].names;
            preferred.iter().position(|id| names.contains(id)).unwrap_or(preferred.len())
        };
        let mut round = waiting.to_vec();
        round.retain(|feature| !waiting.iter().any(|other| self.must_follow(*feature, *other)));
        let best_rank = round.iter().map(rank).min();
        round.retain(|position| Some(rank(position)) == best_rank);
        round.sort_by_key(|position| {
            let Feature { names, request, .. } = &self.features[*position];
            (names[0].to_string(), &request.id, Reverse(request.options.len()), &request.options)
        });
        round
    }

    fn must_follow(&self, position: usize, other: usize) -> bool {
        let feature = &self.features[position];
        let other_names = &self.features[other].names;
        let is_soft_dependency = feature.installs_after.iter().any(|id| other_names.contains(id));
        feature.depends_on.iter().any(|request| self.position_of(request) == Some(other))
            || is_soft_dependency && position != other
    }

    fn circle_error(&self, waiting: &[usize]) -> Error {
        let ids = waiting.iter().map(|position| self.features[*position].request.id.to_string());
        let ids: Vec<_> = ids.collect();
        Error::new(format!("these features wait for each other: {}", ids.join(", ")))
            .hint("break the circle in their `dependsOn` and `installsAfter`")
    }
}
